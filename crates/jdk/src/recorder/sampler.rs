//! The thread that samples the others, at the periods that recordings ask for.
//!
//! A thread that runs Java code is [interrupted](super::interruption), so its samples fall where its time goes and not
//! where it polls. One in a native method is safe already, and is walked in a handshake. Where more threads qualify than
//! one period takes, they take turns.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Once};
use std::time::{Duration, Instant};

use code::frames::Frame;
use locks::{Condvar, Mutex, rank};
use metadata::{Method, MethodKind, known};
use mutator::thread::Peer;
use mutator::{Object, SafeThread, Thread, ThreadStatus};
use recording::{Constant, Value, fields};
use runtime::events::{self, Event, EventKind, Listener};
use runtime::prelude::*;

use super::emission::Wanted;
use super::interruption::{self, Request};
use super::state::{recorder, ticks};
use super::{log, threads, traces};

/// The event types, in the order of their periods.
const EVENTS: [&str; 2] = ["jdk.ExecutionSample", "jdk.NativeMethodSample"];

/// A thread that has a CPU answers well within this. The pauses for one that has none double from here.
const FIRST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_WAIT: Duration = Duration::from_millis(20);
/// More frames than a trace holds are walked, since some may be left out and one more shows that it is truncated.
const SPARE_FRAMES: usize = 8;

type Periods = [Option<Duration>; EVENTS.len()];

static PERIODS: LazyLock<(Mutex<rank::Leaf, Periods>, Condvar)> = LazyLock::new(Default::default);

/// A period of zero ends that kind of sampling.
pub fn set_period(type_id: i64, millis: i64) {
    static START: Once = Once::new();
    let Some(kind) = recorder().type_with_id(type_id) else { return };
    let Some(index) = EVENTS.iter().position(|&name| name == kind.name) else { return };
    let period = (millis > 0).then(|| Duration::from_millis(millis as u64));
    recorder().settings(kind).is_enabled.store(period.is_some(), Relaxed);
    PERIODS.0.lock()[index] = period;
    PERIODS.1.notify_all();
    runtime::continuations::thaw_wholly(PERIODS.0.lock().iter().any(Option::is_some));
    if period.is_some() {
        START.call_once(|| {
            if let Err(error) = std::thread::Builder::new().name("JFR Sampler".into()).spawn(serve) {
                log::warn(format_args!("Could not start the thread that takes samples: {error}"));
            }
        });
    }
}

struct Collections;

impl Listener for Collections {
    fn kinds(&self) -> &[EventKind] {
        &[EventKind::CollectionEnded]
    }

    fn hear(&self, _: &Thread, event: Event) {
        if let Event::CollectionEnded { outcome, .. } = event {
            interruption::note_collection(outcome.has_marked_all());
        }
    }
}

fn serve() {
    let safe = SafeThread::attach();
    safe.run(|_| events::listen(&Collections));
    let (mut last, mut turns) = ([Instant::now(); 2], [0; 2]);
    loop {
        let mut guard = PERIODS.0.lock();
        let periods = *guard;
        let due = |index: usize| last[index].checked_add(periods[index]?).map(|at| (at, index));
        let next = (0..EVENTS.len()).filter_map(due).min();
        PERIODS.1.wait_while_until(&mut guard, |now| *now == periods, next.map(|it| it.0));
        let Some((at, index)) = next.filter(|_| *guard == periods) else { continue };
        drop(guard);
        // Periods that were missed are not made up for.
        last[index] = if periods[index].is_some_and(|period| at.elapsed() < period) { at } else { Instant::now() };
        [sample_java, sample_native][index](safe, &mut turns[index]);
    }
}

/// Up to `count` of the threads that qualify, going on from where the last call stopped.
fn next_in_turn(
    thread: &mut Thread,
    turn: &mut usize,
    count: usize,
    qualifies: impl Fn(Peer, &Thread) -> bool,
) -> Vec<Peer> {
    let mut peers = thread.peers();
    peers.retain(|&peer| peer != thread.peer() && qualifies(peer, thread));
    let first = *turn % peers.len().max(1);
    *turn = first + count;
    peers.rotate_left(first);
    peers.truncate(count);
    peers
}

