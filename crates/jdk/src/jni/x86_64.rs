//! The C calling convention of x86-64, where Rust cannot express it: variadic functions, and calls with a signature
//! that is known only at run time.

use smallvec::SmallVec;

const INTEGER_REGISTERS: usize = 6;
const FLOAT_REGISTERS: usize = 8;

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
    (2, $target:path) => { $crate::jni::cpu::forward_variadic!(@ 2, "rdx", $target) };
    (3, $target:path) => { $crate::jni::cpu::forward_variadic!(@ 3, "rcx", $target) };
    (4, $target:path) => { $crate::jni::cpu::forward_variadic!(@ 4, "r8", $target) };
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

/// The arguments of a call of a C function, sorted into where they travel.
#[derive(Default)]
pub struct ForeignCall {
    integers: [u64; INTEGER_REGISTERS],
    floats: [f64; FLOAT_REGISTERS],
    integer_count: usize,
    float_count: usize,
    stack: SmallVec<[u64; 8]>,
}

/// Both result registers. The function's type says which has meaning.
#[repr(C)]
pub struct ForeignResult {
    integer: u64,
    float: f64,
}

impl ForeignResult {
    pub fn bits(self, is_floating: bool) -> u64 {
        if is_floating { self.float.to_bits() } else { self.integer }
    }
}

impl ForeignCall {
    #[inline]
    pub fn push(&mut self, bits: u64, is_floating: bool) {
        if is_floating && self.float_count < FLOAT_REGISTERS {
            self.floats[self.float_count] = f64::from_bits(bits);
            self.float_count += 1;
        } else if !is_floating && self.integer_count < INTEGER_REGISTERS {
            self.integers[self.integer_count] = bits;
            self.integer_count += 1;
        } else {
            self.stack.push(bits);
        }
    }

    /// # Safety
    /// `function` is a C function that takes the arguments that were pushed.
    #[inline]
    pub unsafe fn call(&self, function: usize) -> ForeignResult {
        // SAFETY: the caller's promise. A Java method has at most 255 parameters.
        unsafe { if self.stack.len() <= 8 { self.call_with::<8>(function) } else { self.call_with::<256>(function) } }
    }

    /// A large structure passed by value lies exactly where stack arguments do, and the callee ignores what it does
    /// not expect.
    unsafe fn call_with<const WORDS: usize>(&self, function: usize) -> ForeignResult {
        #[repr(C)]
        struct Stack<const WORDS: usize>([u64; WORDS]);
        type I = u64;
        type F = f64;
        type Function<S> = unsafe extern "C" fn(I, I, I, I, I, I, F, F, F, F, F, F, F, F, S) -> ForeignResult;

        let mut stack = Stack([0; WORDS]);
        stack.0[..self.stack.len()].copy_from_slice(&self.stack);
        let ([a, b, c, d, e, f], [s, t, u, v, w, x, y, z]) = (self.integers, self.floats);
        // SAFETY: the caller's promise.
        unsafe {
            let function = std::mem::transmute::<usize, Function<Stack<WORDS>>>(function);
            function(a, b, c, d, e, f, s, t, u, v, w, x, y, z, stack)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Weighs each of `count` pairs of an integer and a `double` by its position.
    unsafe extern "C" fn weigh_list(scale: u64, count: u64, list: &mut VaList) -> f64 {
        // SAFETY: the test passes that many pairs.
        let mut pair = || unsafe { list.next(false) as f64 + f64::from_bits(list.next(true)) };
        (1..=count).map(|position| position as f64 * pair()).sum::<f64>() * scale as f64
    }

    #[unsafe(naked)]
    unsafe extern "C" fn weigh() {
        forward_variadic!(2, weigh_list)
    }

    #[test]
    fn arguments_arrive_in_order_from_registers_and_the_stack() {
        for count in [0, 3, 9, 40] {
            let mut call = ForeignCall::default();
            call.push(2, false);
            call.push(count, false);
            for position in 1..=count {
                call.push(position, false);
                call.push((position as f64 / 4.0).to_bits(), true);
            }
            // SAFETY: the function takes these arguments.
            let result = unsafe { call.call(weigh as *const () as usize) };
            let expected: f64 = (1..=count).map(|position| 2.5 * (position * position) as f64).sum();
            assert_eq!(f64::from_bits(result.bits(true)), expected);
        }
    }
}
