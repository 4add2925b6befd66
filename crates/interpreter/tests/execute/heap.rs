//! Fields, arrays, allocation, type checks and locks.

use std::sync::atomic::Ordering::Relaxed;

use classfile::BasicType::{self, *};
use classfile::bytecode::opcode::*;
use layout::{LockState, MarkWord};
use vmdata::RuntimeCall::*;
use vmdata::barrier::{CARD_SHIFT, DIRTY, REGION_SHIFT};
use vmdata::site::{FieldSite, NewSite, TypeCheckSite};
use vmdata::{ClassHead, LOCK_STACK_CAPACITY, ObjectMap};

use crate::mock::*;

const PATTERN: u64 = 0x1234_5678_0001_8088;

/// Each type, the distance of its array opcodes from those of `int`, and what remains of the pattern in it.
const STORED: [(BasicType, u8, u64); 8] = [
    (Int, 0, 0x1_8088),
    (Long, 1, PATTERN),
    (Float, 2, 0x1_8088),
    (Double, 3, PATTERN),
    (Boolean, 5, 0),
    (Byte, 5, 0xffff_ff88),
    (Char, 6, 0x8088),
    (Short, 7, 0xffff_8088),
];

/// The opcodes that load local 1 and return, and the result type that keeps all bits.
fn carrier(ty: BasicType) -> (u8, u8, BasicType) {
    match ty {
        Reference => (ALOAD_1, ARETURN, Reference),
        Long | Double => (LLOAD_1, LRETURN, Long),
        _ => (ILOAD_1, IRETURN, Int),
    }
}

fn is_marked(vm: &Vm, slot: usize) -> bool {
    let byte = |table: i32, shift: u32| read::<u8>(table as usize + (slot >> shift));
    byte(vm.config.barrier.cards, CARD_SHIFT) == DIRTY && byte(vm.config.barrier.summary, REGION_SHIFT) == DIRTY
}

fn array_class(vm: &Vm, element: BasicType, component: Option<&ClassHead>) -> &'static ClassHead {
    vm.class(None, |class| {
        class.object_map = ObjectMap::Array { element };
        class.component = component.map_or_else(Default::default, |component| component.address);
    })
}

fn array(vm: &Vm, class: &ClassHead, length: u32) -> u64 {
    let array = vm.object(class);
    write(array + vm.config.model.array_length_offset() as usize, length);
    array as u64
}

#[test]
fn fields_of_every_type() {
    in_every_configuration(|vm| {
        let class = vm.class(None, |_| {});
        let other = vm.object(class) as u64;
        let cases = STORED.map(|(ty, _, kept)| (ty, PATTERN, kept)).into_iter().chain([(Reference, other, other)]);
        for (ty, value, kept) in cases {
            for (is_static, volatile) in
                [(false, 0), (true, 0), (false, FieldSite::VOLATILE), (true, FieldSite::VOLATILE)]
            {
                let (load, exit, result) = carrier(ty);
                let [holder, put, get] =
                    if is_static { [NOP, PUTSTATIC, GETSTATIC] } else { [ALOAD_0, PUTFIELD, GETFIELD] };
                let method = vm.method(3, result, &[holder, load, put, 0, 0, holder, get, 0, 0, exit]);
                let object = vm.object(class);
                write(object + 24, [u64::MAX; 2]);
                for site in [2, 6].map(|bci| method.site::<FieldSite>(bci)) {
                    site.access.store((ty as u8 + 1) | volatile, Relaxed);
                    site.offset.store(24, Relaxed);
                    site.mirror_or_short_offset.store(vm.root(object), Relaxed);
                }
                assert_eq!(vm.call(method, &[object as u64, value, 0]), Ok(kept), "{ty:?}");
                assert_eq!(read::<u8>(object + 24 + vm.config.model.size_of(ty) as usize), u8::MAX);
                assert_eq!(is_marked(vm, object + 24), ty == Reference);
                assert_eq!(vm.call(method, &[0, value, 0]), if is_static { Ok(kept) } else { Err(ThrowNullPointer) });
            }
        }
        assert_eq!(vm.run(Int, &[GETSTATIC, 0, 0], &[]), Err(ResolveSite));
    });
}

