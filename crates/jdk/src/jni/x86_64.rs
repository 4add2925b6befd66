//! The C calling convention of x86-64, where Rust cannot express it: variadic functions, and calls in both
//! directions with a signature that is known only at run time.

use std::mem::offset_of;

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

/// The registers that carry arguments and results, as words. Integer ones are in the order of their encodings.
#[derive(Default)]
#[repr(C)]
pub struct Registers {
    integers: [u64; 10],
    floats: [u64; FLOAT_REGISTERS],
}

/// The encodings of `rdi`, `rsi`, `rdx`, `rcx`, `r8` and `r9`.
const INTEGER_ARGUMENTS: [usize; INTEGER_REGISTERS] = [7, 6, 2, 1, 8, 9];

/// Where an argument or a result travels.
#[derive(Clone, Copy)]
pub enum Place {
    Integer(usize),
    Float(usize),
    /// The number of the word among the stack arguments.
    Stack(usize),
}

impl Place {
    /// From the type and index of the library's `VMStorage`. Any other type is a placeholder for the VM's own use.
    pub fn of_storage(ty: i8, index: i32) -> Option<Self> {
        match ty {
            0 => Some(Self::Integer(index as usize)),
            1 => Some(Self::Float(index as usize)),
            3 => Some(Self::Stack(index as usize / 8)),
            _ => None,
        }
    }

    pub fn result(is_floating: bool) -> Self {
        if is_floating { Self::Float(0) } else { Self::Integer(0) }
    }

    /// The bytes that a register takes in a buffer of several results.
    pub fn bytes_in_buffer(self) -> usize {
        if matches!(self, Self::Float(_)) { 16 } else { 8 }
    }
}

impl Registers {
    /// # Panics
    /// For a place on the stack.
    pub fn at(&mut self, place: Place) -> &mut u64 {
        match place {
            Place::Integer(index) => &mut self.integers[index],
            Place::Float(index) => &mut self.floats[index],
            Place::Stack(_) => panic!("a stack word is no register"),
        }
    }
}

/// The arguments of a call of a C function, in the places where they travel.
#[derive(Default)]
pub struct ForeignCall {
    registers: Registers,
    stack: SmallVec<[u64; 8]>,
    integer_count: usize,
    float_count: usize,
}

impl ForeignCall {
    pub fn set(&mut self, place: Place, bits: u64) {
        if let Place::Stack(index) = place {
            self.stack.resize(self.stack.len().max(index + 1), 0);
            self.stack[index] = bits;
        } else {
            *self.registers.at(place) = bits;
        }
    }

    /// Adds the next argument of a function that takes only scalars.
    #[inline]
    pub fn push(&mut self, bits: u64, is_floating: bool) {
        if is_floating && self.float_count < FLOAT_REGISTERS {
            self.registers.floats[self.float_count] = bits;
            self.float_count += 1;
            // A variadic function reads the count from `rax`.
            self.registers.integers[0] += 1;
        } else if !is_floating && self.integer_count < INTEGER_REGISTERS {
            self.registers.integers[INTEGER_ARGUMENTS[self.integer_count]] = bits;
            self.integer_count += 1;
        } else {
            self.stack.push(bits);
        }
    }

    /// Answers the registers, in which the results are.
    ///
    /// # Safety
    /// `function` is a C function that takes these arguments.
    #[inline]
    pub unsafe fn call(&mut self, function: usize) -> &mut Registers {
        // SAFETY: the caller's promise.
        unsafe { call_with(&mut self.registers, self.stack.as_ptr(), self.stack.len(), function) };
        &mut self.registers
    }
}

#[unsafe(naked)]
unsafe extern "C" fn call_with(registers: &mut Registers, stack: *const u64, words: usize, function: usize) {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "push rdi",
        "mov r10, rdi",
        "mov r11, rcx",
        "lea rax, [8 * rdx]",
        "sub rsp, rax",
        "and rsp, -16",
        "2:",
        "sub rdx, 1",
        "jb 3f",
        "mov rax, [rsi + 8 * rdx]",
        "mov [rsp + 8 * rdx], rax",
        "jmp 2b",
        "3:",
        "mov rax, [r10]",
        "mov rcx, [r10 + 8]",
        "mov rdx, [r10 + 16]",
        "mov rsi, [r10 + 48]",
        "mov rdi, [r10 + 56]",
        "mov r8, [r10 + 64]",
        "mov r9, [r10 + 72]",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movq xmm\\n, qword ptr [r10 + {floats} + 8 * \\n]",
        ".endr",
        "call r11",
        "mov r10, [rbp - 8]",
        "mov [r10], rax",
        "mov [r10 + 16], rdx",
        "movq qword ptr [r10 + {floats}], xmm0",
        "movq qword ptr [r10 + {floats} + 8], xmm1",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
        floats = const offset_of!(Registers, floats),
    )
}

/// What a thunk calls: with its datum, the argument registers, which it replaces with results, and the stack arguments.
pub type Receiver = unsafe extern "C" fn(datum: usize, registers: &mut Registers, stack: *const u64);

pub const THUNK_BYTES: usize = 48;

/// The machine code of a C function, of any signature, that hands its arguments to `receiver`.
pub fn thunk(receiver: Receiver, datum: usize) -> [u8; THUNK_BYTES] {
    const LOAD_R10: [u8; 2] = [0x49, 0xba];
    const LOAD_R11: [u8; 2] = [0x49, 0xbb];
    const LOAD_RAX: [u8; 2] = [0x48, 0xb8];
    const JUMP_TO_RAX: [u8; 2] = [0xff, 0xe0];
    let loads = [(LOAD_R10, datum), (LOAD_R11, receiver as usize), (LOAD_RAX, receive as *const () as usize)];
    let loads = loads.into_iter().flat_map(|(opcode, word)| opcode.into_iter().chain(word.to_le_bytes()));
    let mut code = loads.chain(JUMP_TO_RAX);
    std::array::from_fn(|_| code.next().unwrap_or(0xcc))
}

#[unsafe(naked)]
unsafe extern "C" fn receive() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "sub rsp, {frame}",
        ".cfi_adjust_cfa_offset {frame}",
        "mov [rsp + 8], rcx",
        "mov [rsp + 16], rdx",
        "mov [rsp + 48], rsi",
        "mov [rsp + 56], rdi",
        "mov [rsp + 64], r8",
        "mov [rsp + 72], r9",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movq qword ptr [rsp + {floats} + 8 * \\n], xmm\\n",
        ".endr",
        "mov rdi, r10",
        "mov rsi, rsp",
        "lea rdx, [rsp + {frame} + 8]",
        "call r11",
        "mov rax, [rsp]",
        "mov rdx, [rsp + 16]",
        "movq xmm0, qword ptr [rsp + {floats}]",
        "movq xmm1, qword ptr [rsp + {floats} + 8]",
        "add rsp, {frame}",
        ".cfi_adjust_cfa_offset -{frame}",
        "ret",
        ".cfi_endproc",
        frame = const size_of::<Registers>() + 8,
        floats = const offset_of!(Registers, floats),
    )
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
            assert_eq!(f64::from_bits(*result.at(Place::result(true))), expected);
        }
    }
}
