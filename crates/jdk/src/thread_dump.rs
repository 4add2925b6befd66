//! All platform threads at one moment, with their stacks and locks: for management beans, and as the text of `SIGQUIT`.

use std::fmt::Write;
use std::time::Duration;

use runtime::stack::{self, Activation, KeptClasses};
use runtime::thread::{ThreadStatus, stop_the_world};
use runtime::{Object, Thread, known, memory, strings, sync, value_objects};

use crate::properties::VM_NAME;

runtime::known_classes! {
    java_thread = "java/lang/Thread" {
        field PARK_BLOCKER = "parkBlocker";
    }
    synchronizer = "java/util/concurrent/locks/AbstractOwnableSynchronizer" {
        field OWNER = "exclusiveOwnerThread";
    }
}

pub struct ThreadState {
    pub object: Object,
    /// A [`ThreadStatus`].
    pub status: i32,
    /// The visible frames, each with the monitors that it took.
    pub frames: Vec<(Activation, Vec<Object>)>,
    /// Every monitor held, whether a frame took it or native code did.
    pub monitors: Vec<Object>,
    /// The locks of `java.util.concurrent` that it owns, if they were asked for.
    pub synchronizers: Vec<Object>,
    /// The monitor or the park blocker that it waits for.
    pub awaited: Option<Object>,
    /// The thread that holds `awaited`.
    pub owner: Option<Object>,
    pub blocked_count: u64,
    pub waited_count: u64,
    cpu_time: Duration,
    _kept: KeptClasses,
}

impl ThreadState {
    pub fn id(&self) -> i64 {
        self.object.get(&known::thread::ID)
    }

    fn name(&self) -> String {
        self.object.reference(&known::thread::NAME).as_ref().map(strings::to_rust).unwrap_or_default()
    }

    fn has_status(&self, statuses: &[ThreadStatus]) -> bool {
        statuses.iter().any(|&status| status as i32 == self.status)
    }

    pub fn is_parked(&self) -> bool {
        self.has_status(&[ThreadStatus::Parked, ThreadStatus::ParkedTimed])
    }
}

/// Finding synchronizers searches the heap.
pub fn capture(thread: &Thread, with_synchronizers: bool) -> Vec<ThreadState> {
    let world = stop_the_world(thread);
    let waiters = sync::waiters(thread, &world);
    let ownable = synchronizer::CLASS.if_loaded().filter(|_| with_synchronizers);
    let synchronizers = ownable.map(|class| memory::reachable_instances(thread, &world, class)).unwrap_or_default();
    let state_of = |stopped: &Thread| {
        let object = thread.object_of(stopped)?;
        let is_owned = |lock: &&Object| lock.reference(&synchronizer::OWNER).is_some_and(|it| it.is_same(&object));
        let mut frames = stack::locks_by_activation(thread, stopped);
        frames.retain(|(activation, _)| !activation.method.is_hidden());
        let mut state = ThreadState {
            status: object.reference(&known::thread::HOLDER)?.get(&known::thread_fields::STATUS),
            _kept: KeptClasses::of(thread, frames.iter().map(|frame| frame.0)),
            frames,
            monitors: sync::held_by(thread, stopped),
            synchronizers: synchronizers.iter().filter(is_owned).cloned().collect(),
            awaited: waiters.iter().find(|(waiter, _)| *waiter == stopped.peer()).map(|(_, monitor)| monitor.clone()),
            owner: None,
            blocked_count: stopped.usage.blocked_count.get(),
            waited_count: stopped.usage.waited_count.get(),
            cpu_time: stopped.usage.cpu_time(false),
            object,
        };
        if state.is_parked() {
            state.awaited = state.object.reference(&java_thread::PARK_BLOCKER);
            let ownable = state.awaited.as_ref().filter(|blocker| synchronizer::CLASS.is_instance(blocker));
            state.owner = ownable.and_then(|lock| lock.reference(&synchronizer::OWNER));
        }
        Some(state)
    };
    let mut states: Vec<_> = world.threads().filter_map(state_of).collect();
    for index in 0..states.len() {
        if let Some(monitor) = states[index].awaited.as_ref().filter(|_| !states[index].is_parked()) {
            let holder = states.iter().find(|other| other.monitors.iter().any(|held| held.is_same(monitor)));
            states[index].owner = holder.map(|holder| holder.object.clone());
        }
    }
    states
}

