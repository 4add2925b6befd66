//! `jdk.internal.perf.Perf`. The library's counters get memory of their own, which no other process can see.
//!
//! Creating a counter named `flatwhite.NAME` returns the VM's own counter `NAME`, which is how a program reads one.

use mutator::{Object, Result, Thread, counters, strings};
use runtime::builtin;
use runtime::natives::Builtin;

use crate::jni::new_direct_buffer;

pub fn find(name: &str) -> Option<Builtin> {
    Some(match name {
        "createLong" => builtin!(create_long),
        "highResCounter" => builtin!(|_: &mut Thread, _: Object| Ok(runtime::started().elapsed().as_nanos() as i64)),
        "highResFrequency" => builtin!(|_: &mut Thread, _: Object| Ok(1_000_000_000i64)),
        _ => return None,
    })
}

fn create_long(
    thread: &mut Thread,
    _: Object,
    name: Object,
    _variability: i32,
    _units: i32,
    value: i64,
) -> Result<Object> {
    let name = strings::to_rust(&name);
    let own = counters::all().find(|counter| name.strip_prefix("flatwhite.") == Some(&counter.0));
    let address = own.map_or_else(|| Box::into_raw(Box::new(value)).cast(), |counter| counter.1.as_ptr().cast());
    new_direct_buffer(thread, address, size_of::<i64>() as i64)
}
