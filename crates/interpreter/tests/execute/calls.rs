//! Invocation of every kind, returns, natives, bridges and the method handle linkers.

use std::sync::atomic::Ordering::Relaxed;

use classfile::BasicType::*;
use classfile::bytecode::opcode::*;
use vmdata::RuntimeCall::*;
use vmdata::site::{CallKind, CallSite};
use vmdata::{LinkerOffsets, frame};

use crate::mock::*;

#[test]
fn recursion_and_stack_overflow() {
    let vm = Vm::new();
    let code = [
        ILOAD_0,
        IFNE,
        0,
        5,
        DCONST_1,
        DRETURN,
        ILOAD_0,
        I2D,
        ILOAD_0,
        ICONST_1,
        ISUB,
        INVOKESTATIC,
        0,
        0,
        DMUL,
        DRETURN,
    ];
    let factorial = vm.method(1, Double, &code);
    factorial.link(11, CallKind::Static, factorial);
    assert_eq!(vm.call(factorial, &[int(5)]), Ok(120f64.to_bits()));
    assert_eq!(vm.call(factorial, &[int(-1)]), Err(ThrowStackOverflow));
}

#[test]
fn every_argument_arrives() {
    let vm = Vm::new();
    for count in 1..12 {
        let arguments: Vec<u64> = (100..100 + count).collect();
        for index in 0..count {
            assert_eq!(vm.run(Reference, &[ALOAD, index as u8, ARETURN], &arguments), Ok(100 + index));
        }
    }
}

#[test]
fn results_are_narrowed() {
    let vm = Vm::new();
    for (ty, expected) in [(Int, 0x1_8082), (Boolean, 0), (Byte, -0x7e), (Char, 0x8082), (Short, -0x7f7e)] {
        assert_eq!(vm.run(ty, &[ILOAD_0, IRETURN], &[int(0x1_8082)]), Ok(bits(expected)));
    }
}

#[test]
fn a_scratch_site_is_resolved_each_time() {
    let vm = Vm::new();
    let callee = vm.method(1, Void, &[RETURN]).entered_at(vm.entries.prepare_method);
    let caller = vm.method(0, Int, &[ICONST_3, ICONST_4, INVOKESTATIC, 0, 0, IRETURN]);
    vm.on(PrepareMethod, move |vm, [method, ..]| {
        assert_eq!(method, callee.entered_at(vm.entries.method).address() as usize);
        vm.thread.scratch_site[0].swap(0, Relaxed) as usize
    });
    vm.on(ResolveSite, move |vm, _| {
        fill_call_site(view(address_of(&vm.thread.scratch_site)), CallKind::Static, callee);
        address_of(&vm.thread.scratch_site)
    });
    assert_eq!([vm.call(caller, &[]), vm.call(caller, &[])], [Ok(3); 2]);
    assert_eq!(vm.calls(), [ResolveSite, PrepareMethod, ResolveSite]);
}

#[test]
fn a_native_method_has_its_arguments_as_locals() {
    let vm = Vm::new();
    let native = vm.method(2, Float, &[]).entered_at(vm.entries.native_method);
    let caller = vm.method(0, Float, &[FCONST_1, FCONST_0, FCONST_2, INVOKESTATIC, 0, 0, FADD, FRETURN]);
    caller.link(3, CallKind::Static, native);
    vm.on(CallNative, |vm, _| {
        let caller_top = read::<i32>(frame_word(read(vm.calling_frame()), frame::STACK_TOP));
        assert_eq!(caller_top, frame::stack_top(MAX_LOCALS, 1));
        read(frame_word(vm.calling_frame(), frame::slot(1)))
    });
    assert_eq!(vm.call(caller, &[]), Ok(3f32.to_bits().into()));
}

