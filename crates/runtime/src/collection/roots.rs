//! The roots of a collection: handles, held monitors, frames and the tables of root slots.

use std::cell::Cell;

use code::frames::{Frame, FrameKind};
use heap::{Marking, RawObject, RootPart, RootParts, Roots};
use locks::{Mutex, rank};
use mutator::thread::{StoppedWorld, ThreadData};
use mutator::{SlotAccess, Thread, root_tables};

use super::unloading::Liveness;

/// The stacks that a worker visits at once.
const PART_THREADS: usize = 8;

pub(super) struct VmRoots<'a> {
    world: &'a StoppedWorld<'a>,
    /// The code of the frames that marking has started from.
    running: Mutex<rank::Leaf, Vec<usize>>,
    /// Present only while marking goes on.
    liveness: Option<Liveness<'a>>,
}

/// Stopped threads, with the token of the thread that has stopped them.
struct Stacks<'a>(&'a Thread, Vec<&'a ThreadData>);

// SAFETY: each stopped thread is in one group, so only one worker touches it. The token is used only as proof.
unsafe impl Send for Stacks<'_> {}

impl Stacks<'_> {
    /// Also visits the object, if any, that `note` answers for a frame. That one must not move.
    fn visit(
        self,
        visit: &mut dyn FnMut(&mut RawObject),
        mut note: impl FnMut(&Thread, FrameKind) -> Option<RawObject>,
    ) {
        let mut through_cell = |slot: &Cell<usize>| {
            let mut object = RawObject(slot.get());
            visit(&mut object);
            slot.set(object.0);
        };
        for thread in self.1 {
            // SAFETY: the world is stopped, and the collector leaves an object or null in each slot.
            unsafe { thread.visit_handles(&mut through_cell) };
            for (_, kind) in Frame::walk(thread) {
                // SAFETY: as above.
                unsafe { kind.visit_slots(&mut through_cell) };
                note(self.0, kind).inspect(|kept| through_cell(&Cell::new(kept.0)));
            }
        }
    }
}

impl<'a> VmRoots<'a> {
    pub fn new(world: &'a StoppedWorld<'a>) -> Self {
        Self { world, running: Mutex::default(), liveness: None }
    }

    fn stacks(&self) -> impl Iterator<Item = Stacks<'a>> + use<'a> {
        let (current, mut threads) = (self.world.thread(), self.world.threads());
        let groups = std::iter::repeat_with(move || Stacks(current, threads.by_ref().take(PART_THREADS).collect()));
        groups.take_while(|group| !group.1.is_empty())
    }
}

impl Roots for VmRoots<'_> {
    fn parts(&mut self, young_only: bool) -> RootParts<'_> {
        // SAFETY: the world is stopped, and the collector leaves an object or null in each slot.
        let mut parts: RootParts = unsafe { root_tables().parts(young_only, true) };
        parts
            .strong
            .extend(self.stacks().map(|stacks| -> RootPart { Box::new(|visit| stacks.visit(visit, |_, _| None)) }));
        parts
    }

    /// Frames keep their classes and their compiled code alive.
    fn start_marking(&mut self) -> Vec<RootPart<'_>> {
        self.liveness = None;
        self.running.get_mut().clear();
        // SAFETY: see `parts`.
        let (mut parts, running): (Vec<RootPart>, _) =
            (unsafe { root_tables().parts(false, false) }.strong, &self.running);
        for stacks in self.stacks() {
            parts.push(Box::new(move |visit| {
                let mut code = Vec::new();
                stacks.visit(visit, |thread, kind| match kind {
                    FrameKind::Interpreted(frame) => {
                        Some(RawObject(frame.method().holder().keeper_slot().raw(thread).address()))
                    }
                    FrameKind::Compiled(frame) => {
                        code.push(frame.code.start.get());
                        None
                    }
                    FrameKind::CallStub | FrameKind::Glue => None,
                });
                code.sort_unstable();
                code.dedup();
                running.lock().append(&mut code);
            }));
        }
        parts
    }

    fn continue_marking(&mut self, marking: &mut dyn Marking) {
        let (world, running) = (self.world, self.running.get_mut());
        self.liveness.get_or_insert_with(|| Liveness::new(world, running)).advance(marking);
    }

    fn finish_marking(&mut self) {
        self.liveness.take().expect("marking has gone on").finish();
    }
}
