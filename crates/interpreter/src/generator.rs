//! What all templates share: dispatch, the operand stack, calls into the runtime, and code that is put out of line.
//!
//! [`INSTRUCTION`] advances only in dispatch, and a template overwrites no operand before its last runtime call. So the
//! saved state always matches the reference map of the current instruction.

use std::mem::offset_of;

use abi::{Gpr, HOST};
use asm::Width::{W8, W64};
use asm::{Address, BinaryOp, HostAssembler, Label, MacroAssembler, Objects, Operand, Width, barriers};
use vmdata::frame::{self, SLOT_SIZE};
use vmdata::{MethodBody, RuntimeCall, ThreadHead};

use crate::Config;
use crate::registers::*;

type Deferred = Box<dyn FnOnce(&mut Generator)>;

pub struct Generator {
    pub masm: HostAssembler,
    pub config: Config,
    pub objects: Objects,
    pub dispatch_table: Label,
    /// The length of the instruction whose template is being generated.
    pub length: i32,
    runtime_stubs: Vec<Label>,
    /// By runtime call: the code that only throws, once something has asked for it.
    throws: Vec<Option<Label>>,
    deferred: Vec<(Label, i32, Deferred)>,
}

impl Generator {
    pub fn new(mut masm: HostAssembler, config: Config, runtime_stubs: Vec<Label>) -> Generator {
        Generator {
            dispatch_table: masm.new_label(),
            masm,
            config,
            objects: config.objects(),
            length: 0,
            throws: vec![None; runtime_stubs.len()],
            runtime_stubs,
            deferred: Vec::new(),
        }
    }

    /// Emits everything that was put out of line.
    pub fn finish(mut self) -> HostAssembler {
        while let Some((label, length, emit)) = self.deferred.pop() {
            self.masm.bind(label);
            self.length = length;
            emit(&mut self);
        }
        // Keeps a return address at the very end inside the interpreter's range.
        self.masm.trap();
        self.masm
    }

    /// A label for code that is emitted later, away from the hot paths, as part of the current template.
    pub fn out_of_line(&mut self, emit: impl FnOnce(&mut Generator) + 'static) -> Label {
        let label = self.masm.new_label();
        self.deferred.push((label, self.length, Box::new(emit)));
        label
    }

    /// The same for a slow path, which continues at `rejoin`.
    pub fn detour(&mut self, rejoin: Label, emit: impl FnOnce(&mut Generator) + 'static) -> Label {
        self.out_of_line(move |g| {
            emit(g);
            g.masm.jump(rejoin);
        })
    }

    /// Goes on with the instruction `bytes` further on.
    pub fn dispatch(&mut self, bytes: i32) {
        self.masm.load(W8, B, bytecode(bytes));
        if self.config.is_debuggable {
            self.masm.binary(BinaryOp::Add, Width::W32, B, B, thread(offset_of!(ThreadHead, tracing.dispatch_offset)));
        }
        self.masm.add(INSTRUCTION, bytes);
        self.masm.jump_through(self.dispatch_table, B);
    }

    /// Ends a template: the operand stack grows by `slots`, which may be negative, and the next instruction runs.
    pub fn next(&mut self, slots: i32) {
        self.grow(slots);
        self.dispatch(self.length);
    }

    pub fn grow(&mut self, slots: i32) {
        self.masm.add(TOP, -slots * SLOT_SIZE);
    }

    /// Ends a template that replaces `popped` slots with a value of `pushed` slots.
    pub fn replace(&mut self, popped: i32, pushed: i32, value: impl Into<Operand>) {
        self.masm.store(W64, operand(popped - 1), value);
        self.next(pushed - popped);
    }

    /// Saves the current instruction and the stack top in the frame, for the runtime. Clobbers the second scratch
    /// register.
    pub fn save_state(&mut self) {
        self.masm.store(W64, in_frame(frame::INSTRUCTION), INSTRUCTION);
        self.masm.binary(BinaryOp::Sub, W64, SCRATCH[1], TOP, FP);
        self.masm.store(W64, in_frame(frame::STACK_TOP), SCRATCH[1]);
    }

