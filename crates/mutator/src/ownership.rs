//! Biased locking with bulk revocation, applied to the guarded flat slots of an object, not to its monitor.
//!
//! The object's owner word is [`SHARED`] or [`UNWRITTEN`], a thread's current *owner id*, or an id that its thread has
//! replaced.
//!
//! - The owner uses plain accesses, and no other thread touches the slots. Every thread uses the seqlock of a shared
//!   object, which stays shared. Nobody accesses an object that has an old id.
//! - A thread loses an object or its id only while it is stopped in a handshake. No safepoint lies inside an access, so
//!   none is half done then, and stopping orders all that the owner did before all that follows.
//! - Compiled code remembers that it owns an object until its next call. A frame that was stopped anywhere else, in a
//!   poll or an allocation, is deoptimized if it holds the object, and so checks again.
//! - An old id is replaced by one compare-and-swap, so the threads that race for the object agree.
//!
//! So at any time one protocol covers a slot, and each access to it is one step in a single order. `flat::model`
//! explores this.
//!
//! Revocation is slow, so it must stay rare or pay for itself. A revoked object becomes shared, except that a long
//! array is rebiased to its new user once. After too many revocations a thread takes a new owner id, which releases all
//! its objects at once. A class whose instances cost more to revoke than ownership saves is allocated shared from then
//! on.

use std::cell::RefCell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use heap::RawObject;
use layout::MarkWord;

use locks::{Mutex, rank};
use metadata::{Class, SideTable};
use vmdata::sharing::{SHARED, UNWRITTEN};

use crate::mirrors::ClassMirror;
use crate::mutator;
use crate::object::{Object, Raw};
use crate::thread::{NUMBERS_END, Peer, PerThread, Thread, ThreadData};

/// An owner id has its thread's number below this bit, and above it a generation: how many ids the thread has replaced.
/// The generation never wraps, since an old id that came back could be claimed by two threads. A thread keeps its last
/// id.
const GENERATION: u32 = NUMBERS_END;
const _: () = assert!(UNWRITTEN.is_multiple_of(GENERATION));

/// The shortest array that is rebiased. A shorter one saves less by being owned than revoking it costs.
const MIN_REBIASED_LENGTH: usize = 256;
/// About what a store under the seqlock costs over a plain one.
const SAVING_PER_ELEMENT: Duration = Duration::from_nanos(5);
/// The most that one revocation is charged. A longer wait means that the owner had no CPU, which says little about the
/// object.
const MOST_CHARGED: Duration = Duration::from_micros(100);
/// Revocations may cost this much in a burst, and in the long run one part in `TIME_SHARE` of elapsed time.
const MOST_DEBT: Duration = Duration::from_millis(2);
const TIME_SHARE: u32 = 200;

#[derive(Default)]
pub(crate) struct Owners {
    /// A new thread that reuses the structure of one that ended inherits its owner id and its losses.
    losses_of_threads: PerThread<RefCell<Losses>>,
    losses_of_classes: SideTable<Class, Mutex<rank::Leaf, Losses>>,
}

/// How a thread may access a flat slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Right {
    /// The slot needs no lock.
    Direct,
    Shared,
}

/// A leaky bucket of the time that revocations have lately cost, less what they saved.
#[derive(Default)]
struct Losses {
    debt: Duration,
    updated: Option<Instant>,
}

impl Losses {
    /// Charges a revocation that began at `start`. If the bucket overflows, empties it and returns `true`.
    fn add(&mut self, start: Instant, saving: Duration) -> bool {
        let now = Instant::now();
        let forgiven = self.updated.replace(now).map_or(Duration::ZERO, |then| (now - then) / TIME_SHARE);
        // A long array mostly pays for itself, so it takes many slow revocations to outweigh that.
        let most = if saving.is_zero() { MOST_CHARGED } else { MOST_CHARGED.min(2 * saving) };
        self.debt = (self.debt.saturating_sub(forgiven) + (now - start).min(most)).saturating_sub(saving);
        let is_too_much = self.debt > MOST_DEBT;
        if is_too_much {
            self.debt = Duration::ZERO;
        }
        is_too_much
    }
}

/// # Safety
/// The object has its owner word there, and does not move while the result is in use.
unsafe fn owner_word<'a>(object: RawObject, offset: u32) -> &'a AtomicU32 {
    // SAFETY: the caller's promise.
    unsafe { AtomicU32::from_ptr(object.field(offset as usize)) }
}

/// A short instance has no owner word, nor has an array that is no longer flat.
///
/// # Safety
/// It is an object.
#[inline]
unsafe fn owner_offset(object: RawObject) -> Option<u32> {
    // SAFETY: the caller's promise, and every `ClassHead` is the start of a `Class`.
    let (class, mark) = unsafe { (Class::at(heap::class_decoding::class_of(object).address), object.mark()) };
    class.storage.owner.filter(|_| class.is_array() || !mark.is_short())
}

fn with_word<R>(object: &Object, action: impl FnOnce(&AtomicU32) -> R) -> Option<R> {
    // SAFETY: the class says where the word is, and no action here reaches a safepoint.
    unsafe { owner_offset(object.current()).map(|offset| action(owner_word(object.current(), offset))) }
}

