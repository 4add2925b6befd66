//! The stubs behind [inline caches](InlineCache): the class check of a method that is not compiled, and the miss.
//!
//! Both are entered with the cache in the entry temporary and the arguments in the receiver-only convention, which they
//! leave untouched.

use std::mem::offset_of;

use abi::{Gpr, HOST};
use asm::Width::W32;
use asm::entries::check_cached_class;
use asm::{Address, Label, MacroAssembler, classes};
use vmdata::{Counter, EntryKind, InlineCache, MethodHead};

use crate::Config;
use crate::registers::*;

const CACHE: Gpr = HOST.entry_temporary;
/// The interpreter's registers hold nothing at a call from compiled code.
const CLASS: Gpr = INSTRUCTION;
const KEY: Gpr = TOP;
const VERIFIED_ENTRY: Address = Address::field(METHOD, EntryKind::ReceiverOnly.offset());

pub struct CacheStubs {
    pub check: Label,
    pub miss: Label,
}

/// `report` is the stub of `InlineCacheMiss`.
pub fn generate(masm: &mut impl MacroAssembler, config: &Config, report: Label) -> CacheStubs {
    let [miss, by_selector, in_runtime] = [(); 3].map(|()| masm.new_label());
    masm.align_code();
    let check = masm.here();
    check_cached_class(masm, config.objects(), miss);
    masm.jump_to(VERIFIED_ENTRY);

    masm.bind(miss);
    config.objects().load_class(masm, CLASS, HOST.argument_gprs[0]);
    masm.branch_if_zero(W32, Address::field(CACHE, offset_of!(InlineCache, class)), in_runtime);
    masm.count(config.counters, Counter::InlineCacheMiss);
    masm.count_down(Address::field(CACHE, offset_of!(InlineCache, misses_left)), in_runtime);
    masm.load(W32, METHOD, Address::field(CACHE, offset_of!(InlineCache, resolved)));
    masm.load(W32, KEY, Address::field(METHOD, offset_of!(MethodHead, selector)));
    masm.branch_if_not_zero(W32, KEY, by_selector);
    masm.load(W32, KEY, Address::field(METHOD, offset_of!(MethodHead, vtable_index)));
    classes::load_virtual_method(masm, METHOD, CLASS, KEY);
    masm.jump_to(VERIFIED_ENTRY);

    masm.bind(by_selector);
    classes::probe_selector_table(masm, METHOD, CLASS, KEY, in_runtime);
    masm.jump_to(VERIFIED_ENTRY);

    masm.bind(in_runtime);
    masm.enter_frame();
    masm.copy(HOST.runtime_arguments[0], CACHE);
    masm.copy(HOST.runtime_arguments[1], CLASS);
    masm.call_label(report);
    masm.load(W32, METHOD, ANSWER);
    masm.leave_frame();
    masm.jump_to(VERIFIED_ENTRY);
    CacheStubs { check, miss }
}
