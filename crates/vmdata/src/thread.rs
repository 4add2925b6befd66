//! The part of a thread that generated code reaches through the thread register.
//!
//! Only its own thread touches a plain cell, except while that thread is stopped at a safepoint.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use crate::site::LARGEST_SITE;

/// How many locks a thread holds before the next needs a monitor.
pub const LOCK_STACK_CAPACITY: usize = 15;

/// The most array elements, or bytes of raw memory, that are copied between two polls. That takes a millisecond or so.
pub const MOST_UNPOLLED_ELEMENTS: usize = 1 << 21;

/// How much of a TLAB is zeroed at a time. The CPU overlaps the cache misses of so little with the program's own work,
/// where it would wait for those of a whole buffer.
pub const ZEROING_STEP: usize = 1 << 10;

#[derive(Default)]
#[repr(C)]
pub struct ThreadHead {
    /// The stack check and the safepoint poll in one: prologues and loops take their slow path when the stack pointer
    /// is at or below this, unsigned.
    pub limit: AtomicUsize,
    /// What `limit` holds unless a safepoint is requested. The stack goes on for 64 KiB or more beneath it, so code may
    /// build a frame of a few KiB before it checks.
    pub stack_limit: Cell<usize>,
    /// The free part of the TLAB, which is zeroed. An object fits if it ends at or below `tlab_end`.
    pub tlab_top: Cell<usize>,
    pub tlab_end: Cell<usize>,
    pub tlab_start: Cell<usize>,
    /// Bytes allocated outside the current buffer, ever.
    pub allocated_before_tlab: AtomicU64,
    /// The frame pointer of the runtime stub through which the thread last left Java code, or zero without Java frames.
    /// The call stub keeps the previous value in its own frame and restores it when it returns.
    pub exit_fp: Cell<usize>,
    /// The root slot that holds `Thread.currentThread()`.
    pub current_thread: Cell<usize>,
    /// The root slot that holds `Thread.scopedValueCache()`.
    pub scoped_value_cache: Cell<usize>,
    /// The root slot that holds `Thread.currentCarrierThread()`.
    pub carrier_thread: Cell<usize>,
    /// 8 times the number of locks held, and so the offset of the top one in `lock_stack`.
    pub lock_top: Cell<usize>,
    /// Locked objects, from index 1. Index 0 stays null, so that there is always an entry below the top.
    pub lock_stack: [Cell<usize>; LOCK_STACK_CAPACITY + 1],
    /// The address of this structure. Compiled code loads it anew after a call, since a virtual thread may have moved
    /// to another carrier.
    pub address: Cell<usize>,
    /// The thread's owner id, which the objects that it owns have in their owner word. It changes only while the thread
    /// is stopped.
    pub owner_id: AtomicU32,
    pub resume: Resume,
    /// The OSR buffer, which `HotLoop` fills for compiled code: local `i` at `+ 8 * i`, then the locked object.
    pub osr_buffer: Cell<usize>,
    /// Stands in for a site that may not be cached.
    pub scratch_site: [AtomicU64; LARGEST_SITE / 8],
    pub countdowns: Countdowns,
    /// The dispatches until the next [`SampleReceiver`](crate::RuntimeCall::SampleReceiver).
    pub dispatches_left: Cell<i32>,
    /// The end of the reserved zone, which lies beneath `stack_limit` and is only for critical sections.
    pub reserve_limit: Cell<usize>,
    pub tracing: TracingWords,
    /// The thread's `JNIEnv`. Zero while calls of C must go through the runtime: there is none yet, an exception is
    /// pending, or C code has chosen another floating-point mode.
    pub jni_env: Cell<usize>,
    /// The address of `errno`, once there is a `JNIEnv`.
    pub errno: Cell<usize>,
    pub claim: Cell<Claim>,
    /// The bytes of the TLAB beyond `tlab_end`, which are not zeroed yet. A multiple of [`ZEROING_STEP`].
    pub tlab_unzeroed: Cell<usize>,
}

/// The memory that a thread's next TLABs are cut from. Only the heap uses it.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Claim {
    pub start: usize,
    pub end: usize,
    pub is_zeroed: bool,
    /// The size of all its claims since the last collection.
    pub bytes_taken: usize,
}

/// What a debugger wants of the thread. Only the interpreter of a debuggable VM reads these.
#[repr(C)]
pub struct TracingWords {
    /// Zero, or [`Self::STEPPING`]. Dispatch adds it to each opcode.
    pub dispatch_offset: Cell<u32>,
    /// Whether the thread stays out of compiled code, and makes [`TraceEntry`](crate::RuntimeCall::TraceEntry).
    pub interprets_only: Cell<bool>,
    /// Whether the thread's next poll is to throw.
    pub has_async_exception: Cell<bool>,
    /// A frame at this address or above makes [`TraceReturn`](crate::RuntimeCall::TraceReturn).
    pub watched_frames: Cell<usize>,
}

impl TracingWords {
    /// Selects the upper half of the dispatch table, where every opcode leads to [`Trace`](crate::RuntimeCall::Trace).
    pub const STEPPING: u32 = 256;
    pub const NO_FRAMES: usize = usize::MAX;
    /// JVMS 6.2 reserves this opcode for debuggers. It leads to `Trace` too.
    pub const BREAKPOINT: u8 = 0xca;
}

impl Default for TracingWords {
    fn default() -> Self {
        Self {
            dispatch_offset: Cell::new(0),
            interprets_only: Cell::new(false),
            has_async_exception: Cell::new(false),
            watched_frames: Cell::new(Self::NO_FRAMES),
        }
    }
}

/// The invocation and back-edge counters of tier 1 code. They are per thread, so that no cache line is contended.
/// Several methods share one counter: the method that takes it below zero is charged the whole count, which is fair on
/// average.
#[repr(transparent)]
pub struct Countdowns(pub [Cell<i32>; Countdowns::LENGTH]);

impl Countdowns {
    pub const LENGTH: usize = 128;

    /// The offset of one of them in a [`ThreadHead`].
    pub const fn offset(index: usize) -> usize {
        std::mem::offset_of!(ThreadHead, countdowns) + index * size_of::<i32>()
    }
}

impl Default for Countdowns {
    fn default() -> Self {
        Self([const { Cell::new(0) }; Self::LENGTH])
    }
}

impl ThreadHead {
    /// Every byte that the thread has allocated. Exact for the current thread or a stopped one.
    pub fn allocated_bytes(&self) -> u64 {
        let in_tlab = self.tlab_top.get().saturating_sub(self.tlab_start.get());
        self.allocated_before_tlab.load(std::sync::atomic::Ordering::Relaxed) + in_tlab as u64
    }
}

/// Where a runtime stub goes in place of returning, when `pc` is not zero. The stub zeroes `pc`, sets the stack pointer,
/// copies the image to it, sets the frame pointer and the first integer result register, and jumps.
#[derive(Default)]
#[repr(C)]
pub struct Resume {
    pub pc: Cell<usize>,
    /// For an interpreter frame, its own. For a landing pad or the call stub, that of the call that threw; where the
    /// callee had extended the stack, as repaired.
    pub sp: Cell<usize>,
    pub fp: Cell<usize>,
    /// The address of words, outside the stack, to copy to `sp` and upwards.
    pub image: Cell<usize>,
    pub image_words: Cell<usize>,
    /// The exception, for a landing pad.
    pub result: Cell<usize>,
}
