//! What the VM knows of loaded classes: classes, methods, fields, constant pools, loaders and modules, and the arenas
//! that they lie in.
//!
//! This crate never knows how to run Java, nor the compiler. Nothing in it loads a class, touches an object or reaches
//! a safepoint. The layers above keep their state for a class or a method in a [`SideTable`].
//!
//! Classes can be unloaded, so a reference to metadata borrows whatever keeps it alive: another class, a handle of an
//! instance or a mirror, a frame, or a scope with [`NoUnloading`]. The fields of metadata are declared `'static`
//! although what they refer to can be unloaded. So they are private, and every accessor shortens the lifetime to that
//! of its receiver.

mod arena;
mod class;
mod config;
mod id;
mod injected;
pub mod known;
mod low;
mod ranges;
mod root_slot;

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

pub use arena::{
    Arena, Space, Turnover, allocate_apart, note_reclaimable, populate_ahead, reclaimable_bytes, reset_reclaimable,
    turnover,
};
pub use class::{
    Annotations, ArrayStorage, Cell, Class, ClassBytes, ClassKind, ClassLoaderData, ClassParts, ClassState, Dead,
    DigestedFile, Drawback, Failure, Field, FieldPlan, FileBytes, Flat, FlatArrays, LinkError, Linker, Loader, Method,
    MethodKind, Module, NotFlat, Package, ParsedFile, Provenance, Readers, Resolution, ResolutionKey, SelectionError,
    SideTable, Site, Storage, UnfinishedData, boot_loader, constraints, dotted, has_spare_selectors, keep_spare,
    permanent_bytes, polymorphic, signature_text, usage,
};
pub use config::{Config, EntryStubs, Honoured};
pub use id::{Id, NoUnloading};
use layout::ObjectModel;
pub use ranges::FreeRanges;
pub use root_slot::RootSlot;

/// The state of this layer.
struct Metadata {
    config: Config,
    space: Space,
    classes: class::Registry,
    /// Whether any class has.
    has_short_instances: AtomicBool,
}

static METADATA: OnceLock<Metadata> = OnceLock::new();

/// # Panics
/// If it is called twice.
pub fn start(config: Config, space: Space) {
    let state = Metadata { config, space, classes: class::Registry::default(), has_short_instances: false.into() };
    assert!(METADATA.set(state).is_ok(), "a process has one VM");
}

#[inline]
fn metadata() -> &'static Metadata {
    METADATA.get().expect("the VM has started")
}

#[inline]
fn config() -> &'static Config {
    &metadata().config
}

#[inline]
pub fn model() -> ObjectModel {
    config().model
}
