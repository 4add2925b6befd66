//! Runs the machine code of single operations, with each form of operand and on the oldest and the present CPU, and
//! compares what it gives with what Rust computes.

use std::sync::atomic::AtomicI64;

use abi::shuffle::{Move, sequence};
use abi::{HOST, Location, WORD};
use asm::entries::emit_move;
use asm::{Address, CpuFeatures, HostAssembler, MacroAssembler, Objects};
use classfile::BasicType;
use compiler::backend::{CODE_ALIGNMENT, Machine, emit};
use compiler::ir::cfg::Cfg;
use compiler::ir::*;
use layout::{HeaderMode, ObjectModel, ReferenceEncoding};
use vmdata::{BarrierState, LowAddress, Passed, Shape, low_memory};

const CODE_BYTES: usize = 1 << 20;
const INTEGERS: [i64; 13] =
    [0, 1, -1, 3, 9, 33, 255, 0xffff, 0xffff_ffff, i32::MIN as i64, i32::MAX as i64, i64::MIN, 0x1234_5678_9abc_def1];
const FLOATS: [f64; 10] = [0.0, -0.0, 1.0, -2.5, 3.5, 3e9, -1e30, f64::INFINITY, f64::NAN, 1e-40];
const TYPES: [Type; 4] = [Type::I32, Type::I64, Type::F32, Type::F64];

#[derive(Clone, Copy, Debug)]
enum Form {
    Parameter,
    Constant,
    Memory,
}

const FORMS: [Form; 3] = [Form::Parameter, Form::Constant, Form::Memory];

/// Bits as a constant of this type has them.
fn samples(ty: Type) -> Vec<i64> {
    match ty {
        Type::F32 => FLOATS.map(|value| (value as f32).to_bits().into()).to_vec(),
        Type::F64 => FLOATS.map(|value| value.to_bits() as i64).to_vec(),
        _ => INTEGERS.map(|value| canonical(ty, value)).to_vec(),
    }
}

fn canonical(ty: Type, bits: i64) -> i64 {
    match ty {
        Type::I32 => bits as i32 as i64,
        Type::F32 | Type::F64 => from_float(ty, to_float(ty, bits)),
        _ => bits,
    }
}

fn to_float(ty: Type, bits: i64) -> f64 {
    if ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

fn from_float(ty: Type, value: f64) -> i64 {
    let value = if value.is_nan() { f64::NAN } else { value };
    if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() as i64 }
}

fn unsigned(ty: Type, bits: i64) -> u64 {
    if ty == Type::I32 { (bits as u32).into() } else { bits as u64 }
}

/// A C function that calls the compiled code at its last argument with the others.
type Caller = unsafe extern "C" fn(*const i64, i64, i64, usize) -> i64;

fn caller() -> HostAssembler {
    let (mut masm, stack) = (HostAssembler::new(CpuFeatures::default()), Address::at(HOST.stack_pointer, 0));
    let gprs = |registers: &'static [abi::Gpr]| registers.iter().copied().map(Location::Gpr);
    let preserved =
        gprs(HOST.native_preserved_gprs).chain(HOST.native_preserved_fprs.iter().copied().map(Location::Fpr));
    let saves: Vec<_> = preserved.zip((0..).step_by(WORD as usize).map(Location::Stack)).collect();
    masm.enter_frame();
    masm.subtract(HOST.stack_pointer, saves.len().next_multiple_of(2) as i32 * WORD);
    saves.iter().for_each(|&(from, to)| emit_move(&mut masm, Move { from, to }, stack));
    let wanted = gprs(&HOST.argument_gprs[..3]).chain([Location::Gpr(HOST.method)]);
    let moves = gprs(HOST.native_argument_gprs).zip(wanted).map(|(from, to)| Move { from, to });
    sequence(moves, HOST).into_iter().for_each(|step| emit_move(&mut masm, step, stack));
    masm.call_to(HOST.method);
    saves.iter().for_each(|&(to, from)| emit_move(&mut masm, Move { from, to }, stack));
    masm.leave_frame();
    masm.return_to_caller();
    masm
}

struct Bench {
    caller: LowAddress,
    free: LowAddress,
}

impl Bench {
    fn new() -> Bench {
        let start = low_memory::reserve(CODE_BYTES, true).unwrap();
        let mut bench = Bench { caller: start, free: start };
        bench.install(&caller().into_code(start));
        bench
    }

