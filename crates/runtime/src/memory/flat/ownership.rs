//! Who may access the guarded slots of an object, and how that changes.
//!
//! The object's owner word is [`SHARED`], a thread's current *title*, or a title that its thread has given up.
//!
//! - The thread with the title uses plain accesses, and no other thread touches the slots. Every thread uses the
//!   [sequence lock](super::stripes) of a shared object, which stays shared. Nobody accesses an object with an old title.
//! - A thread loses an object or its title only while it is stopped. No safepoint lies inside an access, so none is half
//!   done then, and stopping orders all that the owner did before all that follows.
//! - Compiled code remembers that it owns an object until its next call. A frame that was stopped anywhere else, in a poll
//!   or an allocation, is deoptimized if it holds the object, and so checks again.
//! - An old title is replaced by one compare-and-swap, so the threads that race for the object agree.
//!
//! So at any time one protocol covers a slot, and each access to it is one step in a single order. `model` explores this.
//!
//! Stopping a thread is slow, so it must stay rare or pay for itself. An object that is taken becomes shared, but for a
//! long array, which passes to its new user once. A thread that keeps losing objects gives up its title, and with it all
//! objects at once. A class whose instances cost more to take than they save is allocated shared from then on.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

use abi::code_metadata::Assumption;
use heap::RawObject;
use layout::MarkWord;
use layout::flat::FlatLayout;
use parking_lot::{Mutex, RwLock};
use vmdata::sharing::SHARED;

use crate::thread::Peer;
use crate::thread::safepoint::stop_thread;
use crate::{Object, Thread, jit};

/// A title has its thread's number below this bit, and above it counts the titles that the thread gave up. After the last
/// one it keeps it, since an old title that came back could be claimed by two threads.
const GENERATION: u32 = 1 << 18;

/// An array with fewer elements saves less by being owned than taking it costs.
const LEAST_MOVED_LENGTH: usize = 256;
/// About what a store under the sequence lock costs over a plain one.
const SAVING_PER_ELEMENT: Duration = Duration::from_nanos(5);
/// A longer wait means that the owner had no CPU, which says little about the object.
const MOST_CHARGED: Duration = Duration::from_micros(100);
/// Losses may cost this much in a burst, and one part in `TIME_SHARE` of all time.
const MOST_DEBT: Duration = Duration::from_millis(2);
const TIME_SHARE: u32 = 200;

