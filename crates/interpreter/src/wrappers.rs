//! Native wrappers: the compiled entries of native methods, which call C straight from the arguments' registers.
//!
//! A wrapper serves every method of its signature. Whatever is unusual on the way in, such as a safepoint, it leaves to
//! a compiled-to-interpreter adapter before it has done anything. The runtime then makes the call.

use std::mem::offset_of;

use abi::foreign::{Role, Signature};
use abi::frame::INCOMING_ARGUMENTS;
use abi::shuffle::{Move, sequence};
use abi::{Gpr, HOST, Location, Plan, WORD};
use asm::Condition::{Above, BelowOrEqual, NotEqual};
use asm::Precision::Double;
use asm::Width::{W8, W16, W32, W64};
use asm::entries::emit_move;
use asm::{Address, Fence, HostAssembler, Label, MacroAssembler};
use classfile::BasicType;
use vmdata::{Counter, Counters, EntryKind, LowAddress, MethodBody, MethodHead, Shape, ThreadHead, frame};

use crate::registers::*;
use crate::{Config, EntryPoints, Unplaced, adapters};

const ENTRY: EntryKind = EntryKind::AllReferences;
const LIMIT: Address = thread(offset_of!(ThreadHead, limit));
const JNI_ENV: Address = thread(offset_of!(ThreadHead, jni_env));
const EXIT_FP: Address = thread(offset_of!(ThreadHead, exit_fp));
const TEMPORARY: Gpr = HOST.entry_temporary;

/// What a wrapper calls.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Wrapped {
    /// The runtime, for a method of the VM's own.
    Builtin,
    /// The function that the method is bound to. The method has this result type.
    Jni(BasicType),
    /// For `linkToNative`: the wrapper of a downcall, if it has one. The last argument has the address of its word in the
    /// field at this offset.
    Linker(u32),
    Downcall(Signature),
}

/// How a thread becomes safe for a call of C, and running again.
#[derive(Clone, Copy)]
pub struct Transition {
    /// The offset of the thread's state, and its values when it is lightly safe and when it runs.
    pub activity: (usize, [u32; 2]),
    /// Enters the VM, polls, and restores Java's floating-point mode. It leaves `exit_fp` alone, which another thread may be reading.
    pub after_c: unsafe extern "C" fn(*const ThreadHead),
}

struct Wrapper<'a> {
    masm: HostAssembler,
    entries: &'a EntryPoints,
    counters: Counters,
    transition: Transition,
    /// The type, the place and the slot of each argument.
    arguments: Vec<(BasicType, Location, u32)>,
    /// The way to the runtime: without a frame, and from one.
    slow: Label,
    abandon: Label,
    frame_bytes: i32,
}

/// The shape has no values.
pub fn generate_wrapper(
    config: &Config,
    entries: &EntryPoints,
    transition: Transition,
    shape: &Shape,
    wrapped: &Wrapped,
) -> Unplaced<LowAddress> {
    let (plan, mut masm) = (Plan::new(shape, HOST), HostAssembler::new(config.features));
    let slow = adapters::to_interpreter(
        &mut masm,
        &Config { counters: Counters::default(), ..*config },
        entries,
        shape,
        &plan,
        ENTRY,
    );
    let abandon = masm.here();
    masm.leave_frame();
    masm.jump(slow);
    masm.align_code();
    let entry = masm.here();
    let arguments = adapters::arguments(shape, &plan, ENTRY)
        .map(|(passed, parts, slot)| (passed.basic_type(), parts[0].location, slot));
    let mut wrapper = Wrapper {
        masm,
        entries,
        counters: config.counters,
        transition,
        arguments: arguments.collect(),
        slow,
        abandon,
        frame_bytes: 0,
    };
    match wrapped {
        Wrapped::Builtin => wrapper.call_builtin(),
        Wrapped::Jni(result) => wrapper.call_jni(*result, shape.receiver.is_none()),
        Wrapped::Linker(offset) => wrapper.link(*offset),
        Wrapped::Downcall(signature) => wrapper.call_down(signature),
    }
    Unplaced::new(wrapper.masm, move |at| at.address(entry))
}

