//! What this layer is told from above.

#[derive(Clone, Copy)]
pub struct Config {
    /// Whether the interpreter counts calls and loop trips, and profiles.
    pub profiling: bool,
    /// What a method's `invocations_left` and `back_edges_left` start as.
    pub initial_counters: (i32, i32),
    /// What each of a thread's countdowns starts as.
    pub initial_countdown: i32,
    /// How often an inline cache may miss before its code is compiled again without it.
    pub inline_cache_misses: i32,
    /// The most bytes of compiled methods, if the reservation has as many.
    pub capacity: usize,
    /// Whether values are passed as fields.
    pub pass_fields: bool,
    /// Whether values are returned as fields.
    pub return_fields: bool,
    /// Whether the interpreter calls compiled code through the all-references entry.
    pub stress_pass_fields: bool,
    /// Whether callees return fields even if the value has a heap copy.
    pub stress_return_fields: bool,
    /// Makes deoptimization common.
    pub deoptimizes_a_lot: bool,
    /// Whether the [counters](mutator::counters) exist.
    pub counts: bool,
}
