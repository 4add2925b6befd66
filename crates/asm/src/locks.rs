//! The fast paths of lightweight locking: a compare-and-swap of the mark's lock bits, and a per-thread lock stack. They
//! clobber only the scratch registers, and change nothing before they branch to `slow`.

use std::mem::offset_of;

use abi::{Gpr, WORD};
use layout::{LockState, MarkWord};
use vmdata::{LOCK_STACK_CAPACITY, ThreadHead};

use crate::BinaryOp::{And, Or};
use crate::Condition::{AboveOrEqual, Equal, NotEqual};
use crate::Width::W64;
use crate::{Address, Label, MacroAssembler, Objects};

fn lock_top<M: MacroAssembler>() -> Address {
    M::thread_field(offset_of!(ThreadHead, lock_top))
}

fn entry_at<M: MacroAssembler>(top: Gpr) -> Address {
    Address::indexed(M::TARGET.thread, top, 0, offset_of!(ThreadHead, lock_stack) as i32)
}

/// Expects the value bit to be clear, so a value fails here without a test of its own.
fn swap_state<M: MacroAssembler>(masm: &mut M, object: Gpr, from: LockState, to: LockState, slow: Label) {
    let [expected, new] = M::TARGET.scratch;
    masm.load(W64, expected, Objects::mark(object));
    masm.binary(And, W64, expected, expected, !MarkWord::LOCKING_MASK as i32);
    masm.copy(new, expected);
    for (mark, state) in [(expected, from as i32), (new, to as i32)] {
        if state != 0 {
            masm.binary(Or, W64, mark, mark, state);
        }
    }
    masm.compare_and_swap(Objects::mark(object), expected, new, slow);
}

pub fn lock<M: MacroAssembler>(masm: &mut M, object: Gpr, slow: Label) {
    let (top, push) = (M::TARGET.scratch[0], masm.new_label());
    masm.load(W64, top, lock_top::<M>());
    masm.branch(AboveOrEqual, W64, top, LOCK_STACK_CAPACITY as i32 * WORD, slow);
    masm.branch(Equal, W64, object, entry_at::<M>(top), push);
    swap_state(masm, object, LockState::Unlocked, LockState::Locked, slow);
    masm.load(W64, top, lock_top::<M>());
    masm.bind(push);
    masm.add(top, WORD);
    masm.store(W64, entry_at::<M>(top), object);
    masm.store(W64, lock_top::<M>(), top);
}

pub fn unlock<M: MacroAssembler>(masm: &mut M, object: Gpr, slow: Label) {
    let (top, pop) = (M::TARGET.scratch[0], masm.new_label());
    masm.load(W64, top, lock_top::<M>());
    masm.branch(NotEqual, W64, object, entry_at::<M>(top), slow);
    masm.branch(Equal, W64, object, entry_at::<M>(top).plus(-WORD), pop);
    swap_state(masm, object, LockState::Locked, LockState::Unlocked, slow);
    masm.bind(pop);
    masm.add_to_memory(W64, lock_top::<M>(), -WORD);
}
