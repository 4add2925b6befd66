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
    /// The low bytes of each vector register that survive a runtime call.
    pub saved_fpr_bytes: u32,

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

    /// The alignment of the stack pointer at a call.
    pub stack_alignment: u32,
    /// What a call instruction pushes: zero where the return address arrives in a register.
    pub pushed_return_address_bytes: u32,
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

    /// The location that owns `slot`.
    pub const fn location_of(&self, slot: u32) -> Location {
        if slot < self.first_fpr_slot() {
            Location::Gpr(Gpr((slot / GPR_SLOTS) as u8))
        } else if slot < self.first_stack_slot() {
            Location::Fpr(Fpr(((slot - self.first_fpr_slot()) / self.fpr_slots) as u8))
        } else {
            Location::Stack((slot - self.first_stack_slot()) * SLOT_BYTES)
        }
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
    use crate::x86_64::TARGET;

    #[test]
    fn every_slot_of_a_register_maps_back_to_it() {
        let gprs = TARGET.gprs().map(|register| (Location::Gpr(register), 8));
        let fprs = TARGET.fprs().map(|register| (Location::Fpr(register), TARGET.fpr_slots * 4));
        let mut next = 0;
        for (location, bytes) in gprs.chain(fprs).chain([(Location::Stack(0), 4), (Location::Stack(4), 4)]) {
            for slot in TARGET.slots_of(location, bytes) {
                assert_eq!((slot, TARGET.location_of(slot)), (next, location));
                next += 1;
            }
        }
    }

    #[test]
    fn reserved_registers_have_no_other_role() {
        let t = &TARGET;
        for reserved in [t.stack_pointer, t.frame_pointer, t.thread, t.scratch[0], t.scratch[1]] {
            assert!(![t.allocatable_gprs, t.argument_gprs, t.return_gprs].concat().contains(&reserved));
        }
        assert!(![t.allocatable_fprs, t.argument_fprs, t.return_fprs].concat().contains(&t.float_scratch));
        assert!(!t.argument_gprs.contains(&t.method) && !t.argument_gprs.contains(&t.entry_temporary));
    }
}
