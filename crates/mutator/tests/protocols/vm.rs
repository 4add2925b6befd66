//! A model of the protocol's callers in `src/thread/{states,stopping,attaching}.rs`, step for step, with assertions of
//! what the protocol guarantees.
//!
//! The checks use the standard library's atomics, which the scheduler does not see.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};

use shuttle::sync::{Mutex, MutexGuard};

use crate::primitives::AtomicUsize;
use crate::protocol::{ARMED, Gate, Party, State};

const STACK_LIMIT: usize = 0;

#[derive(Default)]
pub struct Vm {
    threads: [ThreadData; 4],
    attached: Mutex<Vec<usize>>,
    world: Gate,
    is_world_stopped: AtomicBool,
}

#[derive(Default)]
struct ThreadData {
    state: State,
    poll_word: AtomicUsize,
    has_faulted: shuttle::sync::atomic::AtomicBool,
    /// Whether it is outside the protocol's code and takes itself to be running.
    uses_heap: AtomicBool,
    is_handshake_target: AtomicBool,
    is_dismissed: AtomicBool,
    polls: AtomicU32,
}

impl Vm {
    /// The first `count` threads are attached and running.
    pub fn new(count: usize) -> Self {
        let vm = Self { attached: Mutex::new((0..count).collect()), ..Self::default() };
        (0..count).for_each(|number| vm.thread(number).enter());
        vm
    }

    pub fn thread(&self, number: usize) -> Thread<'_> {
        Thread { vm: self, number }
    }
}

#[derive(Clone, Copy)]
pub struct Thread<'a> {
    vm: &'a Vm,
    number: usize,
}

impl<'a> Thread<'a> {
    pub fn peer(self, number: usize) -> Self {
        self.vm.thread(number)
    }

    fn data(self) -> &'a ThreadData {
        &self.vm.threads[self.number]
    }

    fn party(self) -> Party<'a> {
        Party { state: &self.data().state, poll_word: &self.data().poll_word, world: &self.vm.world }
    }

    fn begin_using_heap(self) {
        assert!(!self.vm.is_world_stopped.load(SeqCst), "a thread runs while the world is stopped");
        assert!(!self.data().is_handshake_target.load(SeqCst), "a thread runs during a handshake with it");
        self.data().uses_heap.store(true, SeqCst);
    }

    fn end_using_heap(self) {
        self.data().uses_heap.store(false, SeqCst);
    }

    /// Lets the other threads take any number of steps.
    fn work(self) {
        self.data().poll_word.load(SeqCst);
    }

    pub fn enter(self) {
        self.party().enter();
        self.begin_using_heap();
    }

    pub fn leave(self) {
        self.work();
        self.end_using_heap();
        self.party().leave();
    }

    pub fn blocking<R>(self, action: impl FnOnce() -> R) -> R {
        self.leave();
        let result = action();
        self.enter();
        result
    }

    /// A call of C through a native wrapper, in which C code enters the VM so many times.
    pub fn call_lightly(self, entries: usize) {
        for _ in 0..=entries {
            self.work();
            self.end_using_heap();
            self.party().leave_lightly();
            self.work();
            self.party().enter_from_c();
            self.begin_using_heap();
        }
        self.poll();
    }

    pub fn is_armed(self) -> bool {
        self.data().poll_word.load(SeqCst) == ARMED
    }

    pub fn poll(self) {
        if self.is_armed() {
            self.end_using_heap();
            self.party().poll(|| self.disarm());
            self.begin_using_heap();
            self.data().polls.fetch_add(1, SeqCst);
        }
    }

    /// How often it has come back from the slow path of a poll.
    pub fn polls(self) -> u32 {
        self.data().polls.load(SeqCst)
    }

    /// An endless loop in Java, until [`Self::dismiss`].
    pub fn compute(self) {
        while !self.data().is_dismissed.load(SeqCst) {
            self.data().poll_word.spin_until(ARMED);
            self.poll();
        }
    }

    pub fn dismiss(self) {
        self.data().is_dismissed.store(true, SeqCst);
        self.data().poll_word.store(ARMED, SeqCst);
    }

    fn disarm(self) {
        self.data().poll_word.store(STACK_LIMIT, SeqCst);
        if self.data().has_faulted.load(SeqCst) {
            self.data().poll_word.store(ARMED, SeqCst);
        }
    }

    pub fn note_fault(self) {
        self.data().has_faulted.store(true, SeqCst);
        self.data().poll_word.store(ARMED, SeqCst);
    }

    pub fn take_fault(self) {
        self.data().has_faulted.store(false, SeqCst);
        self.poll();
    }

    pub fn lock_threads(self) -> MutexGuard<'a, Vec<usize>> {
        self.blocking(|| self.vm.attached.lock().unwrap())
    }

    fn stop_others(self, attached: &[usize]) {
        let others = attached.iter().filter(|&&number| number != self.number).map(|&number| self.peer(number));
        self.party().stop_the_world(others.map(Thread::party));
        for (number, data) in self.vm.threads.iter().enumerate() {
            assert_eq!(data.uses_heap.load(SeqCst), number == self.number, "the world is stopped too early");
        }
        self.vm.is_world_stopped.store(true, SeqCst);
    }

    pub fn stop_the_world<R>(self, action: impl FnOnce() -> R) -> R {
        let attached = self.lock_threads();
        self.stop_others(&attached);
        self.work();
        let result = action();
        self.vm.is_world_stopped.store(false, SeqCst);
        self.vm.world.open();
        result
    }

    /// Stops the world for good, and then polls and calls native code as exit handlers may. The world is opened in the
    /// end only because the model checker wants every thread to finish.
    pub fn end_the_vm(self) {
        let attached = self.lock_threads();
        self.stop_others(&attached);
        self.party().go_on_alone();
        self.party().poll(|| self.disarm());
        self.party().leave();
        self.party().enter();
        self.end_using_heap();
        self.vm.is_world_stopped.store(false, SeqCst);
        self.vm.world.open();
    }

    pub fn handshake<R>(self, other: usize, action: impl FnOnce() -> R) -> R {
        let other = self.peer(other);
        self.end_using_heap();
        self.party().handshake(other.party(), || {
            self.begin_using_heap();
            assert!(!other.data().uses_heap.load(SeqCst), "the target of a handshake is still running");
            assert!(!other.data().is_handshake_target.swap(true, SeqCst), "two handshakes have one target");
            self.work();
            let result = action();
            other.data().is_handshake_target.store(false, SeqCst);
            result
        })
    }

    pub fn attach(self) {
        self.vm.attached.lock().unwrap().push(self.number);
        self.data().poll_word.store(STACK_LIMIT, SeqCst);
        self.enter();
    }

    pub fn detach(self) {
        let mut attached = self.lock_threads();
        attached.retain(|&number| number != self.number);
        self.end_using_heap();
        drop(attached);
        self.party().leave();
    }
}
