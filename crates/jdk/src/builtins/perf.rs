//! `jdk.internal.perf.Perf`. The library's counters get memory of their own, which no other process can see.

use runtime::invoke::Builtin;
use runtime::{Object, Result, Thread, builtin, vm};

use crate::jni::new_direct_buffer;

pub fn find(name: &str) -> Option<Builtin> {
    Some(match name {
        "createLong" => builtin!(create_long),
        "highResCounter" => builtin!(|_: &Thread, _: Object| Ok(vm().started.elapsed().as_nanos() as i64)),
        "highResFrequency" => builtin!(|_: &Thread, _: Object| Ok(1_000_000_000i64)),
        _ => return None,
    })
}

fn create_long(
    thread: &Thread,
    _: Object,
    _name: Object,
    _variability: i32,
    _units: i32,
    value: i64,
) -> Result<Object> {
    new_direct_buffer(thread, Box::into_raw(Box::new(value)).cast(), size_of::<i64>() as i64)
}
