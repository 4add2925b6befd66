//! Closing a shared arena: waits until no thread can still use memory that it saw as open.
//!
//! The library has marked the session as closed, and checks that mark inside each `@Scoped` method. So a thread cannot
//! touch the memory once it has been seen outside such a method on that session. Its top frame is deoptimized, since
//! compiled code may have hoisted the check out of a loop.

use mutator::thread::Peer;
use mutator::{Object, Result, Thread, ThreadData};
use runtime::natives::Builtin;
use runtime::{builtin, inspection};

pub fn find(name: &str) -> Option<Builtin> {
    (name == "closeScope0").then_some(builtin!(close))
}

fn close(thread: &mut Thread, _: Object, session: Object, _error: Option<Object>) -> Result<()> {
    let mut inside: Option<Vec<Peer>> = None;
    while inside.as_ref().is_none_or(|inside| !inside.is_empty()) {
        if inside.is_some() {
            thread.blocking(std::thread::yield_now);
        }
        let world = thread.stop_the_world();
        let doubtful = |other: &&ThreadData| inside.as_ref().is_none_or(|inside| inside.contains(&other.peer()));
        let is_inside = |other: &&ThreadData| {
            inspection::deoptimize_top_frame(other);
            inspection::is_accessing(other, session.raw(world.thread()))
        };
        let others = world.threads().filter(|other| other.peer() != world.thread().peer());
        inside = Some(others.filter(doubtful).filter(is_inside).map(ThreadData::peer).collect());
    }
    Ok(())
}
