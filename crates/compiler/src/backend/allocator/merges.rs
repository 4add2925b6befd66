//! Which values are in which registers at the start of a block, and the moves that make each jump agree.
//!
//! A block inherits the registers of its most frequent predecessor, so that the resolving moves fall on the other
//! edges. A loop header starts with the values that the loop uses soonest, so that their reloads come before the loop,
//! and without those that are only live through it.

use smallvec::SmallVec;

use super::Contents;
use super::liveness::{FAR, RARE_RATIO};
use super::scan::Scan;
use crate::backend::program::{Inst, Move, Place, merged_params};
use crate::backend::registers::{Register, RegisterSet, class_of};
use crate::ir::{Block, Op, Value};

/// The most registers of a class that a crowded loop leaves empty at its start, for the values that it computes.
const LOOP_HEADROOM: u32 = 3;

/// A value that is live at the start of a block.
#[derive(Clone, Copy)]
struct Candidate {
    value: Value,
    distance: u32,
    /// Its index among the block's parameters.
    param: Option<usize>,
}

impl Scan<'_> {
    /// Leaves the register file as it is at the start of `block`.
    pub fn choose_entry(&mut self, block: Block) {
        let (flow, live) = (self.flow, &self.liveness[block]);
        let scanned = flow.cfg.predecessors[block].iter().copied().filter(|&from| self.exits[from].is_some());
        let scanned: SmallVec<[Block; 4]> = scanned.collect();
        let by_frequency = |a: &Block, b: &Block| flow.frequency(*a).total_cmp(&flow.frequency(*b));
        let Some(leader) = scanned.iter().copied().max_by(by_frequency) else { return };
        let params = merged_params(flow.graph, block);
        if flow.cfg.predecessors[block].len() == 1 && params.is_empty() {
            let inherited = self.exit(leader).iter().copied().filter(|held| live.distance(held.1).is_some());
            return self.file.reset(&inherited.collect::<Contents>());
        }

        let mut candidates: Vec<Candidate> = (live.live_in.iter())
            .map(|&(value, distance)| Candidate { value, distance, param: params.iter().position(|&own| own == value) })
            .filter(|&candidate| candidate.distance < FAR || self.arrives_in(leader, candidate).is_some())
            .collect();
        candidates.sort_unstable_by_key(|c| (c.distance >= FAR, c.param.is_none(), c.distance, c.value));
        let mut room = RegisterSet::CLASSES.map(RegisterSet::size);
        let mut room_for_idle = room;
        match flow.loop_at(block) {
            Some(index) => (room, room_for_idle) = self.room_in_loop(index, &candidates),
            None => candidates.retain(|&candidate| self.is_worth_merging(&scanned, leader, candidate)),
        }
        candidates.retain(|candidate| {
            let class = class_of(flow.graph[candidate.value].ty);
            let is_idle = candidate.distance >= FAR;
            let fits = room[class] > 0 && (!is_idle || room_for_idle[class] > 0);
            room[class] -= u32::from(fits);
            room_for_idle[class] -= u32::from(fits && is_idle);
            fits
        });

        // A parameter takes over its argument's register only if the argument itself does not stay there.
        self.file.reset(&[]);
        candidates.sort_by_key(|candidate| candidate.param.is_some());
        candidates.retain(|&candidate| {
            let inherited = self.arrives_in(leader, candidate).filter(|&held| !self.file.occupied().contains(held));
            inherited.inspect(|&register| self.file.assign(register, candidate.value)).is_none()
        });
        for Candidate { value, .. } in candidates {
            let register = self.free_register(value, RegisterSet::for_type(flow.graph[value].ty));
            self.file.assign(register.expect("there are no more candidates than registers"), value);
        }
    }

    fn exit(&self, block: Block) -> &Contents {
        self.exits[block].as_ref().expect("the block has been scanned")
    }

    /// The register in which `from` hands over a candidate.
    fn arrives_in(&self, from: Block, candidate: Candidate) -> Option<Register> {
        let graph = self.flow.graph;
        let source = candidate.param.map_or(candidate.value, |index| graph[graph.terminator(from)].args[index]);
        self.exit(from).iter().find(|held| held.1 == source).map(|held| held.0)
    }

    fn is_worth_merging(&self, scanned: &[Block], leader: Block, candidate: Candidate) -> bool {
        if candidate.distance < FAR && candidate.param.is_some() {
            return true;
        }
        let total: f32 = scanned.iter().map(|&from| self.flow.frequency(from)).sum();
        let holders = scanned.iter().filter(|&&from| self.arrives_in(from, candidate).is_some());
        let held: f32 = holders.map(|&from| self.flow.frequency(from)).sum();
        let share = if candidate.distance < FAR { 0.4 } else { 0.8 };
        self.arrives_in(leader, candidate).is_some() && held >= share * total
    }

    /// By class: how many values may start a loop in registers, and how many of them without being used in it.
    fn room_in_loop(&self, index: usize, candidates: &[Candidate]) -> ([u32; 2], [u32; 2]) {
        let (flow, found) = (self.flow, &self.flow.loops.loops[index]);
        let is_common = |&&block: &&Block| flow.frequency(block) * RARE_RATIO >= flow.frequency(found.header);
        let (mut pressure, mut has_call, mut used) = ([0; 2], false, [0; 2]);
        for &block in found.blocks.iter().filter(is_common) {
            pressure = [0, 1].map(|class| self.liveness[block].pressure[class].max(pressure[class]));
            has_call |= self.liveness[block].has_call;
        }
        for candidate in candidates.iter().filter(|candidate| candidate.distance < FAR) {
            used[class_of(flow.graph[candidate.value].ty)] += 1;
        }
        let (mut room, mut room_for_idle) = ([0; 2], [0; 2]);
        for (class, registers) in RegisterSet::CLASSES.map(RegisterSet::size).into_iter().enumerate() {
            let headroom = if pressure[class] > registers { pressure[class].saturating_sub(used[class]) } else { 0 };
            room[class] = registers - headroom.min(LOOP_HEADROOM);
            if !has_call && !found.has_inner_loops {
                room_for_idle[class] = registers.saturating_sub(pressure[class] + 1);
            }
        }
        (room, room_for_idle)
    }

    /// If `block` ends in a jump, adds the moves that lead from its last registers to its successor's first.
    pub fn connect(&mut self, block: Block, insts: &mut [Inst]) {
        let (graph, index) = (self.flow.graph, insts.len() - 1);
        let jump = &mut insts[index];
        if jump.op != Op::Jump {
            return;
        }
        let to = graph[block].successors[0];
        let (exit, entry) = (self.exit(block).clone(), self.found.entries[to].clone());
        let (live, params) = (&self.liveness[to], &graph[to].params);
        let place_in = |contents: &Contents, value| {
            contents.iter().find(|held| held.1 == value).map_or(Place::Spilled(value), |held| Place::Register(held.0))
        };
        let passed = graph[jump.node].args.iter().copied().zip(params.iter().copied());
        let carried = entry.iter().filter(|held| !params.contains(&held.1)).map(|held| (held.1, held.1));
        for (source, value) in passed.filter(|&(_, param)| live.distance(param).is_some()).chain(carried) {
            let (from, to) = (place_in(&exit, source), place_in(&entry, value));
            if from != to {
                jump.moves.push(Move { from, to, ty: graph[value].ty });
            }
        }
        for &(register, value) in &exit {
            let stays_live = live.distance(value).is_some() && !params.contains(&value);
            if stays_live && place_in(&entry, value) == Place::Spilled(value) {
                self.note_eviction(register, value, block, index);
            }
        }
    }
}
