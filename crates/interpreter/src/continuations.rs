//! The stubs that start a continuation, bring its frames back, and end it.
//!
//! The runtime call of `enterSpecial` does not return: it resumes here, on its stub's frame record. So no frame of Rust
//! lies between a continuation and its carrier, and leaving it is a plain return from `enterSpecial`. The *base* frame
//! that is built on that record is a call stub's to a stack walk.

use abi::HOST;
use abi::frame::{CALL_STUB_EXIT_FP, CONTINUATION_BASE_FP, CONTINUATION_BASE_SP};
use asm::Width::W64;
use asm::{Address, Label, MacroAssembler};
use vmdata::{RuntimeCall, frame};

use crate::registers::*;

pub struct ContinuationStubs {
    pub start: Label,
    pub resume: Label,
    pub returned: Label,
    pub caught: Label,
}

pub fn generate(masm: &mut impl MacroAssembler, stub: impl Fn(RuntimeCall) -> Label) -> ContinuationStubs {
    // The stack pointer goes beneath the frames' place first, so that the runtime can write them where they belong.
    let resume = build_base(masm);
    masm.copy(SP, RESULT);
    masm.call_label(stub(RuntimeCall::ThawFirstFrames));
    masm.trap();

    let start = build_base(masm);
    masm.copy(METHOD, RESULT);
    masm.load(W64, ARGUMENTS, Address::at(SCRATCH[0], frame::CALLER_FP));
    masm.add(ARGUMENTS, frame::slot(0));
    masm.call_to(FROM_INTERPRETER);

    let returned = masm.here();
    masm.load_constant(RESULT, 0);
    let caught = masm.here();
    masm.copy(HOST.runtime_arguments[0], RESULT);
    masm.load(W64, FP, in_frame(CALL_STUB_EXIT_FP));
    masm.leave_frame();
    masm.jump(stub(RuntimeCall::EndContinuation));
    ContinuationStubs { start, resume, returned, caught }
}

/// Leaves the address of the runtime stub's record in the first scratch register.
fn build_base(masm: &mut impl MacroAssembler) -> Label {
    let entry = masm.here();
    masm.load_label(SCRATCH[1], entry);
    masm.set_return_address(SCRATCH[1]);
    masm.enter_frame();
    masm.load(W64, SCRATCH[0], in_frame(frame::CALLER_FP));
    masm.subtract(SP, CONTINUATION_BASE_FP - CONTINUATION_BASE_SP);
    masm.store(W64, in_frame(CALL_STUB_EXIT_FP), SCRATCH[0]);
    entry
}
