//! The optimizing compiler: bytecode to SSA, the passes, and machine code with its metadata.
//!
//! It never knows the runtime or reads the heap. It learns about the running VM only through
//! [`environment::Environment`], and answers with bytes and the assumptions under which they are correct.
//! `docs/compiler.md` is the overview.

#![forbid(unsafe_code)]

pub mod backend;
mod builder;
mod cache;
pub mod environment;
#[cfg(test)]
mod filetests;
mod fold;
pub mod ir;
mod lanewise;
mod lattice;
mod parser;
mod passes;
mod unit;

use abi::code_metadata::Assumption;
use backend::{Emitted, Machine};
use cache::Cache;
use environment::{Class, Environment, Method};
use ir::Graph;
use unit::Unit;

pub use passes::is_optional_pass;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: Method,
    /// Present for on-stack replacement.
    pub osr_entry: Option<OsrEntry>,
    /// Present for tier 1, which inlines little and counts its calls and loop iterations. This is the index of the
    /// counter that it uses among its thread's [`Countdowns`](vmdata::Countdowns).
    pub countdown: Option<usize>,
    /// Whether calls with many classes of receivers take samples of them, for a later compilation.
    pub samples_receivers: bool,
}

/// How many loop iterations count as much as one call. A countdown is in iterations.
pub const TRIPS_PER_CALL: u32 = 8;

#[derive(Clone, Debug)]
pub struct OsrEntry {
    pub bci: u32,
    /// The classes of the objects that the interpreter's locals held when the loop became hot.
    pub classes: Vec<(u16, Class)>,
    /// The locals that the collector takes for references there, null or not.
    pub references: Vec<u16>,
}

/// Is called with the name of each pass, and the graph after it.
pub type Observer<'a> = &'a dyn Fn(&str, &Graph);

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// Checks the graph after every pass, and panics if it is broken.
    pub verify: bool,
    /// The names of optional passes to leave out.
    pub disabled_passes: &'a [String],
    pub observer: Option<Observer<'a>>,
}

/// Why a method stays interpreted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Bailout {
    #[error("no bytecode")]
    NoBytecode,
    #[error("too large")]
    TooLarge,
    #[error("uses subroutines")]
    Subroutines,
    #[error("allocates an array with too many dimensions")]
    TooManyDimensions,
    #[error("its bytecode is not type-safe")]
    InconsistentTypes,
    #[error("a value escapes where no frame state is known")]
    NoFrameState,
}

/// Parses and optimizes. Returns the graph for the back end, and the assumptions that it depends on.
pub fn optimize(
    env: &dyn Environment,
    request: &Request,
    options: &Options,
) -> Result<(Graph, Vec<Assumption>), Bailout> {
    let cache = Cache::new(env);
    let mut unit = Unit::new(&cache, abi::HOST);
    parser::parse(&mut unit, request)?;
    unit.graph.position = None.into();
    passes::run(&mut unit, options, request.countdown.is_some())?;
    Ok((unit.graph, unit.assumptions))
}

pub fn compile(
    env: &dyn Environment,
    machine: &Machine,
    request: &Request,
    options: &Options,
) -> Result<Emitted, Bailout> {
    let (graph, assumptions) = optimize(env, request, options)?;
    let shape = request.osr_entry.is_none().then(|| env.method(request.method).shape);
    let mut emitted = backend::emit(&graph, shape, machine).ok_or(Bailout::TooLarge)?;
    emitted.metadata.assumptions = assumptions;
    Ok(emitted)
}
