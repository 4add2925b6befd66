//! What tools and the library want from the stack of a stopped thread, beyond its methods.

use classfile::bytecode::{Instruction, Instructions};
use code::frames;
use code::frames::{Activation, Frame, FrameKind, activations_in};
use metadata::Annotations;
use mutator::thread::StoppedWorld;
use mutator::{Object, Raw, Thread, ThreadData, holds};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::stack::{self, Trace, max_trace_depth};
use crate::suspension::{Chunk, inspect_suspended};
use crate::virtual_threads::{Mount, is_switch, mounts};
use crate::{monitors, virtual_threads};

/// Deoptimizes the thread's innermost frame, if it is compiled, so that it repeats any load that was hoisted. The other
/// frames are stopped in calls, and compiled code keeps no loaded value of mutable memory across a call.
pub fn deoptimize_top_frame(stopped: &ThreadData) {
    if let Some(FrameKind::Compiled(frame)) = Frame::top(stopped).map(Frame::kind) {
        frame.patch();
    }
}

/// Whether a stopped thread is in a `@Scoped` method that has been given this memory session. Such a method ends in a
/// reachability fence, so its frame has the session for as long as it uses the memory.
pub fn is_accessing(stopped: &ThreadData, session: Raw) -> bool {
    let mut found = false;
    for (_, frame) in Frame::walk(stopped) {
        frames::inspect(frame, |Activation { method, .. }, _, local| {
            found |= method.annotations.contains(Annotations::SCOPED)
                && (0..method.head.argument_slots).any(|slot| local(slot as u16) == session.address());
        });
    }
    found
}

/// The methods of a continuation, if it is suspended.
pub fn suspended_activations(thread: &Thread, continuation: &Object) -> Option<Trace> {
    inspect_suspended(thread, continuation, |frames, _, _| {
        Trace::of(thread, activations_in(frames).filter(|at| !is_switch(at.method)))
    })
}

/// Whether a thread is virtual, and has taken monitors along when it was suspended.
pub fn is_suspended_with_monitors(thread: &Thread, thread_object: &Object) -> bool {
    let chunk = virtual_threads::of_virtual_thread(thread_object).and_then(|it| Chunk::of(thread, &it));
    chunk.is_some_and(|chunk| chunk.has_holds())
}

/// The frames and monitors of one `java.lang.Thread`. A carrier's leave out those of its virtual thread.
#[derive(Default)]
pub struct Stack {
    trace: Trace,
    /// For each frame of the trace, the monitors that it has entered.
    taken: Vec<Vec<Object>>,
    is_abridged: bool,
    /// Every monitor held, whether a frame took it or native code did.
    pub monitors: Vec<Object>,
    /// The monitor that a virtual thread waits to enter or to be notified on.
    pub awaited: Option<Object>,
}

impl Stack {
    pub fn of_platform_thread(current: &Thread, stopped: &ThreadData) -> Self {
        Self::top_of_platform_thread(current, stopped, usize::MAX)
    }

    /// It has all monitors, but may end after `depth` methods.
    pub fn top_of_platform_thread(current: &Thread, stopped: &ThreadData, depth: usize) -> Self {
        let continuations = mounts(stopped).borrow();
        let mounted = continuations.iter().find(|mount| mount.is_virtual_thread);
        let (entry, count) = mounted.map_or((0, usize::MAX), |mount| (mount.exit_fp, mount.outer_holds));
        let frames = stack::frames(stopped).skip_while(|(frame, _)| frame.fp() < entry);
        Self::new(current, frames, holds::holds_of(current, stopped, 0..count), None, depth)
    }

