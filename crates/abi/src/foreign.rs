//! A call between Java and C, as the foreign function API describes it: the library has chosen a place for each word.

use classfile::BasicType;

use crate::Location;

/// What a parameter on Java's side is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Argument(Location),
    Function,
    /// The address of the buffer for a result in several registers.
    ResultBuffer,
    /// The address at which `errno` is kept for Java.
    CallState,
    /// An offset into the heap object that the previous parameter passes.
    Offset,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub parameters: Vec<Role>,
    /// The register of each result, with its offset in a buffer of results.
    pub results: Vec<(Location, usize)>,
    /// False for a critical function, during which the collector waits and so objects stay where they are.
    pub lets_collector_run: bool,
}

/// A call from C of a method handle, whose types are all primitive.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct UpcallSignature {
    pub parameters: Vec<(Role, BasicType)>,
    pub result: BasicType,
    /// As in a [`Signature`].
    pub results: Vec<(Location, usize)>,
}
