//! Comparisons, and what acts on their flags.

use asm::aarch64::{Cc, Choice};
use asm::{Label, Width};

use crate::backend::encoder::{Encoder, precision_of};
use crate::backend::program::Inst;
use crate::backend::select::width_of;
use crate::ir::{Cond, Type};

/// The flags for which `cond` holds. Floats that are unordered count as less when signed, and as higher when unsigned.
fn flags_of(cond: Cond, is_float: bool) -> Cc {
    let (of_integers, of_floats) = match cond {
        Cond::Eq | Cond::NoBits => (Cc::Eq, Cc::Eq),
        Cond::Ne | Cond::AnyBits => (Cc::Ne, Cc::Ne),
        Cond::Lt => (Cc::Lt, Cc::Lo),
        Cond::Le => (Cc::Le, Cc::Ls),
        Cond::Gt => (Cc::Gt, Cc::Gt),
        Cond::Ge => (Cc::Ge, Cc::Ge),
        Cond::ULt => (Cc::Lo, Cc::Lt),
        Cond::ULe => (Cc::Ls, Cc::Le),
        Cond::UGt => (Cc::Hi, Cc::Hi),
        Cond::UGe => (Cc::Hs, Cc::Hs),
    };
    if is_float { of_floats } else { of_integers }
}

impl Encoder<'_> {
    fn compared_type(&self, inst: &Inst) -> Type {
        self.graph[self.graph[inst.node].args[0]].ty
    }

    /// Compares the last two operands.
    fn compare(&mut self, inst: &Inst, cond: Cond) -> Cc {
        let (first, ty) = (inst.operands.len() - 2, self.compared_type(inst));
        if ty.is_float() {
            self.masm.fcmp(precision_of(ty), inst.fpr(first), inst.fpr(first + 1));
        } else if matches!(cond, Cond::NoBits | Cond::AnyBits) {
            self.masm.test_bits(width_of(ty), inst.gpr(first).into(), inst.gpr_or_immediate(first + 1));
        } else {
            self.masm.compare(width_of(ty), inst.gpr(first).into(), inst.gpr_or_immediate(first + 1));
        }
        flags_of(cond, ty.is_float())
    }

    /// Jumps if whether the condition holds is `outcome`.
    pub fn jump_when(&mut self, inst: &Inst, cond: Cond, outcome: bool, target: Label) {
        let ty = self.compared_type(inst);
        match (if outcome { cond } else { cond.negated(ty) }, inst.immediate(1)) {
            (Cond::Eq, Some(0)) => self.masm.cbz(width_of(ty), inst.gpr(0), target),
            (Cond::Ne, Some(0)) => self.masm.cbnz(width_of(ty), inst.gpr(0), target),
            (cond, _) => {
                let cc = self.compare(inst, cond);
                self.masm.b_if(cc, target);
            }
        }
    }

    pub fn set_by_condition(&mut self, inst: &Inst, cond: Cond) {
        let cc = self.compare(inst, cond);
        self.masm.cset(inst.gpr_output(), cc);
    }

    /// The operands are the two choices and then what is compared.
    pub fn choose(&mut self, inst: &Inst, cond: Cond, width: Width) {
        let cc = self.compare(inst, cond);
        self.masm.csel(Choice::Plain, width, inst.gpr_output(), inst.gpr_or_zero(0), inst.gpr_or_zero(1), cc);
    }
}
