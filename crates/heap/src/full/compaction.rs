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
use super::marks::ZoneSummary;
use super::plan::{Plan, Source};
use crate::RawObject;
use crate::bitmap::{BLOCK_BYTES, bit_of};
use crate::regions::Regions;
use crate::scan::{Slot, SlotVisitor, View, copy_bytes, specialized};
use crate::space::{Kind, Space};
use crate::workers::Workers;

const SPINS_BEFORE_YIELDING: usize = 200;

enum Task<'a> {
    Evacuate(&'a Source),
    UpdateRegion(usize),
    /// A large object that stays is updated a region at a time.
    UpdateLarge(RawObject, Range<usize>),
}

pub fn compact(space: &Space, regions: &Regions, plan: &Plan, summary: &ZoneSummary, workers: &Workers) {
    let vacated = (0..regions.all.len()).map(|region| AtomicBool::new(space.kind(region) == Kind::FREE)).collect();
    let compaction = Compaction { space, plan, summary, vacated };
    let mut tasks = Vec::new();
    for source in &plan.sources {
        if !plan.stays[source.regions.start] {
            tasks.push(Task::Evacuate(source));
        } else if !source.is_chain {
            tasks.push(Task::UpdateRegion(source.regions.start));
        } else {
            for &(object, size) in source.large.iter().filter(|(it, _)| compaction.is_affected(space.region_of(it.0))) {
                tasks.extend(space.split(object.0..object.0 + size).map(|(_, part)| Task::UpdateLarge(object, part)));
            }
        }
    }
    workers.for_each(&tasks, |moves, task| match task {
        Task::Evacuate(source) => compaction.evacuate(source, moves),
        Task::UpdateRegion(region) => compaction.update_in_place(*region),
        Task::UpdateLarge(object, part) => {
            // SAFETY: it is marked, and stays.
            unsafe { View::new(*object, space.model) }.slots_within(part, &mut Forward(plan));
        }
    });
}

struct Compaction<'a> {
    space: &'a Space,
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
    /// Whether the objects that start in a region may refer to any that move.
    fn is_affected(&self, region: usize) -> bool {
        self.summary.zones(region) & self.plan.moving != 0
    }

    fn update_in_place(&self, region: usize) {
        let space = self.space;
        let keeps_starts = space.kind(region) == Kind::OLD && !self.is_affected(region);
        for block in blocks_of(space, region) {
            let mut starts = 0;
            if keeps_starts {
                starts = space.starts().bits(block) & self.plan.blocks.live_words(block);
            } else {
                self.update_block(block, |object, _| starts |= bit_of(object.0));
            }
            space.starts().set_bits(block, starts);
        }
    }

    fn evacuate(&self, source: &Source, moves: &mut Moves) {
        let (space, own) = (self.space, source.regions.clone());
        for &(object, size) in &source.large {
            self.update_block(object.0, |_, _| ());
            moves.runs.push((object.0..object.0 + size, self.plan.blocks.destination(object).0));
        }
        if !source.is_chain && self.summary.has_survivors(own.start) {
            for block in blocks_of(space, own.start) {
                let mut destination = self.plan.blocks.destination(RawObject(block)).0;
                self.update_block(block, |object, size| {
                    moves.add(object, size, destination);
                    destination += size;
                });
            }
        }
        if space.kind(own.start) == Kind::OLD {
            space.starts().clear(space.bounds(own.start));
        }
        for (run, to) in moves.runs.drain(..).filter(|(run, to)| run.start != *to) {
            let overwritten = space.region_of(to)..own.start.min(space.region_of(to + run.len() - 1) + 1);
            overwritten.for_each(|lower| self.wait_until_vacated(lower));
            // SAFETY: whatever else was at the destination has moved or is dead.
            unsafe { copy_bytes(run.start, to, run.len()) };
        }
        moves.starts.drain(..).for_each(|(block, bits)| _ = space.starts().add_bits(block, bits));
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
