//! The types of the locals and the stack before the current instruction.
//!
//! A `Long` or `Double` is always followed by its `SecondHalf`, and a `SecondHalf` always follows one.

use super::error::{Rejection, check};
use super::types::Type;
use crate::Code;
use smallvec::SmallVec;

/// The progress of a constructor.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Construction {
    /// Whether `super(...)` or `this(...)` is still to be called.
    pub is_pending: bool,
    /// The positions of the strict fields that may not have been written yet, ascending.
    pub unset_fields: SmallVec<[u16; 8]>,
}

pub(super) struct Frame {
    /// Those past the end are `Top`.
    locals: Vec<Type>,
    pub stack: Vec<Type>,
    pub construction: Construction,
    /// Changes whenever a local does, so that a check of the locals that passed need not be made again. Never zero.
    version: u64,
    max_locals: usize,
    max_stack: usize,
}

impl Frame {
    pub fn new(code: &Code) -> Self {
        Self {
            locals: Vec::new(),
            stack: Vec::new(),
            construction: Construction::default(),
            version: 1,
            max_locals: code.max_locals.into(),
            max_stack: code.max_stack.into(),
        }
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn local(&self, index: usize) -> Type {
        self.locals.get(index).copied().unwrap_or(Type::Top)
    }

    /// The local that an instruction names.
    pub fn load(&self, index: usize) -> Result<Type, Rejection> {
        check!(index < self.max_locals, "Illegal local variable number");
        Ok(self.local(index))
    }

    pub fn store(&mut self, index: usize, stored: Type) -> Result<(), Rejection> {
        let end = index + stored.slots();
        check!(end <= self.max_locals, "Local variable table overflow");
        if self.local(index) == stored {
            return Ok(());
        }
        self.version += 1;
        if self.locals.len() < end {
            self.locals.resize(end, Type::Top);
        }
        if self.locals[index] == Type::SecondHalf {
            self.locals[index - 1] = Type::Top;
        }
        if self.locals[end - 1].is_wide() {
            self.locals[end] = Type::Top;
        }
        self.locals[end - 1] = Type::SecondHalf;
        self.locals[index] = stored;
        Ok(())
    }

    /// Replaces all locals by these, each given with its index. They fill `slots` slots.
    pub fn set_locals(&mut self, slots: usize, locals: impl Iterator<Item = (usize, Type)>) {
        self.version += 1;
        self.locals.clear();
        self.locals.resize(slots, Type::SecondHalf);
        locals.for_each(|(index, local)| self.locals[index] = local);
    }

    pub fn push(&mut self, pushed: Type) -> Result<(), Rejection> {
        check!(self.stack.len() + pushed.slots() <= self.max_stack, "Operand stack overflow");
        self.stack.push(pushed);
        if pushed.is_wide() {
            self.stack.push(Type::SecondHalf);
        }
        Ok(())
    }

    /// Pops one slot.
    pub fn pop(&mut self) -> Result<Type, Rejection> {
        self.stack.pop().ok_or_else(|| Rejection::new("Operand stack underflow"))
    }

    /// Replaces every copy of an uninitialized object's type.
    pub fn replace(&mut self, old: Type, new: Type) {
        self.stack.iter_mut().filter(|slot| **slot == old).for_each(|slot| *slot = new);
        for local in self.locals.iter_mut().filter(|local| **local == old) {
            *local = new;
            self.version += 1;
        }
    }
}
