//! The C calling convention, for functions whose signatures are known only at run time: JNI's native methods and the
//! foreign function API's downcalls. Each argument and result is a word in a register or on the stack.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
pub mod cpu;

use abi::{Fpr, Gpr, HOST, Location};
use smallvec::SmallVec;

use self::cpu::{FLOAT_COUNT_REGISTER, INTEGER_ARGUMENTS, INTEGER_ENCODINGS, STACK_STORAGE};

const FLOAT_REGISTERS: usize = 8;

/// The registers that carry arguments and results, as words. Integer ones are in the order of their encodings.
#[derive(Default)]
#[repr(C)]
pub struct Registers {
    integers: [u64; INTEGER_ENCODINGS],
    pub(super) floats: [u64; FLOAT_REGISTERS],
}

/// The place for the type and index of the library's `VMStorage`. Any other type is a placeholder for the VM's own use.
pub fn location_of_storage(ty: i8, index: i32) -> Option<Location> {
    match ty {
        0 => Some(Location::Gpr(Gpr(index as u8))),
        1 => Some(Location::Fpr(Fpr(index as u8))),
        STACK_STORAGE => Some(Location::Stack(index as u32)),
        _ => None,
    }
}

pub fn result_register(is_floating: bool) -> Location {
    if is_floating { Location::Fpr(HOST.float_result()) } else { Location::Gpr(HOST.native_result) }
}

impl Registers {
    /// # Panics
    /// For a place on the stack.
    pub fn at(&mut self, place: Location) -> &mut u64 {
        match place {
            Location::Gpr(register) => &mut self.integers[usize::from(register.0)],
            Location::Fpr(register) => &mut self.floats[usize::from(register.0)],
            Location::Stack(_) => panic!("a stack word is no register"),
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
    pub fn set(&mut self, place: Location, bits: u64) {
        if let Location::Stack(offset) = place {
            let index = offset as usize / size_of::<u64>();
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
            if let Some(register) = FLOAT_COUNT_REGISTER {
                self.registers.integers[register] += 1;
            }
        } else if !is_floating && self.integer_count < INTEGER_ARGUMENTS.len() {
            self.registers.integers[INTEGER_ARGUMENTS[self.integer_count]] = bits;
            self.integer_count += 1;
        } else {
            self.stack.push(bits);
        }
    }

    /// Returns the registers, in which the results are.
    ///
    /// # Safety
    /// `function` is a C function that takes these arguments.
    #[inline]
    pub unsafe fn call(&mut self, function: usize) -> &mut Registers {
        // SAFETY: the caller's promise.
        unsafe { cpu::call_with(&mut self.registers, self.stack.as_ptr(), self.stack.len(), function) };
        &mut self.registers
    }
}

#[cfg(test)]
mod tests {
    use super::cpu::{VaList, forward_variadic};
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
            assert_eq!(f64::from_bits(*result.at(result_register(true))), expected);
        }
    }
}
