//! Checks the encoder against an independent disassembler.

use abi::{Fpr, Gpr};
use asm::Precision::{Double, Single};
use asm::Width::{W8, W16, W32, W64};
use asm::x86_64::VectorSize::{V128, V256};
use asm::x86_64::*;
use asm::{Address, Width};
use iced_x86::{Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter, Register};

const BASE: u32 = 0x1000;

fn decode(features: CpuFeatures, emit: impl FnOnce(&mut Assembler)) -> Vec<Instruction> {
    let mut assembler = Assembler::new(features);
    emit(&mut assembler);
    Decoder::with_ip(64, &assembler.finish(BASE), BASE.into(), DecoderOptions::NONE).into_iter().collect()
}

fn text(features: CpuFeatures, emit: impl FnOnce(&mut Assembler)) -> String {
    let mut formatter = IntelFormatter::new();
    formatter.options_mut().set_branch_leading_zeros(false);
    let mut lines = Vec::new();
    for instruction in decode(features, emit) {
        let mut line = String::new();
        formatter.format(&instruction, &mut line);
        lines.push(line);
    }
    lines.join("; ")
}

macro_rules! check {
    ($features:expr; $($method:ident $arguments:tt => $expected:literal,)*) => {
        $(assert_eq!(text($features, |a| a.$method $arguments), $expected);)*
    };
}

fn register(width: Width, Gpr(number): Gpr) -> Register {
    let number = u32::from(number);
    match width {
        W8 if number < 4 => Register::AL + number,
        W8 => Register::SPL + (number - 4),
        W16 => Register::AX + number,
        W32 => Register::EAX + number,
        W64 => Register::RAX + number,
    }
}

#[test]
fn every_register_pair_at_every_width() {
    for width in [W8, W16, W32, W64] {
        for (dst, src) in TARGET.gprs().flat_map(|dst| TARGET.gprs().map(move |src| (dst, src))) {
            let [add] = decode(CpuFeatures::ALL, |a| a.alu(Alu::Add, width, dst, src))[..] else { panic!() };
            assert_eq!((add.op0_register(), add.op1_register()), (register(width, dst), register(width, src)));
        }
    }
}

#[test]
fn every_addressing_mode() {
    let registers = || TARGET.gprs().map(Some).chain([None]);
    let wide = |gpr: Option<Gpr>| gpr.map_or(Register::None, |gpr| register(W64, gpr));
    for (base, index) in registers().flat_map(|base| registers().map(move |index| (base, index))) {
        for (shift, displacement) in [(0, 0), (1, 127), (2, -128), (3, 128), (0, i32::MIN)] {
            let index = index.filter(|&index| index != RSP);
            let shift = if index.is_some() { shift } else { 0 };
            let address = Address { base, index, shift, displacement };
            let loads = decode(CpuFeatures::ALL, |a| {
                a.mov(W64, R9, address);
                a.movups(V256, Fpr(9), address);
            });
            assert_eq!(loads.len(), 2);
            for load in loads {
                assert_eq!((load.memory_base(), load.memory_index()), (wide(base), wide(address.index)));
                assert_eq!(
                    (load.memory_index_scale(), load.memory_displacement32() as i32),
                    (1 << shift, displacement)
                );
            }
        }
    }
}

