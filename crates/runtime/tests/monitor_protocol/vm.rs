//! The protocol's callers in `monitors/{mod,suspending,table}.rs` and the fast paths of generated code, step for step.
//!
//! There are two monitors, in one shard, and one carrier for all virtual threads. The checks use the standard library's
//! atomics, which the scheduler does not see.

use std::ops::DerefMut;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Instant;

use layout::LockState::{self, Inflated, Locked, Unlocked};
use shuttle::rand::{Rng, thread_rng};
use shuttle::sync::atomic::AtomicU8;
use shuttle::sync::{Mutex, MutexGuard};

use crate::parker::Parker;
use crate::protocol::{self, Contender};
use crate::queues::{Awaiting, Manner, Queues};

#[derive(Default)]
pub struct Vm {
    monitors: [Monitor; 2],
    shard: Mutex<Queues<Waiter>>,
    threads: [ThreadData; 4],
    carrier: Mutex<()>,
}

struct Monitor {
    mark: AtomicU8,
    is_owned: AtomicBool,
}

impl Default for Monitor {
    fn default() -> Self {
        Self { mark: AtomicU8::new(Unlocked as u8), is_owned: AtomicBool::new(false) }
    }
}

#[derive(Default)]
struct ThreadData {
    wakeup: Parker,
    is_interrupted: shuttle::sync::atomic::AtomicBool,
    /// A virtual thread's flag, which the shard's lock guards.
    is_queued: AtomicBool,
    notifications: AtomicU32,
    /// With which a script tells another how far it has got.
    signal: Parker,
}

pub struct Waiter {
    thread: usize,
    monitor: usize,
}

impl Vm {
    /// For when all threads have ended.
    pub fn assert_idle(&self) {
        assert!(self.monitors.iter().all(|monitor| monitor.mark.load(SeqCst) == Unlocked as u8));
        let mut queues = self.shard.lock().unwrap();
        assert_eq!([Manner::Blocked, Manner::Suspended].map(|manner| queues.leave(manner, |_| true)), [None; 2]);
    }
}

#[derive(Clone, Copy)]
struct AtMonitor<'a> {
    vm: &'a Vm,
    thread: usize,
    manner: Manner,
    monitor: usize,
}

impl AtMonitor<'_> {
    fn mark(&self) -> &AtomicU8 {
        &self.vm.monitors[self.monitor].mark
    }
}

impl Contender for AtMonitor<'_> {
    type Waiter = Waiter;

    fn change_state(&self, from: LockState, to: LockState) -> bool {
        self.mark().compare_exchange(from as u8, to as u8, SeqCst, SeqCst).is_ok()
    }

    fn is_inflated(&self) -> bool {
        self.mark().load(SeqCst) == Inflated as u8
    }

    /// A try that fails changes nothing, so one stands for any number.
    fn spin(&self, mut take: impl FnMut() -> bool) -> bool {
        take()
    }

    fn queues(&self) -> impl DerefMut<Target = Queues<Waiter>> {
        self.vm.shard.lock().unwrap()
    }

    fn as_waiter(&self) -> (Waiter, Manner) {
        (Waiter { thread: self.thread, monitor: self.monitor }, self.manner)
    }

    fn is_self(&self, waiter: &Waiter) -> bool {
        waiter.thread == self.thread
    }

    fn is_at_monitor(&self, waiter: &Waiter) -> bool {
        waiter.monitor == self.monitor
    }

    fn notified(&self, waiter: &Waiter) {
        self.vm.threads[waiter.thread].notifications.fetch_add(1, SeqCst);
    }

    fn dequeued(&self, waiter: &Waiter) {
        self.vm.threads[waiter.thread].is_queued.store(false, SeqCst);
    }

    fn wake(&self, waiter: Waiter) {
        self.vm.threads[waiter.thread].wakeup.give();
    }
}

pub struct Thread<'a> {
    vm: &'a Vm,
    number: usize,
    manner: Manner,
    carrier: Option<MutexGuard<'a, ()>>,
    lock_stack: Vec<usize>,
}

impl<'a> Thread<'a> {
    /// A platform thread.
    pub fn new(vm: &'a Vm, number: usize) -> Self {
        Self { vm, number, manner: Manner::Blocked, carrier: None, lock_stack: Vec::new() }
    }

    /// Goes on as a virtual thread, once the carrier is free.
    pub fn mount(&mut self, manner: Manner) -> &mut Self {
        self.manner = manner;
        self.carrier = Some(self.vm.carrier.lock().unwrap());
        self
    }

