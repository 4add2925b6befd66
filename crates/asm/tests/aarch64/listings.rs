//! Listings of the shared sequences. An emulator on a CPU with stronger ordering hides a missing barrier, so these
//! tests name each one.

use abi::{Gpr, Plan};
use asm::Width::{W32, W64};
use asm::aarch64::{Assembler, CpuFeatures, TARGET};
use asm::entries::{Surroundings, emit_entries, emit_return};
use asm::{Address, Fence, MacroAssembler, Objects, locks};
use classfile::BasicType;
use layout::{HeaderMode, ObjectModel, ReferenceEncoding};
use vmdata::{BarrierState, Counters, LowAddress, Passed, Shape, ValueField, ValueShape};

use crate::text;

const WORD: Address = Address::at(Gpr(1), 8);

#[test]
fn each_fence_has_its_barrier() {
    let fences = [Fence::Acquire, Fence::Release, Fence::StoreStore, Fence::Full];
    let listing = text(CpuFeatures::ALL, |a| fences.into_iter().for_each(|fence| a.fence(fence)));
    assert_eq!(listing, "dmb ishld; dmb ish; dmb ishst; dmb ish");
    assert_eq!(text(CpuFeatures::ALL, |a| a.spin_wait()), "isb");
}

#[test]
fn an_entry_word_is_acquired() {
    assert_eq!(text(CpuFeatures::ALL, |a| a.call_to(WORD)), "add x14, x1, #0x8; ldar x14, [x14]; blr x14");
    assert_eq!(text(CpuFeatures::ALL, |a| a.jump_to(Address::at(Gpr(12), 0))), "ldar x14, [x12]; br x14");
}

#[test]
fn atomic_updates_are_full_fences_with_and_without_lse() {
    let both = |emit: fn(&mut Assembler)| {
        [CpuFeatures::ALL, CpuFeatures::default()]
            .map(|features| text(features, emit).replace("add x14, x1, #0x8; ", ""))
    };
    let compare_exchange = [
        "mov w0, w2; casal w0, w3, [x14]; cmp w0, w2",
        "ldaxr w0, [x14]; cmp w0, w2; b.ne $+0xc; stlxr w15, w3, [x14]; cbnz w15, $-0x10; dmb ish",
    ];
    assert_eq!(both(|a| a.compare_exchange(W32, Gpr(0), WORD, Gpr(2), Gpr(3))), compare_exchange);
    let exchange = ["swpal x2, x0, [x14]", "ldaxr x0, [x14]; stlxr w15, x2, [x14]; cbnz w15, $-0x8; dmb ish"];
    assert_eq!(both(|a| a.exchange(W64, Gpr(0), WORD, Gpr(2))), exchange);
    let fetch_add = [
        "ldaddal x2, x0, [x14]",
        "ldaxr x0, [x14]; add x15, x0, x2; stlxr w0, x15, [x14]; cbnz w0, $-0xc; dmb ish; sub x0, x15, x2",
    ];
    assert_eq!(both(|a| a.fetch_add(W64, Gpr(0), WORD, Gpr(2))), fetch_add);
}

#[test]
fn locking_and_unlocking_order_memory_and_have_no_branch_for_values() {
    for sequence in [locks::lock, locks::unlock] {
        let emit = |masm: &mut Assembler| {
            let slow = masm.here();
            sequence(masm, Gpr(1), slow);
        };
        let (with_lse, without) = (text(CpuFeatures::ALL, emit), text(CpuFeatures::default(), emit));
        assert!(with_lse.contains("casal x15, x17, [x1]; cmp x15, x16; b.ne"), "{with_lse}");
        assert_eq!(with_lse.matches("; b.").count(), 3, "{with_lse}");
        assert!(without.contains("ldaxr x15, [x1]; cmp x15, x16; b.ne $+0xc; stlxr w15, x17, [x1]"), "{without}");
        assert!(without.contains("dmb ish; b.ne"), "{without}");
    }
}

/// `int volume(int scale)` in a value class with seven `int` fields, which implements an interface.
#[test]
fn the_manual_lists_real_entries() {
    let int = Passed::Plain(BasicType::Int);
    let fields = (0..7).map(|index| ValueField { offset: 8 + 4 * index, passed: int }).collect();
    let receiver = Passed::Fields(Box::leak(Box::new(ValueShape { class: LowAddress::NULL, fields })));
    let shape = Shape { receiver: Some(receiver), parameters: vec![int], result: int, is_dispatched: true };
    let model = ObjectModel::new(HeaderMode::Compact, ReferenceEncoding::Narrow { shift: 3 });
    let vm = Surroundings {
        objects: Objects { model, barrier: BarrierState { cards: 0, summary: 0 } },
        counters: Counters::default(),
        throw_stack_overflow: LowAddress::NULL,
        inline_cache_miss: LowAddress::NULL,
    };
    let listing = text(CpuFeatures::default(), |masm| {
        emit_entries(masm, &vm, &shape, &Plan::new(&shape, &TARGET), Some(16));
        emit_return(masm, true);
    });
    let lines: Vec<_> = listing.split("; ").filter(|&line| line != "nop").collect();
    let manual = include_str!("../../../../docs/aarch64.md");
    let listed = manual.split("```asm\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap_or_default();
    let listed =
        listed.lines().filter_map(|line| line.split(';').next()).map(str::trim).filter(|line| !line.is_empty());
    assert!(listed.eq(lines.iter().copied()), "the entries are now:\n{}", lines.join("\n"));
}
