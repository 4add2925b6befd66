//! Unloading: which [domains](crate::class::ClassLoaderData) and which compiled code a full collection finds alive, and the end
//! of the others. `docs/runtime.md` has the rules.
//!
//! Their roots are *owned* slots, which a young collection takes for strong. A full one marks them only when their owner
//! has been reached, and every owned slot that it has not marked is released before objects move.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use heap::{Marking, RawObject};
use rustc_hash::FxHashSet;

use crate::class::{self, ClassLoaderData};
use crate::exceptions::Result;
use crate::jit::CodeSweep;
use crate::memory::{self, metadata_bytes};
use crate::stack::{Frame, FrameKind};
use crate::thread::StoppedWorld;
use crate::{Class, Root, Thread, jit, vm};

/// The least growth of what unloading could free that is worth a full collection.
const LEAST_GROWTH: usize = 16 << 20;
const SCARCE_FROM: usize = 256 << 20;

/// The bytes of metadata and of retired code that are new since the last full collection, and may be garbage.
static GROWTH: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn note_reclaimable(bytes: usize) {
    GROWTH.fetch_add(bytes, Relaxed);
}

/// The cost of a full collection follows what is alive, so the growth that it waits for does too.
pub(crate) fn is_due() -> bool {
    let growth = GROWTH.load(Relaxed);
    growth >= LEAST_GROWTH && {
        let (used, most) = metadata_bytes();
        let alive = used.saturating_sub(growth).max(memory::heap_history().bytes_after_collection / 4);
        growth >= alive.min(most.saturating_sub(used) / 2)
    }
}

/// Whether caches of soft references should give up the classes that they keep.
pub(crate) fn is_metadata_scarce() -> bool {
    metadata_bytes().0 > SCARCE_FROM
}

/// Before a class file of so many bytes is defined or redefined.
pub(crate) fn make_room(thread: &Thread, bytes: usize) -> Result<()> {
    if is_due() {
        memory::collect_for_metadata(thread);
    }
    let is_within_limit = || matches!(metadata_bytes(), (used, most) if used + bytes <= most);
    collect_until(thread, || is_within_limit() && class::has_spare_selectors() && has_spare_memory(bytes))
}

/// Before a step that adds to a class's metadata, in code that cannot fail. Only the end of low memory stops it. The boot
/// loader's classes are few enough to live on what is spare, and they must be able to report the error.
pub(crate) fn keep_spare(thread: &Thread, class: &Class) -> Result<()> {
    if class.loader.is_boot() { Ok(()) } else { collect_until(thread, || has_spare_memory(0)) }
}

fn has_spare_memory(bytes: usize) -> bool {
    vm().metadata.keep_spare(bytes) && vm().roots.keep_spare() && vm().code.has_spare()
}

fn collect_until(thread: &Thread, has_room: impl Fn() -> bool) -> Result<()> {
    for collect in [memory::collect_for_metadata, memory::collect_all_for_metadata] {
        if has_room() {
            return Ok(());
        }
        collect(thread);
    }
    if has_room() { Ok(()) } else { Err(thread.exhausted("Metaspace")) }
}

/// The state of one full collection's marking.
pub(crate) struct Liveness {
    unreached: Vec<&'static ClassLoaderData>,
    code: CodeSweep,
}

pub(crate) fn is_marked(marking: &dyn Marking, root: Root) -> bool {
    !root.is_null() && marking.is_marked(root.raw())
}

impl Liveness {
    /// Starts from the frames, which keep their classes and their code.
    pub fn new(world: &StoppedWorld, mark: &mut dyn FnMut(RawObject)) -> Self {
        let mut running = Vec::new();
        for (_, kind) in world.threads().flat_map(Frame::walk) {
            match kind {
                FrameKind::Interpreted(frame) => mark(frame.method().holder.mirror_root().raw()),
                FrameKind::Compiled(frame) => running.push(frame.code),
                FrameKind::CallStub | FrameKind::Glue => {}
            }
        }
        let unreached = ClassLoaderData::all().into_iter().filter(|loader_data| !loader_data.is_permanent()).collect();
        Self { unreached, code: CodeSweep::new(&running) }
    }

    /// Marks the roots of the owners that have been reached since the last call.
    pub fn advance(&mut self, marking: &mut dyn Marking) {
        self.unreached.retain(|loader_data| {
            let is_kept = |holder| !crate::vm().config.unloads_classes || is_marked(marking, holder);
            let is_reached = loader_data.is_unfinished() || loader_data.holder().is_some_and(is_kept);
            if is_reached {
                loader_data.for_each_root(|root| marking.mark(root.raw()));
            }
            !is_reached
        });
        self.code.advance(marking);
    }

    /// Frees all that was not reached.
    pub fn finish(self, world: &StoppedWorld) {
        let dead = Dead {
            classes: self.unreached.iter().flat_map(|loader_data| loader_data.classes()).map(Class::address).collect(),
            loader_data: self.unreached.into_iter().collect(),
        };
        self.code.finish();
        if !dead.loader_data.is_empty() {
            let survivors =
                ClassLoaderData::all().into_iter().filter(|loader_data| !dead.loader_data.contains(loader_data));
            let survivors: Vec<_> = survivors.flat_map(ClassLoaderData::classes).collect();
            jit::forget_unloaded(&dead, &survivors);
            class::forget_unloaded(world, &dead, &survivors);
            // SAFETY: no object, frame, code or live domain needs them, and all that held them weakly has let go.
            unsafe { ClassLoaderData::free(&dead.loader_data) };
        }
        GROWTH.store(0, Relaxed);
    }
}

/// What is about to be freed. It is still intact.
pub(crate) struct Dead {
    pub loader_data: FxHashSet<&'static ClassLoaderData>,
    pub classes: FxHashSet<vmdata::LowAddress>,
}

impl Dead {
    pub fn has(&self, class: &Class) -> bool {
        !class.loader_data.is_permanent() && self.loader_data.contains(class.loader_data)
    }

    pub fn has_loader(&self, loader: &crate::Loader) -> bool {
        self.loader_data.contains(loader.loader_data)
    }
}
