//! The adapters between the interpreter's argument slots and the conventions of compiled code, for one shape.
//!
//! An adapter's frame never holds a reference at a safepoint: the callee has taken over the arguments by then, and the
//! packing calls read them into handles first.

use abi::frame::INCOMING_ARGUMENTS;
use abi::shuffle::{Move, take_parts, unpack};
use abi::{Argument, HOST, Location, Plan};
use asm::Condition::Equal;
use asm::Precision::Double;
use asm::Width::{W8, W32, W64};
use asm::entries::{UNCHECKED_STACK_BYTES, emit_move, emit_unpack};
use asm::{Address, HostAssembler, Label, MacroAssembler};
use classfile::BasicType;
use vmdata::frame::SLOT_SIZE;
use vmdata::{Counter, Counters, EntryKind, LowAddress, Passed, RuntimeCall, Shape, ValueShape, value_word};

use crate::registers::*;
use crate::tracing::INTERPRETS_ONLY;
use crate::{Config, EntryPoints, Unplaced};

#[derive(Clone, Copy, Debug)]
pub struct Adapters {
    /// The `from_interpreter` of a compiled method. It unpacks the values and calls the normal entry.
    pub to_compiled: LowAddress,
    /// The `entries` of a method that is not compiled, by `EntryKind`. They call `from_interpreter`.
    pub to_interpreter: [LowAddress; 3],
}

pub fn generate_adapters(config: &Config, entries: &EntryPoints, shape: &Shape) -> Unplaced<Adapters> {
    let plan = Plan::new(shape, HOST);
    let mut masm = HostAssembler::new(config.features);
    let config =
        &Config { counters: if shape.has_values() { config.counters } else { Counters::default() }, ..*config };
    let to_compiled = to_compiled(&mut masm, config, entries, shape, &plan);
    let mut labels = [to_compiled; 3];
    for entry in plan.distinct_entries() {
        labels[entry as usize] = to_interpreter(&mut masm, config, entries, shape, &plan, entry);
    }
    Unplaced::new(masm, move |at| Adapters {
        to_compiled: at.address(to_compiled),
        to_interpreter: EntryKind::ALL.map(|entry| at.address(labels[plan.shared_entry(entry) as usize])),
    })
}

/// Each argument as it travels to `entry`, with its parts and the number of its slot.
pub fn arguments<'a>(
    shape: &Shape,
    plan: &'a Plan,
    entry: EntryKind,
) -> impl Iterator<Item = (Passed, &'a [Argument], u32)> {
    let (mut parts, mut next_slot) = (&plan.convention(entry).arguments[..], 0);
    shape.arguments(entry).map(move |passed| {
        let slot = next_slot;
        next_slot += passed.basic_type().slots() as u32;
        (passed, take_parts(&mut parts, passed), slot)
    })
}

