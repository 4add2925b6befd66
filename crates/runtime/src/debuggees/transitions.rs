//! The transitions of a carrier between its own code and a virtual thread's.
//!
//! The library marks where one begins and ends, and so does the VM when it suspends a thread at a monitor. In between,
//! the carrier has no clear identity: it is neither traced nor suspended, and tools hear of nothing that it does.

use metadata::known;
use mutator::{Object, Thread};

use super::{is_in_use, refresh, thread_ended};
use crate::events::{self, Event};
use crate::state_of;

/// Whether no tool cares for this thread's transitions, so that none of them blocks. Only a safepoint can change that.
#[inline]
pub fn is_unobserved(thread: &Thread) -> bool {
    !is_in_use() && !thread.is_suspension_requested()
}

/// Begins a transition of the virtual thread with this id, or ends one. That is all there is to it while it is unobserved.
#[inline]
pub fn mark(thread: &Thread, id: Option<i64>) {
    match (state_of(thread).transition_of.replace(id), id) {
        (None, Some(_)) => thread.begin_unsuspendible(),
        (Some(_), None) => thread.end_unsuspendible(),
        _ => {}
    }
}

/// Reaches no safepoint.
pub fn begin(thread: &Thread, virtual_thread: &Object) {
    mark(thread, Some(virtual_thread.get(&known::thread::ID)));
    if is_in_use() {
        refresh(thread, thread);
    }
}

/// The caller goes on to [`Thread::suspend_if_requested`].
pub(crate) fn end_unsuspended(thread: &Thread) {
    mark(thread, None);
    if is_in_use() {
        refresh(thread, thread);
    }
}

pub fn end(thread: &mut Thread) {
    end_unsuspended(thread);
    thread.suspend_if_requested();
}

pub fn begin_or_end(thread: &mut Thread, virtual_thread: &Object, begins: bool) {
    if begins { begin(thread, virtual_thread) } else { end(thread) }
}

pub fn end_first(thread: &mut Thread) {
    end(thread);
    events::announce(thread, Event::VirtualThreadEntering {});
}

pub fn begin_last(thread: &mut Thread, virtual_thread: &Object) {
    events::announce(thread, Event::VirtualThreadLeaving {});
    begin(thread, virtual_thread);
    thread_ended(thread, virtual_thread);
}

/// For the sections in which the library holds a lock that its carriers need.
pub fn set_unsuspendible(thread: &mut Thread, is_entering: bool) {
    if is_entering {
        thread.begin_unsuspendible();
    } else {
        thread.end_unsuspendible();
        thread.suspend_if_requested();
    }
}
