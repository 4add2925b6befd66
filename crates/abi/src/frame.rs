//! The frames of compiled code and of stubs, in bytes from their frame pointer.
//!
//! Each starts with the frame record of [`vmdata::frame`].

use vmdata::frame::RETURN_ADDRESS;

use crate::{Location, Target, WORD};

/// Where `Location::Stack(0)` of a frame's incoming arguments lies.
pub const INCOMING_ARGUMENTS: i32 = RETURN_ADDRESS + WORD;

/// In a compiled frame: its real return address, while the one in its callee's frame leads to deoptimization.
pub const ORIGINAL_RETURN_ADDRESS: i32 = -8;

/// In a compiled frame whose plan [extends the stack](crate::Plan::extends_stack): the extension, as a whole word, of
/// the entry that was taken. The caller's stack pointer lies that much higher than usual.
pub const SP_INC: i32 = -16;

/// In the call stub's frame: the thread's `exit_fp` from before the call.
pub const CALL_STUB_EXIT_FP: i32 = -8;

/// The frame and stack pointers of a continuation's base frame, from the `exit_fp` of the call that has entered it.
pub const CONTINUATION_BASE_FP: i32 = -2 * WORD;
pub const CONTINUATION_BASE_SP: i32 = -4 * WORD;

/// The bytes of a compiled frame, below its frame record, that spill slots must leave alone.
pub const fn compiled_header_bytes(extends_stack: bool) -> u32 {
    (if extends_stack { SP_INC } else { ORIGINAL_RETURN_ADDRESS }).unsigned_abs()
}

/// The caller's stack pointer at its call.
pub const fn caller_stack_pointer(sp_inc: u32) -> i32 {
    INCOMING_ARGUMENTS + sp_inc as i32
}

impl Target {
    /// Where the return address that will be used lies. One that the call pushed has stayed above the extension.
    pub const fn live_return_address(&self, sp_inc: u32) -> i32 {
        RETURN_ADDRESS + if self.pushed_return_address_bytes == 0 { 0 } else { sp_inc as i32 }
    }

    /// The size of a runtime stub's frame, which is all register save area.
    pub const fn save_area_bytes(&self) -> u32 {
        self.gpr_names.len() as u32 * WORD as u32 + self.fpr_names.len() as u32 * self.vector_bytes
    }

    /// Where `location` lies relative to `exit_fp`. A stack location counts from the stack pointer of the stub's caller.
    /// The stack pointer, frame pointer and thread register are not saved.
    pub const fn saved_offset(&self, location: Location) -> i32 {
        match location {
            Location::Gpr(register) => -WORD * (register.0 as i32 + 1),
            Location::Fpr(register) => register.0 as i32 * self.vector_bytes as i32 - self.save_area_bytes() as i32,
            Location::Stack(offset) => INCOMING_ARGUMENTS + offset as i32,
        }
    }
}
