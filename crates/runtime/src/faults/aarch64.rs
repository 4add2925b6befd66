//! Faults on AArch64: stepping over an access, and finding the compiled caller of an intrinsic stub.

use code::CompiledCode;
use os::cpu::Context;
use vmdata::frame::RETURN_ADDRESS;

const INSTRUCTION_BYTES: usize = 4;

/// How many Rust frames may lie between a fault in a stub and the compiled code that called it.
const MOST_STUB_FRAMES: usize = 16;

/// Moves on to the instruction after the one that has faulted.
///
/// # Safety
/// The registers are those at a fault in a data access.
pub unsafe fn skip_access(context: &mut Context) {
    // SAFETY: the processor has just fetched the instruction.
    let instruction = unsafe { std::ptr::with_exposed_provenance::<u32>(context.pc()).read() };
    // SAFETY: the registers change only as the skipped instruction would have changed them.
    unsafe {
        keep_loops_going(instruction, context.general_registers());
        context.set_pc(context.pc() + INSTRUCTION_BYTES);
    }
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

/// The compiled method that has called the running intrinsic stub, and its frame record. Every non-leaf function has a
/// frame record here, so the search follows their chain, no further than `exit_fp`.
pub fn caller_of_stub<'a>(
    context: &Context,
    exit_fp: usize,
    word: impl Fn(usize) -> usize,
    code_at: impl Fn(usize) -> Option<&'a CompiledCode>,
) -> Option<(&'a CompiledCode, usize)> {
    let return_address = |record: usize| word(record + RETURN_ADDRESS as usize);
    let (link, innermost) = (context.link_register(), context.frame_pointer());
    let without_record = (return_address(innermost) != link).then_some((link, innermost));
    let records = std::iter::successors(Some(innermost), |&record| Some(word(record)).filter(|&next| next > record));
    let records = records.take(MOST_STUB_FRAMES).take_while(|&record| record != exit_fp);
    let mut calls = without_record.into_iter().chain(records.map(|record| (return_address(record), word(record))));
    calls.find_map(|(pc, record)| Some((code_at(pc)?, record)))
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
