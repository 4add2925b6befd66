//! Which value each register holds at the point that the scan has reached.

use cranelift_entity::SecondaryMap;

use super::Contents;
use crate::backend::program::Place;
use crate::backend::registers::{REGISTER_COUNT, Register, RegisterSet};
use crate::ir::Value;

pub struct RegisterFile {
    values: [Option<Value>; REGISTER_COUNT],
    registers: SecondaryMap<Value, Option<Register>>,
    occupied: RegisterSet,
}

impl RegisterFile {
    pub fn new() -> RegisterFile {
        RegisterFile { values: [None; REGISTER_COUNT], registers: SecondaryMap::new(), occupied: RegisterSet::EMPTY }
    }

    pub fn occupied(&self) -> RegisterSet {
        self.occupied
    }

    pub fn occupant(&self, register: Register) -> Value {
        self.values[register.index()].expect("the register is occupied")
    }

    pub fn register_of(&self, value: Value) -> Option<Register> {
        self.registers[value]
    }

    pub fn place_of(&self, value: Value) -> Place {
        self.registers[value].map_or(Place::Spilled(value), Place::Register)
    }

    pub fn assign(&mut self, register: Register, value: Value) {
        debug_assert!(!self.occupied.contains(register) && self.registers[value].is_none());
        self.values[register.index()] = Some(value);
        self.registers[value] = Some(register);
        self.occupied.insert(register);
    }

    /// Frees the value's register, if it has one.
    pub fn release(&mut self, value: Value) {
        if let Some(register) = self.registers[value].take() {
            self.values[register.index()] = None;
            self.occupied.remove(register);
        }
    }

    pub fn contents(&self) -> Contents {
        self.occupied.map(|register| (register, self.occupant(register))).collect()
    }

    pub fn reset(&mut self, contents: &[(Register, Value)]) {
        self.occupied.for_each(|register| self.release(self.occupant(register)));
        contents.iter().for_each(|&(register, value)| self.assign(register, value));
    }
}
