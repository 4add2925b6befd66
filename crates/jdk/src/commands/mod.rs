//! Diagnostic commands.

use runtime::natives::Builtin;

pub fn find_native(_class: &str, _name: &str) -> Option<Builtin> {
    None
}
