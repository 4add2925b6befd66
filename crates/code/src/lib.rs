//! Machine code and the frames that run it: the generated interpreter and stubs, the cache of compiled methods, stack
//! walking, and the invalidation of code whose assumptions fail.
//!
//! This crate never knows when a method is compiled, or by what. It tells a [`TieringPolicy`] what has happened.

pub mod aging;
mod cache;
mod config;
pub mod dependencies;
mod entry_words;
pub mod frames;
mod generated;
mod inline_caches;
pub mod installed;
mod policy;
pub mod speculation;
mod sweeping;
pub mod traps;

use std::sync::OnceLock;

pub use cache::{CompiledCode, Needs, capacity, used_bytes};
pub use config::Config;
pub use entry_words::EntryWords;
pub use generated::{ALIGNMENT, GeneratedCode, linker_offsets, widest_vector};
pub use inline_caches::InlineCaches;
use locks::{Mutex, rank};
use metadata::{Method, SideTable};
pub use policy::TieringPolicy;
pub use sweeping::{CodeSweep, forget_unloaded, free_adapters, is_marked, mark};

/// The state of this layer.
struct Code {
    config: Config,
    generated: GeneratedCode,
    tiering: &'static dyn TieringPolicy,
    cache: cache::Cache,
    /// Held while a method gets its body or adapters, and by whoever else writes entry words.
    entry_words: Mutex<rank::EntryWords, ()>,
    inline_caches: inline_caches::Pool,
    installed: SideTable<Method, installed::Installed>,
    invalidations: std::sync::atomic::AtomicU64,
    profiles: SideTable<Method, speculation::Profile>,
    dependencies: dependencies::Dependencies,
    aging: aging::Rounds,
    traps: traps::Traps,
}

static CODE: OnceLock<Code> = OnceLock::new();

/// Initializes this crate. `metadata` and `mutator` must have been started.
///
/// # Panics
/// If it is called twice.
pub fn start(config: Config, generated: GeneratedCode, tiering: &'static dyn TieringPolicy) {
    let state = Code {
        cache: cache::Cache::new(generated.compiled.clone()),
        entry_words: Mutex::default(),
        inline_caches: inline_caches::Pool::default(),
        installed: SideTable::default(),
        invalidations: 0.into(),
        profiles: SideTable::default(),
        dependencies: dependencies::Dependencies::default(),
        aging: aging::Rounds::default(),
        traps: traps::Traps::default(),
        config,
        generated,
        tiering,
    };
    assert!(CODE.set(state).is_ok(), "a process has one VM");
}

#[inline]
fn state() -> &'static Code {
    CODE.get().expect("the VM has started")
}

#[inline]
pub fn generated() -> &'static GeneratedCode {
    &state().generated
}

pub fn tiering() -> &'static dyn TieringPolicy {
    state().tiering
}
