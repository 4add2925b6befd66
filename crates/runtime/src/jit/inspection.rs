//! Reading the objects that the methods of a compiled frame hold, without deoptimizing it.

use abi::HOST;
use abi::code_metadata::{Scope, Source};
use heap::RawObject;

use super::CompiledFrame;
use super::descriptions::method_at;
use crate::stack::Activation;

impl CompiledFrame<'_> {
    /// Calls `visit` for each method, from the inside out, with the object that it has locked as a `synchronized` method
    /// and a way to read the reference in a local. An object that the code has not allocated reads as null.
    pub fn inspect(self, mut visit: impl FnMut(Activation, RawObject, &dyn Fn(u16) -> RawObject)) {
        let read = |source| match source {
            Some(Source::Slot(slot)) => RawObject(self.at(HOST.location_of(slot)).get()),
            // SAFETY: the code's constants keep their root slots.
            Some(Source::Root(slot)) => RawObject(unsafe { slot.as_ptr::<usize>().read() }),
            _ => RawObject(0),
        };
        for scope @ &Scope { method, bci, locked, .. } in self.scopes() {
            let slots = self.code.metadata.slots(scope);
            let local = |index| read(slots.iter().find(|entry| entry.0 == index).map(|entry| entry.1));
            visit(Activation { method: method_at(method), bci: bci.into() }, read(locked), &local);
        }
    }
}
