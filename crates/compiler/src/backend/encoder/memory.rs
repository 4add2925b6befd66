//! Loads and stores of primitives, allocation, subtype checks and interface dispatch.

use std::mem::offset_of;

use asm::Width::{W32, W64};
use asm::classes::{Supertype, check_subtype, probe_first_entry, probe_selector_table};
use asm::{Address, MacroAssembler, Objects, Operand};
use layout::OBJECT_ALIGNMENT;
use vmdata::{LowAddress, MethodHead, RuntimeCall};

use super::{Encoder, SECOND_SCRATCH, precision_of};
use crate::backend::cpu::LOOKUP_TEMPORARY;
use crate::backend::program::Inst;
use crate::ir::{Elements, Storage, Type};

impl<'a> Encoder<'a> {
    pub(super) fn load(&mut self, inst: &Inst, storage: Storage) {
        let (address, width) = inst.memory();
        match storage {
            Storage::F32 | Storage::F64 => {
                self.masm.load_float(precision_of(Type::of(storage)), inst.fpr_output(), address)
            }
            Storage::I8 | Storage::I16 => self.masm.load_signed(W32, width, inst.gpr_output(), address),
            _ => self.masm.load(width, inst.gpr_output(), address),
        }
    }

    pub fn store_plainly(&mut self, inst: &Inst, storage: Storage) {
        let (address, width) = inst.memory();
        match (inst.immediate(1), storage) {
            (Some(immediate), _) => self.masm.store(width, address, immediate),
            (None, Storage::F32 | Storage::F64) => {
                self.masm.store_float(precision_of(Type::of(storage)), address, inst.fpr(1))
            }
            _ => self.masm.store(width, address, inst.gpr(1)),
        }
    }

    pub(super) fn allocate(&mut self, inst: &'a Inst, class: LowAddress, size: u32, is_value: bool) {
        let (dst, objects) = (inst.gpr_output(), self.machine.objects);
        let fast = |e: &mut Self, full| {
            Objects::allocate(&mut e.masm, dst, size as i32, full);
            objects.initialize_known_header(&mut e.masm, dst, class, is_value);
        };
        let retry = self.masm.here();
        self.with_slow_path(fast, move |e| {
            e.extend_tlab(retry);
            e.masm.load(W64, abi::HOST.runtime_arguments[0], class);
            e.call_runtime_with_operands(inst, RuntimeCall::NewInstance);
        });
    }

    pub(super) fn allocate_array(&mut self, inst: &'a Inst, elements: Elements) {
        let (dst, objects, length) = (inst.gpr_output(), self.machine.objects, inst.gpr_or_immediate(1));
        let fast = |e: &mut Self, full| {
            // Read as unsigned, a negative length is too large for any buffer.
            let (start, bytes_each) = match elements {
                Elements::Of(ty) => (objects.model.array_base(ty), objects.model.size_of(ty)),
                Elements::Flat(flat) => (flat.start.into(), flat.bytes_each.into()),
            };
            let size_for = |length: i32| u64::from(start) + u64::from(length as u32) * u64::from(bytes_each);
            let known = inst.immediate(1).map(|length| size_for(length).next_multiple_of(OBJECT_ALIGNMENT as u64));
            let size: Operand =
                known.and_then(|size| i32::try_from(size).ok()).map(Operand::Immediate).unwrap_or_else(|| {
                    let (size, shift) = (SECOND_SCRATCH, bytes_each.trailing_zeros().min(3));
                    e.masm.load(W32, size, length);
                    if bytes_each >> shift != 1 {
                        e.masm.binary(asm::BinaryOp::Mul, W64, size, size, (bytes_each >> shift) as i32);
                    }
                    e.masm.load_address(size, Address::table(start + OBJECT_ALIGNMENT as u32 - 1, size, shift as u8));
                    e.masm.binary(asm::BinaryOp::And, W64, size, size, -(OBJECT_ALIGNMENT as i32));
                    size.into()
                });
            Objects::allocate(&mut e.masm, dst, size, full);
            match (inst.immediate(0).map(|class| LowAddress(class as u32)), elements) {
                (Some(class), Elements::Of(_)) => objects.initialize_known_header(&mut e.masm, dst, class, false),
                (Some(class), Elements::Flat(_)) => objects.initialize_flat_header(&mut e.masm, dst, class),
                (None, _) => objects.initialize_header(&mut e.masm, dst, inst.gpr(0)),
            }
            e.masm.store(W32, objects.array_length(dst), length);
        };
        let retry = self.masm.here();
        self.with_slow_path(fast, move |e| {
            e.extend_tlab(retry);
            e.call_runtime_with_operands(inst, RuntimeCall::NewArray);
        });
    }

    pub(super) fn is_subtype(&mut self, inst: &'a Inst, selector: u32) {
        if selector != 0 {
            return self.look_up(inst, (selector as i32).into(), RuntimeCall::IsSubtype);
        }
        let (dst, no) = (inst.gpr_output(), self.masm.new_label());
        let supertype = Supertype::InRegister { class: inst.gpr(1), temporary: LOOKUP_TEMPORARY };
        let done = self.masm.new_label();
        let fast = |e: &mut Self, miss| {
            check_subtype(&mut e.masm, inst.gpr(0), supertype, dst, no, miss);
            e.masm.load_constant(dst, 1);
        };
        self.with_slow_path(fast, |e| e.call_leaf_runtime(inst, RuntimeCall::IsSubtype));
        self.masm.bind(done);
        self.out_of_line(move |e| {
            e.masm.bind(no);
            e.masm.load_constant(dst, 0);
            e.masm.jump(done);
        });
    }

    pub(super) fn lookup_selector(&mut self, inst: &'a Inst, selector: u32) {
        let mut key = Operand::Immediate(selector as i32);
        if selector == 0 {
            self.masm.load(W32, LOOKUP_TEMPORARY, Address::field(inst.gpr(1), offset_of!(MethodHead, selector)));
            key = LOOKUP_TEMPORARY.into();
        }
        self.look_up(inst, key, RuntimeCall::SelectInterfaceMethod);
    }

    /// The answer from the selector table of the first operand, or else from the runtime.
    fn look_up(&mut self, inst: &'a Inst, selector: Operand, call: RuntimeCall) {
        let (dst, class) = (inst.gpr_output(), inst.gpr(0));
        let probe = move |e: &mut Self, miss| probe_selector_table(&mut e.masm, dst, class, selector, miss);
        self.with_slow_path(
            |e, other| probe_first_entry(&mut e.masm, dst, class, selector, other),
            move |e| e.with_slow_path(probe, move |e| e.call_leaf_runtime(inst, call)),
        );
    }
}
