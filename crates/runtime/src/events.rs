//! The VM's events, for logs, management beans and tools. An event that has no listener costs one test.
//!
//! A listener is called on the thread where the event happened. An event that is [emitted](emit) gives it only `&Thread`,
//! since the world may be stopped or a lock held. One that is [announced](announce) lets it run Java code too. A time is
//! a reading of `os::clock::monotonic`, which is the clock of `System.nanoTime`.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use abi::code_metadata::DeoptReason;
use code::CompiledCode;
use code::frames::Activation;
use heap::Outcome;
use locks::{Mutex, rank};
use metadata::{Class, Drawback, Field, Method};
use mutator::{Object, Thread, Value};

use crate::runtime;

macro_rules! events {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* $(,)? })*) => {
        #[derive(Clone, Copy)]
        pub enum Event<'a> {
            $($(#[$doc])* $name { $($field: $type),* },)*
        }

        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum EventKind {
            $($name,)*
        }

        impl Event<'_> {
            #[inline]
            pub fn kind(&self) -> EventKind {
                match self {
                    $(Self::$name { .. } => EventKind::$name,)*
                }
            }
        }
    };
}

events! {
    /// Announced when a class or an interface has been defined.
    ClassLoaded { class: &'a Class, source: Option<&'a str> }
    /// Announced when a class has been linked, before it is initialized.
    ClassLinked { class: &'a Class }
    /// The class has a new version, and the world is still stopped.
    ClassRedefined { class: &'a Class }
    /// The class is still intact.
    ClassUnloaded { class: &'a Class }
    /// A platform thread is about to run.
    ThreadStarted { object: &'a Object }
    /// Announced on a platform thread, before its first method.
    ThreadEntering {}
    /// Announced on a platform thread, after its last method.
    ThreadLeaving {}
    /// A platform thread has ended, or could not be started.
    ThreadEnded { object: &'a Object, allocated_bytes: u64 }
    /// Announced before the thread queues for a monitor that another holds.
    MonitorContended { object: &'a Object }
    /// Announced when it holds that monitor.
    MonitorEntered { object: &'a Object, since: Duration }
    /// The thread is about to release an inflated monitor, other than by waiting.
    MonitorReleasing { object: &'a Object }
    /// Announced at the start of `Object.wait`.
    MonitorWaiting { object: &'a Object, timeout: Option<Duration> }
    /// Announced at its end, when the thread holds the monitor again.
    MonitorWaited { object: &'a Object, timeout: Option<Duration>, timed_out: bool, since: Duration }
    /// `Unsafe.park` is about to return. Its arguments were `is_absolute` and `time`.
    Parked { is_absolute: bool, time: i64, since: Duration }
    /// An object that did not fit the thread's TLAB is about to be allocated.
    AllocatingSlowly { class: &'a Class, bytes: usize }
    /// The world has been stopped for a collection. Collections are numbered from zero.
    CollectionStarted { number: u64, cause: &'a str }
    /// The world is still stopped.
    CollectionEnded { number: u64, cause: &'a str, outcome: &'a Outcome }
    /// The code is in the cache, and not in use yet. Compilations are numbered from one.
    MethodCompiled { code: &'a CompiledCode, number: u32, tier: u8, is_saved: bool, time: Duration }
    /// The compiler has given up on the method.
    CompilationFailed { method: &'a metadata::Method, is_osr: bool }
    /// The code has been made not entrant.
    CodeRetired { code: &'a CompiledCode, cause: std::fmt::Arguments<'a> }
    /// A speculation has failed in the thread's top frame, which is about to be deoptimized.
    SpeculationFailed { code: &'a CompiledCode, at: Activation<'a>, reason: DeoptReason }

    /// Announced on a virtual thread, before its task.
    VirtualThreadEntering {}
    /// Announced on a virtual thread, after its task.
    VirtualThreadLeaving {}
    /// Announced when the system has refused a new platform thread.
    ThreadRefused { message: &'a str }
    /// Announced by the library, when it is about to bind a native method to a function. A listener may change that.
    NativeBinding { method: &'a Method, function: &'a std::cell::Cell<usize> }
    /// Announced for one object in each [sampling interval](crate::allocation_samples). Its fields are yet to be written.
    AllocationSampled { object: &'a Object }
    /// Announced for an object that a native method has allocated.
    AllocatedNatively { object: &'a Object }

    /// This and the events down to `ExceptionCaught` are announced as [`debugging`](crate::debugging) has been asked to.
    /// The frame that they are about is interpreted, and on top of the stack.
    Stepped { at: Activation<'a> }
    BreakpointHit { at: Activation<'a> }
    /// A field is about to be read, or written with `value`. A static one has no holder.
    FieldUsed { at: Activation<'a>, field: &'a Field, holder: Option<&'a Object>, value: Option<&'a Value> }
    MethodEntered { method: &'a Method }
    /// There is no result if an exception ends the method.
    MethodLeaving { method: &'a Method, result: Option<&'a Value> }
    FramePopping { method: &'a Method, watcher: usize, by_exception: bool }
    ExceptionDetected { at: Activation<'a>, exception: &'a Object, catcher: Option<Activation<'a>> }
    ExceptionCaught { at: Activation<'a>, exception: &'a Object }

    /// The runtime has put a value on the heap.
    ValueCopied { copy: &'a Object, cause: CopyCause }
    /// Compiled code is about to put a value on the heap, and the `CopyCount` at this address is due for a sample.
    CopyDue { counter: usize }
    /// A flat array of `class` has taken the way back. The world is still stopped.
    ArrayUnflattened { class: &'a Class, drawback: Drawback }
}

#[derive(Clone, Copy)]
pub enum CopyCause {
    /// It was read from a flat slot.
    FlatLoad,
    /// It was returned as fields to a caller that wants a reference.
    Return,
}

pub trait Listener: Sync {
    /// The kinds that it hears of, until it changes its [`Subscription`].
    fn kinds(&self) -> &[EventKind];

    fn hear(&self, thread: &Thread, event: Event);

    /// For an event that is announced.
    fn react(&self, thread: &mut Thread, event: Event) {
        self.hear(thread, event);
    }
}

const MOST_LISTENERS: usize = 16;

/// The listeners, each with a bit for each kind that it wants. None is ever removed, so emitting takes no lock.
pub(crate) struct Listeners<L: 'static + ?Sized = dyn Listener> {
    wanted: AtomicU64,
    all: [OnceLock<(AtomicU64, &'static L)>; MOST_LISTENERS],
    changing: Mutex<rank::Leaf, ()>,
}

impl<L: ?Sized> Default for Listeners<L> {
    fn default() -> Self {
        Self { wanted: 0.into(), all: [const { OnceLock::new() }; MOST_LISTENERS], changing: Mutex::default() }
    }
}

impl<L: ?Sized> Listeners<L> {
    fn add(&self, kinds: &[EventKind], listener: &'static L) -> Subscription {
        let place = self.all.iter().position(|place| place.set((0.into(), listener)).is_ok());
        let subscription = Subscription(place.expect("a new listener needs a place"));
        self.change(subscription, kinds);
        subscription
    }

    fn change(&self, Subscription(place): Subscription, kinds: &[EventKind]) {
        let _held = self.changing.lock();
        let bits = kinds.iter().fold(0, |bits, &kind| bits | 1 << kind as u32);
        self.all[place].get().inspect(|(wanted, _)| wanted.store(bits, Relaxed));
        let all = self.all.iter().map_while(OnceLock::get);
        self.wanted.store(all.fold(0, |bits, (wanted, _)| bits | wanted.load(Relaxed)), Relaxed);
    }

    #[inline]
    fn want(&self, kind: EventKind) -> bool {
        self.wanted.load(Relaxed) & 1 << kind as u32 != 0
    }

    fn of(&self, kind: EventKind) -> impl Iterator<Item = &'static L> {
        let all = self.all.iter().map_while(OnceLock::get);
        all.filter(move |(wanted, _)| wanted.load(Relaxed) & 1 << kind as u32 != 0).map(|it| it.1)
    }
}

/// A listener's choice of events.
#[derive(Clone, Copy)]
pub struct Subscription(usize);

impl Subscription {
    /// Another thread may be on its way to the listener with an event of a kind that is now left out.
    pub fn set(self, kinds: &[EventKind]) {
        runtime().listeners.change(self, kinds);
    }
}

pub fn listen(listener: &'static dyn Listener) -> Subscription {
    runtime().listeners.add(listener.kinds(), listener)
}

#[inline]
pub fn is_wanted(kind: EventKind) -> bool {
    runtime().listeners.want(kind)
}

#[inline]
pub fn emit(thread: &Thread, event: Event) {
    #[cold]
    fn tell(thread: &Thread, event: Event) {
        runtime().listeners.of(event.kind()).for_each(|listener| listener.hear(thread, event));
    }

    if is_wanted(event.kind()) {
        tell(thread, event);
    }
}

#[inline]
pub fn announce(thread: &mut Thread, event: Event) {
    #[cold]
    fn tell(thread: &mut Thread, event: Event) {
        runtime().listeners.of(event.kind()).for_each(|listener| listener.react(thread, event));
    }

    if is_wanted(event.kind()) {
        tell(thread, event);
    }
}

#[cfg(test)]
mod tests {
    use super::EventKind::*;
    use super::Listeners;

    #[test]
    fn a_listener_hears_only_its_kinds_and_in_the_order_of_adding() {
        let listeners = Listeners::<str>::default();
        assert!(!listeners.want(ClassLoaded));
        let log = listeners.add(&[ClassLoaded, ValueCopied], "log");
        listeners.add(&[Parked, ClassLoaded], "tool");
        assert!(listeners.of(ClassLoaded).eq(["log", "tool"]) && listeners.of(Parked).eq(["tool"]));
        assert!(listeners.want(ValueCopied) && !listeners.want(ThreadEnded) && listeners.of(ThreadEnded).count() == 0);
        listeners.change(log, &[ThreadEnded]);
        assert!(!listeners.want(ValueCopied) && listeners.of(ClassLoaded).eq(["tool"]) && listeners.want(ThreadEnded));
    }
}
