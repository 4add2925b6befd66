//! The settings for what the VM does when it crashes or runs out of memory.

use std::ffi::OsString;

use os::console::Stream;

pub struct CrashSettings {
    pub on_out_of_memory: Vec<OsString>,
    pub crashes_on_out_of_memory: bool,
    pub exits_on_out_of_memory: bool,
    pub on_error: Vec<OsString>,
    pub error_file: OsString,
    /// Where a report goes in place of standard error and the file.
    pub report_stream: Option<Stream>,
    pub reports: bool,
    pub dumps_core: bool,
}

impl Default for CrashSettings {
    fn default() -> Self {
        Self {
            on_out_of_memory: Vec::new(),
            crashes_on_out_of_memory: false,
            exits_on_out_of_memory: false,
            on_error: Vec::new(),
            error_file: OsString::new(),
            report_stream: None,
            reports: true,
            dumps_core: true,
        }
    }
}
