//! When methods are compiled, and the switches for looking into the compiler and for bisecting its faults.

use std::num::NonZeroUsize;

use compiler::TRIPS_PER_CALL;
use metadata::Method;

#[derive(Clone, Debug)]
pub struct Config {
    /// False under `-Xint`.
    pub enabled: bool,
    /// Whether values are passed as fields.
    pub pass_fields: bool,
    /// Whether values are returned as fields.
    pub return_fields: bool,
    /// Whether the interpreter calls compiled code through the all-references entry.
    pub stress_pass_fields: bool,
    /// Whether callees return fields even if the value has a heap copy.
    pub stress_return_fields: bool,
    /// True under `-Xcomp`.
    pub compiles_first: bool,
    /// The number of calls after which a method is compiled. A loop iteration counts as a fraction of a call.
    pub threshold: u32,
    /// Whether a method gets tier 1 code first. One that is hot because of long loops always goes straight to tier 2.
    pub is_tiered: bool,
    /// Whether a thread that finds a method hot goes on interpreting while it is compiled.
    pub in_background: bool,
    /// The most threads that compile. One, unless it is set.
    pub threads: Option<NonZeroUsize>,
    pub on_stack_replacement: bool,
    pub print_compilation: bool,
    pub print_value_entries: bool,
    /// Whether the [counters](mutator::counters) exist.
    pub counts: bool,
    /// Checks the graph after every pass.
    pub verify_graphs: bool,
    /// Lists compiled code in `/tmp/perf-PID.map`, where `perf` looks for it.
    pub perf_map: bool,
    /// Whether compiled code counts the values that it puts on the heap.
    pub explains_values: bool,
    /// `-XX:+DeoptimizeALot`, a stress mode.
    pub deoptimizes_a_lot: bool,
    /// Whether a panic of the compiler ends the process. Otherwise the method stays interpreted.
    pub aborts_on_failure: bool,
    /// The methods whose compilation is made to panic.
    pub fail: MethodFilter,
    /// The size limit of the code cache, in bytes.
    pub code_capacity: usize,
    /// No compilation is started after this many.
    pub max_compilations: u32,
    pub disabled_passes: Vec<String>,
    /// Unless empty, no other methods are compiled.
    pub compile_only: MethodFilter,
    /// Neither compiled nor inlined.
    pub exclude: MethodFilter,
    pub dont_inline: MethodFilter,
    pub inline: MethodFilter,
    /// Compiled code computes the arguments of these methods, and does not call them.
    pub blackhole: MethodFilter,
    /// Whether a `quiet` has come among the compile commands so far.
    pub is_quiet: bool,
    /// Whether compile commands have come from a file, as those of a benchmark's harness do. Its runs must not share code.
    pub has_command_file: bool,
    /// The methods whose graphs are printed after every pass.
    pub print_graphs: MethodFilter,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            enabled: true,
            pass_fields: true,
            return_fields: true,
            stress_pass_fields: false,
            stress_return_fields: false,
            compiles_first: false,
            threshold: 400,
            is_tiered: true,
            in_background: true,
            threads: None,
            on_stack_replacement: true,
            print_compilation: false,
            print_value_entries: false,
            counts: false,
            verify_graphs: cfg!(debug_assertions),
            perf_map: false,
            explains_values: false,
            deoptimizes_a_lot: false,
            aborts_on_failure: cfg!(debug_assertions),
            fail: MethodFilter::default(),
            code_capacity: 240 << 20,
            max_compilations: u32::MAX,
            disabled_passes: Vec::new(),
            compile_only: MethodFilter::default(),
            exclude: MethodFilter::default(),
            dont_inline: MethodFilter::default(),
            inline: MethodFilter::default(),
            blackhole: MethodFilter::default(),
            is_quiet: false,
            has_command_file: false,
            print_graphs: MethodFilter::default(),
        }
    }
}

impl Config {
    /// Half of the processors, since a program is busiest while it warms up, and no more than find work.
    pub fn threads_for(processors: NonZeroUsize) -> NonZeroUsize {
        NonZeroUsize::new((processors.get() / 2).min(16)).unwrap_or(NonZeroUsize::MIN)
    }

    /// Says whether the compiler has an optional pass of this name.
    pub fn disable_pass(&mut self, name: &str) -> bool {
        self.disabled_passes.push(name.to_owned());
        compiler::is_optional_pass(name)
    }

