//! The interpreter's hooks for a debugger, which follow the thread's [`TracingWords`]. A VM that is not debuggable has
//! none of them.

use std::mem::offset_of;

use asm::Condition::AboveOrEqual;
use asm::Precision::Double;
use asm::Width::{W8, W32, W64};
use asm::{Address, Fence, Label, MacroAssembler};
use vmdata::{MethodBody, MethodHead, RuntimeCall, ThreadHead, TracingWords};

use crate::generator::Generator;
use crate::registers::*;

pub const INTERPRETS_ONLY: Address = thread(offset_of!(ThreadHead, tracing.interprets_only));

impl Generator {
    /// Completes the dispatch table, which has an entry for each opcode.
    pub fn add_trace_targets(&mut self, targets: &mut Vec<Label>) {
        if self.config.is_debuggable {
            let trace = self.out_of_line(|g| {
                g.call_runtime(RuntimeCall::Trace, &[]);
                g.masm.copy(B, ANSWER);
                g.restore_state();
                g.masm.jump_through(g.dispatch_table, B);
            });
            targets[usize::from(TracingWords::BREAKPOINT)] = trace;
            targets.resize(2 * TracingWords::STEPPING as usize, trace);
        }
    }

    /// For a method's entry. It keeps every register.
    pub fn trace_entry(&mut self) {
        if self.config.is_debuggable {
            let traced = self.masm.new_label();
            let trace = self.detour(traced, |g| g.call_runtime(RuntimeCall::TraceEntry, &[]));
            self.masm.branch_if_not_zero(W8, INTERPRETS_ONLY, trace);
            self.masm.bind(traced);
        }
    }

    pub fn trace_return(&mut self) {
        if self.config.is_debuggable {
            let traced = self.masm.new_label();
            let trace = self.detour(traced, |g| g.call_runtime(RuntimeCall::TraceReturn, &[]));
            self.masm.branch(AboveOrEqual, W64, FP, thread(offset_of!(ThreadHead, tracing.watched_frames)), trace);
            self.masm.bind(traced);
        }
    }

    pub fn interpret_anyway_entry(&mut self, plain: Label, synchronized: Label) -> Label {
        let entry = self.masm.here();
        self.masm.load(W32, A, Address::field(METHOD, offset_of!(MethodHead, body)));
        self.masm.branch_if_not_zero(W8, Address::field(A, offset_of!(MethodBody, is_synchronized)), synchronized);
        self.masm.jump(plain);
        entry
    }

    pub fn force_return_entry(&mut self) -> Label {
        let entry = self.masm.here();
        self.masm.bits_to_float(Double, FLOAT_RESULT, RESULT);
        self.masm.fence(Fence::StoreStore);
        self.masm.leave_frame();
        self.masm.return_to_caller();
        entry
    }
}
