//! The threads of a heap dump, with their stack traces. As on HotSpot, a virtual thread counts if it has frames.

use classfile::{Utf8, names};
use metadata::{Id as MetadataId, Method};
use mutator::ThreadData;
use runtime::exceptions::OUT_OF_MEMORY_ERROR;
use runtime::heap_walk::{HeapObject, HeapWalk};
use runtime::inspection::Stack;
use runtime::prelude::*;
use runtime::stack::Activation;
use rustc_hash::FxHashMap;

use super::hprof::{ID_BYTES, Id, Record, Writer};

/// The serial number of the empty trace, which stands for the unknown place where an object was allocated.
pub const NO_TRACE: u32 = 1;

pub struct DumpedThread<'a> {
    pub object: HeapObject<'a>,
    /// `None` for a virtual thread.
    platform: Option<&'a ThreadData>,
}

/// A method and a line.
struct Frame {
    /// The ids of the name, the descriptor and the source file.
    texts: [Id; 3],
    class: u32,
    line: i32,
}

pub struct Stacks<'w, 'a> {
    walk: &'w HeapWalk<'a>,
    /// A thread's serial number is its index plus one.
    pub threads: Vec<DumpedThread<'a>>,
    serials: FxHashMap<usize, u32>,
    /// Analyzers know the thread that ran out of memory by the error's constructor, in a frame on top of its own.
    exhausted: Option<(HeapObject<'a>, Activation<'a>)>,
    /// A frame's id is its index plus one.
    frames: Vec<Frame>,
    frame_ids: FxHashMap<(MetadataId<Method>, u32), Id>,
}

impl<'w, 'a> Stacks<'w, 'a> {
    pub fn new(walk: &'w HeapWalk<'a>, virtual_threads: Vec<HeapObject<'a>>, is_exhausted: bool) -> Self {
        let current = walk.world().thread();
        let platform = |stopped: &'a ThreadData| {
            Some(DumpedThread { object: walk.at(stopped.carrier.raw(current))?, platform: Some(stopped) })
        };
        let others = virtual_threads.into_iter().map(|object| DumpedThread { object, platform: None });
        let threads = walk.world().threads().filter_map(platform).chain(others).collect();
        let constructor = OUT_OF_MEMORY_ERROR.loaded().declared_method(names::CONSTRUCTOR, Utf8::new("()V"));
        let marker = constructor.filter(|_| is_exhausted).map(|method| Activation { method, bci: 0 });
        let exhausted = walk.at(current.current.raw(current)).zip(marker);
        let (serials, frames, frame_ids) = Default::default();
        Self { walk, threads, serials, exhausted, frames, frame_ids }
    }

    /// Numbers the threads and their distinct frames. The callbacks give the ids of texts, and the serial numbers of
    /// methods' classes.
    pub fn number(&mut self, mut text_id: impl FnMut(&[u8]) -> Id, class_serial: impl Fn(&Method) -> u32) {
        for thread in std::mem::take(&mut self.threads) {
            let Some(stack) = self.stack(&thread) else { continue };
            for at in self.marker(thread.object).into_iter().chain(stack.activations()) {
                self.frame_ids.entry((MetadataId::of(at.method), at.bci)).or_insert_with(|| {
                    /// HPROF's line number for a native method.
                    const NATIVE: i32 = -3;
                    let source = at.method.holder().file().and_then(|file| file.source_file);
                    let texts = [
                        at.method.name(),
                        at.method.descriptor().descriptor(),
                        source.unwrap_or(Utf8::new("Unknown Source")),
                    ];
                    self.frames.push(Frame {
                        texts: texts.map(|text| text_id(text.as_bytes())),
                        class: class_serial(at.method),
                        line: if at.method.is_native() { NATIVE } else { at.line_number() },
                    });
                    self.frames.len() as Id
                });
            }
            self.serials.insert(thread.object.address(), self.threads.len() as u32 + 1);
            self.threads.push(thread);
        }
    }

    pub fn serial(&self, thread: HeapObject) -> Option<u32> {
        self.serials.get(&thread.address()).copied()
    }

    /// The position in the dumped trace of one of a thread's own frames.
    pub fn position(&self, thread: HeapObject, depth: usize) -> u32 {
        depth as u32 + u32::from(self.marker(thread).is_some())
    }

    /// The trace of the thread with serial number `n` has the number `NO_TRACE + n`.
    pub fn write(&self, out: &mut Writer) {
        for (&Frame { texts: [name, descriptor, source], class, line }, id) in self.frames.iter().zip(1..) {
            let record = out.record(Record::Frame, 4 * ID_BYTES + 8);
            record.id(id).id(name).id(descriptor).id(source).u4(class).u4(line.cast_unsigned());
        }
        out.record(Record::Trace, 12).u4(NO_TRACE).u4(0).u4(0);
        for (thread, serial) in self.threads.iter().zip(1..) {
            let stack = self.stack(thread).unwrap_or_default();
            let frames = self.marker(thread.object).into_iter().chain(stack.activations());
            let ids: Vec<_> = frames.map(|at| self.frame_ids[&(MetadataId::of(at.method), at.bci)]).collect();
            out.record(Record::Trace, 12 + ids.len() * ID_BYTES).u4(NO_TRACE + serial).u4(serial).u4(ids.len() as u32);
            ids.into_iter().for_each(|id| _ = out.id(id));
        }
    }

    fn marker(&self, thread: HeapObject) -> Option<Activation<'a>> {
        self.exhausted.filter(|(exhausted, _)| exhausted.address() == thread.address()).map(|(_, marker)| marker)
    }

    fn stack(&self, thread: &DumpedThread) -> Option<Stack> {
        let world = self.walk.world();
        match thread.platform {
            Some(stopped) => Some(Stack::of_platform_thread(world.thread(), stopped)),
            None => Stack::of_virtual_thread(world, &thread.object.to_handle(world.thread())?),
        }
    }
}
