//! The transitions between Java code and Rust: the call stub, the runtime-call stubs, and the entries that methods
//! start with.
//!
//! A runtime call starts with a store fence, so the runtime may publish an object that generated code has just made.

use std::mem::offset_of;

use abi::frame::CALL_STUB_EXIT_FP;
use abi::shuffle::Move;
use abi::{Gpr, HOST, Location, WORD};
use asm::Precision::Double;
use asm::Width::{W32, W64};
use asm::entries::emit_move;
use asm::{Address, BinaryOp, Fence, Label, MacroAssembler};
use vmdata::{Counter, EntryKind, MethodHead, RuntimeCall, RuntimeFunction, ThreadHead};

use crate::continuations::{self, ContinuationStubs};
use crate::registers::*;
use crate::{CallResult, Config};

const EXIT_FP: Address = thread(offset_of!(ThreadHead, exit_fp));
const RESUME_PC: Address = thread(offset_of!(ThreadHead, resume.pc));

pub struct Stubs {
    /// Indexed by `RuntimeCall`.
    pub runtime: Vec<Label>,
    pub call: CallStubLabels,
    pub bridge: Label,
    pub prepare_method: Label,
    pub prepare_adapters: [Label; 3],
    pub deoptimize_on_return: Label,
    pub thaw: [Label; 2],
    pub return_barrier: Label,
    pub continuations: ContinuationStubs,
}

pub struct CallStubLabels {
    pub entry: Label,
    pub returned: Label,
    pub caught: Label,
}

pub fn generate(
    masm: &mut impl MacroAssembler,
    config: &Config,
    function_of: impl Fn(RuntimeCall) -> RuntimeFunction,
) -> Stubs {
    let [brief, saving, whole] =
        [Kept::Nothing, Kept::Scalars, Kept::Vectors].map(|kept| runtime_stub_body(masm, kept));
    let body = |call| match call {
        // A native method's frame has nothing in registers, and returns as soon as it has the answer.
        RuntimeCall::CallNative | RuntimeCall::CallBuiltin | RuntimeCall::FinishNative => brief,
        RuntimeCall::ThawFirstFrames => brief,
        RuntimeCall::PollWithVectors | RuntimeCall::Deoptimize | RuntimeCall::DeoptimizeOnReturn => whole,
        _ => saving,
    };
    let runtime: Vec<Label> =
        RuntimeCall::ALL.iter().map(|&call| runtime_stub(masm, function_of(call), body(call))).collect();
    let stub = |call: RuntimeCall| runtime[call as usize];
    Stubs {
        call: call_stub(masm),
        bridge: bridge(masm, config),
        prepare_method: prepare(masm, stub(RuntimeCall::PrepareMethod), FROM_INTERPRETER),
        prepare_adapters: EntryKind::ALL
            .map(|entry| prepare(masm, stub(RuntimeCall::PrepareAdapters), Address::field(METHOD, entry.offset()))),
        deoptimize_on_return: on_return(masm, stub(RuntimeCall::DeoptimizeOnReturn)),
        return_barrier: on_return(masm, stub(RuntimeCall::ThawFrames)),
        thaw: thaw(masm, stub(RuntimeCall::FinishSuspendedCall)),
        continuations: continuations::generate(masm, stub),
        runtime,
    }
}

/// Counts from the stack pointer, because an instruction may have less room for a negative offset.
fn saved(location: Location) -> Address {
    Address::at(SP, HOST.save_area_bytes() as i32 + HOST.saved_offset(location))
}

/// Carries the function from each stub to their shared body.
const FUNCTION: Gpr = METHOD;

fn runtime_stub(masm: &mut impl MacroAssembler, function: RuntimeFunction, body: Label) -> Label {
    let entry = masm.here();
    masm.enter_frame();
    masm.subtract(SP, HOST.save_area_bytes() as i32);
    masm.store(W64, saved(Location::Gpr(FUNCTION)), FUNCTION);
    masm.load_constant(FUNCTION, function as usize as i64);
    masm.jump(body);
    entry
}

