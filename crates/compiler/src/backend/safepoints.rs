//! Builds the stack map and the frame state of each safepoint from the allocator's locations.

use abi::code_metadata::{CodeMetadata, Entries, MetadataBuilder, Safepoint};
use asm::{CodeBuffer, Label};

use super::allocator::Frame;
use super::program::Inst;
use crate::ir::{Graph, Op, StateEncoder, Type, Value};

#[derive(Default)]
pub struct Safepoints {
    builder: MetadataBuilder,
    /// Their landing pads have no offsets yet.
    waiting: Vec<(Safepoint, Label)>,
}

impl Safepoints {
    /// Records a call that `inst` has made, which returns to `return_offset`.
    pub fn record(&mut self, graph: &Graph, frame: &Frame, inst: &Inst, return_offset: u32, pad: Option<Label>) {
        let of_type = |ty: Type| {
            inst.held.iter().filter(move |held| graph[held.value].ty == ty).flat_map(|held| frame.locations(held))
        };
        let stack_map = self.builder.stack_map(of_type(Type::Ref), of_type(Type::Word));
        let locate = |value: Value| {
            let held = inst.held.iter().find(|held| held.value == value);
            held.and_then(|held| frame.locations(held).next()).expect("the allocator keeps the values of a state")
        };
        let state = graph[inst.node].state.map(|state| StateEncoder::encode(graph, state, &mut self.builder, locate));
        let reason = match inst.op {
            Op::Guard(_, reason) | Op::Deoptimize(reason) => Some(reason),
            _ => None,
        };
        let safepoint = Safepoint { return_offset, landing_pad: None, state, reason, stack_map };
        match pad {
            Some(pad) => self.waiting.push((safepoint, pad)),
            None => self.builder.add_safepoint(safepoint),
        }
    }

    pub fn finish(mut self, code: &CodeBuffer, entries: Entries, frame: &Frame, has_sp_inc: bool) -> CodeMetadata {
        for (safepoint, pad) in self.waiting {
            self.builder.add_safepoint(Safepoint { landing_pad: code.label_offset(pad), ..safepoint });
        }
        self.builder.finish(entries, frame.size, has_sp_inc)
    }
}
