//! The recorder's messages. They go to standard output, at the levels that `-Xlog` selects there for the tags `jfr*`.

use std::fmt::Arguments;

use os::outln;

use crate::library::jdk;

/// From 1, as the library numbers them.
const LEVELS: [&str; 6] = ["trace", "debug", "info", "warning", "error", "off"];
const INFO: i32 = 3;
const WARNING: i32 = 4;

/// The tags that follow `jfr` in each of the library's `LogTag`s, by its id.
const TAG_SETS: [&str; 18] = [
    "",
    ",system",
    ",system,event",
    ",system,setting",
    ",system,bytecode",
    ",system,parser",
    ",system,metadata",
    ",system,streaming",
    ",system,throttle",
    ",system,periodic",
    ",system,sampling",
    ",periodic",
    ",metadata",
    ",event",
    ",setting",
    ",dcmd",
    ",startup",
    ",methodtrace",
];
pub const SYSTEM_EVENT: i32 = 2;
pub const EVENT: i32 = 13;
const STARTUP: i32 = 16;

fn tags(tag_set: i32) -> String {
    format!("jfr{}", TAG_SETS.get(tag_set as usize).unwrap_or(&""))
}

/// The lowest level that is printed.
pub fn threshold(tag_set: i32) -> i32 {
    let selected = jdk().options.logging.level_on_standard_output(&tags(tag_set).split(',').collect::<Vec<_>>());
    let selected = selected.and_then(|name| (1..).zip(LEVELS).find(|level| level.1 == name));
    selected.map_or(if tag_set == STARTUP { INFO } else { WARNING }, |level| level.0)
}

pub fn write(tag_set: i32, level: i32, message: Arguments) {
    if let Some(name) = LEVELS.get((level as usize).wrapping_sub(1)).filter(|_| level >= threshold(tag_set)) {
        outln!("[{:.3}s][{name}][{}] {message}", runtime::started().elapsed().as_secs_f64(), tags(tag_set));
    }
}

pub fn warn(message: Arguments) {
    write(0, WARNING, message);
}

pub fn tell_of_startup(message: Arguments) {
    write(STARTUP, INFO, message);
}
