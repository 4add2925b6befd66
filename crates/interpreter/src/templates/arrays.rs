//! Array elements, lengths and allocation.

use std::mem::offset_of;

use abi::Gpr;
use asm::BinaryOp::{And, ShiftLeft};
use asm::Condition::{AboveOrEqual, Less, NotEqual};
use asm::Width::{W8, W32, W64};
use asm::{Address, Fence, MacroAssembler, Objects, Operand, barriers};
use classfile::BasicType;
use vmdata::frame::SLOT_SIZE;
use vmdata::site::{ElementSite, NewSite};
use vmdata::{ClassHead, RuntimeCall};

use super::slots_of;
use crate::generator::Generator;
use crate::registers::*;

const ARRAY: Gpr = METHOD;
const INDEX: Gpr = ARGUMENTS;

/// The low bits of `newarray`'s operand happen to be the logarithm of the element's size.
const NEWARRAY_SIZE_BITS: i32 = 3;

impl Generator {
    /// Checks the array and the index, above which lie `depth` slots, and keeps them in [`ARRAY`] and [`INDEX`].
    fn checked_element(&mut self, ty: BasicType, depth: i32) -> Address {
        let out_of_bounds = self.throwing(RuntimeCall::ThrowIndexOutOfBounds, &[INDEX, B]);
        self.load_non_null(ARRAY, operand(depth + 1));
        self.masm.load(W32, INDEX, operand(depth));
        self.masm.load(W32, B, self.objects.array_length(ARRAY));
        self.masm.branch(AboveOrEqual, W32, INDEX, B, out_of_bounds);
        self.objects.array_element(ty, ARRAY, INDEX)
    }

    pub(super) fn load_element(&mut self, ty: BasicType) {
        let element = self.checked_element(ty, 0);
        if ty == BasicType::Reference {
            self.divert_special_array(|g| {
                g.call_runtime(RuntimeCall::LoadElement, &[ARRAY, INDEX]);
                g.load_site_bias();

                g.replace(2, 1, ANSWER);
            });
        }
        barriers::load_field(&mut self.masm, self.objects, ty, A, element);
        self.replace(2, slots_of(ty), A);
    }

    /// Goes on if [`ARRAY`] holds plain references. The runtime profiles the others, and may
    /// switch the frame to a copy of its method.
    fn divert_special_array(&mut self, access: fn(&mut Generator)) {
        if self.config.preview {
            let special = self.out_of_line(access);
            Objects::branch_if_special_array(&mut self.masm, ARRAY, special);
            if self.config.profiling {
                self.masm.store(W8, own_site(offset_of!(ElementSite, classes)), 1);
            }
        }
    }

    pub(super) fn store_primitive_element(&mut self, ty: BasicType) {
        let element = self.checked_element(ty, slots_of(ty));
        self.masm.load(W64, A, operand(slots_of(ty) - 1));
        if ty == BasicType::Byte {
            let bytes = self.masm.new_label();
            self.objects.load_class(&mut self.masm, B, ARRAY);
            let element_type = Address::field(B, ClassHead::ARRAY_ELEMENT_OFFSET);
            self.masm.branch(NotEqual, W8, element_type, BasicType::Boolean as i32, bytes);
            self.normalize(BasicType::Boolean, A);
            self.masm.bind(bytes);
        }
        self.store_value(ty, element, A);
        self.next(-2 - slots_of(ty));
    }

    pub(super) fn store_reference_element(&mut self) {
        let element = self.checked_element(BasicType::Reference, 1);
        let (null, wrong_class) = (self.masm.new_label(), self.throwing(RuntimeCall::ThrowArrayStore, &[A]));
        self.masm.load(W64, A, operand(0));
        self.divert_special_array(|g| {
            g.call_runtime(RuntimeCall::StoreElement, &[ARRAY, INDEX, A]);
            g.load_site_bias();

            g.next(-3);
        });
        self.masm.branch_if_zero(W64, A, null);
        self.objects.load_class(&mut self.masm, B, A);
        self.objects.load_class(&mut self.masm, C, ARRAY);
        self.masm.load(W32, C, Address::field(C, offset_of!(ClassHead, component)));
        self.check_subtype(wrong_class);
        self.store_value(BasicType::Reference, element, A);
        self.next(-3);

        self.masm.bind(null);
        barriers::store(self, element, 0);
        self.next(-3);
    }

    pub(super) fn array_length(&mut self) {
        self.load_non_null(ARRAY, operand(0));
        self.masm.load(W32, A, self.objects.array_length(ARRAY));
        self.replace(1, 1, A);
    }

    pub(super) fn new_primitive_array(&mut self) {
        self.masm.load(W8, B, bytecode(1));
        self.masm.binary(And, W32, B, B, NEWARRAY_SIZE_BITS);
        self.new_array(B.into());
    }

    pub(super) fn new_reference_array(&mut self) {
        self.new_array(i32::from(self.objects.width_of(BasicType::Reference).log2_bytes()).into());
    }

    fn new_array(&mut self, element_shift: Operand) {
        let (class, length, size) = (C, D, E);
        self.load_site_class(class, offset_of!(NewSite, class));
        let slow = self.out_of_line(move |g| {
            g.call_runtime(RuntimeCall::NewArray, &[class, length]);
            g.replace(1, 1, ANSWER);
        });
        self.masm.load(W32, length, operand(0));
        if self.config.preview {
            let of_values = self.out_of_line(move |g| {
                g.call_runtime(RuntimeCall::NewValueArray, &[class, length]);
                g.replace(1, 1, ANSWER);
            });
            self.masm.branch_if_not_zero(W8, resolved(offset_of!(NewSite, needs_runtime)), of_values);
        }
        self.masm.branch(Less, W32, length, 0, slow);
        self.masm.binary(ShiftLeft, W64, size, length, element_shift);
        self.objects.array_size(&mut self.masm, size, size);
        Objects::allocate(&mut self.masm, A, size, slow);
        self.objects.initialize_header(&mut self.masm, A, class);
        self.masm.store(W32, self.objects.array_length(A), length);
        self.masm.fence(Fence::StoreStore);
        self.replace(1, 1, A);
    }

    pub(super) fn new_multi_array(&mut self) {
        let (class, dimensions, first_length) = (B, C, D);
        self.load_site_class(class, offset_of!(NewSite, class));
        self.masm.load(W8, dimensions, bytecode(3));
        self.masm.load_address(first_length, Address::indexed(TOP, dimensions, SLOT_SHIFT, -SLOT_SIZE));
        self.call_runtime(RuntimeCall::NewMultiArray, &[class, dimensions, first_length]);
        self.masm.copy(TOP, first_length);
        self.replace(1, 1, ANSWER);
    }
}
