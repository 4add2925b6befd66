//! Comparisons, and all that acts on one: branches, guards, conditional moves and switches.

use abi::Gpr;
use asm::Width::{W8, W32};
use asm::x86_64::{Alu, Cc, Rm};
use asm::{Address, Condition, Label, MacroAssembler, Width};
use vmdata::RuntimeCall;

use super::operands::width_of;
use super::{Encoder, SCRATCH, SECOND_SCRATCH, precision_of};
use crate::backend::layout::Layout;
use crate::backend::program::{Inst, Operand};
use crate::ir::{Block, Cond, Op};

/// A switch with no more cases than this compares with each.
const MAX_CHAINED_CASES: usize = 3;
/// A jump table has at most this many entries for each case.
const MAX_TABLE_SPARSENESS: i64 = 8;

/// How the flags say that a condition holds. Floats that are unordered look equal but for the parity flag.
#[derive(Clone, Copy)]
enum Flags {
    When(Cc),
    OrderedAndEqual,
    UnorderedOrUnequal,
}

impl Flags {
    fn negated(self) -> Flags {
        match self {
            Flags::When(cc) => Flags::When(cc.negated()),
            Flags::OrderedAndEqual => Flags::UnorderedOrUnequal,
            Flags::UnorderedOrUnequal => Flags::OrderedAndEqual,
        }
    }
}

impl<'a> Encoder<'a> {
    /// Compares the last two operands.
    fn compare(&mut self, inst: &Inst, cond: Cond) -> Flags {
        let (first, ty) = (inst.operands.len() - 2, self.graph[self.graph[inst.node].args[0]].ty);
        if ty.is_float() {
            let right = self.rm(inst, first + 1);
            self.masm.ucomis(precision_of(ty), inst.fpr(first), right);
            return match cond {
                Cond::Eq => Flags::OrderedAndEqual,
                Cond::Ne => Flags::UnorderedOrUnequal,
                Cond::Gt => Flags::When(Cc::A),
                Cond::Ge => Flags::When(Cc::Ae),
                Cond::ULt => Flags::When(Cc::B),
                Cond::ULe => Flags::When(Cc::Be),
                _ => panic!("selection swaps the operands of {cond:?}"),
            };
        }
        let width = if let Operand::Memory(_, width) = inst.operands[first] { width } else { width_of(ty) };
        let (left, tests_bits) = (self.rm(inst, first), matches!(cond, Cond::NoBits | Cond::AnyBits));
        match (inst.immediate(first + 1), left) {
            (Some(mask @ 0..0x80), Rm::Register(_)) if tests_bits => self.masm.test_imm(W8, left, mask),
            (Some(mask), _) if tests_bits => self.masm.test_imm(width, left, mask),
            (Some(0), Rm::Register(register)) => self.masm.test(width, left, Gpr(register)),
            (Some(immediate), _) => self.masm.alu_imm(Alu::Cmp, width, left, immediate),
            (None, _) => match self.rm(inst, first + 1) {
                right if tests_bits => self.masm.test(width, right, inst.gpr(first)),
                right => self.masm.alu(Alu::Cmp, width, inst.gpr(first), right),
            },
        }
        Flags::When(match cond {
            Cond::Eq | Cond::NoBits => Cc::E,
            Cond::Ne | Cond::AnyBits => Cc::Ne,
            Cond::Lt => Cc::L,
            Cond::Le => Cc::Le,
            Cond::Gt => Cc::G,
            Cond::Ge => Cc::Ge,
            Cond::ULt => Cc::B,
            Cond::ULe => Cc::Be,
            Cond::UGt => Cc::A,
            Cond::UGe => Cc::Ae,
        })
    }

    fn jump_if(&mut self, flags: Flags, target: Label) {
        match flags {
            Flags::When(cc) => self.masm.jcc(cc, target),
            Flags::UnorderedOrUnequal => [Cc::Ne, Cc::P].into_iter().for_each(|cc| self.masm.jcc(cc, target)),
            Flags::OrderedAndEqual => {
                let unordered = self.masm.new_label();
                self.masm.jcc_short(Cc::P, unordered);
                self.masm.jcc(Cc::E, target);
                self.masm.bind(unordered);
            }
        }
    }