    /// All that decides what code is made. `None` if that must be made in this run, since an option watches or upsets it.
    pub(crate) fn key_of_saved_code(&self) -> Option<String> {
        let is_watched =
            self.explains_values || self.has_command_file || !self.print_graphs.0.is_empty() || !self.fail.0.is_empty();
        let is_usual = self.enabled && !self.compiles_first && self.max_compilations == u32::MAX && !is_watched;
        let neutral =
            Self { threads: None, print_compilation: false, perf_map: false, is_quiet: false, ..self.clone() };
        is_usual.then(|| format!("{neutral:?}"))
    }

    pub(crate) fn may_compile(&self, method: &Method) -> bool {
        let is_wanted = self.compile_only.0.is_empty() || self.compile_only.matches(method);
        is_wanted && !self.exclude.matches(method) && !method.is_constructor_of_object()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MethodFilter(Vec<MethodPattern>);

/// In each part, `*` stands for any text.
#[derive(Clone, Debug, PartialEq, Eq)]
struct MethodPattern {
    class: String,
    name: String,
    descriptor: String,
}

impl MethodFilter {
    /// The class has dots, and the descriptor slashes.
    pub fn add(&mut self, class: &str, name: &str, descriptor: &str) {
        self.0.push(MethodPattern { class: class.into(), name: name.into(), descriptor: descriptor.into() });
    }

    pub(crate) fn matches(&self, method: &Method) -> bool {
        self.0.iter().any(|pattern| {
            matches_glob(&pattern.name, &method.name().to_string())
                && matches_glob(&pattern.class, &method.holder().to_string())
                && matches_glob(&pattern.descriptor, &method.descriptor().to_string())
        })
    }
}

fn matches_glob(glob: &str, text: &str) -> bool {
    let Some((head, rest)) = glob.split_once('*') else { return glob == text };
    text.strip_prefix(head).is_some_and(|text| {
        (0..=text.len()).filter_map(|skipped| text.get(skipped..)).any(|tail| matches_glob(rest, tail))
    })
}

const STEPS_PER_THRESHOLD: u32 = 4;

/// The threshold of tier 2, as a multiple of that of tier 1.
const TIER_2_THRESHOLD_FACTOR: u32 = 10;

/// How many countdowns make up that threshold.
pub(crate) const COUNTDOWNS_PER_THRESHOLD: u32 = 16;

/// How many misses make an inline cache worth a recompilation, as a multiple of [`Config::threshold`].
const MISS_THRESHOLD_FACTOR: u32 = 250;

impl Config {
    /// On average. By default a round of samples takes over half a million dispatches, which repay a compilation. Under a
    /// low threshold it takes few, so that tests get that far.
    pub(crate) fn dispatches_per_sample(&self) -> u32 {
        (self.threshold.saturating_pow(2) / 50).clamp(1, 1 << 16)
    }

    pub(crate) fn samples_per_round(&self) -> u32 {
        (self.threshold / 2).clamp(16, 256)
    }

    pub(crate) fn step(&self) -> u32 {
        (self.threshold / STEPS_PER_THRESHOLD).clamp(1, u16::MAX.into())
    }

    /// The initial values of a method's `invocations_left` and `back_edges_left`. The second runs out after an odd
    /// number of back edges, so that it does not always run out in the same one of some nested loops.
    pub(crate) fn initial_counters(&self) -> (i32, i32) {
        (self.step() as i32 - 1, (self.step() * TRIPS_PER_CALL) as i32)
    }

    /// The initial value of each of a thread's countdowns, the invocation and back edge counters of tier 1 code.
    pub(crate) fn initial_countdown(&self) -> i32 {
        let trips = self.threshold.saturating_mul(TIER_2_THRESHOLD_FACTOR * TRIPS_PER_CALL);
        (trips / COUNTDOWNS_PER_THRESHOLD) as i32 - 1
    }

    /// The settings that the crate `code` needs.
    pub fn for_code(&self, is_debuggable: bool) -> code::Config {
        code::Config {
            is_debuggable,
            profiling: self.enabled,
            initial_countdown: self.initial_countdown(),
            inline_cache_misses: self.threshold.saturating_mul(MISS_THRESHOLD_FACTOR).try_into().unwrap_or(i32::MAX),
            capacity: self.code_capacity,
            pass_fields: self.pass_fields,
            return_fields: self.return_fields,
            stress_pass_fields: self.stress_pass_fields,
            stress_return_fields: self.stress_return_fields,
            deoptimizes_a_lot: self.deoptimizes_a_lot,
            counts: self.counts,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        assert!(matches_glob("java.util.*Map", "java.util.HashMap") && matches_glob("get*", "get"));
        assert!(!matches_glob("java.util.*Map", "java.util.HashSet") && !matches_glob("get", "getNode"));
    }
}