fn sample_java(safe: SafeThread, turn: &mut usize) {
    let targets: Vec<(Peer, Constant)> = safe.run(|thread| {
        let qualifies = |peer: Peer, thread: &Thread| peer.is_running() && platform_thread(thread, peer).is_some();
        let peers = next_in_turn(thread, turn, interruption::SLOTS, qualifies);
        peers.into_iter().filter_map(|peer| Some((peer, threads::constant(&platform_thread(thread, peer)?)))).collect()
    });
    let depth = recorder().stack_depth.load(Relaxed) + SPARE_FRAMES;
    // A signal would cut short some of the system calls of a thread that has left Java code meanwhile.
    let running = targets.into_iter().filter(|(peer, _)| peer.is_running());
    // SAFETY: there is one sampler.
    let mut waiting: Vec<_> =
        running.filter_map(|(peer, it)| Some((unsafe { Request::send(peer, depth) }?, it))).collect();
    let (start, mut pause) = (Instant::now(), FIRST_PAUSE);
    while !waiting.is_empty() && start.elapsed() < LONGEST_WAIT {
        std::thread::sleep(pause);
        pause *= 2;
        let answered: Vec<_> = waiting.extract_if(.., |(request, _)| request.is_answered()).collect();
        safe.run(|thread| {
            for (sample, carrier) in answered.iter().filter_map(|(it, carrier)| Some((it.sample(thread)?, carrier))) {
                let sampled = sample.virtual_thread(thread).map_or(carrier.clone(), |it| threads::constant(&it));
                commit(thread, EVENTS[0], sample.ticks, &sampled, traces::constant(thread, sample.frames()));
            }
        });
    }
}

/// The peer's `Thread`, once that is constructed.
fn platform_thread(thread: &Thread, peer: Peer) -> Option<Object> {
    thread.object_of(peer).filter(|it| status_of(it).is_some_and(|status| status != ThreadStatus::New as i32))
}

fn status_of(object: &Object) -> Option<i32> {
    Some(object.reference(&known::thread::HOLDER)?.get(&known::thread_fields::STATUS))
}

fn sample_native(safe: SafeThread, turn: &mut usize) {
    safe.run(|thread| {
        let qualifies = |peer: Peer, thread: &Thread| {
            let is_runnable = |object: Object| status_of(&object) == Some(ThreadStatus::Runnable as i32);
            !peer.is_running() && thread.object_of(peer).is_some_and(is_runnable)
        };
        let start = *turn;
        for (tried, peer) in (1..).zip(next_in_turn(thread, turn, interruption::SLOTS, qualifies)) {
            let found = thread.handshake(peer, |thread, stopped| {
                let top = code::frames::activations_in(Frame::walk(stopped)).next();
                let object = top.filter(|it| runs_foreign_code(it.method)).and(stopped.current.get(thread))?;
                Some((threads::constant(&object), traces::constant(thread, traces::frames_of(stopped))))
            });
            if let Some((sampled, trace)) = found {
                *turn = start + tried;
                return commit(thread, EVENTS[1], ticks(), &sampled, trace);
            }
        }
    });
}

/// The reference handler waits in the VM, though it gets there through a library.
fn runs_foreign_code(method: &Method) -> bool {
    let is_bound = || runtime::natives::foreign_function(method).load(Relaxed) != 0;
    matches!(method.kind(), MethodKind::NativeLinker)
        || method.is_native() && is_bound() && method.holder().name() != known::reference::CLASS.name()
}

fn commit(thread: &Thread, name: &str, ticks: u64, sampled: &Constant, trace: Option<Constant>) {
    if let Some((event, trace)) = Wanted::at(name, ticks).zip(trace).filter(|_| !threads::is_excluded(sampled.id())) {
        let state = Value::Name("STATE_RUNNABLE");
        event.commit_for_vm(thread, &fields!["sampledThread": sampled, "stackTrace": &trace, "state": state]);
    }
}
