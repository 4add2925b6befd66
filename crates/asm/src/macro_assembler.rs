//! The operations that portable generators may ask of a CPU.
//!
//! There are no flags at this level: a comparison is part of its branch. An operation changes only its destination unless
//! it says otherwise, and one of 32 bits clears the upper half of its destination.

use std::ops::DerefMut;

use abi::{Fpr, Gpr, Target};
use vmdata::{Counter, Counters, LowAddress};

use crate::{Address, CodeBuffer, Condition, Label, Operand, Precision, Width};

/// Shifts take their count modulo the width, as Java's do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightUnsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Division {
    Quotient,
    Remainder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fence {
    /// Earlier loads come before all later accesses.
    Acquire,
    /// All earlier accesses come before later stores.
    Release,
    /// Earlier stores come before later stores.
    StoreStore,
    Full,
}

/// The registers of an atomic exchange, none of which is a scratch register.
///
/// On x86-64 `expected` is `rax`, and is clobbered. On AArch64 `old` differs from every other register.
#[derive(Clone, Copy, Debug)]
pub struct Exchange {
    /// Receives what the memory held.
    pub old: Gpr,
    /// Makes it a compare-and-swap, which stores only if the memory holds this.
    pub expected: Option<Gpr>,
    pub new: Gpr,
}

pub trait MacroAssembler: DerefMut<Target = CodeBuffer> {
    const TARGET: &'static Target;
    /// The size of a piece of code within which every branch reaches every label.
    const MAX_CODE_BYTES: u32;

    /// The bytes of the code, as they must be when the first lies at `base`.
    fn into_code(self, base: LowAddress) -> Vec<u8>;
    /// Pads to where a frequent jump target is best placed.
    fn align_code(&mut self);

    /// Zero-extends `src`, of which only `width` is read, into all of `dst`.
    fn load(&mut self, width: Width, dst: Gpr, src: impl Into<Operand>);
    /// The same from aligned memory, before all later accesses.
    fn load_acquire(&mut self, width: Width, dst: Gpr, src: Address);
    /// Sign-extends a register or memory of width `from` to the width `to`.
    fn load_signed(&mut self, to: Width, from: Width, dst: Gpr, src: impl Into<Operand>);
    /// Loads 16 or 32 unaligned big-endian bits, and extends them to 64.
    fn load_big_endian(&mut self, width: Width, signed: bool, dst: Gpr, src: Address);
    fn load_constant(&mut self, dst: Gpr, value: i64);
    fn load_address(&mut self, dst: Gpr, address: Address);
    fn load_label(&mut self, dst: Gpr, label: Label);
    /// Stores a register or an immediate.
    fn store(&mut self, width: Width, dst: Address, src: impl Into<Operand>);

    /// `right` may use `dst` only if `left` is `dst`. A shift by a register or memory clobbers the scratch registers.
    fn binary(&mut self, op: BinaryOp, width: Width, dst: Gpr, left: Gpr, right: impl Into<Operand>);
    fn negate(&mut self, width: Width, register: Gpr);
    /// Java's division by a divisor that is not zero: the least integer over -1 is itself. Clobbers the scratch registers
    /// and the interpreter's temporaries.
    fn divide(&mut self, wanted: Division, width: Width, dst: Gpr, dividend: Gpr, divisor: Gpr);
    /// Sets `dst` to -1, 0 or 1 by a signed comparison. Clobbers the scratch registers.
    fn compare_to_sign(&mut self, width: Width, dst: Gpr, left: Gpr, right: impl Into<Operand>);
    /// Not atomic. `amount` has at most twelve bits and a sign.
    fn add_to_memory(&mut self, width: Width, dst: Address, amount: i32);
    /// Decrements 32 bits, not atomically, and branches if they become negative.
    fn count_down(&mut self, counter: Address, expired: Label);
    /// Atomically replaces the word `expected` with `new`, as a full fence, or branches. Clobbers `expected`.
    fn compare_and_swap(&mut self, word: Address, expected: Gpr, new: Gpr, failed: Label);
    /// An atomic exchange whose inputs are first shifted right, as narrow references are. Clobbers the scratch registers.
    ///
    /// The registers of `word` stay intact. So where `operands.old` may be one of them, the old contents are left in the
    /// register that is returned, which is not the first scratch register.
    fn exchange_shifted(&mut self, width: Width, word: Address, operands: Exchange, shift: u8) -> Option<Gpr>;
    fn fence(&mut self, fence: Fence);
    /// The hint that this is a busy wait.
    fn spin_wait(&mut self);
    /// Branches if the floating-point mode is not Java's. May use `scratch`, and the stack beneath its pointer.
    fn branch_if_float_mode_differs(&mut self, scratch: Gpr, target: Label);

