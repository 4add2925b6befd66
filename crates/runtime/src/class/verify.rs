//! Chooses the verifier for a class.

use super::Class;
use crate::{Result, Thread, vm};

pub(super) fn verify(thread: &Thread, class: &'static Class) -> Result<()> {
    match class.file() {
        Some(file) if !file.version.since_java(6) => vm().library.verify_by_inference(thread, class),
        _ => Ok(()),
    }
}
