//! Every form of the encoder, and the sequences that reach large constants and addresses.

use abi::{Fpr, Gpr};
use asm::Precision::{Double, Single};
use asm::Width::{W8, W16, W32, W64};
use asm::aarch64::*;
use asm::{Address, MacroAssembler};
use vmdata::{LowAddress, Symbol};
use yaxpeax_arm::armv8::a64::{Instruction, Opcode, Operand, ShiftStyle, SizeCode};

use crate::{BASE, decode, text};

const X1: Gpr = Gpr(1);
const X2: Gpr = Gpr(2);
const X19: Gpr = Gpr(19);
const V1: Fpr = Fpr(1);
const V2: Fpr = Fpr(2);
const V30: Fpr = Fpr(30);

macro_rules! check {
    ($($method:ident $arguments:tt => $expected:literal,)*) => {{
        let all = [$((text(CpuFeatures::ALL, |a| a.$method $arguments), $expected)),*];
        let wrong: Vec<_> = all.iter().filter(|(actual, expected)| actual != expected).collect();
        assert!(wrong.is_empty(), "{wrong:#?}");
    }};
}

#[test]
fn integer_instructions() {
    check! {
        alu(Alu::Add, W64, X1, X2, X19) => "add x1, x2, x19",
        alu(Alu::Adds, W32, X1, X2, X19) => "adds w1, w2, w19",
        alu(Alu::Sub, W32, X1, ZR, X19) => "neg w1, w19",
        alu(Alu::Sub, W64, SP, SP, X19) => "sub sp, sp, x19",
        alu(Alu::Subs, W64, ZR, SP, X2) => "cmp sp, x2",
        alu(Alu::And, W64, X1, X2, X19) => "and x1, x2, x19",
        alu(Alu::Ands, W32, ZR, X2, X19) => "tst w2, w19",
        alu_shifted(Alu::Add, W64, X1, SP, X2, (Shift::Lsl, 3)) => "add x1, sp, x2, lsl #3",
        alu_shifted(Alu::Sub, W64, X1, X2, X19, (Shift::Asr, 63)) => "sub x1, x2, x19, asr #63",
        alu_shifted(Alu::Eor, W32, X1, X2, X19, (Shift::Lsr, 16)) => "eor w1, w2, w19, lsr #16",
        alu_shifted(Alu::Orr, W32, X1, X2, X19, (Shift::Ror, 1)) => "orr w1, w2, w19, ror #1",
        alu_imm(Alu::Add, W64, SP, X2, 0xfff) => "add sp, x2, #0xfff",
        alu_imm(Alu::Sub, W32, X1, X2, 0x5000) => "sub w1, w2, #0x5, lsl #12",
        alu_imm(Alu::Subs, W64, ZR, X2, 1) => "cmp x2, #0x1",
        alu_imm(Alu::And, W32, X1, X2, 0xffff_ff00) => "and w1, w2, #0xffffff00",
        alu_imm(Alu::Ands, W64, ZR, X2, 4) => "tst x2, #0x4",
        mov(W32, X1, X19) => "mov w1, w19",
        mov(W64, FP, SP) => "mov x29, sp",
        movz(W32, X1, 0x1234, 1) => "mov w1, #0x12340000",
        movn(W64, X1, 1, 0) => "mov x1, #0xfffffffffffffffe",
        movk(W64, X1, 0xffff, 3) => "movk x1, #0xffff, lsl #48",
        extend(true, W64, W32, X1, X2) => "sxtw x1, w2",
        extend(true, W32, W8, X1, X2) => "sxtb w1, w2",
        extend(false, W32, W16, X1, X2) => "uxth w1, w2",
        shift_imm(Shift::Lsl, W64, X1, X2, 3) => "lsl x1, x2, #0x3",
        shift_imm(Shift::Lsr, W32, X1, X2, 31) => "lsr w1, w2, #0x1f",
        shift_imm(Shift::Asr, W64, X1, X2, 40) => "asr x1, x2, #0x28",
        shift_imm(Shift::Ror, W64, X1, X2, 33) => "ror x1, x2, #0x21",
        shift(Shift::Lsl, W32, X1, X2, X19) => "lsl w1, w2, w19",
        shift(Shift::Lsr, W64, X1, X2, X19) => "lsr x1, x2, x19",
        shift(Shift::Asr, W32, X1, X2, X19) => "asr w1, w2, w19",
        shift(Shift::Ror, W64, X1, X2, X19) => "ror x1, x2, x19",
        div(true, W32, X1, X2, X19) => "sdiv w1, w2, w19",
        div(false, W64, X1, X2, X19) => "udiv x1, x2, x19",
        madd(W64, X1, X2, X19, LR) => "madd x1, x2, x19, x30",
        madd(W32, X1, X2, X19, ZR) => "mul w1, w2, w19",
        msub(W32, X1, X2, X19, LR) => "msub w1, w2, w19, w30",
        mul_high(true, X1, X2, X19) => "smulh x1, x2, x19",
        mul_high(false, X1, X2, X19) => "umulh x1, x2, x19",
        unary(Unary::ReverseBits, W64, X1, X2) => "rbit x1, x2",
        unary(Unary::ReverseHalves, W32, X1, X2) => "rev16 w1, w2",
        unary(Unary::ReverseBytes, W32, X1, X2) => "rev w1, w2",
        unary(Unary::ReverseBytes, W64, X1, X2) => "rev x1, x2",
        unary(Unary::LeadingZeros, W32, X1, X2) => "clz w1, w2",
        csel(Choice::Plain, W64, X1, X2, X19, Cc::Hi) => "csel x1, x2, x19, hi",
        csel(Choice::Incremented, W32, X1, X2, X19, Cc::Le) => "csinc w1, w2, w19, le",
        csel(Choice::Negated, W32, X1, X2, X19, Cc::Mi) => "csneg w1, w2, w19, mi",
        cset(X1, Cc::Lo) => "cset w1, lo",
    }
}

