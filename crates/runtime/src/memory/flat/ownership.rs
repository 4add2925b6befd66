//! Who may access the guarded slots of an object, and how that changes.
//!
//! The object's owner word is [`SHARED`], a thread's current *title*, or a title that its thread has given up.
//!
//! - The thread with the title uses plain accesses, and no other thread touches the slots. Every thread uses the
//!   [sequence lock](super::stripes) of a shared object, which stays shared. Nobody accesses an object with an old title.
//! - A thread loses an object or its title only while the world is stopped. No safepoint lies inside an access, so none
//!   is half done then, and stopping orders all that the owner did before all that follows.
//! - Compiled code remembers that it owns an object until its next call. A frame that was stopped anywhere else, in a poll
//!   or an allocation, is deoptimized, and so checks again.
//! - An old title is replaced by one compare-and-swap: with the thread's new title, or by any other thread with `SHARED`.
//!
//! So at any time one protocol covers a slot, and each access to it is one step in a single order. `model` explores this.
//!
//! Stopping the world is slow, so it must stay rare. A thread that keeps losing objects gives up its title, and with it
//! all objects at once. A class whose instances keep being taken is allocated shared from then on.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

use heap::RawObject;
use layout::flat::FlatLayout;
use parking_lot::{Mutex, RwLock};
use vmdata::sharing::SHARED;

use crate::thread::{Peer, stop_the_world};
use crate::{Class, Object, Thread, jit};

/// A title has its thread's number below this bit, and above it counts the titles that the thread gave up. The count may
/// come round: the thread then owns again what nobody has touched since.
const GENERATION: u32 = 1 << 22;

/// This many losses within the period are too many, for a thread and for a class.
const TOLERATED_LOSSES: u32 = 32;
const LOSS_PERIOD: Duration = Duration::from_secs(1);

/// By number, from 1. A thread that starts takes over the structure of one that ended, and with it the title.
static OWNERS: RwLock<Vec<(Peer, Mutex<Losses>)>> = RwLock::new(Vec::new());

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Right {
    /// The slot needs no lock.
    Direct,
    Shared,
}

#[derive(Default)]
struct Losses {
    since: Option<Instant>,
    count: u32,
}

impl Losses {
    /// Counts one, and says whether that makes too many.
    fn add(&mut self) -> bool {
        if self.since.is_none_or(|since| since.elapsed() > LOSS_PERIOD) || self.count == TOLERATED_LOSSES {
            *self = Self { since: Some(Instant::now()), count: 0 };
        }
        self.count += 1;
        self.count == TOLERATED_LOSSES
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

/// Gives a new thread structure its first title.
pub(crate) fn enrol_owner(thread: &Thread) {
    let mut owners = OWNERS.write();
    owners.push((thread.peer(), Mutex::default()));
    assert!(owners.len() < GENERATION as usize, "Linux has fewer threads");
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
    let owner = OWNERS.read()[number_of(title) - 1].0;
    let is_taken = match owner.title() == title {
        true => revoke(holder, owner, title),
        false => with_word(holder, |word| word.compare_exchange(title, SHARED, AcqRel, Acquire).is_ok()),
    };
    if is_taken {
        note_loss(thread, holder.class());
    }
}

/// Says whether the object still had this title.
fn revoke(holder: &Object, owner: Peer, title: u32) -> bool {
    let world = stop_the_world(holder.thread());
    if with_word(holder, |word| word.compare_exchange(title, SHARED, Release, Relaxed).is_err()) {
        return false;
    }
    if OWNERS.read()[number_of(title) - 1].1.lock().add() {
        owner.set_title(&world, owner.title().wrapping_add(GENERATION));
    }
    world.thread(owner).into_iter().for_each(jit::forget_ownership);
    true
}

fn note_loss(thread: &Thread, class: &'static Class) {
    let sharing = &class.storage.sharing;
    if !sharing.is_allocated_shared() && sharing.losses.lock().add() {
        sharing.is_allocated_shared.store(true, Relaxed);
        jit::class_is_allocated_shared(thread, class);
    }
}
