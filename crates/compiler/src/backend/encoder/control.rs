//! Where control goes: jumps, branches, guards and switches.

use abi::Gpr;
use asm::Width::W32;
use asm::{BinaryOp, Condition, Label, MacroAssembler};
use vmdata::RuntimeCall;

use super::{Encoder, SCRATCH};
use crate::backend::layout::Layout;
use crate::backend::program::Inst;
use crate::ir::{Block, Cond};

/// A switch with no more cases than this compares with each.
const MAX_CHAINED_CASES: usize = 3;
/// A jump table has at most this many entries for each case.
const MAX_TABLE_SPARSENESS: i64 = 8;

impl<'a> Encoder<'a> {
    pub(super) fn guard(&mut self, inst: &'a Inst, cond: Cond) {
        let failed = self.out_of_line(|encoder| encoder.call_runtime(inst, RuntimeCall::Deoptimize));
        self.jump_when(inst, cond, false, failed);
    }

    fn is_next(&self, block: Block) -> bool {
        self.next == Some(self.layout.target(block))
    }

    /// Whether the block's terminator would be just one unconditional jump.
    pub(super) fn is_bare_jump(&self, inst: &Inst) -> bool {
        Layout::only_jumps(inst, self.frame) && {
            let target = self.layout.target(self.graph[self.block].successors[0]);
            !self.is_next(target) && Layout::lone_branch(self.program, target).is_none()
        }
    }

    fn jump(&mut self, block: Block) {
        if !self.is_next(block) {
            let label = self.label(block);
            self.masm.jump(label);
        }
    }

    pub(super) fn go_to(&mut self, block: Block) {
        let block = self.layout.target(block);
        match Layout::lone_branch(self.program, block).filter(|_| !self.is_next(block)) {
            Some(branch) => {
                self.block = block;
                self.instruction(branch);
            }
            None => self.jump(block),
        }
    }

    pub(super) fn branch(&mut self, inst: &Inst, cond: Cond) {
        let graph = self.graph;
        let (yes, no) = (graph[self.block].successors[0], graph[self.block].successors[1]);
        let jumps_if_not = self.is_next(yes) || !self.is_next(no) && graph[no].frequency > graph[yes].frequency;
        let (taken, other) = if jumps_if_not { (no, yes) } else { (yes, no) };
        let taken = self.label(taken);
        self.jump_when(inst, cond, !jumps_if_not, taken);
        self.jump(other);
    }

    pub(super) fn switch(&mut self, key: Gpr, cases: &[(i32, u32)]) {
        let (graph, block) = (self.graph, self.block);
        let successor = |index: u32| graph[block].successors[index as usize];
        let is_dominant = |case: &&(i32, u32)| {
            graph[successor(case.1)].frequency * 2.0 > graph[block].frequency
                && cases.iter().filter(|other| other.1 == case.1).count() == 1
        };
        let dominant = cases.iter().find(is_dominant);
        if let Some(&(value, index)) = dominant {
            let label = self.label(successor(index));
            self.masm.branch(Condition::Equal, W32, key, value, label);
        }
        let others = cases.iter().filter(|&case| Some(case) != dominant);
        let others: Vec<(i32, Label)> = others.map(|&(value, index)| (value, self.label(successor(index)))).collect();
        let default = self.label(successor(0));
        self.search(key, &others, default);
    }

    fn search(&mut self, key: Gpr, cases: &[(i32, Label)], default: Label) {
        if cases.len() <= MAX_CHAINED_CASES {
            cases.iter().for_each(|&(value, label)| self.masm.branch(Condition::Equal, W32, key, value, label));
            return self.masm.jump(default);
        }
        let least = cases[0].0;
        let position = |value: i32| i64::from(value) - i64::from(least);
        let last = position(cases[cases.len() - 1].0);
        if last < MAX_TABLE_SPARSENESS * cases.len() as i64 {
            let (mut targets, table) = (vec![default; last as usize + 1], self.masm.new_label());
            cases.iter().for_each(|&(value, label)| targets[position(value) as usize] = label);
            match least {
                0 => self.masm.load(W32, SCRATCH, key),
                _ => self.masm.binary(BinaryOp::Add, W32, SCRATCH, key, least.wrapping_neg()),
            }
            self.masm.branch(Condition::Above, W32, SCRATCH, last as i32, default);
            self.masm.jump_through(table, SCRATCH);
            return self.deferred.push(Box::new(move |encoder| encoder.masm.emit_table(table, targets)));
        }
        let ((low, high), upper_half) = (cases.split_at(cases.len() / 2), self.masm.new_label());
        self.masm.branch(Condition::GreaterOrEqual, W32, key, high[0].0, upper_half);
        self.search(key, low, default);
        self.masm.bind(upper_half);
        self.search(key, high, default);
    }
}
