//! An allocated instruction's operands, as the selection promised them.

use abi::{Fpr, Gpr, HOST, Location};
use asm::{Address, Width};

use crate::backend::program::{Base, Inst, Mode, Operand};

impl Inst {
    pub fn location(&self, input: u8) -> Option<Location> {
        let input = &self.inputs[usize::from(input)];
        input.need.fixed().or(input.register.map(|register| register.location()))
    }

    fn input_gpr(&self, input: u8) -> Gpr {
        let Some(Location::Gpr(register)) = self.location(input) else { panic!("{:?} lacks a register", self.op) };
        register
    }

    pub fn gpr(&self, operand: usize) -> Gpr {
        let Operand::Input(input) = self.operands[operand] else { panic!("{:?} lacks a register", self.op) };
        self.input_gpr(input)
    }

    pub fn fpr(&self, operand: usize) -> Fpr {
        let location = if let Operand::Input(input) = self.operands[operand] { self.location(input) } else { None };
        let Some(Location::Fpr(register)) = location else { panic!("{:?} lacks a vector register", self.op) };
        register
    }

    pub fn immediate(&self, operand: usize) -> Option<i32> {
        if let Operand::Immediate(immediate) = self.operands[operand] { Some(immediate) } else { None }
    }

    pub fn gpr_or_immediate(&self, operand: usize) -> asm::Operand {
        self.immediate(operand).map_or_else(|| self.gpr(operand).into(), asm::Operand::Immediate)
    }

    pub fn address_of(&self, Mode { base, index, shift, displacement }: Mode) -> Address {
        let base = match base {
            Base::None => None,
            Base::Thread => Some(HOST.thread),
            Base::Input(input) => Some(self.input_gpr(input)),
        };
        Address { base, index: index.map(|input| self.input_gpr(input)), shift, displacement }
    }

    /// The first operand, which is memory.
    pub fn memory(&self) -> (Address, Width) {
        let Operand::Memory(mode, width) = self.operands[0] else { panic!("{:?} accesses no memory", self.op) };
        (self.address_of(mode), width)
    }

    fn output(&self) -> Location {
        self.outputs[0].register.expect("an output has a register").location()
    }

    pub fn gpr_output(&self) -> Gpr {
        let Location::Gpr(register) = self.output() else { panic!("{:?} gives no integer", self.op) };
        register
    }

    pub fn fpr_output(&self) -> Fpr {
        let Location::Fpr(register) = self.output() else { panic!("{:?} gives no float", self.op) };
        register
    }
}