    /// Reloads the interpreter's registers from the frame, and leaves the result registers alone.
    pub fn restore_state(&mut self) {
        self.masm.load(W64, INSTRUCTION, in_frame(frame::INSTRUCTION));
        self.masm.binary(BinaryOp::Add, W64, TOP, FP, in_frame(frame::STACK_TOP));
        self.load_site_bias();
    }

    pub fn load_site_bias(&mut self) {
        self.load_body(SITE_BIAS);
        self.masm.load(W64, SITE_BIAS, Address::field(SITE_BIAS, offset_of!(MethodBody, site_bias)));
    }

    pub fn load_body(&mut self, dst: Gpr) {
        self.masm.load(W64, dst, in_frame(frame::BODY));
    }

    pub fn runtime_stub(&self, call: RuntimeCall) -> Label {
        self.runtime_stubs[call as usize]
    }

    /// Leaves the answer in [`ANSWER`]. References in registers are stale afterwards, unless the call is a leaf.
    pub fn call_runtime(&mut self, call: RuntimeCall, arguments: &[Gpr]) {
        self.save_state();
        for (&register, &argument) in HOST.runtime_arguments.iter().zip(arguments) {
            self.masm.copy(register, argument);
        }
        self.masm.call_label(self.runtime_stubs[call as usize]);
    }

    /// A label for a runtime call that throws.
    pub fn throwing(&mut self, call: RuntimeCall, arguments: &'static [Gpr]) -> Label {
        if let Some(shared) = self.throws[call as usize].filter(|_| arguments.is_empty()) {
            return shared;
        }
        let label = self.out_of_line(move |g| {
            g.call_runtime(call, arguments);
            g.masm.trap();
        });
        self.throws[call as usize] = Some(label);
        label
    }

    /// Loads a reference, and throws if it is null.
    pub fn load_non_null(&mut self, dst: Gpr, slot: Address) {
        let null = self.throwing(RuntimeCall::ThrowNullPointer, &[]);
        self.masm.load(W64, dst, slot);
        self.masm.branch_if_zero(W64, dst, null);
    }

    /// Loads the reference in the root slot whose address is in `register`, in place.
    pub fn load_root(&mut self, register: Gpr) {
        self.masm.load(W64, register, Address::at(register, 0));
    }

    /// Points [`SITE`] at the instruction's site and loads the field at `offset`, which is zero until the site is
    /// resolved. Returns the label of a slow path that resolves it and repeats the load.
    pub fn load_site_key(&mut self, width: Width, dst: Gpr, offset: usize) -> Label {
        self.masm.load_address(SITE, own_site(0));
        let retry = self.masm.here();
        self.masm.load_acquire(width, dst, resolved(offset));
        self.detour(retry, |g| {
            g.call_runtime(RuntimeCall::ResolveSite, &[]);
            g.masm.copy(SITE, ANSWER);
        })
    }

    /// Resolves the site if need be, and loads the class at `offset` in it.
    pub fn load_site_class(&mut self, dst: Gpr, offset: usize) {
        let unresolved = self.load_site_key(Width::W32, dst, offset);
        self.masm.branch_if_zero(Width::W32, dst, unresolved);
    }

    /// Jumps to `targets[index]`.
    pub fn select(&mut self, index: Gpr, targets: Vec<Label>) {
        let table = self.table(targets);
        self.masm.jump_through(table, index);
    }

    pub fn table(&mut self, targets: Vec<Label>) -> Label {
        let table = self.masm.new_label();
        self.out_of_line(move |g| g.masm.emit_table(table, targets));
        table
    }

    /// The label of a trap, for cases that verified bytecode and resolved sites never reach.
    pub fn impossible(&mut self) -> Label {
        self.out_of_line(|g| g.masm.trap())
    }
}

impl barriers::Emitter for Generator {
    type Masm = HostAssembler;

    fn masm(&mut self) -> &mut HostAssembler {
        &mut self.masm
    }

    fn objects(&self) -> Objects {
        self.objects
    }

    fn slow_path(&mut self, rejoin: Label, emit: impl FnOnce(&mut HostAssembler) + 'static) -> Label {
        self.detour(rejoin, |g| emit(&mut g.masm))
    }
}
