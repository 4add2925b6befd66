//! The JIT's side of the VM: the tiering policy, the compile queue, the compiler's view of the VM, and the
//! intrinsic stubs.
//!
//! The interpreter and tier 1 code report overflowing counters to [`Tiering`], which queues methods for the compiler
//! thread. The result goes into the code cache of `code`. This crate never knows the JDK's native methods.
//! `docs/compiler.md` is the overview.

#![warn(clippy::print_stdout, clippy::print_stderr)]

mod compilation;
mod compile_first;
mod config;
mod constants;
mod descriptions;
mod entry_tables;
mod environment;
pub mod explanation;
mod heat;
mod listing;
mod queue;
mod receivers;
mod recycling;
mod saved;
mod stress;
mod stubs;
mod tiering;
mod vector_classes;

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

pub use compilation::is_surviving_panics;
pub use config::{Config, MethodFilter};
use locks::{Mutex, rank};
use metadata::{Method, SideTable};
pub use queue::queued_methods;
pub use recycling::open_start_pool;
pub use saved::{SavedCodePlace, save_code};
pub use tiering::{Tiering, begin_tiering};

/// The state of this layer.
struct Jit {
    config: Config,
    methods: SideTable<Method, heat::MethodState>,
    queue: queue::Queue,
    receivers: receivers::Samples,
    /// See [`begin_tiering`].
    heat_to_ignore: AtomicU32,
    time: Mutex<rank::Leaf, Duration>,
    heap_copies: explanation::HeapCopyCounters,
}

static JIT: OnceLock<Jit> = OnceLock::new();

/// Call it after the runtime has started with [`Tiering`] and [`Config::for_code`], and before any Java code runs.
///
/// # Panics
/// If it is called twice.
pub fn start(config: Config, saved_code: Option<SavedCodePlace>) {
    let state = Jit {
        heat_to_ignore: if config.in_background { u32::MAX } else { 0 }.into(),
        config,
        methods: SideTable::default(),
        queue: queue::Queue::default(),
        receivers: receivers::Samples::default(),
        time: Mutex::default(),
        heap_copies: explanation::HeapCopyCounters::default(),
    };
    assert!(JIT.set(state).is_ok(), "a process has one VM");
    listing::listen();
    explanation::listen();
    saved_code.into_iter().for_each(|place| saved::start(place, &compilation::machine()));
}

#[inline]
fn jit() -> &'static Jit {
    JIT.get().expect("the VM has started")
}

#[inline]
pub fn config() -> &'static Config {
    &jit().config
}

pub fn compilation_time() -> Duration {
    *jit().time.lock()
}
