//! What the runtime needs to know of x86-64: the registers at a signal, the floating-point mode, and what the CPU
//! orders by itself.

use libc::{REG_RBP, REG_RIP, REG_RSP, mcontext_t};

use crate::{Method, jit};

/// How many words of Rust frames may lie between a fault in a leaf and the compiled code that called it.
const MOST_LEAF_WORDS: usize = 64;

pub fn pc(registers: &mcontext_t) -> usize {
    registers.gregs[REG_RIP as usize] as usize
}

pub fn set_pc(registers: &mut mcontext_t, pc: usize) {
    registers.gregs[REG_RIP as usize] = pc as i64;
}

pub fn frame_pointer(registers: &mcontext_t) -> usize {
    registers.gregs[REG_RBP as usize] as usize
}

/// Moves on to the instruction after the one that has faulted.
///
/// # Safety
/// The registers are those at a fault in a data access.
pub unsafe fn skip_access(registers: &mut mcontext_t) {
    let code = std::ptr::with_exposed_provenance::<u8>(pc(registers));
    // SAFETY: the processor has just fetched the instruction.
    let length = asm::x86_64::memory_access_length(|offset| unsafe { code.add(offset).read() });
    set_pc(registers, pc(registers) + length);
}

/// The compiled method that has called the running leaf, and its frame record. Rust keeps no frame pointer here, so this
/// searches the stack, no further than `exit_fp`.
pub fn caller_of_leaf(
    registers: &mcontext_t,
    exit_fp: usize,
    word: impl Fn(usize) -> usize,
) -> Option<(&'static Method, usize)> {
    let places = (registers.gregs[REG_RSP as usize] as usize..).step_by(size_of::<usize>()).take(MOST_LEAF_WORDS);
    places.take_while(|&place| place != exit_fp).find_map(|place| {
        let (method, frame_size) = jit::method_at_pc(word(place))?;
        Some((method, place + size_of::<usize>() + frame_size))
    })
}

/// Instruction fetch is coherent with stores.
pub fn synchronize_instructions(_code: &[u8]) {}

/// A sequentially consistent store or exchange is a full barrier already.
#[inline(always)]
pub fn order_atomics_before_loads() {
    std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
}

/// `MXCSR` with every exception masked, rounding to nearest, and neither FTZ nor DAZ. The VM never uses the x87 unit.
pub const JAVA_FLOAT_CONTROL: u32 = 0x1f80;
/// The bits of `MXCSR` that record past exceptions, and control nothing.
const FLOAT_STATUS: u32 = 0x3f;

#[inline(always)]
fn mxcsr() -> u32 {
    let mut word = 0;
    // SAFETY: the instruction writes only the word.
    unsafe { std::arch::asm!("stmxcsr [{}]", in(reg) &raw mut word, options(nostack, preserves_flags)) };
    word
}

#[inline(always)]
pub fn float_control() -> u32 {
    mxcsr() & !FLOAT_STATUS
}

/// # Safety
/// `control` came from [`float_control`]. Unless it is Java's, no Rust code computes with floats under it.
pub unsafe fn set_float_control(control: u32) {
    let word = control | mxcsr() & FLOAT_STATUS;
    // SAFETY: the caller's promise.
    unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &raw const word, options(nostack)) };
}
