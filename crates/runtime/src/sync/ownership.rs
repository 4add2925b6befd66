//! The record, in a thread, of the locks that it holds. A lock appears once for each time that it was taken.

use std::cell::Cell;
use std::ops::Range;

use heap::RawObject;
use vmdata::LOCK_STACK_CAPACITY;

use crate::{Object, Thread};

const ENTRY_SIZE: usize = size_of::<usize>();

impl Thread {
    pub(crate) fn lock_stack(&self) -> &[Cell<usize>] {
        &self.head.lock_stack[1..=self.head.lock_top.get() / ENTRY_SIZE]
    }
}

pub fn holds_lock(thread: &Thread, object: &Object) -> bool {
    thread.lock_stack().iter().any(|entry| entry.get() == object.raw().0)
        || thread.overflow_locks.borrow().iter().rev().any(|held| held.is_same(object))
}

/// Records one more hold.
pub(super) fn add(thread: &Thread, object: &Object) {
    let depth = thread.lock_stack().len();
    if depth == LOCK_STACK_CAPACITY {
        thread.overflow_locks.borrow_mut().push(object.clone());
    } else {
        thread.head.lock_stack[depth + 1].set(object.raw().0);
        thread.head.lock_top.set((depth + 1) * ENTRY_SIZE);
    }
}

/// Forgets the latest hold, and says whether there was one.
pub(super) fn remove(thread: &Thread, object: &Object) -> bool {
    let mut overflow = thread.overflow_locks.borrow_mut();
    if let Some(index) = overflow.iter().rposition(|held| held.is_same(object)) {
        overflow.remove(index);
        return true;
    }
    let stack = thread.lock_stack();
    let Some(index) = stack.iter().rposition(|entry| entry.get() == object.raw().0) else { return false };
    stack[index..].windows(2).for_each(|pair| pair[0].set(pair[1].get()));
    thread.head.lock_top.set((stack.len() - 1) * ENTRY_SIZE);
    true
}

/// Forgets every hold, and answers how many there were.
pub(super) fn remove_all(thread: &Thread, object: &Object) -> usize {
    std::iter::from_fn(|| remove(thread, object).then_some(())).count()
}

pub(super) fn any_held(thread: &Thread) -> Option<Object> {
    // SAFETY: the lock stack is a root.
    let on_stack =
        thread.lock_stack().last().and_then(|entry| unsafe { Object::from_raw(thread, RawObject(entry.get())) });
    on_stack.or_else(|| thread.overflow_locks.borrow().last().cloned())
}

/// The monitors, once each, of a part of a stopped thread's holds, counted from the earliest.
pub(crate) fn holds_of(current: &Thread, stopped: &Thread, part: Range<usize>) -> Vec<Object> {
    let overflow = stopped.overflow_locks.borrow();
    let all = stopped.lock_stack().iter().map(|entry| RawObject(entry.get())).chain(overflow.iter().map(Object::raw));
    let all = all.take(part.end).skip(part.start);
    let mut seen = rustc_hash::FxHashSet::default();
    // SAFETY: both lists are roots.
    all.filter(|&raw| seen.insert(raw)).filter_map(|raw| unsafe { Object::from_raw(current, raw) }).collect()
}

/// Every hold of the current thread, from the earliest.
pub(crate) fn all_holds(thread: &Thread) -> Vec<Object> {
    // SAFETY: the lock stack is a root.
    let on_stack = thread.lock_stack().iter().filter_map(|entry| unsafe { Object::from_slot(thread, entry.as_ptr()) });
    on_stack.chain(thread.overflow_locks.borrow().iter().cloned()).collect()
}

/// Forgets every hold and leaves the monitors locked, for a virtual thread that takes them along.
pub(crate) fn move_holds_out(thread: &Thread) {
    thread.head.lock_top.set(0);
    thread.overflow_locks.borrow_mut().clear();
}

pub(crate) fn move_holds_in(thread: &Thread, holds: impl Iterator<Item = Object>) {
    holds.for_each(|object| add(thread, &object));
}
