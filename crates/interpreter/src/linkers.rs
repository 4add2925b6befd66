//! The method handle linkers: `from_interpreter` entries that find another method and jump to its own.
//!
//! They have no frame when they jump. Arguments are addressed from the first, so dropping the last costs nothing.

use std::mem::offset_of;

use abi::HOST;
use asm::Width::{W32, W64};
use asm::{Address, HostAssembler, Label, MacroAssembler, barriers};
use vmdata::frame::SLOT_SIZE;
use vmdata::{LinkerOffsets, LowAddress, MethodHead, RuntimeCall};

use crate::registers::*;
use crate::templates::{select_interface, select_virtual};
use crate::{Config, EntryPoints, Unplaced};

/// Each serves every signature. A `linkTo*` method's `argument_slots` includes its `MemberName`.
#[derive(Clone, Copy, Debug)]
pub struct Linkers {
    pub invoke_basic: LowAddress,
    pub link_to_static: LowAddress,
    pub link_to_special: LowAddress,
    pub link_to_virtual: LowAddress,
    pub link_to_interface: LowAddress,
}

pub fn generate_linkers(config: &Config, entries: &EntryPoints, offsets: LinkerOffsets) -> Unplaced<Linkers> {
    let objects = config.objects();
    let mut masm = HostAssembler::new(config.features);
    let (receiver, member) = (A, B);

    let null = masm.here();
    masm.jump_to(entries.runtime_stub(RuntimeCall::ThrowNullPointer));
    let load_receiver = |masm: &mut HostAssembler| {
        masm.load(W64, receiver, argument(ARGUMENTS, 0));
        masm.branch_if_zero(W64, receiver, null);
    };
    let load_target = |masm: &mut HostAssembler| masm.load(W32, METHOD, Address::at(member, offsets.target as i32));
    let link_to = |masm: &mut HostAssembler, select: &dyn Fn(&mut HostAssembler)| -> Label {
        masm.align_code();
        let entry = masm.here();
        masm.load(W32, member, Address::field(METHOD, offset_of!(MethodHead, argument_slots)));
        masm.negate(W64, member);
        masm.load(W64, member, Address::indexed(ARGUMENTS, member, SLOT_SHIFT, SLOT_SIZE));
        load_target(masm);
        select(masm);
        masm.jump_to(FROM_INTERPRETER);
        entry
    };

    let invoke_basic = masm.here();
    load_receiver(&mut masm);
    barriers::load(&mut masm, objects, member, Address::at(receiver, offsets.form as i32));
    barriers::load(&mut masm, objects, member, Address::at(member, offsets.vmentry as i32));
    load_target(&mut masm);
    masm.jump_to(FROM_INTERPRETER);

    let miss = masm.here();
    masm.enter_frame();
    masm.copy(HOST.runtime_arguments[0], C);
    masm.copy(HOST.runtime_arguments[1], METHOD);
    masm.call_to(entries.runtime_stub(RuntimeCall::SelectInterfaceMethod));
    masm.load(W32, METHOD, ANSWER);
    masm.leave_frame();
    masm.jump_to(FROM_INTERPRETER);

    let link_to_static = link_to(&mut masm, &|_| {});
    let link_to_special = link_to(&mut masm, &load_receiver);
    let by_selector = masm.new_label();
    let link_to_virtual = link_to(&mut masm, &|masm| {
        load_receiver(masm);
        objects.load_class(masm, C, receiver);
        // A method that a class inherits from an interface has no vtable slot.
        masm.load(W32, member, Address::field(METHOD, offset_of!(MethodHead, selector)));
        masm.branch_if_not_zero(W32, member, by_selector);
        select_virtual(masm);
    });
    let link_to_interface = link_to(&mut masm, &|masm| {
        load_receiver(masm);
        objects.load_class(masm, C, receiver);
        masm.bind(by_selector);
        select_interface(masm, miss);
    });

    Unplaced::new(masm, move |at| Linkers {
        invoke_basic: at.address(invoke_basic),
        link_to_static: at.address(link_to_static),
        link_to_special: at.address(link_to_special),
        link_to_virtual: at.address(link_to_virtual),
        link_to_interface: at.address(link_to_interface),
    })
}
