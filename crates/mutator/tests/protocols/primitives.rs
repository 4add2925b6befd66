//! The protocol's primitives, with a scheduling point before each access.

use std::future::poll_fn;
use std::sync::atomic::Ordering::{self, SeqCst};
use std::task::{Poll, Waker};

use shuttle::rand::{Rng, thread_rng};
use shuttle::sync::{Mutex, MutexGuard};
use shuttle::thread::ThreadId;

/// `shuttle` runs every access as sequentially consistent, so it would prove nothing about a weaker one.
fn modelled(ordering: Ordering) -> Ordering {
    assert_eq!(ordering, SeqCst, "the model has no weaker ordering");
    ordering
}

/// Threads that sleep until they are woken. It has no scheduling point, so an access and falling asleep are one step.
#[derive(Default)]
struct Sleepers(std::sync::Mutex<Vec<Waker>>);

impl Sleepers {
    fn sleep(&self) {
        let mut has_slept = false;
        shuttle::future::block_on(poll_fn(|context| {
            if std::mem::replace(&mut has_slept, true) {
                return Poll::Ready(());
            }
            self.0.lock().unwrap().push(context.waker().clone());
            Poll::Pending
        }));
    }

    fn wake_all(&self) {
        let sleepers = std::mem::take(&mut *self.0.lock().unwrap());
        sleepers.into_iter().for_each(Waker::wake);
    }
}

#[derive(Default)]
pub struct Futex {
    word: std::sync::atomic::AtomicU32,
    /// An unfenced store, which waits in its thread's store buffer for any number of steps.
    buffered: std::sync::Mutex<Option<(ThreadId, u32)>>,
    /// Only gives the scheduler a point to switch at.
    step: shuttle::sync::atomic::AtomicBool,
    sleepers: Sleepers,
}

pub fn flush_unfenced<'a>(words: impl Iterator<Item = &'a Futex>) {
    words.for_each(Futex::flush);
}

impl Futex {
    fn flush(&self) {
        self.buffered.lock().unwrap().take().into_iter().for_each(|(_, value)| self.word.store(value, SeqCst));
    }

    fn accessed(&self, ordering: Ordering) -> &std::sync::atomic::AtomicU32 {
        self.step.load(modelled(ordering));
        let buffered = *self.buffered.lock().unwrap();
        if buffered.is_some_and(|(owner, _)| owner == shuttle::thread::current().id() || thread_rng().gen_ratio(1, 4)) {
            self.flush();
        }
        &self.word
    }

    /// It wakes the sleepers, as their timeout would.
    pub fn store_unfenced(&self, value: u32) {
        self.accessed(SeqCst);
        *self.buffered.lock().unwrap() = Some((shuttle::thread::current().id(), value));
        self.sleepers.wake_all();
    }

    pub fn load(&self, ordering: Ordering) -> u32 {
        self.accessed(ordering).load(SeqCst)
    }

    pub fn store(&self, value: u32, ordering: Ordering) {
        self.accessed(ordering).store(value, SeqCst);
    }

    pub fn swap(&self, value: u32, ordering: Ordering) -> u32 {
        self.accessed(ordering).swap(value, SeqCst)
    }

    pub fn fetch_add(&self, value: u32, ordering: Ordering) -> u32 {
        self.accessed(ordering).fetch_add(value, SeqCst)
    }

    pub fn fetch_sub(&self, value: u32, ordering: Ordering) -> u32 {
        self.accessed(ordering).fetch_sub(value, SeqCst)
    }

    pub fn compare_exchange(&self, from: u32, to: u32, success: Ordering, failure: Ordering) -> Result<u32, u32> {
        self.accessed(success).compare_exchange(from, to, SeqCst, modelled(failure))
    }

    /// The timeout counts only where an unfenced store may have overlooked the sleeper.
    pub fn wait_briefly(&self, expected: u32) {
        self.accessed(SeqCst);
        self.flush();
        if self.word.load(SeqCst) == expected && !thread_rng().gen_ratio(1, 5) {
            self.sleepers.sleep();
        }
    }

    /// Some waits end for no reason. The others need their wake-up, so a lost one is a deadlock.
    pub fn wait(&self, expected: u32) {
        if self.load(SeqCst) == expected && !thread_rng().gen_ratio(1, 5) {
            self.sleepers.sleep();
        }
    }

    pub fn wake_all(&self) {
        self.load(SeqCst);
        self.sleepers.wake_all();
    }
}

/// A poll word.
#[derive(Default)]
pub struct AtomicUsize(shuttle::sync::atomic::AtomicUsize, Sleepers);

impl AtomicUsize {
    pub fn load(&self, ordering: Ordering) -> usize {
        self.0.load(modelled(ordering))
    }

    pub fn store(&self, value: usize, ordering: Ordering) {
        self.0.store(value, modelled(ordering));
        self.1.wake_all();
    }

    /// Stands for a loop that reads nothing but this word. It sleeps, so that a lost request is a deadlock.
    pub fn spin_until(&self, value: usize) {
        while self.load(SeqCst) != value {
            self.1.sleep();
        }
    }
}

#[derive(Default)]
pub struct HandshakeLock(Mutex<()>);

impl HandshakeLock {
    pub fn lock_both<'a>(&'a self, other: &'a Self) -> [MutexGuard<'a, ()>; 2] {
        let pair = if std::ptr::from_ref(self) < other { [self, other] } else { [other, self] };
        pair.map(|lock| lock.0.lock().unwrap())
    }
}

/// Spinning only reads, so one look stands for any number.
pub fn spin_while(condition: impl Fn() -> bool) {
    condition();
}
