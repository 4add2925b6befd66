//! Code unloading, which is part of marking the old generation. Compiled code keeps no class alive by itself.
//!
//! Code stays if a frame runs it, on a stack or suspended, and then keeps its classes. Otherwise it stays only if it
//! can still be entered, is not [cold](crate::aging), and all of its classes live for other reasons.

use heap::{Marking, RawObject};
use metadata::{Dead, RootSlot};
use mutator::SlotAccess;
use mutator::thread::StoppedWorld;
use rustc_hash::FxHashSet;
use vmdata::Shape;

use crate::cache::CompiledCode;
use crate::frames::{Frame, FrameKind};
use crate::{aging, dependencies, generated, installed, state};

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Running,
    Entrant,
    Cold,
    Retired,
}

pub fn is_marked(world: &StoppedWorld, marking: &dyn Marking, slot: &RootSlot) -> bool {
    !slot.is_null() && marking.is_marked(RawObject(slot.raw(world.thread()).address()))
}

pub fn mark(world: &StoppedWorld, marking: &mut dyn Marking, slot: &RootSlot) {
    marking.mark(RawObject(slot.raw(world.thread()).address()));
}

/// Finds the live code in the pause that ends marking, and then frees the rest.
pub struct CodeSweep<'a> {
    world: &'a StoppedWorld<'a>,
    unreached: Vec<(&'a CompiledCode, Use)>,
    ages_code: bool,
}

impl<'a> CodeSweep<'a> {
    /// `running` has the address of the code of every frame on a stack.
    pub fn new(world: &'a StoppedWorld<'a>, running: &[usize]) -> Self {
        let running: FxHashSet<_> = running.iter().copied().collect();
        let ages_code = aging::is_due();
        let use_of = |code: &CompiledCode| match running.contains(&code.start.get()) {
            true => Use::Running,
            false if !installed::is_entrant(code) => Use::Retired,
            false if ages_code && installed::is_asleep(code.method()) => Use::Cold,
            false => Use::Entrant,
        };
        let unreached = CompiledCode::all(world.thread()).into_iter().map(|code| (code, use_of(code))).collect();
        Self { world, unreached, ages_code }
    }

    /// Marks the roots of the code that has been reached since the last call.
    pub fn advance(&mut self, marking: &mut dyn Marking) {
        let world = self.world;
        self.unreached.retain(|&(code, how)| {
            // SAFETY: code is freed no later than the classes that it names.
            let holders = || code.needs.holders.iter().map(|holder| unsafe { holder.get(code) });
            let is_reached = how == Use::Running
                || how == Use::Entrant && holders().all(|holder| is_marked(world, marking, holder))
                || code.token.get().is_some_and(|token| is_marked(world, marking, token));
            if is_reached {
                let own = code.needs.constants.iter().chain(code.token.get()).map(|root| &**root);
                own.chain(holders()).for_each(|slot| mark(world, marking, slot));
            }
            !is_reached
        });
    }

    /// Frees the code that was not reached.
    ///
    /// # Safety
    /// Marking is complete, and no reference to compiled code is used afterwards, except those that come from frames.
    pub unsafe fn finish(self) {
        for &(code, how) in &self.unreached {
            let cause = if how == Use::Cold { "cold" } else { "a class was unloaded" };
            installed::retire(self.world.thread(), code, format_args!("{cause}"));
        }
        let dead: Vec<_> = self.unreached.into_iter().map(|(code, _)| code).collect();
        dependencies::forget_code(&dead);
        // SAFETY: no frame runs them, no entry word or record leads to them, and they depend on nothing.
        dead.into_iter().for_each(|code| unsafe { CompiledCode::free(code.start) });
        if self.ages_code {
            aging::begin_round(self.world);
        }
    }
}

/// Takes what is being unloaded out of the tables that hold it weakly.
pub fn forget_unloaded(world: &StoppedWorld, dead: &Dead) {
    state().tiering.forget_unloaded(dead);
    CompiledCode::all(world.thread()).iter().for_each(|code| code.needs.inline_caches.forget_unloaded(dead));
    dependencies::forget_subclasses(dead);
}

/// Frees the adapters of shapes that no method has any more. An adapter that is on a stack stays: its callee has
/// returned, but it may still be packing the result.
pub fn free_adapters(world: &StoppedWorld, shapes: &[&Shape]) {
    let glue = world.threads().flat_map(Frame::walk).filter(|(_, kind)| matches!(kind, FrameKind::Glue));
    generated().free_adapters(shapes, &glue.map(|(frame, _)| frame.return_address.get()).collect());
}
