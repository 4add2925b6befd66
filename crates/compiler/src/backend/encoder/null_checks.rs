//! Implicit null checks: a guard against null has no code if the next instruction would fault on null.
//!
//! Nothing may change between the guard's place and the fault, so that the guard's frame state holds there. The
//! runtime's signal handler then sends the thread to the guard's slow path.

use abi::{Location, NULL_PAGE_BYTES};
use vmdata::RuntimeCall;

use super::Encoder;
use crate::backend::program::{Base, Inst, Mode, Operand};
use crate::ir::{Cond, Op, Storage, Type};

/// The most that one access reads or writes.
const WIDEST_ACCESS: i32 = 16;

impl<'a> Encoder<'a> {
    /// Says whether `next` now does the work of `guard`.
    pub(super) fn check_null_by_fault(&mut self, guard: &'a Inst, next: &Inst) -> bool {
        let (Op::Guard(Cond::Ne, _), &[Operand::Input(object), Operand::Immediate(0)]) =
            (guard.op, &guard.operands[..])
        else {
            return false;
        };
        let is_reference = self.graph[guard.inputs[usize::from(object)].value].ty == Type::Ref;
        let base = faulting_base(next).filter(|_| is_reference && self.frame.sequence(&next.moves).is_empty());
        if base.is_none() || base != guard.location(object) {
            return false;
        }
        self.make_moves(guard);
        let failed = self.out_of_line(|encoder| encoder.call_runtime(guard, RuntimeCall::Deoptimize));
        self.null_checks.push((self.masm.offset(), failed));
        true
    }
}

/// The base register that, if null, makes the first machine instruction of `inst` fault.
fn faulting_base(inst: &Inst) -> Option<Location> {
    match (inst.op, &inst.operands[..]) {
        (Op::LoadClass, &[Operand::Input(object)]) => inst.location(object),
        // A reference is encoded before it is stored.
        (Op::Store(access), _) if access.storage == Storage::Ref => None,
        _ if inst.publishes => None,
        (Op::Load(_) | Op::Store(_), &[Operand::Memory(mode, width), ..])
        | (Op::Guard(..) | Op::Branch(_), &[Operand::Memory(mode, width), _] | &[_, Operand::Memory(mode, width)]) => {
            match mode {
                // An offset that is not aligned may need an instruction of its own.
                _ if mode.displacement % width.bytes() as i32 != 0 => None,
                Mode { base: Base::Input(base), index: None, displacement: 0.., .. }
                    if mode.displacement <= NULL_PAGE_BYTES as i32 - WIDEST_ACCESS =>
                {
                    inst.location(base)
                }
                _ => None,
            }
        }
        _ => None,
    }
}