/// Sets the owner word, if there is one, of an object that no other thread has seen.
#[inline]
pub(crate) fn own_new_object(thread: &Thread, object: &Object) {
    let storage = &object.class().storage;
    if storage.owner.is_some() {
        // Compiled code may make the instance short, and then finds a null reference where the word was.
        let is_shared = storage.is_allocated_shared() || object.class().has_short_instances();
        let id = thread.head.owner_id.load(Relaxed);
        with_word(object, |word| word.store(if is_shared { SHARED } else { id }, Relaxed));
    }
}

/// The right that the thread has now to an object's guarded slots, if it has any.
///
/// # Safety
/// `holder` is an object.
#[inline]
pub(crate) unsafe fn held(thread: &ThreadData, holder: RawObject) -> Option<Right> {
    // SAFETY: the caller's promise.
    let Some(offset) = (unsafe { owner_offset(holder) }) else { return Some(Right::Direct) };
    // SAFETY: the word is there.
    match unsafe { owner_word(holder, offset) }.load(Acquire) {
        SHARED | UNWRITTEN => Some(Right::Shared),
        id => (id == thread.head.owner_id.load(Relaxed)).then_some(Right::Direct),
    }
}

/// To be called before a store under the seqlock, whose fences then order this one first.
///
/// # Safety
/// `holder` is a shared object.
#[inline]
pub(crate) unsafe fn note_store(holder: RawObject) {
    // SAFETY: the caller's promise, and the word is there.
    let word = unsafe { owner_offset(holder).map(|offset| owner_word(holder, offset)) };
    word.filter(|word| word.load(Relaxed) == UNWRITTEN).inspect(|word| word.store(SHARED, Relaxed));
}

/// Gains the right to access an object's guarded slots, by revoking another thread's ownership if need be. The right
/// lasts until the next safepoint. An array may have ceased to be flat meanwhile.
#[inline]
pub(crate) fn acquire(thread: &mut Thread, holder: &Object) -> Right {
    loop {
        // SAFETY: a handle holds an object.
        match unsafe { held(thread, holder.current()) } {
            Some(right) => return right,
            None => take(thread, holder),
        }
    }
}

/// Rights to two objects at once.
pub(crate) fn acquire_both(thread: &mut Thread, first: &Object, second: &Object) -> [Right; 2] {
    loop {
        acquire(thread, first);
        let second_right = acquire(thread, second);
        // SAFETY: a handle holds an object.
        if let Some(first_right) = unsafe { held(thread, first.current()) } {
            return [first_right, second_right];
        }
    }
}

fn number_of(id: u32) -> usize {
    (id % GENERATION) as usize
}

/// The slow path of [`acquire`]: one attempt to replace the id in the owner word. The caller checks again afterwards.
#[cold]
fn take(thread: &mut Thread, holder: &Object) {
    let (id, own) =
        (with_word(holder, |word| word.load(Acquire)).unwrap_or(SHARED), thread.head.owner_id.load(Relaxed));
    if matches!(id, SHARED | UNWRITTEN) {
        return;
    }
    if number_of(id) == number_of(own) {
        with_word(holder, |word| word.compare_exchange(id, own, AcqRel, Acquire));
        return;
    }
    let (start, owner) = (Instant::now(), Peer::numbered(number_of(id)));
    let saving = if owner.owner_id() == id {
        thread.handshake(owner, |thread, stopped| {
            let saving = claim(thread, holder, id)?;
            revoke(stopped, holder.raw(thread), start, saving);
            Some(saving)
        })
    } else {
        claim(thread, holder, id)
    };
    let (Some(saving), class) = (saving, holder.class().keep_alive(thread)) else { return };
    let is_owned_at_first = class.storage.owner.is_some() && !class.storage.is_allocated_shared();
    if is_owned_at_first && mutator().owners.losses_of_classes.of(&class).lock().add(start, saving) {
        class.storage.allocate_shared();
        mutator().upcalls.allocated_shared(thread, &class);
    }
}

/// Rebiases or shares an object whose owner is stopped or has replaced `id`. Returns the time that this is expected to
/// save, or `None` if another thread changed the owner word first.
fn claim(thread: &Thread, holder: &Object, id: u32) -> Option<Duration> {
    let length =
        if holder.class().is_array() && holder.mark().0 & MarkWord::MOVED_BIT == 0 { holder.length() } else { 0 };
    let (next, saving) = match length {
        // This thread may have got a new id while it waited.
        MIN_REBIASED_LENGTH.. => (thread.head.owner_id.load(Relaxed), SAVING_PER_ELEMENT * length as u32),
        _ if holder.class().is_array() => (UNWRITTEN, Duration::ZERO),
        _ => (SHARED, Duration::ZERO),
    };
    with_word(holder, |word| word.compare_exchange(id, next, AcqRel, Acquire))?.ok()?;
    if length >= MIN_REBIASED_LENGTH {
        holder.with_mark(|mark| mark.fetch_or(MarkWord::MOVED_BIT, Relaxed));
    }
    Some(saving)
}

/// Tells a stopped thread that it has lost an object or, if it has lost too many, all of them.
fn revoke(stopped: &ThreadData, object: Raw, start: Instant, saving: Duration) {
    let is_too_many = |_: &u32| mutator().owners.losses_of_threads.of(stopped).borrow_mut().add(start, saving);
    let new_id = stopped.head.owner_id.load(Relaxed).checked_add(GENERATION).filter(is_too_many);
    new_id.inspect(|&id| stopped.head.owner_id.store(id, Release));
    mutator().upcalls.ownership_lost(stopped, new_id.is_none().then_some(object));
}
