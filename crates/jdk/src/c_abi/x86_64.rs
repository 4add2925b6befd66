//! The C calling convention of x86-64, where Rust cannot express it: variadic functions, and calls of C
//! with a signature that is known only at run time.

use std::mem::offset_of;

use super::{FLOAT_REGISTERS, Registers};

const INTEGER_REGISTERS: usize = 6;

/// What a `va_list` parameter points to.
#[repr(C)]
pub struct VaList {
    integer_offset: u32,
    float_offset: u32,
    stack: *const u64,
    registers: *const u8,
}

impl VaList {
    /// The bits of the next argument.
    ///
    /// # Safety
    /// There is one, and `is_floating` says whether it is a `double`.
    pub unsafe fn next(&mut self, is_floating: bool) -> u64 {
        const INTEGERS_END: u32 = 8 * INTEGER_REGISTERS as u32;
        let (offset, end, step) = if is_floating {
            (&mut self.float_offset, INTEGERS_END + 16 * FLOAT_REGISTERS as u32, 16)
        } else {
            (&mut self.integer_offset, INTEGERS_END, 8)
        };
        // SAFETY: the caller's promise.
        unsafe {
            if *offset < end {
                *offset += step;
                self.registers.add((*offset - step) as usize).cast::<u64>().read()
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
macro_rules! forward_variadic {
    (2, $target:path) => { $crate::c_abi::cpu::forward_variadic!(@ 2, "rdx", $target) };
    (3, $target:path) => { $crate::c_abi::cpu::forward_variadic!(@ 3, "rcx", $target) };
    (4, $target:path) => { $crate::c_abi::cpu::forward_variadic!(@ 4, "r8", $target) };
    (@ $fixed:literal, $list_register:literal, $target:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "sub rsp, 216",
            ".cfi_adjust_cfa_offset 216",
            "mov [rsp + 48], rdx",
            "mov [rsp + 56], rcx",
            "mov [rsp + 64], r8",
            "mov [rsp + 72], r9",
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
            "movaps [rsp + 80 + 16 * \\n], xmm\\n",
            ".endr",
            "mov dword ptr [rsp], 8 * {fixed}",
            "mov dword ptr [rsp + 4], 48",
            "lea rax, [rsp + 224]",
            "mov [rsp + 8], rax",
            "lea rax, [rsp + 32]",
            "mov [rsp + 16], rax",
            concat!("mov ", $list_register, ", rsp"),
            "call {target}",
            "add rsp, 216",
            ".cfi_adjust_cfa_offset -216",
            "ret",
            ".cfi_endproc",
            fixed = const $fixed,
            target = sym $target,
        )
    };
}
pub(crate) use forward_variadic;

/// The integer registers that carry arguments or results have encodings below this.
pub const INTEGER_ENCODINGS: usize = 10;
/// The encodings of `rdi`, `rsi`, `rdx`, `rcx`, `r8` and `r9`.
pub const INTEGER_ARGUMENTS: [usize; INTEGER_REGISTERS] = [7, 6, 2, 1, 8, 9];
/// A variadic function reads from `rax` how many float registers carry arguments.
pub const FLOAT_COUNT_REGISTER: Option<usize> = Some(0);
/// The type of the library's `VMStorage` for a place on the stack.
pub const STACK_STORAGE: i8 = 3;

/// Calls `function` with these registers and stack words, and leaves its results in the registers.
#[unsafe(naked)]
pub unsafe extern "C" fn call_with(registers: &mut Registers, stack: *const u64, words: usize, function: usize) {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "push rdi",
        "mov r10, rdi",
        "mov r11, rcx",
        "lea rax, [8 * rdx]",
        "sub rsp, rax",
        "and rsp, -16",
        "2:",
        "sub rdx, 1",
        "jb 3f",
        "mov rax, [rsi + 8 * rdx]",
        "mov [rsp + 8 * rdx], rax",
        "jmp 2b",
        "3:",
        "mov rax, [r10]",
        "mov rcx, [r10 + 8]",
        "mov rdx, [r10 + 16]",
        "mov rsi, [r10 + 48]",
        "mov rdi, [r10 + 56]",
        "mov r8, [r10 + 64]",
        "mov r9, [r10 + 72]",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movq xmm\\n, qword ptr [r10 + {floats} + 8 * \\n]",
        ".endr",
        "call r11",
        "mov r10, [rbp - 8]",
        "mov [r10], rax",
        "mov [r10 + 16], rdx",
        "movq qword ptr [r10 + {floats}], xmm0",
        "movq qword ptr [r10 + {floats} + 8], xmm1",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
        floats = const offset_of!(Registers, floats),
    )
}