    fn install(&mut self, bytes: &[u8]) {
        // SAFETY: the memory is unused, and far larger than the code of one check.
        unsafe { self.free.as_ptr::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        self.free.0 += bytes.len().next_multiple_of(CODE_ALIGNMENT) as u32;
    }

    /// `build` gets the two operands, and gives the result from the block that it leaves current.
    fn check(
        &mut self,
        operands: [(Type, i64); 2],
        expected: i64,
        build: &dyn Fn(&mut Graph, &mut Block, [Value; 2]) -> Value,
    ) {
        let start = self.free;
        for features in [CpuFeatures::default(), CpuFeatures::detect()] {
            for forms in FORMS.into_iter().flat_map(|first| FORMS.map(|second| [first, second])) {
                let (mut graph, mut block) = (Graph::new(), Graph::ENTRY);
                let [memory, first, second] = [(); 3].map(|()| graph.add_param(block, Type::I64));
                let mut operand = |at: usize, param| match (forms[at], operands[at]) {
                    (Form::Constant, (ty, bits)) => graph.constant(ty, bits),
                    (Form::Memory, (ty, _)) => {
                        let storage = [Storage::I32, Storage::I64, Storage::F32, Storage::F64]
                            [TYPES.iter().position(|&own| own == ty).unwrap()];
                        let (access, index) = (Access::new(storage, 8 * at as i32, Alias::Immutable), graph.long(0));
                        graph.append(block, Op::Load(access), ty, &[memory, index], None)
                    }
                    (Form::Parameter, (ty, _)) => from_word(&mut graph, block, ty, param),
                };
                let values = [operand(0, first), operand(1, second)];
                let result = build(&mut graph, &mut block, values);
                let (ty, word) = (graph[result].ty, to_word(&mut graph, block, result));
                graph.terminate(block, Op::Return, &[word], &[]);
                let actual = self.run(graph, features, operands.map(|operand| operand.1));
                assert_eq!(
                    canonical(ty, actual),
                    canonical(ty, expected),
                    "{operands:x?} as {forms:?} with {features:?}"
                );
            }
        }
        self.free = start;
    }

    fn run(&mut self, mut graph: Graph, features: CpuFeatures, operands: [i64; 2]) -> i64 {
        graph.order = Cfg::new(&graph).order;
        let machine = machine(features);
        let long = Passed::Plain(BasicType::Long);
        let shape = Shape { receiver: None, parameters: vec![long; 3], result: long, is_dispatched: false };
        let base = self.free;
        self.install(&emit(&graph, Some(&shape), &machine).unwrap().place(base).0);
        // SAFETY: the memory is executable, and the code reads only `operands` and changes only what a Java call may.
        unsafe {
            let caller = std::mem::transmute::<*mut u8, Caller>(self.caller.as_ptr());
            caller(operands.as_ptr(), operands[0], operands[1], base.get())
        }
    }
}

#[test]
fn a_null_check_is_left_to_the_access_that_follows_if_that_would_fault() {
    for (offset, implicit_checks) in [(8, 1), (1 << 20, 0)] {
        let (mut graph, block) = (Graph::new(), Graph::ENTRY);
        let (object, null, index) = (graph.add_param(block, Type::Ref), graph.null(), graph.long(0));
        let state = graph.states.push(FrameState {
            parent: None,
            method: LowAddress::NULL,
            bci: 0,
            resume: Resume::Execute,
            stack_depth: 0,
            slots: Default::default(),
            locked: None,
            snapshots: Vec::new(),
        });
        graph.append(block, Op::Guard(Cond::Ne, DeoptReason::Throws), Type::Void, &[object, null], Some(state));
        let load = Op::Load(Access::new(Storage::I64, offset, Alias::Immutable));
        let field = graph.append(block, load, Type::I64, &[object, index], None);
        graph.terminate(block, Op::Return, &[field], &[]);
        graph.order = vec![block];
        let [reference, long] = [BasicType::Reference, BasicType::Long].map(Passed::Plain);
        let shape = Shape { receiver: None, parameters: vec![reference], result: long, is_dispatched: false };
        let emitted = emit(&graph, Some(&shape), &machine(CpuFeatures::default())).unwrap();
        assert_eq!(emitted.place(LowAddress(1 << 20)).1.null_checks.len(), implicit_checks);
    }
}

fn machine(features: CpuFeatures) -> Machine {
    let model = ObjectModel::new(HeaderMode::Compact, ReferenceEncoding::Wide);
    let objects = Objects { model, barrier: BarrierState { cards: 0, summary: 0 } };
    Machine {
        objects,
        features,
        runtime_stubs: vec![LowAddress::NULL; vmdata::RuntimeCall::ALL.len()],
        inline_cache_miss: LowAddress::NULL,
        extend_tlab: LowAddress::NULL,
        counters: Default::default(),
    }
}

fn from_word(graph: &mut Graph, block: Block, ty: Type, mut value: Value) -> Value {
    if matches!(ty, Type::I32 | Type::F32) {
        value = graph.append(block, Op::Unary(UnaryOp::Convert), Type::I32, &[value], None);
    }
    if ty.is_float() { graph.append(block, Op::Unary(UnaryOp::Bitcast), ty, &[value], None) } else { value }
}

fn to_word(graph: &mut Graph, block: Block, value: Value) -> Value {
    let bits = match graph[value].ty {
        Type::F32 => Type::I32,
        Type::F64 => Type::I64,
        _ => return value,
    };
    graph.append(block, Op::Unary(UnaryOp::Bitcast), bits, &[value], None)
}

fn pairs(left: Type, right: Type) -> impl Iterator<Item = (i64, i64)> {
    samples(left).into_iter().flat_map(move |a| samples(right).into_iter().map(move |b| (a, b)))
}

fn integer_result(op: BinaryOp, ty: Type, a: i64, b: i64) -> Option<i64> {
    let (is_long, ua, ub) = (ty == Type::I64, unsigned(ty, a), unsigned(ty, b));
    let count = b as u32 % if is_long { 64 } else { 32 };
    Some(match op {
        _ if op.is_division() && b == 0 => return None,
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::Div => a.wrapping_div(b),
        BinaryOp::Rem => a.wrapping_rem(b),
        BinaryOp::UDiv => (ua / ub) as i64,
        BinaryOp::URem => (ua % ub) as i64,
        BinaryOp::MulHigh if is_long => ((i128::from(a) * i128::from(b)) >> 64) as i64,
        BinaryOp::UMulHigh if is_long => ((u128::from(ua) * u128::from(ub)) >> 64) as i64,
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::Shl => a << count,
        BinaryOp::Shr => a >> count,
        BinaryOp::UShr => (ua >> count) as i64,
        BinaryOp::RotateLeft if is_long => a.rotate_left(count),
        BinaryOp::RotateLeft => (a as i32).rotate_left(count).into(),
        _ => return None,
    })
}

fn float_result(op: BinaryOp, a: f64, b: f64) -> Option<f64> {
    Some(match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => a / b,
        BinaryOp::Min | BinaryOp::Max if a.is_nan() || b.is_nan() => f64::NAN,
        BinaryOp::Min => std::cmp::min_by(a, b, f64::total_cmp),
        BinaryOp::Max => std::cmp::max_by(a, b, f64::total_cmp),
        _ => return None,
    })
}

