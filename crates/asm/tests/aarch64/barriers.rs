//! The sequences of the barrier interface, with references shifted by 3. x86-64's are executed by the tests of the
//! interpreter and the compiler.

use abi::Gpr;
use asm::aarch64::{Assembler, CpuFeatures};
use asm::{Address, Exchange, Label, Objects, barriers};
use layout::{HeaderMode, ObjectModel, ReferenceEncoding};
use vmdata::BarrierState;

use crate::text;

const SLOT: Address = Address::at(Gpr(1), 0);
const OBJECTS: Objects = Objects {
    model: ObjectModel::new(HeaderMode::Compact, ReferenceEncoding::Narrow { shift: 3 }),
    barrier: BarrierState { cards: 0x10, summary: 0x20 },
};
const CARD_TEST: &str = "add x16, x1, #0x0; lsr x16, x16, #0x9; ldrb w14, [x16, #0x10]; cmp w14, #0x1; b.ne $+0x4";

/// Leaves slow paths out, so that a branch to one goes to the next instruction.
struct FastPaths<'a>(&'a mut Assembler);

impl barriers::Emitter for FastPaths<'_> {
    type Masm = Assembler;

    fn masm(&mut self) -> &mut Assembler {
        self.0
    }

    fn objects(&self) -> Objects {
        OBJECTS
    }

    fn slow_path(&mut self, rejoin: Label, _: impl FnOnce(&mut Assembler)) -> Label {
        rejoin
    }
}

fn listing(emit: impl FnOnce(&mut FastPaths)) -> String {
    text(CpuFeatures::ALL, |masm| emit(&mut FastPaths(masm))).replace(CARD_TEST, "CARD")
}

#[test]
fn only_a_store_that_may_make_an_old_object_refer_to_a_young_one_marks_its_card() {
    assert_eq!(listing(|e| barriers::store(e, SLOT, Gpr(2))), "lsr x16, x2, #0x3; str w16, [x1]; CARD");
    assert_eq!(listing(|e| barriers::store(e, SLOT, 0)), "str wzr, [x1]");
    assert_eq!(listing(|e| barriers::initialize(e.0, OBJECTS, SLOT, Gpr(2))), "lsr x16, x2, #0x3; str w16, [x1]");
}

#[test]
fn an_exchange_encodes_its_inputs_marks_the_card_and_decodes_its_result() {
    let exchange = |expected| listing(|e| barriers::exchange(e, SLOT, Exchange { old: Gpr(0), expected, new: Gpr(3) }));
    assert_eq!(exchange(None), "lsr x16, x3, #0x3; swpal w16, w0, [x1]; CARD; lsl x0, x0, #0x3");
    assert_eq!(
        exchange(Some(Gpr(2))),
        "lsr x16, x2, #0x3; lsr x17, x3, #0x3; mov w0, w16; casal w0, w17, [x1]; cmp w0, w16; CARD; lsl x0, x0, #0x3"
    );
}
