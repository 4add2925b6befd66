//! The settings that this crate is started with.

#[derive(Clone, Copy)]
pub struct Config {
    /// Whether the interpreter counts invocations and back edges, and collects profiles.
    pub profiling: bool,
    /// Whether a debugger can set [traps](crate::traps) and trace threads.
    pub is_debuggable: bool,
    /// The initial value of each of a thread's [countdowns](vmdata::Countdowns).
    pub initial_countdown: i32,
    /// How often an inline cache may miss before its code is compiled again without it.
    pub inline_cache_misses: i32,
    /// The size of the code cache in bytes. It is capped at what low memory can spare.
    pub capacity: usize,
    /// Whether values are passed as fields.
    pub pass_fields: bool,
    /// Whether values are returned as fields.
    pub return_fields: bool,
    /// Whether the interpreter calls compiled code through the all-references entry.
    pub stress_pass_fields: bool,
    /// Whether callees return fields even if the value has a heap copy.
    pub stress_return_fields: bool,
    /// The stress mode that makes deoptimization common.
    pub deoptimizes_a_lot: bool,
    /// Whether the [counters](mutator::counters) exist.
    pub counts: bool,
}