#[test]
fn loads_stores_and_barriers() {
    check! {
        ldr(W64, X1, Mode::Offset(SP, 32760)) => "ldr x1, [sp, #0x7ff8]",
        ldr(W32, X1, Mode::Offset(X2, -256)) => "ldur w1, [x2, #-0x100]",
        ldr(W16, X1, Mode::Offset(X2, 1)) => "ldurh w1, [x2, #0x1]",
        ldr(W8, X1, Mode::Indexed(X2, X19)) => "ldrb w1, [x2, x19]",
        ldr(W32, X1, Mode::Scaled(X2, X19)) => "ldr w1, [x2, x19, lsl #2]",
        ldrs(W32, W8, X1, Mode::Offset(X2, 4095)) => "ldrsb w1, [x2, #0xfff]",
        ldrs(W64, W16, X1, Mode::Scaled(X2, X19)) => "ldrsh x1, [x2, x19, lsl #1]",
        ldrs(W64, W32, X1, Mode::Offset(X2, -4)) => "ldursw x1, [x2, #-0x4]",
        str(W64, ZR, Mode::Offset(FP, -32)) => "stur xzr, [x29, #-0x20]",
        str(W8, X1, Mode::Offset(X2, 3)) => "strb w1, [x2, #0x3]",
        ldr_vector(Part::B, V1, Mode::Offset(X2, 1)) => "ldr b1, [x2, #0x1]",
        ldr_vector(Part::H, V1, Mode::Offset(X2, 2)) => "ldr h1, [x2, #0x2]",
        ldr_vector(Part::S, V1, Mode::Scaled(X2, X19)) => "ldr s1, [x2, x19, lsl #2]",
        ldr_vector(Part::Q, V30, Mode::Offset(SP, 496)) => "ldr q30, [sp, #0x1f0]",
        str_vector(Part::D, V1, Mode::Offset(X2, -8)) => "stur d1, [x2, #-0x8]",
        str_vector(Part::Q, V1, Mode::Offset(X2, 8)) => "stur q1, [x2, #0x8]",
        str_vector(Part::Q, V1, Mode::Indexed(X2, X19)) => "str q1, [x2, x19]",
        stp_after_step([FP, LR], SP, -16) => "stp x29, x30, [sp, #-0x10]!",
        ldp_before_step([FP, LR], SP, 16) => "ldp x29, x30, [sp], #0x10",
        ldar(W8, X1, X2) => "ldarb w1, [x2]",
        ldar(W64, X1, X2) => "ldar x1, [x2]",
        ldaxr(W32, X1, X2) => "ldaxr w1, [x2]",
        stlxr(W64, X1, X2, X19) => "stlxr w1, x2, [x19]",
        casal(W64, X1, X2, X19) => "casal x1, x2, [x19]",
        swpal(W32, X1, X2, X19) => "swpal w1, w2, [x19]",
        ldaddal(W64, X1, X2, X19) => "ldaddal x1, x2, [x19]",
        dmb(Barrier::All) => "dmb ish",
        dmb(Barrier::Loads) => "dmb ishld",
        dmb(Barrier::Stores) => "dmb ishst",
    }
}

