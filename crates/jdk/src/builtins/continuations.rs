//! The native methods of continuations and virtual threads.

use mutator::{Object, Thread, Value};
use runtime::natives::Builtin;
use runtime::virtual_threads::Pinned;
use runtime::{builtin, continuations, virtual_threads};

fn code(pinned: Option<Pinned>) -> i32 {
    pinned.map_or(0, |reason| reason as i32)
}

pub fn find(name: &str) -> Option<Builtin> {
    Some(match name {
        "enterSpecial" => builtin!(continuations::enter),
        "doYield" => builtin!(|thread: &mut Thread| continuations::suspend(thread).map(code)),
        "isPinned0" => {
            builtin!(|thread: &mut Thread, _scope: Option<Object>| Ok(code(virtual_threads::pinned(thread))))
        }
        "pin" => builtin!(|thread: &mut Thread| continuations::change_pins(thread, 1)),
        "unpin" => builtin!(|thread: &mut Thread| continuations::change_pins(thread, -1)),
        _ => return None,
    })
}

pub fn find_of_virtual_thread(name: &str) -> Option<Builtin> {
    // The others tell debuggers and the flight recorder what the thread is doing, and there are neither.
    let is_notice = name.starts_with("notifyJvmti") || name.ends_with("Transition") || name == "postPinnedEvent";
    match name {
        "takeVirtualThreadListToUnblock" => {
            Some(builtin!(|thread: &mut Thread| Ok(virtual_threads::take_threads_to_unblock(thread))))
        }
        _ => is_notice.then_some(|_, _| Ok(Value::Void)),
    }
}
