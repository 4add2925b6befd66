//! One compilation, from the request to installed code. It runs on a compiler thread.
//!
//! A bailout or a panic of the compiler costs only that compilation: the method stays interpreted.

use std::cell::Cell;
use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use asm::Objects;
use code::{CompiledCode, Needs, dependencies, generated, installed};
use compiler::backend::{Emitted, Machine};
use compiler::environment::Environment;
use compiler::ir::{Graph, Op};
use compiler::{Options, OsrEntry, Request};
use metadata::Method;
use os::outln;
use runtime::events;
use runtime::events::Event;
use vmdata::{LowAddress, RuntimeCall};

use crate::constants::Constants;
use crate::environment::VmEnvironment;
use crate::heat::{MethodState, Outcome, countdown_of};
use crate::listing::{describe, log};
use crate::saved::saved_code;
use crate::{config, jit, receivers};

thread_local! {
    static SURVIVES_PANICS: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic of this thread will be caught. Any other must end the process.
pub fn is_surviving_panics() -> bool {
    SURVIVES_PANICS.get()
}

const _: () = assert!(code::ALIGNMENT.is_multiple_of(compiler::backend::CODE_ALIGNMENT));

/// What all compiler threads share.
pub(crate) struct Compiler {
    machine: Machine,
    started: AtomicU32,
    perf_map: Option<File>,
}

pub(crate) fn machine() -> Machine {
    let code = generated();
    Machine {
        objects: Objects { model: code.config.model, barrier: code.config.barrier },
        features: code.config.features,
        runtime_stubs: RuntimeCall::ALL.iter().map(|&call| code.entries.runtime_stub(call)).collect(),
        inline_cache_miss: code.entries.inline_cache_miss,
        extend_tlab: code.entries.extend_tlab,
        counters: code.config.counters,
    }
}

/// An attempt to give a method code.
struct Attempt<'a> {
    method: &'a Method,
    osr_entry: Option<u32>,
    /// As it was before anything of the method was read.
    epoch: u32,
    start: Instant,
    is_tier_1: bool,
    is_saved: bool,
}

impl Compiler {
    pub fn new() -> Self {
        let (code, machine) = (generated(), machine());
        let path = config().perf_map.then(|| format!("/tmp/perf-{}.map", std::process::id()));
        let compiler = Self { machine, started: 0.into(), perf_map: path.and_then(|path| File::create(path).ok()) };
        let interpreter = &code.entries.interpreter;
        let stubs = interpreter.end.get()..code.compiled.start;
        compiler.list(interpreter.start.get()..stubs.start, format_args!("interpreter"));
        compiler.list(stubs, format_args!("stubs and adapters"));
        compiler
    }

    /// Installs the best of the method's saved code that fits, and says whether any does. `constants` keeps the class alive.
    pub fn load(&self, constants: &Constants, method: &Method, osr_entry: Option<u32>) -> bool {
        let Some(saved) = saved_code().filter(|_| !method.is_replaced()) else { return false };
        let has_code = || constants.with_thread(|thread, _| installed::code_for(thread, method, None).is_some());
        let is_hot = MethodState::of(method).record().is_hot;
        saved.candidates(method, osr_entry).filter(|version| !(version.is_tier_1 && (is_hot || has_code()))).any(
            |version| {
                let (epoch, start, constants) = (dependencies::epoch(), Instant::now(), &constants.for_attempt(method));
                // SAFETY: it is asked only about what it has named, and only machine code outlives this call.
                let environment = &unsafe { VmEnvironment::new(constants, method) };
                let Ok(Some(emitted)) = surviving_panics(|| Ok(saved.load(environment, method, version))) else {
                    return false;
                };
                saved.note_installed(method, osr_entry, version);
                let attempt = Attempt { method, osr_entry, epoch, start, is_tier_1: version.is_tier_1, is_saved: true };
                self.install(environment, &attempt, self.started.fetch_add(1, Relaxed) + 1, Ok(emitted));
                true
            },
        )
    }

