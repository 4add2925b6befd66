//! How compiled code is entered and left: argument shuffles, unpacking, stack extension and its repair.

use std::mem::offset_of;

use abi::code_metadata::Entries;
use abi::frame::SP_INC;
use abi::shuffle::{FieldLoad, Move, Shuffle, Unpack};
use abi::{Location, Plan};
use classfile::BasicType;
use vmdata::{Counter, Counters, EntryKind, InlineCache, LowAddress, Shape, ThreadHead};

use crate::Precision::{Double, Single};
use crate::Width::{W32, W64};
use crate::{Address, Condition, Label, MacroAssembler, Objects, barriers};

/// A stack extension up to this size needs no check of its own: it fits well within the room beneath the stack limit,
/// and the prologue's check follows.
pub const UNCHECKED_STACK_BYTES: u32 = 2048;

/// Copies a whole word. `Location::Stack(0)` lies at `stack`. Between stack slots it clobbers the second scratch register.
pub fn emit_move<M: MacroAssembler>(masm: &mut M, Move { from, to }: Move, stack: Address) {
    let slot = |offset: u32| stack.plus(offset as i32);
    match (from, to) {
        (Location::Gpr(from), Location::Gpr(to)) => masm.copy(to, from),
        (Location::Gpr(from), Location::Fpr(to)) => masm.bits_to_float(Double, to, from),
        (Location::Gpr(from), Location::Stack(to)) => masm.store(W64, slot(to), from),
        (Location::Fpr(from), Location::Gpr(to)) => masm.float_to_bits(Double, to, from),
        (Location::Fpr(from), Location::Fpr(to)) => masm.copy_float(to, from),
        (Location::Fpr(from), Location::Stack(to)) => masm.store_float(Double, slot(to), from),
        (Location::Stack(from), Location::Gpr(to)) => masm.load(W64, to, slot(from)),
        (Location::Stack(from), Location::Fpr(to)) => masm.load_float(Double, to, slot(from)),
        (Location::Stack(from), Location::Stack(to)) => {
            masm.load(W64, M::TARGET.scratch[1], slot(from));
            masm.store(W64, slot(to), M::TARGET.scratch[1]);
        }
    }
}

/// `Location::Stack(0)` lies at `stack`. Clobbers the scratch registers.
pub fn emit_unpack<M: MacroAssembler>(masm: &mut M, objects: Objects, step: &Unpack, stack: Address) {
    let [base, carrier] = M::TARGET.scratch;
    let object = match step.word {
        Location::Gpr(register) => register,
        word => {
            emit_move(masm, Move { from: word, to: Location::Gpr(base) }, stack);
            base
        }
    };
    let null = masm.new_label();
    if step.nullable {
        masm.branch_if_zero(W64, object, null);
    }
    for &FieldLoad { offset, ty, to } in &step.fields {
        let field = Address::at(object, offset as i32);
        match to {
            Location::Gpr(register) => barriers::load_field(masm, objects, ty, register, field),
            Location::Fpr(register) => {
                masm.load_float(if ty == BasicType::Float { Single } else { Double }, register, field)
            }
            Location::Stack(_) => {
                barriers::load_field(masm, objects, ty, carrier, field);
                emit_move(masm, Move { from: Location::Gpr(carrier), to }, stack);
            }
        }
    }
    let mut references = step.fields.iter().filter(|field| field.ty == BasicType::Reference).peekable();
    if !step.nullable || references.peek().is_none() {
        return masm.bind(null);
    }
    let done = masm.new_label();
    masm.jump(done);
    masm.bind(null);
    for field in references {
        emit_move(masm, Move { from: Location::Gpr(object), to: field.to }, stack);
    }
    masm.bind(done);
}

/// What entries need to know of the VM.
#[derive(Clone, Copy, Debug)]
pub struct Surroundings {
    pub objects: Objects,
    pub counters: Counters,
    /// The stub of that runtime call.
    pub throw_stack_overflow: LowAddress,
    /// Where a checked entry goes with a receiver of another class.
    pub inline_cache_miss: LowAddress,
}