    fn data(&self) -> &'a ThreadData {
        &self.vm.threads[self.number]
    }

    fn at(&self, monitor: usize) -> AtMonitor<'a> {
        AtMonitor { vm: self.vm, thread: self.number, manner: self.manner, monitor }
    }

    pub fn signal(&self) {
        self.data().signal.give();
    }

    pub fn await_signal_of(&self, other: usize) {
        self.vm.threads[other].signal.take(None);
    }

    pub fn interrupt(&self, other: usize) {
        self.vm.threads[other].is_interrupted.store(true, SeqCst);
        self.vm.threads[other].wakeup.give();
    }

    /// Some waits end for no reason. The others need their wake-up, so a lost one is a deadlock.
    fn await_wakeup(&self, is_timed: bool) {
        self.data().wakeup.take((is_timed || thread_rng().gen_ratio(1, 5)).then(Instant::now));
    }

    fn suspend(&mut self, is_timed: bool) {
        self.carrier = None;
        self.await_wakeup(is_timed);
        self.mount(Manner::Suspended);
    }

    fn set_owned(&self, monitor: usize, is_owned: bool) {
        assert_ne!(self.vm.monitors[monitor].is_owned.swap(is_owned, SeqCst), is_owned, "a monitor has two owners");
    }

    pub fn synchronized<R>(&mut self, monitor: usize, action: impl FnOnce(&mut Self) -> R) -> R {
        let is_outermost = !self.lock_stack.contains(&monitor);
        self.enter(monitor);
        if is_outermost {
            self.set_owned(monitor, true);
        }
        let result = action(self);
        assert_ne!(self.at(monitor).mark().load(SeqCst), Unlocked as u8, "a monitor that is held is unlocked");
        if is_outermost {
            self.set_owned(monitor, false);
        }
        self.exit(monitor);
        result
    }

    fn enter(&mut self, monitor: usize) {
        let at = self.at(monitor);
        if self.lock_stack.last() == Some(&monitor) || at.change_state(Unlocked, Locked) {
            // The fast path.
        } else if self.lock_stack.contains(&monitor) {
            at.change_state(Locked, Inflated);
        } else {
            self.acquire(monitor, Locked);
        }
        self.lock_stack.push(monitor);
    }

    fn exit(&mut self, monitor: usize) {
        let at = self.at(monitor);
        self.lock_stack.pop();
        let is_fast = self.lock_stack.last() == Some(&monitor) || at.change_state(Locked, Unlocked);
        if !is_fast && !self.lock_stack.contains(&monitor) {
            protocol::release(&at);
        }
    }

    fn acquire(&mut self, monitor: usize, state: LockState) {
        let mut at = self.at(monitor);
        if protocol::spin_for(&at, state) {
            return;
        }
        if self.manner != Manner::Suspended {
            while !protocol::queue_for_lock(&mut at, |_| self.await_wakeup(false)) {}
        } else if !protocol::take_or_join(&at, |queues| self.join_suspended(queues, monitor, Awaiting::Lock)) {
            self.suspend(false);
            self.finish_acquisition(monitor);
        }
    }

    fn join_suspended(&self, queues: &mut Queues<Waiter>, monitor: usize, awaiting: Awaiting) {
        self.data().is_queued.store(true, SeqCst);
        queues.join(Waiter { thread: self.number, monitor }, Manner::Suspended, awaiting);
    }

    /// Answers what the thread was still queued for.
    fn finish_acquisition(&mut self, monitor: usize) -> Option<Awaiting> {
        let at = self.at(monitor);
        let mut queues = at.queues();
        let is_queued = self.data().is_queued.swap(false, SeqCst);
        let was_awaiting = queues.leave(Manner::Suspended, |waiter| at.is_self(waiter));
        assert_eq!(is_queued, was_awaiting.is_some(), "the flag does not say whether the thread is queued");
        drop(queues);
        self.acquire(monitor, Inflated);
        was_awaiting
    }

    /// `Object.wait`, which says whether the thread was notified. A suspended thread may return for no reason.
    pub fn wait(&mut self, monitor: usize, is_timed: bool) -> bool {
        let mut at = self.at(monitor);
        self.set_owned(monitor, false);
        let is_notified = if self.manner == Manner::Suspended {
            self.join_suspended(&mut at.queues(), monitor, Awaiting::Notification);
            protocol::release(&at);
            self.suspend(is_timed);
            self.finish_acquisition(monitor) != Some(Awaiting::Notification)
        } else {
            let mut has_timed_out = false;
            let is_notified = protocol::release_and_wait(&mut at, |_| {
                let goes_on = !self.is_interrupted() && !has_timed_out;
                if goes_on {
                    self.await_wakeup(is_timed);
                    has_timed_out = is_timed;
                }
                goes_on
            });
            assert!(is_notified || has_timed_out || self.is_interrupted(), "a wait has ended for no reason");
            self.acquire(monitor, Inflated);
            is_notified
        };
        self.set_owned(monitor, true);
        let notifications = self.data().notifications.swap(0, SeqCst);
        assert_eq!(notifications, u32::from(is_notified), "a notification is lost or made up");
        is_notified
    }

    fn is_interrupted(&self) -> bool {
        self.data().is_interrupted.load(SeqCst)
    }

    pub fn notify(&self, monitor: usize, all: bool) {
        protocol::notify(&self.at(monitor), all);
    }
}
