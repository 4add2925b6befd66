//! The method entries, which build an interpreter frame, and the entries that resume one.
//!
//! No safepoint comes before the arguments are copied into the new frame, because the caller no longer reports them.

use std::mem::offset_of;

use abi::Gpr;
use asm::Condition::{Above, BelowOrEqual, NotEqual};
use asm::Precision::Double;
use asm::Width::{W8, W32, W64};
use asm::{Address, BinaryOp, Label, MacroAssembler, locks};
use vmdata::frame::{self, SLOT_SIZE};
use vmdata::{ClassHead, MethodBody, MethodHead, RuntimeCall, ThreadHead};

use crate::generator::Generator;
use crate::registers::*;

/// Holds the `MethodBody` throughout an entry.
const BODY: Gpr = E;

/// Copying this many slots whether they are arguments or not is cheaper than a loop that mispredicts. The surplus is
/// read from and written to stack memory that holds nothing.
const ALWAYS_COPIED: u32 = 4;

const fn body(offset: usize) -> Address {
    Address::field(BODY, offset)
}

pub struct MethodEntries {
    pub plain: Label,
    pub synchronized: Label,
    pub constructor_of_object: Label,
    pub native: Label,
    pub call_builtin: Label,
    pub finish_native: Label,
    pub compile_first: Label,
    pub resume: Label,
    pub rethrow: Label,
    pub force_return: Label,
    pub interpret_anyway: Label,
}

impl Generator {
    pub fn method_entries(&mut self) -> MethodEntries {
        let (plain, synchronized) = (self.bytecode_entry(false), self.bytecode_entry(true));
        let [call_builtin, finish_native] =
            [RuntimeCall::CallBuiltin, RuntimeCall::FinishNative].map(|call| self.native_tail(call));
        MethodEntries {
            call_builtin,
            finish_native,
            plain,
            synchronized,
            interpret_anyway: self.interpret_anyway_entry(plain, synchronized),
            force_return: self.force_return_entry(),
            constructor_of_object: self.constructor_of_object_entry(),
            native: self.native_entry(),
            compile_first: self.compile_first_entry(),
            resume: self.resume_entry(),
            rethrow: self.rethrow_entry(),
        }
    }

    fn bytecode_entry(&mut self, synchronized: bool) -> Label {
        let entry = self.enter();
        if synchronized {
            self.lock_method();
        }
        self.trace_entry();
        if self.config.profiling {
            let hot = self.out_of_line(|g| {
                g.call_runtime(RuntimeCall::HotMethod, &[]);
                g.dispatch(0);
            });
            self.masm.count_down(body(offset_of!(MethodBody, invocations_left)), hot);
        }
        self.dispatch(0);
        entry
    }

    fn constructor_of_object_entry(&mut self) -> Label {
        let (entry, registered) = (self.enter(), self.masm.new_label());
        let register = self.detour(registered, |g| g.call_runtime(RuntimeCall::RegisterFinalizer, &[A]));
        self.masm.load(W64, A, local(0));
        self.config.objects().load_class(&mut self.masm, B, A);
        self.masm.branch_if_not_zero(W8, Address::field(B, offset_of!(ClassHead, has_finalizer)), register);
        self.masm.bind(registered);
        self.trace_entry();
        self.dispatch(0);
        entry
    }

    fn native_entry(&mut self) -> Label {
        let entry = self.enter();
        self.save_state();
        self.native_tail(RuntimeCall::CallNative);
        entry
    }

    /// Returns from a native method's frame with the answer of a runtime call.
    fn native_tail(&mut self, call: RuntimeCall) -> Label {
        let entry = self.masm.here();
        self.masm.call_label(self.runtime_stub(call));
        self.masm.copy(RESULT, ANSWER);
        self.masm.bits_to_float(Double, FLOAT_RESULT, ANSWER);
        self.masm.leave_frame();
        self.masm.return_to_caller();
        entry
    }

    /// The frame is there only to show the arguments to the collector while the thread waits for the compiler.
    fn compile_first_entry(&mut self) -> Label {
        let entry = self.enter();
        self.call_runtime(RuntimeCall::CompileFirst, &[ARGUMENTS]);
        self.masm.load(W32, METHOD, ANSWER);
        self.masm.leave_frame();
        self.masm.jump_to(FROM_INTERPRETER);
        entry
    }

    fn resume_entry(&mut self) -> Label {
        let entry = self.masm.here();
        self.restore_state();
        self.dispatch(0);
        entry
    }

