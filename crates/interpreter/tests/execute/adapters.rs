//! Round trips from the interpreter through the entries of hand-made compiled code, and back through the adapters.

use std::sync::atomic::Ordering::Relaxed;

use abi::frame::INCOMING_ARGUMENTS;
use abi::shuffle::{Move, sequence};
use abi::{Argument, HOST, Location, Plan};
use asm::Width::W64;
use asm::entries::{Surroundings, emit_entries, emit_move, emit_return};
use asm::{Address, HostAssembler, MacroAssembler, Objects};
use classfile::BasicType::*;
use classfile::bytecode::opcode::*;
use fastrand::Rng;
use vmdata::RuntimeCall::*;
use vmdata::{EntryKind, LowAddress, Part, Passed, Shape, ValueField, ValueShape, frame, value_word};

use crate::mock::*;

fn value(fields: impl IntoIterator<Item = Passed>) -> Passed {
    let fields = fields.into_iter().zip(2..).map(|(passed, word)| ValueField { offset: 8 * word, passed }).collect();
    Passed::Fields(Box::leak(Box::new(ValueShape { class: LowAddress(0x100), fields })))
}

fn random_passed(rng: &mut Rng, depth: u32) -> Passed {
    if depth == 0 || rng.bool() {
        return Passed::Plain([Int, Long, Float, Double, Reference][rng.usize(..5)]);
    }
    value((0..rng.u32(..5)).map(|_| random_passed(rng, depth - 1)).collect::<Vec<_>>())
}

/// Makes an argument, and adds what each of its parts must be to `parts`.
fn random_argument(vm: &Vm, rng: &mut Rng, passed: Passed, nullable: bool, parts: &mut Vec<Option<u64>>) -> u64 {
    match passed {
        Passed::Plain(ty) => {
            let bits = if ty.slots() == 2 { rng.u64(..) } else { u64::from(rng.u32(..)) & !7 };
            parts.push(Some(bits));
            bits
        }
        Passed::Fields(_) if nullable && rng.u32(..4) == 0 => {
            let cleared = |part| matches!(part, Part::ValueWord | Part::Plain(Reference)).then_some(0);
            parts.extend(passed.parts().into_iter().map(cleared));
            0
        }
        Passed::Fields(value) => {
            let object = vm.allocate(64);
            parts.push(Some(object as u64));
            for field in &value.fields {
                let (slot, bits) =
                    (object + field.offset as usize, random_argument(vm, rng, field.passed, true, parts));
                if field.passed.basic_type() == Reference {
                    vm.store_reference(slot, bits as usize)
                } else {
                    write(slot, bits)
                }
            }
            object as u64
        }
    }
}

/// A method whose compiled code is `body` between the real entries and the real return.
fn compile(vm: &Vm, shape: &Shape, frame_bytes: u32, body: impl FnOnce(&mut HostAssembler, &Plan)) -> Method {
    let (plan, mut masm) = (Plan::new(shape, HOST), HostAssembler::new(vm.config.features));
    let objects = Objects { model: vm.config.model, barrier: vm.config.barrier };
    let surroundings = Surroundings {
        objects,
        counters: vm.config.counters,
        throw_stack_overflow: vm.entries.runtime_stub(ThrowStackOverflow),
        inline_cache_miss: vm.entries.inline_cache_miss,
    };
    let offsets = emit_entries(&mut masm, &surroundings, shape, &plan, Some(frame_bytes)).verified;
    body(&mut masm, &plan);
    emit_return(&mut masm, plan.extends_stack());
    let base = vm.allocate(masm.offset() as usize);
    write_bytes(base, &masm.into_code(LowAddress::new(base)));

    let slots = shape.arguments(EntryKind::Normal).map(|passed| passed.basic_type().slots() as u32).sum();
    let method = vm.method(slots, shape.result.basic_type(), &[]);
    (method.head.entries.iter().zip(offsets)).for_each(|(entry, offset)| entry.store(base + offset as usize, Relaxed));
    method.entered_at(vm.install(interpreter::generate_adapters(&vm.config, &vm.entries, shape)).to_compiled)
}

/// Calls the normal entry of `callee`, which has the same shape, with the incoming arguments.
fn forward(masm: &mut HostAssembler, arguments: &[Argument], callee: Method) {
    for argument in arguments {
        if let Location::Stack(offset) = argument.location {
            masm.load(W64, HOST.scratch[0], Address::at(HOST.frame_pointer, INCOMING_ARGUMENTS + offset as i32));
            masm.store(W64, Address::at(HOST.stack_pointer, offset as i32), HOST.scratch[0]);
        }
    }
    masm.load_constant(HOST.method, callee.address().into());
    masm.call_to(Address::field(HOST.method, EntryKind::Normal.offset()));
}

/// An incoming argument of the compiled method that has called the runtime.
fn argument_at(vm: &Vm, location: Location) -> u64 {
    let fp = if let Location::Stack(_) = location { vm.calling_frame() } else { vm.thread.exit_fp.get() };
    read(frame_word(fp, HOST.saved_offset(location)))
}

