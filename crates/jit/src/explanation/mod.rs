//! Gathers the report of `-XX:+ExplainValues`: the layouts of value classes, and where values still get heap copies.
//!
//! The words for users are chosen here. The `explain` crate only presents them.

mod advice;
mod causes;
mod copies;
mod layouts;
mod stacks;
mod ways_back;

use std::time::Duration;

use classfile::FieldType;
pub(crate) use copies::{HeapCopyCounters, counter, is_counting, listen};
use explain::Report;
use metadata::dotted;
use mutator::Thread;

pub fn report(thread: &mut Thread) -> Report {
    let world = thread.stop_the_world();
    let classes: Vec<_> = world.classes().collect();
    let initialized: Vec<_> = classes.into_iter().filter(|&it| it.is_initialized() && it.original() == it).collect();
    let values: Vec<_> = initialized.iter().copied().filter(|it| it.is_concrete_value_class()).collect();
    let described = layouts::value_classes(world.thread(), &values, &initialized);
    Report::new(described, is_counting().then(|| copies::sampled(&values)))
}

/// Waits, and reports the heap copies that were made meanwhile. Without `-XX:+ExplainValues` all methods are compiled
/// again to count them, and once more afterwards. Reports that overlap share their counts.
pub fn report_after(thread: &mut Thread, duration: Duration) -> Report {
    copies::watch(thread, true);
    thread.blocking(|| std::thread::sleep(duration));
    let report = report(thread);
    copies::watch(thread, false);
    report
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
