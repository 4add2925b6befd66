//! `VectorSupport`, beneath the incubating Vector API. Its operations are the compiler's intrinsics.

use metadata::{Class, model};
use mutator::{Thread, strings};
use runtime::builtin;
use runtime::natives::Builtin;

pub fn find(name: &str) -> Option<Builtin> {
    Some(match name {
        "getMaxLaneCount" => builtin!(|_: &mut Thread, lane: &Class| {
            let size = lane.is_primitive().then(|| model().size_of(lane.basic_type()));
            Ok(size.and_then(|size| code::widest_vector().checked_div(size)).map_or(-1, u32::cast_signed))
        }),
        // The library asks only about the extensions that have wider vectors, to pick its mathematical functions.
        "getCPUFeatures" => builtin!(|thread: &mut Thread| strings::new(
            thread,
            if code::widest_vector() > 16 { "avx, avx2" } else { "" }
        )),
        _ => return None,
    })
}
