//! The runtime's side of the compiler: what it is told of heat, of new classes and of changed call sites.
//!
//! Nothing is compiled yet. Compiled frames belong in [`FrameKind`](crate::stack::FrameKind), and the calls that only
//! compiled code makes in [`entries`](crate::entries).

use std::sync::atomic::Ordering::Relaxed;

use crate::stack::InterpretedFrame;
use crate::{Class, Object, Thread, known, vm};

#[derive(Clone, Debug)]
pub struct Config {
    /// False under `-Xint`.
    pub enabled: bool,
    /// Whether values are passed as fields.
    pub pass_fields: bool,
    /// Whether values are returned as fields.
    pub return_fields: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self { enabled: true, pass_fields: true, return_fields: true }
    }
}

impl Config {
    /// What a new method's `invocations_left` and `back_edges_left` start as.
    pub(crate) fn initial_counters(&self) -> (i32, i32) {
        (i32::MAX, i32::MAX)
    }
}

/// What the compiler keeps for a class.
#[derive(Default)]
pub struct ClassState {}

/// What the compiler keeps for a method.
#[derive(Default)]
pub struct MethodState {}

/// Called when a class has its vtable and before it can have instances. Threads that race to link it may each call.
pub(crate) fn class_linked(_thread: &Thread, _class: &'static Class) {}

/// Changes the target of a `CallSite`.
pub fn set_call_site_target(_thread: &Thread, site: &Object, target: Option<&Object>) {
    site.set_reference(&known::call_site::TARGET, target);
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
}

pub(crate) fn hot_method(_thread: &Thread, frame: InterpretedFrame) {
    frame.body().invocations_left.store(vm().config.jit.initial_counters().0, Relaxed);
}

pub(crate) fn hot_loop(_thread: &Thread, frame: InterpretedFrame) -> usize {
    frame.body().back_edges_left.store(vm().config.jit.initial_counters().1, Relaxed);
    0
}
