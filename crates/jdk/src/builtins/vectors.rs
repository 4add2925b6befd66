//! `VectorSupport`, beneath the incubating Vector API. Every operation runs the library's own Java code, lane by lane.

use runtime::invoke::Builtin;
use runtime::{Class, Thread, builtin, strings, vm};

/// The size of the preferred species: that of SSE2 and NEON, which is the least that programs expect of a 64-bit CPU.
const VECTOR_BYTES: u32 = 16;

pub fn find(name: &str) -> Option<Builtin> {
    Some(match name {
        "getMaxLaneCount" => builtin!(|_: &Thread, lane: &'static Class| {
            let size = lane.is_primitive().then(|| vm().model.size_of(lane.basic_type()));
            Ok(size.and_then(|size| VECTOR_BYTES.checked_div(size)).map_or(-1, u32::cast_signed))
        }),
        // The library asks only about the extensions that have wider vectors.
        "getCPUFeatures" => builtin!(|thread: &Thread| strings::new(thread, "")),
        _ => return None,
    })
}
