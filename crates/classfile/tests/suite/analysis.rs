//! Decoding, liveness and reference maps, on small methods.

use crate::builder::Builder;
use classfile::bytecode::{DecodeError, Instruction, decode, opcode::*};
use classfile::{BasicType, Liveness, ReferenceMaps};

/// The first stack slot in the builder's methods.
const STACK: usize = 8;

fn analyse(descriptor: &str, bytecode: &[u8], handlers: &[[u16; 4]]) -> (Liveness, ReferenceMaps) {
    let mut class = Builder::new((49, 0), 0x21);
    assert_eq!(class.method_ref("callee", "(JLA;)[I"), 8);
    let code = class.code(bytecode, handlers, &[]);
    class.method(0x08, "run", descriptor, &[code]);
    let class = class.parse().unwrap();
    (Liveness::new(&class.method(0).code.unwrap()), ReferenceMaps::new(&class.method(0), &class.pool))
}

fn references(maps: &ReferenceMaps, bci: u32) -> Vec<usize> {
    maps.at(bci, |_| unreachable!()).references().collect()
}

#[test]
fn encodings_fold_away() {
    let load = Instruction::Load { kind: BasicType::Double, local: 3 };
    for code in [&[DLOAD_3][..], &[DLOAD, 3], &[WIDE, DLOAD, 0, 3]] {
        assert_eq!(decode(code, 0), Ok((load, code.len() as u32)));
    }
    assert_eq!(decode(&[F2D], 0).unwrap().0, Instruction::Convert { from: BasicType::Float, to: BasicType::Double });
    assert_eq!(decode(&[NOP, GOTO, 0xFF, 0xFF], 1), Ok((Instruction::Goto(0), 4)));
    assert_eq!(decode(&[GOTO, 0, 3], 0), Err(DecodeError::BadTarget));
}

#[test]
fn switches_list_their_cases() {
    for (opcode, operands) in [(TABLESWITCH, &[1, 5, 6, 2, 3][..]), (LOOKUPSWITCH, &[1, 2, 5, 2, 6, 3])] {
        let code: Vec<_> = [NOP, opcode, 0, 0].into_iter().chain(operands.iter().flat_map(|&n| [0, 0, 0, n])).collect();
        let Ok((Instruction::Switch(switch), next)) = decode(&code, 1) else { panic!("not a switch") };
        assert_eq!((switch.default_target(), next as usize), (2, code.len()));
        assert!(switch.cases().eq([(5, 3), (6, 4)]));
    }
}

#[test]
fn stack_slots_follow_calls_and_shuffles() {
    let (_, maps) = analyse("(LA;J)V", &[LLOAD_1, ALOAD_0, DUP_X2, INVOKESTATIC, 0, 8, RETURN], &[]);
    assert_eq!(references(&maps, 1), [0]);
    assert_eq!(references(&maps, 3), [STACK, STACK + 3]);
    assert_eq!(references(&maps, 6), [STACK, STACK + 1]);
    assert_eq!([0, 1, 3, 6].map(|bci| maps.stack_depth(bci)), [0, 2, 4, 2]);
}

#[test]
fn loops_and_handlers_keep_locals_alive() {
    let code = [ILOAD_1, IFNE, 0xFF, 0xFF, ACONST_NULL, ASTORE_0, RETURN, ALOAD_0, ATHROW];
    let (liveness, maps) = analyse("(LA;ILA;)V", &code, &[[4, 6, 7, 0]]);
    assert!(liveness.at(1).iter().eq([0, 1]));
    assert!(liveness.at(5).iter().eq([0]));
    assert_eq!(liveness.at(6).iter().count(), 0);
    assert_eq!(references(&maps, 7), [0, STACK]);
}

#[test]
fn a_subroutine_has_a_map_for_each_caller() {
    let with_reference = [ACONST_NULL, ASTORE_0, JSR, 0, 12, ALOAD_0, POP];
    let with_int = [ICONST_0, ISTORE_0, JSR, 0, 5, ILOAD_0, IRETURN];
    let (_, maps) = analyse("()I", &[&with_reference[..], &with_int, &[ASTORE_1, NOP, RET, 1]].concat(), &[]);
    for (bci, address_slot) in [(14, STACK), (15, 1), (16, 1)] {
        let map = |address| maps.at(bci, move |slot| if slot == address_slot { address } else { 0 });
        assert!(map(5).references().eq([0]));
        assert_eq!(map(12).references().count(), 0);
    }
    assert_eq!(references(&maps, 5), [0]);
}

#[test]
fn the_longest_methods_are_analysed() {
    // Each jump goes backwards, the worst order for both analyses.
    let mut code = vec![GOTO_W, 0, 0, 0xEA, 0x64, ALOAD_0, ARETURN, GOTO, 0xFF, 0xFE];
    (0..19_999).for_each(|_| code.extend([GOTO, 0xFF, 0xFD]));
    let (_, maps) = analyse("(LA;)LA;", &code, &[]);
    assert_eq!(references(&maps, 30_004), [0]);
}

#[test]
fn a_debugger_keeps_arguments_alive_until_they_change_their_type() {
    let mut class = Builder::new((49, 0), 0x21);
    let code = class.code(&[NOP, ICONST_0, ISTORE_1, NOP, RETURN], &[], &[]);
    class.method(0x08, "run", "(LA;LA;)V", &[code]);
    let class = class.parse().unwrap();
    let maps = ReferenceMaps::keeping_variables(&class.method(0), &class.pool);
    assert_eq!([0, 2, 3, 4].map(|bci| references(&maps, bci)), [vec![0, 1], vec![0, 1], vec![0], vec![0]]);
}
