//! Threads as users of the heap: their states, safepoints and handshakes, handles and roots, barriers, allocation and
//! flat slots.
//!
//! This crate never knows class loading, or the layout of a frame. What it needs from above are its few [`Upcalls`].
//!
//! Its types carry the rules that keep the VM memory-safe. [`rules`] shows each with code that does not compile.
//!
//! - A [`Thread`] is a token which proves that its thread is running. `&mut Thread` may collect, block or run Java
//!   code. `&Thread` cannot, so it is the scope that a [`Raw`] reference borrows.
//! - An [`Object`] is a handle, which the collector keeps current. Code that runs while the thread is safe is `Send`,
//!   and neither tokens nor handles are.
//! - A [`Root`] is released when it is dropped.
//! - A reference to a class borrows what keeps the class alive.

mod allocation;
pub mod barriers;
pub mod counters;
pub mod flat;
mod handle_table;
pub mod holds;
pub mod identity;
pub mod image;
mod mirrors;
mod object;
pub mod ordering;
mod ownership;
mod root_table;
mod root_types;
mod roots;
pub mod rules;
pub mod strings;
pub mod thread;
mod throwables;
mod upcalls;
mod waiting;

use std::sync::OnceLock;

pub use allocation::observe_allocations;
use heap::Heap;
pub use mirrors::{ClassMirror, Kept, LoaderObject, LoaderRoots, ModuleObject};
pub use object::{Argument, Instances, Object, Primitive, Raw, Result, Thrown, Value};
pub use root_table::{RootTables, new_metadata_slot};
pub use root_types::{CodeRoot, GlobalRoot, Root, WeakRoot};
pub use roots::SlotAccess;
pub use thread::{SafeThread, Thread, ThreadData};
pub use upcalls::{Shortage, Upcalls};
use vmdata::Counters;
pub use waiting::ThreadStatus;

/// The state of this layer.
struct Mutator {
    observes_allocations: std::sync::atomic::AtomicBool,
    /// See [`flat::conversions`].
    conversions: std::sync::atomic::AtomicU64,
    heap: Heap,
    model: layout::ObjectModel,
    upcalls: &'static dyn Upcalls,
    counters: Counters,
    roots: RootTables,
    threads: thread::Threads,
    owners: ownership::Owners,
    overflow_holds: holds::Overflow,
    interned: strings::InternTable,
    loader_creation: locks::Mutex<locks::rank::LoaderCreation, ()>,
}

static MUTATOR: OnceLock<Mutator> = OnceLock::new();

/// Initializes this crate. `metadata` must have been started. A new thread's [countdowns](vmdata::Countdowns) start as
/// `initial_countdown`.
///
/// # Panics
/// If it is called twice.
pub fn start(heap: Heap, roots: RootTables, counters: Counters, initial_countdown: i32, upcalls: &'static dyn Upcalls) {
    heap::class_decoding::start(heap.model().classes);
    let threads = thread::Threads::new(initial_countdown);
    let state = Mutator {
        observes_allocations: false.into(),
        conversions: 0.into(),
        model: heap.model(),
        heap,
        upcalls,
        counters,
        roots,
        owners: ownership::Owners::default(),
        // SAFETY: `holds_of` alone looks at another thread's list, and makes handles of its own.
        overflow_holds: unsafe { holds::Overflow::with_handles() },
        interned: strings::InternTable::default(),
        loader_creation: locks::Mutex::default(),
        threads,
    };
    assert!(MUTATOR.set(state).is_ok(), "a process has one VM");
}

#[inline]
fn mutator() -> &'static Mutator {
    MUTATOR.get().expect("the VM has started")
}

#[inline]
pub fn heap() -> &'static Heap {
    &mutator().heap
}

#[inline]
fn model() -> layout::ObjectModel {
    mutator().model
}

#[inline]
pub fn root_tables() -> &'static RootTables {
    &mutator().roots
}
