//! Scalarization of values: the instances of value classes travel as their fields.
//!
//! A `MakeValue` stands for a value that need not be on the heap, and folding answers most questions about one from its
//! arguments. These passes deal with the other uses: comparisons, merges, frame states, and the places that need a
//! reference. No `MakeValue` is left after [`materialize`].

mod equality;
mod expectation;
mod explanation;
mod materialize;
mod merges;

pub use equality::expand_comparisons;
pub use explanation::count_heap_copies;
pub use materialize::materialize;
pub use merges::split_merges;

use crate::environment::Class;
use crate::ir::{Graph, HighOp, Op, Value};

/// The class of a value that is held as its fields.
fn scalarized(graph: &Graph, value: Value) -> Option<Class> {
    match graph[value].op {
        Op::High(HighOp::MakeValue(class)) => Some(class),
        _ => None,
    }
}
