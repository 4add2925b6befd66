//! The interface to the tiering policy, which decides what is compiled and when. `jit` implements it.

use metadata::{Class, Dead, Method};
use mutator::Thread;

use crate::cache::CompiledCode;
use crate::frames::InterpretedFrame;

/// The first five methods handle the [runtime calls](vmdata::RuntimeCall) of the same names.
pub trait TieringPolicy: Sync {
    fn hot_method(&self, thread: &mut Thread, frame: InterpretedFrame);

    /// Returns the OSR entry, with the thread's `osr_buffer` filled, or else zero.
    fn hot_loop(&self, thread: &mut Thread, frame: InterpretedFrame) -> usize;

    /// Says whether the calling tier 1 code has been replaced.
    fn hot_code(&self, thread: &mut Thread, method: &Method) -> bool;

    fn sample_receiver(&self, thread: &mut Thread, class: &Class) -> usize;

    /// Compiles the method of a frame that has not begun to execute. When this returns, the method has code, or no
    /// longer [awaits compilation](Self::awaits_compilation).
    fn compile_first(&self, thread: &mut Thread, frame: InterpretedFrame);

    /// The first values of the invocation and back edge counters of a method that is being prepared.
    fn first_counters(&self, method: &Method) -> (i32, i32);

    /// Whether the method is to be compiled before it next runs.
    fn awaits_compilation(&self, method: &Method) -> bool;

    /// Nothing can enter this code any more.
    fn retired(&self, thread: &Thread, code: &CompiledCode, cause: std::fmt::Arguments);

    /// Makes the method's next call reach [`Self::hot_method`], which must [wake](crate::installed::wake) its code.
    fn put_to_sleep(&self, method: &Method);

    fn forget_unloaded(&self, dead: &Dead);
}
