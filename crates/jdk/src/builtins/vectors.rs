//! `VectorSupport`, beneath the incubating Vector API. Every operation runs the library's own Java code, lane by lane.

use metadata::{Class, model};
use mutator::{Thread, strings};
use runtime::builtin;
use runtime::natives::Builtin;

/// The size of the preferred species: that of SSE2 and NEON, which is the least that programs expect of a 64-bit CPU.
const VECTOR_BYTES: u32 = 16;

pub fn find(name: &str) -> Option<Builtin> {
    Some(match name {
        "getMaxLaneCount" => builtin!(|_: &mut Thread, lane: &Class| {
            let size = lane.is_primitive().then(|| model().size_of(lane.basic_type()));
            Ok(size.and_then(|size| VECTOR_BYTES.checked_div(size)).map_or(-1, u32::cast_signed))
        }),
        // The library asks only about the extensions that have wider vectors.
        "getCPUFeatures" => builtin!(|thread: &mut Thread| strings::new(thread, "")),
        _ => return None,
    })
}