fn to_compiled(
    masm: &mut impl MacroAssembler,
    config: &Config,
    entries: &EntryPoints,
    shape: &Shape,
    plan: &Plan,
) -> Label {
    // The all-references entry checks the stack before it takes much of it.
    let is_large = plan.convention(EntryKind::Normal).stack_bytes > UNCHECKED_STACK_BYTES;
    let entry = if config.calls_with_references || is_large { EntryKind::AllReferences } else { EntryKind::Normal };
    let (first, outgoing) = (HOST.entry_temporary, Address::at(SP, 0));
    let label = masm.here();
    if config.is_debuggable {
        let compiled = masm.new_label();
        masm.branch_if_zero(W8, INTERPRETS_ONLY, compiled);
        masm.jump_to(entries.interpret_anyway);
        masm.bind(compiled);
    }
    masm.count(config.counters, Counter::AdapterToCompiled);
    masm.enter_frame();
    masm.subtract(SP, plan.convention(entry).stack_bytes as i32);
    masm.copy(first, ARGUMENTS);
    for (passed, parts, slot) in arguments(shape, plan, entry) {
        let ty = passed.basic_type();
        let width = if ty.slots() == 2 || ty == BasicType::Reference { W64 } else { W32 };
        match parts[0].location {
            Location::Gpr(register) => masm.load(width, register, argument(first, slot)),
            Location::Fpr(register) => masm.load_float(Double, register, argument(first, slot)),
            Location::Stack(offset) => {
                masm.load(width, SCRATCH[0], argument(first, slot));
                masm.store(W64, outgoing.plus(offset as i32), SCRATCH[0]);
            }
        }
        if let Passed::Fields(value) = passed {
            let is_receiver = slot == 0 && shape.receiver.is_some();
            unpack(value, !is_receiver, parts)
                .iter()
                .for_each(|step| emit_unpack(masm, config.objects(), step, outgoing));
        }
    }
    masm.call_to(Address::field(METHOD, entry.offset()));
    if plan.returns_fields() {
        let reference = masm.new_label();
        masm.branch_if_none(W64, RESULT, value_word::RETURN_TAG as i32, reference);
        masm.call_to(entries.runtime_stub(RuntimeCall::PackResult));
        masm.copy(RESULT, ANSWER);
        masm.bind(reference);
    }
    masm.leave_frame();
    masm.return_to_caller();
    label
}

pub fn to_interpreter(
    masm: &mut impl MacroAssembler,
    config: &Config,
    entries: &EntryPoints,
    shape: &Shape,
    plan: &Plan,
    entry: EntryKind,
) -> Label {
    let slots: usize = shape.arguments(entry).map(|passed| passed.basic_type().slots()).sum();
    let (first_slot, incoming) = (in_frame(-SLOT_SIZE), in_frame(INCOMING_ARGUMENTS));
    let (pack, call) = (masm.new_label(), masm.new_label());

    masm.align_code();
    let label = masm.here();
    masm.count(config.counters, Counter::of_adapter(entry));
    masm.enter_frame();
    masm.subtract(SP, (slots as u32 * SLOT_SIZE as u32).next_multiple_of(HOST.stack_alignment) as i32);
    let mut has_values = false;
    for (passed, parts, slot) in arguments(shape, plan, entry) {
        let word = match parts[0].location {
            Location::Gpr(register) => register,
            location => {
                emit_move(masm, Move { from: location, to: Location::Gpr(SCRATCH[0]) }, incoming);
                SCRATCH[0]
            }
        };
        // Null and an existing heap copy are already what the interpreter wants.
        if let Passed::Fields(_) = passed {
            has_values = true;
            masm.branch(Equal, W64, word, value_word::FIELDS_ONLY as i32, pack);
        }
        masm.store(W64, first_slot.plus(-SLOT_SIZE * slot as i32), word);
    }
    masm.bind(call);
    masm.load_address(ARGUMENTS, first_slot);
    masm.call_to(FROM_INTERPRETER);
    if let Passed::Fields(value) = shape.result
        && config.returns_fields
    {
        unpack_result(masm, config, value, plan);
    }
    masm.leave_frame();
    masm.return_to_caller();

    if has_values {
        let [method, kind, destination] = HOST.runtime_arguments;
        masm.bind(pack);
        masm.copy(method, METHOD);
        masm.load_constant(kind, entry as i64);
        masm.load_address(destination, first_slot);
        masm.call_to(entries.runtime_stub(RuntimeCall::PackArguments));
        masm.jump(call);
    }
    label
}

/// Turns a heap copy in the result register into a tag and fields.
fn unpack_result(masm: &mut impl MacroAssembler, config: &Config, value: &ValueShape, plan: &Plan) {
    let null = masm.new_label();
    masm.branch_if_zero(W64, RESULT, null);
    for step in unpack(value, false, &plan.result) {
        emit_unpack(masm, config.objects(), &step, Address::at(SP, 0));
    }
    masm.load_constant(RESULT, (value.class.get() | value_word::RETURN_TAG) as i64);
    masm.bind(null);
}