#[test]
fn float_instructions() {
    check! {
        fbinary(FloatBinary::Mul, Single, V1, V2, V30) => "fmul s1, s2, s30",
        fbinary(FloatBinary::Div, Double, V1, V2, V30) => "fdiv d1, d2, d30",
        fbinary(FloatBinary::Add, Single, V1, V2, V30) => "fadd s1, s2, s30",
        fbinary(FloatBinary::Sub, Double, V1, V2, V30) => "fsub d1, d2, d30",
        fbinary(FloatBinary::Max, Single, V1, V2, V30) => "fmax s1, s2, s30",
        fbinary(FloatBinary::Min, Double, V1, V2, V30) => "fmin d1, d2, d30",
        funary(FloatUnary::Abs, Single, V1, V30) => "fabs s1, s30",
        funary(FloatUnary::Neg, Double, V1, V30) => "fneg d1, d30",
        funary(FloatUnary::Sqrt, Double, V1, V30) => "fsqrt d1, d30",
        funary(FloatUnary::RoundToEven, Double, V1, V30) => "frintn d1, d30",
        funary(FloatUnary::RoundUp, Double, V1, V30) => "frintp d1, d30",
        funary(FloatUnary::RoundDown, Single, V1, V30) => "frintm s1, s30",
        fmadd(Double, V1, V2, V30, Fpr(7)) => "fmadd d1, d2, d30, d7",
        fcmp(Single, V1, V30) => "fcmp s1, s30",
        fcvt(Single, V1, V30) => "fcvt d1, s30",
        fcvt(Double, V1, V30) => "fcvt s1, d30",
        scvtf(Single, W64, V1, X19) => "scvtf s1, x19",
        scvtf(Double, W32, V1, X19) => "scvtf d1, w19",
        fcvtzs(W32, Double, X1, V30) => "fcvtzs w1, d30",
        fcvtzs(W64, Single, X1, V30) => "fcvtzs x1, s30",
        fmov_to_fpr(Double, V1, X19) => "fmov d1, x19",
        fmov_from_fpr(Single, X1, V30) => "fmov w1, s30",
    }
}

