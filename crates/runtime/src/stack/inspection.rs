//! What tools and the library want from the stack of a stopped thread, beyond its methods.

use classfile::bytecode::{Instruction, Instructions};
use heap::RawObject;

use super::{Activation, Frame, FrameKind};
use crate::class::Annotations;
use crate::continuation::{self, Running};
use crate::thread::StoppedWorld;
use crate::{Object, Thread, sync};

/// Has the thread's innermost frame, if it is compiled, go on in the interpreter, which reads memory afresh. The other
/// frames wait in calls, across which compiled code remembers nothing of memory.
pub fn deoptimize_top_frame(stopped: &Thread) {
    if let Some(FrameKind::Compiled(frame)) = Frame::top(stopped).map(Frame::kind) {
        frame.patch();
    }
}

/// Whether a stopped thread is in a `@Scoped` method that has been given this memory session. Such a method ends in a
/// reachability fence, so its frame has the session for as long as it uses the memory.
pub fn is_accessing(stopped: &Thread, session: &Object) -> bool {
    let mut found = false;
    inspect(Frame::walk(stopped), |Activation { method, .. }, _, local| {
        found |= method.annotations.contains(Annotations::SCOPED)
            && (0..method.head.argument_slots).any(|slot| local(slot as u16) == session.raw());
    });
    found
}

/// Calls `visit` for each method, with the object that it has locked as a `synchronized` method and a way to read a local.
fn inspect<'a>(
    frames: impl Iterator<Item = (Frame<'a>, FrameKind<'a>)>,
    mut visit: impl FnMut(Activation, RawObject, &dyn Fn(u16) -> RawObject),
) {
    for (_, kind) in frames {
        match kind {
            FrameKind::Interpreted(frame) => {
                let activation = Activation { method: frame.method(), bci: frame.bci() };
                visit(activation, RawObject(frame.locked().get()), &|local| RawObject(frame.slot(local.into()).get()));
            }
            FrameKind::Compiled(frame) => frame.inspect(&mut visit),
            FrameKind::CallStub | FrameKind::Glue => {}
        }
    }
}

/// The frames and monitors of one `java.lang.Thread`. A carrier's leave out those of its virtual thread.
#[derive(Default)]
pub struct Stack {
    /// From the inside out, hidden ones included, each with the monitors that it took.
    pub frames: Vec<(Activation, Vec<Object>)>,
    /// Every monitor held, whether a frame took it or native code did.
    pub monitors: Vec<Object>,
    /// The monitor that a virtual thread waits to enter or to be notified on.
    pub awaited: Option<Object>,
}

impl Stack {
    pub fn of_platform_thread(current: &Thread, stopped: &Thread) -> Self {
        let continuations = stopped.continuations.borrow();
        let mounted = continuations.iter().find(|running| running.is_virtual_thread);
        let (entry, holds) = mounted.map_or((0, usize::MAX), |running| (running.exit_fp, running.outer_holds));
        let frames = Frame::walk(stopped).skip_while(|(frame, _)| frame.fp < entry);
        Self::new(frames, sync::holds_of(current, stopped, 0..holds), None)
    }

    /// `None` if the thread is not virtual, has not begun to run, or has ended.
    pub fn of_virtual_thread(current: &Thread, world: &StoppedWorld, thread_object: &Object) -> Option<Self> {
        let continuation = continuation::of_virtual_thread(thread_object)?;
        let suspended = continuation::inspect_suspended(&continuation, |frames, holds, unfinished| {
            Self::new(frames, holds, unfinished.monitor().cloned())
        });
        let mounted_on = |carrier: &Thread| {
            let continuations = carrier.continuations.borrow();
            let &Running { exit_fp, outer_holds, .. } =
                continuations.iter().find(|running| running.object.raw() == continuation.raw())?;
            let frames = Frame::walk(carrier).take_while(|(frame, _)| frame.fp < exit_fp);
            let awaited = sync::waiters(current, world).into_iter().find(|waiter| waiter.0 == carrier.peer());
            Some(Self::new(frames, sync::holds_of(current, carrier, outer_holds..usize::MAX), awaited.map(|it| it.1)))
        };
        suspended.or_else(|| world.threads().find_map(mounted_on))
    }

    fn new<'a>(
        walk: impl Iterator<Item = (Frame<'a>, FrameKind<'a>)>,
        monitors: Vec<Object>,
        awaited: Option<Object>,
    ) -> Self {
        let mut frames = Vec::new();
        inspect(walk, |activation, locked, local| {
            if !continuation::is_switch(activation.method) {
                let candidates =
                    (!monitors.is_empty()).then(|| block_lock_locals(activation).map(local).chain([locked]));
                let held = |candidate| monitors.iter().find(|object| object.raw() == candidate).cloned();
                frames.push((activation, candidates.into_iter().flatten().filter_map(held).collect()));
            }
        });
        Self { frames, monitors, awaited }
    }

    /// Leaves the frames that the trace of an exception would have.
    pub fn abridged(mut self) -> Self {
        self.frames.retain(|(activation, _)| !activation.method.is_hidden());
        self.frames.truncate(super::max_trace_depth());
        self
    }

    pub fn activations(&self) -> impl Iterator<Item = Activation> {
        self.frames.iter().map(|frame| frame.0)
    }
}

/// The locals that hold the objects of the enclosing `synchronized` blocks, innermost first. Frames keep no list of
/// them, but each block has a handler that loads its object and unlocks it.
fn block_lock_locals(at: Activation) -> impl Iterator<Item = u16> {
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
