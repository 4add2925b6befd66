//! Runs the shipped protocol for safepoints and handshakes under the model checker `shuttle`.
//!
//! A scenario is one script for each thread. [`vm`] checks in all of them that no thread runs while it is stopped, and
//! `shuttle` reports a deadlock, which is also how a lost wake-up or request shows.

mod primitives;
#[expect(dead_code, reason = "only generated code needs the offset of the state")]
#[path = "../../src/thread/protocol.rs"]
mod protocol;
mod vm;

use std::sync::Arc;

use shuttle::scheduler::{DfsScheduler, PctScheduler, RandomScheduler, Scheduler};
use shuttle::{Config, FailurePersistence, Runner};
use vm::{Thread, Vm};

/// What one thread does. An attached thread is running when its script starts, and is made safe when it ends.
type Script = fn(Thread);

const SEED: u64 = 1;
const SCHEDULES: usize = 2000;
/// PCT finds faults that need up to so many events in a certain order.
const DEPTH: usize = 4;

/// Each script runs on a thread of its own, and the first `running` of those are attached and running.
fn run(scheduler: impl Scheduler + 'static, running: usize, scripts: &'static [Script]) {
    let mut config = Config::new();
    config.failure_persistence = FailurePersistence::None;
    Runner::new(scheduler, config).run(move || {
        let vm = Arc::new(Vm::new(running));
        let play = move |vm: &Vm, number: usize| {
            scripts[number](vm.thread(number));
            vm.thread(number).leave();
        };
        for number in 1..scripts.len() {
            let vm = vm.clone();
            shuttle::thread::spawn(move || play(&vm, number));
        }
        play(&vm, 0);
    });
}

fn sample_with(running: usize, scripts: &'static [Script]) {
    run(RandomScheduler::new_from_seed(SEED, SCHEDULES), running, scripts);
    run(PctScheduler::new_from_seed(SEED, DEPTH, SCHEDULES), running, scripts);
}

fn sample(scripts: &'static [Script]) {
    sample_with(scripts.len(), scripts);
}

fn exhaust(scripts: &'static [Script]) {
    run(DfsScheduler::new(None, true), scripts.len(), scripts);
}

fn collect(thread: Thread) {
    thread.stop_the_world(|| ());
}

fn call_native(thread: Thread) {
    thread.blocking(|| ());
}

fn poll_and_call_native(thread: Thread) {
    thread.poll();
    call_native(thread);
    thread.poll();
}

#[test]
fn every_schedule_of_a_world_stop_waits_for_a_thread_to_become_safe() {
    exhaust(&[collect, |_| ()]);
}

#[test]
fn every_schedule_of_a_handshake_waits_for_its_target_to_become_safe() {
    exhaust(&[|it| it.handshake(1, || ()), |_| ()]);
}

#[test]
fn nobody_runs_while_the_world_is_stopped() {
    sample(&[collect, poll_and_call_native]);
    sample(&[collect, collect, poll_and_call_native, call_native]);
}

#[test]
fn a_lightly_safe_thread_is_stopped_though_its_stores_are_late() {
    sample(&[collect, |it| it.call_lightly(1)]);
    sample(&[|it| it.handshake(1, || ()), |it| it.call_lightly(2), collect, |it| it.call_lightly(0)]);
}

#[test]
fn threads_attach_and_detach_during_a_stop() {
    fn come_and_go(thread: Thread) {
        thread.attach();
        thread.poll();
        thread.detach();
        thread.attach();
    }
    sample_with(2, &[collect, collect, come_and_go]);
    sample_with(2, &[|it| it.handshake(2, || ()), collect, come_and_go]);
}

#[test]
fn the_target_of_a_handshake_is_safe_and_nothing_collects() {
    sample(&[|it| it.handshake(1, || ()), poll_and_call_native]);
    sample(&[|it| it.handshake(2, || ()), |it| it.handshake(2, || ()), poll_and_call_native, collect]);
}

#[test]
fn mutual_and_circular_handshakes_take_turns() {
    sample(&[|it| it.handshake(1, || ()), |it| it.handshake(0, || ())]);
    sample(&[|it| it.handshake(1, || ()), |it| it.handshake(2, || ()), |it| it.handshake(0, || ()), collect]);
}

#[test]
fn the_target_of_a_handshake_may_be_stopping_the_world() {
    sample(&[|it| it.handshake(1, || ()), collect, poll_and_call_native]);
}

#[test]
fn a_handshake_leaves_a_third_thread_and_the_thread_list_alone() {
    sample(&[
        |it| {
            it.handshake(1, || assert!(!it.peer(2).is_armed()));
            [1, 2].into_iter().for_each(|number| it.peer(number).dismiss());
        },
        |it| it.compute(),
        |it| {
            let _attached = it.lock_threads();
            call_native(it);
            it.compute();
        },
    ]);
}

#[test]
fn handshakes_between_separate_pairs_overlap() {
    // The first action ends only when the second has run.
    sample(&[
        |it| it.handshake(1, || it.compute()),
        call_native,
        |it| it.handshake(3, || it.peer(0).dismiss()),
        call_native,
    ]);
}

#[test]
fn a_thread_that_only_looks_at_its_poll_word_misses_no_request() {
    sample(&[
        |it| {
            collect(it);
            it.handshake(1, || ());
            collect(it);
            it.peer(1).dismiss();
        },
        |it| it.compute(),
        |it| it.handshake(1, || ()),
    ]);
}

#[test]
fn a_fault_and_a_request_share_the_poll_word() {
    sample(&[
        |it| {
            collect(it);
            it.handshake(1, || ());
            it.peer(1).dismiss();
        },
        |it| {
            it.note_fault();
            poll_and_call_native(it);
            assert!(it.is_armed(), "the fault would never be thrown");
            it.take_fault();
            it.compute();
        },
    ]);
}

#[test]
fn back_to_back_stops_starve_nobody() {
    fn stop_thrice(thread: Thread, stop: impl Fn() -> u32) {
        let polls = [stop(), stop(), stop()];
        assert!(polls.is_sorted_by(|before, after| before < after), "it did not run between stops: {polls:?}");
        thread.peer(1).dismiss();
    }
    sample(&[|it| stop_thrice(it, || it.stop_the_world(|| it.peer(1).polls())), |it| it.compute(), call_native]);
    sample(&[|it| stop_thrice(it, || it.handshake(1, || it.peer(1).polls())), |it| it.compute()]);
}

#[test]
fn a_handshake_that_can_never_finish_does_not_hold_the_thread_that_ends_the_vm() {
    sample(&[|it| it.end_the_vm(), |it| it.handshake(0, || ())]);
}
