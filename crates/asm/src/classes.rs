//! Code for method dispatch and subtype checks. It clobbers the scratch registers, and takes inputs in others.

use std::mem::offset_of;

use abi::Gpr;
use vmdata::selector_table::{ENTRY_SIZE, HIGH_HALF_SHIFT};
use vmdata::{ClassHead, LowAddress};

use crate::BinaryOp::{And, ShiftRightUnsigned};
use crate::Condition::{Equal, NotEqual};
use crate::Width::{W32, W64};
use crate::{Address, Label, MacroAssembler, Operand};

/// Loads the method at `index`, a register or an immediate. `dst` may be `class`. Clobbers nothing else.
pub fn load_virtual_method<M: MacroAssembler>(masm: &mut M, dst: Gpr, class: Gpr, index: impl Into<Operand>) {
    masm.load(W32, dst, Address::field(class, offset_of!(ClassHead, vtable)));
    let entry = match index.into() {
        Operand::Register(index) => Address::indexed(dst, index, W32.log2_bytes(), 0),
        Operand::Immediate(index) => Address::at(dst, index << W32.log2_bytes()),
        Operand::Memory(_) => panic!("a vtable index is a register or an immediate"),
    };
    masm.load(W32, dst, entry);
}

/// Loads the answer for `selector`, a register or an immediate, or branches to `miss`. `dst` differs from `selector`; it
/// may be `class`, which is then lost on a miss too.
pub fn probe_selector_table<M: MacroAssembler>(
    masm: &mut M,
    dst: Gpr,
    class: Gpr,
    selector: impl Into<Operand>,
    miss: Label,
) {
    let ([table, mask], selector, found) = (M::TARGET.scratch, selector.into(), masm.new_label());
    let entry = Address::indexed(table, dst, 0, 0);
    masm.load(W64, table, Address::field(class, offset_of!(ClassHead, selector_table)));
    masm.binary(ShiftRightUnsigned, W64, mask, table, HIGH_HALF_SHIFT as i32);
    masm.load(W32, table, table);
    masm.load(W32, dst, selector);
    let probe = masm.here();
    masm.binary(And, W32, dst, dst, mask);
    masm.branch(Equal, W32, entry, selector, found);
    masm.branch_if_zero(W32, entry, miss);
    masm.add(dst, ENTRY_SIZE as i32);
    masm.jump(probe);
    masm.bind(found);
    masm.load(W64, dst, entry);
    masm.binary(ShiftRightUnsigned, W64, dst, dst, HIGH_HALF_SHIFT as i32);
}

/// The same without a loop: probes only the first entry, and branches to `other` unless that holds the selector.
pub fn probe_first_entry<M: MacroAssembler>(masm: &mut M, dst: Gpr, class: Gpr, selector: Operand, other: Label) {
    let [table, offset] = M::TARGET.scratch;
    masm.load(W64, offset, Address::field(class, offset_of!(ClassHead, selector_table)));
    masm.load(W32, table, offset);
    masm.binary(ShiftRightUnsigned, W64, offset, offset, HIGH_HALF_SHIFT as i32);
    masm.binary(And, W32, offset, offset, selector);
    masm.load(W64, dst, Address::indexed(table, offset, 0, 0));
    masm.branch(NotEqual, W32, dst, selector, other);
    masm.binary(ShiftRightUnsigned, W64, dst, dst, HIGH_HALF_SHIFT as i32);
}

/// The class that a subtype check asks about.
#[derive(Clone, Copy, Debug)]
pub enum Supertype {
    Known {
        class: LowAddress,
        display_offset: u32,
        selector: u32,
    },
    /// `temporary` is clobbered.
    InRegister {
        class: Gpr,
        temporary: Gpr,
    },
}

/// Falls through if `class` is a subtype. At `miss` the runtime must answer, and both classes are intact. Clobbers
/// `temporary`, unless the supertype is known and in the display.
pub fn check_subtype<M: MacroAssembler>(
    masm: &mut M,
    class: Gpr,
    supertype: Supertype,
    temporary: Gpr,
    no: Label,
    miss: Label,
) {
    let yes = masm.new_label();
    let selector: Operand = match supertype {
        Supertype::Known { class: supertype, display_offset, .. } if display_offset != ClassHead::NOT_IN_DISPLAY => {
            return masm.branch(NotEqual, W32, Address::at(class, display_offset as i32), supertype, no);
        }
        Supertype::Known { class: supertype, selector, .. } => {
            masm.branch(Equal, W32, class, supertype, yes);
            (selector as i32).into()
        }
        Supertype::InRegister { class: supertype, temporary: selector } => {
            masm.load(W32, temporary, Address::field(supertype, offset_of!(ClassHead, display_offset)));
            masm.branch(Equal, W32, Address::indexed(class, temporary, 0, 0), supertype, yes);
            masm.branch(NotEqual, W32, temporary, ClassHead::NOT_IN_DISPLAY as i32, no);
            masm.load(W32, selector, Address::field(supertype, offset_of!(ClassHead, selector)));
            selector.into()
        }
    };
    probe_selector_table(masm, temporary, class, selector, miss);
    masm.branch_if_zero(W32, temporary, no);
    masm.bind(yes);
}
