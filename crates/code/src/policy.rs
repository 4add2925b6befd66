//! What the layer that decides on compilation is told, and asked.

use metadata::{Dead, Method};
use mutator::Thread;

use crate::cache::CompiledCode;
use crate::frames::InterpretedFrame;

/// The first four are the [runtime calls](vmdata::RuntimeCall) of the same names.
pub trait TieringPolicy: Sync {
    fn hot_method(&self, thread: &mut Thread, frame: InterpretedFrame);

    /// Answers the OSR entry, with the thread's `osr_buffer` filled, or else zero.
    fn hot_loop(&self, thread: &mut Thread, frame: InterpretedFrame) -> usize;

    /// Says whether the tier 1 code that calls has been replaced.
    fn hot_code(&self, thread: &mut Thread, method: &Method) -> bool;

    /// The frame has not begun. When this returns, the method no longer [awaits compilation](Self::awaits_compilation),
    /// or it has code.
    fn compile_first(&self, thread: &mut Thread, frame: InterpretedFrame);

    /// Whether the method is to be compiled before it next runs.
    fn awaits_compilation(&self, method: &Method) -> bool;

    /// Nothing can enter this code any more.
    fn retired(&self, thread: &Thread, code: &CompiledCode, cause: std::fmt::Arguments);

    /// The method's next call is to reach [`Self::hot_method`], and to [wake](crate::installed::wake) its code there.
    fn put_to_sleep(&self, method: &Method);

    fn forget_unloaded(&self, dead: &Dead);
}
