//! The interface through which a collection finds the references outside the heap.

use crate::RawObject;

/// Visits some of the root slots, each of which holds a full address or null. Any worker may run it, beside other parts.
pub type RootPart<'a> = Box<dyn FnOnce(&mut dyn FnMut(&mut RawObject)) + Send + 'a>;

/// Each slot is in one part.
#[derive(Default)]
pub struct RootParts<'a> {
    pub strong: Vec<RootPart<'a>>,
    /// Slots that keep nothing alive. One is made null once not even a finalizer can reach its object.
    pub weak: Vec<RootPart<'a>>,
}

/// The references that the heap cannot see. Of the heap's methods, these may call only `model`.
///
/// A concurrent cycle starts marking anew in each pause in which it tries to finish, and finishes only in the last.
pub trait Roots {
    /// With `young_only`, slots that hold no young object may be left out.
    fn parts(&mut self, young_only: bool) -> RootParts<'_>;

    /// The roots that marking starts from. For class unloading, it may leave out the strong slots of class loader data.
    fn start_marking(&mut self) -> Vec<RootPart<'_>> {
        self.parts(false).strong
    }

    /// Called whenever the mark stacks are empty, to mark the slots of the class loader data whose holders have been
    /// reached since.
    fn continue_marking(&mut self, _marking: &mut dyn Marking) {}

    /// Must clear the strong slots that were never marked. The classes of unmarked objects are not looked at again.
    fn finish_marking(&mut self) {}
}

/// The marks of a full collection or of a concurrent cycle. An object keeps the mirror of its class alive.
pub trait Marking {
    /// `object` is not null.
    fn is_marked(&self, object: RawObject) -> bool;

    /// The mark shows from the next call of [`Roots::continue_marking`] on.
    fn mark(&mut self, object: RawObject);
}
