//! What runs Java: loading and linking, calls, exceptions, monitors, continuations, collections, deoptimization and
//! debugging.
//!
//! This crate never knows the compiler, nor who listens to its [`events`]. What differs between JDK releases comes
//! through [`Library`]. A Java exception is a [`Thrown`](mutator::Thrown) in a `Result`.
//!
//! The modules are listed in layers, each of which uses only those before it. There is one cycle: loading a class may
//! throw, making an exception calls Java code, and a call initializes and so loads classes.

#![warn(clippy::print_stdout, clippy::print_stderr)]

// These throw nothing but the `OutOfMemoryError` of an allocation, and run Java code only through the trait
// `virtual_threads::Scheduler`.
pub mod allocation_samples;
pub mod collection;
mod config;
mod debuggees;
pub mod events;
mod monitors;
mod segments;
pub mod stack;
mod suspension;
pub mod virtual_threads;

// The cycle.
pub mod calls;
pub mod exceptions;
pub mod loading;

// What bytecode and native methods ask for.
pub mod bootstraps;
pub mod continuations;
pub mod debugging;
mod deoptimization;
pub mod faults;
pub mod heap_walk;
pub mod inspection;
pub mod natives;
pub mod objects;
pub mod redefinition;
pub mod sites;
pub mod storage;
pub mod sync;
pub mod threads;
mod unwinding;

// Where generated code and the layers below come in.
mod entries;
pub mod prelude;
mod start;
mod upcalls;

use std::cell::{Cell, RefCell};
use std::sync::OnceLock;
use std::time::Instant;

pub use config::Config;
use metadata::{Method, SideTable};
use mutator::thread::PerThread;
use mutator::{Thread, ThreadData};
pub use start::{StartError, load_core_classes, start};

/// The JDK, as the runtime needs it.
pub trait Library: loading::ClassSource + natives::NativeMethods + Send + Sync {
    /// All of `lib/modules`.
    fn image(&self) -> os::memory::MappedFile;

    /// Copies some of it without making its pages resident. Says whether it did.
    fn read_image(&self, buffer: &mut [u8], offset: usize) -> bool;

    /// The heap or the metadata space is exhausted, and an `OutOfMemoryError` with this message is about to be thrown.
    /// May end the process. Runs no Java code and allocates no object.
    fn report_exhaustion(&self, thread: &mut Thread, message: &str);

    /// Whether lambdas and string concatenation would be linked as in any JDK: no option or agent can have changed that.
    fn has_stock_bootstraps(&self) -> bool;
}

/// The state of this layer.
struct Runtime {
    config: Config,
    library: &'static dyn Library,
    started: Instant,
    listeners: events::Listeners,
    collections: collection::Collections,
    monitors: monitors::Table,
    virtual_threads: virtual_threads::VirtualThreads,
    initializations: loading::Initializations,
    concatenators: bootstraps::Concatenators,
    last_run: loading::Memory,
    last_resort_error: OnceLock<mutator::Root>,
    stand_ins: exceptions::StandIns,
    /// Whether a profiler walks stacks from a signal handler, which cannot thaw.
    thaws_wholly: std::sync::atomic::AtomicBool,
    natives: SideTable<Method, natives::Binding>,
    storage: storage::Storage,
    debuggees: debuggees::Debuggees,
    traps: debugging::Traps,
    exception_reporting: debugging::Reporting,

    user_threads: threads::UserThreads,
    /// How often an adapter has been about to allocate, under stress.
    adapter_calls: std::sync::atomic::AtomicU64,
    per_thread: PerThread<ThreadState>,
}

/// The state of this layer for one thread.
#[derive(Default)]
struct ThreadState {
    defining: loading::Defining,
    mounts: RefCell<Vec<virtual_threads::Mount>>,
    /// Set from when a continuation is thawed until the runtime call in which it was frozen has finished.
    unfinished: Cell<suspension::Unfinished>,
    /// The frame pointer of a compiled frame that has a delayed `StackOverflowError` pending, or zero.
    overflowed_frame: Cell<usize>,
    /// The id of the virtual thread that is being mounted or unmounted.
    transition_of: Cell<Option<i64>>,
    /// The exception that a debugger has been told of, until it is caught.
    reported_exception: RefCell<Option<mutator::WeakRoot>>,
    /// Whether a thread that is stepped is resolving an instruction.
    hides_steps: Cell<bool>,
    sampler: allocation_samples::Sampler,
    storage: storage::PerThread,
    surveys: RefCell<suspension::Surveys>,
}

static RUNTIME: OnceLock<Runtime> = OnceLock::new();

#[inline]
fn runtime() -> &'static Runtime {
    RUNTIME.get().expect("the VM has started")
}

#[inline]
fn state_of(thread: &ThreadData) -> &ThreadState {
    runtime().per_thread.of(thread)
}

#[inline]
pub fn config() -> &'static Config {
    &runtime().config
}

/// When the VM began to start.
pub fn started() -> Instant {
    runtime().started
}
