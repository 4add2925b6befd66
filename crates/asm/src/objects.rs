//! Code that touches heap objects: headers, fields, the card barrier and allocation.
//!
//! Every reference load and store in generated code is emitted here. A sequence may clobber the scratch registers, so
//! its inputs are in other registers unless it says otherwise.

use std::mem::offset_of;

use abi::Gpr;
use classfile::BasicType;
use layout::{CLASS_ALIGNMENT, HeaderMode, MarkWord, OBJECT_ALIGNMENT, ObjectModel, ReferenceEncoding};
use vmdata::barrier::{CARD_SHIFT, DIRTY, REGION_SHIFT};
use vmdata::{BarrierState, ClassHead, LowAddress, ThreadHead};

use crate::BinaryOp::{Add, And, ShiftLeft, ShiftRightUnsigned};
use crate::Width::{W8, W32, W64};
use crate::{Address, Condition, Label, MacroAssembler, Operand, Width};

/// The half of a compact mark that holds the class.
const UPPER_HALF: i32 = 4;

/// The choices, made at start, that code for objects depends on.
#[derive(Clone, Copy, Debug)]
pub struct Objects {
    pub model: ObjectModel,
    pub barrier: BarrierState,
}

impl Objects {
    pub fn mark(object: Gpr) -> Address {
        Address::at(object, 0)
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
        if self.model.header_mode() == HeaderMode::Compact {
            masm.load(W32, dst, Self::mark(object).plus(UPPER_HALF));
            masm.binary(And, W32, dst, dst, -(CLASS_ALIGNMENT as i32));
        } else {
            // Classes are in low memory, so the low half of a wide class word is enough.
            masm.load(W32, dst, Self::class_word(object));
        }
    }

    fn class_word(object: Gpr) -> Address {
        Address::at(object, ObjectModel::CLASS_WORD_OFFSET as i32)
    }

    /// Branches if the object's class is `Equal` or `NotEqual` to `class`.
    pub fn branch_on_class<M: MacroAssembler>(
        self,
        masm: &mut M,
        when: Condition,
        object: Gpr,
        class: LowAddress,
        target: Label,
    ) {
        if self.model.header_mode() == HeaderMode::Compact {
            let scratch = M::TARGET.scratch[0];
            self.load_class(masm, scratch, object);
            masm.branch(when, W32, scratch, class, target);
        } else {
            masm.branch(when, W32, Self::class_word(object), class, target);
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

    /// Clobbers nothing but `dst`.
    pub fn load_reference<M: MacroAssembler>(self, masm: &mut M, dst: Gpr, slot: Address) {
        masm.load(self.width_of(BasicType::Reference), dst, slot);
        if let ReferenceEncoding::Narrow { shift: shift @ 1.. } = self.model.references {
            masm.binary(ShiftLeft, W64, dst, dst, i32::from(shift));
        }
    }

    /// Loads a field or element of any type, with those narrower than `int` extended to 32 bits and floating-point
    /// ones as their bits. Clobbers nothing but `dst`.
    pub fn load_field<M: MacroAssembler>(self, masm: &mut M, ty: BasicType, dst: Gpr, slot: Address) {
        match ty {
            BasicType::Reference => self.load_reference(masm, dst, slot),
            BasicType::Byte | BasicType::Short => masm.load_signed(W32, self.width_of(ty), dst, slot),
            _ => masm.load(self.width_of(ty), dst, slot),
        }
    }

    /// Stores a register, or the immediate 0 for null, and leaves the barrier to the caller. `slot` may use the second
    /// scratch register.
    pub fn store_reference<M: MacroAssembler>(self, masm: &mut M, slot: Address, value: impl Into<Operand>) {
        match (self.model.references, value.into()) {
            (ReferenceEncoding::Narrow { shift: shift @ 1.. }, Operand::Register(value)) => {
                let narrow = M::TARGET.scratch[0];
                masm.binary(ShiftRightUnsigned, W64, narrow, value, i32::from(shift));
                masm.store(W32, slot, narrow);
            }
            (_, value) => masm.store(self.width_of(BasicType::Reference), slot, value),
        }
    }

    /// The barrier's test. It leaves the card's number in the first scratch register for [`Self::dirty_card`].
    pub fn branch_if_card_clean<M: MacroAssembler>(self, masm: &mut M, slot: Address, clean: Label) {
        self.branch_on_card(masm, Condition::NotEqual, slot, clean);
    }

    fn branch_on_card<M: MacroAssembler>(self, masm: &mut M, when: Condition, slot: Address, target: Label) {
        let card = M::TARGET.scratch[0];
        masm.load_address(card, slot);
        masm.binary(ShiftRightUnsigned, W64, card, card, CARD_SHIFT as i32);
        masm.branch(when, W8, Address::at(card, self.barrier.cards), i32::from(DIRTY), target);
    }

    /// The barrier's slow path.
    pub fn dirty_card<M: MacroAssembler>(self, masm: &mut M) {
        let card = M::TARGET.scratch[0];
        masm.store(W8, Address::at(card, self.barrier.cards), i32::from(DIRTY));
        masm.binary(ShiftRightUnsigned, W64, card, card, (REGION_SHIFT - CARD_SHIFT) as i32);
        masm.store(W8, Address::at(card, self.barrier.summary), i32::from(DIRTY));
    }

    /// The whole barrier, in line.
    pub fn mark_card<M: MacroAssembler>(self, masm: &mut M, slot: Address) {
        let done = masm.new_label();
        self.branch_on_card(masm, Condition::Equal, slot, done);
        self.dirty_card(masm);
        masm.bind(done);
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
        if self.model.header_mode() != HeaderMode::Compact {
            masm.store(W32, Self::class_word(object), class);
        }
    }
}
