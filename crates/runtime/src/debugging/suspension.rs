//! Suspending and resuming Java threads. A virtual thread that is suspended blocks the next carrier that mounts it.

use code::frames::{CompiledFrame, Frame};
use mutator::thread::StoppedWorld;
use mutator::{Object, Thread};

use super::target::{identity_of, when_all};
use super::{Outcome, Refusal, require};
use crate::debuggees::{self, Table};

pub fn is_suspended(thread_object: &Object) -> bool {
    debuggees::is_in_use() && identity_of(thread_object).is_ok_and(|identity| debuggees::table().is_suspended(identity))
}

/// Returns when they execute no more bytecode or, if the current thread is among them, when that has been resumed.
pub fn suspend(thread: &mut Thread, threads: &[Object]) -> Vec<Outcome> {
    change(thread, |table| threads.iter().map(|object| set(table, object, true)).collect())
}

pub fn resume(thread: &mut Thread, threads: &[Object]) -> Vec<Outcome> {
    change(thread, |table| threads.iter().map(|object| set(table, object, false)).collect())
}

/// Those that start later are suspended too. The exceptions stay as they are.
pub fn suspend_virtual_threads(thread: &mut Thread, exceptions: &[Object]) {
    change(thread, |table| set_all_virtual(table, exceptions, true));
}

pub fn resume_virtual_threads(thread: &mut Thread, exceptions: &[Object]) {
    change(thread, |table| set_all_virtual(table, exceptions, false));
}

fn set(table: &mut Table, object: &Object, is_suspended: bool) -> Outcome {
    let identity = identity_of(object)?;
    let already = if is_suspended { Refusal::ThreadSuspended } else { Refusal::ThreadNotSuspended };
    require(table.is_suspended(identity) != is_suspended, already)?;
    table.set_suspended(identity, is_suspended);
    Ok(())
}

fn set_all_virtual(table: &mut Table, exceptions: &[Object], is_suspended: bool) {
    let kept: Vec<_> = exceptions.iter().flat_map(identity_of).map(|it| (it, table.is_suspended(it))).collect();
    table.suspension_exceptions.retain(|identity| !identity.is_virtual);
    table.suspends_virtual_threads = is_suspended;
    kept.into_iter().for_each(|(identity, is_suspended)| table.set_suspended(identity, is_suspended));
}

fn change<R>(thread: &mut Thread, action: impl FnOnce(&mut Table) -> R) -> R {
    let world = thread.stop_the_world();
    let result = action(&mut debuggees::table());
    debuggees::table().changes_of_suspension += 1;
    world.threads().for_each(|other| debuggees::refresh(world.thread(), other));
    let is_done = !world.threads().any(|other| other.peer() != world.thread().peer() && other.is_about_to_suspend());
    if is_done {
        forget_loaded_values(&world);
    }
    drop(world);
    if !is_done {
        when_all(thread, |other| !other.is_about_to_suspend(), forget_loaded_values);
    }
    thread.suspend_if_requested();
    result
}

/// A compiled loop may keep a field in a register, and would miss a debugger's store to it.
fn forget_loaded_values(world: &StoppedWorld) {
    let suspended = world.threads().filter(|other| other.is_suspension_requested());
    suspended.filter_map(|other| CompiledFrame::of(Frame::top(other)?)).for_each(CompiledFrame::patch);
}
