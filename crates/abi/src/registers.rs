//! Registers, their roles, and the one numbering of places that can hold a value.
//!
//! A [`Target`] numbers 32-bit slots: two for each general register, then every slot of each vector register, then the
//! stack. Allocation, conventions, stack maps and deoptimization all derive their numbers from it.

/// Bytes in a machine word, and in one stack argument.
pub const WORD: i32 = 8;

const SLOT_BYTES: u32 = 4;
const GPR_SLOTS: u32 = 2;

/// A general register, by its hardware number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Gpr(pub u8);

/// A floating-point or vector register, by its hardware number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fpr(pub u8);

pub(crate) const fn first_fprs<const COUNT: usize>() -> [Fpr; COUNT] {
    let mut registers = [Fpr(0); COUNT];
    let mut number = 0;
    while number < COUNT {
        registers[number] = Fpr(number as u8);
        number += 1;
    }
    registers
}

/// A place that holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    Gpr(Gpr),
    Fpr(Fpr),
    /// A byte offset from a base that the user states. In a convention, the base is the stack pointer at the call.
    Stack(u32),
}

/// The register table of one CPU, and the role of each register.
#[derive(Clone, Debug)]
pub struct Target {
    pub gpr_names: &'static [&'static str],
    pub fpr_names: &'static [&'static str],
    /// The 32-bit slots of the widest form of a vector register.
    pub fpr_slots: u32,
    /// The bytes of a vector value, in a register, a stack slot or a stub's save area.
    pub vector_bytes: u32,

    pub stack_pointer: Gpr,
    pub frame_pointer: Gpr,
    /// Always holds the current `ThreadHead`.
    pub thread: Gpr,
    /// Holds the callee's `MethodHead` at a call, and is allocatable elsewhere.
    pub method: Gpr,
    /// Never allocated, so that any instruction sequence may clobber them.
    pub scratch: [Gpr; 2],
    /// Never allocated.
    pub float_scratch: Fpr,
    /// Allocatable, but carries nothing at a call, so entries and adapters may clobber it.
    pub entry_temporary: Gpr,

    pub allocatable_gprs: &'static [Gpr],
    pub allocatable_fprs: &'static [Fpr],
    pub argument_gprs: &'static [Gpr],
    pub argument_fprs: &'static [Fpr],
    /// The first holds an integer or reference result. The others hold the fields of a returned value.
    pub return_gprs: &'static [Gpr],
    pub return_fprs: &'static [Fpr],

    /// Where a runtime-call stub takes `a`, `b` and `c`. It answers in the first scratch register.
    pub runtime_arguments: [Gpr; 3],
    /// Holds the address of the first argument slot at a call through `from_interpreter`.
    pub interpreter_arguments: Gpr,
    pub interpreter: InterpreterRegisters,

    pub native_argument_gprs: &'static [Gpr],
    pub native_result: Gpr,
    /// Registers that a C function preserves, the frame and stack pointers aside.
    pub native_preserved_gprs: &'static [Gpr],
    /// Those of which it preserves the low 64 bits.
    pub native_preserved_fprs: &'static [Fpr],

    /// The alignment of the stack pointer at a call.
    pub stack_alignment: u32,
    /// What a call instruction pushes: zero where the return address arrives in a register.
    pub pushed_return_address_bytes: u32,
    /// Whether other threads see a thread's stores in the order in which it made them, without a fence.
    pub keeps_stores_in_order: bool,
}

/// What the interpreter keeps in registers. None of them has another role in [`Target`] at a call through
/// `from_interpreter`, and the first temporary is the result register.
#[derive(Clone, Debug)]
pub struct InterpreterRegisters {
    pub instruction: Gpr,
    pub site_bias: Gpr,
    pub stack_top: Gpr,
    pub temporaries: [Gpr; 6],
}

impl Target {
    /// The register of an integer or reference result, and of the exception at a landing pad.
    pub const fn result(&self) -> Gpr {
        self.return_gprs[0]
    }

    pub const fn float_result(&self) -> Fpr {
        self.return_fprs[0]
    }

    /// The register in which a runtime-call stub leaves its answer.
    pub const fn runtime_answer(&self) -> Gpr {
        self.scratch[0]
    }

    pub fn gprs(&self) -> impl Iterator<Item = Gpr> + use<> {
        (0..self.gpr_names.len() as u8).map(Gpr)
    }

    pub fn fprs(&self) -> impl Iterator<Item = Fpr> + use<> {
        (0..self.fpr_names.len() as u8).map(Fpr)
    }

    pub const fn register_count(&self) -> usize {
        self.gpr_names.len() + self.fpr_names.len()
    }

    /// The allocator's number for a register. These are dense, and in the order of the slots.
    pub const fn number_of(&self, location: Location) -> Option<u8> {
        match location {
            Location::Gpr(register) => Some(register.0),
            Location::Fpr(register) => Some(self.gpr_names.len() as u8 + register.0),
            Location::Stack(_) => None,
        }
    }

    /// Undoes [`Self::number_of`].
    pub const fn register_numbered(&self, number: u8) -> Location {
        match number.checked_sub(self.gpr_names.len() as u8) {
            Some(number) => Location::Fpr(Fpr(number)),
            None => Location::Gpr(Gpr(number)),
        }
    }

    const fn first_fpr_slot(&self) -> u32 {
        self.gpr_names.len() as u32 * GPR_SLOTS
    }