#[test]
fn integer_instructions() {
    let m = Address::at(R12, 8);
    check! { CpuFeatures::ALL;
        mov_store(W8, m, RSI) => "mov [r12+8],sil",
        mov_store_imm(W16, m, 0x1234) => "mov word ptr [r12+8],1234h",
        mov_imm(R8, 0xffff_ffff) => "mov r8d,0FFFFFFFFh",
        mov_imm(RAX, -2) => "mov rax,0FFFFFFFFFFFFFFFEh",
        mov_imm(R15, 1 << 40) => "mov r15,10000000000h",
        movzx(W8, RAX, RDI) => "movzx eax,dil",
        movzx(W16, R9, m) => "movzx r9d,word ptr [r12+8]",
        movsx(W64, W8, RAX, RSI) => "movsx rax,sil",
        movsx(W32, W16, RAX, RCX) => "movsx eax,cx",
        movsx(W64, W32, RAX, m) => "movsxd rax,[r12+8]",
        lea(W32, RAX, Address::table(0x100, R9, 3)) => "lea eax,[r9*8+100h]",
        alu_store(Alu::Xor, W32, m, RDX) => "xor [r12+8],edx",
        alu_imm(Alu::Cmp, W8, m, 0x80) => "cmp byte ptr [r12+8],80h",
        alu_imm(Alu::Sub, W64, RSP, 128) => "sub rsp,80h",
        alu_imm(Alu::And, W16, RCX, 0x100) => "and cx,100h",
        test(W64, RAX, R8) => "test rax,r8",
        test_imm(W8, RDI, 4) => "test dil,4",
        unary(Unary::Idiv, W64, R11) => "idiv r11",
        unary(Unary::Neg, W32, RAX) => "neg eax",
        imul(W64, RAX, m) => "imul rax,[r12+8]",
        imul_imm(W32, R8, RCX, 1000) => "imul r8d,ecx,3E8h",
        extend_sign_into_rdx(W64) => "cqo",
        shift_imm(Shift::Sar, W64, RDX, 1) => "sar rdx,1",
        shift_imm(Shift::Rol, W16, RDX, 8) => "rol dx,8",
        shift_cl(Shift::Shr, W32, R13) => "shr r13d,cl",
        shiftx(Shift::Sar, W64, R8, RCX, R14) => "sarx r8,rcx,r14",
        andn(W32, RAX, RBX, R9) => "andn eax,ebx,r9d",
        cmov(Cc::L, W64, RAX, R9) => "cmovl rax,r9",
        setcc(Cc::A.negated(), RSI) => "setbe sil",
        popcnt(W64, R8, RAX) => "popcnt r8,rax",
        lzcnt(W32, RAX, RCX) => "lzcnt eax,ecx",
        tzcnt(W32, RAX, RCX) => "tzcnt eax,ecx",
        bsr(W64, RAX, RCX) => "bsr rax,rcx",
        bswap(W64, R10) => "bswap r10",
        bit_test(BitTest::Btc, W64, RAX, 63) => "btc rax,3Fh",
        push(R12) => "push r12",
        pop(m) => "pop qword ptr [r12+8]",
        lock_cmpxchg(W8, m, RSI) => "lock cmpxchg [r12+8],sil",
        lock_xadd(W64, m, RAX) => "lock xadd [r12+8],rax",
        xchg(W32, RCX, R8) => "xchg ecx,r8d",
        mfence() => "mfence",
        store_load_fence() => "lock add dword ptr [rsp-40h],0",
        call_indirect(m) => "call qword ptr [r12+8]",
        call_absolute(0x7fff_0000) => "call 7FFF0000h",
        jcc_absolute(Cc::Ne, 0x10) => "jne 10h",
    }
}

