//! Calls of Java methods, of the runtime and of C functions, and the checks whose slow path is a call.

use std::mem::offset_of;

use abi::{Gpr, HOST};
use asm::Width::{W32, W64};
use asm::{Address, Condition, HostAssembler, Label, MacroAssembler};
use vmdata::{InlineCache, LowAddress, MethodHead, RuntimeCall, ThreadHead, value_word};

use super::{Encoder, SCRATCH};
use crate::backend::program::Inst;
use crate::backend::select::width_of;
use crate::ir::{CallId, CallResult, Op, Resume};

const LIMIT: Address = Address::field(HOST.thread, offset_of!(ThreadHead, limit));

impl<'a> Encoder<'a> {
    fn record(&mut self, inst: &Inst, landing_pad: Option<Label>) {
        self.safepoints.record(self.graph, self.frame, inst, self.masm.offset(), landing_pad);
    }

    fn call_stub(&mut self, call: RuntimeCall, record: impl FnOnce(&mut Self)) {
        if self.is_frameless {
            self.build_frame();
        }
        self.masm.call_to(self.machine.runtime_stubs[call as usize]);
        record(self);
        if self.is_frameless && call != RuntimeCall::Deoptimize {
            self.masm.leave_frame();
        }
    }

    /// Goes to `retry` if more of the TLAB could be zeroed.
    pub(super) fn extend_tlab(&mut self, retry: Label) {
        if self.is_frameless {
            self.masm.enter_frame();
        }
        self.masm.call_to(self.machine.extend_tlab);
        if self.is_frameless {
            self.masm.leave_frame();
        }
        self.masm.branch_if_not_zero(W64, SCRATCH, retry);
    }

    /// Its arguments are in place.
    pub(super) fn call_runtime(&mut self, inst: &Inst, call: RuntimeCall) {
        self.call_stub(call, |encoder| encoder.record(inst, None));
    }

    /// Passes the instruction's operands, and makes the answer its result.
    pub(super) fn call_runtime_with_operands(&mut self, inst: &Inst, call: RuntimeCall) {
        self.pass_operands(inst);
        self.call_runtime(inst, call);
        self.take_answer(inst);
    }

    /// The same from an instruction that is no safepoint.
    pub(super) fn call_leaf_runtime(&mut self, inst: &Inst, call: RuntimeCall) {
        self.pass_operands(inst);
        self.call_stub(call, |_| {});
        self.take_answer(inst);
    }

    fn pass_operands(&mut self, inst: &Inst) {
        for (operand, register) in (0..inst.operands.len()).zip(HOST.runtime_arguments) {
            self.load_operand(W64, register, inst, operand);
        }
    }

    fn take_answer(&mut self, inst: &Inst) {
        if !inst.outputs.is_empty() {
            self.masm.load(width_of(self.graph[inst.node].ty), inst.gpr_output(), HOST.runtime_answer());
        }
    }

    pub(super) fn call_java(&mut self, inst: &'a Inst, call: CallId) {
        let (graph, block) = (self.graph, self.block);
        let is_caught =
            matches!(&self.program.blocks[block][..], [.., last, end] if end.op == Op::Catch && last.node == inst.node);
        let landing_pad = is_caught.then(|| self.label(graph[block].successors[1]));
        let mut entry = graph[call].entry.offset();
        if graph[call].is_cached {
            // The load is part of the call, so that no safepoint comes between it and the check.
            self.masm.load(W32, HOST.entry_temporary, HOST.method);
            self.masm.load(W32, HOST.method, Address::field(HOST.method, offset_of!(InlineCache, method)));
            entry = offset_of!(MethodHead, checked_entry);
        }
        self.masm.call_to(Address::field(HOST.method, entry));
        self.record(inst, landing_pad);
        if graph[call].result == CallResult::Pack {
            let test =
                |e: &mut Self, tagged| e.masm.branch_if_any(W64, HOST.result(), value_word::RETURN_TAG as i32, tagged);
            self.with_slow_path(test, move |e| e.call_stub(RuntimeCall::PackResult, |e| e.record(inst, landing_pad)));
        }
        self.extend_outputs(inst);
    }

    pub(super) fn call_leaf(&mut self, inst: &Inst, address: LowAddress) {
        self.masm.call_to(Address::absolute(address.0));
        self.extend_outputs(inst);
    }

    pub(super) fn monitor(&mut self, inst: &'a Inst, fast: fn(&mut HostAssembler, Gpr, Label), call: RuntimeCall) {
        self.with_slow_path(
            |e, slow| fast(&mut e.masm, inst.gpr(0), slow),
            move |e| e.call_runtime_with_operands(inst, call),
        );
    }

    pub(super) fn poll(&mut self, inst: &'a Inst) {
        let test = |e: &mut Self, slow| e.masm.branch(Condition::BelowOrEqual, W64, HOST.stack_pointer, LIMIT, slow);
        self.with_slow_path(test, move |e| e.stop(inst));
    }

    /// A poll that ends its block also serves as the jump to the next.
    pub(super) fn poll_and_jump(&mut self, inst: &Inst) {
        let target = self.label(self.graph[self.block].successors[0]);
        self.make_moves(inst);
        self.masm.branch(Condition::Above, W64, HOST.stack_pointer, LIMIT, target);
        self.stop(inst);
        self.masm.jump(target);
    }

    fn stop(&mut self, poll: &Inst) {
        let is_prologue = self.graph[poll.node].state.is_some_and(|state| self.graph[state].resume == Resume::Entry);
        let in_body = if poll.holds_vectors { RuntimeCall::PollWithVectors } else { RuntimeCall::Poll };
        self.call_runtime(poll, if is_prologue { RuntimeCall::CheckStack } else { in_body });
    }
}
