//! A thread dump in the form of HotSpot's, which analyzers parse. An object is named by its identity hash, as its address
//! changes.

use std::fmt::{Result, Write};
use std::time::SystemTime;

use metadata::{Class, Module, known};
use mutator::ThreadStatus::*;
use mutator::{Object, Thread, ThreadStatus, identity, strings};
use os::clock::{Zone, format_time};
use runtime::inspection::Stack;
use runtime::prelude::*;
use runtime::stack::{self, Activation};

use super::{NativeThread, Query, ThreadState, capture, capture_with_virtual, deadlocks};
use crate::{VM_NAME, VM_VERSION};

/// What `jstack -l` and `-e` add.
#[derive(Clone, Copy, Default)]
pub struct Details {
    pub synchronizers: bool,
    pub allocations: bool,
}

/// For each status: the words in the thread's first line, its `Thread.State`, and the words before the awaited object.
const WORDINGS: [(ThreadStatus, &str, &str, &str); 7] = [
    (Runnable, "runnable", "RUNNABLE", ""),
    (Sleeping, "waiting on condition", "TIMED_WAITING (sleeping)", ""),
    (Waiting, "in Object.wait()", "WAITING (on object monitor)", "waiting on"),
    (WaitingTimed, "in Object.wait()", "TIMED_WAITING (on object monitor)", "waiting on"),
    (Parked, "waiting on condition", "WAITING (parking)", "parking to wait for "),
    (ParkedTimed, "waiting on condition", "TIMED_WAITING (parking)", "parking to wait for "),
    (Blocked, "waiting for monitor entry", "BLOCKED (on object monitor)", "waiting to lock"),
];

/// It runs no Java code and allocates no object, so it works in a full heap.
pub fn text(thread: &mut Thread, details: Details) -> String {
    let states = capture_with_virtual(thread, details.synchronizers);
    describe(thread, &states, details)
}

/// Without the virtual threads that are not mounted, which may be millions and take a search of the heap to find.
pub fn text_of_platform_threads(thread: &mut Thread) -> String {
    let states = capture(thread, Query::ALL);
    describe(thread, &states, Details::default())
}

fn describe(thread: &Thread, states: &[ThreadState], details: Details) -> String {
    let mut dump = Dump { thread, details, text: String::new() };
    dump.write(states).expect("a string takes any text");
    dump.text
}

struct Dump<'a> {
    thread: &'a Thread,
    details: Details,
    text: String,
}

fn name_of(thread_object: &Object) -> String {
    thread_object.reference(&known::thread::NAME).as_ref().map(strings::to_rust).unwrap_or_default()
}

fn wording(state: &ThreadState) -> (ThreadStatus, &'static str, &'static str, &'static str) {
    WORDINGS.into_iter().find(|wording| state.has_status(&[wording.0])).unwrap_or(WORDINGS[0])
}

