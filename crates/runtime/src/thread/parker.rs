//! A permit that one thread waits for and any thread gives.

use std::time::Instant;

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub(crate) struct Parker {
    permit: Mutex<bool>,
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
        match deadline {
            Some(deadline) => _ = self.given.wait_while_until(&mut permit, |permit| !*permit, deadline),
            None => self.given.wait_while(&mut permit, |permit| !*permit),
        }
        *permit = false;
    }
}
