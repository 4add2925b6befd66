//! A permit that one thread waits for and any thread gives.

use std::time::Instant;

use locks::{Condvar, Mutex, rank};

#[derive(Default)]
pub struct Parker {
    permit: Mutex<rank::Leaf, bool>,
    given: Condvar,
}

impl Parker {
    pub fn give(&self) {
        *self.permit.lock() = true;
        self.given.notify_one();
    }

    pub fn try_take(&self) -> bool {
        std::mem::take(&mut *self.permit.lock())
    }

    /// Waits for the permit and takes it, or for the deadline.
    pub fn take(&self, deadline: Option<Instant>) {
        let mut permit = self.permit.lock();
        self.given.wait_while_until(&mut permit, |permit| !*permit, deadline);
        *permit = false;
    }
}