/// Branches unless the receiver has the class of the inline cache that called. Clobbers the first scratch register.
pub fn check_cached_class<M: MacroAssembler>(masm: &mut M, objects: Objects, miss: Label) {
    let (class, cache) = (M::TARGET.scratch[0], M::TARGET.entry_temporary);
    objects.load_class(masm, class, M::TARGET.argument_gprs[0]);
    masm.branch(Condition::NotEqual, W32, class, Address::field(cache, offset_of!(InlineCache, class)), miss);
}

/// Emits the entries of a compiled method.
///
/// Each reaches the end of this code with the arguments in the normal convention, the method register intact, the frame
/// record built, `sp_inc` stored if the plan needs it, and the stack pointer `frame_bytes` below the frame pointer.
/// Without `frame_bytes`, which needs a plan that does not extend the stack, no frame is built.
/// The method's own stack check comes next.
pub fn emit_entries<M: MacroAssembler>(
    masm: &mut M,
    vm: &Surroundings,
    shape: &Shape,
    plan: &Plan,
    frame_bytes: Option<u32>,
) -> Entries {
    let target = M::TARGET;
    let counters = if shape.has_values() { vm.counters } else { Counters::default() };
    let (normal, body) = (masm.new_label(), masm.new_label());
    let build_frame = |masm: &mut M, extension: u32| {
        let Some(frame_bytes) = frame_bytes else { return };
        masm.enter_frame();
        masm.subtract(target.stack_pointer, frame_bytes as i32);
        if plan.extends_stack() {
            masm.store(W64, Address::at(target.frame_pointer, SP_INC), extension as i32);
        }
    };

    let (mut offsets, mut checked) = ([0; 3], None);
    for entry in plan.distinct_entries() {
        masm.align_code();
        if shape.is_dispatched && entry == plan.shared_entry(EntryKind::ReceiverOnly) {
            // The jump for a miss comes first, where it takes the place of padding that the verified entry would need.
            let miss = masm.here();
            masm.jump_to(vm.inline_cache_miss);
            checked = Some(masm.offset());
            masm.count(counters, Counter::ClassCheckingEntry);
            check_cached_class(masm, vm.objects, miss);
            masm.align_code();
        }
        offsets[entry as usize] = masm.offset();
        masm.count(counters, Counter::of_entry(entry));
        if entry == EntryKind::Normal {
            break;
        }
        let extension = plan.convention(entry).extension;
        if extension > UNCHECKED_STACK_BYTES {
            check_room(masm, extension, vm.throw_stack_overflow);
        }
        if extension != 0 {
            masm.count(counters, Counter::StackExtension);
            masm.extend_stack(extension);
        }
        let stack = Address::at(target.stack_pointer, target.pushed_return_address_bytes as i32);
        let shuffle = Shuffle::to_normal(shape, plan, entry, target);
        shuffle.moves.iter().for_each(|&step| emit_move(masm, step, stack));
        shuffle.unpacks.iter().for_each(|step| emit_unpack(masm, vm.objects, step, stack));
        if extension == 0 {
            masm.jump(normal);
        } else {
            build_frame(masm, extension);
            masm.jump(body);
        }
    }
    masm.bind(normal);
    build_frame(masm, 0);
    masm.bind(body);
    Entries { verified: EntryKind::ALL.map(|entry| offsets[plan.shared_entry(entry) as usize]), checked }
}

fn check_room<M: MacroAssembler>(masm: &mut M, bytes: u32, throw_stack_overflow: LowAddress) {
    let (lowest, enough) = (M::TARGET.scratch[0], masm.new_label());
    masm.load_address(lowest, Address::at(M::TARGET.stack_pointer, -(bytes as i32)));
    masm.branch(Condition::Above, W64, lowest, M::thread_field(offset_of!(ThreadHead, stack_limit)), enough);
    masm.jump_to(throw_stack_overflow);
    masm.bind(enough);
}

/// Drops a compiled frame, repairs the stack if `extends_stack`, and returns. Clobbers the scratch registers.
pub fn emit_return<M: MacroAssembler>(masm: &mut M, extends_stack: bool) {
    let sp_inc = M::TARGET.scratch[0];
    if extends_stack {
        masm.load(W64, sp_inc, Address::at(M::TARGET.frame_pointer, SP_INC));
    }
    masm.leave_frame();
    if extends_stack {
        masm.add(M::TARGET.stack_pointer, sp_inc);
    }
    masm.return_to_caller();
}
