//! The register table of x86-64 under the System V ABI.

use crate::registers::first_fprs;
use crate::{Fpr, Gpr, InterpreterRegisters, Target};

pub const RAX: Gpr = Gpr(0);
pub const RCX: Gpr = Gpr(1);
pub const RDX: Gpr = Gpr(2);
pub const RBX: Gpr = Gpr(3);
pub const RSP: Gpr = Gpr(4);
pub const RBP: Gpr = Gpr(5);
pub const RSI: Gpr = Gpr(6);
pub const RDI: Gpr = Gpr(7);
pub const R8: Gpr = Gpr(8);
pub const R9: Gpr = Gpr(9);
pub const R10: Gpr = Gpr(10);
pub const R11: Gpr = Gpr(11);
pub const R12: Gpr = Gpr(12);
pub const R13: Gpr = Gpr(13);
pub const R14: Gpr = Gpr(14);
pub const R15: Gpr = Gpr(15);

pub const TARGET: Target = Target {
    gpr_names: &[
        "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
    ],
    fpr_names: &[
        "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12",
        "xmm13", "xmm14", "xmm15",
    ],
    fpr_slots: 16,
    vector_bytes: 32,

    stack_pointer: RSP,
    frame_pointer: RBP,
    thread: R15,
    method: RBX,
    scratch: [R10, R11],
    float_scratch: Fpr(15),
    entry_temporary: RAX,

    allocatable_gprs: &[RAX, RSI, RDX, RCX, RDI, RBX, R8, R9, R12, R13, R14],
    allocatable_fprs: &first_fprs::<15>(),
    argument_gprs: &[RSI, RDX, RCX, R8, R9, RDI],
    argument_fprs: &first_fprs::<8>(),
    return_gprs: &[RAX, RSI, RDX, RCX, R8, R9, RDI, RBX, R12, R13, R14],
    return_fprs: &first_fprs::<15>(),

    runtime_arguments: [R10, R11, RAX],
    interpreter_arguments: RSI,
    interpreter: InterpreterRegisters {
        instruction: R13,
        site_bias: R14,
        stack_top: R12,
        temporaries: [RAX, RCX, RDX, RDI, R8, R9],
    },

    native_argument_gprs: &[RDI, RSI, RDX, RCX, R8, R9],
    native_result: RAX,
    native_preserved_gprs: &[RBX, R12, R13, R14, R15],
    native_preserved_fprs: &[],

    stack_alignment: 16,
    pushed_return_address_bytes: 8,
    keeps_stores_in_order: true,
};
