//! Branches, switches, subroutines, polls, counters and resumption.

use std::sync::atomic::Ordering::Relaxed;

use abi::HOST;
use asm::{HostAssembler, MacroAssembler};
use classfile::BasicType::*;
use classfile::bytecode::opcode::*;
use vmdata::RuntimeCall::*;
use vmdata::site::BranchSite;
use vmdata::{LowAddress, frame};

use crate::mock::*;

/// Answers 1 if the branch that ends `start` is taken.
fn branching(vm: &Vm, slots: u32, start: &[u8]) -> Method {
    vm.method(slots, Int, &[start, &[0, 5, ICONST_0, IRETURN, ICONST_1, IRETURN]].concat())
}

/// Sums its argument down to 1.
const SUM: [u8; 16] = [
    ICONST_0, ISTORE_1, ILOAD_1, ILOAD_0, IADD, ISTORE_1, IINC, 0, 0xff, ILOAD_0, IFGT, 0xff, 0xf8, ILOAD_1, IRETURN,
    NOP,
];

fn saved_bci(vm: &Vm, method: Method) -> usize {
    read::<usize>(frame_word(vm.calling_frame(), frame::INSTRUCTION)) - method.body.bytecode
}

#[test]
fn conditions() {
    in_every_configuration(|vm| {
        for (order, holds) in (0..).zip([i32::eq, i32::ne, i32::lt, i32::ge, i32::gt, i32::le]) {
            let pair = branching(vm, 2, &[ILOAD_0, ILOAD_1, IF_ICMPEQ + order]);
            let zero = branching(vm, 1, &[ILOAD_0, IFEQ + order]);
            for a in [i32::MIN, -1, 0, 1, i32::MAX] {
                assert_eq!(vm.call(pair, &[int(a), bits(1)]), Ok(holds(&a, &1).into()));
                assert_eq!(vm.call(zero, &[int(a)]), Ok(holds(&a, &0).into()));
            }
        }
        assert_eq!(vm.call(branching(vm, 1, &[ALOAD_0, IFNULL]), &[1 << 32]), Ok(0));
        assert_eq!(vm.call(branching(vm, 1, &[ALOAD_0, IFNONNULL]), &[1 << 32]), Ok(1));
    });
}

#[test]
fn only_two_values_are_compared_by_the_runtime() {
    in_every_configuration(|vm| {
        let value = vm.class(None, |class| class.initial_mark = vm.config.model.initial_mark(class.address.0, true));
        let objects = [0, vm.object(vm.class(None, |_| {})), vm.object(value), vm.object(value)];
        vm.on(Substitutable, |_, _| 1);
        for (left, right) in (0..4).flat_map(|left| (0..4).map(move |right| (left, right))) {
            let asked = vm.config.preview && left + right == 5;
            for opcode in [IF_ACMPEQ, IF_ACMPNE] {
                let taken = vm.call(
                    branching(vm, 2, &[ALOAD_0, ALOAD_1, opcode]),
                    &[objects[left] as u64, objects[right] as u64],
                );
                assert_eq!(taken, Ok(((left == right || asked) == (opcode == IF_ACMPEQ)).into()));
                assert_eq!(vm.calls().len(), usize::from(asked));
            }
        }
    });
}

#[test]
fn switches_at_every_alignment() {
    let vm = Vm::new();
    let tables =
        [(TABLESWITCH, vec![-1, 0, 1, 2]), (LOOKUPSWITCH, vec![i32::MIN, -5, 0, 2, i32::MAX]), (LOOKUPSWITCH, vec![])];
    for (padding, (opcode, keys)) in (0..4).flat_map(|padding| tables.iter().map(move |table| (padding, table))) {
        let mut code = [vec![NOP; padding], vec![ILOAD_0, *opcode]].concat();
        let bci = code.len() as i32 - 1;
        code.resize(code.len().next_multiple_of(4), 0);
        let default_at = code.len();
        let target = |case: usize| 100 + 3 * case as i32 - bci;
        let mut words = vec![target(keys.len())];
        if *opcode == TABLESWITCH {
            words.extend([-1, 2].into_iter().chain((0..4).map(target)));
        } else {
            words.push(keys.len() as i32);
            words.extend(keys.iter().enumerate().flat_map(|(case, &key)| [key, target(case)]));
        }
        code.extend(words.into_iter().flat_map(i32::to_be_bytes));
        code.resize(100, NOP);
        code.extend((0..=keys.len() as u8).flat_map(|case| [BIPUSH, case, IRETURN]));

        let (method, mut defaults) = (vm.method(1, Int, &code), 0);
        for key in (-6..5).chain([i32::MIN, i32::MAX]) {
            let case = keys.iter().position(|&known| known == key);
            defaults += u32::from(case.is_none());
            assert_eq!(vm.call(method, &[int(key)]), Ok(case.unwrap_or(keys.len()) as u64));
        }
        assert_eq!(*method.site::<u32>(default_at), defaults);
    }
}

