//! When methods are compiled, and the switches for looking into the compiler and for bisecting its faults.

use crate::Method;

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
    /// The calls after which a method is compiled. Loops count for a fraction of a call on each trip.
    pub threshold: u32,
    /// Whether a method gets quick code first, unless its heat comes from long loops.
    pub is_tiered: bool,
    /// Whether a thread that finds a method hot goes on interpreting while it is compiled.
    pub in_background: bool,
    pub on_stack_replacement: bool,
    pub print_compilation: bool,
    pub print_value_entries: bool,
    /// Whether the [counters](crate::counters) exist.
    pub counts: bool,
    /// Checks the graph after every pass.
    pub verify_graphs: bool,
    /// Lists compiled code in `/tmp/perf-PID.map`, where `perf` looks for it.
    pub perf_map: bool,
    /// Whether compiled code counts the values that it puts on the heap.
    pub explains_values: bool,
    /// Makes deoptimization common.
    pub deoptimizes_a_lot: bool,
    /// Whether a panic of the compiler ends the process. Otherwise the method stays interpreted.
    pub aborts_on_failure: bool,
    /// The methods whose compilation is made to panic.
    pub fail: MethodFilter,
    /// The most bytes of compiled methods, if the reservation has as many.
    pub code_capacity: usize,
    /// No compilation is started after this many.
    pub max_compilations: u32,
    pub disabled_passes: Vec<String>,
    /// Unless empty, no other methods are compiled.
    pub compile_only: MethodFilter,
    /// Neither compiled nor inlined.
    pub exclude: MethodFilter,
    pub dont_inline: MethodFilter,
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
            code_capacity: usize::MAX,
            max_compilations: u32::MAX,
            disabled_passes: Vec::new(),
            compile_only: MethodFilter::default(),
            exclude: MethodFilter::default(),
            dont_inline: MethodFilter::default(),
            print_graphs: MethodFilter::default(),
        }
    }
}

impl Config {
    /// What `code_capacity` comes to in the running VM.
    pub fn effective_code_capacity() -> usize {
        super::compiled_code::capacity()
    }

    /// Says whether the compiler has an optional pass of this name.
    pub fn disable_pass(&mut self, name: &str) -> bool {
        self.disabled_passes.push(name.to_owned());
        compiler::is_optional_pass(name)
    }

    pub(super) fn may_compile(&self, method: &Method) -> bool {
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

    pub(super) fn matches(&self, method: &Method) -> bool {
        self.0.iter().any(|pattern| {
            matches_glob(&pattern.name, &method.name.to_string())
                && matches_glob(&pattern.class, &method.holder.to_string())
                && matches_glob(&pattern.descriptor, &method.descriptor.to_string())
        })
    }
}

fn matches_glob(glob: &str, text: &str) -> bool {
    let Some((head, rest)) = glob.split_once('*') else { return glob == text };
    text.strip_prefix(head).is_some_and(|text| {
        (0..=text.len()).filter_map(|skipped| text.get(skipped..)).any(|tail| matches_glob(rest, tail))
    })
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
