//! The roots of a heap walk, each with the reason why it is one.
//!
//! What unloadable classes refer to is no root: it is [kept](HeapWalk::kept_by) by their loader.

use code::frames::{self, Activation, Frame, FrameKind};
use mutator::{GlobalRoot, SlotAccess, ThreadData, holds, root_tables};

use super::{HeapObject, HeapWalk};
use crate::suspension::inspect_suspended;
use crate::virtual_threads::{self, is_switch, mounts};

#[derive(Clone, Copy)]
pub struct HeapRoot<'a> {
    pub object: HeapObject<'a>,
    pub kind: RootKind<'a>,
}

/// A `thread` is a `java.lang.Thread`: the virtual one for the frames and handles of a mounted virtual thread.
#[derive(Clone, Copy)]
pub enum RootKind<'a> {
    JniGlobal,
    /// The mirror of a class that the boot loader keeps for good.
    SystemClass,
    /// A monitor that a platform thread or a mounted virtual thread holds.
    Monitor,
    /// A live platform thread, or a mounted virtual thread.
    Thread,
    StackLocal {
        thread: HeapObject<'a>,
        /// The position among the [frames of the thread](crate::inspection::Stack::frames), hidden ones included.
        depth: usize,
        at: Activation<'a>,
        /// `None` for an operand, and for a field of an object that compiled code has removed.
        local: Option<u16>,
    },
    /// A local reference of JNI, or a handle of the VM's own code.
    Handle {
        thread: HeapObject<'a>,
    },
    /// Held by the VM: the constants of permanent classes, the classes of running methods, and the like.
    Other,
}

impl<'a> HeapWalk<'a> {
    /// An object may be listed several times. The roots of kind `Other` come last.
    pub fn roots(&self) -> Vec<HeapRoot<'a>> {
        let mut roots = Vec::new();
        self.world.threads().for_each(|stopped| self.add_thread(stopped, &mut roots));
        // SAFETY: the world is stopped, and the slots are only read.
        for (slot, object) in unsafe { self.in_slots(|visit| root_tables().visit_strong(visit)) } {
            let kind = match object.mirrored() {
                _ if GlobalRoot::is_address(slot) => RootKind::JniGlobal,
                Some(class) if class.loader().is_boot() && class.loader_data().is_permanent() => RootKind::SystemClass,
                _ => RootKind::Other,
            };
            roots.push(HeapRoot { object, kind });
        }
        roots.sort_by_key(|root| matches!(root.kind, RootKind::Other));
        roots
    }

    /// The references in the frames of a virtual thread that is not mounted. They are no roots of the heap, since the
    /// thread reaches them through the injected fields of its `StackChunk`.
    pub fn suspended_roots(&self, thread: HeapObject<'a>) -> Vec<HeapRoot<'a>> {
        let (current, mut roots) = (self.world.thread(), Vec::new());
        if let Some(continuation) = thread.to_handle(current).as_ref().and_then(virtual_threads::of_virtual_thread) {
            inspect_suspended(current, &continuation, |frames, _, _| {
                self.add_frames(Some(thread), frames.map(|(_, kind)| kind), &mut roots);
            });
        }
        roots
    }

    fn add_thread(&self, stopped: &'a ThreadData, roots: &mut Vec<HeapRoot<'a>>) {
        let current = self.world.thread();
        let [carrier, running] = [&stopped.carrier, &stopped.current].map(|slot| self.at(slot.raw(current)));
        let mounted = running.filter(|it| carrier.is_none_or(|carrier| carrier.address() != it.address()));
        let mut add = |object, kind| roots.push(HeapRoot { object, kind });
        carrier.into_iter().chain(mounted).for_each(|object| add(object, RootKind::Thread));

        let lock_stack = stopped.head.lock_stack.as_ptr_range();
        // SAFETY: the thread is stopped, and the slots are only read.
        for (slot, object) in unsafe { self.in_slots(|visit| stopped.visit_handles(visit)) } {
            if !(lock_stack.start.addr()..lock_stack.end.addr()).contains(&slot) {
                add(object, running.map_or(RootKind::Other, |thread| RootKind::Handle { thread }));
            }
        }
        for monitor in holds::holds_of(current, stopped, 0..usize::MAX) {
            add(self.object(&monitor), RootKind::Monitor);
        }

        let entry = mounts(stopped).borrow().iter().find(|it| it.is_virtual_thread).map_or(0, |it| it.exit_fp);
        let is_inside = |(frame, _): &(Frame, _)| frame.fp() < entry;
        self.add_frames(running, crate::stack::frames(stopped).take_while(is_inside).map(|(_, kind)| kind), roots);
        self.add_frames(carrier, crate::stack::frames(stopped).skip_while(is_inside).map(|(_, kind)| kind), roots);
    }

    fn add_frames<'f>(
        &self,
        thread: Option<HeapObject<'a>>,
        walk: impl Iterator<Item = FrameKind<'f>>,
        roots: &mut Vec<HeapRoot<'a>>,
    ) {
        let mut depth = 0;
        for frame in walk {
            let mut held = Vec::new();
            // SAFETY: the words are roots.
            frame.visit_roots(&mut |word| held.extend(unsafe { self.at_address(word.get()) }));
            let (mut unnamed, mut outermost) = (held.clone(), None);
            let mut add = |object, place: Option<(usize, Activation<'a>)>, local| {
                let on_stack = |(thread, (depth, at))| RootKind::StackLocal { thread, depth, at, local };
                roots.push(HeapRoot { object, kind: thread.zip(place).map_or(RootKind::Other, on_stack) });
            };
            frames::inspect(frame, |Activation { method, bci }, _, read_local| {
                if is_switch(method) {
                    return;
                }
                // SAFETY: no class is unloaded while the world is borrowed.
                let method = unsafe { metadata::Id::of(method).get(self.world) };
                outermost = Some((depth, Activation { method, bci }));
                depth += 1;
                // Frame states do not say which locals are references, but the stack map says which words are.
                for local in 0..method.code().map_or(0, |code| code.max_locals) {
                    let address = read_local(local);
                    if let Some(&object) = held.iter().find(|object| object.address() == address) {
                        unnamed.retain(|object| object.address() != address);
                        add(object, outermost, Some(local));
                    }
                }
                if !method.holder().loader_data().is_permanent() {
                    let mirror = self.at(method.holder().mirror_slot().raw(self.world.thread()));
                    mirror.into_iter().for_each(|mirror| add(mirror, None, None));
                }
            });
            unnamed.into_iter().for_each(|object| add(object, outermost, None));
        }
    }
}
