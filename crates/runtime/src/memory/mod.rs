//! Memory as the runtime sees it: handles to objects, global roots, metadata, allocation and collection.

mod allocation;
mod array;
mod collection;
pub mod flat;
mod handles;
mod idle;
mod metadata;
mod object;
pub mod ordering;
mod ranges;
pub(crate) mod recycling;
mod root_table;
mod roots;
pub(crate) mod soft_references;

pub use array::array_copy;
pub(crate) use array::{copy_elements, copy_whole_elements};
pub(crate) use collection::{collect_all_for_metadata, collect_for_metadata, collections, scavenge};
pub use collection::{
    collect_fully, has_pending_references, heap_history, reachable_instances, take_pending_references,
    wait_for_pending_references,
};
pub(crate) use handles::HandleTable;
pub use handles::Object;
pub use metadata::metadata_bytes;
pub(crate) use metadata::{Arena, ArenaOnce, MetadataSpace};
pub use object::Primitive;
pub(crate) use ranges::FreeRanges;
pub(crate) use root_table::RootTables;
pub use roots::{GlobalRoot, Root, WeakRoot};