#[test]
fn vector_arithmetic() {
    check! {
        lanewise(Lanewise::Add, W64, V1, V2, V30) => "add v1.2d, v2.2d, v30.2d",
        lanewise(Lanewise::Sub, W8, V1, V2, V30) => "sub v1.16b, v2.16b, v30.16b",
        lanewise(Lanewise::CompareEqual, W16, V1, V2, V30) => "cmeq v1.8h, v2.8h, v30.8h",
        lanewise(Lanewise::CompareGreater, W64, V1, V2, V30) => "cmgt v1.2d, v2.2d, v30.2d",
        lanewise(Lanewise::ShiftSigned, W32, V1, V2, V30) => "sshl v1.4s, v2.4s, v30.4s",
        lanewise(Lanewise::ShiftUnsigned, W64, V1, V2, V30) => "ushl v1.2d, v2.2d, v30.2d",
        lanewise(Lanewise::AddPairs, W32, V1, V2, V30) => "addp v1.4s, v2.4s, v30.4s",
        lanewise(Lanewise::Mul, W32, V1, V2, V30) => "mul v1.4s, v2.4s, v30.4s",
        lanewise(Lanewise::Max, W32, V1, V2, V30) => "smax v1.4s, v2.4s, v30.4s",
        lanewise(Lanewise::Min, W16, V1, V2, V30) => "smin v1.8h, v2.8h, v30.8h",
        lanewise(Lanewise::And, W64, V1, V2, V30) => "and v1.16b, v2.16b, v30.16b",
        lanewise(Lanewise::AndNot, W32, V1, V2, V30) => "bic v1.16b, v2.16b, v30.16b",
        lanewise(Lanewise::Or, W16, V1, V2, V30) => "orr v1.16b, v2.16b, v30.16b",
        lanewise(Lanewise::Xor, W32, V1, V2, V30) => "eor v1.16b, v2.16b, v30.16b",
        lanewise(Lanewise::Select, W32, V1, V2, V30) => "bsl v1.16b, v2.16b, v30.16b",
        lanewise_unary(LanewiseUnary::Abs, W32, V1, V30) => "abs v1.4s, v30.4s",
        lanewise_unary(LanewiseUnary::Neg, W64, V1, V30) => "neg v1.2d, v30.2d",
        lanewise_unary(LanewiseUnary::Not, W8, V1, V30) => "mvn v1.16b, v30.16b",
        lanewise_unary(LanewiseUnary::BitCount, W8, V1, V30) => "cnt v1.16b, v30.16b",
        lanewise_shift(Shift::Lsl, W64, V1, V30, 63) => "shl v1.2d, v30.2d, #0x3f",
        lanewise_shift(Shift::Lsr, W32, V1, V30, 1) => "ushr v1.4s, v30.4s, #0x1",
        lanewise_shift(Shift::Asr, W8, V1, V30, 7) => "sshr v1.16b, v30.16b, #0x7",
        lanewise_fbinary(FloatBinary::Add, Single, V1, V2, V30) => "fadd v1.4s, v2.4s, v30.4s",
        lanewise_fbinary(FloatBinary::Sub, Double, V1, V2, V30) => "fsub v1.2d, v2.2d, v30.2d",
        lanewise_fbinary(FloatBinary::Mul, Double, V1, V2, V30) => "fmul v1.2d, v2.2d, v30.2d",
        lanewise_fbinary(FloatBinary::Div, Single, V1, V2, V30) => "fdiv v1.4s, v2.4s, v30.4s",
        lanewise_fbinary(FloatBinary::Max, Double, V1, V2, V30) => "fmax v1.2d, v2.2d, v30.2d",
        lanewise_fbinary(FloatBinary::Min, Single, V1, V2, V30) => "fmin v1.4s, v2.4s, v30.4s",
        lanewise_funary(FloatUnary::Abs, Single, V1, V30) => "fabs v1.4s, v30.4s",
        lanewise_funary(FloatUnary::Neg, Double, V1, V30) => "fneg v1.2d, v30.2d",
        lanewise_funary(FloatUnary::Sqrt, Double, V1, V30) => "fsqrt v1.2d, v30.2d",
        lanewise_funary(FloatUnary::RoundToEven, Double, V1, V30) => "frintn v1.2d, v30.2d",
        lanewise_funary(FloatUnary::RoundUp, Single, V1, V30) => "frintp v1.4s, v30.4s",
        lanewise_funary(FloatUnary::RoundDown, Double, V1, V30) => "frintm v1.2d, v30.2d",
        fmla(Double, V1, V2, V30) => "fmla v1.2d, v2.2d, v30.2d",
        lanewise_scvtf(Single, V1, V30) => "scvtf v1.4s, v30.4s",
        lanewise_fcvtzs(Double, V1, V30) => "fcvtzs v1.2d, v30.2d",
        across(Across::Add, W32, V1, V30) => "addv s1, v30.4s",
        across(Across::Add, W64, V1, V30) => "addp d1, v30.2d",
        across(Across::Max, W16, V1, V30) => "smaxv h1, v30.8h",
        across(Across::Min, W32, V1, V30) => "sminv s1, v30.4s",
        across(Across::MaxUnsigned, W8, V1, V30) => "umaxv b1, v30.16b",
        across(Across::MinUnsigned, W8, V1, V30) => "uminv b1, v30.16b",
    }
}