/// By number, from 1. A thread that starts takes over the structure of one that ended, and with it the title.
static OWNERS: RwLock<Vec<(Peer, &'static Mutex<Losses>)>> = RwLock::new(Vec::new());

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Right {
    /// The slot needs no lock.
    Direct,
    Shared,
}

/// What taking objects has lately cost, beyond what it saved.
#[derive(Default)]
struct Losses {
    debt: Duration,
    updated: Option<Instant>,
}

impl Losses {
    /// Accounts for one that began at `start`. If that is too much it says so, and starts afresh.
    fn add(&mut self, start: Instant, saving: Duration) -> bool {
        let now = Instant::now();
        let forgiven = self.updated.replace(now).map_or(Duration::ZERO, |then| (now - then) / TIME_SHARE);
        self.debt = (self.debt.saturating_sub(forgiven) + (now - start).min(MOST_CHARGED)).saturating_sub(saving);
        let is_too_much = self.debt > MOST_DEBT;
        if is_too_much {
            self.debt = Duration::ZERO;
        }
        is_too_much
    }
}

/// What a class has learned of how its instances travel between threads.
#[derive(Default)]
pub struct Sharing {
    losses: Mutex<Losses>,
    is_allocated_shared: AtomicBool,
}

impl Sharing {
    pub fn is_allocated_shared(&self) -> bool {
        self.is_allocated_shared.load(Relaxed)
    }
}

/// Whether there are titles for more thread structures: for the VM's own, and for threads that ask at the same time.
pub(crate) fn has_spare_titles() -> bool {
    OWNERS.read().len() < (GENERATION - GENERATION / 64) as usize
}

/// Gives a new thread structure its first title.
pub(crate) fn enrol_owner(thread: &Thread) {
    let mut owners = OWNERS.write();
    owners.push((thread.peer(), Box::leak(Box::default())));
    assert!(owners.len() < GENERATION as usize, "titles are kept spare");
    thread.head.owner.store(owners.len() as u32, Relaxed);
}

/// # Safety
/// The object has its owner word there, and does not move while the answer is in use.
unsafe fn owner_word<'a>(object: RawObject, offset: u32) -> &'a AtomicU32 {
    // SAFETY: the caller's promise.
    unsafe { AtomicU32::from_ptr(object.field(offset as usize)) }
}

fn with_word<R>(object: &Object, action: impl FnOnce(&AtomicU32) -> R) -> R {
    let offset = object.class().storage.owner.expect("an object with guarded slots");
    // SAFETY: the class says where the word is, and no action here reaches a safepoint.
    action(unsafe { owner_word(object.raw(), offset) })
}

/// For an object that no other thread has seen.
#[inline]
pub(crate) fn own_new_object(object: &Object) {
    let storage = &object.class().storage;
    if storage.owner.is_some() {
        let title = object.thread().head.owner.load(Relaxed);
        with_word(object, |word| {
            word.store(if storage.sharing.is_allocated_shared() { SHARED } else { title }, Relaxed)
        });
    }
}

/// The right that the thread has now to a slot with this layout, if it has any.
///
/// # Safety
/// `holder` has such a slot.
#[inline]
pub(super) unsafe fn held(thread: &Thread, holder: RawObject, layout: &FlatLayout) -> Option<Right> {
    let Some(offset) = layout.owner else { return Some(Right::Direct) };
    // SAFETY: the caller's promise.
    match unsafe { owner_word(holder, offset) }.load(Acquire) {
        SHARED => Some(Right::Shared),
        title => (title == thread.head.owner.load(Relaxed)).then_some(Right::Direct),
    }
}

/// Gains a right, which lasts until the next safepoint.
#[inline]
pub(super) fn acquire(holder: &Object, layout: &FlatLayout) -> Right {
    loop {
        assert!(layout.owner.is_none() || layout.owner == holder.class().storage.owner);
        // SAFETY: the layout's owner word is the holder's.
        match unsafe { held(holder.thread(), holder.raw(), layout) } {
            Some(right) => return right,
            None => take(holder),
        }
    }
}

/// Rights to two slots at once.
pub(super) fn acquire_both(
    [(first, first_layout), (second, second_layout)]: [(&Object, &FlatLayout); 2],
) -> [Right; 2] {
    loop {
        acquire(first, first_layout);
        let second_right = acquire(second, second_layout);
        // SAFETY: `acquire` has checked the layout.
        if let Some(first_right) = unsafe { held(first.thread(), first.raw(), first_layout) } {
            return [first_right, second_right];
        }
    }
}

fn number_of(title: u32) -> usize {
    (title % GENERATION) as usize
}

/// One step towards a right to an object that the thread had none to.
#[cold]
fn take(holder: &Object) {
    let thread = holder.thread();
    let (title, own) = (with_word(holder, |word| word.load(Acquire)), thread.head.owner.load(Relaxed));
    if title == SHARED {
        return;
    }
    if number_of(title) == number_of(own) {
        return with_word(holder, |word| _ = word.compare_exchange(title, own, AcqRel, Acquire));
    }
    let (start, (owner, losses)) = (Instant::now(), OWNERS.read()[number_of(title) - 1]);
    let stopped = (owner.title() == title).then(|| stop_thread(thread, owner));
    let length =
        if holder.class().is_array() && holder.mark().0 & MarkWord::MOVED_BIT == 0 { holder.length() } else { 0 };
    let (next, saving) = match length {
        // This thread may have given up a title while it waited.
        LEAST_MOVED_LENGTH.. => (thread.head.owner.load(Relaxed), SAVING_PER_ELEMENT * length as u32),
        _ => (SHARED, Duration::ZERO),
    };
    if with_word(holder, |word| word.compare_exchange(title, next, AcqRel, Acquire).is_err()) {
        return;
    }
    if next != SHARED {
        holder.with_mark(|mark| mark.fetch_or(MarkWord::MOVED_BIT, Relaxed));
    }
    if let Some(stopped) = stopped {
        let new_title = owner.title().checked_add(GENERATION).filter(|_| losses.lock().add(start, saving));
        new_title.inspect(|&title| stopped.set_title(title));
        stopped.thread().inspect(|owner| jit::forget_ownership(owner, new_title.is_none().then(|| holder.raw())));
    }
    let sharing = &holder.class().storage.sharing;
    if !sharing.is_allocated_shared() && sharing.losses.lock().add(start, saving) {
        sharing.is_allocated_shared.store(true, Relaxed);
        let class = holder.class();
        let assumption = Assumption::AllocatedOwned { class: class.address() };
        jit::withdraw(thread, assumption, format_args!("{class} is allocated shared"));
    }
}
