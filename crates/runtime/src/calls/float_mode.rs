//! The CPU's floating-point mode: rounding, flushing of subnormals, and traps.
//!
//! Java's arithmetic (JLS 15.4) and Rust's both need the default mode, and C code may set any other. So the mode is
//! switched wherever control passes between C and the VM. Threads are started from the VM's side, and inherit its mode.
//! Reading the control register is cheap and writing it is not, so it is written only where the modes differ.

use os::cpu;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FloatMode(u32);

impl Default for FloatMode {
    fn default() -> Self {
        Self::JAVA
    }
}

impl FloatMode {
    const JAVA: Self = Self(cpu::DEFAULT_FLOAT_CONTROL);

    #[inline(always)]
    fn current() -> Self {
        Self(cpu::float_control())
    }

    #[inline(always)]
    fn switch_to(self, wanted: Self) {
        if self != wanted {
            // SAFETY: the functions below set a mode other than Java's only for C code, and only one that C code chose.
            unsafe { cpu::set_float_control(wanted.0) }
        }
    }

    /// Runs VM or Java code for a caller that may be C code, which gets its own mode back.
    #[inline(always)]
    pub fn in_java<R>(action: impl FnOnce() -> R) -> R {
        let callers = Self::current();
        callers.switch_to(Self::JAVA);
        let result = action();
        Self::JAVA.switch_to(callers);
        result
    }

    /// Runs C code in this mode, and then restores Java's. Also returns the mode that the C code left behind.
    #[inline(always)]
    pub fn in_c<R>(self, call: impl FnOnce() -> R) -> (R, Self) {
        Self::JAVA.switch_to(self);
        (call(), Self::after_c())
    }

    /// Restores Java's mode, and returns the one that C code has left.
    #[inline(always)]
    pub fn after_c() -> Self {
        let left = Self::current();
        left.switch_to(Self::JAVA);
        left
    }
}
