//! Listings of the shared sequences on x86-64, as a disassembler reads them.

use abi::Plan;
use abi::x86_64::{RSI, TARGET};
use asm::entries::{Surroundings, emit_entries, emit_return};
use asm::x86_64::{Assembler, CpuFeatures};
use asm::{MacroAssembler, Objects, locks};
use classfile::BasicType;
use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};
use layout::{HeaderMode, ObjectModel, ReferenceEncoding};
use vmdata::{BarrierState, Counters, LowAddress, Passed, Shape, ValueField, ValueShape};

/// A line for each instruction but the padding, with its offset.
fn listing(emit: impl FnOnce(&mut Assembler)) -> Vec<String> {
    let (mut masm, mut formatter) = (Assembler::new(CpuFeatures::default()), IntelFormatter::new());
    emit(&mut masm);
    let options = formatter.options_mut();
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_space_after_operand_separator(true);
    let code = masm.finish(0);
    let lines = Decoder::new(64, &code, DecoderOptions::NONE).into_iter().map(|instruction| {
        let mut line = format!("{:02x}  ", instruction.ip());
        formatter.format(&instruction, &mut line);
        line
    });
    lines.filter(|line| !line.contains("nop") && !line.contains("xchg ax")).collect()
}

#[test]
fn locking_has_no_branch_for_values() {
    let lines = listing(|masm| {
        let slow = masm.here();
        locks::lock(masm, RSI, slow);
    });
    let mnemonics = lines.iter().filter_map(|line| line.split_whitespace().nth(1));
    // The lock stack is full, the lock is held already, and the swap has failed.
    assert_eq!(mnemonics.filter(|it| it.starts_with('j')).collect::<Vec<_>>(), ["jae", "je", "jne"], "{lines:#?}");
}

/// `int volume(int scale)` in a value class with six `int` fields, which implements an interface.
#[test]
fn the_manual_lists_real_entries() {
    let int = Passed::Plain(BasicType::Int);
    let fields = (0..6).map(|index| ValueField { offset: 8 + 4 * index, passed: int }).collect();
    let receiver = Passed::Fields(Box::leak(Box::new(ValueShape { class: LowAddress::NULL, fields })));
    let shape = Shape { receiver: Some(receiver), parameters: vec![int], result: int, is_dispatched: true };
    let model = ObjectModel::new(HeaderMode::Compact, ReferenceEncoding::Narrow { shift: 3 });
    let vm = Surroundings {
        objects: Objects { model, barrier: BarrierState { cards: 0, summary: 0 } },
        counters: Counters::default(),
        throw_stack_overflow: LowAddress::NULL,
        inline_cache_miss: LowAddress(0x1000),
    };
    let lines = listing(|masm| {
        emit_entries(masm, &vm, &shape, &Plan::new(&shape, &TARGET), Some(16));
        emit_return(masm, true);
    });
    let manual = include_str!("../../../docs/calling-convention.md");
    let listed = manual.split("```asm\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap_or_default();
    let listed =
        listed.lines().filter_map(|line| line.split(';').next()).map(str::trim).filter(|line| !line.is_empty());
    assert!(listed.eq(&lines), "the entries are now:\n{}", lines.join("\n"));
}