#[test]
fn binary_operations() {
    use BinaryOp::*;
    let mut bench = Bench::new();
    let ops =
        [Add, Sub, Mul, Div, Rem, UDiv, URem, MulHigh, UMulHigh, And, Or, Xor, Shl, Shr, UShr, RotateLeft, Min, Max];
    for (op, ty) in ops.into_iter().flat_map(|op| TYPES.map(|ty| (op, ty))) {
        let right = if op.is_shift() { Type::I32 } else { ty };
        for (a, b) in pairs(ty, right) {
            let of_floats = || float_result(op, to_float(ty, a), to_float(ty, b)).map(|result| from_float(ty, result));
            let Some(expected) = (if ty.is_float() { of_floats() } else { integer_result(op, ty, a, b) }) else {
                continue;
            };
            bench.check([(ty, a), (right, b)], expected, &|graph, block, args| {
                graph.append(*block, Op::Binary(op), ty, &args, None)
            });
        }
    }
}

/// A back end may fold the inner operation into the outer one.
#[test]
fn operations_on_shifts_and_products() {
    use BinaryOp::*;
    let mut bench = Bench::new();
    let inner = [(Shl, 2), (Shr, 33), (UShr, 7), (RotateLeft, 5), (Mul, 9), (Mul, 33), (Mul, -7)];
    for (op, ty) in [Add, Sub, And, Or, Xor].into_iter().flat_map(|op| [Type::I32, Type::I64].map(|ty| (op, ty))) {
        for ((a, b), (inner, constant)) in pairs(ty, ty).step_by(5).zip(inner.into_iter().cycle()) {
            let right = canonical(ty, integer_result(inner, ty, b, constant).unwrap());
            bench.check([(ty, a), (ty, b)], integer_result(op, ty, a, right).unwrap(), &|graph, block, [a, b]| {
                let constant = graph.constant(if inner.is_shift() { Type::I32 } else { ty }, constant);
                let right = graph.append(*block, Op::Binary(inner), ty, &[b, constant], None);
                graph.append(*block, Op::Binary(op), ty, &[a, right], None)
            });
        }
    }
}

