//! The code that C calls for an upcall of the foreign function API.
//!
//! Each upcall has a *thunk*, which loads its datum and jumps to the *stub* of its signature. The stub lays the arguments
//! out as the interpreter's slots, calls an [`UpcallReceiver`], and moves the result to where C expects it. It touches no
//! object and no register that C preserves.

use std::mem::offset_of;

use abi::foreign::{Role, UpcallSignature};
use abi::frame::INCOMING_ARGUMENTS;
use abi::shuffle::Move;
use abi::{Gpr, HOST, Location, WORD};
use asm::Width::{W8, W16, W32, W64};
use asm::entries::emit_move;
use asm::{Address, HostAssembler, MacroAssembler};
use classfile::BasicType;
use vmdata::{Counter, LowAddress};

use crate::registers::*;
use crate::{CallResult, Config, Unplaced};

/// Calls a method with `slots`, of which the first is free for the method handle, and fills `result`.
pub type UpcallReceiver = unsafe extern "C" fn(datum: usize, slots: *mut u64, result: &mut CallResult);

/// The most that [`upcall_thunk`] takes.
pub const UPCALL_THUNK_BYTES: usize = 32;

const DATUM: Gpr = SCRATCH[0];
const WORD_IN_TRANSIT: Gpr = SCRATCH[1];

/// Offsets from the stub's stack pointer. The buffer has room for four vector registers.
const CALL_RESULT: i32 = 0;
const RESULT_BUFFER: i32 = CALL_RESULT + size_of::<CallResult>() as i32;
const SLOTS: i32 = RESULT_BUFFER + 64;

/// The code may lie anywhere.
pub fn upcall_thunk(config: &Config, stub: LowAddress, datum: usize) -> Vec<u8> {
    let mut masm = HostAssembler::new(config.features);
    masm.load_constant(DATUM, datum as i64);
    masm.load_constant(SCRATCH[1], stub.get() as i64);
    masm.jump_to(SCRATCH[1]);
    let code = masm.into_code(LowAddress::NULL);
    assert!(code.len() <= UPCALL_THUNK_BYTES);
    code
}

pub fn generate_upcall(config: &Config, signature: &UpcallSignature, receiver: UpcallReceiver) -> Unplaced<LowAddress> {
    let mut masm = HostAssembler::new(config.features);
    let slots = 1 + signature.parameters.iter().map(|(_, ty)| ty.slots() as i32).sum::<i32>();
    let entry = masm.here();
    masm.enter_frame();
    masm.subtract(SP, ((SLOTS + slots * WORD) as u32).next_multiple_of(HOST.stack_alignment) as i32);
    let mut slot = Address::at(SP, SLOTS + WORD);
    for &(role, ty) in &signature.parameters {
        store_argument(&mut masm, role, ty, slot);
        slot = slot.plus(ty.slots() as i32 * WORD);
    }

    let &[datum, first_slot, result, ..] = HOST.native_argument_gprs else { unreachable!("C has such registers") };
    masm.copy(datum, DATUM);
    masm.load_address(first_slot, Address::at(SP, SLOTS));
    masm.load_address(result, Address::at(SP, CALL_RESULT));
    masm.count(config.counters, Counter::UpcallStub);
    masm.load_constant(SCRATCH[0], receiver as usize as i64);
    masm.call_to(SCRATCH[0]);

    let has_buffer = signature.parameters.iter().any(|&(role, _)| role == Role::ResultBuffer);
    // A struct's one word may go back in a register of the other kind than Java's type for it.
    let returned = match signature.result.is_floating() {
        true => offset_of!(CallResult, float_bits),
        false => offset_of!(CallResult, integer),
    };
    for &(to, offset) in &signature.results {
        let from = if has_buffer { RESULT_BUFFER as usize + offset } else { CALL_RESULT as usize + returned };
        emit_move(&mut masm, Move { from: Location::Stack(from as u32), to }, Address::at(SP, 0));
    }
    masm.leave_frame();
    masm.return_to_caller();
    Unplaced::new(masm, move |at| at.address(entry))
}

fn store_argument(masm: &mut HostAssembler, role: Role, ty: BasicType, slot: Address) {
    let word = WORD_IN_TRANSIT;
    match role {
        Role::Argument(from) => emit_move(masm, Move { from, to: Location::Gpr(word) }, in_frame(INCOMING_ARGUMENTS)),
        Role::ResultBuffer => masm.load_address(word, Address::at(SP, RESULT_BUFFER)),
        _ => unreachable!("{role:?} is only for downcalls"),
    }
    // C leaves the bits above a narrow type undefined.
    match ty {
        BasicType::Boolean => {
            let done = masm.new_label();
            masm.load(W8, word, word);
            masm.branch_if_zero(W32, word, done);
            masm.load_constant(word, 1);
            masm.bind(done);
        }
        BasicType::Byte => masm.load_signed(W32, W8, word, word),
        BasicType::Short => masm.load_signed(W32, W16, word, word),
        BasicType::Char => masm.load(W16, word, word),
        _ => {}
    }
    masm.store(W64, slot, word);
}
