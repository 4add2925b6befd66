//! The barriers in compiled AArch64 code, as a disassembler reads them. Running it in an emulator would not miss one.

#![cfg(target_arch = "aarch64")]

use asm::{CpuFeatures, Objects};
use classfile::BasicType;
use compiler::backend::{Machine, emit};
use compiler::ir::cfg::Cfg;
use compiler::ir::*;
use layout::{HeaderMode, ObjectModel, ReferenceEncoding};
use vmdata::{BarrierState, EntryKind, LowAddress, Passed, RuntimeCall, Shape};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::InstDecoder;

/// The offsets by which the listing tells the accesses apart.
const SHARED: i32 = 0x100;
const OWN: i32 = 0x200;

/// A method that takes an object which other threads have too.
struct Method {
    graph: Graph,
    block: Block,
    shared: Value,
}

fn shape() -> Shape {
    let (parameters, result) = (vec![Passed::Plain(BasicType::Reference)], Passed::Plain(BasicType::Void));
    Shape { receiver: None, parameters, result, is_dispatched: false }
}

impl Method {
    fn add(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.graph.append(self.block, op, ty, args, None)
    }

    fn fence(&mut self, fence: Fence) {
        self.add(Op::Fence(fence), Type::Void, &[]);
    }

    fn allocate(&mut self) -> Value {
        self.add(Op::Allocate { class: LowAddress(0x1000), size: 1024, is_value: true }, Type::Ref, &[])
    }

    fn access(&mut self, op: impl Fn(Access) -> Op, ty: Type, holder: Value, values: &[Value]) -> Value {
        let is_reference = values.iter().any(|&value| self.graph[value].ty == Type::Ref);
        let storage = if is_reference { Storage::Ref } else { Storage::I32 };
        let access = Access::new(storage, if holder == self.shared { SHARED } else { OWN }, Alias::Any);
        let args = [&[holder, self.graph.long(0)], values].concat();
        self.add(op(access), ty, &args)
    }

    fn store(&mut self, holder: Value, value: Value) {
        self.access(Op::Store, Type::Void, holder, &[value]);
    }

    fn store_number(&mut self, holder: Value) {
        let number = self.graph.int(7);
        self.store(holder, number);
    }

    fn jump(&mut self) -> Block {
        let next = self.graph.add_block(1.0);
        self.graph.terminate(std::mem::replace(&mut self.block, next), Op::Jump, &[], &[next]);
        next
    }
}

/// The accesses, barriers and calls of the path that ends in the return.
fn events(build: impl FnOnce(&mut Method)) -> String {
    let mut graph = Graph::new();
    let shared = graph.add_param(Graph::ENTRY, Type::Ref);
    let mut method = Method { graph, block: Graph::ENTRY, shared };
    build(&mut method);
    let Method { mut graph, block, .. } = method;
    graph.terminate(block, Op::Return, &[], &[]);
    graph.order = Cfg::new(&graph).order;
    let model = ObjectModel::new(HeaderMode::Compact, ReferenceEncoding::Narrow { shift: 3 });
    let machine = Machine {
        objects: Objects { model, barrier: BarrierState { cards: 0, summary: 0 } },
        features: CpuFeatures::ALL,
        runtime_stubs: vec![LowAddress::NULL; RuntimeCall::ALL.len()],
        inline_cache_miss: LowAddress::NULL,
        extend_tlab: LowAddress::NULL,
        counters: Default::default(),
    };
    let (code, _) = emit(&graph, Some(&shape()), &machine).unwrap().place(LowAddress::NULL);
    let lines = code.chunks(4).map(|word| InstDecoder::default().decode(&mut U8Reader::new(word)).unwrap().to_string());
    let event = |line: String| {
        let mnemonic = line.split(' ').next()?;
        let place = [(SHARED, "shared"), (OWN, "own")].into_iter().find(|it| line.ends_with(&format!("{:#x}]", it.0)));
        match (mnemonic, place) {
            ("dmb", _) => Some(line),
            ("ldar" | "blr" | "casal", _) => Some(mnemonic.to_owned()),
            (_, place) => Some(format!("{mnemonic} {}", place?.1)),
        }
    };
    lines.take_while(|line| line != "ret").filter_map(event).collect::<Vec<_>>().join(", ")
}

#[test]
fn fences_stay_where_they_are() {
    let listed = events(|m| {
        m.fence(Fence::Release);
        m.store_number(m.shared);
        m.fence(Fence::Full);
        m.access(Op::Load, Type::I32, m.shared, &[]);
        m.fence(Fence::Acquire);
    });
    assert_eq!(listed, "dmb ish, str shared, dmb ish, ldr shared, dmb ishld");
}

#[test]
fn one_fence_comes_between_filling_objects_and_showing_them() {
    let listed = events(|m| {
        let [inner, outer] = [m.allocate(), m.allocate()];
        m.store_number(inner);
        m.store(outer, inner);
        m.store_number(m.shared);
        m.store(m.shared, outer);
        m.store(m.shared, inner);
    });
    assert_eq!(listed, "str own, str own, str shared, dmb ishst, str shared, str shared");
}

#[test]
fn an_object_that_was_shown_hides_no_other() {
    let listed = events(|m| {
        let outer = m.allocate();
        m.store(m.shared, outer);
        let inner = m.allocate();
        m.store(outer, inner);
    });
    assert_eq!(listed, "dmb ishst, str shared, dmb ishst, str own");
    let listed = events(|m| {
        let outer = m.allocate();
        m.access(|access| Op::Atomic(AtomicOp::CompareExchange, access), Type::Ref, m.shared, &[m.shared, outer]);
        let inner = m.allocate();
        m.store(outer, inner);
    });
    assert_eq!(listed, "casal, dmb ishst, str own");
}

#[test]
fn a_constructor_that_has_called_needs_a_second_fence() {
    let listed = events(|m| {
        let (object, method) = (m.allocate(), m.graph.address(LowAddress(0x2000)));
        let (shape, entry) = (shape(), EntryKind::Normal);
        let call = m.graph.calls.push(CallInfo { shape, entry, result: CallResult::Plain, is_cached: false });
        m.add(Op::Call(call), Type::Void, &[method, object]);
        m.store_number(object);
        m.fence(Fence::Freeze);
    });
    assert_eq!(listed, "dmb ishst, ldar, blr, str own, dmb ishst");
}

#[test]
fn a_fence_is_owed_across_blocks_but_not_into_a_loop() {
    let listed = events(|m| {
        let object = m.allocate();
        m.jump();
        m.store_number(object);
        m.jump();
        let header = m.jump();
        m.store_number(m.shared);
        m.store(m.shared, object);
        let sides = [m.graph.add_block(1.0), m.graph.add_block(1.0)];
        m.graph.terminate(header, Op::Branch(Cond::Eq), &[m.shared, object], &sides);
        m.graph.terminate(sides[0], Op::Jump, &[], &[header]);
        m.block = sides[1];
    });
    assert_eq!(listed, "str own, dmb ishst, str shared, str shared");
}