#[test]
fn elements_of_every_type() {
    in_every_configuration(|vm| {
        for (ty, order, kept) in STORED {
            let (load, exit, result) = carrier(ty);
            let method = vm.method(
                4,
                result,
                &[ALOAD_0, ILOAD_3, load, IASTORE + order, ALOAD_0, ILOAD_3, IALOAD + order, exit],
            );
            let array = array(vm, array_class(vm, ty, None), 3);
            assert_eq!(vm.call(method, &[array, PATTERN, 0, int(2)]), Ok(kept), "{ty:?}");
            let last = vm.config.model.array_base(ty) + 2 * vm.config.model.size_of(ty);
            assert_eq!(read::<u8>(array as usize + last as usize), kept as u8);
            for index in [3, -1] {
                assert_eq!(vm.call(method, &[array, 0, 0, int(index)]), Err(ThrowIndexOutOfBounds));
                assert_eq!(vm.last_arguments()[..2], [index as u32 as usize, 3]);
            }
            assert_eq!(vm.call(method, &[0; 4]), Err(ThrowNullPointer));
            assert_eq!(vm.run(Int, &[ALOAD_0, ARRAYLENGTH, IRETURN], &[array]), Ok(3));
        }
    });
}

#[test]
fn reference_elements_are_checked_and_marked() {
    in_every_configuration(|vm| {
        let base = vm.class(None, |_| {});
        let derived = vm.class(Some(base), |_| {});
        let array = array(vm, array_class(vm, Reference, Some(derived)), 2);
        let method =
            vm.method(2, Reference, &[ALOAD_0, ICONST_1, ALOAD_1, AASTORE, ALOAD_0, ICONST_1, AALOAD, ARETURN]);
        for element in [vm.object(vm.class(Some(derived), |_| {})) as u64, 0] {
            assert_eq!(vm.call(method, &[array, element]), Ok(element));
        }
        assert!(is_marked(vm, array as usize));
        assert_eq!(vm.call(method, &[array, vm.object(base) as u64]), Err(ThrowArrayStore));
    });
}

#[test]
fn allocation_bumps_the_buffer() {
    in_every_configuration(|vm| {
        let allocate = |class: &ClassHead, instruction: &[u8], length| {
            let method = vm.method(1, Reference, &[&[ILOAD_0], instruction, &[ARETURN]].concat());
            method.site::<NewSite>(1).class.store(class.address.0, Relaxed);
            let object = vm.call(method, &[int(length)])? as usize;
            assert_eq!((vm.class_of(object), read::<MarkWord>(object)), (class.address.get(), class.initial_mark));
            let stored_length: i32 = read(object + vm.config.model.array_length_offset() as usize);
            Ok((vm.thread.tlab_top.get() - object, stored_length))
        };
        let class = vm.class(None, |_| {});
        assert_eq!(allocate(class, &[NEW, 0, 0], 0), Ok((64, 0)));
        assert_eq!(allocate(vm.class(None, |class| class.instance_size = 8192), &[NEW, 0, 0], 0), Err(NewInstance));
        for length in [0, 1, 5] {
            let expected = |ty| Ok((vm.config.model.array_size(ty, length as usize), length));
            for code in 4..=11 {
                assert_eq!(
                    allocate(class, &[NEWARRAY, code], length),
                    expected(BasicType::from_newarray_code(code).unwrap())
                );
            }
            assert_eq!(allocate(class, &[ANEWARRAY, 0, 0], length), expected(Reference));
        }
        for length in [-1, i32::MAX] {
            assert_eq!(allocate(class, &[NEWARRAY, 11], length), Err(NewArray));
        }
    });
}

#[test]
fn a_multi_array_replaces_its_lengths() {
    let vm = Vm::new();
    let method = vm.method(0, Int, &[ICONST_1, ICONST_2, ICONST_3, MULTIANEWARRAY, 0, 0, 2, IADD, IRETURN]);
    method.site::<NewSite>(3).class.store(0x100, Relaxed);
    vm.on(NewMultiArray, |_, [class, dimensions, first]| {
        assert_eq!((class, dimensions, read::<i32>(first), read::<i32>(first - 8)), (0x100, 2, 2, 3));
        70
    });
    assert_eq!(vm.call(method, &[]), Ok(71));
}

