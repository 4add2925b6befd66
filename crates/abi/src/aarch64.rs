//! The register table of AArch64 under AAPCS64.
//!
//! `x18` belongs to the platform, and has no role. The return address arrives in `x30`, which is why plans for this table
//! reserve no stack slots.

use crate::registers::first_fprs;
use crate::{Fpr, Gpr, InterpreterRegisters, Target};

macro_rules! x {
    ($($number:literal)*) => { [$(Gpr($number)),*] };
}

pub const FP: Gpr = Gpr(29);
pub const LR: Gpr = Gpr(30);
pub const SP: Gpr = Gpr(31);
/// The assembler's own, for operands that an instruction cannot hold. They carry nothing from one macro instruction to the
/// next, and have no role in the table.
pub const TEMPORARIES: [Gpr; 2] = x![14 15];

pub const TARGET: Target = Target {
    gpr_names: &[
        "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15", "x16",
        "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp",
    ],
    fpr_names: &[
        "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15", "v16",
        "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31",
    ],
    fpr_slots: 4,
    vector_bytes: 16,

    stack_pointer: SP,
    frame_pointer: FP,
    thread: Gpr(28),
    method: Gpr(12),
    scratch: x![16 17],
    float_scratch: Fpr(31),
    entry_temporary: Gpr(8),

    allocatable_gprs: &x![0 1 2 3 4 5 6 7 8 9 10 11 12 13 19 20 21 22 23 24 25 26 27],
    allocatable_fprs: &first_fprs::<31>(),
    // As on x86-64, the result register comes last, so a receiver is never in it.
    argument_gprs: &x![1 2 3 4 5 6 7 0],
    argument_fprs: &first_fprs::<8>(),
    return_gprs: &x![0 1 2 3 4 5 6 7 8 9 10 11 12 13 19 20 21 22 23 24 25 26 27],
    return_fprs: &first_fprs::<23>(),

    runtime_arguments: x![16 17 8],
    interpreter_arguments: Gpr(1),
    interpreter: InterpreterRegisters {
        instruction: Gpr(19),
        site_bias: Gpr(20),
        stack_top: Gpr(21),
        temporaries: x![0 2 3 4 5 6],
    },

    native_argument_gprs: &x![0 1 2 3 4 5 6 7],
    native_result: Gpr(0),
    native_preserved_gprs: &x![19 20 21 22 23 24 25 26 27 28],
    native_preserved_fprs: &[Fpr(8), Fpr(9), Fpr(10), Fpr(11), Fpr(12), Fpr(13), Fpr(14), Fpr(15)],

    stack_alignment: 16,
    pushed_return_address_bytes: 0,
    keeps_stores_in_order: false,
};
