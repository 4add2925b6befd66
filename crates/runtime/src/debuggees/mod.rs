//! What debuggers have asked of each Java thread, and how that reaches the carrier which runs it.
//!
//! Requests are kept by the id of the `java.lang.Thread`, so they follow a virtual thread from carrier to carrier.
//! [`refresh`] derives a carrier's tracing words and its suspension from them. It is called after every change, by the
//! thread itself or with the world stopped. A frame is named by its *height*, which is the number of its thread's
//! frames beneath it, and so survives deoptimization and mounting.

mod frames;
pub mod transitions;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use code::frames::{CompiledFrame, Frame};
pub(crate) use frames::{JavaFrame, Place, frames_in, frames_of_carrier, running_frames};
use locks::{Mutex, MutexGuard, rank};
use metadata::known;
use mutator::{GlobalRoot, Object, SlotAccess, Thread, ThreadData, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use vmdata::TracingWords;

use crate::virtual_threads::{VirtualThread, mounts};
use crate::{runtime, state_of};

#[derive(Default)]
pub(crate) struct Debuggees {
    /// Set at the first request. Until then nothing looks into the table.
    is_in_use: AtomicBool,
    table: Mutex<rank::Debuggees, Table>,
}

#[derive(Default)]
pub(crate) struct Table {
    pub by_id: FxHashMap<i64, Debuggee>,
    /// What is traced in every thread.
    pub tracing: Tracing,

    pub suspends_virtual_threads: bool,
    /// The platform threads that are suspended, and the virtual ones that differ from the rest.
    pub suspension_exceptions: FxHashSet<Identity>,
    pub changes_of_suspension: u64,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Tracing {
    pub steps: bool,
    /// The entries and exits of methods.
    pub calls: bool,
}

#[derive(Default)]
pub(crate) struct Debuggee {
    pub tracing: Tracing,
    /// The heights of the frames whose end is to be announced, each with who wants that.
    pub watched_frames: Vec<(usize, usize)>,
    pub redirection: Option<Redirection>,
    /// Deferred writes to the locals of compiled frames, by height and slot.
    pub locals: FxHashMap<(usize, u16), Stored>,
    /// The objects that have been rematerialized early for a compiled frame, by the height of its outermost method.
    pub objects: FxHashMap<usize, Vec<Stored>>,
    pub async_exception: Option<GlobalRoot>,
}

/// What the frame at `height` is to do in place of its next instruction.
pub(crate) struct Redirection {
    pub height: usize,
    pub action: Action,
}

pub(crate) enum Action {
    Return(Stored),
    /// Return to the caller's invoke instruction. If that calls a method handle linker, this is its last argument.
    Pop(Option<Stored>),
    /// The second half of popping: go back to that instruction, with these operands.
    Rewind {
        bci: u32,
        arguments: Vec<Stored>,
    },
}

/// A value that belongs to no thread.
pub(crate) struct Stored(Value<GlobalRoot>);

impl Stored {
    /// `None` if there is no memory for a root.
    pub fn new(value: &Value) -> Option<Self> {
        Some(Self(match value {
            Value::Reference(None) => Value::Reference(None),
            Value::Reference(Some(object)) => Value::Reference(Some(GlobalRoot::try_new(object)?)),
            primitive => Value::from_primitive_bits(primitive.basic_type(), primitive.primitive_bits()),
        }))
    }

    pub fn get(&self, thread: &Thread) -> Value {
        match &self.0 {
            Value::Reference(root) => Value::Reference(root.as_ref().and_then(|root| root.get(thread))),
            primitive => Value::from_primitive_bits(primitive.basic_type(), primitive.primitive_bits()),
        }
    }
}

/// A Java thread, of either kind.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Identity {
    pub id: i64,
    pub is_virtual: bool,
}

impl Identity {
    pub fn of(thread_object: &Object) -> Self {
        Self { id: thread_object.get(&known::thread::ID), is_virtual: VirtualThread::is(thread_object) }
    }

    /// The thread whose frames are on top of the stack.
    pub fn running_on(current: &Thread, stopped: &ThreadData) -> Option<Self> {
        let is_virtual = mounts(stopped).borrow().iter().any(|mount| mount.is_virtual_thread);
        if is_virtual { &stopped.current } else { &stopped.carrier }.get(current).as_ref().map(Self::of)
    }
}

impl Table {
    pub fn is_suspended(&self, thread: Identity) -> bool {
        (thread.is_virtual && self.suspends_virtual_threads) != self.suspension_exceptions.contains(&thread)
    }

    pub fn set_suspended(&mut self, thread: Identity, is_suspended: bool) {
        if self.is_suspended(thread) != is_suspended && !self.suspension_exceptions.remove(&thread) {
            self.suspension_exceptions.insert(thread);
        }
    }

    pub fn of(&mut self, thread: Identity) -> &mut Debuggee {
        self.by_id.entry(thread.id).or_default()
    }
}

impl Debuggee {
    /// The heights of the frames that must be interpreted by the time they go on.
    fn heights(&self) -> impl Iterator<Item = usize> {
        let watched = self.watched_frames.iter().map(|it| it.0);
        watched.chain(self.locals.keys().map(|it| it.0)).chain(self.objects.keys().copied())
    }

    pub fn forget_frames_from(&mut self, height: usize) {
        self.watched_frames.retain(|it| it.0 < height);
        self.locals.retain(|it, _| it.0 < height);
        self.objects.retain(|&it, _| it < height);
    }
}

#[inline]
pub(crate) fn is_in_use() -> bool {
    runtime().debuggees.is_in_use.load(Relaxed)
}

pub(crate) fn table() -> MutexGuard<'static, Table> {
    runtime().debuggees.is_in_use.store(true, Relaxed);
    runtime().debuggees.table.lock()
}