#[test]
fn atomic_operations_give_the_old_contents_and_store_the_new() {
    let (mut bench, word) = (Bench::new(), AtomicI64::new(0));
    for (storage, ty) in [(Storage::I32, Type::I32), (Storage::I64, Type::I64)] {
        let access = Access::new(storage, 0, Alias::Any);
        for (old, b) in pairs(ty, ty).step_by(7) {
            let exchanged = if old == b { 77 } else { old };
            for (op, new) in
                [(AtomicOp::Exchange, b), (AtomicOp::Add, old.wrapping_add(b)), (AtomicOp::CompareExchange, exchanged)]
            {
                bench.check([(ty, old), (ty, b)], old.wrapping_mul(3) ^ new, &|graph, block, [old, b]| {
                    let (base, index) = (graph.long(word.as_ptr().expose_provenance() as i64), graph.long(0));
                    let (args, three) = ([base, index, b, graph.constant(ty, 77)], graph.constant(ty, 3));
                    let args = &args[..3 + usize::from(op == AtomicOp::CompareExchange)];
                    graph.append(*block, Op::Store(access), Type::Void, &[base, index, old], None);
                    let found = graph.append(*block, Op::Atomic(op, access), ty, args, None);
                    let left = graph.append(*block, Op::Load(access), ty, &[base, index], None);
                    let tripled = graph.append(*block, Op::Binary(BinaryOp::Mul), ty, &[found, three], None);
                    graph.append(*block, Op::Binary(BinaryOp::Xor), ty, &[tripled, left], None)
                });
            }
        }
    }
}

fn unary_result(op: UnaryOp, from: Type, to: Type, a: i64) -> Option<i64> {
    let (float, bits, is_same) = (to_float(from, a), unsigned(from, a), from == to);
    let padding = if from == Type::I32 { 32 } else { 0 };
    Some(match (op, from.is_float(), to) {
        (UnaryOp::Neg, false, _) if is_same => a.wrapping_neg(),
        (UnaryOp::Neg, true, _) if is_same => from_float(to, -float),
        (UnaryOp::Abs, true, _) if is_same => from_float(to, float.abs()),
        (UnaryOp::Sqrt, true, _) if is_same => from_float(to, float.sqrt()),
        (UnaryOp::LeadingZeros, false, Type::I32) => (bits.leading_zeros() - padding).into(),
        (UnaryOp::TrailingZeros, false, Type::I32) => bits.trailing_zeros().min(64 - padding).into(),
        (UnaryOp::BitCount, false, Type::I32) => bits.count_ones().into(),
        (UnaryOp::ByteSwap, false, _) if is_same => a.swap_bytes() >> padding,
        (UnaryOp::ExtendI8, _, Type::I32) if is_same => (a as i8).into(),
        (UnaryOp::ExtendI16, _, Type::I32) if is_same => (a as i16).into(),
        (UnaryOp::ZeroExtend, _, Type::I64) if from == Type::I32 => bits as i64,
        (UnaryOp::Convert, ..) if is_same => return None,
        (UnaryOp::Convert, true, Type::I32) => (float as i32).into(),
        (UnaryOp::Convert, true, Type::I64) => float as i64,
        (UnaryOp::Convert, true, _) => from_float(to, float),
        (UnaryOp::Convert, false, Type::F32) => (a as f32).to_bits().into(),
        (UnaryOp::Convert, false, Type::F64) => from_float(to, a as f64),
        (UnaryOp::Convert, false, _) => a,
        _ => return None,
    })
}

