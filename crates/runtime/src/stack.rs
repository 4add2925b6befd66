//! The Java methods on a thread's stack, and copies of that list which outlive the frames.

pub use code::frames::Activation;
use code::frames::{Frame, FrameKind, Walk, activations_in};
use metadata::{Class, Id, Method};
use mutator::{Object, SafeThread, SlotAccess, Thread, ThreadData};

use crate::virtual_threads::mounts;
use crate::{config, segments};

/// The most frames that a `Throwable` records, and that most traces of other threads have.
pub fn max_trace_depth() -> usize {
    config().max_trace_depth
}

/// All frames of the current thread or a stopped one. Unlike [`Frame::walk`], it thaws the frozen ones as it gets to them.
#[inline]
pub fn frames(thread: &ThreadData) -> impl Iterator<Item = (Frame<'_>, FrameKind<'_>)> + Clone {
    thawing(thread, Frame::walk(thread))
}

#[inline]
pub(crate) fn thawing<'a>(
    thread: &'a ThreadData,
    walk: Walk<'a>,
) -> impl Iterator<Item = (Frame<'a>, FrameKind<'a>)> + Clone {
    walk.thawing(move |barrier| {
        let current =
            SafeThread::current().filter(SafeThread::is_running).expect("only a running thread walks a stack");
        // SAFETY: the thread is running, and the token is used for nothing that may collect.
        segments::thaw_at(&unsafe { Thread::from_head(&current.data().head) }, thread, barrier);
    })
}

/// From the innermost method outwards, inlined and hidden ones included, as far as the start of a running continuation.
pub fn activations(thread: &ThreadData) -> impl Iterator<Item = Activation<'_>> + Clone {
    let boundary = mounts(thread).borrow().last().map(|mount| mount.entry_method);
    let mut all = activations_in(frames(thread));
    std::iter::from_fn(
        #[inline(always)]
        move || all.next().filter(|activation| Some(Id::of(activation.method)) != boundary),
    )
    .fuse()
}

/// Objects that keep classes alive, mostly their mirrors. Consecutive classes with the same class loader data need only one.
#[derive(Default)]
pub(crate) struct KeptClasses {
    pub mirrors: Vec<Object>,
    /// The address of the class loader data that the last mirror keeps alive.
    last: usize,
}

impl KeptClasses {
    #[inline]
    pub fn add(&mut self, thread: &Thread, class: &Class) {
        let (data, address) = (class.loader_data(), std::ptr::from_ref(class.loader_data()).addr());
        if !data.is_permanent() && std::mem::replace(&mut self.last, address) != address {
            self.mirrors.extend(class.keeper_slot().get(thread));
        }
    }
}

/// Activations whose frames may have gone. It keeps their classes alive.
#[derive(Default)]
pub struct Trace {
    activations: Vec<(Id<Method>, u32)>,
    kept: KeptClasses,
}

impl Trace {
    pub fn of<'a>(thread: &Thread, activations: impl IntoIterator<Item = Activation<'a>>) -> Self {
        let mut trace = Self::default();
        activations.into_iter().for_each(|activation| trace.push(thread, activation));
        trace
    }

    /// # Safety
    /// The object keeps the class of every method alive.
    pub(crate) unsafe fn kept_by(object: Object, activations: Vec<(Id<Method>, u32)>) -> Self {
        Self { activations, kept: KeptClasses { mirrors: vec![object], last: 0 } }
    }

    pub fn push(&mut self, thread: &Thread, activation: Activation) {
        self.kept.add(thread, activation.method.holder());
        self.activations.push((Id::of(activation.method), activation.bci));
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Activation<'_>> + Clone {
        // SAFETY: the trace keeps each method's class.
        self.activations.iter().map(|&(method, bci)| Activation { method: unsafe { method.get(self) }, bci })
    }
}
