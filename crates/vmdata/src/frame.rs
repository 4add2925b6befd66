//! The layout of an interpreter frame, in bytes from its frame pointer.
//!
//! Nothing in it is a stack address but the saved frame pointer, so a frame can be built anywhere and moved.

pub const SLOT_SIZE: i32 = 8;

/// The caller's frame pointer. Frames of every kind have this and [`RETURN_ADDRESS`].
pub const CALLER_FP: i32 = 0;
pub const RETURN_ADDRESS: i32 = 8;

/// The address of the `MethodBody`, as a whole word.
pub const BODY: i32 = -8;
/// The address of the current instruction, as of the last call. In a frame that is still being entered, the first one.
pub const INSTRUCTION: i32 = -16;
/// The offset, a signed word, of the last used slot of the operand stack as of the last call: see [`stack_top`].
pub const STACK_TOP: i32 = -24;
/// The object that a synchronized method has locked, or null. It is stored before the lock is taken.
pub const LOCKED: i32 = -32;
/// Stands in [`LOCKED`] if the method has used the reserved zone, and throws `StackOverflowError` when it returns.
pub const DELAYED_OVERFLOW: usize = 1;

/// The offset of a local. The operand stack goes on where the locals end.
pub const fn slot(index: u32) -> i32 {
    LOCKED - SLOT_SIZE - SLOT_SIZE * index as i32
}

/// The value of [`STACK_TOP`] when the operand stack has `depth` slots.
pub const fn stack_top(max_locals: u32, depth: u32) -> i32 {
    slot(max_locals + depth) + SLOT_SIZE
}

/// How many slots, locals and operands together, are in use for a value of [`STACK_TOP`].
pub const fn used_slots(stack_top: i32) -> u32 {
    ((LOCKED - stack_top) / SLOT_SIZE) as u32
}

/// The distance from the frame pointer to the stack pointer. One slot more than `max_stack` holds a call's appendix.
pub const fn size(max_locals: u32, max_stack: u32) -> u32 {
    (-slot(max_locals + max_stack) as u32).next_multiple_of(16)
}