impl Dump<'_> {
    fn write(&mut self, states: &[ThreadState]) -> Result {
        let now = format_time(c"%Y-%m-%d %H:%M:%S", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(), Zone::Local);
        writeln!(self.text, "{now}\nFull thread dump {VM_NAME} ({VM_VERSION}):\n")?;
        states.iter().try_for_each(|state| self.write_thread(state))?;
        let cycles = deadlocks(states, true);
        cycles.iter().try_for_each(|cycle| self.write_deadlock(cycle))?;
        match cycles.len() {
            0 => Ok(()),
            1 => writeln!(self.text, "Found 1 deadlock.\n"),
            count => writeln!(self.text, "Found {count} deadlocks.\n"),
        }
    }

    fn write_thread(&mut self, state: &ThreadState) -> Result {
        let (_, activity, status, _) = wording(state);
        write!(self.text, "\"{}\" #{}", name_of(&state.object), state.id())?;
        match state.native.as_ref().zip(state.object.reference(&known::thread::HOLDER)) {
            Some((native, fields)) => self.write_native(native, &fields, activity)?,
            None => writeln!(self.text, " virtual unmounted {activity}")?,
        }
        if state.mounted.is_none() {
            writeln!(self.text, "   java.lang.Thread.State: {status}")?;
        }
        self.write_stacks(state)?;
        writeln!(self.text)?;
        if self.details.synchronizers {
            writeln!(self.text, "   Locked ownable synchronizers:")?;
            let mut owned = state.synchronizers.iter().chain(&state.mounted_synchronizers).peekable();
            if owned.peek().is_none() {
                writeln!(self.text, "\t- None")?;
            }
            owned.try_for_each(|lock| self.write_lock("", lock))?;
            writeln!(self.text)?;
        }
        Ok(())
    }

    fn write_native(&mut self, native: &NativeThread, fields: &Object, activity: &str) -> Result {
        let &NativeThread { address, os_id, cpu_time, elapsed, allocated_bytes, top_frame } = native;
        let daemon = if fields.boolean(&known::thread_fields::DAEMON) { " daemon" } else { "" };
        let (priority, nice) = (fields.get::<i32>(&known::thread_fields::PRIORITY), os::thread::priority(os_id));
        let (cpu, elapsed) = (cpu_time.as_secs_f64() * 1e3, elapsed.as_secs_f64());
        write!(self.text, " [{os_id}]{daemon} prio={priority} os_prio={nice} cpu={cpu:.2}ms elapsed={elapsed:.2}s")?;
        if self.details.allocations {
            write!(self.text, " allocated={allocated_bytes}B")?;
        }
        writeln!(self.text, " tid={address:#018x} nid={os_id} {activity}  [{top_frame:#018x}]")
    }

    fn write_stacks(&mut self, state: &ThreadState) -> Result {
        let awaited = state.awaited.as_ref().map(|awaited| (wording(state).3, awaited));
        let Some((virtual_thread, stack)) = &state.mounted else { return self.write_frames(&state.stack, awaited) };
        let id = virtual_thread.get::<i64>(&known::thread::ID);
        writeln!(self.text, "   Carrying virtual thread #{id}")?;
        self.write_frames(&state.stack, None)?;
        writeln!(self.text, "   Mounted virtual thread #{id}")?;
        self.write_frames(stack, awaited)
    }

    fn write_frames(&mut self, stack: &Stack, mut awaited: Option<(&str, &Object)>) -> Result {
        for (at, locks) in stack.frames().take(stack::max_trace_depth()) {
            writeln!(self.text, "\tat {}.{}({})", at.method.holder(), at.method.name(), place(at))?;
            awaited.take().into_iter().try_for_each(|(how, lock)| self.write_lock(how, lock))?;
            locks.iter().try_for_each(|lock| self.write_lock("locked", lock))?;
        }
        // Native code has entered these, or their frames are too deep to be shown.
        stack
            .monitors_beyond(self.thread, stack::max_trace_depth())
            .into_iter()
            .try_for_each(|lock| self.write_lock("locked", lock))
    }

    fn write_lock(&mut self, how: &str, lock: &Object) -> Result {
        let (gap, name) = (if how.is_empty() { "" } else { " " }, self.lock_name(lock));
        let mirrored = known::class::CLASS.is_instance(lock).then(|| format!(" for {}", Class::of_mirror(lock)));
        writeln!(self.text, "\t- {how}{gap}<{name}> (a {}{})", lock.class(), mirrored.unwrap_or_default())
    }

    fn lock_name(&self, lock: &Object) -> String {
        format!("{:#018x}", identity::identity_hash(self.thread, lock))
    }

    fn write_deadlock(&mut self, cycle: &[&ThreadState]) -> Result {
        writeln!(self.text, "\nFound one Java-level deadlock:\n=============================")?;
        for (state, holder) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
            let Some(lock) = &state.awaited else { continue };
            let (name, class) = (self.lock_name(lock), lock.class());
            let wait = match state.is_parked() {
                true => format!("for ownable synchronizer {name}, (a {class})"),
                false => format!("to lock monitor {name} (object {name}, a {class})"),
            };
            let [waiter, holder] = [state, holder].map(|it| label(it));
            writeln!(self.text, "{waiter}:\n  waiting {wait},\n  which is held by {holder}\n")?;
        }
        writeln!(self.text, "Java stack information for the threads listed above:\n{:=<51}", "")?;
        for state in cycle {
            writeln!(self.text, "{}:", label(state))?;
            self.write_stacks(state)?;
        }
        writeln!(self.text)
    }
}

/// Most virtual threads have no name.
fn label(state: &ThreadState) -> String {
    let name = name_of(&state.object);
    if name.is_empty() { format!("\"#{}\"", state.id()) } else { format!("\"{name}\"") }
}

fn place(at: Activation) -> String {
    let module = match at.method.holder().module() {
        Module { name: Some(name), version, .. } => {
            version.get().map_or_else(|| format!("{name}/"), |version| format!("{name}@{version}/"))
        }
        _ => String::new(),
    };
    match (at.method.holder().file().and_then(|file| file.source_file), at.line_number()) {
        (_, -2) => format!("{module}Native Method"),
        (None, _) => format!("{module}Unknown Source"),
        (Some(file), -1) => format!("{module}{file}"),
        (Some(file), line) => format!("{module}{file}:{line}"),
    }
}