#[test]
fn vector_rearrangements() {
    check! {
        widen(true, Half::Low, W8, V1, V30) => "sshll v1.8h, v30.8b, #0x0",
        widen(false, Half::High, W32, V1, V30) => "ushll2 v1.2d, v30.4s, #0x0",
        narrow(Half::Low, W16, V1, V30) => "xtn v1.4h, v30.4s",
        narrow(Half::High, W8, V1, V30) => "xtn2 v1.16b, v30.8h",
        fcvtl(Half::High, V1, V30) => "fcvtl2 v1.2d, v30.4s",
        fcvtn(Half::Low, V1, V30) => "fcvtn v1.2s, v30.2d",
        permute(Permute::UnzipEven, W32, V1, V2, V30) => "uzp1 v1.4s, v2.4s, v30.4s",
        permute(Permute::UnzipOdd, W64, V1, V2, V30) => "uzp2 v1.2d, v2.2d, v30.2d",
        permute(Permute::ZipLow, W8, V1, V2, V30) => "zip1 v1.16b, v2.16b, v30.16b",
        permute(Permute::ZipHigh, W16, V1, V2, V30) => "zip2 v1.8h, v2.8h, v30.8h",
        permute(Permute::TransposeEven, W32, V1, V2, V30) => "trn1 v1.4s, v2.4s, v30.4s",
        permute(Permute::TransposeOdd, W32, V1, V2, V30) => "trn2 v1.4s, v2.4s, v30.4s",
        ext(V1, V2, V30, 8) => "ext v1.16b, v2.16b, v30.16b, #0x8",
        tbl(V1, V2, 2, V30) => "tbl v1.16b, {v2.16b, v3.16b}, v30.16b",
        clear_vector(V30) => "movi v30.2d, #0x0",
        dup(W16, V1, X19) => "dup v1.8h, w19",
        dup(W64, V1, X19) => "dup v1.2d, x19",
        dup_lane(W32, V1, V30, 3) => "mov v1.4s, v30.s[3]",
        ins_lane(W32, V1, 3, V30, 2) => "mov v1.s[3], v30.s[2]",
        ins_lane(W64, V1, 0, V30, 1) => "mov v1.d[0], v30.d[1]",
        ins(W64, V1, 1, X19) => "mov v1.d[1], x19",
        umov(W8, X1, V30, 15) => "umov w1, v30.b[15]",
        umov(W64, X1, V30, 1) => "mov x1, v30.d[1]",
        ld_interleaved(W64, V1, 2, X19) => "ld2 {v1.2d, v2.2d}, [x19]",
        ld_interleaved(W32, V1, 3, X19) => "ld3 {v1.4s, v2.4s, v3.4s}, [x19]",
        st_interleaved(W8, V1, 4, X19) => "st4 {v1.16b, v2.16b, v3.16b, v4.16b}, [x19]",
    }
}

