//! Runs the shipped monitor protocol, its queues and `Parker` under the model checker `shuttle`.
//!
//! A scenario is one script for each thread. [`vm`] checks in all of them that a monitor has one owner and that a wait
//! reports exactly the notification that it got. `shuttle` reports a deadlock, which is how a lost wake-up shows.

// So that the parker's import of `locks` finds the model's.
extern crate self as locks;

#[expect(dead_code, reason = "monitors never take a permit without waiting")]
#[path = "../../../mutator/src/thread/parker.rs"]
mod parker;
mod primitives;
#[path = "../../src/monitors/protocol.rs"]
mod protocol;
#[path = "../../src/monitors/queues.rs"]
mod queues;
mod vm;

use std::sync::Arc;

use primitives::{Condvar, Mutex, rank};
use queues::Manner::{Pinned, Suspended};
use shuttle::scheduler::{DfsScheduler, PctScheduler, RandomScheduler, Scheduler};
use shuttle::{Config, FailurePersistence, Runner};
use vm::{Thread, Vm};

type Script = fn(&mut Thread);

const SEED: u64 = 1;
const SCHEDULES: usize = 2000;
/// PCT finds faults that need up to so many events in a certain order.
const DEPTH: usize = 4;

const FIRST: usize = 0;
const SECOND: usize = 1;

fn run(scheduler: impl Scheduler + 'static, scripts: &'static [Script]) {
    let mut config = Config::new();
    config.failure_persistence = FailurePersistence::None;
    Runner::new(scheduler, config).run(move || {
        let vm = Arc::new(Vm::default());
        let spawn = |number: usize| {
            let vm = vm.clone();
            shuttle::thread::spawn(move || scripts[number](&mut Thread::new(&vm, number)))
        };
        let others: Vec<_> = (1..scripts.len()).map(spawn).collect();
        scripts[0](&mut Thread::new(&vm, 0));
        others.into_iter().for_each(|other| other.join().unwrap());
        vm.assert_idle();
    });
}

fn sample(scripts: &'static [Script]) {
    run(RandomScheduler::new_from_seed(SEED, SCHEDULES), scripts);
    run(PctScheduler::new_from_seed(SEED, DEPTH, SCHEDULES), scripts);
}

fn lock(thread: &mut Thread) {
    thread.synchronized(FIRST, |_| ());
}

fn lock_twice(thread: &mut Thread) {
    lock(thread);
    lock(thread);
}

/// Signals while it holds the monitor, so whoever enters after the signal finds it waiting.
fn await_notification(thread: &mut Thread, monitor: usize) {
    thread.synchronized(monitor, |it| {
        it.signal();
        assert!(it.wait(monitor, false));
    });
}

/// Waits once, and hands on a notification if it gets one.
fn wait_and_relay(thread: &mut Thread, is_timed: bool) {
    thread.synchronized(FIRST, |it| {
        it.signal();
        if it.wait(FIRST, is_timed) {
            it.notify(FIRST, false);
        }
    });
}

fn notify_after(thread: &mut Thread, waiters: &[usize], all: bool) {
    waiters.iter().for_each(|&waiter| thread.await_signal_of(waiter));
    thread.synchronized(FIRST, |it| it.notify(FIRST, all));
}

#[test]
fn every_schedule_of_two_contenders_gives_each_the_lock() {
    run(DfsScheduler::new(None, true), &[lock, lock]);
}

#[test]
fn barging_and_early_returns_lose_no_wakeup() {
    sample(&[lock_twice, lock_twice, lock_twice, lock]);
}

#[test]
fn a_recursive_hold_beneath_another_monitor_keeps_the_lock() {
    sample(&[
        |it| it.synchronized(FIRST, |it| it.synchronized(SECOND, lock_twice)),
        lock,
        |it| it.synchronized(FIRST, lock),
    ]);
}

#[test]
fn notify_all_reaches_every_kind_of_waiter() {
    sample(&[
        |it| notify_after(it, &[1, 2, 3], true),
        |it| await_notification(it, FIRST),
        |it| await_notification(it, FIRST),
        |it| {
            it.mount(Suspended).synchronized(FIRST, |it| {
                it.signal();
                it.wait(FIRST, false);
            })
        },
    ]);
}

#[test]
fn a_timeout_loses_no_notification() {
    const NOTIFY: Script = |it| notify_after(it, &[1, 2], false);
    sample(&[NOTIFY, |it| wait_and_relay(it, true), |it| await_notification(it, FIRST), lock]);
    sample(&[NOTIFY, |it| wait_and_relay(it.mount(Suspended), true), |it| await_notification(it, FIRST)]);
}

#[test]
fn an_interrupt_loses_no_notification() {
    sample(&[
        |it| notify_after(it, &[1, 2], false),
        |it| wait_and_relay(it, false),
        |it| await_notification(it, FIRST),
        |it| it.interrupt(1),
    ]);
}

#[test]
fn an_interrupt_ends_a_wait() {
    sample(&[|it| it.synchronized(FIRST, |it| assert!(!it.wait(FIRST, false))), |it| it.interrupt(0), lock]);
}

#[test]
fn suspended_and_blocked_contenders_all_get_the_lock() {
    sample(&[lock_twice, lock, |it| lock_twice(it.mount(Suspended)), |it| lock(it.mount(Suspended))]);
}

#[test]
fn a_pinned_contender_does_not_depend_on_one_that_needs_its_carrier() {
    sample(&[lock_twice, |it| lock(it.mount(Suspended)), |it| lock(it.mount(Pinned)), lock]);
}

#[test]
fn notify_prefers_a_pinned_waiter_to_one_that_needs_its_carrier() {
    sample(&[
        |it| notify_after(it, &[2], false),
        |it| wait_and_relay(it.mount(Suspended), false),
        |it| {
            it.await_signal_of(1);
            wait_and_relay(it.mount(Pinned), false);
        },
    ]);
}

#[test]
fn monitors_that_share_a_shard_wake_their_own_contenders() {
    fn lock_and_signal(thread: &mut Thread) {
        lock(thread);
        thread.signal();
    }
    // The second monitor is held until the first has served its contenders, so its release cannot make
    // up for a mistake.
    sample(&[
        |it| it.synchronized(SECOND, |it| [2, 3].into_iter().for_each(|other| it.await_signal_of(other))),
        |it| it.synchronized(SECOND, |_| ()),
        lock_and_signal,
        lock_and_signal,
    ]);
}

#[test]
fn monitors_that_share_a_shard_notify_their_own_waiters() {
    sample(&[
        |it| {
            notify_after(it, &[1, 2], false);
            it.await_signal_of(2);
            it.synchronized(SECOND, |it| it.notify(SECOND, false));
        },
        |it| await_notification(it, SECOND),
        |it| {
            await_notification(it, FIRST);
            it.signal();
        },
    ]);
}
