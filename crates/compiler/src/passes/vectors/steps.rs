//! One round of a vector loop, as a list of steps that is not in the graph yet.

use crate::ir::vector::{Elements, Row, combining};
use crate::ir::{Reduction, Value, VectorOp};

/// An index into the list.
pub type StepId = usize;
/// An index into the plan's streams.
pub type StreamId = usize;

/// What is done for all lanes at once. Lane `n` belongs to the round's trip `n`.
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