    pub const fn first_stack_slot(&self) -> u32 {
        self.first_fpr_slot() + self.fpr_names.len() as u32 * self.fpr_slots
    }

    /// The number of the lowest 32-bit slot of `location`.
    pub const fn slot_of(&self, location: Location) -> u32 {
        match location {
            Location::Gpr(register) => register.0 as u32 * GPR_SLOTS,
            Location::Fpr(register) => self.first_fpr_slot() + register.0 as u32 * self.fpr_slots,
            Location::Stack(offset) => self.first_stack_slot() + offset / SLOT_BYTES,
        }
    }

    /// The slots that a value of `bytes` bytes covers in `location`.
    pub const fn slots_of(&self, location: Location, bytes: u32) -> std::ops::Range<u32> {
        let first = self.slot_of(location);
        first..first + bytes.div_ceil(SLOT_BYTES)
    }

    /// The location that contains `slot`.
    pub const fn location_of(&self, slot: u32) -> Location {
        if slot < self.first_fpr_slot() {
            Location::Gpr(Gpr((slot / GPR_SLOTS) as u8))
        } else if slot < self.first_stack_slot() {
            Location::Fpr(Fpr(((slot - self.first_fpr_slot()) / self.fpr_slots) as u8))
        } else {
            Location::Stack((slot - self.first_stack_slot()) * SLOT_BYTES)
        }
    }

    /// The words of a vector value, from the lowest, as offsets from its first.
    pub fn vector_words(&self) -> impl Iterator<Item = u32> + use<> {
        (0..self.vector_bytes).step_by(WORD as usize)
    }

    pub fn name_of(&self, location: Location) -> String {
        match location {
            Location::Gpr(register) => self.gpr_names[usize::from(register.0)].to_owned(),
            Location::Fpr(register) => self.fpr_names[usize::from(register.0)].to_owned(),
            Location::Stack(offset) => format!("stack+{offset}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{aarch64, x86_64};

    const TARGETS: [&Target; 2] = [&x86_64::TARGET, &aarch64::TARGET];

    #[test]
    fn the_allocators_numbers_and_the_slots_map_one_to_one() {
        for t in TARGETS {
            let mut next = 0;
            for number in 0..t.register_count() as u8 {
                let register = t.register_numbered(number);
                let bytes = if let Location::Fpr(_) = register { t.fpr_slots * SLOT_BYTES } else { WORD as u32 };
                for slot in t.slots_of(register, bytes) {
                    assert_eq!((slot, t.number_of(t.location_of(slot))), (next, Some(number)));
                    next += 1;
                }
            }
            assert_eq!([next, next + 1].map(|slot| t.location_of(slot)), [Location::Stack(0), Location::Stack(4)]);
            assert_eq!((t.slot_of(Location::Stack(0)), t.number_of(Location::Stack(0))), (next, None));
        }
    }

    #[test]
    fn a_vector_of_128_bits_in_the_first_argument_register_is_four_slots() {
        for (t, name) in TARGETS.into_iter().zip(["xmm0", "v0"]) {
            let register = Location::Fpr(t.argument_fprs[0]);
            let owners: Vec<_> = t.slots_of(register, 16).map(|slot| t.name_of(t.location_of(slot))).collect();
            assert_eq!(owners, [name; 4]);
        }
        let [v0, v1] = [0, 1].map(|number| aarch64::TARGET.slots_of(Location::Fpr(Fpr(number)), 16));
        assert_eq!((v0, v1), (64..68, 68..72));
    }

    #[test]
    fn the_assemblers_temporaries_have_no_role() {
        let t = &aarch64::TARGET;
        let roles = [t.allocatable_gprs, t.return_gprs, &t.scratch, t.native_preserved_gprs].concat();
        assert!(!aarch64::TEMPORARIES.iter().any(|temporary| roles.contains(temporary)));
    }

    #[test]
    fn a_vector_value_fits_the_slots_of_its_register_and_its_place_in_the_save_area() {
        for t in TARGETS {
            let saved = |register: Location| t.saved_offset(register)..t.saved_offset(register) + t.vector_bytes as i32;
            let mut end = -(t.save_area_bytes() as i32);
            for register in t.fprs().map(Location::Fpr) {
                assert!(t.slots_of(register, t.vector_bytes).all(|slot| t.location_of(slot) == register));
                assert_eq!(std::mem::replace(&mut end, saved(register).end), saved(register).start);
            }
            assert!(t.gprs().all(|register| t.saved_offset(Location::Gpr(register)) >= end));
        }
    }

    #[test]
    fn roles_do_not_collide() {
        for t in TARGETS {
            let InterpreterRegisters { instruction, site_bias, stack_top, temporaries } = t.interpreter;
            let reserved = [t.stack_pointer, t.frame_pointer, t.thread, t.scratch[0], t.scratch[1]];
            let state = [instruction, site_bias, stack_top];
            for distinct in [
                [&reserved[..], t.allocatable_gprs].concat(),
                [&reserved[..], t.return_gprs].concat(),
                [&reserved[..], t.argument_gprs, &[t.method, t.entry_temporary], &state].concat(),
                [&reserved[..], &[t.method, t.interpreter_arguments], &state, &temporaries].concat(),
            ] {
                assert!(distinct.iter().enumerate().all(|(index, it)| !distinct[..index].contains(it)), "{distinct:?}");
            }
            assert_eq!(temporaries[0], t.result());
            assert!(![t.allocatable_fprs, t.argument_fprs, t.return_fprs].concat().contains(&t.float_scratch));
        }
    }
}
