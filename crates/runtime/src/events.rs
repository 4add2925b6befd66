//! The VM's events, for logs, management beans and tools. An event that has no listener costs one test.
//!
//! A listener is called on the thread where the event happened. It has only `&Thread`, since the world may be stopped
//! or a lock held, so it can neither allocate nor run Java code.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::Duration;

use code::CompiledCode;
use heap::Outcome;
use metadata::Class;
use mutator::{Object, Thread};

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
    /// A class or an interface has been defined.
    ClassLoaded { class: &'a Class, source: Option<&'a str> }
    /// The class is still intact.
    ClassUnloaded { class: &'a Class }
    /// A platform thread is about to run.
    ThreadStarted { object: &'a Object }
    /// A platform thread has ended, or could not be started.
    ThreadEnded { object: &'a Object, allocated_bytes: u64 }
    /// The world is still stopped. Collections are numbered from zero.
    CollectionEnded { number: u64, cause: &'a str, outcome: &'a Outcome }
    /// The code is in the cache, and not in use yet. Compilations are numbered from one.
    MethodCompiled { code: &'a CompiledCode, number: u32, tier: u8, time: Duration }
    /// The code has been made not entrant.
    CodeRetired { code: &'a CompiledCode, cause: std::fmt::Arguments<'a> }
    /// The runtime is about to look for a handler. Compiled code may catch an exception without that.
    ExceptionThrown { exception: &'a Object }
    /// The runtime has put a value on the heap.
    ValueCopied { copy: &'a Object, cause: CopyCause }
}

#[derive(Clone, Copy)]
pub enum CopyCause {
    /// It was read from a flat slot.
    FlatLoad,
    /// It was returned as fields to a caller that wants a reference.
    Return,
}

pub trait Listener: Sync {
    /// Asked once. The listener hears of no other kind.
    fn kinds(&self) -> &[EventKind];

    fn hear(&self, thread: &Thread, event: Event);
}

const MOST_LISTENERS: usize = 8;

/// The listeners, each with a bit for each kind that it wants. None is ever removed, so emitting takes no lock.
pub(crate) struct Listeners<L: 'static + ?Sized = dyn Listener> {
    wanted: AtomicU32,
    all: [OnceLock<(u32, &'static L)>; MOST_LISTENERS],
}

impl<L: ?Sized> Default for Listeners<L> {
    fn default() -> Self {
        Self { wanted: AtomicU32::new(0), all: [const { OnceLock::new() }; MOST_LISTENERS] }
    }
}

impl<L: ?Sized> Listeners<L> {
    fn add(&self, kinds: &[EventKind], listener: &'static L) {
        let wanted = kinds.iter().fold(0, |bits, &kind| bits | 1 << kind as u32);
        assert!(self.all.iter().any(|place| place.set((wanted, listener)).is_ok()), "a new listener needs a place");
        self.wanted.fetch_or(wanted, Release);
    }

    #[inline]
    fn want(&self, kind: EventKind) -> bool {
        self.wanted.load(Relaxed) & 1 << kind as u32 != 0
    }

    fn of(&self, kind: EventKind) -> impl Iterator<Item = &'static L> {
        self.all
            .iter()
            .map_while(OnceLock::get)
            .filter(move |(wanted, _)| wanted & 1 << kind as u32 != 0)
            .map(|it| it.1)
    }
}

pub fn listen(listener: &'static dyn Listener) {
    runtime().listeners.add(listener.kinds(), listener);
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

#[cfg(test)]
mod tests {
    use super::EventKind::*;
    use super::Listeners;

    #[test]
    fn a_listener_hears_only_its_kinds_and_in_the_order_of_adding() {
        let listeners = Listeners::<str>::default();
        assert!(!listeners.want(ClassLoaded));
        listeners.add(&[ClassLoaded, ValueCopied], "log");
        listeners.add(&[ExceptionThrown, ClassLoaded], "tool");
        assert!(listeners.of(ClassLoaded).eq(["log", "tool"]) && listeners.of(ExceptionThrown).eq(["tool"]));
        assert!(listeners.want(ValueCopied) && !listeners.want(ThreadEnded) && listeners.of(ThreadEnded).count() == 0);
    }
}
