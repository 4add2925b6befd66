//! The flight recorder.

use metadata::Loader;
use mutator::{Result, Thread};
use runtime::loading::Definition;
use runtime::natives::Builtin;

pub fn start(_: &mut Thread) -> Result<()> {
    Ok(())
}

pub fn end(_: &mut Thread) {}

pub fn find_native(_class: &str, _name: &str) -> Option<Builtin> {
    None
}

pub fn transform(_: &mut Thread, _: &Loader, _: &Definition, _: &[u8]) -> Result<Option<Vec<u8>>> {
    Ok(None)
}