/// Calls `action` with the requests to the current thread, if there are any.
pub(crate) fn with_own<R>(thread: &Thread, action: impl FnOnce(&mut Debuggee) -> R) -> Option<R> {
    let identity = Identity::running_on(thread, thread).filter(|_| is_in_use())?;
    table().by_id.get_mut(&identity.id).map(action)
}

/// Makes a thread obey the requests to the Java thread that it runs. `stopped` may be the current thread.
pub(crate) fn refresh(current: &Thread, stopped: &ThreadData) {
    let (table, none) = (table(), Debuggee::default());
    let Some(identity) = Identity::running_on(current, stopped).filter(|_| current.object_of(stopped.peer()).is_some())
    else {
        return;
    };
    // A thread in transition is traced for nobody, but whoever suspends it must see that it has not come to rest.
    stopped.request_suspension(table.is_suspended(identity));
    let words = &stopped.head.tracing;
    if state_of(stopped).transition_of.get().is_some() {
        return stop_tracing(words);
    }
    let debuggee = table.by_id.get(&identity.id).unwrap_or(&none);
    let steps = table.tracing.steps || debuggee.tracing.steps || debuggee.redirection.is_some();
    let watches_all = table.tracing.calls || debuggee.tracing.calls || debuggee.redirection.is_some();
    words.dispatch_offset.set(if steps { TracingWords::STEPPING } else { 0 });
    if !words.interprets_only.replace(steps || watches_all) && words.interprets_only.get() {
        Frame::walk(stopped).filter_map(|(frame, _)| CompiledFrame::of(frame)).for_each(CompiledFrame::patch);
    }
    let frames = debuggee.heights().next().map_or(Vec::new(), |_| running_frames(stopped));
    let watched = debuggee.heights().filter_map(|height| frames.get(frames.len().checked_sub(height + 1)?));
    let innermost = watched.inspect(|frame| frame.deoptimize()).map(|frame| frame.fp).min();
    words.watched_frames.set(if watches_all { 0 } else { innermost.unwrap_or(TracingWords::NO_FRAMES) });
    words.has_async_exception.set(debuggee.async_exception.is_some());
    if debuggee.async_exception.is_some() {
        stopped.arm_poll();
    }
}

fn stop_tracing(words: &TracingWords) {
    words.dispatch_offset.set(0);
    words.interprets_only.set(false);
    words.watched_frames.set(TracingWords::NO_FRAMES);
    words.has_async_exception.set(false);
}

/// For a platform thread that starts.
pub(crate) fn thread_entering(thread: &Thread) {
    if is_in_use() {
        refresh(thread, thread);
    }
}

/// For a thread that ends. Its carrier's words are left to whoever comes next.
pub(crate) fn thread_ended(thread: &Thread, object: &Object) {
    if is_in_use() {
        let (mut table, identity) = (table(), Identity::of(object));
        table.by_id.remove(&identity.id);
        table.suspension_exceptions.remove(&identity);
        stop_tracing(&thread.head.tracing);
        thread.request_suspension(false);
    }
}

/// The exception that a debugger has told the current thread to throw.
#[inline]
pub(crate) fn take_async_exception(thread: &Thread) -> Option<Object> {
    thread
        .head
        .tracing
        .has_async_exception
        .take()
        .then(|| with_own(thread, |own| own.async_exception.take()))???
        .get(thread)
}

/// What debuggers have done to a compiled frame.
#[derive(Default)]
pub(crate) struct Changes {
    pub objects: Option<Vec<Option<Object>>>,
    /// By the position of the method among the frame's scopes, from the outermost, and by slot.
    pub locals: Vec<(usize, u16, Value)>,
}

/// Takes the changes to a frame of the current thread that is about to be deoptimized.
pub(crate) fn take_changes(thread: &Thread, frame: CompiledFrame) -> Changes {
    let take = |own: &mut Debuggee| {
        let base = own.heights().next().map(|_| height_of(thread, frame.frame))?;
        let objects = own.objects.remove(&base).map(|all| all.iter().map(|it| it.get(thread).into_object()).collect());
        let locals = own.locals.extract_if(|&(height, _), _| height >= base);
        Some(Changes {
            objects,
            locals: locals.map(|((height, slot), it)| (height - base, slot, it.get(thread))).collect(),
        })
    };
    with_own(thread, take).flatten().unwrap_or_default()
}

/// The height of the outermost method of one of the current thread's frames.
pub(crate) fn height_of(thread: &Thread, frame: Frame) -> usize {
    running_frames(thread).iter().filter(|it| it.fp > frame.fp()).count()
}