#[test]
fn branches_and_addresses_of_code() {
    check! {
        br(X19) => "br x19",
        blr(X19) => "blr x19",
        ret() => "ret",
        udf() => "udf #0x0",
        b_absolute(BASE - 8) => "b $-0x8",
        bl_absolute(BASE + (127 << 20)) => "bl $+0x7f00000",
        bl_absolute(0x1234_5678) => "bl $+0x4; mov w15, #0x5678; movk w15, #0x1234, lsl #16; br x15",
        adrp(X1, 0x7fff_f123) => "adrp x1, $+0x7fffe000",
        adrp(X1, 0) => "adrp x1, $-0x1000",
    }
    let listing = text(CpuFeatures::ALL, |a| {
        let (top, end) = (a.here(), a.new_label());
        a.b_if(Cc::Gt.negated(), end);
        a.cbz(W32, X1, top);
        a.cbnz(W64, X2, end);
        a.b(top);
        a.bl(end);
        a.adr(X1, top);
        a.ldr_literal(Part::D, V1, end);
        a.align(32);
        a.bind(end);
    });
    let expected =
        "b.le $+0x20; cbz w1, $-0x4; cbnz x2, $+0x18; b $-0xc; bl $+0x10; adr x1, $-0x14; ldr d1, $+0x8; nop";
    assert_eq!(listing, expected);
}

#[test]
#[should_panic(expected = "out of range")]
fn a_branch_that_cannot_reach_is_refused() {
    decode(CpuFeatures::ALL, |a| {
        let end = a.new_label();
        a.b_if(Cc::Eq, end);
        a.align(Assembler::MAX_CODE_BYTES);
        a.bind(end);
    });
}

/// Runs the instructions that compute constants and addresses. Gives the registers, and the address of the last load.
fn evaluate(code: &[Instruction], mut registers: [u64; 32]) -> ([u64; 32], u64) {
    let mut loaded = 0;
    for (instruction, pc) in code.iter().zip((u64::from(BASE)..).step_by(4)) {
        let or_zero = |number: u16| if number == 31 { 0 } else { registers[usize::from(number)] };
        let value = |operand: Operand| match operand {
            Operand::Register(_, number) => or_zero(number),
            Operand::RegisterOrSP(_, number) => registers[usize::from(number)],
            Operand::RegShift(ShiftStyle::LSL | ShiftStyle::UXTX, count, _, number) => or_zero(number) << count,
            Operand::Immediate(bits) => bits.into(),
            Operand::Imm64(bits) => bits,
            Operand::ImmShift(bits, count) => u64::from(bits) << count,
            Operand::PCOffset(offset) => (pc & !0xfff).wrapping_add_signed(offset),
            Operand::RegPreIndex(base, offset, false) => registers[usize::from(base)].wrapping_add(offset as u64),
            Operand::RegRegOffset(base, index, _, _, count) => {
                registers[usize::from(base)].wrapping_add(or_zero(index) << count)
            }
            _ => panic!("{instruction} has {operand:?}"),
        };
        let [dst, a, b, _] = instruction.operands;
        let result = match (instruction.opcode, a) {
            (Opcode::MOVZ | Opcode::ADRP, _) => value(a),
            (Opcode::MOVN, _) => !value(a),
            (Opcode::MOVK, Operand::ImmShift(_, count)) => value(dst) & !(0xffff << count) | value(a),
            (Opcode::ORR, _) => value(a) | value(b),
            (Opcode::ADD, _) => value(a).wrapping_add(value(b)),
            (Opcode::SUB, _) => value(a).wrapping_sub(value(b)),
            _ => {
                loaded = value(a);
                continue;
            }
        };
        let (Operand::Register(size, number) | Operand::RegisterOrSP(size, number)) = dst else { panic!("{dst:?}") };
        registers[usize::from(number)] = if size == SizeCode::W { result as u32 as u64 } else { result };
    }
    (registers, loaded)
}

fn constant(value: u64) -> (u64, usize) {
    let code = decode(CpuFeatures::ALL, |a| a.mov_imm(X1, value as i64));
    (evaluate(&code, [0x5555; 32]).0[1], code.len())
}

