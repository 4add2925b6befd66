//! Walking the stack of a thread that a signal has interrupted at any instruction, from inside the handler.
//!
//! Nothing is trusted. The top frame may be half built, and `exit_fp` is stale while Java code runs. So each word is
//! read only from the thread's stack or from low memory, each frame must lie above the last, and a walk counts only if
//! it gets to the outermost call stub or to the caller's limit. It neither allocates nor locks.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod cpu;

use std::mem::offset_of;
use std::ops::Range;

use abi::frame::{CALL_STUB_EXIT_FP, ORIGINAL_RETURN_ADDRESS};
use abi::{HOST, WORD};
use metadata::{Id, Method};
use mutator::ThreadData;
use os::cpu::Context;
use vmdata::frame::{self, CALLER_FP, RETURN_ADDRESS};
use vmdata::{LowAddress, MethodBody, MethodHead, low_memory};

use crate::cache::CompiledCode;
use crate::generated;

/// How many words of Rust frames may lie between an intrinsic stub and the compiled code that called it.
const MOST_STUB_WORDS: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Mode {
    Interpreted,
    Compiled,
    Inlined,
}

/// A method that was on the stack. It stays alive at least until the next marking ends.
#[derive(Clone, Copy)]
pub struct SampledFrame {
    pub method: Id<Method>,
    pub bci: u16,
    pub mode: Mode,
}

/// Fills `frames` from the innermost method outwards, as far as its capacity goes, and says whether the walk has
/// succeeded.
///
/// # Safety
/// The thread is the current one, and the context is that of the signal which it is handling.
pub unsafe fn walk_interrupted(thread: &ThreadData, context: &Context, frames: &mut Vec<SampledFrame>) -> bool {
    let stack = thread.stack();
    // While a `Resume` is carried out, the stack is being overwritten.
    if !thread.is_running() || thread.head.resume.pc.get() != 0 || !stack.contains(&context.stack_pointer()) {
        return false;
    }
    let mut walker = Walker { stack: Stack(context.stack_pointer()..stack.end), frames };
    if low_memory::is_reserved(context.pc()) {
        return walker.walk_generated(context).is_some();
    }
    // A thread that is only passing a gate calls itself running, though another may be collecting.
    thread.is_undisturbed() && walker.walk_runtime(context, thread.head.exit_fp.get()).is_some()
}

/// The part of a stack that is in use.
struct Stack(Range<usize>);

impl Stack {
    fn word(&self, base: usize, offset: i32) -> Option<usize> {
        let address = base.checked_add_signed(offset as isize)?;
        // SAFETY: the word is in the mapped part of this thread's stack.
        (self.0.contains(&address) && address.is_multiple_of(WORD as usize)).then(|| unsafe { read(address) })
    }
}

/// # Safety
/// The address is aligned and mapped.
unsafe fn read<T: Copy>(address: usize) -> T {
    // SAFETY: the caller's promise. The memory may be part of anything, so the read is volatile.
    unsafe { std::ptr::with_exposed_provenance::<T>(address).read_volatile() }
}

fn read_low<T: Copy>(base: usize, offset: usize) -> Option<T> {
    let address = base.checked_add(offset).filter(|address| address.is_multiple_of(size_of::<T>()))?;
    // SAFETY: low memory that is reserved stays mapped.
    low_memory::is_reserved(address).then(|| unsafe { read(address) })
}

fn is_in_interpreter(pc: usize) -> bool {
    let range = &generated().entries.interpreter;
    (range.start.get()..range.end.get()).contains(&pc)
}

/// The code that contains the byte before `pc`.
fn code_before<'a>(pc: usize) -> Option<&'a CompiledCode> {
    // SAFETY: code is freed only in a collection, and none can be under way until the handler returns.
    unsafe { CompiledCode::containing(pc) }
}

/// The body at an address, if one is there. Freed metadata is zeroed, so a body and a method that name each other are
/// alive.
fn checked_body<'a>(address: usize) -> Option<&'a MethodBody> {
    let method_of = |body: usize| read_low::<u32>(body, offset_of!(MethodBody, method));
    let method = method_of(address).filter(|_| address.is_multiple_of(align_of::<MethodBody>()))?;
    let current = read_low::<u32>(method as usize, offset_of!(MethodHead, body))?;
    // SAFETY: see above.
    (method_of(current as usize)? == method).then(|| unsafe { &*std::ptr::with_exposed_provenance(address) })
}

struct Walker<'a> {
    stack: Stack,
    frames: &'a mut Vec<SampledFrame>,
}

/// A frame that waits in a call.
#[derive(Clone, Copy)]
struct Waiting {
    pc: usize,
    fp: usize,
}

