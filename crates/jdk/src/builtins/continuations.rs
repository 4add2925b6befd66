//! The native methods of continuations and virtual threads.

use runtime::continuation::{self, Pinned};
use runtime::invoke::Builtin;
use runtime::{Object, Thread, Value, builtin};

fn code(pinned: Option<Pinned>) -> i32 {
    pinned.map_or(0, |reason| reason as i32)
}

pub fn find(name: &str) -> Option<Builtin> {
    Some(match name {
        "enterSpecial" => builtin!(continuation::enter),
        "doYield" => builtin!(|thread: &Thread| continuation::suspend(thread).map(code)),
        "isPinned0" => builtin!(|thread: &Thread, _scope: Option<Object>| Ok(code(continuation::pinned(thread)))),
        "pin" => builtin!(|thread: &Thread| continuation::change_pins(thread, 1)),
        "unpin" => builtin!(|thread: &Thread| continuation::change_pins(thread, -1)),
        _ => return None,
    })
}

pub fn find_of_virtual_thread(name: &str) -> Option<Builtin> {
    // The others tell debuggers and the flight recorder what the thread is doing, and there are neither.
    let is_notice = name.starts_with("notifyJvmti") || name.ends_with("Transition") || name == "postPinnedEvent";
    match name {
        "takeVirtualThreadListToUnblock" => {
            Some(builtin!(|thread: &Thread| Ok(continuation::take_threads_to_unblock(thread))))
        }
        _ => is_notice.then_some(|_, _| Ok(Value::Void)),
    }
}
