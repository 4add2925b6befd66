//! The interface through which a collection finds the references outside the heap.

use crate::RawObject;

/// The references that the heap cannot see. Each is a full address, or null.
///
/// A collection calls these methods several times, and each call must visit a slot only once. With `young_only`, slots
/// that hold no young object may be left out. Of the heap's methods they may call only `is_young` and `model`.
pub trait Roots {
    fn strong(&mut self, young_only: bool, visit: &mut dyn FnMut(&mut RawObject));

    /// Slots that keep nothing alive. `visit` makes a slot null once not even a finalizer can reach its object.
    fn weak(&mut self, young_only: bool, visit: &mut dyn FnMut(&mut RawObject));

    /// The roots that a full collection marks first. For class unloading, it may leave out the strong slots of class
    /// loader data whose holder is not marked yet.
    fn start_marking(&mut self, mark: &mut dyn FnMut(RawObject)) {
        self.strong(false, &mut |root| mark(*root));
    }

    /// Called whenever the mark stacks are empty, to mark the slots of the class loader data whose holders have been
    /// reached since.
    fn continue_marking(&mut self, _marking: &mut dyn Marking) {}

    /// Must clear the strong slots that were never marked. The classes of unmarked objects are not looked at again.
    fn finish_marking(&mut self) {}
}

/// The marks of a full collection. An object keeps the mirror of its class alive.
pub trait Marking {
    /// `object` is not null.
    fn is_marked(&self, object: RawObject) -> bool;

    /// The mark shows from the next call of [`Roots::continue_marking`] on.
    fn mark(&mut self, object: RawObject);
}
