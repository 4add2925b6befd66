//! What the CPUs' vector operations have in common.

use abi::{HOST, Location};
use asm::MacroAssembler;
use asm::entries::emit_move;

use super::{Encoder, stack_slot};
use crate::backend::allocator::Flow;
use crate::backend::program::{Inst, Program};
use crate::ir::{Block, Op, Type, Value};
use rustc_hash::FxHashSet;

impl Encoder<'_> {
    pub(super) fn move_vector(&mut self, from: Location, to: Location) {
        match (from, to) {
            (Location::Fpr(from), Location::Fpr(to)) => self.masm.copy_vector(to, from),
            (Location::Fpr(from), Location::Stack(to)) => self.masm.store_vector(stack_slot(to), from),
            (Location::Stack(from), Location::Fpr(to)) => self.masm.load_vector(to, stack_slot(from)),
            // The floating-point scratch register may be breaking a cycle.
            (Location::Stack(from), Location::Stack(to)) => HOST.vector_words().for_each(|word| {
                let (from, to) = (Location::Stack(from + word), Location::Stack(to + word));
                emit_move(&mut self.masm, abi::shuffle::Move { from, to }, stack_slot(0));
            }),
            _ => panic!("a general register has no room for a vector"),
        }
    }
}

/// The calls and returns that vector registers may reach *dirty*, in a state that would slow down other code.
pub fn exits_with_vectors(flow: &Flow, program: &Program) -> FxHashSet<Value> {
    let dirties =
        |inst: &Inst| matches!(inst.op, Op::Vector(..)) || inst.moves.iter().any(|step| step.ty == Type::Vector);
    let (mut exits, mut entered_dirty) = (FxHashSet::default(), FxHashSet::default());
    let mut pending: Vec<Block> =
        flow.cfg.order.iter().copied().filter(|&block| program.blocks[block].iter().any(dirties)).collect();
    while let Some(block) = pending.pop() {
        let mut is_dirty = entered_dirty.contains(&block);
        for inst in &program.blocks[block] {
            is_dirty |= dirties(inst);
            if matches!(inst.op, Op::Call(_) | Op::CallLeaf { .. } | Op::Return) && std::mem::take(&mut is_dirty) {
                exits.insert(inst.node);
            }
        }
        pending.extend(flow.graph[block].successors.iter().filter(|&&to| is_dirty && entered_dirty.insert(to)));
    }
    exits
}
