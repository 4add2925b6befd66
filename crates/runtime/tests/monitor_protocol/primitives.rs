//! As much of the crate `locks` as the shipped `Parker` uses, built on `shuttle`.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::time::Instant;

pub mod rank {
    #[derive(Default)]
    pub struct Leaf;
}

#[derive(Default)]
pub struct Mutex<R, T>(shuttle::sync::Mutex<T>, PhantomData<R>);

/// Empty only during a wait.
pub struct Guard<'a, T>(Option<shuttle::sync::MutexGuard<'a, T>>);

impl<R, T> Mutex<R, T> {
    pub fn lock(&self) -> Guard<'_, T> {
        Guard(Some(self.0.lock().unwrap()))
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().unwrap()
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().unwrap()
    }
}

#[derive(Default)]
pub struct Condvar(shuttle::sync::Condvar);

impl Condvar {
    pub fn notify_one(&self) {
        self.0.notify_one();
    }

    /// Any deadline has passed. The scheduler may delay the thread before that for as long as it likes.
    pub fn wait_while_until<T>(
        &self,
        guard: &mut Guard<T>,
        condition: impl FnMut(&mut T) -> bool,
        deadline: Option<Instant>,
    ) {
        if deadline.is_none() {
            guard.0 = guard.0.take().map(|guard| self.0.wait_while(guard, condition).unwrap());
        }
    }
}