#[test]
fn type_checks_use_display_table_and_runtime() {
    in_every_configuration(|vm| {
        let [listed, denied, unknown] =
            [(); 3].map(|()| vm.class(None, |class| class.display_offset = ClassHead::NOT_IN_DISPLAY));
        let base = vm.class(None, |_| {});
        let class = vm.class(Some(base), |class| {
            class.selector_table = vm.selector_table(&[(listed.selector, 1), (denied.selector, 0)]).into();
        });
        let (object, unrelated) = (vm.object(class) as u64, vm.class(Some(base), |_| {}));
        vm.on(IsSubtype, |_, _| 1);
        for (supertype, holds) in
            [(base, true), (class, true), (unrelated, false), (listed, true), (denied, false), (unknown, true)]
        {
            let test = vm.method(1, Int, &[ALOAD_0, INSTANCEOF, 0, 0, IRETURN]);
            let cast = vm.method(1, Reference, &[ALOAD_0, CHECKCAST, 0, 0, ARETURN]);
            assert_eq!([vm.call(test, &[0]), vm.call(cast, &[0])], [Ok(0); 2]);
            for site in [test, cast].map(|method| method.site::<TypeCheckSite>(1)) {
                assert_eq!(site.profile.null_seen.load(Relaxed), u8::from(vm.config.profiling));
                site.class.store(supertype.address.0, Relaxed);
            }
            vm.calls();
            assert_eq!(vm.call(test, &[object]), Ok(holds.into()));
            assert_eq!(vm.calls().len(), usize::from(supertype.address == unknown.address));
            assert_eq!(vm.call(cast, &[object]), if holds { Ok(object) } else { Err(ThrowClassCast) });
        }
    });
}

#[test]
fn locks_nest_without_the_runtime() {
    let vm = Vm::new();
    let object = vm.object(vm.class(None, |_| {}));
    let state = |object| (read::<MarkWord>(object).lock_state(), vm.thread.lock_top.get() / 8);
    let [enter, exit] = [MONITORENTER, MONITOREXIT].map(|opcode| vm.method(1, Void, &[ALOAD_0, opcode, RETURN]));
    for depth in 1..=LOCK_STACK_CAPACITY {
        assert_eq!((vm.call(enter, &[object as u64]), state(object)), (Ok(0), (LockState::Locked, depth)));
    }
    assert_eq!(vm.call(enter, &[object as u64]), Err(MonitorEnter));
    for depth in (1..=LOCK_STACK_CAPACITY).rev() {
        assert_eq!((state(object), vm.call(exit, &[object as u64])), ((LockState::Locked, depth), Ok(0)));
    }
    assert_eq!((vm.call(exit, &[object as u64]), state(object)), (Err(MonitorExit), (LockState::Unlocked, 0)));

    let value =
        vm.object(vm.class(None, |class| class.initial_mark = vm.config.model.initial_mark(class.address.0, true)));
    assert_eq!(vm.call(enter, &[value as u64]), Err(MonitorEnter));
    assert_eq!(vm.call(enter, &[0]), Err(ThrowNullPointer));
}

#[test]
fn a_synchronized_method_holds_its_receiver_or_mirror() {
    let vm = Vm::new();
    let [receiver, mirror] = [(); 2].map(|()| vm.object(vm.class(None, |_| {})));
    vm.on(DoubleRemainder, |vm, _| vm.thread.lock_stack[1].get());
    let code = [DCONST_0, DCONST_0, DREM, DRETURN];
    let method = vm.method(1, Double, &code).entered_at(vm.entries.synchronized_method);
    for locked in [receiver, mirror] {
        assert_eq!(vm.call(method, &[receiver as u64]), Ok(locked as u64));
        assert_eq!((read::<MarkWord>(locked).lock_state(), vm.thread.lock_top.get()), (LockState::Unlocked, 0));
        write(address_of(&method.body.mirror), vm.root(mirror));
    }
    write(mirror, read::<MarkWord>(mirror).with_lock_state(LockState::Inflated));
    vm.calls();
    vm.on(MonitorEnter, |_, _| 0);
    vm.on(MonitorExit, |_, _| 0);
    assert!(vm.call(method, &[receiver as u64]).is_ok());
    assert_eq!(vm.calls(), [MonitorEnter, DoubleRemainder, MonitorExit]);
}
