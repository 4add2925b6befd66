//! All platform threads at one moment, with their stacks and locks: for management beans, and as the text of `SIGQUIT`.

use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use metadata::known;
use mutator::{Object, Thread, ThreadData, ThreadStatus, identity, strings};
use runtime::inspection::Stack;
use runtime::prelude::*;
use runtime::{collection, natives, stack, sync};

use crate::VM_NAME;

metadata::known_classes! {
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
    pub stack: Stack,
    /// The virtual thread that it carries.
    pub mounted: Option<(Object, Stack)>,
    /// Whether it runs foreign code.
    pub is_in_native: bool,
    /// The locks of `java.util.concurrent` that it owns, if they were asked for.
    pub synchronizers: Vec<Object>,
    /// The monitor or the park blocker that it waits for.
    pub awaited: Option<Object>,
    /// The thread that holds `awaited`.
    pub owner: Option<Object>,
    pub blocked_count: u64,
    pub waited_count: u64,
    cpu_time: Duration,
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
        is_parked(self.status)
    }

    /// Its own stack, and that of its virtual thread.
    fn stacks(&self) -> impl Iterator<Item = &Stack> {
        [&self.stack].into_iter().chain(self.mounted.iter().map(|mounted| &mounted.1))
    }
}

pub fn is_parked(status: i32) -> bool {
    status == ThreadStatus::Parked as i32 || status == ThreadStatus::ParkedTimed as i32
}

/// The thread that owns a park blocker, if that is a lock.
pub fn synchronizer_owner(blocker: &Object) -> Option<Object> {
    synchronizer::CLASS.is_instance(blocker).then(|| blocker.reference(&synchronizer::OWNER))?
}

/// The state of every platform thread. Asking for synchronizers costs a search of the heap.
pub fn capture(thread: &mut Thread, with_synchronizers: bool) -> Vec<ThreadState> {
    let world = thread.stop_the_world();
    let (thread, waiters) = (world.thread(), sync::waiters(&world));
    let ownable = synchronizer::CLASS.if_loaded().filter(|_| with_synchronizers);
    let synchronizers = ownable.map(|class| collection::reachable_instances(&world, class)).unwrap_or_default();
    let state_of = |stopped: &ThreadData| {
        let object = thread.object_of(stopped.peer())?;
        let is_owned = |lock: &&Object| lock.reference(&synchronizer::OWNER).is_some_and(|it| it.is_same(&object));
        let stack = Stack::of_platform_thread(thread, stopped);
        let current = stopped.current.get(thread);
        let mounted = current.and_then(|it| Stack::of_virtual_thread(&world, &it).map(|stack| (it, stack)));
        let status = object.reference(&known::thread::HOLDER)?.get(&known::thread_fields::STATUS);
        let in_foreign_function = |at: stack::Activation| natives::foreign_function(at.method).load(Relaxed) != 0;
        let mut state = ThreadState {
            status,
            is_in_native: status == ThreadStatus::Runnable as i32
                && stopped.peer() != thread.peer()
                && stack.activations().next().is_some_and(in_foreign_function),

            stack,
            mounted,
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
            state.owner = state.awaited.as_ref().and_then(synchronizer_owner);
        }
        Some(state)
    };
    let mut states: Vec<_> = world.threads().filter_map(state_of).collect();
    for index in 0..states.len() {
        if let Some(monitor) = states[index].awaited.as_ref().filter(|_| !states[index].is_parked()) {
            let holds = |stack: &Stack| stack.monitors.iter().any(|held| held.is_same(monitor));
            let holder = states.iter().find(|other| other.stacks().any(holds));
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

/// A thread dump in HotSpot's format, which tools parse. An object is named by its identity hash, as its address changes.
pub fn text(thread: &mut Thread) -> String {
    let states = capture(thread, false);
    let mut text = format!("Full thread dump {VM_NAME} ({}):\n", env!("CARGO_PKG_VERSION"));
    for state in &states {
        _ = write_thread(thread, &mut text, state);
    }
    let cycles = deadlocks(&states, true);
    for cycle in &cycles {
        text += "\nFound one Java-level deadlock:\n=============================\n";
        for (state, holder) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
            let kind = if state.is_parked() { "for ownable synchronizer" } else { "to lock monitor" };
            let lock = state.awaited.as_ref().map(|lock| describe(thread, lock)).unwrap_or_default();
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

fn describe(thread: &Thread, lock: &Object) -> String {
    format!("<{:#018x}> (a {})", identity::identity_hash(thread, lock), lock.class())
}

fn write_thread(thread: &Thread, text: &mut String, state: &ThreadState) -> std::fmt::Result {
    use mutator::ThreadStatus::*;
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
    let awaited = state.awaited.as_ref().map(|awaited| format!("{waiting} {}", describe(thread, awaited)));
    let Some((virtual_thread, stack)) = &state.mounted else {
        writeln!(text, "   java.lang.Thread.State: {status}")?;
        return write_frames(thread, text, &state.stack, awaited);
    };
    let id = virtual_thread.get::<i64>(&known::thread::ID);
    writeln!(text, "   Carrying virtual thread #{id}")?;
    write_frames(thread, text, &state.stack, None)?;
    writeln!(text, "   Mounted virtual thread #{id}")?;
    write_frames(thread, text, stack, awaited)
}

fn write_frames(thread: &Thread, text: &mut String, stack: &Stack, mut awaited: Option<String>) -> std::fmt::Result {
    for (at, locks) in stack.frames().take(stack::max_trace_depth()) {
        let place = match (at.method.holder().file().and_then(|file| file.source_file), at.line_number()) {
            (_, -2) => "Native Method".into(),
            (None, _) => "Unknown Source".into(),
            (Some(file), -1) => file.to_string(),
            (Some(file), line) => format!("{file}:{line}"),
        };
        writeln!(text, "\tat {}.{}({place})", at.method.holder(), at.method.name())?;
        if let Some(awaited) = awaited.take() {
            writeln!(text, "\t- {awaited}")?;
        }
        locks.iter().try_for_each(|lock| writeln!(text, "\t- locked {}", describe(thread, lock)))?;
    }
    Ok(())
}