impl Walker<'_> {
    fn walk_generated(&mut self, context: &Context) -> Option<()> {
        let (pc, fp) = (context.pc(), context.frame_pointer());
        let frameless = cpu::return_address_without_frame(context, &self.stack);
        if let Some(code) = code_before(pc + 1) {
            self.add_compiled(code, code.metadata.positions.at((pc - code.start.get()) as u32));
        } else if frameless.is_none() && is_in_interpreter(pc) {
            // A frame that is still being built has no body yet, or that of an earlier call. It is left out.
            let body = self.stack.word(fp, frame::BODY).and_then(checked_body);
            if let Some(body) = body.filter(|body| context.stack_pointer() + body.frame_size as usize == fp) {
                self.add_interpreted(body, fp, Some(context.general_register(HOST.interpreter.instruction.0)));
            }
        }
        self.walk(frameless.map(|pc| Waiting { pc, fp }).or_else(|| self.caller_of(fp))?)
    }

    /// Rust code runs in a runtime call, or else in an intrinsic stub, which leaves no trace but its return address.
    fn walk_runtime(&mut self, context: &Context, exit_fp: usize) -> Option<()> {
        let places = (context.stack_pointer()..).step_by(WORD as usize).take(MOST_STUB_WORDS);
        let stacked = |walker: &Self, place| {
            let pc = walker.stack.word(place, 0)?;
            Some(Waiting { pc, fp: cpu::frame_of_call(&walker.stack, place, leaf_caller(pc)?)? })
        };
        let linked = cpu::link(context).filter(|&pc| leaf_caller(pc).is_some());
        let caller = linked.map(|pc| Waiting { pc, fp: context.frame_pointer() });
        if caller.is_some_and(|caller| self.walk(caller).is_some()) {
            return Some(());
        }
        for place in places {
            self.frames.clear();
            if stacked(self, place).is_some_and(|caller| self.walk(caller).is_some()) {
                return Some(());
            }
        }
        self.frames.clear();
        self.walk(self.caller_of(exit_fp)?)
    }

    fn caller_of(&self, fp: usize) -> Option<Waiting> {
        let caller = Waiting { pc: self.stack.word(fp, RETURN_ADDRESS)?, fp: self.stack.word(fp, CALLER_FP)? };
        (caller.fp > fp).then_some(caller)
    }

    fn walk(&mut self, mut frame: Waiting) -> Option<()> {
        let entries = &generated().entries;
        while self.frames.len() < self.frames.capacity() {
            let Waiting { mut pc, mut fp } = frame;
            if pc == entries.deoptimize_on_return.get() {
                pc = self.stack.word(fp, ORIGINAL_RETURN_ADDRESS)?;
            }
            if pc == entries.call_stub_return.get() {
                match self.stack.word(fp, CALL_STUB_EXIT_FP)? {
                    0 => break,
                    exit_fp => fp = Some(exit_fp).filter(|&exit_fp| exit_fp > fp)?,
                }
            } else if is_in_interpreter(pc) {
                self.add_interpreted(checked_body(self.stack.word(fp, frame::BODY)?)?, fp, None);
            } else if let Some(code) = code_before(pc) {
                let (metadata, offset) = (&code.metadata, (pc - code.start.get()) as u32);
                match metadata.is_unpacked().then(|| metadata.safepoint_at(offset)?.state).flatten() {
                    Some(state) => self.add_compiled(code, metadata.scopes(state).map(|it| (it.method, it.bci))),
                    None => self.add_compiled(code, metadata.positions.at(offset - 1)),
                }
            } else if !low_memory::is_reserved(pc) {
                return None;
            }
            frame = self.caller_of(fp)?;
        }
        Some(())
    }

    /// `instruction` is the interpreter's register, which is ahead of the frame's copy but not always loaded.
    fn add_interpreted(&mut self, body: &MethodBody, fp: usize, instruction: Option<usize>) {
        // SAFETY: the body has been checked.
        let length = unsafe { Method::at(body.method) }.code().map_or(0, |code| code.bytecode.len());
        let candidates = instruction.into_iter().chain(self.stack.word(fp, frame::INSTRUCTION));
        let bci = candidates.map(|address| address.wrapping_sub(body.bytecode)).find(|&bci| bci < length);
        self.add(body.method, bci.unwrap_or(0) as u16, Mode::Interpreted);
    }

    fn add_compiled(&mut self, code: &CompiledCode, scopes: impl Iterator<Item = (LowAddress, u16)>) {
        let mut scopes = scopes.peekable();
        if scopes.peek().is_none() {
            self.add(code.method().address(), code.osr_entry.unwrap_or(0) as u16, Mode::Compiled);
        }
        while let Some((method, bci)) = scopes.next() {
            self.add(method, bci, if scopes.peek().is_some() { Mode::Inlined } else { Mode::Compiled });
        }
    }

    fn add(&mut self, method: LowAddress, bci: u16, mode: Mode) {
        if self.frames.len() < self.frames.capacity() {
            // SAFETY: code and bodies are freed no later than the methods that they name.
            self.frames.push(SampledFrame { method: Id::of(unsafe { Method::at(method) }), bci, mode });
        }
    }
}

/// The compiled code that `pc` returns to, unless that is a safepoint, as the call of a stub never is.
fn leaf_caller<'a>(pc: usize) -> Option<&'a CompiledCode> {
    code_before(pc).filter(|code| !code.metadata.is_safepoint((pc - code.start.get()) as u32))
}
