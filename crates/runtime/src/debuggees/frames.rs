//! A Java thread's frames as a debugger counts them: one for each declared method, inlined or not, from the top.

use code::frames::{Activation, CompiledFrame, Frame, FrameKind, InterpretedFrame, Scope, activations_of};
use mutator::ThreadData;

use crate::stack;
use crate::virtual_threads::{is_switch, mounts};

#[derive(Clone, Copy)]
pub(crate) struct JavaFrame<'a> {
    pub at: Activation<'a>,
    pub place: Place<'a>,
    /// That of the physical frame.
    pub fp: usize,
    pub is_called_by_java: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Place<'a> {
    Interpreted(InterpretedFrame<'a>),
    /// There is no scope while an exception unwinds the frame.
    Compiled(CompiledFrame<'a>, Option<Scope<'a>>),
}

impl JavaFrame<'_> {
    /// Makes sure that the frame is interpreted when it goes on.
    pub fn deoptimize(&self) {
        if let Place::Compiled(frame, _) = self.place {
            frame.patch();
        }
    }
}

pub(crate) fn frames_in<'a>(walk: impl Iterator<Item = (Frame<'a>, FrameKind<'a>)>) -> Vec<JavaFrame<'a>> {
    let mut all: Vec<JavaFrame> = Vec::new();
    for (frame, kind) in walk {
        let new = |at, place| JavaFrame { at, place, fp: frame.fp(), is_called_by_java: true };
        match kind {
            FrameKind::Interpreted(interpreted) => {
                let shown = activations_of(kind).filter(|at| at.method.index().is_some() && !is_switch(at.method));
                all.extend(shown.map(|at| new(at, Place::Interpreted(interpreted))));
            }
            FrameKind::Compiled(compiled) if compiled.scopes().next().is_none() => {
                all.push(new(Activation::new(compiled.code.method(), 0), Place::Compiled(compiled, None)));
            }
            FrameKind::Compiled(compiled) => {
                let scopes = activations_of(kind).zip(compiled.scopes());
                all.extend(scopes.map(|(at, scope)| new(at, Place::Compiled(compiled, Some(scope)))));
            }
            FrameKind::CallStub => all.last_mut().into_iter().for_each(|callee| callee.is_called_by_java = false),
            FrameKind::Glue => {}
        }
    }
    all
}

/// The address beneath which the frames are those of a mounted virtual thread.
fn boundary(thread: &ThreadData) -> Option<usize> {
    mounts(thread).borrow().iter().find(|mount| mount.is_virtual_thread).map(|mount| mount.exit_fp)
}

/// The frames of the mounted virtual thread if there is one, and else the platform thread's.
pub(crate) fn running_frames(thread: &ThreadData) -> Vec<JavaFrame<'_>> {
    let end = boundary(thread).unwrap_or(usize::MAX);
    frames_in(stack::frames(thread).take_while(|(frame, _)| frame.fp() < end))
}

pub(crate) fn frames_of_carrier(thread: &ThreadData) -> Vec<JavaFrame<'_>> {
    let start = boundary(thread).unwrap_or(0);
    frames_in(stack::frames(thread).skip_while(|(frame, _)| frame.fp() < start))
}
