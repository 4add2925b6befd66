//! Code for object headers, primitive fields and TLAB allocation. References go through [`barriers`](crate::barriers).
//!
//! A sequence may clobber the scratch registers, so its inputs are in other registers unless it says otherwise.

use std::mem::offset_of;

use abi::Gpr;
use classfile::BasicType;
use layout::{MarkWord, OBJECT_ALIGNMENT, ObjectModel};
use vmdata::{BarrierState, ClassHead, LowAddress, ThreadHead, ZEROING_STEP};

use crate::BinaryOp::{Add, And};
use crate::Width::{W32, W64};
use crate::{Address, Condition, Label, MacroAssembler, Operand, Precision, Width};

/// The choices, made at start, that code for objects depends on.
#[derive(Clone, Copy, Debug)]
pub struct Objects {
    pub model: ObjectModel,
    pub barrier: BarrierState,
}

impl Objects {
    pub fn mark(object: Gpr) -> Address {
        Address::at(object, MarkWord::OFFSET as i32)
    }

    pub fn array_length(self, array: Gpr) -> Address {
        Address::at(array, self.model.array_length_offset() as i32)
    }

    /// `index` must be extended to 64 bits.
    pub fn array_element(self, element: BasicType, array: Gpr, index: Gpr) -> Address {
        Address::indexed(array, index, self.width_of(element).log2_bytes(), self.model.array_base(element) as i32)
    }

    /// The width of a field or array element.
    pub fn width_of(self, ty: BasicType) -> Width {
        Width::of_bytes(self.model.size_of(ty))
    }

    /// Clobbers nothing but `dst`.
    pub fn load_class<M: MacroAssembler>(self, masm: &mut M, dst: Gpr, object: Gpr) {
        let (offset, mask) = self.model.class_address_bits();
        masm.load(W32, dst, Address::at(object, offset as i32));
        if mask != u32::MAX {
            masm.binary(And, W32, dst, dst, mask as i32);
        }
    }

    pub fn branch_if_value<M: MacroAssembler>(masm: &mut M, object: Gpr, target: Label) {
        masm.branch_if_any(W64, Self::mark(object), MarkWord::VALUE_BIT as i32, target);
    }

    pub fn branch_if_identity<M: MacroAssembler>(masm: &mut M, object: Gpr, target: Label) {
        masm.branch_if_none(W64, Self::mark(object), MarkWord::VALUE_BIT as i32, target);
    }

    /// Branches if the array is flat or null-restricted.
    pub fn branch_if_special_array<M: MacroAssembler>(masm: &mut M, array: Gpr, target: Label) {
        masm.branch_if_any(W64, Self::mark(array), MarkWord::SPECIAL_ARRAY_BIT as i32, target);
    }

    /// Loads a primitive, extended to 32 bits if it is narrower, and as its bits if it is a floating-point number.
    /// Clobbers nothing but `dst`.
    pub fn load_primitive<M: MacroAssembler>(self, masm: &mut M, ty: BasicType, dst: Gpr, slot: Address) {
        match ty {
            BasicType::Reference => panic!("a reference is loaded through the barrier interface"),
            BasicType::Byte | BasicType::Short => masm.load_signed(W32, self.width_of(ty), dst, slot),
            _ => masm.load(self.width_of(ty), dst, slot),
        }
    }

    /// Takes `size` zeroed bytes from the thread's buffer. `size` is an immediate or a register other than `dst`, which
    /// may be the second scratch register.
    pub fn allocate<M: MacroAssembler>(masm: &mut M, dst: Gpr, size: impl Into<Operand>, full: Label) {
        let (end, top) = (M::TARGET.scratch[0], M::thread_field(offset_of!(ThreadHead, tlab_top)));
        masm.load(W64, dst, top);
        masm.binary(Add, W64, end, dst, size);
        masm.branch(Condition::Above, W64, end, M::thread_field(offset_of!(ThreadHead, tlab_end)), full);
        masm.store(W64, top, end);
    }

    /// A subroutine that zeroes one more step of the thread's buffer. It clobbers only scratch registers, and leaves zero
    /// in the first if there was no step left.
    pub fn extend_tlab<M: MacroAssembler>(masm: &mut M) {
        const ROUND: usize = 256;
        let ([place, end], zeros) = (M::TARGET.scratch, M::TARGET.float_scratch);
        let [unzeroed, tlab_end] =
            [offset_of!(ThreadHead, tlab_unzeroed), offset_of!(ThreadHead, tlab_end)].map(M::thread_field);
        let done = masm.new_label();
        masm.load(W64, place, unzeroed);
        masm.branch_if_zero(W64, place, done);
        masm.subtract(place, ZEROING_STEP as i32);
        masm.store(W64, unzeroed, place);
        masm.load_constant(place, 0);
        masm.bits_to_float(Precision::Double, zeros, place);
        masm.load(W64, place, tlab_end);
        masm.load_address(end, Address::at(place, ZEROING_STEP as i32));
        masm.store(W64, tlab_end, end);
        let round = masm.here();
        (0..ROUND as i32).step_by(masm.vector_bytes()).for_each(|at| masm.store_vector(Address::at(place, at), zeros));
        masm.add(place, ROUND as i32);
        masm.branch(Condition::Below, W64, place, end, round);
        masm.bind(done);
        masm.return_to_caller();
    }

    /// The bytes of an array whose elements take `element_bytes` together. Both may be the same register.
    pub fn array_size<M: MacroAssembler>(self, masm: &mut M, dst: Gpr, element_bytes: Gpr) {
        // Wider elements may start later, but only within the padding that rounding adds anyway.
        let rounded_base = self.model.array_base(BasicType::Byte) as i32 + OBJECT_ALIGNMENT as i32 - 1;
        masm.load_address(dst, Address::at(element_bytes, rounded_base));
        masm.binary(And, W64, dst, dst, -(OBJECT_ALIGNMENT as i32));
    }

    /// Writes the header of a new object whose class is in a register.
    pub fn initialize_header<M: MacroAssembler>(self, masm: &mut M, object: Gpr, class: Gpr) {
        masm.load(W64, M::TARGET.scratch[0], Address::field(class, offset_of!(ClassHead, initial_mark)));
        self.store_header(masm, object, class.into());
    }

    /// Writes the header of a new object of a known class.
    pub fn initialize_known_header<M: MacroAssembler>(
        self,
        masm: &mut M,
        object: Gpr,
        class: LowAddress,
        is_value: bool,
    ) {
        masm.load_constant(M::TARGET.scratch[0], self.model.initial_mark(class.0, is_value).0 as i64);
        self.store_header(masm, object, class.into());
    }

    /// Writes the header of a new flat array of a known class.
    pub fn initialize_flat_header<M: MacroAssembler>(self, masm: &mut M, array: Gpr, class: LowAddress) {
        masm.load_constant(M::TARGET.scratch[0], self.model.initial_mark(class.0, false).of_special_array().0 as i64);
        self.store_header(masm, array, class.into());
    }

    fn store_header<M: MacroAssembler>(self, masm: &mut M, object: Gpr, class: Operand) {
        masm.store(W64, Self::mark(object), M::TARGET.scratch[0]);
        if let Some(offset) = self.model.class_word_offset() {
            masm.store(W32, Address::at(object, offset as i32), class);
        }
    }
}
