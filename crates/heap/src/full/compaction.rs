//! Updating slots and moving objects, a region at a time and in address order.
//!
//! A worker first updates the slots of its region, which depends on no other region. It then moves the objects, waiting
//! until each destination region has been *vacated*, that is, until its own objects have moved. A destination is the
//! same region or a lower one, which some worker has begun, so the wait cannot deadlock. Vacating is a release and the
//! wait an acquire, so the old contents are read before the new ones are written.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use layout::OBJECT_ALIGNMENT;

use super::blocks::{blocks_of, words_of};
use super::marking::ZoneSummary;
use super::plan::Plan;
use crate::RawObject;
use crate::regions::Regions;
use crate::scan::{Slot, SlotVisitor, View, copy_bytes, specialized};
use crate::space::{Kind, Space};
use crate::starts::{BLOCK_BYTES, bit_of};
use crate::workers::Workers;

const SPINS_BEFORE_YIELDING: usize = 200;

pub fn compact(
    space: &Space,
    regions: &Regions,
    plan: &Plan,
    summary: &ZoneSummary,
    workers: &Workers,
    sources: &[usize],
) {
    let vacated = (0..regions.all.len()).map(|region| AtomicBool::new(space.kind(region) == Kind::FREE)).collect();
    let compaction = Compaction { space, regions, plan, summary, vacated };
    // A large object that stays is updated a region at a time.
    let parts = |&first: &usize| if plan.stays[first] { regions.span(first) } else { first..first + 1 };
    let tasks: Vec<_> = sources.iter().flat_map(parts).collect();
    workers.for_each(&tasks, |moves, &region| {
        if plan.stays[region] { compaction.update_in_place(region) } else { compaction.evacuate(region, moves) }
    });
}

struct Compaction<'a> {
    space: &'a Space,
    regions: &'a Regions,
    plan: &'a Plan<'a>,
    summary: &'a ZoneSummary,
    vacated: Vec<AtomicBool>,
}

/// What is left to do for a region once its slots are updated.
#[derive(Default)]
struct Moves {
    /// Adjacent live bytes, and their new address.
    runs: Vec<(Range<usize>, usize)>,
    /// Blocks, and the objects that will start in them.
    starts: Vec<(usize, u64)>,
}

impl Moves {
    #[inline(always)]
    fn add(&mut self, object: RawObject, size: usize, destination: usize) {
        match self.runs.last_mut() {
            Some((run, to)) if run.end == object.0 && *to + (run.end - run.start) == destination => run.end += size,
            _ => self.runs.push((object.0..object.0 + size, destination)),
        }
        let block = destination & !(BLOCK_BYTES - 1);
        match self.starts.last_mut() {
            Some((last, bits)) if *last == block => *bits |= bit_of(destination),
            _ => self.starts.push((block, bit_of(destination))),
        }
    }
}

impl Compaction<'_> {
    fn update_in_place(&self, region: usize) {
        let (space, first) = (self.space, self.regions.first_of(region));
        let is_affected = self.summary.zones(first) & self.plan.moving != 0;
        if space.kind(first).starts_large_object() {
            let object = RawObject(space.bounds(first).start);
            if region == first {
                space.starts.insert(object);
            }
            if is_affected {
                // SAFETY: it is marked, and stays.
                unsafe { View::new(object, space.model) }.slots_within(&space.bounds(region), &mut Forward(self.plan));
            }
            return;
        }
        let has_starts = space.kind(region) == Kind::OLD;
        for block in blocks_of(space, region) {
            let mut starts = 0;
            if has_starts && !is_affected {
                starts = space.starts.bits(block) & self.plan.blocks.live_words(block);
            } else {
                self.update_block(block, |object, _| starts |= bit_of(object.0));
            }
            space.starts.set_bits(block, starts);
        }
    }

    fn evacuate(&self, region: usize, moves: &mut Moves) {
        let (space, own) = (self.space, self.regions.span(region));
        if self.summary.has_survivors(region) {
            for block in blocks_of(space, region) {
                let mut destination = self.plan.blocks.destination(RawObject(block)).0;
                self.update_block(block, |object, size| {
                    moves.add(object, size, destination);
                    destination += size;
                });
            }
        }
        if !space.kind(region).is_young() {
            blocks_of(space, region).for_each(|block| space.starts.set_bits(block, 0));
        }
        for (run, to) in moves.runs.drain(..).filter(|(run, to)| run.start != *to) {
            let overwritten = space.region_of(to)..own.start.min(space.region_of(to + run.len() - 1) + 1);
            overwritten.for_each(|lower| self.wait_until_vacated(lower));
            // SAFETY: whatever else was at the destination has moved or is dead.
            unsafe { copy_bytes(run.start, to, run.len()) };
        }
        moves.starts.drain(..).for_each(|(block, bits)| space.starts.add_bits(block, bits));
        own.for_each(|region| self.vacated[region].store(true, Release));
    }

    /// Updates the slots of the live objects that start in a block, and passes each with its size to `then`.
    #[inline(always)]
    fn update_block(&self, block: usize, mut then: impl FnMut(RawObject, usize)) {
        specialized(
            self.space.model,
            #[inline(always)]
            |model| {
                let mut words = self.plan.blocks.live_words(block);
                while words != 0 {
                    let object = RawObject(block + words.trailing_zeros() as usize * OBJECT_ALIGNMENT);
                    // SAFETY: the lowest live word that is left is the start of a marked object, which has not moved yet.
                    let view = unsafe { View::new(object, model) };
                    let size = view.size();
                    view.all_slots(&mut Forward(self.plan));
                    then(object, size);
                    words &= !words_of(object, size);
                }
            },
        );
    }

    #[inline]
    fn wait_until_vacated(&self, region: usize) {
        let mut spins = 0..SPINS_BEFORE_YIELDING;
        while !self.vacated[region].load(Acquire) {
            if spins.next().is_some() { std::hint::spin_loop() } else { std::thread::yield_now() }
        }
    }
}

struct Forward<'a>(&'a Plan<'a>);

impl SlotVisitor for Forward<'_> {
    #[inline(always)]
    fn visit(&mut self, slot: Slot) {
        let target = slot.get();
        let moved = self.0.forward(target);
        // Memory that is only read need not be written back.
        if moved != target {
            slot.set(moved);
        }
    }
}
