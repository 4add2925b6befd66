//! The protocol by which a thread is stopped, alone in a handshake or with all others at a safepoint.
//!
//! A thread is *running* or *safe*. A safe thread touches no object, handle or Java frame. It may run only while two
//! gates are open: the world's and its own. To start running, a thread announces that and then looks at the gates. To
//! stop it, another closes a gate and then looks at the announcement. As in Dekker's algorithm every access is
//! sequentially consistent, so one side always sees the other.
//!
//! A running thread does not look at the gates until it finds its poll word armed. Others only arm that word, and only
//! its own thread disarms it, before it looks. So no request is lost, and opening a gate touches no thread.
//!
//! A call of C from compiled code cannot afford those two fences. Its thread is *lightly safe*: it changes its state with
//! plain stores, and looks only at its poll word when it comes back. Whoever finds a thread so has the kernel run the
//! missing fence before believing it. The thread may also overlook a waiter, who therefore looks again now and then.
//!
//! A gate does not close again until all who waited at it have got through, so back-to-back stops starve nobody.
//!
//! This file uses nothing but [`primitives`](super::primitives). `tests/protocols` runs it under `shuttle`.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use super::primitives::{AtomicUsize, Futex, HandshakeLock, flush_unfenced, spin_while};

const SAFE: u32 = 0;
pub const RUNNING: u32 = 1;
/// Running, and another thread sleeps until it is safe.
const AWAITED: u32 = 2;
pub const LIGHTLY_SAFE: u32 = 3;

const OPEN: u32 = 0;
const CLOSED: u32 = 1;

/// A poll word that sends every prologue and loop to its slow path.
pub const ARMED: usize = usize::MAX;

/// A barrier at which threads wait while it is closed. Only one thread at a time closes and opens it.
#[derive(Default)]
pub struct Gate {
    state: Futex,
    /// How many threads have found it closed, and have not tried again since.
    waiting: Futex,
}

impl Gate {
    #[inline]
    fn is_closed(&self) -> bool {
        self.state.load(SeqCst) == CLOSED
    }

    fn close(&self) {
        while let count @ 1.. = self.waiting.load(SeqCst) {
            self.waiting.wait(count);
        }
        self.state.store(CLOSED, SeqCst);
    }

    /// One broadcast lets all threads go on.
    pub fn open(&self) {
        self.state.store(OPEN, SeqCst);
        if self.waiting.load(SeqCst) != 0 {
            self.state.wake_all();
        }
    }
}

/// What the protocol keeps for a thread. It starts safe.
#[derive(Default)]
pub struct State {
    activity: Futex,
    gate: Gate,
    handshake_lock: HandshakeLock,
    /// Set once the thread has stopped the world permanently. No other thread uses this field.
    is_alone: AtomicBool,
}

impl State {
    pub const ACTIVITY: usize = std::mem::offset_of!(Self, activity);
}

/// A thread as a party to the protocol.
#[derive(Clone, Copy)]
pub struct Party<'a> {
    pub state: &'a State,
    pub poll_word: &'a AtomicUsize,
    pub world: &'a Gate,
}

impl<'a> Party<'a> {
    #[inline]
    pub fn is_running(self) -> bool {
        matches!(self.state.activity.load(SeqCst), RUNNING | AWAITED)
    }

    /// From running to safe.
    #[inline]
    pub fn leave(self) {
        if self.state.activity.swap(SAFE, SeqCst) == AWAITED {
            self.state.activity.wake_all();
        }
    }

    /// From safe to running.
    #[inline]
    pub fn enter(self) {
        self.state.activity.store(RUNNING, SeqCst);
        self.pass_gates();
    }

    /// From running to lightly safe, as a native wrapper does it. Or to safe, if another thread is seen to wait for that.
    #[inline]
    pub fn leave_lightly(self) {
        if self.state.activity.load(SeqCst) == AWAITED {
            self.leave()
        } else {
            self.state.activity.store_unfenced(LIGHTLY_SAFE)
        }
    }

