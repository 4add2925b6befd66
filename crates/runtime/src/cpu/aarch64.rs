//! What the runtime needs to know of AArch64: the registers at a signal, the floating-point mode, and what the CPU
//! does not order by itself.

use std::sync::LazyLock;

use libc::mcontext_t;
use vmdata::frame::RETURN_ADDRESS;

use crate::{Method, jit};

const INSTRUCTION_BYTES: usize = 4;
const FRAME_POINTER: usize = abi::HOST.frame_pointer.0 as usize;
const LINK_REGISTER: usize = 30;
/// How many Rust frames may lie between a fault in a leaf and the compiled code that called it.
const MOST_LEAF_FRAMES: usize = 16;

pub fn pc(registers: &mcontext_t) -> usize {
    registers.pc as usize
}

pub fn set_pc(registers: &mut mcontext_t, pc: usize) {
    registers.pc = pc as u64;
}

pub fn frame_pointer(registers: &mcontext_t) -> usize {
    registers.regs[FRAME_POINTER] as usize
}

/// Moves on to the instruction after the one that has faulted.
///
/// # Safety
/// The registers are those at a fault in a data access.
pub unsafe fn skip_access(registers: &mut mcontext_t) {
    // SAFETY: the processor has just fetched the instruction.
    let instruction = unsafe { std::ptr::with_exposed_provenance::<u32>(pc(registers)).read() };
    keep_loops_going(instruction, &mut registers.regs);
    set_pc(registers, pc(registers) + INSTRUCTION_BYTES);
}

/// Does what a loop around a skipped access needs in order to end: it steps the base register if the instruction would,
/// and lets an exclusive store succeed. Number 31 is the stack pointer or the zero register, and needs neither.
fn keep_loops_going(instruction: u32, registers: &mut [u64; 31]) {
    let field = |low: u32, width: u32| (instruction >> low & ((1 << width) - 1)) as usize;
    let signed = |low: u32, width: u32| i64::from((instruction << (32 - low - width)) as i32 >> (32 - width));
    let is = |mask: u32, bits: u32| instruction & mask == bits;
    let step = if is(0x3b20_0400, 0x3800_0400) {
        signed(12, 9)
    } else if is(0x3a80_0000, 0x2880_0000) {
        // A pair, of vector registers or of general ones.
        signed(15, 7) << if field(26, 1) == 1 { 2 + field(30, 2) } else { 2 + field(31, 1) }
    } else if is(0xbe80_0000, 0x0c80_0000) {
        registers.get(field(16, 5)).map_or_else(|| structure_bytes(field) as i64, |&step| step as i64)
    } else {
        if is(0x3fe0_0000, 0x0800_0000) || is(0xbfe0_0000, 0x8820_0000) {
            registers.get_mut(field(16, 5)).into_iter().for_each(|status| *status = 0);
        }
        0
    };
    registers.get_mut(field(5, 5)).into_iter().for_each(|base| *base = base.wrapping_add_signed(step));
}

/// The bytes that one of `ld1` to `ld4` or `st1` to `st4` moves.
fn structure_bytes(field: impl Fn(u32, u32) -> usize) -> usize {
    if field(24, 1) == 0 {
        let registers = match field(12, 4) {
            0b0111 => 1,
            0b1000 | 0b1010 => 2,
            0b0100 | 0b0110 => 3,
            _ => 4,
        };
        return registers * (8 << field(30, 1));
    }
    let log2_lane = match field(14, 2) {
        3 => field(10, 2),
        2 => 2 + field(10, 1),
        narrow => narrow,
    };
    (2 * field(13, 1) + field(21, 1) + 1) << log2_lane
}

/// The compiled method that has called the running leaf, and its frame record. Every function that calls has a record, and
/// the search follows them, no further than `exit_fp`.
pub fn caller_of_leaf(
    registers: &mcontext_t,
    exit_fp: usize,
    word: impl Fn(usize) -> usize,
) -> Option<(&'static Method, usize)> {
    let return_address = |record: usize| word(record + RETURN_ADDRESS as usize);
    let (link, innermost) = (registers.regs[LINK_REGISTER] as usize, frame_pointer(registers));
    let without_record = (return_address(innermost) != link).then_some((link, innermost));
    let records = std::iter::successors(Some(innermost), |&record| Some(word(record)).filter(|&next| next > record));
    let records = records.take(MOST_LEAF_FRAMES).take_while(|&record| record != exit_fp);
    let mut calls = without_record.into_iter().chain(records.map(|record| (return_address(record), word(record))));
    calls.find_map(|(pc, record)| Some((jit::method_at_pc(pc)?.0, record)))
}