    pub(super) fn set_by_condition(&mut self, inst: &Inst, cond: Cond) {
        let combine = |encoder: &mut Self, op, first, second| {
            encoder.masm.setcc(first, SCRATCH);
            encoder.masm.setcc(second, SECOND_SCRATCH);
            encoder.masm.alu(op, W8, SCRATCH, SECOND_SCRATCH);
        };
        match self.compare(inst, cond) {
            Flags::When(cc) => self.masm.setcc(cc, SCRATCH),
            Flags::OrderedAndEqual => combine(self, Alu::And, Cc::Np, Cc::E),
            Flags::UnorderedOrUnequal => combine(self, Alu::Or, Cc::P, Cc::Ne),
        }
        self.masm.movzx(W8, inst.gpr_output(), SCRATCH);
    }

    /// The operands are the two choices and then what is compared.
    pub(super) fn choose(&mut self, inst: &Inst, cond: Cond, width: Width) {
        let (dst, Flags::When(cc)) = (inst.gpr_output(), self.compare(inst, cond)) else {
            panic!("a selection compares no floats")
        };
        let is_in_dst = |operand| inst.gpr_or_immediate(operand) == dst.into();
        let starts_with_first = is_in_dst(0) || inst.immediate(0).is_some() && !is_in_dst(1);
        let (kept, moved, cc) = if starts_with_first { (0, 1, cc.negated()) } else { (1, 0, cc) };
        let source = if inst.immediate(moved).is_some() { SCRATCH } else { inst.gpr(moved) };
        self.load_operand(width, source, inst, moved);
        self.load_operand(width, dst, inst, kept);
        self.masm.cmov(cc, width, dst, source);
    }

    pub(super) fn guard(&mut self, inst: &'a Inst, cond: Cond) {
        let failed = self.out_of_line(|encoder| encoder.call_runtime(inst, RuntimeCall::Deoptimize));
        let flags = self.compare(inst, cond);
        self.jump_if(flags.negated(), failed);
    }

    fn is_next(&self, block: Block) -> bool {
        self.next == Some(self.layout.target(block))
    }

    /// Whether the block's terminator would be just one unconditional jump.
    pub(super) fn is_bare_jump(&self, inst: &Inst) -> bool {
        inst.op == Op::Jump && self.frame.sequence(&inst.moves).is_empty() && {
            let target = self.layout.target(self.graph[self.block].successors[0]);
            !self.is_next(target) && Layout::lone_branch(self.program, target).is_none()
        }
    }

    fn jump(&mut self, block: Block) {
        if !self.is_next(block) {
            let label = self.label(block);
            self.masm.jmp(label);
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
        let (graph, flags) = (self.graph, self.compare(inst, cond));
        let (yes, no) = (graph[self.block].successors[0], graph[self.block].successors[1]);
        let jumps_if_not = self.is_next(yes) || !self.is_next(no) && graph[no].frequency > graph[yes].frequency;
        let (flags, taken, other) = if jumps_if_not { (flags.negated(), no, yes) } else { (flags, yes, no) };
        let taken = self.label(taken);
        self.jump_if(flags, taken);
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
            return self.masm.jmp(default);
        }
        let least = cases[0].0;
        let position = |value: i32| i64::from(value) - i64::from(least);
        let last = position(cases[cases.len() - 1].0);
        if last < MAX_TABLE_SPARSENESS * cases.len() as i64 {
            let (mut targets, table) = (vec![default; last as usize + 1], self.masm.new_label());
            cases.iter().for_each(|&(value, label)| targets[position(value) as usize] = label);
            match least {
                0 => self.masm.mov(W32, SCRATCH, key),
                _ => self.masm.lea(W32, SCRATCH, Address::at(key, least.wrapping_neg())),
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