    /// `constants` is fresh for this compilation, and keeps the method's class alive.
    pub fn compile(&self, constants: &Constants, method: &Method, osr_entry: Option<OsrEntry>) {
        let epoch = dependencies::epoch();
        let (config, bci) = (config(), osr_entry.as_ref().map(|entry| entry.bci));
        let state = MethodState::of(method);
        // SAFETY: it is asked only about what the compiler names, and only machine code outlives this call.
        let environment = &unsafe { VmEnvironment::new(constants, method) };
        // Nothing calls a replaced method, but a loop may go on in it.
        let is_unreachable = method.is_replaced() && bci.is_none();
        let is_allowed = |started| started < config.max_compilations && config.may_compile(method) && !is_unreachable;
        let Ok(earlier) = self.started.fetch_update(Relaxed, Relaxed, |it| is_allowed(it).then(|| it + 1)) else {
            return state.finish(bci.is_some(), Outcome::Refused);
        };
        let (number, start) = (earlier + 1, Instant::now());
        let print = |pass: &str, graph: &Graph| {
            outln!("{} after {pass}:\n{graph}", describe(method, bci));
            print_remainders(environment, graph);
        };
        let options = Options {
            verify: config.verify_graphs,
            disabled_passes: &config.disabled_passes,
            observer: if config.print_graphs.matches(method) { Some(&print) } else { None },
        };
        let countdown = (bci.is_none() && state.wants_tier_1()).then(|| countdown_of(method));
        let samples_receivers = bci.is_none() && countdown.is_none() && receivers::are_wanted(method);
        let request = Request { method: method.address(), osr_entry, countdown, samples_receivers };
        let emitted = surviving_panics(|| {
            assert!(!config.fail.matches(method), "CompileCommand asks for a failure");
            let compile = |environment: &dyn Environment, request: &Request| {
                compiler::compile(environment, &self.machine, request, &options).map_err(|bailout| bailout.to_string())
            };
            let with_symbols = saved_code().and_then(|saved| saved.compile(environment, &request, compile));
            with_symbols.unwrap_or_else(|| compile(environment, &request))
        });
        *jit().time.lock() += start.elapsed();
        let attempt = Attempt { method, osr_entry: bci, epoch, start, is_tier_1: countdown.is_some(), is_saved: false };
        self.install(environment, &attempt, number, emitted);
    }

    fn install(&self, environment: &VmEnvironment, attempt: &Attempt, number: u32, emitted: Result<Emitted, String>) {
        let &Attempt { method, osr_entry: bci, epoch, start, is_tier_1, is_saved } = attempt;
        let (state, constants, needs) = (MethodState::of(method), environment.constants, environment.take_needs());
        // Installing and publishing are one step, because a collection between them would free the code as unused.
        let install = |emitted: Emitted| {
            constants.with_thread(|thread, held| {
                let needs =
                    || Needs { inline_caches: needs.inline_caches, methods: needs.methods, ..held.take_needs() };
                // SAFETY: the compiler has made it for this method, from what the constants hold.
                let code = unsafe {
                    CompiledCode::install(thread, (method, bci), emitted.size(), |start| emitted.place(start), needs)
                }?;
                let tier = if is_tier_1 { 1 } else { 2 };
                events::emit(thread, Event::MethodCompiled { code, number, tier, is_saved, time: start.elapsed() });
                state.finish(bci.is_some(), Outcome::Compiled { code, is_tier_1, epoch, scope: thread });
                Some(code.start.get()..code.start.get() + code.size)
            })
        };
        let (reason, outcome) = match emitted.map(install) {
            Ok(Some(place)) => return self.list(place, format_args!("{}", describe(method, bci))),
            Ok(None) => ("no room for code".into(), Outcome::Postponed),
            Err(reason) => (reason, Outcome::Refused),
        };
        log(method, bci, format_args!("#{number}: not compiled: {reason}"));
        constants
            .with_thread(|thread, _| events::emit(thread, Event::CompilationFailed { method, is_osr: bci.is_some() }));
        state.finish(bci.is_some(), outcome);
    }

    fn list(&self, code: std::ops::Range<usize>, name: std::fmt::Arguments) {
        if let Some(mut map) = self.perf_map.as_ref() {
            // A profile without names is no reason to stop the program.
            _ = map.write_all(format!("{:x} {:x} {name}\n", code.start, code.len()).as_bytes());
        }
    }
}

/// A compilation changes nothing outside itself before its code is installed, so it can be abandoned anywhere.
fn surviving_panics<T>(compile: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    SURVIVES_PANICS.set(!config().aborts_on_failure);
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(compile));
    SURVIVES_PANICS.set(false);
    outcome.unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(format!("the compiler failed: {}", message.unwrap_or("a panic")))
    })
}

/// Lists the calls and allocations of a finished graph by name, with how often they run and where they come from.
fn print_remainders(environment: &VmEnvironment, graph: &Graph) {
    for (block, node) in graph.order.iter().flat_map(|&block| graph[block].nodes.iter().map(move |&node| (block, node)))
    {
        let constant = || graph.bits(graph[node].args[0]).map(|bits| LowAddress(bits as u32));
        let what = match graph[node].op {
            Op::Call(call) if graph[call].is_cached => "a cached method".into(),
            Op::Call(_) => {
                constant().map_or("a selected method".into(), |target| describe(environment.method_named(target), None))
            }
            Op::Allocate { class, .. } => format!("new {}", environment.class_named(class)),
            Op::AllocateArray(_) => {
                constant().map_or("new array".into(), |class| format!("new {}", environment.class_named(class)))
            }
            _ => continue,
        };
        let Some(frame) = graph[node].state.map(|state| &graph[state]) else { continue };
        let place = describe(environment.method_named(frame.method), Some(frame.bci.into()));
        outln!("remains: {:.3} x {what} in {place}", graph[block].frequency);
    }
}
