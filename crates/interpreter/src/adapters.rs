//! The adapters between the interpreter's argument slots and the conventions of compiled code, for one shape.
//!
//! An adapter's frame never holds a reference at a safepoint: the callee has taken over the arguments by then, and the
//! packing calls read them into handles first.

use abi::frame::INCOMING_ARGUMENTS;
use abi::shuffle::{Move, take_parts};
use abi::{HOST, Location, Plan};
use asm::Condition::Equal;
use asm::Precision::Double;
use asm::Width::{W32, W64};
use asm::entries::emit_move;
use asm::{Address, HostAssembler, Label, MacroAssembler};
use classfile::BasicType;
use vmdata::frame::SLOT_SIZE;
use vmdata::{EntryKind, LowAddress, Passed, RuntimeCall, Shape, value_word};

use crate::registers::*;
use crate::{Config, EntryPoints, Unplaced};

#[derive(Clone, Copy, Debug)]
pub struct Adapters {
    /// The `from_interpreter` of a compiled method. It calls the all-references entry.
    pub to_compiled: LowAddress,
    /// The `entries` of a method that is not compiled, by `EntryKind`. They call `from_interpreter`.
    pub to_interpreter: [LowAddress; 3],
}

pub fn generate_adapters(config: &Config, entries: &EntryPoints, shape: &Shape) -> Unplaced<Adapters> {
    let plan = Plan::new(shape, HOST);
    let mut masm = HostAssembler::new(config.features);
    let to_compiled = to_compiled(&mut masm, entries, shape, &plan);
    let mut labels: Vec<Label> = Vec::new();
    for entry in EntryKind::ALL {
        let shared = labels.get(plan.shared_entry(entry) as usize).copied();
        labels.push(shared.unwrap_or_else(|| to_interpreter(&mut masm, entries, shape, &plan, entry)));
    }
    Unplaced::new(masm, move |at| Adapters {
        to_compiled: at.address(to_compiled),
        to_interpreter: EntryKind::ALL.map(|entry| at.address(labels[entry as usize])),
    })
}

/// Each argument as it travels to `entry`, with the location of its first part and the number of its slot.
fn arguments(shape: &Shape, plan: &Plan, entry: EntryKind) -> impl Iterator<Item = (Passed, Location, u32)> {
    let (mut parts, mut next_slot) = (&plan.convention(entry).arguments[..], 0);
    shape.arguments(entry).map(move |passed| {
        let slot = next_slot;
        next_slot += passed.basic_type().slots() as u32;
        (passed, take_parts(&mut parts, passed)[0].location, slot)
    })
}

fn to_compiled(masm: &mut impl MacroAssembler, entries: &EntryPoints, shape: &Shape, plan: &Plan) -> Label {
    const ENTRY: EntryKind = EntryKind::AllReferences;
    let first = HOST.entry_temporary;
    let label = masm.here();
    masm.enter_frame();
    masm.subtract(SP, plan.convention(ENTRY).stack_bytes as i32);
    masm.copy(first, ARGUMENTS);
    for (passed, location, slot) in arguments(shape, plan, ENTRY) {
        let ty = passed.basic_type();
        let width = if ty.slots() == 2 || ty == BasicType::Reference { W64 } else { W32 };
        match location {
            Location::Gpr(register) => masm.load(width, register, argument(first, slot)),
            Location::Fpr(register) => masm.load_float(Double, register, argument(first, slot)),
            Location::Stack(offset) => {
                masm.load(width, SCRATCH[0], argument(first, slot));
                masm.store(W64, Address::at(SP, offset as i32), SCRATCH[0]);
            }
        }
    }
    masm.call_to(Address::field(METHOD, ENTRY.offset()));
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

fn to_interpreter(
    masm: &mut impl MacroAssembler,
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
    masm.enter_frame();
    masm.subtract(SP, (slots as u32 * SLOT_SIZE as u32).next_multiple_of(HOST.stack_alignment) as i32);
    let mut has_values = false;
    for (passed, location, slot) in arguments(shape, plan, entry) {
        let word = match location {
            Location::Gpr(register) => register,
            _ => {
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