    /// To running from either safe state. Says whether it was lightly safe.
    #[inline]
    pub fn enter_from_c(self) -> bool {
        let is_light = self.state.activity.load(SeqCst) == LIGHTLY_SAFE;
        if !is_light {
            self.enter();
            return false;
        }
        self.state.activity.store_unfenced(RUNNING);
        if self.poll_word.load(SeqCst) == ARMED {
            self.pass_gates();
        }
        true
    }

    /// For a running thread that has found its poll word armed. `disarm` stores the word's usual value.
    pub fn poll(self, disarm: impl FnOnce()) {
        disarm();
        self.pass_gates();
    }

    #[inline]
    pub fn closed_gate(self) -> Option<&'a Gate> {
        [self.world, &self.state.gate].into_iter().find(|gate| gate.is_closed())
    }

    #[inline]
    fn pass_gates(self) {
        if let Some(gate) = self.closed_gate() {
            self.wait_at(gate);
        }
    }

    #[cold]
    fn wait_at(self, first: &'a Gate) {
        if self.state.is_alone.load(SeqCst) {
            return;
        }
        let mut next = Some(first);
        while let Some(gate) = next {
            gate.waiting.fetch_add(1, SeqCst);
            self.leave();
            // Most handshakes are over sooner than a thread that sleeps would wake.
            spin_while(|| !std::ptr::eq(gate, self.world) && gate.is_closed());
            while gate.is_closed() {
                gate.state.wait(CLOSED);
            }
            self.state.activity.store(RUNNING, SeqCst);
            next = self.closed_gate();
            if gate.waiting.fetch_sub(1, SeqCst) == 1 {
                gate.waiting.wake_all();
            }
        }
    }

    /// `flush` makes the stores of all armed threads visible.
    fn await_safe(self, flush: &mut Option<impl FnOnce()>) {
        let activity = &self.state.activity;
        spin_while(|| self.is_running());
        loop {
            match activity.compare_exchange(RUNNING, AWAITED, SeqCst, SeqCst) {
                Err(SAFE) => return,
                Err(LIGHTLY_SAFE) => match flush.take() {
                    Some(flush) => flush(),
                    None => return,
                },
                _ => activity.wait_briefly(AWAITED),
            }
        }
    }

    /// Returns once all others are safe, which they stay until the world's gate is opened. This thread is running, and
    /// no other is stopping the world.
    pub fn stop_the_world<'o>(self, others: impl Iterator<Item = Party<'o>> + Clone) {
        self.world.close();
        others.clone().for_each(|other| other.poll_word.store(ARMED, SeqCst));
        let mut flush = Some(|| flush_unfenced(others.clone().map(|other| &other.state.activity)));
        others.clone().for_each(|other| other.await_safe(&mut flush));
    }

    /// For a thread that has stopped the world and will never resume it. From now on it ignores both gates. Otherwise a
    /// handshake that was under way could close this thread's gate, and then wait at the world's gate for ever.
    pub fn go_on_alone(self) {
        self.state.is_alone.store(true, SeqCst);
    }

    /// Calls `action` with this thread running and `other` safe. No third thread is stopped, though a handshake that
    /// involves either of the two has to end first.
    ///
    /// This thread waits in the safe state, so that it holds up no collection. It holds the handshake locks of both
    /// threads, so nobody closes its own gate meanwhile, and two threads that each want to stop the other take turns.
    pub fn handshake<R>(self, other: Party, action: impl FnOnce() -> R) -> R {
        self.leave();
        let _both = self.state.handshake_lock.lock_both(&other.state.handshake_lock);
        other.state.gate.close();
        other.poll_word.store(ARMED, SeqCst);
        other.await_safe(&mut Some(|| flush_unfenced([&other.state.activity].into_iter())));
        self.enter();
        let result = action();
        other.state.gate.open();
        result
    }
}
