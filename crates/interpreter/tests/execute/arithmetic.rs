//! Arithmetic on edge values against Rust's, constants, locals and stack shuffles.

use std::sync::atomic::Ordering::Relaxed;

use classfile::BasicType::{self, *};
use classfile::bytecode::opcode::*;
use vmdata::RuntimeCall::{DoubleRemainder, FloatRemainder, ResolveSite, ThrowDivisionByZero};
use vmdata::site::ConstantSite;

use crate::mock::*;

trait Number: Copy + std::fmt::Debug {
    const TYPE: BasicType;
    /// The distance of this type's opcodes from those of `int`.
    const ORDER: u8;
    fn edges() -> Vec<Self>;
    fn result(self) -> u64;
    fn is_nan_result(_: u64) -> bool {
        false
    }

    fn slots(self) -> Vec<u64> {
        if Self::TYPE.slots() == 2 { vec![self.result(), 0xbad] } else { vec![int(self.result() as i32)] }
    }
}

impl Number for i32 {
    const TYPE: BasicType = Int;
    const ORDER: u8 = 0;
    fn edges() -> Vec<i32> {
        vec![0, 1, -1, 7, -7, 33, 65, 0x1_8080, i32::MIN, i32::MAX]
    }
    fn result(self) -> u64 {
        bits(self)
    }
}

impl Number for i64 {
    const TYPE: BasicType = Long;
    const ORDER: u8 = 1;
    fn edges() -> Vec<i64> {
        vec![0, 1, -1, 7, -7, 1 << 32, i32::MIN.into(), i64::MIN, i64::MAX]
    }
    fn result(self) -> u64 {
        self as u64
    }
}

impl Number for f32 {
    const TYPE: BasicType = Float;
    const ORDER: u8 = 2;
    fn edges() -> Vec<f32> {
        f64::edges().into_iter().map(|edge| edge as f32).collect()
    }
    fn result(self) -> u64 {
        self.to_bits().into()
    }
    fn is_nan_result(bits: u64) -> bool {
        f32::from_bits(bits as u32).is_nan()
    }
}

impl Number for f64 {
    const TYPE: BasicType = Double;
    const ORDER: u8 = 3;
    fn edges() -> Vec<f64> {
        vec![0.0, -0.0, 1.5, -2.75, 3e9, -3e9, -2147483648.0, 1e19, -1e19, f64::INFINITY, f64::NAN, -f64::NAN]
    }
    fn result(self) -> u64 {
        self.to_bits()
    }
    fn is_nan_result(bits: u64) -> bool {
        f64::from_bits(bits).is_nan()
    }
}

fn same<R: Number>(actual: u64, expected: R) -> bool {
    actual == expected.result() || R::is_nan_result(actual) && R::is_nan_result(expected.result())
}

fn unary<A: Number, R: Number>(vm: &Vm, opcode: u8, expected: fn(A) -> R) {
    let method = vm.method(A::TYPE.slots() as u32, R::TYPE, &[ILOAD + A::ORDER, 0, opcode, IRETURN + R::ORDER]);
    for a in A::edges() {
        assert!(same(vm.call(method, &a.slots()).unwrap(), expected(a)), "{:?} {a:?}", name(opcode));
    }
}

fn binary<A: Number, B: Number, R: Number>(vm: &Vm, opcode: u8, expected: fn(A, B) -> R) {
    let second = A::TYPE.slots() as u8;
    let code = [ILOAD_0 + 4 * A::ORDER, ILOAD + B::ORDER, second, opcode, IRETURN + R::ORDER];
    let method = vm.method((A::TYPE.slots() + B::TYPE.slots()) as u32, R::TYPE, &code);
    for (a, b) in A::edges().into_iter().flat_map(|a| B::edges().into_iter().map(move |b| (a, b))) {
        let actual = vm.call(method, &[a.slots(), b.slots()].concat());
        if matches!(opcode, IDIV | LDIV | IREM | LREM) && b.result() == 0 {
            assert_eq!(actual, Err(ThrowDivisionByZero));
        } else {
            assert!(same(actual.unwrap(), expected(a, b)), "{:?} {a:?} {b:?}", name(opcode));
        }
    }
}

#[test]
fn integers() {
    macro_rules! check {
        ($vm:ident, $signed:ty, $unsigned:ty) => {
            let order = <$signed>::ORDER;
            binary($vm, IADD + order, <$signed>::wrapping_add);
            binary($vm, ISUB + order, <$signed>::wrapping_sub);
            binary($vm, IMUL + order, <$signed>::wrapping_mul);
            binary($vm, IDIV + order, <$signed>::wrapping_div);
            binary($vm, IREM + order, <$signed>::wrapping_rem);
            binary($vm, IAND + order, |a: $signed, b: $signed| a & b);
            binary($vm, IOR + order, |a: $signed, b: $signed| a | b);
            binary($vm, IXOR + order, |a: $signed, b: $signed| a ^ b);
            binary($vm, ISHL + order, |a: $signed, b: i32| a.wrapping_shl(b as u32));
            binary($vm, ISHR + order, |a: $signed, b: i32| a.wrapping_shr(b as u32));
            binary($vm, IUSHR + order, |a: $signed, b: i32| (a as $unsigned).wrapping_shr(b as u32) as $signed);
            unary($vm, INEG + order, <$signed>::wrapping_neg);
        };
    }
    in_every_configuration(|vm| {
        check!(vm, i32, u32);
        check!(vm, i64, u64);
        binary(vm, LCMP, |a: i64, b: i64| a.cmp(&b) as i32);
    });
}