/// What a runtime stub saves and restores. The save area has room for all, but whole vectors are slow to move.
#[derive(Clone, Copy, PartialEq)]
enum Kept {
    /// The call has no arguments either.
    Nothing,
    Scalars,
    Vectors,
}

fn runtime_stub_body(masm: &mut impl MacroAssembler, kept: Kept) -> Label {
    let (entry, resume) = (masm.here(), masm.new_label());
    if kept != Kept::Nothing {
        for &register in HOST.allocatable_gprs.iter().chain(&SCRATCH).filter(|&&register| register != FUNCTION) {
            masm.store(W64, saved(Location::Gpr(register)), register);
        }
        for register in HOST.fprs() {
            match saved(Location::Fpr(register)) {
                place if kept == Kept::Vectors => masm.store_vector(place, register),
                place => masm.store_float(Double, place, register),
            }
        }
        masm.end_vectors();
        for (&native, argument) in HOST.native_argument_gprs[1..].iter().zip(HOST.runtime_arguments) {
            masm.load(W64, native, saved(Location::Gpr(argument)));
        }
    }
    masm.store(W64, EXIT_FP, FP);
    masm.copy(HOST.native_argument_gprs[0], HOST.thread);
    masm.fence(Fence::StoreStore);
    masm.call_to(FUNCTION);
    masm.branch_if_not_zero(W64, RESUME_PC, resume);

    masm.copy(ANSWER, HOST.native_result);
    if kept != Kept::Nothing {
        restore_registers(masm, kept);
    }
    masm.leave_frame();
    masm.return_to_caller();

    masm.bind(resume);
    resume_elsewhere(masm);
    entry
}

fn restore_registers(masm: &mut impl MacroAssembler, kept: Kept) {
    for &register in HOST.allocatable_gprs {
        masm.load(W64, register, saved(Location::Gpr(register)));
    }
    for register in HOST.fprs() {
        match saved(Location::Fpr(register)) {
            place if kept == Kept::Vectors => masm.load_vector(register, place),
            place => masm.load_float(Double, register, place),
        }
    }
}

/// Leaves a runtime stub's frame and enters `stub` from the same call: with its saved registers, or without.
fn thaw(masm: &mut impl MacroAssembler, stub: Label) -> [Label; 2] {
    let with_registers = masm.here();
    restore_registers(masm, Kept::Scalars);
    let without = masm.here();
    masm.leave_frame();
    masm.jump(stub);
    [with_registers, without]
}

fn resume_elsewhere(masm: &mut impl MacroAssembler) {
    let (image, words, copied) = (B, C, masm.new_label());
    masm.load(W64, SP, thread(offset_of!(ThreadHead, resume.sp)));
    masm.load(W64, image, thread(offset_of!(ThreadHead, resume.image)));
    masm.load(W64, words, thread(offset_of!(ThreadHead, resume.image_words)));
    masm.branch_if_zero(W64, words, copied);
    let next = masm.here();
    masm.subtract(words, 1);
    masm.load(W64, D, Address::indexed(image, words, SLOT_SHIFT, 0));
    masm.store(W64, Address::indexed(SP, words, SLOT_SHIFT, 0), D);
    masm.branch_if_not_zero(W64, words, next);
    masm.bind(copied);
    masm.load(W64, FP, thread(offset_of!(ThreadHead, resume.fp)));
    masm.load(W64, RESULT, thread(offset_of!(ThreadHead, resume.result)));
    masm.load(W64, SCRATCH[0], RESUME_PC);
    masm.store(W64, RESUME_PC, 0);
    masm.jump_to(SCRATCH[0]);
}

