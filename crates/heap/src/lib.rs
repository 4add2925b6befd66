//! Regions, allocation, barriers and collection. `docs/heap.md` is the overview.
//!
//! This crate never knows class loading or thread states. An object's size and references come from the object map in
//! its `vmdata::ClassHead`, and roots through [`Roots`].

mod bitmap;
mod card_log;
mod cards;
pub mod class_decoding;
mod collection;
mod config;
#[cfg_attr(target_arch = "x86_64", path = "cpu/x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "cpu/aarch64.rs")]
mod cpu;
mod cycle;
mod eden;
mod full;
mod generations;
mod heap;
mod marking;
mod memory;
mod object;
mod pause;
mod policy;
mod pressure;
mod references;
mod region_size;
mod regions;
mod request;
mod roots;
mod scan;
mod space;
mod tlab;
mod tracing;
mod verify;
mod workers;
mod young;

pub use config::{HeapConfig, HeapError, PauseGoal};
pub use generations::{Generations, Occupancy};
pub use heap::{Heap, Statistics, Unfinished, Urgency};
pub use object::{HeapSlot, RawObject};
pub use policy::TenuringThreshold;
pub use region_size::{LARGEST_SMALL_OBJECT, footprint};
pub use request::{CollectionKind, CollectionTotals, CycleCounts, CycleStep, Errand, Outcome, Request};
pub use roots::{Marking, RootPart, RootParts, Roots};
pub use tlab::{bump as bump_tlab, zero_rest as zero_rest_of_tlab};