/// Where C takes scalars of these types.
fn c_locations(types: impl Iterator<Item = BasicType>) -> Vec<Location> {
    let mut gprs = HOST.native_argument_gprs.iter().copied().map(Location::Gpr);
    let mut fprs = HOST.argument_fprs.iter().copied().map(Location::Fpr);
    let mut words = (0..).step_by(WORD as usize).map(Location::Stack);
    types.filter_map(|ty| if ty.is_floating() { fprs.next() } else { gprs.next() }.or_else(|| words.next())).collect()
}

fn stack_bytes(locations: impl Iterator<Item = Location>) -> i32 {
    locations
        .map(|location| if let Location::Stack(offset) = location { offset as i32 + WORD } else { 0 })
        .max()
        .unwrap_or(0)
}

impl Wrapper<'_> {
    fn slots(&self) -> u32 {
        self.arguments.iter().map(|argument| argument.0.slots() as u32).sum()
    }

    fn enter_frame(&mut self, bytes: i32) {
        self.frame_bytes = (bytes as u32).next_multiple_of(HOST.stack_alignment) as i32;
        self.masm.enter_frame();
        self.masm.subtract(SP, self.frame_bytes);
        self.masm.branch(BelowOrEqual, W64, SP, LIMIT, self.abandon);
    }

    /// The place of an argument, with the stack counted from its pointer, as for the arguments of the call of C.
    fn incoming(&self, location: Location) -> Location {
        match location {
            Location::Stack(offset) => Location::Stack(offset + (self.frame_bytes + INCOMING_ARGUMENTS) as u32),
            register => register,
        }
    }

    fn shift(&mut self, from: Location, to: Location) {
        emit_move(&mut self.masm, Move { from, to }, Address::at(SP, 0));
    }

    /// The register that has an argument, or else the scratch register, loaded with it.
    fn in_register(&mut self, location: Location, scratch: Gpr) -> Gpr {
        let Location::Gpr(register) = location else {
            self.shift(self.incoming(location), Location::Gpr(scratch));
            return scratch;
        };
        register
    }

    fn shuffle(&mut self, moves: impl Iterator<Item = (Location, Location)>) {
        let moves: Vec<_> = moves.map(|(from, to)| Move { from: self.incoming(from), to }).collect();
        sequence(moves, HOST).into_iter().for_each(|Move { from, to }| self.shift(from, to));
    }

    /// Lays the frame out as the interpreter would, so that stack walks and the collector need no case for it. Leaves
    /// the method's body in [`TEMPORARY`].
    fn describe_frame(&mut self, is_stored: fn(BasicType) -> bool) {
        self.masm.load(W32, TEMPORARY, Address::field(METHOD, offset_of!(MethodHead, body)));
        self.masm.store(W64, in_frame(frame::BODY), TEMPORARY);
        self.masm.load(W64, SCRATCH[0], Address::field(TEMPORARY, offset_of!(MethodBody, bytecode)));
        self.masm.store(W64, in_frame(frame::INSTRUCTION), SCRATCH[0]);
        self.masm.store(W64, in_frame(frame::STACK_TOP), frame::stack_top(self.slots(), 0));
        self.masm.store(W64, in_frame(frame::LOCKED), 0);
        for (_, location, slot) in self.arguments.clone().into_iter().filter(|argument| is_stored(argument.0)) {
            let word = self.in_register(location, SCRATCH[0]);
            self.masm.store(W64, local(slot), word);
        }
    }

    fn call_builtin(&mut self) {
        self.enter_frame(frame::size(self.slots(), 0) as i32);
        self.describe_frame(|_| true);
        self.masm.count(self.counters, Counter::WrappedBuiltin);
        self.masm.jump_to(self.entries.call_builtin);
    }

    fn link(&mut self, offset: u32) {
        let entry_point = match self.arguments[self.arguments.len() - 1].1 {
            Location::Gpr(register) => register,
            location => {
                emit_move(
                    &mut self.masm,
                    Move { from: location, to: Location::Gpr(TEMPORARY) },
                    Address::at(SP, HOST.pushed_return_address_bytes as i32),
                );
                TEMPORARY
            }
        };
        self.masm.load(W64, TEMPORARY, Address::at(entry_point, offset as i32));
        self.masm.load_acquire(W64, TEMPORARY, Address::at(TEMPORARY, 0));
        self.masm.branch_if_zero(W64, TEMPORARY, self.slow);
        self.masm.jump_to(TEMPORARY);
    }

    /// From running to lightly safe. The frame's entry has just polled.
    fn leave_vm(&mut self) {
        let (offset, [lightly_safe, _]) = self.transition.activity;
        self.masm.fence(Fence::Release);
        self.masm.store(W32, thread(offset), lightly_safe as i32);
    }

    /// Back to running, if `was_safe`, and to Java's floating-point mode. `saved` has room for the results.
    fn enter_vm(&mut self, was_safe: bool, saved: Address) {
        let (offset, [lightly_safe, running]) = self.transition.activity;
        let (slow, done) = (self.masm.new_label(), self.masm.new_label());
        if was_safe {
            self.masm.branch(NotEqual, W32, thread(offset), lightly_safe as i32, slow);
            self.masm.store(W32, thread(offset), running as i32);
        }
        self.masm.branch_if_float_mode_differs(SCRATCH[0], slow);
        self.masm.branch(Above, W64, SP, LIMIT, done);
        self.masm.bind(slow);
        self.masm.store(W64, saved, RESULT);
        self.masm.store_float(Double, saved.plus(WORD), FLOAT_RESULT);
        self.masm.copy(HOST.native_argument_gprs[0], HOST.thread);
        self.masm.load_constant(SCRATCH[0], self.transition.after_c as usize as i64);
        self.masm.call_to(SCRATCH[0]);
        self.masm.load(W64, RESULT, saved);
        self.masm.load_float(Double, FLOAT_RESULT, saved.plus(WORD));
        self.masm.bind(done);
    }

    /// Beneath the method's frame lies a frame record as a runtime stub would make it. Its return address says whether the
    /// function has used JNI, and so whether the runtime has references to drop or an exception to throw.
    fn call_jni(&mut self, result: BasicType, is_static: bool) {
        let hidden = 1 + usize::from(is_static);
        let types =
            std::iter::repeat_n(BasicType::Long, hidden).chain(self.arguments.iter().map(|argument| argument.0));
        let (places, own_bytes) = (c_locations(types), frame::size(self.slots(), 0) as i32);
        let [record, saved] = [2, 4].map(|words| in_frame(-own_bytes - words * WORD));
        let (return_address, finish_native) = (record.plus(frame::RETURN_ADDRESS), self.entries.finish_native);
        self.enter_frame(own_bytes + 4 * WORD + stack_bytes(places.iter().copied()));
        self.masm.branch_if_zero(W64, JNI_ENV, self.abandon);
        self.describe_frame(BasicType::is_reference);
        self.masm.load(W64, SCRATCH[0], Address::field(TEMPORARY, offset_of!(MethodBody, binding)));
        self.masm.load(W64, SCRATCH[0], Address::at(SCRATCH[0], 0));
        self.masm.branch_if_zero(W64, SCRATCH[0], self.abandon);
        self.masm.store(W64, saved, SCRATCH[0]);
        self.masm.store(W64, record, FP);
        self.masm.store(W64, return_address, finish_native.0 as i32);
        self.masm.load_address(SCRATCH[0], record);
        self.masm.store(W64, EXIT_FP, SCRATCH[0]);
        self.leave_vm();

        for (_, location, slot) in self.arguments.clone().into_iter().filter(|argument| argument.0.is_reference()) {
            let (object, null) = (self.in_register(location, SCRATCH[0]), self.masm.new_label());
            self.masm.branch_if_zero(W64, object, null);
            self.masm.load_address(object, local(slot));
            if location != Location::Gpr(object) {
                self.shift(Location::Gpr(object), self.incoming(location));
            }
            self.masm.bind(null);
        }
        self.shuffle(
            self.arguments.clone().into_iter().map(|argument| argument.1).zip(places[hidden..].iter().copied()),
        );
        let &[env, class, ..] = HOST.native_argument_gprs else { unreachable!("C has registers for arguments") };
        self.masm.load(W64, env, JNI_ENV);
        if is_static {
            self.masm.load(W64, class, in_frame(frame::BODY));
            self.masm.load(W32, class, Address::field(class, offset_of!(MethodBody, mirror)));
        }
        self.masm.count(self.counters, Counter::WrappedJniCall);
        self.masm.call_to(saved);
        self.enter_vm(true, saved);

        let has_used_jni = self.masm.new_label();
        self.masm.branch(NotEqual, W64, return_address, finish_native.0 as i32, has_used_jni);
        self.convert_result(result);
        self.masm.leave_frame();
        self.masm.return_to_caller();
        self.masm.bind(has_used_jni);
        if result.is_floating() {
            self.masm.float_to_bits(Double, RESULT, FLOAT_RESULT);
        }
        self.masm.store(W64, local(self.slots()), RESULT);
        self.masm.jump_to(finish_native);
    }

    fn convert_result(&mut self, result: BasicType) {
        let done = self.masm.new_label();
        match result {
            BasicType::Boolean => {
                self.masm.load(W8, RESULT, RESULT);
                self.masm.branch_if_zero(W32, RESULT, done);
                self.masm.load_constant(RESULT, 1);
            }
            BasicType::Byte => self.masm.load_signed(W32, W8, RESULT, RESULT),
            BasicType::Short => self.masm.load_signed(W32, W16, RESULT, RESULT),
            BasicType::Char => self.masm.load(W16, RESULT, RESULT),
            BasicType::Reference => {
                self.masm.branch_if_zero(W64, RESULT, done);
                self.masm.load(W64, RESULT, Address::at(RESULT, 0));
            }
            _ => {}
        }
        self.masm.bind(done);
    }

    /// The frame holds no reference, and its own record serves as a runtime stub's.
    fn call_down(&mut self, signature: &Signature) {
        let [buffer, state, saved] = [1, 2, 4].map(|words| in_frame(-words * WORD));
        let parameters: Vec<_> =
            signature.parameters.iter().copied().zip(self.arguments.iter().map(|argument| argument.1)).collect();
        let moves = parameters.iter().filter_map(|&(role, from)| match role {
            Role::Argument(to) => Some((from, to)),
            Role::Function => Some((from, Location::Gpr(METHOD))),
            _ => None,
        });
        self.enter_frame(4 * WORD + stack_bytes(moves.clone().map(|step| step.1)));
        self.masm.branch_if_zero(W64, JNI_ENV, self.abandon);
        self.masm.store(W64, EXIT_FP, FP);
        if signature.lets_collector_run {
            self.leave_vm();
        }
        for pair in parameters.windows(2).filter(|pair| pair[1].0 == Role::Offset) {
            let (offset, base) = (self.in_register(pair[1].1, SCRATCH[0]), pair[0].1);
            let sum = self.in_register(base, TEMPORARY);
            self.masm.add(sum, offset);
            self.shift(Location::Gpr(sum), self.incoming(base));
        }
        for &(role, location) in parameters.iter().filter(|it| matches!(it.0, Role::CallState | Role::ResultBuffer)) {
            let word = self.in_register(location, SCRATCH[0]);
            self.masm.store(W64, if role == Role::CallState { state } else { buffer }, word);
        }
        let (errno, keeps_errno) =
            (thread(offset_of!(ThreadHead, errno)), signature.parameters.contains(&Role::CallState));
        if keeps_errno {
            self.copy_int(state, errno);
        }
        self.shuffle(moves);
        self.masm.count(self.counters, Counter::WrappedDowncall);
        self.masm.call_to(METHOD);
        if keeps_errno {
            self.copy_int(errno, state);
        }
        if signature.parameters.contains(&Role::ResultBuffer) {
            self.masm.load(W64, SCRATCH[0], buffer);
            for &(from, offset) in &signature.results {
                emit_move(
                    &mut self.masm,
                    Move { from, to: Location::Stack(offset as u32) },
                    Address::at(SCRATCH[0], 0),
                );
            }
        } else if let Some(&(register, _)) = signature.results.first() {
            // A struct's one word may come back in a register of the other kind than Java's type for it.
            let other =
                if matches!(register, Location::Fpr(_)) { Location::Gpr(RESULT) } else { Location::Fpr(FLOAT_RESULT) };
            self.shift(register, other);
        }
        self.enter_vm(signature.lets_collector_run, saved);
        self.masm.leave_frame();
        self.masm.return_to_caller();
    }

    /// Copies an `int` between the addresses that two words hold.
    fn copy_int(&mut self, from: Address, to: Address) {
        self.masm.load(W64, SCRATCH[0], from);
        self.masm.load(W32, SCRATCH[0], Address::at(SCRATCH[0], 0));
        self.masm.load(W64, SCRATCH[1], to);
        self.masm.store(W32, Address::at(SCRATCH[1], 0), SCRATCH[0]);
    }
}
