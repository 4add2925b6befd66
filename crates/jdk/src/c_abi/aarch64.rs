//! The C calling convention of AArch64 on Linux, where Rust cannot express it: variadic functions, and calls of C
//! with a signature that is known only at run time.

use std::mem::offset_of;

use super::Registers;

/// What a `va_list` parameter points to: a structure this large is passed as the address of a copy.
#[repr(C)]
pub struct VaList {
    stack: *const u64,
    /// The ends of the saved registers.
    integers_end: *const u8,
    floats_end: *const u8,
    /// Offsets from those ends, which are negative while a register is left.
    integer_offset: i32,
    float_offset: i32,
}

impl VaList {
    /// The bits of the next argument.
    ///
    /// # Safety
    /// There is one, and `is_floating` says whether it is a `double`.
    pub unsafe fn next(&mut self, is_floating: bool) -> u64 {
        let (offset, end, step) = if is_floating {
            (&mut self.float_offset, self.floats_end, 16)
        } else {
            (&mut self.integer_offset, self.integers_end, 8)
        };
        // SAFETY: the caller's promise.
        unsafe {
            if *offset < 0 {
                *offset += step;
                end.offset((*offset - step) as isize).cast::<u64>().read()
            } else {
                self.stack = self.stack.add(1);
                self.stack.sub(1).read()
            }
        }
    }

    pub fn copy(&self) -> Self {
        Self { ..*self }
    }
}

/// The body of a naked variadic function that calls `$target` with its fixed arguments and a `va_list`.
///
/// Its frame has the frame record, the list at 16, the integer registers at 48 and the float registers at 112.
macro_rules! forward_variadic {
    ($fixed:literal, $target:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "stp x29, x30, [sp, #-240]!",
            ".cfi_def_cfa_offset 240",
            ".cfi_offset x29, -240",
            ".cfi_offset x30, -232",
            "mov x29, sp",
            "stp x2, x3, [sp, #64]",
            "stp x4, x5, [sp, #80]",
            "stp x6, x7, [sp, #96]",
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
            "str q\\n, [sp, #112 + 16 * \\n]",
            ".endr",
            "add x9, sp, #240",
            "add x10, sp, #112",
            "stp x9, x10, [sp, #16]",
            "str x9, [sp, #32]",
            "mov w9, #8 * {fixed} - 64",
            "mov w10, #-128",
            "stp w9, w10, [sp, #40]",
            "add x{fixed}, sp, #16",
            "bl {target}",
            "ldp x29, x30, [sp], #240",
            ".cfi_def_cfa_offset 0",
            ".cfi_restore x29",
            ".cfi_restore x30",
            "ret",
            ".cfi_endproc",
            fixed = const $fixed,
            target = sym $target,
        )
    };
}
pub(crate) use forward_variadic;

/// `x0` to `x7`, `x8` for the address of a result in memory, and one more to keep the stack aligned.
pub const INTEGER_ENCODINGS: usize = 10;
pub const INTEGER_ARGUMENTS: [usize; 8] = [0, 1, 2, 3, 4, 5, 6, 7];
/// A variadic function is called like any other.
pub const FLOAT_COUNT_REGISTER: Option<usize> = None;
/// The type of the library's `VMStorage` for a place on the stack.
pub const STACK_STORAGE: i8 = 2;

/// Calls `function` with these registers and stack words, and leaves its results in the registers.
#[unsafe(naked)]
pub unsafe extern "C" fn call_with(registers: &mut Registers, stack: *const u64, words: usize, function: usize) {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-32]!",
        "mov x29, sp",
        ".cfi_def_cfa x29, 32",
        ".cfi_offset x29, -32",
        ".cfi_offset x30, -24",
        "str x0, [x29, #16]",
        "mov x9, x0",
        "mov x16, x3",
        "sub x10, x29, x2, lsl #3",
        "and sp, x10, #-16",
        "2:",
        "subs x2, x2, #1",
        "b.lo 3f",
        "ldr x10, [x1, x2, lsl #3]",
        "str x10, [sp, x2, lsl #3]",
        "b 2b",
        "3:",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8",
        "ldr x\\n, [x9, #8 * \\n]",
        ".endr",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "ldr d\\n, [x9, #{floats} + 8 * \\n]",
        ".endr",
        "blr x16",
        "ldr x9, [x29, #16]",
        "stp x0, x1, [x9]",
        "stp d0, d1, [x9, #{floats}]",
        "stp d2, d3, [x9, #{floats} + 16]",
        "mov sp, x29",
        "ldp x29, x30, [sp], #32",
        ".cfi_def_cfa sp, 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
        floats = const offset_of!(Registers, floats),
    )
}
