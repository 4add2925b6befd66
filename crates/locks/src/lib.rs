//! The VM's locks. Each has a [`rank`] in its type, and debug builds check that a thread takes them in that order.
//!
//! This crate never knows what a lock guards. In a release build the types are `parking_lot`'s, at no extra cost.

mod held;
pub mod rank;
mod sharded;

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::time::Instant;

use held::Held;
pub use held::assert_none_held;
use rank::Rank;
pub use sharded::{Sharded, shard_of};

pub struct Mutex<R, T>(parking_lot::Mutex<T>, PhantomData<R>);

pub struct RwLock<R, T>(parking_lot::RwLock<T>, PhantomData<R>);

/// A guard of `parking_lot`'s, with the record that this thread holds its rank.
pub struct Guard<G>(G, #[allow(dead_code, reason = "it is only dropped")] Held);

pub type MutexGuard<'a, T> = Guard<parking_lot::MutexGuard<'a, T>>;

impl<R: Rank, T> Mutex<R, T> {
    pub const fn new(value: T) -> Self {
        Self(parking_lot::Mutex::new(value), PhantomData)
    }

    #[inline]
    #[track_caller]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        let held = Held::in_order::<R>();
        Guard(self.0.lock(), held)
    }

    #[inline]
    #[track_caller]
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        let held = Held::in_order::<R>();
        Some(Guard(self.0.try_lock()?, held))
    }

    pub fn get_mut(&mut self) -> &mut T {
        self.0.get_mut()
    }

    /// The only way to hold two locks of one rank. They are taken in the order of their addresses.
    #[track_caller]
    pub fn lock_both<'a>(&'a self, other: &'a Self) -> Guard<[parking_lot::MutexGuard<'a, T>; 2]> {
        let held = Held::in_order::<R>();
        let pair = if std::ptr::from_ref(self) < other { [self, other] } else { [other, self] };
        Guard(pair.map(|mutex| mutex.0.lock()), held)
    }
}

impl<R: Rank, T> RwLock<R, T> {
    pub const fn new(value: T) -> Self {
        Self(parking_lot::RwLock::new(value), PhantomData)
    }

    #[inline]
    #[track_caller]
    pub fn read(&self) -> Guard<parking_lot::RwLockReadGuard<'_, T>> {
        let held = Held::in_order::<R>();
        Guard(self.0.read(), held)
    }

    #[inline]
    #[track_caller]
    pub fn write(&self) -> Guard<parking_lot::RwLockWriteGuard<'_, T>> {
        let held = Held::in_order::<R>();
        Guard(self.0.write(), held)
    }
}

impl<R: Rank, T: Default> Default for Mutex<R, T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<R: Rank, T: Default> Default for RwLock<R, T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<G> Guard<G> {
    /// Never releases the lock.
    pub fn leak(self) {
        std::mem::forget(self.0);
    }
}

impl<G: Deref> Deref for Guard<G> {
    type Target = G::Target;

    #[inline]
    fn deref(&self) -> &G::Target {
        &self.0
    }
}

impl<G: DerefMut> DerefMut for Guard<G> {
    #[inline]
    fn deref_mut(&mut self) -> &mut G::Target {
        &mut self.0
    }
}

#[derive(Default)]
pub struct Condvar(parking_lot::Condvar);

impl Condvar {
    pub const fn new() -> Self {
        Self(parking_lot::Condvar::new())
    }

    pub fn notify_one(&self) {
        self.0.notify_one();
    }

    pub fn notify_all(&self) {
        self.0.notify_all();
    }

    pub fn wait_while<T>(&self, guard: &mut MutexGuard<T>, condition: impl FnMut(&mut T) -> bool) {
        self.0.wait_while(&mut guard.0, condition);
    }

    /// Says whether the deadline, if there is one, has passed with the condition still true.
    pub fn wait_while_until<T>(
        &self,
        guard: &mut MutexGuard<T>,
        condition: impl FnMut(&mut T) -> bool,
        deadline: Option<Instant>,
    ) -> bool {
        let Some(deadline) = deadline else {
            self.wait_while(guard, condition);
            return false;
        };
        self.0.wait_while_until(&mut guard.0, condition, deadline).timed_out()
    }
}

#[cfg(all(test, debug_assertions))]
mod tests {
    use super::*;

    #[test]
    fn locks_taken_in_order_may_be_released_in_any() {
        let (outer, inner) = (Mutex::<rank::ThreadList, ()>::new(()), RwLock::<rank::Arena, ()>::new(()));
        let guards = (outer.lock(), inner.read());
        drop(guards.0);
        drop(guards.1);
        drop(outer.lock_both(&Mutex::new(())));
        assert_none_held();
    }

    #[test]
    #[should_panic = "ThreadList is taken while Arena is held"]
    fn an_inversion_is_reported_without_a_race() {
        let (outer, inner) = (Mutex::<rank::ThreadList, ()>::new(()), RwLock::<rank::Arena, ()>::new(()));
        let _guards = (inner.write(), outer.lock());
    }

    #[test]
    #[should_panic = "Arena is taken while Arena is held"]
    fn two_locks_of_one_rank_are_reported() {
        let locks = [const { Mutex::<rank::Arena, ()>::new(()) }; 2];
        let _guards = (locks[0].lock(), locks[1].lock());
    }

    #[test]
    #[should_panic = "Arena is held where the thread may stop"]
    fn a_lock_across_a_safepoint_is_reported() {
        let lock = Mutex::<rank::Arena, ()>::new(());
        let _guard = lock.lock();
        assert_none_held();
    }
}
