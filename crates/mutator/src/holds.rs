//! The monitors that a thread holds. As in HotSpot's lightweight locking, they are on a fixed-size lock stack in the
//! thread. Here the rest overflow into a list of handles.
//!
//! A *hold* is one entry, and a monitor has one for each time that it was entered.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use heap::RawObject;
use vmdata::LOCK_STACK_CAPACITY;

use crate::mutator;
use crate::object::Object;
use crate::thread::{PerThread, Thread, ThreadData};

const ENTRY_SIZE: usize = size_of::<usize>();

pub(crate) type Overflow = PerThread<RefCell<Vec<Object>>>;

impl ThreadData {
    #[inline]
    fn overflow_holds(&self) -> &RefCell<Vec<Object>> {
        mutator().overflow_holds.of(self)
    }

    #[inline]
    pub(crate) fn lock_stack(&self) -> &[Cell<usize>] {
        &self.head.lock_stack[1..=self.head.lock_top.get() / ENTRY_SIZE]
    }
}

pub fn holds_lock(thread: &Thread, object: &Object) -> bool {
    thread.lock_stack().iter().any(|entry| entry.get() == object.current().0)
        || thread.overflow_holds().borrow().iter().rev().any(|held| held.is_same(object))
}

/// Whether the fast path can lock the object recursively: it is on top of the lock stack, and the stack has room for
/// another entry.
pub fn can_repeat_latest(thread: &Thread, object: &Object) -> bool {
    let stack = thread.lock_stack();
    stack.len() < LOCK_STACK_CAPACITY && stack.last().is_some_and(|entry| entry.get() == object.current().0)
}

/// Records one more hold.
pub fn add(thread: &Thread, object: &Object) {
    let depth = thread.lock_stack().len();
    if depth == LOCK_STACK_CAPACITY {
        thread.overflow_holds().borrow_mut().push(object.clone());
    } else {
        thread.head.lock_stack[depth + 1].set(object.current().0);
        thread.head.lock_top.set((depth + 1) * ENTRY_SIZE);
    }
}

/// Forgets the latest hold, and says whether there was one.
pub fn remove(thread: &Thread, object: &Object) -> bool {
    let mut overflow = thread.overflow_holds().borrow_mut();
    if let Some(index) = overflow.iter().rposition(|held| held.is_same(object)) {
        overflow.remove(index);
        return true;
    }
    let stack = thread.lock_stack();
    let Some(index) = stack.iter().rposition(|entry| entry.get() == object.current().0) else { return false };
    stack[index..].windows(2).for_each(|pair| pair[0].set(pair[1].get()));
    thread.head.lock_top.set((stack.len() - 1) * ENTRY_SIZE);
    true
}

/// Forgets every hold, and returns how many there were.
pub fn remove_all(thread: &Thread, object: &Object) -> usize {
    std::iter::from_fn(|| remove(thread, object).then_some(())).count()
}

pub fn any_held(thread: &Thread) -> Option<Object> {
    // SAFETY: the lock stack is a root.
    let on_stack =
        thread.lock_stack().last().and_then(|entry| unsafe { Object::from_raw(thread, RawObject(entry.get())) });
    on_stack.or_else(|| thread.overflow_holds().borrow().last().cloned())
}

/// The distinct monitors among a range of a stopped thread's holds, which are counted from the earliest.
pub fn holds_of(current: &Thread, stopped: &ThreadData, part: Range<usize>) -> Vec<Object> {
    let overflow = stopped.overflow_holds().borrow();
    let all = stopped
        .lock_stack()
        .iter()
        .map(|entry| RawObject(entry.get()))
        .chain(overflow.iter().map(|held| RawObject(held.raw(current).address())));
    let all = all.take(part.end).skip(part.start);
    let mut seen = rustc_hash::FxHashSet::default();
    // SAFETY: both lists are roots.
    all.filter(|&raw| seen.insert(raw)).filter_map(|raw| unsafe { Object::from_raw(current, raw) }).collect()
}

/// How many holds of one monitor a stopped thread has.
pub fn count_of(current: &Thread, stopped: &ThreadData, object: &Object) -> usize {
    let on_stack = stopped.lock_stack().iter().filter(|entry| entry.get() == object.raw(current).address());
    on_stack.count()
        + stopped.overflow_holds().borrow().iter().filter(|held| held.raw(current) == object.raw(current)).count()
}

/// How many holds the current thread has.
#[inline]
pub fn count(thread: &Thread) -> usize {
    thread.lock_stack().len() + thread.overflow_holds().borrow().len()
}

/// Every hold of the current thread, from the earliest.
pub fn all_holds(thread: &Thread) -> Vec<Object> {
    // SAFETY: the lock stack is a root.
    let on_stack = thread.lock_stack().iter().filter_map(|entry| unsafe { Object::from_slot(thread, entry.as_ptr()) });
    on_stack.chain(thread.overflow_holds().borrow().iter().cloned()).collect()
}

/// Forgets every hold and leaves the monitors locked, for a virtual thread that takes them along.
#[inline]
pub fn move_holds_out(thread: &Thread) {
    thread.head.lock_top.set(0);
    thread.overflow_holds().borrow_mut().clear();
}

pub fn move_holds_in(thread: &Thread, holds: impl Iterator<Item = Object>) {
    holds.for_each(|object| add(thread, &object));
}
