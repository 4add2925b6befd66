//! The plan of a vector loop: one iteration as a list of steps that are not in the graph yet, and what must hold to run
//! it.

use super::streams::{Place, Stream};
use crate::ir::vector::{Elements, Row, combining};
use crate::ir::{Reduction, Value, VectorOp};
use crate::passes::canonical_loop::BackEdgeState;
use asm::Width;
use rustc_hash::FxHashMap;

/// The fewest iterations for which vectors pay. The profile must show as many, and the code tests for them at run time.
const MIN_TRIPS: i64 = 16;

/// What each stub call that searches or fills null markers adds to that.
const TRIPS_PER_MARKER_CALL: i64 = 4;

pub struct Plan {
    /// The width of every lane. Elements in memory may be narrower.
    pub lane: Width,
    pub vector_bytes: u32,
    pub steps: Vec<Step>,
    /// The scalar node that a step computes, for those steps that have one.
    pub origins: FxHashMap<StepId, Value>,
    pub streams: Vec<Stream>,
    /// The pairs of arrays that must not be the same.
    pub distinct: Vec<(Value, Value)>,
    /// The position of the loop's reduction variable among its parameters, and its operation.
    pub sum: Option<(usize, Reduction)>,
    pub tested_markers: Vec<Place>,
    pub set_markers: Vec<Place>,
    pub state: BackEdgeState,
}

impl Plan {
    /// The scalar iterations that one vector iteration makes.
    pub fn lanes(&self) -> i64 {
        (self.vector_bytes / self.lane.bytes()).into()
    }

    pub fn min_trips(&self) -> i64 {
        let marker_calls = (self.tested_markers.len() + self.set_markers.len()) as i64;
        MIN_TRIPS + TRIPS_PER_MARKER_CALL * marker_calls
    }
}

/// An index into the plan's steps.
pub type StepId = usize;
/// An index into the plan's streams.
pub type StreamId = usize;

/// One operation on all lanes. Lane `n` belongs to the `n`th scalar iteration of the vector iteration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Invariant(Value),
    Constant(i64),
    Load(StreamId, Elements),
    Store(StreamId, Elements, StepId),
    /// A stream has either elements or rows.
    LoadRow(StreamId, Row),
    StoreRow(StreamId, Row, StepId),
    Unary(VectorOp, StepId),
    Binary(VectorOp, StepId, StepId),
    /// Combines integers into the loop's sum. All such steps are of one kind.
    Sum(Reduction, StepId),
}

impl Step {
    pub fn op(self) -> VectorOp {
        match self {
            Step::Invariant(_) | Step::Constant(_) => VectorOp::Broadcast,
            Step::Load(_, elements) => VectorOp::Load(elements),
            Step::Store(_, elements, _) => VectorOp::Store(elements),
            Step::LoadRow(_, row) => VectorOp::LoadRow(row),
            Step::StoreRow(_, row, _) => VectorOp::StoreRow(row),
            Step::Unary(op, _) | Step::Binary(op, ..) => op,
            Step::Sum(by, _) => VectorOp::Integer(combining(by)),
        }
    }

    pub fn stream_of_rows(self) -> Option<StreamId> {
        if let Step::LoadRow(stream, _) | Step::StoreRow(stream, ..) = self { Some(stream) } else { None }
    }
}