#[test]
fn a_return_address_is_a_bytecode_index() {
    let vm = Vm::new();
    let code = [JSR, 0, 10, JSR_W, 0, 0, 0, 7, ILOAD_1, IRETURN, ASTORE_1, GOTO_W, 0, 0, 0, 5, WIDE, RET, 0, 1];
    assert_eq!(vm.run(Int, &code, &[]), Ok(8));
}

#[test]
fn loops_count_and_poll() {
    let vm = Vm::new();
    let method = vm.method(1, Int, &SUM);
    method.body.invocations_left.store(0, Relaxed);
    method.body.back_edges_left.store(3, Relaxed);
    vm.on(HotMethod, |_, _| 0);
    vm.on(HotLoop, move |vm, _| {
        assert_eq!(saved_bci(vm, method), 2);
        method.body.back_edges_left.store(100, Relaxed);
        vm.thread.limit.store(usize::MAX, Relaxed);
        0
    });
    for poll in [PollAtEntry, Poll] {
        vm.on(poll, |vm, _| {
            assert_eq!(read::<i32>(frame_word(vm.calling_frame(), frame::STACK_TOP)), frame::stack_top(MAX_LOCALS, 0));
            vm.thread.limit.swap(vm.thread.stack_limit.get(), Relaxed)
        });
    }
    vm.thread.limit.store(usize::MAX, Relaxed);
    assert_eq!(vm.call(method, &[int(10)]), Ok(55));
    assert_eq!(vm.calls(), [PollAtEntry, HotMethod, HotLoop, Poll]);
    let site: &BranchSite = method.site(10);
    assert_eq!((site.taken.load(Relaxed), site.not_taken.load(Relaxed)), (9, 1));
}

#[test]
fn a_hot_loop_hands_over_to_compiled_code() {
    let vm = Vm::new();
    let mut masm = HostAssembler::new(vm.config.features);
    masm.copy(HOST.result(), HOST.method);
    masm.return_to_caller();
    let compiled = vm.allocate(16);
    write_bytes(compiled, &masm.into_code(LowAddress::new(compiled)));
    vm.on(HotLoop, move |_, _| compiled);
    let method = vm.method(1, Int, &SUM);
    assert_eq!(vm.call(method, &[int(5000)]), Ok(method.address().into()));
}

#[test]
fn a_handler_resumes_in_its_frame() {
    let vm = Vm::new();
    let method = vm.method(1, Reference, &[ICONST_1, ALOAD_0, ATHROW, ARETURN]);
    vm.on(Throw, move |vm, [exception, ..]| {
        assert_eq!(saved_bci(vm, method), 2);
        let (fp, resume) = (vm.calling_frame(), &vm.thread.resume);
        write(frame_word(fp, frame::INSTRUCTION), method.body.bytecode + 3);
        write(frame_word(fp, frame::STACK_TOP), frame::stack_top(MAX_LOCALS, 1) as isize);
        write(frame_word(fp, frame::slot(MAX_LOCALS)), exception);
        resume.fp.set(fp);
        resume.sp.set(fp - method.body.frame_size as usize);
        resume.pc.replace(vm.entries.resume.get())
    });
    assert_eq!(vm.call(method, &[0x4000]), Ok(0x4000));
}

/// Patches a return address, and then replaces the frame that it led to with two others, as deoptimization does.
#[test]
fn deoptimization_rebuilds_frames_from_an_image() {
    let vm = Vm::new();
    let outer = vm.method(0, Long, &[INVOKEINTERFACE, 0, 0, 0, 0, LCONST_1, LADD, LRETURN]);
    let inner = vm.method(0, Long, &[LLOAD_0, LRETURN]);
    vm.on(CallNative, |vm, _| {
        write(frame_word(vm.thread.exit_fp.get(), frame::RETURN_ADDRESS), vm.entries.deoptimize_on_return.get());
        41
    });
    vm.on(DeoptimizeOnReturn, move |vm, [answer, ..]| {
        let return_address: usize = read(frame_word(vm.thread.exit_fp.get(), frame::RETURN_ADDRESS));
        assert_eq!(return_address, vm.entries.deoptimize_on_return.get());
        let (fp, size) = (vm.calling_frame(), outer.body.frame_size as usize);
        let bytes = 2 * size + 16;
        let image = vm.allocate(bytes);
        for (method, at) in [(inner, image + size), (outer, image + bytes)] {
            write(frame_word(at, frame::BODY), address_of(method.body));
            write(frame_word(at, frame::INSTRUCTION), method.body.bytecode);
            write(frame_word(at, frame::STACK_TOP), frame::stack_top(MAX_LOCALS, 0) as isize);
            write(frame_word(at, frame::slot(0)), answer);
        }
        write(image + size, [fp, vm.entries.return_address(Long, 5).get()]);
        let resume = &vm.thread.resume;
        resume.image.set(image);
        resume.image_words.set(bytes / 8);
        resume.sp.set(fp - bytes);
        resume.fp.set(fp - bytes + size);
        resume.pc.replace(vm.entries.resume.get())
    });
    assert_eq!(vm.call(vm.method(0, Long, &[]).entered_at(vm.entries.native_method), &[]), Ok(42));
}