    fn load_float(&mut self, precision: Precision, dst: Fpr, src: Address);
    fn store_float(&mut self, precision: Precision, dst: Address, src: Fpr);
    fn vector_bytes(&self) -> usize;
    /// Of a whole vector value, as are the next two.
    fn load_vector(&mut self, dst: Fpr, src: Address);
    fn store_vector(&mut self, dst: Address, src: Fpr);
    fn copy_vector(&mut self, dst: Fpr, src: Fpr);
    /// Separates code that uses vectors from code that does not, which could otherwise be slow (`vzeroupper`). Only the
    /// scalar part of each register survives.
    fn end_vectors(&mut self);
    fn copy_float(&mut self, dst: Fpr, src: Fpr);
    fn bits_to_float(&mut self, precision: Precision, dst: Fpr, src: Gpr);
    fn float_to_bits(&mut self, precision: Precision, dst: Gpr, src: Fpr);
    /// `dst = dst op right`
    fn float_binary(&mut self, op: FloatOp, precision: Precision, dst: Fpr, right: Fpr);
    /// Sets `dst` to -1, 0 or 1, or to `unordered`, which is -1 or 1, if either is NaN. Clobbers the scratch registers.
    fn float_compare_to_sign(&mut self, precision: Precision, dst: Gpr, left: Fpr, right: Fpr, unordered: i32);
    fn integer_to_float(&mut self, to: Precision, from: Width, dst: Fpr, src: Gpr);
    /// Java's conversion: it truncates and saturates, and NaN becomes zero.
    fn float_to_integer(&mut self, to: Width, from: Precision, dst: Gpr, src: Fpr);
    fn change_precision(&mut self, from: Precision, dst: Fpr, src: Fpr);

    fn jump(&mut self, target: Label);
    /// `left` is no immediate, and at most one operand is in memory.
    fn branch(
        &mut self,
        when: Condition,
        width: Width,
        left: impl Into<Operand>,
        right: impl Into<Operand>,
        target: Label,
    );
    /// Branches if any bit of `mask` is set in a register or memory.
    fn branch_if_any(&mut self, width: Width, value: impl Into<Operand>, mask: i32, target: Label);
    /// Branches if no bit of `mask` is set in a register or memory.
    fn branch_if_none(&mut self, width: Width, value: impl Into<Operand>, mask: i32, target: Label);
    /// Jumps to the address that the operand is or holds. One in memory is loaded as by [`Self::load_acquire`], because
    /// an entry word publishes the data that the code behind it reads.
    fn jump_to(&mut self, target: impl Into<Operand>);
    /// Jumps to entry `index` of a table that [`Self::emit_table`] emits.
    fn jump_through(&mut self, table: Label, index: Gpr);
    fn emit_table(&mut self, table: Label, targets: impl IntoIterator<Item = Label>);
    fn call_label(&mut self, target: Label);
    /// As [`Self::jump_to`], but a call.
    fn call_to(&mut self, target: impl Into<Operand>);
    /// Leaves `address` where a call would have left its return address, so that a jump can stand in for the call.
    fn set_return_address(&mut self, address: Gpr);
    fn return_to_caller(&mut self);
    /// Marks a place that is never reached.
    fn trap(&mut self);

    /// Builds a frame record, to which the frame and stack pointers then both point.
    fn enter_frame(&mut self);
    /// Undoes [`Self::enter_frame`], wherever the stack pointer is.
    fn leave_frame(&mut self);
    /// Before a frame is built: lowers the stack pointer, and copies the return address along if it is on the stack.
    /// Clobbers the scratch registers.
    fn extend_stack(&mut self, bytes: u32);

    #[inline]
    fn copy(&mut self, dst: Gpr, src: Gpr) {
        self.load(Width::W64, dst, src);
    }

    /// Adds to a whole register in place.
    #[inline]
    fn add(&mut self, register: Gpr, amount: impl Into<Operand>) {
        self.binary(BinaryOp::Add, Width::W64, register, register, amount);
    }

    /// Subtracts from a whole register in place.
    #[inline]
    fn subtract(&mut self, register: Gpr, amount: impl Into<Operand>) {
        self.binary(BinaryOp::Sub, Width::W64, register, register, amount);
    }

    #[inline]
    fn branch_if_zero(&mut self, width: Width, value: impl Into<Operand>, target: Label) {
        self.branch(Condition::Equal, width, value, 0, target);
    }

    #[inline]
    fn branch_if_not_zero(&mut self, width: Width, value: impl Into<Operand>, target: Label) {
        self.branch(Condition::NotEqual, width, value, 0, target);
    }

    /// Emits nothing unless the VM counts.
    fn count(&mut self, counters: Counters, counter: Counter) {
        if let Some(address) = counters.address_of(counter) {
            self.add_to_memory(Width::W64, Address::absolute(address.0), 1);
        }
    }

    /// A new label, bound to this place.
    fn here(&mut self) -> Label {
        let label = self.new_label();
        self.bind(label);
        label
    }

    /// A field of the current `ThreadHead`.
    #[inline]
    fn thread_field(offset: usize) -> Address {
        Address::field(Self::TARGET.thread, offset)
    }
}