#[test]
fn unary_operations() {
    use UnaryOp::*;
    let mut bench = Bench::new();
    for op in
        [Neg, Abs, Sqrt, LeadingZeros, TrailingZeros, BitCount, ByteSwap, ExtendI8, ExtendI16, ZeroExtend, Convert]
    {
        for (from, to) in TYPES.into_iter().flat_map(|from| TYPES.map(|to| (from, to))) {
            for (a, expected) in samples(from).into_iter().filter_map(|a| Some((a, unary_result(op, from, to, a)?))) {
                bench.check([(from, a); 2], expected, &|graph, block, args| {
                    graph.append(*block, Op::Unary(op), to, &args[..1], None)
                });
            }
        }
    }
}

fn holds(cond: Cond, ty: Type, a: i64, b: i64) -> Option<bool> {
    use Cond::*;
    let order = match cond {
        NoBits | AnyBits => return (!ty.is_float()).then_some((a & b == 0) == (cond == NoBits)),
        _ if ty.is_float() => to_float(ty, a).partial_cmp(&to_float(ty, b)),
        ULt | ULe | UGt | UGe => Some(unsigned(ty, a).cmp(&unsigned(ty, b))),
        _ => Some(a.cmp(&b)),
    };
    Some(order.map_or(matches!(cond, Ne | ULt | ULe | UGt | UGe), |order| match cond {
        Eq => order.is_eq(),
        Lt | ULt => order.is_lt(),
        Le | ULe => order.is_le(),
        Gt | UGt => order.is_gt(),
        Ge | UGe => order.is_ge(),
        _ => order.is_ne(),
    }))
}

/// Ends `block` with `op`, and gives the index of the successor that it took.
fn taken_successor(graph: &mut Graph, block: &mut Block, op: Op, args: &[Value], count: i32) -> Value {
    let (sides, merge): (Vec<Block>, _) =
        ((0..count).map(|side| graph.add_block(side as f32)).collect(), graph.add_block(1.0));
    graph.terminate(std::mem::replace(block, merge), op, args, &sides);
    for (index, side) in (0..).zip(sides) {
        let index = graph.int(index);
        graph.terminate(side, Op::Jump, &[index], &[merge]);
    }
    graph.add_param(merge, Type::I32)
}

#[test]
fn comparisons_branches_and_selections() {
    use Cond::*;
    let mut bench = Bench::new();
    for (cond, ty) in [Eq, Ne, Lt, Le, Gt, Ge, ULt, ULe, UGt, UGe, NoBits, AnyBits]
        .into_iter()
        .flat_map(|cond| TYPES.map(|ty| (cond, ty)))
    {
        for (a, b, holds) in pairs(ty, ty).step_by(3).filter_map(|(a, b)| Some((a, b, holds(cond, ty, a, b)?))) {
            let operands = [(ty, a), (ty, b)];
            bench.check(operands, holds.into(), &|graph, block, args| {
                graph.append(*block, Op::Compare(cond), Type::I32, &args, None)
            });
            bench.check(operands, (!holds).into(), &|graph, block, args| {
                taken_successor(graph, block, Op::Branch(cond), &args, 2)
            });
            if ty.is_integer() {
                bench.check(operands, if holds { b } else { a }, &|graph, block, [a, b]| {
                    graph.append(*block, Op::Select(cond), ty, &[a, b, b, a], None)
                });
            }
        }
    }
}

#[test]
fn switches_find_their_cases_in_tables_and_by_search() {
    let mut bench = Bench::new();
    let keys = [i32::MIN, i32::MIN + 1, -3, -2, 0, 1, 3, 4, 6, 900, 901, 903, 904, 70_000, i32::MAX];
    for chosen in [&keys[..], &keys[2..9], &keys[..2]] {
        let cases: Vec<(i32, u32)> = chosen.iter().copied().zip(1..).collect();
        for key in keys.into_iter().flat_map(|key| [key, key.wrapping_add(1)]) {
            let expected = cases.iter().find(|case| case.0 == key).map_or(0, |case| case.1);
            bench.check([(Type::I32, key.into()); 2], expected.into(), &|graph, block, args| {
                let op = Op::Switch(graph.switches.push(cases.clone()));
                taken_successor(graph, block, op, &args[..1], cases.len() as i32 + 1)
            });
        }
    }
}
