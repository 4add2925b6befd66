//! The mock runtime. A call that the test has no handler for throws its own name to the nearest call stub.

use vmdata::{RuntimeCall, RuntimeFunction, ThreadHead, frame};

use crate::mock::{CURRENT, Vm, frame_word, read};

extern "C" fn enter<const INDEX: usize>(thread: *const ThreadHead, a: usize, b: usize, c: usize) -> usize {
    let (vm, call) = (CURRENT.get().unwrap(), RuntimeCall::ALL[INDEX]);
    assert!(std::ptr::eq(thread, vm.thread));
    assert_eq!(vm.thread.exit_fp.get() % 16, 0, "the stack is misaligned");
    vm.log.borrow_mut().push((call, [a, b, c]));
    let handler = vm.handlers.borrow().get(&call).cloned();
    handler.map_or_else(|| throw(vm, INDEX + 1), |handler| handler(vm, [a, b, c]))
}

fn throw(vm: &Vm, exception: usize) -> usize {
    let mut callee = vm.thread.exit_fp.get();
    while read::<usize>(frame_word(callee, frame::RETURN_ADDRESS)) != vm.entries.call_stub_return.get() {
        callee = read(callee);
    }
    let resume = &vm.thread.resume;
    resume.pc.set(vm.entries.call_stub_catch.get());
    resume.fp.set(read(callee));
    resume.sp.set(callee + 16);
    resume.image_words.set(0);
    resume.result.set(exception);
    0
}

pub fn function(call: RuntimeCall) -> RuntimeFunction {
    macro_rules! functions {
        ($($index:literal)*) => { [$(enter::<$index> as RuntimeFunction),*] };
    }
    let functions = functions!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54);
    functions[call as usize]
}