    /// `None` if the thread is not virtual, has not begun to run, or has ended.
    pub fn of_virtual_thread(world: &StoppedWorld, thread_object: &Object) -> Option<Self> {
        let current = world.thread();
        let continuation = virtual_threads::of_virtual_thread(thread_object)?;
        let suspended = inspect_suspended(current, &continuation, |frames, holds, unfinished| {
            Self::new(current, frames, holds, unfinished.monitor().cloned(), usize::MAX)
        });
        let mounted_on = |carrier: &ThreadData| {
            let continuations = mounts(carrier).borrow();
            let &Mount { exit_fp, outer_holds, .. } =
                continuations.iter().find(|mount| mount.object.raw(current) == continuation.raw(current))?;
            let frames = stack::frames(carrier).take_while(|(frame, _)| frame.fp() < exit_fp);
            let awaited = monitors::waiters(world).into_iter().find(|waiter| waiter.0 == carrier.peer());
            Some(Self::new(
                current,
                frames,
                holds::holds_of(current, carrier, outer_holds..usize::MAX),
                awaited.map(|it| it.1),
                usize::MAX,
            ))
        };
        suspended.or_else(|| world.threads().find_map(mounted_on))
    }

    fn new<'a>(
        current: &Thread,
        walk: impl Iterator<Item = (Frame<'a>, FrameKind<'a>)>,
        monitors: Vec<Object>,
        awaited: Option<Object>,
        depth: usize,
    ) -> Self {
        let by_address: FxHashMap<_, _> =
            monitors.iter().map(|object| (object.raw(current).address(), object)).collect();
        let (mut trace, mut taken) = (Trace::default(), Vec::new());
        for (_, frame) in walk {
            if taken.len() >= depth {
                break;
            }

            frames::inspect(frame, |activation, locked, local| {
                if !is_switch(activation.method) {
                    let candidates =
                        (!monitors.is_empty()).then(|| block_lock_locals(activation).map(local).chain([locked]));
                    let held = |candidate| by_address.get(&candidate).copied().cloned();
                    trace.push(current, activation);
                    taken.push(candidates.into_iter().flatten().filter_map(held).collect());
                }
            });
        }
        Self { trace, taken, is_abridged: false, monitors, awaited }
    }

    /// Leaves only the frames that the trace of an exception would have.
    pub fn abridged(self) -> Self {
        Self { is_abridged: true, ..self }
    }

    /// From the inside out, each with the monitors that it took.
    pub fn frames(&self) -> impl Iterator<Item = (Activation<'_>, &[Object])> {
        let all = self.trace.iter().zip(self.taken.iter().map(Vec::as_slice));
        let most = if self.is_abridged { max_trace_depth() } else { usize::MAX };
        all.filter(|(activation, _)| !self.is_abridged || !activation.method.is_hidden()).take(most)
    }

    /// The monitors that none of the innermost `depth` frames took.
    pub fn monitors_beyond(&self, current: &Thread, depth: usize) -> Vec<&Object> {
        let address = |object: &Object| object.raw(current).address();
        let taken: FxHashSet<_> = self.frames().take(depth).flat_map(|frame| frame.1).map(address).collect();
        self.monitors.iter().filter(|lock| !taken.contains(&address(lock))).collect()
    }

    pub fn activations(&self) -> impl Iterator<Item = Activation<'_>> {
        self.frames().map(|frame| frame.0)
    }
}

/// The locals that hold the objects of the enclosing `synchronized` blocks, innermost first. Frames keep no list of
/// them, but each block has a handler that loads its object and unlocks it.
fn block_lock_locals(at: Activation<'_>) -> impl Iterator<Item = u16> {
    at.method.code().into_iter().flat_map(move |code| {
        code.handlers.filter(move |row| row.catch_type == 0 && row.covers(at.bci)).filter_map(|row| {
            let handler = Instructions::between(code.bytecode, row.handler.into(), code.bytecode.len() as u32);
            let mut start = handler.map(|(_, it)| it).skip_while(|it| matches!(it, Instruction::Store { .. }));
            match (start.next()?, start.next()?) {
                (Instruction::Load { local, .. }, Instruction::MonitorExit) => Some(local),
                _ => None,
            }
        })
    })
}
