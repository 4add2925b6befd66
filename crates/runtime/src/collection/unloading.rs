//! Class unloading: marking the old generation finds which [class loader data](metadata::ClassLoaderData) is alive,
//! and frees the rest.
//!
//! The root slots of unloadable data are marked only once its holder has been marked. The slots of dead data are
//! released before objects move. `docs/runtime.md` has the rules.

use code::CodeSweep;
use heap::Marking;
use metadata::{ClassLoaderData, Dead};
use mutator::root_tables;
use mutator::thread::StoppedWorld;

use crate::events::Event;
use crate::{config, events};

/// How much unloadable metadata and invalidated code must have accumulated to be worth a marking.
const LEAST_GROWTH: usize = 16 << 20;

const SCARCE_FROM: usize = 256 << 20;

/// Marking costs in proportion to what is alive, so the growth that triggers one is proportional to that too.
pub(crate) fn is_unloading_due() -> bool {
    let growth = metadata::reclaimable_bytes();
    growth >= LEAST_GROWTH && {
        let (used, most) = metadata::usage();
        let alive = used.saturating_sub(growth).max(super::bytes_after_last() / 4);
        growth >= alive.min(most.saturating_sub(used) / 2)
    }
}

/// Whether to clear soft references, since caches made of them keep classes alive.
pub(super) fn is_metadata_scarce() -> bool {
    metadata::usage().0 > SCARCE_FROM
}

/// The state of marking within one pause.
pub(super) struct Liveness<'a> {
    world: &'a StoppedWorld<'a>,
    unreached: Vec<&'a ClassLoaderData>,
    code: CodeSweep<'a>,
}

impl<'a> Liveness<'a> {
    /// `running` has the address of the code of each compiled frame.
    pub fn new(world: &'a StoppedWorld<'a>, running: &[usize]) -> Self {
        let unreached = ClassLoaderData::all(world.thread()).into_iter().filter(|data| !data.is_permanent()).collect();
        Self { world, unreached, code: CodeSweep::new(world, running) }
    }

    /// Marks the roots of the loader data and the code that have been reached since the last call.
    pub fn advance(&mut self, marking: &mut dyn Marking) {
        let world = self.world;
        self.unreached.retain(|data| {
            // Freeing a version unloads no class.
            let is_spared = !config().unloads_classes && !data.is_of_version();
            let is_kept = |holder| is_spared || code::is_marked(world, marking, holder);
            let is_reached = data.is_unfinished() || data.holder().is_some_and(is_kept);
            if is_reached {
                data.for_each_root(|slot| code::mark(world, marking, slot));
            }
            !is_reached
        });
        self.code.advance(marking);
    }

    /// Frees all that was not reached.
    pub fn finish(self) {
        let world = self.world;
        super::state().unloadings.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        // SAFETY: marking is complete, and the collection has the world to itself.
        unsafe { self.code.finish() };
        if !self.unreached.is_empty() {
            // SAFETY: the world is stopped.
            let dead = unsafe { Dead::new(self.unreached, world.thread()) };
            code::forget_unloaded(world, &dead);
            for class in dead.classes().filter(|class| class.is_defined()) {
                events::emit(world.thread(), Event::ClassUnloaded { class });
            }
            // SAFETY: no object, frame, code or live class needs them, and all that held them weakly has let go.
            unsafe {
                dead.free(|shapes| code::free_adapters(world, shapes), |slot| root_tables().release_of_unloaded(slot))
            };
        }
        metadata::reset_reclaimable();
    }
}
