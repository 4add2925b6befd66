//! The roots of a collection: handles, held monitors, frames and the tables of root slots.

use std::cell::Cell;

use code::frames;
use heap::{Marking, RawObject, Roots};
use mutator::root_tables;
use mutator::thread::StoppedWorld;

use super::unloading::Liveness;

pub(super) struct VmRoots<'a> {
    world: &'a StoppedWorld<'a>,
    /// Present only while a full collection marks.
    liveness: Option<Liveness<'a>>,
}

fn through_cell(visit: &mut dyn FnMut(&mut RawObject)) -> impl FnMut(&Cell<usize>) {
    move |slot| {
        let mut object = RawObject(slot.get());
        visit(&mut object);
        slot.set(object.0);
    }
}

impl<'a> VmRoots<'a> {
    pub fn new(world: &'a StoppedWorld<'a>) -> Self {
        Self { world, liveness: None }
    }

    fn unconditional(&self, young_only: bool, visit: &mut dyn FnMut(&mut RawObject)) {
        let visit = &mut through_cell(visit);
        for thread in self.world.threads() {
            // SAFETY: the world is stopped, and the collector leaves an object or null in each slot.
            unsafe {
                thread.visit_handles(visit);
                frames::visit_roots(thread, visit);
            }
        }
        // SAFETY: see above.
        unsafe { root_tables().visit_strong(young_only, visit) };
    }
}

impl Roots for VmRoots<'_> {
    fn strong(&mut self, young_only: bool, visit: &mut dyn FnMut(&mut RawObject)) {
        self.unconditional(young_only, visit);
        // SAFETY: see `unconditional`.
        unsafe { root_tables().visit_conditional(young_only, &mut through_cell(visit)) };
    }

    fn start_marking(&mut self, mark: &mut dyn FnMut(RawObject)) {
        self.unconditional(false, &mut |root| mark(*root));
        self.liveness = Some(Liveness::new(self.world, mark));
    }

    fn continue_marking(&mut self, marking: &mut dyn Marking) {
        self.liveness.as_mut().expect("marking has started").advance(marking);
    }

    fn finish_marking(&mut self) {
        self.liveness.take().expect("marking has started").finish();
    }

    fn weak(&mut self, young_only: bool, visit: &mut dyn FnMut(&mut RawObject)) {
        // SAFETY: see `unconditional`.
        unsafe { root_tables().visit_weak(young_only, &mut through_cell(visit)) };
    }
}