/// The cycles of threads in which each waits for a lock of the next.
pub fn deadlocks(states: &[ThreadState], with_synchronizers: bool) -> Vec<Vec<&ThreadState>> {
    let next = |index: usize| {
        let state = &states[index];
        let counts = state.has_status(&[ThreadStatus::Blocked]) || with_synchronizers && state.is_parked();
        let owner = state.owner.as_ref().filter(|_| counts)?;
        states.iter().position(|other| other.object.is_same(owner))
    };
    let (mut seen, mut cycles) = (vec![false; states.len()], Vec::new());
    for start in 0..states.len() {
        let (mut path, mut at) = (Vec::new(), Some(start));
        while let Some(index) = at.filter(|&index| !std::mem::replace(&mut seen[index], true)) {
            path.push(index);
            at = next(index);
        }
        if let Some(first) = path.iter().position(|&index| Some(index) == at) {
            cycles.push(path[first..].iter().map(|&index| &states[index]).collect());
        }
    }
    cycles
}

/// In the form of HotSpot's dumps, which tools parse. An object is named by its identity hash, as its address changes.
pub fn text(thread: &Thread) -> String {
    let states = capture(thread, false);
    let mut text = format!("Full thread dump {VM_NAME} ({}):\n", env!("CARGO_PKG_VERSION"));
    for state in &states {
        _ = write_thread(&mut text, state);
    }
    let cycles = deadlocks(&states, true);
    for cycle in &cycles {
        text += "\nFound one Java-level deadlock:\n=============================\n";
        for (state, holder) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
            let kind = if state.is_parked() { "for ownable synchronizer" } else { "to lock monitor" };
            let lock = state.awaited.as_ref().map(describe).unwrap_or_default();
            _ = writeln!(
                text,
                "\"{}\":\n  waiting {kind} {lock},\n  which is held by \"{}\"",
                state.name(),
                holder.name()
            );
        }
    }
    if !cycles.is_empty() {
        _ = writeln!(text, "\nFound {} deadlock{}.", cycles.len(), if cycles.len() == 1 { "" } else { "s" });
    }
    text
}

fn describe(lock: &Object) -> String {
    format!("<{:#018x}> (a {})", value_objects::identity_hash(lock.thread(), lock), lock.class())
}

fn write_thread(text: &mut String, state: &ThreadState) -> std::fmt::Result {
    use ThreadStatus::*;
    let wordings = [
        (Sleeping, "TIMED_WAITING (sleeping)", ""),
        (Waiting, "WAITING (on object monitor)", "waiting on"),
        (WaitingTimed, "TIMED_WAITING (on object monitor)", "waiting on"),
        (Parked, "WAITING (parking)", "parking to wait for "),
        (ParkedTimed, "TIMED_WAITING (parking)", "parking to wait for "),
        (Blocked, "BLOCKED (on object monitor)", "waiting to lock"),
    ];
    let wording = wordings.into_iter().find(|wording| state.has_status(&[wording.0]));
    let (_, status, waiting) = wording.unwrap_or((Runnable, "RUNNABLE", ""));
    let Some(fields) = state.object.reference(&known::thread::HOLDER) else { return Ok(()) };
    let daemon = if fields.boolean(&known::thread_fields::DAEMON) { " daemon" } else { "" };
    let (priority, cpu) = (fields.get::<i32>(&known::thread_fields::PRIORITY), state.cpu_time.as_secs_f64() * 1e3);
    writeln!(text, "\n\"{}\" #{}{daemon} prio={priority} cpu={cpu:.2}ms", state.name(), state.id())?;
    writeln!(text, "   java.lang.Thread.State: {status}")?;
    for (depth, (at, locks)) in state.frames.iter().enumerate() {
        let place = match (at.method.holder.file().and_then(|file| file.source_file), at.line_number()) {
            (_, -2) => "Native Method".into(),
            (None, _) => "Unknown Source".into(),
            (Some(file), -1) => file.to_string(),
            (Some(file), line) => format!("{file}:{line}"),
        };
        writeln!(text, "\tat {}.{}({place})", at.method.holder, at.method.name)?;
        if let Some(awaited) = state.awaited.as_ref().filter(|_| depth == 0) {
            writeln!(text, "\t- {waiting} {}", describe(awaited))?;
        }
        locks.iter().try_for_each(|lock| writeln!(text, "\t- locked {}", describe(lock)))?;
    }
    Ok(())
}
