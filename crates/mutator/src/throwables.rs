//! Looking into an exception without running Java code.

use metadata::known;
use metadata::known::KnownClass;

use crate::object::{Instances, Object, Thrown};
use crate::strings;

impl Thrown {
    pub fn is(&self, class: &KnownClass) -> bool {
        class.is_instance(&self.0)
    }

    pub fn message(&self) -> Option<String> {
        self.0.reference(&known::throwable::MESSAGE).map(|message| strings::to_rust(&message))
    }

    /// Sets the cause of an exception that the VM has just made. A `VirtualMachineError` is left as it is.
    pub fn caused_by(self, cause: &Object) -> Self {
        if !self.is(&known::virtual_machine_error::CLASS) {
            self.0.set_reference(&known::throwable::CAUSE, Some(cause));
        }
        self
    }
}

/// The class and message, as `Throwable.toString` gives them, without running Java code.
impl std::fmt::Debug for Thrown {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}", self.0.class())?;
        self.message().map_or(Ok(()), |message| write!(out, ": {message}"))
    }
}
