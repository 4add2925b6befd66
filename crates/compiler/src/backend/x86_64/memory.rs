//! Loads, stores and their barrier, atomic operations, allocation, and questions to classes.

use std::mem::offset_of;

use abi::Gpr;
use abi::x86_64::RAX;
use asm::Width::{W32, W64};
use asm::classes::{Supertype, check_subtype, probe_first_entry, probe_selector_table};
use asm::x86_64::{Alu, Shift};
use asm::{Address, MacroAssembler, Objects, Operand};
use layout::{OBJECT_ALIGNMENT, ReferenceEncoding};
use vmdata::{LowAddress, MethodHead, RuntimeCall};

use super::arithmetic::alu_of;
use super::select::LOOKUP_TEMPORARY;
use super::{Encoder, SECOND_SCRATCH, precision_of};
use crate::backend::program::{Form, Inst};
use crate::ir::{AtomicOp, Elements, Storage, Type};

impl<'a> Encoder<'a> {
    pub(super) fn load(&mut self, inst: &Inst, storage: Storage) {
        let (address, width) = inst.memory();
        match storage {
            Storage::F32 | Storage::F64 => {
                self.masm.movs_load(precision_of(Type::of(storage)), inst.fpr_output(), address)
            }
            Storage::I8 | Storage::I16 => self.masm.movsx(W32, width, inst.gpr_output(), address),
            Storage::Ref => self.machine.objects.load_reference(&mut self.masm, inst.gpr_output(), address),
            _ => self.masm.load(width, inst.gpr_output(), address),
        }
    }

    pub(super) fn store(&mut self, inst: &Inst, storage: Storage, has_barrier: bool) {
        let (address, width) = inst.memory();
        match (inst.form, inst.immediate(1), storage) {
            (Form::Update(op), Some(immediate), _) => self.masm.alu_imm(alu_of(op), width, address, immediate),
            (Form::Update(op), None, _) => self.masm.alu_store(alu_of(op), width, address, inst.gpr(1)),
            (_, Some(immediate), _) => self.masm.mov_store_imm(width, address, immediate),
            (_, None, Storage::F32 | Storage::F64) => {
                self.masm.movs_store(precision_of(Type::of(storage)), address, inst.fpr(1))
            }
            (_, None, Storage::Ref) => {
                self.machine.objects.store_reference(&mut self.masm, address, inst.gpr(1));
                if has_barrier {
                    self.mark_card(address);
                }
            }
            _ => self.masm.mov_store(width, address, inst.gpr(1)),
        }
    }

    fn mark_card(&mut self, slot: Address) {
        let objects = self.machine.objects;
        self.with_slow_path(
            |e, clean| objects.branch_if_card_clean(&mut e.masm, slot, clean),
            move |e| objects.dirty_card(&mut e.masm),
        );
    }

    pub(super) fn atomic(&mut self, inst: &Inst, op: AtomicOp, storage: Storage) {
        let ((address, width), dst, new) = (inst.memory(), inst.gpr_output(), SECOND_SCRATCH);
        let recode = |encoder: &mut Self, direction: Shift, register: Gpr| {
            if let (Storage::Ref, ReferenceEncoding::Narrow { shift: shift @ 1.. }) =
                (storage, encoder.machine.objects.model.references)
            {
                encoder.masm.shift_imm(direction, W64, register, shift);
            }
        };
        self.masm.copy(new, inst.gpr(inst.operands.len() - 1));
        recode(self, Shift::Shr, new);
        let old = match op {
            AtomicOp::CompareExchange => {
                recode(self, Shift::Shr, RAX);
                self.masm.lock_cmpxchg(width, address, new);
                RAX
            }
            AtomicOp::Exchange => {
                self.masm.xchg(width, address, new);
                new
            }
            AtomicOp::Add => {
                self.masm.lock_xadd(width, address, new);
                new
            }
        };
        if storage == Storage::Ref {
            self.mark_card(address);
        }
        self.masm.load(width, dst, old);
        recode(self, Shift::Shl, dst);
    }

    pub(super) fn allocate(&mut self, inst: &'a Inst, class: LowAddress, size: u32, is_value: bool) {
        let (dst, objects) = (inst.gpr_output(), self.machine.objects);
        let fast = |e: &mut Self, full| {
            Objects::allocate(&mut e.masm, dst, size as i32, full);
            objects.initialize_known_header(&mut e.masm, dst, class, is_value);
        };
        self.with_slow_path(fast, move |e| {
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
                    e.masm.lea(W64, size, Address::table(start + OBJECT_ALIGNMENT as u32 - 1, size, shift as u8));
                    e.masm.alu_imm(Alu::And, W64, size, -(OBJECT_ALIGNMENT as i32));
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
        self.with_slow_path(fast, |e| e.call_runtime_with_operands(inst, RuntimeCall::NewArray));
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
            e.masm.mov_imm(dst, 1);
        };
        self.with_slow_path(fast, |e| e.call_leaf_runtime(inst, RuntimeCall::IsSubtype));
        self.masm.bind(done);
        self.out_of_line(move |e| {
            e.masm.bind(no);
            e.masm.mov_imm(dst, 0);
            e.masm.jmp(done);
        });
    }

    pub(super) fn lookup_selector(&mut self, inst: &'a Inst, selector: u32) {
        let mut key = Operand::Immediate(selector as i32);
        if selector == 0 {
            self.masm.mov(W32, LOOKUP_TEMPORARY, Address::field(inst.gpr(1), offset_of!(MethodHead, selector)));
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
