//! Comparisons, and what acts on their flags.

use abi::Gpr;
use asm::Width::W8;
use asm::x86_64::{Alu, Cc, Rm};
use asm::{Label, Width};

use crate::backend::encoder::{Encoder, SCRATCH, SECOND_SCRATCH, precision_of};
use crate::backend::program::{Inst, Operand};
use crate::backend::select::width_of;
use crate::ir::Cond;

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

impl Encoder<'_> {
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

    /// Jumps if whether the condition holds is `outcome`.
    pub fn jump_when(&mut self, inst: &Inst, cond: Cond, outcome: bool, target: Label) {
        let flags = self.compare(inst, cond);
        match if outcome { flags } else { flags.negated() } {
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

    pub fn set_by_condition(&mut self, inst: &Inst, cond: Cond) {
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
    pub fn choose(&mut self, inst: &Inst, cond: Cond, width: Width) {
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
}