#[test]
fn vector_instructions_in_both_encodings() {
    let (m, x1, x2, x9) = (Address::at(RAX, 0), Fpr(1), Fpr(2), Fpr(9));
    check! { CpuFeatures { avx: false, ..CpuFeatures::ALL };
        scalar(Scalar::Sub, Double, x9, x1, x2) => "movaps xmm9,xmm1; subsd xmm9,xmm2",
        scalar(Scalar::Sqrt, Single, x1, x1, x2) => "sqrtss xmm1,xmm2",
        movs_store(Single, m, x9) => "movss [rax],xmm9",
        mov_to_fpr(W64, x9, RAX) => "movq xmm9,rax",
        cvt_from_int(Double, W64, x1, R8) => "cvtsi2sd xmm1,r8",
        ucomis(Single, x1, x2) => "ucomiss xmm1,xmm2",
        round(Rounding::Down, Double, x1, x2) => "roundsd xmm1,xmm2,9",
        pextr(W64, RAX, x9, 1) => "pextrq rax,xmm9,1",
    }
    check! { CpuFeatures::ALL;
        scalar(Scalar::Div, Single, x1, x2, x9) => "vdivss xmm1,xmm2,xmm9",
        movs_load(Double, x9, m) => "vmovsd xmm9,[rax]",
        mov_from_fpr(W32, R8, x1) => "vmovd r8d,xmm1",
        cvtt_to_int(W64, Single, RAX, x1) => "vcvttss2si rax,xmm1",
        cvt_precision(Double, x1, x2) => "vcvtsd2ss xmm1,xmm2,xmm2",
        fmadd231(Double, x1, x2, x9) => "vfmadd231sd xmm1,xmm2,xmm9",
        movups_store(V256, m, x1) => "vmovups [rax],ymm1",
        packed(Packed::CompareEqual(W16), V256, x1, x2, m) => "vpcmpeqw ymm1,ymm2,[rax]",
        packed(Packed::Add(W64), V128, x1, x2, x9) => "vpaddq xmm1,xmm2,xmm9",
        packed(Packed::Float(Scalar::Mul, Double), V128, x1, x2, x9) => "vmulpd xmm1,xmm2,xmm9",
        pmovmskb(V256, RAX, x9) => "vpmovmskb eax,ymm9",
        ptest(V256, x1, x2) => "vptest ymm1,ymm2",
        pinsr(W32, x1, x2, RAX, 3) => "vpinsrd xmm1,xmm2,eax,3",
        vpbroadcast(W8, V256, x1, x2) => "vpbroadcastb ymm1,xmm2",
        packed(Packed::PackSigned(W16), V128, x1, x2, x9) => "vpackssdw xmm1,xmm2,xmm9",
        packed(Packed::Min(W32), V256, x1, x2, x9) => "vpminsd ymm1,ymm2,ymm9",
        packed(Packed::Max(W8), V256, x1, x2, x9) => "vpmaxsb ymm1,ymm2,ymm9",
        packed(Packed::ShiftEach(Shift::Shr, W64), V256, x1, x2, x9) => "vpsrlvq ymm1,ymm2,ymm9",
        packed(Packed::Saturating { subtracts: true, is_signed: false, width: W16 }, V128, x1, x2, x9) => "vpsubusw xmm1,xmm2,xmm9",
        vconvert(Conversion::Extend { from: W8, to: W32, is_signed: true }, V256, x9, Address::at(RAX, 0)) => "vpmovsxbd ymm9,[rax]",
        vconvert(Conversion::Extend { from: W16, to: W64, is_signed: false }, V256, x1, x2) => "vpmovzxwq ymm1,xmm2",
        vconvert(Conversion::FromInts(Single), V256, x1, x9) => "vcvtdq2ps ymm1,ymm9",
        vconvert(Conversion::TruncateToInts(Double), V256, x1, x9) => "vcvttpd2dq xmm1,ymm9",
        vpshift(Shift::Sar, W32, V256, x9, x2, 3) => "vpsrad ymm9,ymm2,3",
        vpshift(Shift::Shl, W64, V256, x1, x9, 3) => "vpsllq ymm1,ymm9,3",
        vpshift(Shift::Shr, W16, V128, x1, x2, 3) => "vpsrlw xmm1,xmm2,3",
        vcvtps2ph(V256, x1, x9) => "vcvtps2ph xmm1,ymm9,0",
        vpblendvb(V256, x1, x9, x2, x1) => "vpblendvb ymm1,ymm1,ymm2,ymm9",
        vfmadd(Single, V256, x1, [x2, x1, x9]) => "vfmadd213ps ymm1,ymm2,ymm9",
        vpmaskmov_store(W64, V256, Address::at(RAX, 0), x2, x9) => "vpmaskmovq [rax],ymm2,ymm9",
        pext(W64, RAX, RCX, RDX) => "pext rax,rcx,rdx",
        pdep(W32, RAX, RCX, RDX) => "pdep eax,ecx,edx",
        vextract_high(x1, x9) => "vextracti128 xmm1,ymm9,1",
        vextract_high(Address::at(RAX, 8), x9) => "vextracti128 [rax+8],ymm9,1",
        vinsert_high(x1, x9, Address::at(RAX, 8)) => "vinsertf128 ymm1,ymm9,[rax+8],1",
        shufps(V256, x1, x2, x9, [1, 2, 0, 0]) => "vshufps ymm1,ymm2,ymm9,9",
        vzeroupper() => "vzeroupper",
    }
}

#[test]
fn labels_resolve_and_backward_jumps_are_short() {
    let listing = text(CpuFeatures::ALL, |a| {
        let (top, end) = (a.new_label(), a.new_label());
        a.bind(top);
        a.jcc(Cc::E, end);
        a.jmp(top);
        a.jcc_short(Cc::L, end);
        a.alu_imm(Alu::Cmp, W32, end, 1000);
        a.jmp_through_table(end, R9, RAX);
        a.bind(end);
    });
    let expected =
        "je 101Eh; jmp short 1000h; jl short 101Eh; cmp dword ptr [101Eh],3E8h; mov eax,[r9*4+101Eh]; jmp rax";
    assert_eq!(listing, expected);
}

#[test]
fn padding_is_made_of_nops() {
    for bytes in 1..20 {
        let nops = decode(CpuFeatures::ALL, |a| a.nop(bytes));
        assert!(nops.iter().all(|nop| nop.mnemonic() == iced_x86::Mnemonic::Nop));
        assert_eq!(nops.iter().map(Instruction::len).sum::<usize>(), bytes);
    }
}
