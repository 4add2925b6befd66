//! One compilation, from the request to installed code, and what is logged about it.

use std::cell::Cell;
use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant};

use asm::Objects;
use compiler::backend::Machine;
use compiler::ir::{Graph, Op};
use compiler::{Options, OsrEntry, Request};
use parking_lot::Mutex;
use vmdata::{LowAddress, RuntimeCall};

use super::assumptions;
use super::compiled_code::CompiledCode;
use super::descriptions::{class_at, method_at};
use super::environment::VmEnvironment;
use super::tiering::{self, Outcome};
use crate::{Method, Thread, unloading, vm};

thread_local! {
    static SURVIVES_PANICS: Cell<bool> = const { Cell::new(false) };
}

static TIME: Mutex<Duration> = Mutex::new(Duration::ZERO);

pub fn compilation_time() -> Duration {
    *TIME.lock()
}

/// Whether a panic of this thread will be caught. Any other must end the process.
pub fn is_surviving_panics() -> bool {
    SURVIVES_PANICS.get()
}

pub(super) struct Compiler {
    thread: &'static Thread,
    machine: Machine,
    started: u32,
    perf_map: Option<File>,
}

impl Compiler {
    pub fn new(thread: &'static Thread) -> Self {
        let code = &vm().code;
        let machine = Machine {
            objects: Objects { model: code.config.model, barrier: code.config.barrier },
            features: code.config.features,
            runtime_stubs: RuntimeCall::ALL.iter().map(|&call| code.entries.runtime_stub(call)).collect(),
            inline_cache_miss: code.entries.inline_cache_miss,
            counters: code.config.counters,
        };
        let path = vm().config.jit.perf_map.then(|| format!("/tmp/perf-{}.map", std::process::id()));
        let mut compiler =
            Self { thread, machine, started: 0, perf_map: path.and_then(|path| File::create(path).ok()) };
        let interpreter = &code.entries.interpreter;
        let stubs = interpreter.end.get()..code.compiled.start;
        compiler.list(interpreter.start.get()..stubs.start, format_args!("interpreter"));
        compiler.list(stubs, format_args!("stubs and adapters"));
        compiler
    }

    /// The thread is safe.
    pub fn compile(&mut self, environment: &VmEnvironment, method: &'static Method, osr_entry: Option<OsrEntry>) {
        let epoch = assumptions::epoch();
        let (config, bci) = (&vm().config.jit, osr_entry.as_ref().map(|entry| entry.bci));
        if self.started >= config.max_compilations || !config.may_compile(method) || method.is_replaced() {
            return tiering::finish(method, bci.is_some(), Outcome::Refused);
        }
        self.started += 1;
        let (number, start) = (self.started, Instant::now());
        let print = |pass: &str, graph: &Graph| {
            crate::outln!("{} after {pass}:\n{graph}", describe(method, bci));
            print_remainders(graph);
        };
        let options = Options {
            verify: config.verify_graphs,
            disabled_passes: &config.disabled_passes,
            observer: if config.print_graphs.matches(method) { Some(&print) } else { None },
        };
        let countdown = (bci.is_none() && method.jit().wants_tier_1()).then(|| tiering::countdown_of(method));
        let request = Request { method: method.address(), osr_entry, countdown };
        let emitted = self.surviving_panics(|| {
            assert!(!config.fail.matches(method), "CompileCommand asks for a failure");
            compiler::compile(environment, &self.machine, &request, &options).map_err(|bailout| bailout.to_string())
        });
        *TIME.lock() += start.elapsed();
        let (thread, is_tier_1) = (self.thread, countdown.is_some());
        let mut outcome = Outcome::Refused;
        // A collection between installing the code and publishing it would take it for garbage.
        let mut install = |emitted| {
            let needs = || environment.take_needs();
            let Some(code) = CompiledCode::install(method, bci, emitted, needs) else {
                outcome = Outcome::Outdated;
                return Err("no room for code".into());
            };
            let tier = if is_tier_1 { "quick" } else { "thorough" };
            log(method, bci, format_args!("#{number}: {tier}, {} bytes in {:.2?}", code.size, start.elapsed()));
            if config.print_value_entries {
                super::entry_tables::print(code);
            }
            if assumptions::epoch() != epoch || !assumptions::publish(thread, code, is_tier_1) {
                unloading::note_reclaimable(code.size);
                tiering::finish(method, bci.is_some(), Outcome::Outdated);
            }
            Ok(code.start.get()..code.start.get() + code.size)
        };
        match emitted.and_then(|emitted| thread.reenter(|| install(emitted))) {
            Ok(place) => self.list(place, format_args!("{}", describe(method, bci))),
            Err(reason) => {
                log(method, bci, format_args!("#{number}: not compiled: {reason}"));
                tiering::finish(method, bci.is_some(), outcome);
            }
        }
    }

    /// A compilation changes nothing outside itself before its code is installed, so it can be abandoned anywhere.
    fn surviving_panics<T>(&self, compile: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
        SURVIVES_PANICS.set(!vm().config.jit.aborts_on_failure);
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(compile));
        SURVIVES_PANICS.set(false);
        outcome.unwrap_or_else(|panic| {
            if self.thread.is_running() {
                self.thread.leave();
            }
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            Err(format!("the compiler failed: {}", message.unwrap_or("a panic")))
        })
    }

    fn list(&mut self, code: std::ops::Range<usize>, name: std::fmt::Arguments) {
        if let Some(map) = &mut self.perf_map {
            // A profile without names is no reason to stop the program.
            _ = map.write_all(format!("{:x} {:x} {name}\n", code.start, code.len()).as_bytes());
        }
    }
}

fn describe(method: &Method, osr_entry: Option<u32>) -> String {
    let at = osr_entry.map(|bci| format!(" @ {bci}")).unwrap_or_default();
    format!("{}::{}{at}", method.holder, method.name)
}

/// Lists the calls and allocations of a finished graph by name, with how often they run and where they come from.
fn print_remainders(graph: &Graph) {
    for (block, node) in graph.order.iter().flat_map(|&block| graph[block].nodes.iter().map(move |&node| (block, node)))
    {
        let constant = || graph.bits(graph[node].args[0]).map(|bits| LowAddress(bits as u32));
        let what = match graph[node].op {
            Op::Call(call) if graph[call].is_cached => "a cached method".into(),
            Op::Call(_) => constant().map_or("a selected method".into(), |target| describe(method_at(target), None)),
            Op::Allocate { class, .. } => format!("new {}", class_at(class)),
            Op::AllocateArray(_) => constant().map_or("new array".into(), |class| format!("new {}", class_at(class))),
            _ => continue,
        };
        let Some(frame) = graph[node].state.map(|state| &graph[state]) else { continue };
        let place = describe(method_at(frame.method), Some(frame.bci.into()));
        crate::outln!("remains: {:.3} x {what} in {place}", graph[block].frequency);
    }
}

pub(super) fn log(method: &Method, osr_entry: Option<u32>, event: std::fmt::Arguments) {
    if vm().config.jit.print_compilation {
        crate::outln!("{:7} {} {event}", vm().started.elapsed().as_millis(), describe(method, osr_entry));
    }
}