#[test]
fn floats() {
    macro_rules! check {
        ($vm:ident, $ty:ty, $compare:ident) => {
            let order = <$ty>::ORDER;
            binary($vm, IADD + order, |a: $ty, b: $ty| a + b);
            binary($vm, ISUB + order, |a: $ty, b: $ty| a - b);
            binary($vm, IMUL + order, |a: $ty, b: $ty| a * b);
            binary($vm, IDIV + order, |a: $ty, b: $ty| a / b);
            binary($vm, IREM + order, |a: $ty, b: $ty| a % b);
            unary($vm, INEG + order, |a: $ty| -a);
            binary($vm, $compare, |a: $ty, b: $ty| a.partial_cmp(&b).map_or(-1, |order| order as i32));
            binary($vm, $compare + 1, |a: $ty, b: $ty| a.partial_cmp(&b).map_or(1, |order| order as i32));
        };
    }
    in_every_configuration(|vm| {
        vm.on(FloatRemainder, |_, [a, b, _]| (f32::from_bits(a as u32) % f32::from_bits(b as u32)).to_bits() as usize);
        vm.on(DoubleRemainder, |_, [a, b, _]| (f64::from_bits(a as u64) % f64::from_bits(b as u64)).to_bits() as usize);
        check!(vm, f32, FCMPL);
        check!(vm, f64, DCMPL);
    });
}

#[test]
fn conversions() {
    macro_rules! check {
        ($vm:ident: $($opcode:ident $from:ident $($to:ident)+,)*) => { $(unary($vm, $opcode, |a: $from| a $(as $to)+);)* };
    }
    in_every_configuration(|vm| {
        check! { vm:
            I2L i32 i64, I2F i32 f32, I2D i32 f64, L2I i64 i32, L2F i64 f32, L2D i64 f64,
            F2I f32 i32, F2L f32 i64, F2D f32 f64, D2I f64 i32, D2L f64 i64, D2F f64 f32,
            I2B i32 i8 i32, I2C i32 u16 i32, I2S i32 i16 i32,
        }
    });
}

#[test]
fn constants() {
    let vm = Vm::new();
    assert_eq!(vm.run(Int, &[ICONST_M1, IRETURN], &[]), Ok(bits(-1)));
    assert_eq!(vm.run(Int, &[BIPUSH, 0x80, SIPUSH, 0x80, 1, IADD, IRETURN], &[]), Ok(bits(-128 - 32767)));
    assert_eq!(vm.run(Long, &[LCONST_1, NOP, LRETURN], &[]), Ok(1));
    assert_eq!(vm.run(Float, &[FCONST_2, FRETURN], &[]), Ok(2f32.result()));
    assert_eq!(vm.run(Double, &[DCONST_1, DRETURN], &[]), Ok(1f64.result()));

    let root = vm.root(0x1234).into();
    let cases = [
        (Reference, &[LDC, 0, ARETURN][..], ConstantSite::REFERENCE, root, 0x1234),
        (Int, &[LDC_W, 0, 0, IRETURN], ConstantSite::PRIMITIVE, 77, 77),
        (Long, &[LDC2_W, 0, 0, LRETURN], ConstantSite::PRIMITIVE, u64::MAX, u64::MAX),
    ];
    for (ty, code, kind, bits, expected) in cases {
        let method = vm.method(0, ty, code);
        vm.on(ResolveSite, move |_, _| {
            let site: &ConstantSite = method.site(0);
            site.bits.store(bits, Relaxed);
            site.kind.store(kind, Relaxed);
            address_of(site)
        });
        assert_eq!([vm.call(method, &[]), vm.call(method, &[])], [Ok(expected); 2]);
        assert_eq!(vm.calls(), [ResolveSite]);
    }
}

#[test]
fn locals_narrow_and_wide() {
    let vm = Vm::new();
    let code = [LLOAD_0, WIDE, LSTORE, 1, 2, WIDE, LLOAD, 1, 2, LSTORE_3, LLOAD, 3, LSTORE, 200, LLOAD, 200, LRETURN];
    assert_eq!(vm.run(Long, &code, &[1 << 40, 0]), Ok(1 << 40));
    let code = [IINC, 0, 0xff, ILOAD_0, WIDE, ISTORE, 1, 0, WIDE, IINC, 1, 0, 0xfe, 0, WIDE, ILOAD, 1, 0, IRETURN];
    assert_eq!(vm.run(Int, &code, &[int(1000)]), Ok(1000 - 1 - 512));
}

#[test]
fn stack_shuffles() {
    let vm = Vm::new();
    let cases = [
        (POP, "123"),
        (POP2, "12"),
        (SWAP, "1243"),
        (DUP, "12344"),
        (DUP_X1, "12434"),
        (DUP_X2, "14234"),
        (DUP2, "123434"),
        (DUP2_X1, "134234"),
        (DUP2_X2, "341234"),
    ];
    for (opcode, expected) in cases {
        let mut code = vec![ICONST_1, ICONST_2, ICONST_3, ICONST_4, opcode];
        code.extend([BIPUSH, 10, IMUL, IADD].repeat(expected.len() - 1));
        code.push(IRETURN);
        let top_first = vm.run(Int, &code, &[]).unwrap().to_string();
        assert_eq!(top_first.chars().rev().collect::<String>(), expected);
    }
}
