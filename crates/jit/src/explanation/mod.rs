//! Gathers the report of `-XX:+ExplainValues`: the layouts of value classes, and where values still get heap copies.
//!
//! The words for users are chosen here. The `explain` crate only presents them.

mod copies;
mod layouts;

use classfile::FieldType;
pub(crate) use copies::{HeapCopyCounters, counter, listen};
use explain::Report;
use metadata::dotted;
use mutator::Thread;

pub fn report(thread: &mut Thread) -> Report {
    let world = thread.stop_the_world();
    let classes: Vec<_> = world.classes().collect();
    Report { classes: layouts::value_classes(world.thread(), &classes), heap_copies: copies::ranked() }
}

/// A type as source code has it, without its package.
fn simple_type(ty: FieldType) -> String {
    match (ty.component(), ty.class_name()) {
        (Some(component), _) => simple_type(component) + "[]",
        (None, Some(name)) => without_package(&dotted(name)),
        (None, None) => ty.basic_type().java_name().into(),
    }
}

fn without_package(name: &str) -> String {
    name.rsplit('.').next().unwrap_or(name).into()
}

fn with_article(noun: &str) -> String {
    format!("{} {noun}", if noun.starts_with(['A', 'E', 'I', 'O', 'U']) { "an" } else { "a" })
}