/// See [`crate::CallStub`].
fn call_stub(masm: &mut impl MacroAssembler) -> CallStubLabels {
    const RESULT_ADDRESS: i32 = CALL_STUB_EXIT_FP - WORD;
    let preserved = || {
        let gprs = HOST.native_preserved_gprs.iter().copied().map(Location::Gpr);
        gprs.chain(HOST.native_preserved_fprs.iter().copied().map(Location::Fpr))
            .zip((0..).step_by(WORD as usize).map(Location::Stack))
    };
    let first_slot = RESULT_ADDRESS - (preserved().count() as i32 + 1) * WORD;
    let kept = in_frame(first_slot + WORD);
    let &[own_thread, method, arguments, result, ..] = HOST.native_argument_gprs else {
        unreachable!("C passes at least four arguments in registers")
    };
    let [source, left] = SCRATCH;

    let entry = masm.here();
    masm.enter_frame();
    masm.add(SP, first_slot & -(HOST.stack_alignment as i32));
    preserved().for_each(|(from, to)| emit_move(masm, Move { from, to }, kept));
    masm.store(W64, in_frame(RESULT_ADDRESS), result);
    masm.copy(HOST.thread, own_thread);
    masm.copy(METHOD, method);
    masm.copy(source, arguments);
    masm.load(W64, A, EXIT_FP);
    masm.store(W64, in_frame(CALL_STUB_EXIT_FP), A);

    let (slot, copied) = (B, masm.new_label());
    masm.load(W32, left, Address::field(METHOD, offset_of!(MethodHead, argument_slots)));
    masm.binary(BinaryOp::ShiftLeft, W64, A, left, i32::from(SLOT_SHIFT));
    masm.add(A, HOST.stack_alignment as i32 - 1);
    masm.binary(BinaryOp::And, W64, A, A, -(HOST.stack_alignment as i32));
    masm.subtract(SP, A);
    masm.load_address(ARGUMENTS, in_frame(first_slot));
    masm.copy(slot, ARGUMENTS);
    masm.branch_if_zero(W32, left, copied);
    let next = masm.here();
    masm.load(W64, A, Address::at(source, 0));
    masm.store(W64, Address::at(slot, 0), A);
    masm.add(source, WORD);
    masm.subtract(slot, WORD);
    masm.subtract(left, 1);
    masm.branch_if_not_zero(W32, left, next);
    masm.bind(copied);
    masm.call_to(FROM_INTERPRETER);

    let returned = masm.here();
    masm.load(W64, B, in_frame(RESULT_ADDRESS));
    masm.store(W64, Address::field(B, offset_of!(CallResult, integer)), RESULT);
    masm.store_float(Double, Address::field(B, offset_of!(CallResult, float_bits)), FLOAT_RESULT);
    masm.load_constant(RESULT, 0);

    let caught = masm.here();
    masm.load(W64, B, in_frame(CALL_STUB_EXIT_FP));
    masm.store(W64, EXIT_FP, B);
    masm.copy(HOST.native_result, RESULT);
    preserved().for_each(|(to, from)| emit_move(masm, Move { from, to }, kept));
    masm.leave_frame();
    masm.return_to_caller();
    CallStubLabels { entry, returned, caught }
}

fn bridge(masm: &mut impl MacroAssembler, config: &Config) -> Label {
    let entry = masm.here();
    masm.count(config.counters, Counter::Bridge);
    masm.load(W32, METHOD, Address::field(METHOD, offset_of!(MethodHead, bridge_target)));
    masm.jump_to(FROM_INTERPRETER);
    entry
}

/// Has the runtime fill `word`, and goes on through it with the arguments untouched.
fn prepare(masm: &mut impl MacroAssembler, stub: Label, word: Address) -> Label {
    let entry = masm.here();
    masm.enter_frame();
    masm.copy(HOST.runtime_arguments[0], METHOD);
    masm.call_label(stub);
    masm.leave_frame();
    masm.jump_to(word);
    entry
}

/// A return address that turns the return into a call of `stub` from the same place.
fn on_return(masm: &mut impl MacroAssembler, stub: Label) -> Label {
    let entry = masm.here();
    masm.load_label(SCRATCH[1], entry);
    masm.set_return_address(SCRATCH[1]);
    masm.jump(stub);
    entry
}
