//! A method's *entry words*: the addresses through which all calls of it go. They lead to a stub that prepares the
//! method, to the interpreter, or to compiled code, so no call instruction is ever patched.
//!
//! Other threads call while those words change. `from_interpreter` leads to the compiled entries only while none of
//! them leads back to it, or else the two adapters would call each other until the stack ran out.
//!
//! Callers know a redefined method by its original. Its `from_interpreter` leads to a bridge to the latest version, and
//! its compiled entries follow those of that version.

use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::Duration;

use easy_ext::ext;
use metadata::{Method, MethodKind};
use mutator::thread::StoppedWorld;
use vmdata::{LowAddress, MethodBody};

use crate::{generated, state, traps};

/// The delay of [`between_words`], which is long enough for another thread to make thousands of calls.
const STRESS_DELAY: Duration = Duration::from_micros(200);

/// Readying a method to be called.
#[ext(EntryWords)]
pub impl Method {
    /// Gives the method its body, and an entry from the interpreter.
    fn prepare(&self) -> &MethodBody {
        let _held = state().entry_words.lock();
        self.body().unwrap_or_else(|| {
            let body = self.create_body(state().tiering.first_counters(self));
            traps::arm(self, &[]);
            self.head.from_interpreter.store(interpreter_entry(self), Release);
            body
        })
    }

    /// Points each compiled entry that still leads to the preparing stub at its compiled-to-interpreter adapter.
    fn prepare_adapters(&self) {
        let code = generated();
        let adapters = code.adapters(self.shape());
        let _held = state().entry_words.lock();
        for (entry, word) in self.head.entries.iter().enumerate() {
            if word.load(Relaxed) == code.entries.prepare_adapters[entry].get() {
                word.store(adapters.to_interpreter[entry].get(), Release);
            }
        }
    }

    /// Makes calls of this original method run `counterpart`: that of a new version of its class, or this method again.
    /// It is called before that version becomes the latest.
    fn forward_to(&self, world: &StoppedWorld, counterpart: &Method) {
        assert!(counterpart.original() == self);
        if counterpart == self && !self.is_replaced() {
            return;
        }
        // Otherwise its words still lead to the stubs that prepare it, which most methods of a class never leave.
        let has_run = self.body().or(self.current(world.thread()).body()).is_some();
        self.head.bridge_target.store(if counterpart == self { 0 } else { counterpart.address().0 }, Relaxed);
        if has_run {
            self.prepare();
            lead_to_interpreter(self);
        }
    }

    /// Makes compiled code call this native method through a wrapper, unless it has been redefined.
    fn lead_to_wrapper(&self, wrapper: LowAddress) {
        let _held = state().entry_words.lock();
        if !self.is_replaced() {
            set_entries(self, [wrapper.get(); 3], None);
        }
    }

    /// If calls still go to the stub that compiles the method before it runs, sends them to the interpreter instead.
    /// `abandon` is called first, and must make the policy stop awaiting that compilation.
    fn stop_compiling_first(&self, abandon: impl FnOnce()) {
        let _held = state().entry_words.lock();
        if self.head.from_interpreter.load(Relaxed) == generated().entries.compile_first.get() {
            abandon();
            self.head.from_interpreter.store(interpreter_entry(self), Release);
        }
    }
}

/// Where the interpreter starts a method.
fn interpreter_entry(method: &Method) -> usize {
    let code = generated();
    let entry = match method.kind() {
        MethodKind::Bridge(_) => code.entries.bridge,
        _ if method.is_replaced() => code.entries.bridge,
        MethodKind::Linker(linker) => code.linker_entry(linker),
        _ if method.code().is_none() => code.entries.native_method,
        _ if method.is_constructor_of_object() => code.entries.constructor_of_object,
        _ if state().tiering.awaits_compilation(method) => code.entries.compile_first,
        _ if method.is_synchronized() => code.entries.synchronized_method,
        _ => code.entries.method,
    };
    entry.get()
}

/// Makes calls of the method go to compiled entries. `checked` is the one for inline caches.
pub(crate) fn lead_to_code(method: &Method, entries: [usize; 3], checked: Option<usize>) {
    let to_compiled = generated().adapters(method.shape()).to_compiled.get();
    let _held = state().entry_words.lock();
    set_entries(method, entries, checked);
    between_words();
    method.head.from_interpreter.store(to_compiled, Release);
}

/// Makes calls of the method go to the interpreter. Frames that run its code go on.
pub(crate) fn lead_to_interpreter(method: &Method) {
    let to_interpreter = generated().adapters(method.shape()).to_interpreter;
    let _held = state().entry_words.lock();
    method.head.from_interpreter.store(interpreter_entry(method), Release);
    between_words();
    set_entries(method, to_interpreter.map(LowAddress::get), None);
}

fn set_entries(method: &Method, entries: [usize; 3], checked: Option<usize>) {
    let original = Some(method.original()).filter(|original| original.forwards_to(method));
    for Method { head, .. } in [method].into_iter().chain(original) {
        head.checked_entry.store(checked.unwrap_or(generated().entries.check_class.get()), Release);
        head.entries.iter().zip(entries).for_each(|(word, entry)| word.store(entry, Release));
    }
}

/// Under stress, simulates the thread being preempted when only some of the words have changed.
fn between_words() {
    if state().config.deoptimizes_a_lot {
        std::thread::sleep(STRESS_DELAY);
    }
}