/// Receivers of three classes whose method answers their number. Only the last misses in its selector table.
fn receivers(vm: &'static Vm) -> (Method, [u64; 3]) {
    let declared = vm.method(1, Int, &[ICONST_5, IRETURN]);
    declared.head.vtable_index.store(1, Relaxed);
    let objects = [0, 1, 2].map(|number| {
        let method = vm.method(1, Int, &[ICONST_0 + number, IRETURN]);
        let bridge = vmdata::MethodHead { bridge_target: method.address().into(), ..Default::default() };
        bridge.from_interpreter.store(vm.entries.bridge.get(), Relaxed);
        let selected = if number == 1 { address_of(vm.leak(bridge)) as u32 } else { method.address() };
        let selector = declared.head.selector;
        let entries = [(selector + 32, 1), (selector + 64, 1), (selector, selected)];
        vm.on(SelectInterfaceMethod, move |_, [_, method, _]| {
            assert_eq!(method, declared.address() as usize);
            selected as usize
        });
        vm.object(vm.class(None, |class| {
            class.vtable = (address_of(vm.leak([0, selected])) as u32).into();
            class.selector_table = vm.selector_table(&entries[..if number == 2 { 2 } else { 3 }]).into();
        })) as u64
    });
    (declared, objects)
}

#[test]
fn dispatch_selects_and_profiles() {
    in_every_configuration(|vm| {
        let (declared, objects) = receivers(vm);
        let forms = [&[ALOAD_0, INVOKEVIRTUAL, 0, 0, IRETURN][..], &[ALOAD_0, INVOKEINTERFACE, 0, 0, 1, 0, IRETURN]];
        for (code, kind) in forms
            .into_iter()
            .flat_map(|code| [CallKind::Virtual, CallKind::Interface, CallKind::Direct].map(|kind| (code, kind)))
        {
            let caller = vm.method(1, Int, code);
            let profile = &caller.link(1, kind, declared).profile;
            for number in [0, 1, 0, 1, 1, 2] {
                assert_eq!(
                    vm.call(caller, &[objects[number]]),
                    Ok(if kind == CallKind::Direct { 5 } else { number as u64 })
                );
            }
            assert_eq!(vm.calls().len(), usize::from(kind == CallKind::Interface));
            assert_eq!(vm.call(caller, &[0]), Err(ThrowNullPointer));
            vm.calls();
            if vm.config.profiling && kind != CallKind::Direct {
                let counts =
                    || [&profile.counts[0], &profile.counts[1], &profile.others].map(|count| count.load(Relaxed));
                assert_eq!(profile.classes[1].load(Relaxed) as usize, vm.class_of(objects[1] as usize));
                assert_eq!(counts(), [2, 3, 1]);
                profile.counts[0].store(u16::MAX, Relaxed);
                assert_eq!((vm.call(caller, &[objects[0]]), counts()[0]), (Ok(0), u16::MAX));
            }
        }
    });
}

#[test]
fn an_appendix_follows_the_arguments() {
    let vm = Vm::new();
    let forms = [(CallKind::Dynamic, &[INVOKEDYNAMIC, 0, 0, 0, 0][..]), (CallKind::Handle, &[INVOKEVIRTUAL, 0, 0])];
    for (kind, invoke) in forms {
        let caller = vm.method(0, Int, &[&[ICONST_1, ICONST_2], invoke, &[IADD, IRETURN]].concat());
        let site: &CallSite = caller.link(2, kind, vm.method(2, Int, &[ILOAD_1, ILOAD_0, IMUL, IRETURN]));
        site.argument_slots.store(1, Relaxed);
        site.appendix().store(vm.root(50), Relaxed);
        assert_eq!(vm.call(caller, &[]), Ok(101));
    }
}

#[test]
fn linkers_find_their_targets() {
    in_every_configuration(|vm| {
        let offsets = LinkerOffsets { form: 16, vmentry: 24, target: 32 };
        let linkers = vm.install(interpreter::generate_linkers(&vm.config, &vm.entries, offsets));
        let (declared, objects) = receivers(vm);
        let [form, member] = [(); 2].map(|()| vm.allocate(64));
        vm.store_reference(objects[0] as usize + 16, form);
        vm.store_reference(form + 24, member);
        write(member + 32, declared.address());

        let link = |entry, receiver| vm.call(vm.method(2, Int, &[]).entered_at(entry), &[receiver, member as u64]);
        assert_eq!(link(linkers.invoke_basic, objects[0]), Ok(5));
        assert_eq!(link(linkers.link_to_static, 0), Ok(5));
        assert_eq!(link(linkers.link_to_special, objects[0]), Ok(5));
        assert_eq!(link(linkers.link_to_special, 0), Err(ThrowNullPointer));
        for entry in [linkers.link_to_virtual, linkers.link_to_interface] {
            assert_eq!(objects.map(|receiver| link(entry, receiver)), [Ok(0), Ok(1), Ok(2)]);
        }
    });
}