#[test]
fn random_shapes_reach_compiled_code_and_the_interpreter_again() {
    in_every_configuration(|vm| {
        let mut rng = Rng::with_seed(3);
        for _ in 0..100 {
            let receiver = rng.bool().then(|| value([random_passed(&mut rng, 1)]));
            let parameters = (0..rng.u32(..14)).map(|_| random_passed(&mut rng, 2)).collect();
            let shape =
                Shape { receiver, parameters, result: Passed::Plain(Double), is_dispatched: receiver.is_some() };
            let (mut parts, mut slots) = (Vec::new(), Vec::new());
            for (index, passed) in shape.arguments(EntryKind::Normal).enumerate() {
                let bits = random_argument(vm, &mut rng, passed, index != 0, &mut parts);
                slots.extend([Some(bits), None].into_iter().take(passed.basic_type().slots()));
            }
            let arguments: Vec<u64> = slots.iter().map(|slot| slot.unwrap_or(0)).collect();

            let adapters = vm.install(interpreter::generate_adapters(&vm.config, &vm.entries, &shape));
            let callee = vm.method(slots.len() as u32, Double, &[]).entered_at(vm.entries.native_method);
            callee.head.entries[0].store(vm.entries.prepare_adapters[0].get(), Relaxed);
            vm.on(PrepareAdapters, move |_, _| callee.head.entries[0].swap(adapters.to_interpreter[0].get(), Relaxed));
            vm.on(CallNative, move |vm, _| {
                for (index, expected) in (0..).zip(&slots) {
                    let actual = read::<u64>(frame_word(vm.calling_frame(), frame::slot(index)));
                    assert!(expected.is_none_or(|expected| expected == actual));
                }
                99
            });

            let normal = Plan::new(&shape, HOST).convention(EntryKind::Normal).clone();
            let method = compile(vm, &shape, 16 + normal.stack_bytes, |masm, _| {
                masm.call_to(vm.entries.runtime_stub(Poll));
                forward(masm, &normal.arguments, callee);
            });
            vm.on(Poll, move |vm, _| {
                for (argument, expected) in normal.arguments.iter().zip(&parts) {
                    let actual = argument_at(vm, argument.location);
                    assert!(expected.is_none_or(|expected| expected == actual), "{argument:?}");
                }
                0
            });
            assert_eq!(vm.call(method, &arguments), Ok(99));
            assert_eq!(vm.calls(), [Poll, PrepareAdapters, CallNative]);
        }
    });
}

#[test]
fn cycles_through_registers_and_the_stack_are_broken() {
    let (vm, mut rng) = (Vm::new(), Rng::with_seed(5));
    let parameters = [[Passed::Plain(Long); 9], [Passed::Plain(Double); 9]].concat();
    let shape = Shape { receiver: None, parameters, result: Passed::Plain(Void), is_dispatched: false };
    let plan = Plan::new(&shape, HOST);
    let places: Vec<Location> = plan.convention(EntryKind::Normal).arguments.iter().map(|it| it.location).collect();
    let numbers: Vec<u64> = places.iter().map(|_| rng.u64(..)).collect();
    for _ in 0..100 {
        let mut order: Vec<usize> = (0..places.len()).collect();
        rng.shuffle(&mut order);
        let moves = order.iter().zip(&places).map(|(&from, &to)| Move { from: places[from], to });
        let method = compile(vm, &shape, 16, |masm, _| {
            let incoming = Address::at(HOST.frame_pointer, INCOMING_ARGUMENTS);
            sequence(moves, HOST).into_iter().for_each(|step| emit_move(masm, step, incoming));
            masm.call_to(vm.entries.runtime_stub(Poll));
        });
        let expected: Vec<_> = places.iter().copied().zip(order.iter().map(|&from| numbers[from])).collect();
        vm.on(Poll, move |vm, _| {
            expected.iter().for_each(|&(place, number)| assert_eq!(argument_at(vm, place), number, "{place:?}"));
            0
        });
        assert!(vm.call(method, &numbers.iter().flat_map(|&number| [number, 0]).collect::<Vec<_>>()).is_ok());
        assert_eq!(vm.calls(), [Poll]);
    }
}

#[test]
fn a_value_without_a_heap_copy_is_packed_for_the_interpreter() {
    let vm = Vm::new();
    let shape = Shape {
        receiver: Some(value([Passed::Plain(Long)])),
        parameters: vec![],
        result: Passed::Plain(Reference),
        is_dispatched: false,
    };
    let callee = vm.method(1, Reference, &[ALOAD_0, ARETURN]);
    let adapters = vm.install(interpreter::generate_adapters(&vm.config, &vm.entries, &shape));
    callee.head.entries[0].store(adapters.to_interpreter[0].get(), Relaxed);
    let method = compile(vm, &shape, 16, |masm, _| {
        masm.load_constant(HOST.argument_gprs[0], value_word::FIELDS_ONLY as i64);
        forward(masm, &[], callee);
    });
    vm.on(PackArguments, move |vm, [method, entry, first]| {
        assert_eq!((method, entry), (callee.address() as usize, EntryKind::Normal as usize));
        let field = HOST.saved_offset(Location::Gpr(HOST.argument_gprs[1]));
        write(first, read::<u64>(frame_word(vm.thread.exit_fp.get(), field)));
        0
    });
    assert_eq!(vm.call(method, &[address_of(vm.leak([0u64, 0, 0x7770])) as u64]), Ok(0x7770));
}

#[test]
fn a_tagged_result_is_packed_for_the_interpreter() {
    let vm = Vm::new();
    let shape = Shape {
        receiver: None,
        parameters: vec![Passed::Plain(Long); 2],
        result: value([Passed::Plain(Double)]),
        is_dispatched: false,
    };
    let method = compile(vm, &shape, 16, |masm, plan| {
        for (from, to) in plan.convention(EntryKind::Normal).arguments.iter().zip(&plan.result) {
            emit_move(masm, Move { from: from.location, to: to.location }, Address::at(HOST.stack_pointer, 0));
        }
    });
    vm.on(PackResult, |vm, _| {
        read(frame_word(vm.thread.exit_fp.get(), HOST.saved_offset(Location::Fpr(HOST.float_result()))))
    });
    assert_eq!(vm.call(method, &[0x100, 0, 0x5550, 0]), Ok(0x100));
    assert_eq!(vm.call(method, &[0x100 | value_word::RETURN_TAG as u64, 0, 0x5550, 0]), Ok(0x5550));
}
