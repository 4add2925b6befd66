//! The barriers in the AArch64 interpreter, as a disassembler reads them. Running it in an emulator would not miss one.

use classfile::BasicType;
use classfile::bytecode::opcode::*;
use std::collections::HashSet;
use vmdata::{LowAddress, RuntimeCall};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction, Opcode, Operand};

use crate::mock::*;

/// The instructions from an address on, with their addresses. Tables in between mostly do not decode.
fn code_from(start: usize) -> impl Iterator<Item = (usize, Instruction)> {
    (start..).step_by(4).filter_map(|address| {
        Some((address, InstDecoder::default().decode(&mut U8Reader::new(&read::<[u8; 4]>(address))).ok()?))
    })
}

/// The text of the instructions up to the first that does not fall through or that closes a loop, with each `b` followed.
fn path_from(start: usize) -> String {
    let (mut lines, mut seen, mut code) = (Vec::new(), HashSet::new(), code_from(start));
    while let Some((address, instruction)) = code.next().filter(|it| seen.insert(it.0)) {
        match (instruction.opcode, instruction.operands[0]) {
            (Opcode::BR | Opcode::RET, _) => break,
            (Opcode::B, Operand::PCOffset(offset)) => code = code_from(address.wrapping_add_signed(offset as isize)),
            _ => lines.push(instruction.to_string()),
        }
    }
    lines.join("; ")
}

fn template(vm: &Vm, opcode: u8) -> String {
    let table = code_from(vm.entries.resume.get()).find_map(|(address, it)| match (it.opcode, it.operands[1]) {
        (Opcode::ADR, Operand::PCOffset(offset)) => Some(address.wrapping_add_signed(offset as isize)),
        _ => None,
    });
    path_from(read::<LowAddress>(table.unwrap() + size_of::<LowAddress>() * usize::from(opcode)).get())
}

#[test]
fn new_objects_and_constructors_end_in_a_store_fence() {
    let vm = Vm::new();
    for opcode in [NEW, NEWARRAY, ANEWARRAY, RETURN] {
        let text = template(vm, opcode);
        let (_, rest) = text.split_once("dmb ishst").unwrap_or_else(|| panic!("{text}"));
        assert!(rest.split("; ").filter(|line| line.starts_with("st")).all(|line| line.contains("[x21")), "{text}");
    }
}

#[test]
fn a_site_is_acquired_before_it_is_read() {
    let vm = Vm::new();
    for opcode in [LDC, GETSTATIC, PUTFIELD, INVOKEVIRTUAL, INVOKEDYNAMIC, NEW, CHECKCAST] {
        let text = template(vm, opcode);
        assert!(text.split("; ").find(|line| line.contains("[x6")).is_some_and(|it| it.starts_with("ldar")), "{text}");
    }
}

#[test]
fn each_volatile_access_has_its_fences() {
    let (vm, accesses) = (Vm::new(), 2 * (BasicType::ALL.len() - 1));
    let code = code_from(vm.entries.interpreter.start.get()).take_while(|it| it.0 < vm.entries.interpreter.end.get());
    let event = |(_, instruction): (_, Instruction)| match instruction.to_string() {
        line if line.starts_with("dmb") => Some(line),
        line if line.ends_with("[x3, x4]") => Some(line[..2].to_owned()),
        _ => None,
    };
    let events = code.filter_map(event).collect::<Vec<_>>().join(", ");
    assert_eq!(events.matches("ld, dmb ishld").count(), accesses, "{events}");
    assert_eq!(events.matches("dmb ish, st, dmb ish").count(), accesses, "{events}");
}

#[test]
fn a_runtime_call_has_a_fence_and_keeps_whole_vectors_where_they_live() {
    let vm = Vm::new();
    for (call, width) in [(RuntimeCall::Poll, 'd'), (RuntimeCall::PollWithVectors, 'q')] {
        let text = path_from(vm.entries.runtime_stub(call).get());
        let (before, after) = text.split_once("dmb ishst; blr").unwrap_or_else(|| panic!("{text}"));
        let moves = [before.matches(&format!("str {width}")).count(), after.matches(&format!("ldr {width}")).count()];
        assert_eq!(moves, [32; 2], "{text}");
    }
}