/// Makes code that this thread has written what every thread executes, before anything publishes its address.
///
/// The caches are cleaned for all CPUs, but each may also hold instructions that it has fetched already, from code that
/// lay there before. The kernel's barrier discards those. It needs Linux 4.16; before that only the caches are cleaned.
pub fn synchronize_instructions(code: &[u8]) {
    unsafe extern "C" {
        fn __clear_cache(start: *const u8, end: *const u8);
    }
    static HAS_BARRIER: LazyLock<bool> =
        LazyLock::new(|| membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE));
    let range = code.as_ptr_range();
    // SAFETY: the range is mapped.
    unsafe { __clear_cache(range.start, range.end) };
    if *HAS_BARRIER {
        membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE);
    }
}

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: the call touches no memory.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

/// Rust's sequentially consistent stores and exchanges are ordered only before its own loads of that kind.
#[inline(always)]
pub fn order_atomics_before_loads() {
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
}

/// `FPCR` with no traps, rounding to nearest, no flushing to zero, and NaNs that propagate.
pub const JAVA_FLOAT_CONTROL: u32 = 0;

#[inline(always)]
pub fn float_control() -> u32 {
    let control: u64;
    // SAFETY: the instruction only reads the register, whose upper half is reserved.
    unsafe { std::arch::asm!("mrs {}, fpcr", out(reg) control, options(nostack, preserves_flags)) };
    control as u32
}

/// # Safety
/// `control` came from [`float_control`]. Unless it is Java's, no Rust code computes with floats under it.
pub unsafe fn set_float_control(control: u32) {
    // SAFETY: the caller's promise.
    unsafe { std::arch::asm!("msr fpcr, {}", in(reg) u64::from(control), options(nostack, preserves_flags)) };
}

#[cfg(test)]
mod tests {
    /// What skipping the instruction adds to `x1` and to `x2`, which hold 1000 and 7.
    macro_rules! changes {
        ($text:literal) => {{
            let instruction: u32;
            // SAFETY: the instruction is only read.
            unsafe { std::arch::asm!("ldr {:w}, 2f", "b 3f", "2:", $text, "3:", out(reg) instruction) };
            let mut registers = [0; 31];
            (registers[1], registers[2]) = (1000, 7);
            super::keep_loops_going(instruction, &mut registers);
            (registers[1] as i64 - 1000, registers[2] as i64 - 7)
        }};
    }

    #[test]
    fn a_skipped_access_steps_its_base_and_succeeds() {
        assert_eq!(changes!("ldr x0, [x1], #8"), (8, 0));
        assert_eq!(changes!("strb w0, [x1, #-1]!"), (-1, 0));
        assert_eq!(changes!("ldr q0, [x1], #16"), (16, 0));
        assert_eq!(changes!("ldp w0, w3, [x1], #8"), (8, 0));
        assert_eq!(changes!("stp x0, x3, [x1, #-16]!"), (-16, 0));
        assert_eq!(changes!("ldp q0, q1, [x1, #64]!"), (64, 0));
        assert_eq!(changes!("ld1 {{v0.16b, v1.16b, v2.16b}}, [x1], #48"), (48, 0));
        assert_eq!(changes!("st2 {{v0.8b, v1.8b}}, [x1], #16"), (16, 0));
        assert_eq!(changes!("ld1 {{v0.4s}}, [x1], x2"), (7, 0));
        assert_eq!(changes!("ld3 {{v0.d, v1.d, v2.d}}[1], [x1], #24"), (24, 0));
        assert_eq!(changes!("ld1r {{v0.8h}}, [x1], #2"), (2, 0));
        assert_eq!(changes!("stlxr w2, x0, [x1]"), (0, -7));
        assert_eq!(changes!("stxp w2, x0, x3, [x1]"), (0, -7));
        let plain = [
            changes!("ldr x0, [x1, #8]"),
            changes!("ldur x0, [x1, #-3]"),
            changes!("ldr x0, [x1, x2]"),
            changes!("ldp x0, x3, [x1, #16]"),
            changes!("ldaxr x0, [x1]"),
            changes!("stlr x0, [x1]"),
            changes!("ld1 {{v0.16b}}, [x1]"),
        ];
        assert_eq!(plain, [(0, 0); 7]);
    }
}
