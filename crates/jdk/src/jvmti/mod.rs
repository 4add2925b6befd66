//! The JVM Tool Interface: the functions that agents call, and the events that they are sent.
//!
//! Each function is declared with its number, its phases and its capability, and [`functions!`](convert::functions)
//! checks those and converts its parameters. The mechanisms behind them are in `runtime`, above all in its `debugging`.
//! `docs/jvmti.md` says where this differs from HotSpot.

mod capabilities;
mod classes;
mod convert;
mod delivery;
mod environment;
mod error;
mod event_modes;
mod frames;
mod groups;
mod heap_references;
mod heap_walks;
mod lifecycle;
mod members;
mod modules;
mod monitors;
mod raw_monitors;
mod redefining;
mod service;
mod system;
mod tags;
mod threads;
mod tool;
mod transforming;

use std::sync::LazyLock;

pub use capabilities::wants_debuggable_vm;
pub use delivery::{report_exhaustion, request_data_dump};
pub use lifecycle::{begin_early_start, begin_live, begin_primordial, begin_start, die, listen};
pub use tool::{Tool, is_jvmti_version};
pub use transforming::transform_new_class;

const FUNCTION_COUNT: usize = 156;

/// `GetEnv`. `None` if this JDK's JVMTI is older than that version.
pub fn new_environment(version: i32) -> Option<&'static Tool> {
    static TABLE: LazyLock<[usize; FUNCTION_COUNT]> = LazyLock::new(|| {
        let mut table = [0; FUNCTION_COUNT];
        let lists = [
            capabilities::PLAIN_FUNCTIONS,
            classes::FUNCTIONS,
            environment::PLAIN_FUNCTIONS,
            event_modes::PLAIN_FUNCTIONS,
            frames::FUNCTIONS,
            groups::FUNCTIONS,
            heap_references::FUNCTIONS,
            heap_walks::FUNCTIONS,
            members::FUNCTIONS,
            modules::FUNCTIONS,
            monitors::FUNCTIONS,
            raw_monitors::PLAIN_FUNCTIONS,
            redefining::FUNCTIONS,
            service::FUNCTIONS,
            system::FUNCTIONS,
            system::PLAIN_FUNCTIONS,
            tags::FUNCTIONS,
            threads::FUNCTIONS,
        ];
        for &(number, function) in lists.into_iter().flatten() {
            assert_eq!(std::mem::replace(&mut table[number - 1], function.expose_provenance()), 0, "function {number}");
        }
        table
    });
    Tool::new(&*TABLE, version).inspect(|_| lifecycle::listen_late())
}
