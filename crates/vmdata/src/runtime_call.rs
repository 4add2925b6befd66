//! The table of calls from generated code into the runtime.

use crate::ThreadHead;

/// What every runtime call is, behind its stub. A 32-bit argument may have garbage in its upper half.
pub type RuntimeFunction = unsafe extern "C" fn(thread: *const ThreadHead, a: usize, b: usize, c: usize) -> usize;

macro_rules! runtime_calls {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// A call marked *leaf* neither collects nor blocks for a safepoint nor walks the stack unless it throws, so it
        /// needs no stack map. Any other may collect, throw, or return into deoptimization.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum RuntimeCall {
            $($(#[$doc])* $name,)*
        }

        impl RuntimeCall {
            pub const ALL: &[Self] = &[$(Self::$name,)*];
        }
    };
}

runtime_calls! {
    /// `(method)`. Leaf. Gives the method its body and its `from_interpreter`.
    PrepareMethod,
    /// `(method)`. Leaf. Gives the method its three `entries`.
    PrepareAdapters,
    /// `(class, interface method) -> method`. Leaf. After a miss in a selector table. If selection fails, the answer is
    /// a method that throws.
        SelectInterfaceMethod,
    /// `(context, method) -> method`. Leaf. The method's copy for the context, or else the method.
    SelectCopy,

    /// `(inline cache, class) -> method`. Leaf. The cache is empty or out of misses, or the selector table has missed
    /// too. The calling frame is only a frame record, whose caller is the compiled code with the cache.
    InlineCacheMiss,
    /// `(class, supertype) -> 1 or 0`. Leaf. After a miss in a selector table.
    IsSubtype,
    /// `(object, object) -> 1 or 0`. Leaf. `==` on two references that differ, are not null, and may be values.
    Substitutable,
    /// `(bits, bits) -> bits`. Leaf.
    FloatRemainder,
    /// `(bits, bits) -> bits`. Leaf.
    DoubleRemainder,
    /// `() -> site`. Resolves the current instruction of the calling interpreter frame.
    ResolveSite,
    /// `()`. Stops for a safepoint if one is wanted.
    Poll,
    /// `()`. The same from an interpreter frame that has not begun, all of whose arguments stay current.
    PollAtEntry,
    /// `()`. The same from code that has vectors in registers, which no other call keeps.
    PollWithVectors,
    /// `()`. The same from a compiled prologue, after throwing `StackOverflowError` if the caller's stack pointer is at or
    /// below `stack_limit`, and it may not use the reserved zone.
    CheckStack,
    /// `() -> 1 or 0`. Leaf. Whether a method that is being entered may use the reserved zone. The calling frame is a bare
    /// one, above that of the method's caller.
    MayUseReserve,
    /// `(class) -> object`. The class is initialized, or being initialized by this thread.
    NewInstance,
    /// `(object)`. For an object whose class has a finalizer, from `Object`'s constructor.
    RegisterFinalizer,
    /// `(array class, length) -> array`. Checks for a negative length.
    NewArray,
    /// `(array class, length) -> array`. The same for `Object[]` or a declared class of arrays of values, whose layout the runtime picks.
    NewValueArray,
    /// `(holder, field) -> object`. Puts the value of a flat field on the heap.
    LoadField,
    /// `(holder, field, object)`. Stores to a flat or null-restricted field.
    StoreField,
    /// `(array, index) -> object`. For an array that is or was special, and an index within it.
    LoadElement,
    /// `(array, index, object)`. The same, and checks that the array can hold the object.
    StoreElement,
    /// `(array class, dimensions, address of the first length) -> array`. The lengths are in descending 8-byte slots.
    NewMultiArray,
    /// `(object)`. The slow path of locking, for an object that is not null.
    MonitorEnter,
    /// `() -> answer`. Finishes the call in which a continuation was suspended, once its frames are back on a stack.
    FinishSuspendedCall,
    /// `(object)`. Leaf. The slow path of unlocking, for an object that is not null.
    MonitorExit,
    /// `() -> bits`. Calls the native method whose interpreter frame is calling, and takes and releases its lock if it
    /// is synchronized. The frame's `LOCKED` slot stays null. The result is already narrowed and extended.
    CallNative,
    /// `() -> bits`. The same from the wrapper of a builtin, which has polled.
    CallBuiltin,
    /// `() -> bits`. Ends a call that a JNI wrapper has made, whose raw result is in the slot after the arguments.
    FinishNative,
    /// `()`. Leaf. Called from a continuation's base frame, beneath the room for its frames: thaws the innermost, and
    /// resumes in them.
    ThawFirstFrames,
    /// `()`. Leaf. Called by the return barrier: thaws the next frames of the continuation, to which the stub returns.
    ThawFrames,
    /// `(exception or null)`. The continuation that the calling native method has entered has no frames left.
    EndContinuation,
    /// `(exception)`. Throws it, or `NullPointerException` for null.
    Throw,
    /// `()`. Throws. An entry that has built no frame yet jumps to the stub, so that its caller appears to have called it.
    ThrowStackOverflow,
    /// `()`. Throws the [delayed](crate::frame::DELAYED_OVERFLOW) `StackOverflowError` of a method that used the reserved
    /// zone.
    ThrowDelayedOverflow,
    /// `()`. Throws.
    ThrowNullPointer,
    /// `()`. Throws.
    ThrowDivisionByZero,
    /// `(index, length)`. Throws.
    ThrowIndexOutOfBounds,
    /// `(object, class)`. Throws.
    ThrowClassCast,
    /// `(element)`. Throws.
    ThrowArrayStore,
    /// `(call, a, b) -> exception`. Makes what one of the five calls above, given by its number, would throw.
    MakeException,
    /// `()`. The calling interpreter frame's `invocations_left` ran out.
    HotMethod,
    /// `(address of the first argument slot) -> method`. Compiles the method of the calling interpreter frame, which has
    /// not begun, and copies its arguments back. The interpreter drops the frame and calls the answer anew.
    CompileFirst,
    /// `() -> OSR entry or 0`. The calling interpreter frame's `back_edges_left` ran out, and its instruction is the
    /// branch's target. If the answer is not zero, `osr_buffer` is filled: the interpreter drops its frame without
    /// unlocking, and jumps there with the method in the method register.
    HotLoop,
    /// `(method) -> 1 or 0`. The thread's counter for the method's tier 1 code ran out. Says whether tier 2 code has
    /// replaced it.
    HotCode,
    /// `(class) -> count`. The calling code is about to dispatch on this class, and the thread's `dispatches_left` has run
    /// out. The answer replaces it.
    SampleReceiver,
    /// `(counter)`. Compiled code is about to make the heap copy for which this [`CopyCount`](crate::CopyCount) is due.
    SampleCopy,
    /// `() -> opcode`. The calling interpreter frame is stepping, or at a trap. It goes on from its saved state, which
    /// the call may have changed, with the template of the answer.
    Trace,
    /// `()`. The calling interpreter frame is about to execute its first instruction.
    TraceEntry,
    /// `()`. The calling interpreter frame is about to execute a return instruction.
    TraceReturn,
    /// `()`. Never returns. The safepoint at the return address says why, and what to rebuild.
    Deoptimize,
    /// `()`. Never returns. Reached in place of a return to an invalidated frame, with all registers intact and whole. The
    /// stub's frame record has the address of the deoptimizing stub, as the patched one had, for its return address.
    DeoptimizeOnReturn,
    /// `(method, entry kind, address of the first slot)`. For a compiled-to-interpreter adapter whose incoming arguments
    /// are intact: writes all of them to descending slots, with values on the heap.
    PackArguments,
    /// `() -> object`. The result registers hold a tagged class and its fields; puts the value on the heap. The
    /// first result register gets the answer too.
    PackResult,
}
