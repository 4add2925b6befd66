//! The names of nodes in printed graphs, derived from the definitions of the operations.
//!
//! A name is a variant of [`Op`] or [`HighOp`](super::HighOp), such as `Load`. Where the variant holds a condition or a
//! sub-operation, that follows after a dot, as in `Binary.Add`.

use super::{Access, Alias, AtomicOp, BinaryOp, Cond, DeoptReason, Fence, HighOp, Op, Storage, UnaryOp, VectorOp};
use super::{Lane, Lanes};
use strum::{VariantArray, VariantNames};
use vmdata::{LowAddress, RuntimeCall};

impl Op {
    pub fn name(self) -> String {
        let kind: &str = self.into();
        match self {
            Op::Unary(op) => format!("{kind}.{op:?}"),
            Op::Binary(op) => format!("{kind}.{op:?}"),
            Op::Compare(cond) | Op::Select(cond) | Op::Guard(cond, _) | Op::Branch(cond) => format!("{kind}.{cond:?}"),
            Op::Vector(op, _) => format!("{kind}.{}", <&str>::from(op)),
            Op::Atomic(op, _) => format!("{kind}.{op:?}"),
            Op::Fence(fence) => format!("{kind}.{fence:?}"),
            Op::CallRuntime(call) => format!("{kind}.{call:?}"),
            Op::High(op) => <&str>::from(op).to_owned(),
            _ => kind.to_owned(),
        }
    }

    /// Every name that a node in a block can have after the last pass, and the part of each before its dot.
    pub fn final_names() -> Vec<String> {
        let in_no_block = [Op::Const(0), Op::Object(LowAddress::NULL), Op::Param, Op::High(HighOp::Checkpoint)];
        let kinds = Op::VARIANTS.iter().filter(|kind| !in_no_block.map(<&str>::from).contains(kind));
        let vector: &str = Op::Vector(VectorOp::First, Lanes { lane: Lane::I64, count: 1 }).into();
        let vectors = VectorOp::VARIANTS.iter().map(|op| format!("{vector}.{op}"));

        // A name does not depend on the access or the reason.
        let (access, reason) = (Access::new(Storage::I32, 0, Alias::Any), DeoptReason::Throws);
        let tests = |&cond| [Op::Compare(cond), Op::Select(cond), Op::Guard(cond, reason), Op::Branch(cond)];
        let dotted = (Cond::VARIANTS.iter().flat_map(tests))
            .chain(UnaryOp::VARIANTS.iter().copied().map(Op::Unary))
            .chain(BinaryOp::VARIANTS.iter().copied().map(Op::Binary))
            .chain(AtomicOp::VARIANTS.iter().map(|&op| Op::Atomic(op, access)))
            .chain(Fence::VARIANTS.iter().copied().map(Op::Fence))
            .chain(RuntimeCall::ALL.iter().copied().map(Op::CallRuntime));
        kinds.map(|&kind| kind.to_owned()).chain(vectors).chain(dotted.map(Op::name)).collect()
    }
}