#[test]
fn every_repeated_run_of_ones_takes_one_instruction() {
    for period in [2, 4, 8, 16, 32, 64] {
        for (ones, rotation) in (1..period).flat_map(|ones| (0..period).map(move |rotation| (ones, rotation))) {
            let value = (0..64).step_by(period).fold(0, |all, at| all | ((1u64 << ones) - 1) << at);
            let value = value.rotate_left(rotation as u32);
            assert!(is_logical_immediate(W64, value as i64));
            assert_eq!(constant(value), (value, 1));
        }
    }
}

#[test]
fn any_constant_is_built_from_the_halves_that_matter() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let halves = [(); 4].map(|()| [0, 0xffff, rng.u64(..0x10000), 0xff0][rng.usize(..4)]);
        let value = halves.iter().fold(0, |all, half| all << 16 | half);
        let needed = [0, 0xffff].map(|filler| halves.iter().filter(|&&half| half != filler).count());
        let (built, length) = constant(value);
        // A symbol has both of its moves, since it may come to be any address.
        let most = match [value >> 32, value].map(|bits| u32::try_from(bits).ok().and_then(Symbol::split)) {
            [Some(_), _] => constant(value & 0xffff_ffff).1 + 2,
            [_, Some(_)] => 2,
            _ => needed[0].min(needed[1]).max(1),
        };
        assert!(built == value && length <= most, "{value:#x}");
    }
}

#[test]
fn a_symbol_in_either_half_of_a_constant_is_bound_with_its_addend() {
    let (symbol, address) = (u64::from(Symbol(0).address().0), 0x7abc_fe00);
    for (value, bound) in [(symbol, address), (symbol + 9, address + 9), (symbol << 32 | 5, address << 32 | 5)] {
        let mut masm = Assembler::new(CpuFeatures::ALL);
        masm.mov_imm(X1, value as i64);
        let mut code = std::mem::take(&mut *masm).close();
        code.bind(|it| (it == Symbol(0)).then_some(LowAddress(address as u32)));
        let code = decode(CpuFeatures::ALL, |a| a.emit_bytes(&code.place(BASE)));
        assert_eq!(evaluate(&code, [0x5555; 32]).0[1], bound);
    }
}

#[test]
fn every_address_is_reached_with_only_the_temporaries_changed() {
    let before: [u64; 32] = std::array::from_fn(|number| 0x1_0000_0000 * number as u64 + 0x1230);
    let displacements = [0, 1, 16, -256, -257, 4095, 4096, 32768, 0x12_3456, -0x100_0000, 0x7654_3210, i32::MIN];
    let bases = [None, Some(X1), Some(SP)];
    for (base, index) in bases.into_iter().flat_map(|base| [None, Some(X1), Some(X2)].map(|index| (base, index))) {
        for (shift, displacement) in (0..4).flat_map(|shift| displacements.map(|displacement| (shift, displacement))) {
            let address = Address { base, index, shift, displacement };
            let [base, index] = [base, index].map(|register| register.map_or(0, |it| before[usize::from(it.0)]));
            let expected = (base + (index << shift)).wrapping_add(displacement as u64);
            let run = |emit: &dyn Fn(&mut Assembler)| {
                let (mut after, loaded) = evaluate(&decode(CpuFeatures::ALL, emit), before);
                TEMPORARIES.iter().for_each(|it| after[usize::from(it.0)] = before[usize::from(it.0)]);
                (after, loaded)
            };
            for width in [W8, W16, W32, W64] {
                assert_eq!(run(&|a| a.load(width, X19, address)), (before, expected), "{address:?}");
                assert_eq!(run(&|a| a.store(width, address, 0x12345)), (before, expected), "{address:?}");
            }
            let mut computed = before;
            computed[1] = expected;
            assert_eq!(run(&|a| a.load_address(X1, address)).0, computed, "{address:?}");
        }
    }
}
