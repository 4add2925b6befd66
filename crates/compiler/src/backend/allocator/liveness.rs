//! Liveness with next-use distances: how far it is to the next instruction that needs each value in a register.
//!
//! A distance counts instructions along the nearest path. Calls, loop exits and rare edges count as [`FAR`], so a value
//! that is nearer than that is worth a register now. A constant is live only from one use to the next in a block.

use cranelift_entity::SecondaryMap;

use super::Flow;
use crate::backend::program::{Inst, Program, merged_params};
use crate::backend::registers::class_of;
use crate::ir::{Block, Graph, Op, Value};

pub const FAR: u32 = 1 << 14;
/// Live, but only for frame states.
const NEVER: u32 = 1 << 30;
pub const DEAD: u32 = u32::MAX;

/// An edge that is taken this many times less often than its block runs is rare.
pub const RARE_RATIO: f32 = 40.0;

#[derive(Clone, Default)]
pub struct BlockLiveness {
    /// In ascending order of value, with the live parameters.
    pub live_in: Vec<(Value, u32)>,
    /// The distance from its start to its end.
    pub length: u32,
    pub has_call: bool,
    /// The most values that are worth a register at once, by class.
    pub pressure: [u32; 2],
}

impl BlockLiveness {
    pub fn distance(&self, value: Value) -> Option<u32> {
        self.live_in.binary_search_by_key(&value, |live| live.0).ok().map(|index| self.live_in[index].1)
    }
}

pub type Liveness = SecondaryMap<Block, BlockLiveness>;

/// The position of the instruction after the one at `position`.
pub fn advance(position: u32, inst: &Inst) -> u32 {
    position + if inst.is_call() { FAR } else { 1 }
}

/// Also fills in the next use of each input and output, as a position in its block, and each `last_kept`.
pub fn analyze(flow: &Flow, program: &mut Program) -> Liveness {
    let graph = flow.graph;
    let mut liveness = Liveness::with_capacity(graph.blocks.len());
    let mut next = Distances { of: SecondaryMap::with_default(DEAD), touched: Vec::new() };
    let mut defined_in = SecondaryMap::<Value, Option<Block>>::with_capacity(graph.nodes.len());
    let mut exposed = SecondaryMap::<Block, Vec<(Value, u32)>>::with_capacity(graph.blocks.len());
    for &block in &flow.order {
        let summary = &mut liveness[block];
        for inst in &program.blocks[block] {
            inst.inputs.iter().for_each(|input| next.lower(input.value, summary.length));
            inst.kept().iter().for_each(|&value| next.lower(value, NEVER));
            inst.outputs.iter().for_each(|output| defined_in[output.value] = Some(block));
            summary.has_call |= inst.is_call();
            summary.length = advance(summary.length, inst);
        }
        exposed[block] = next.take(|value| defined_in[value] != Some(block) && !graph[value].op.is_constant());
    }

    let mut is_stale = SecondaryMap::<Block, bool>::with_default(true);
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for &block in flow.cfg.order.iter().rev() {
            if !std::mem::take(&mut is_stale[block]) {
                continue;
            }
            next.start_at_end(flow, &liveness, block);
            exposed[block].iter().for_each(|&(value, distance)| next.lower(value, distance));
            let mut live_in = next.take(|value| defined_in[value] != Some(block));
            live_in.sort_unstable_by_key(|live| live.0);
            if live_in != liveness[block].live_in {
                liveness[block].live_in = live_in;
                flow.cfg.predecessors[block].iter().for_each(|&from| is_stale[from] = true);
                has_changed = true;
            }
        }
    }

    for &block in &flow.order {
        next.start_at_end(flow, &liveness, block);
        liveness[block].pressure = next.annotate(graph, &mut program.blocks[block], liveness[block].length);
    }
    liveness
}

/// A sparse map from values to distances.
struct Distances {
    of: SecondaryMap<Value, u32>,
    touched: Vec<Value>,
}

impl Distances {
    #[inline]
    fn lower(&mut self, value: Value, distance: u32) {
        let known = &mut self.of[value];
        if *known == DEAD {
            self.touched.push(value);
        }
        *known = distance.min(NEVER).min(*known);
    }

    /// Empties the map.
    fn take(&mut self, keep: impl Fn(Value) -> bool) -> Vec<(Value, u32)> {
        let mut taken = Vec::with_capacity(self.touched.len());
        for value in self.touched.drain(..) {
            let distance = std::mem::replace(&mut self.of[value], DEAD);
            if distance != DEAD && keep(value) {
                taken.push((value, distance));
            }
        }
        taken
    }

    /// Adds what is live at the end of `block`, with distances from its start.
    fn start_at_end(&mut self, flow: &Flow, liveness: &Liveness, block: Block) {
        let graph = flow.graph;
        for &to in &graph[block].successors {
            let (start, params) = (liveness[block].length + edge_length(flow, block, to), merged_params(graph, to));
            for &(value, distance) in &liveness[to].live_in {
                let index = (graph[value].op == Op::Param).then(|| params.iter().position(|&param| param == value));
                let source = index.flatten().map_or(value, |index| graph[graph.terminator(block)].args[index]);
                if !graph[source].op.is_constant() {
                    self.lower(source, start.saturating_add(distance));
                }
            }
        }
    }

    /// Walks a block backwards from its end, empties the map, and gives the block's pressure.
    fn annotate(&mut self, graph: &Graph, insts: &mut [Inst], mut position: u32) -> [u32; 2] {
        let mut wanted = [0; 2];
        for &value in self.touched.iter().filter(|&&value| self.of[value] < FAR) {
            wanted[class_of(graph[value].ty)] += 1;
        }
        let mut pressure = wanted;
        for inst in insts.iter_mut().rev() {
            position -= advance(0, inst);
            for output in &mut inst.outputs {
                output.next_use = std::mem::replace(&mut self.of[output.value], DEAD);
                wanted[class_of(graph[output.value].ty)] -= u32::from(output.next_use < FAR);
            }
            inst.last_kept = inst.kept().iter().copied().filter(|&value| self.of[value] == DEAD).collect();
            inst.last_kept.iter().for_each(|&value| self.lower(value, NEVER));
            inst.inputs.iter_mut().for_each(|input| input.next_use = self.of[input.value]);
            for input in &inst.inputs {
                wanted[class_of(graph[input.value].ty)] += u32::from(position < FAR && self.of[input.value] >= FAR);
                self.lower(input.value, position);
            }
            pressure = [0, 1].map(|class| pressure[class].max(wanted[class]));
        }
        self.touched.drain(..).for_each(|value| self.of[value] = DEAD);
        pressure
    }
}

fn edge_length(flow: &Flow, from: Block, to: Block) -> u32 {
    if flow.graph[from].successors.len() == 1 {
        return 0;
    }
    let leaves_loop = flow.loops.enclosing(from).next().is_some_and(|index| !flow.loops.contains(index, to));
    let ratio = flow.frequency(from) / flow.frequency(to);
    if leaves_loop || ratio >= RARE_RATIO { FAR } else { ((ratio - 1.0) * 8.0) as u32 }
}
