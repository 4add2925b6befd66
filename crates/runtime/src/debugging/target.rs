//! Reaching the frames of the thread that a request is about, wherever they are.
//!
//! The current thread needs no stop. For any other the world is stopped, and stopped again later if the target is a
//! virtual thread in transition.

use code::frames::{Activation, Walk};

use mutator::thread::{Peer, StoppedWorld};
use mutator::{Object, Thread, ThreadData};

use super::{Outcome, Refusal, require};
use crate::debuggees::{self, Identity, JavaFrame, frames_in, frames_of_carrier, running_frames};
use crate::stack::Trace;
use crate::state_of;
use crate::suspension::{Chunk, inspect_suspended};
use crate::virtual_threads::{self, VirtualThread, java_continuation};

pub(super) struct Target<'a> {
    pub current: &'a Thread,
    pub identity: Identity,
    /// From the top.
    pub frames: &'a [JavaFrame<'a>],
    /// The thread on whose stack the frames are. Without one, they are a copy.
    pub carrier: Option<&'a ThreadData>,
    is_current: bool,
}

impl<'a> Target<'a> {
    fn on<R>(
        current: &'a Thread,
        identity: Identity,
        carrier: Option<&'a ThreadData>,
        frames: &'a [JavaFrame<'a>],
        action: impl FnOnce(&Target) -> R,
    ) -> R {
        let frames = if identity.is_virtual { without_switching(frames) } else { frames };
        let is_current = carrier.is_some_and(|carrier| carrier.peer() == current.peer());
        action(&Self { current, identity, frames, carrier, is_current })
    }

    /// The frame at this depth, and its height.
    pub fn frame(&self, depth: usize) -> Outcome<(JavaFrame<'a>, usize)> {
        Ok((*self.frames.get(depth).ok_or(Refusal::NoMoreFrames)?, self.frames.len() - 1 - depth))
    }

    /// Checks that the frames will stay as they are.
    pub fn require_rest(&self) -> Outcome {
        require(self.is_current || debuggees::table().is_suspended(self.identity), Refusal::ThreadNotSuspended)
    }

    /// To be called after a change to the thread's requests.
    pub fn refresh(&self) {
        self.carrier.inspect(|carrier| debuggees::refresh(self.current, carrier));
    }
}

pub fn is_virtual(thread_object: &Object) -> bool {
    VirtualThread::is(thread_object)
}

pub fn is_alive(thread_object: &Object) -> bool {
    if is_virtual(thread_object) {
        VirtualThread(thread_object.clone()).is_alive()
    } else {
        Peer::of(thread_object).is_some()
    }
}

pub(super) fn identity_of(thread_object: &Object) -> Outcome<Identity> {
    require(is_alive(thread_object), Refusal::ThreadNotAlive)?;
    Ok(Identity::of(thread_object))
}

pub(super) fn with_target<R>(
    thread: &mut Thread,
    object: &Object,
    action: impl FnOnce(&Target) -> Outcome<R>,
) -> Outcome<R> {
    let identity = identity_of(object)?;
    if Identity::running_on(thread, thread) == Some(identity) {
        return Target::on(thread, identity, Some(thread), &running_frames(thread), action);
    }
    let is_settled = |carrier: &ThreadData| state_of(carrier).transition_of.get() != Some(identity.id);
    when_all(thread, is_settled, |world| with_stopped(world, object, action))
}

fn with_stopped<R>(world: &StoppedWorld, object: &Object, action: impl FnOnce(&Target) -> Outcome<R>) -> Outcome<R> {
    let (current, identity) = (world.thread(), identity_of(object)?);
    let Some(continuation) = virtual_threads::of_virtual_thread(object) else {
        let carrier = Peer::of(object).and_then(|peer| world.stopped(peer)).ok_or(Refusal::ThreadNotAlive)?;
        return Target::on(current, identity, Some(carrier), &frames_of_carrier(carrier), action);
    };
    if Chunk::of(current, &continuation).is_some() {
        let in_copy = |walk: Walk, _, _| Target::on(current, identity, None, &frames_in(walk), action);
        return inspect_suspended(current, &continuation, in_copy).expect("it has frames");
    }
    let carrier = world.threads().find(|it| Identity::running_on(current, it) == Some(identity));
    Target::on(current, identity, carrier, &carrier.map_or(Vec::new(), running_frames), action)
}

/// Stops the world until a stop finds that `holds` for each other thread, and calls `action` in that one.
pub(super) fn when_all<R>(
    thread: &mut Thread,
    holds: impl Fn(&ThreadData) -> bool,
    action: impl FnOnce(&StoppedWorld) -> R,
) -> R {
    loop {
        let world = thread.stop_the_world();
        if world.threads().all(|other| other.peer() == world.thread().peer() || holds(other)) {
            return action(&world);
        }
        drop(world);
        thread.deferring_suspension(|thread| thread.blocking(std::thread::yield_now));
    }
}

/// Leaves out the frames that a virtual thread has on top only on one side of a transition.
fn without_switching<'a>(frames: &'a [JavaFrame<'a>]) -> &'a [JavaFrame<'a>] {
    let is_switching = |Activation { method, .. }: Activation| {
        java_continuation::CLASS.if_loaded() == Some(method.holder())
            || method.is_native() && VirtualThread::declares(method)
    };
    &frames[frames.iter().take_while(|frame| is_switching(frame.at)).count()..]
}

/// The frames of a thread from the top, and their number. `part` picks among them, given that number.
pub fn stack_trace(
    thread: &mut Thread,
    object: &Object,
    part: impl FnOnce(usize) -> std::ops::Range<usize>,
) -> Outcome<(Trace, usize)> {
    with_target(thread, object, |Target { current, frames, .. }| {
        let wanted = part(frames.len());
        Ok((Trace::of(current, frames.iter().take(wanted.end).skip(wanted.start).map(|frame| frame.at)), frames.len()))
    })
}

/// The top frames of several threads at one moment, each with what `describe` then says. One that is not alive has none.
pub fn stack_traces<T>(
    thread: &mut Thread,
    objects: &[Object],
    most: usize,
    describe: impl Fn(&Thread, &Object) -> T,
) -> Vec<(Trace, T)> {
    let world = thread.stop_the_world();
    let top = |Target { current, frames, .. }: &Target| {
        Ok(Trace::of(current, frames.iter().take(most).map(|frame| frame.at)))
    };
    objects.iter().map(|it| (with_stopped(&world, it, top).unwrap_or_default(), describe(world.thread(), it))).collect()
}