    fn rethrow_entry(&mut self) -> Label {
        let entry = self.masm.here();
        self.restore_state();
        self.call_runtime(RuntimeCall::Throw, &[RESULT]);
        self.masm.trap();
        entry
    }

    /// Checks the stack, builds the frame and polls, all with one comparison on the fast path.
    fn enter(&mut self) -> Label {
        let (size, lowest, entered) = (C, D, self.masm.new_label());
        let at_limit = self.detour(entered, move |g| {
            let (overflow, fits) = (g.runtime_stub(RuntimeCall::ThrowStackOverflow), g.masm.new_label());
            g.masm.branch(Above, W64, lowest, thread(offset_of!(ThreadHead, stack_limit)), fits);
            g.masm.branch(BelowOrEqual, W64, lowest, thread(offset_of!(ThreadHead, reserve_limit)), overflow);
            g.masm.enter_frame();
            g.masm.call_label(g.runtime_stub(RuntimeCall::MayUseReserve));
            g.masm.copy(lowest, ANSWER);
            g.masm.leave_frame();
            g.masm.branch_if_zero(W32, lowest, overflow);
            g.masm.bind(fits);
            g.build_frame(size);
            g.call_runtime(RuntimeCall::PollAtEntry, &[]);
        });
        self.masm.align_code();
        let entry = self.masm.here();
        self.masm.load(W32, BODY, Address::field(METHOD, offset_of!(MethodHead, body)));
        self.masm.load(W32, size, body(offset_of!(MethodBody, frame_size)));
        self.masm.load_address(lowest, Address::at(SP, -abi::frame::INCOMING_ARGUMENTS));
        self.masm.subtract(lowest, size);
        self.masm.branch(BelowOrEqual, W64, lowest, thread(offset_of!(ThreadHead, limit)), at_limit);
        self.build_frame(size);
        self.masm.bind(entered);
        entry
    }

    fn build_frame(&mut self, size: Gpr) {
        self.masm.enter_frame();
        self.masm.subtract(SP, size);
        self.masm.store(W64, in_frame(frame::BODY), BODY);
        self.masm.store(W64, in_frame(frame::LOCKED), 0);
        self.masm.load(W64, INSTRUCTION, body(offset_of!(MethodBody, bytecode)));
        self.masm.load(W64, SITE_BIAS, body(offset_of!(MethodBody, site_bias)));
        self.masm.load(W32, A, body(offset_of!(MethodBody, max_locals)));
        self.masm.negate(W64, A);
        self.masm.load_address(TOP, Address::indexed(FP, A, SLOT_SHIFT, frame::stack_top(0, 0)));

        for index in 0..ALWAYS_COPIED {
            self.masm.load(W64, A, argument(ARGUMENTS, index));
            self.masm.store(W64, local(index), A);
        }
        let (slots, copied) = (body(offset_of!(MethodBody, argument_slots)), self.masm.new_label());
        let many = self.detour(copied, move |g| {
            let offset = B;
            g.masm.load(W32, offset, slots);
            g.masm.binary(BinaryOp::Mul, W64, offset, offset, -SLOT_SIZE);
            let next = g.masm.here();
            g.masm.add(offset, SLOT_SIZE);
            g.masm.load(W64, A, Address::indexed(ARGUMENTS, offset, 0, 0));
            g.masm.store(W64, Address::indexed(FP, offset, 0, frame::slot(0)), A);
            g.masm.branch(NotEqual, W64, offset, -SLOT_SIZE * ALWAYS_COPIED as i32, next);
        });
        self.masm.branch(Above, W32, slots, ALWAYS_COPIED as i32, many);
        self.masm.bind(copied);
    }

    fn lock_method(&mut self) {
        let (found, locked) = (self.masm.new_label(), self.masm.new_label());
        let mirror = body(offset_of!(MethodBody, mirror));
        let is_static = self.detour(found, move |g| {
            g.masm.load(W32, A, mirror);
            g.load_root(A);
        });
        let slow = self.detour(locked, |g| g.call_runtime(RuntimeCall::MonitorEnter, &[A]));
        self.masm.branch_if_not_zero(W32, mirror, is_static);
        self.masm.load(W64, A, local(0));
        self.masm.bind(found);
        self.masm.store(W64, in_frame(frame::LOCKED), A);
        locks::lock(&mut self.masm, A, slow);
        self.masm.bind(locked);
    }
}
