//! Block layout after register allocation: jump threading over empty blocks, loop rotation and loop alignment.

use cranelift_entity::SecondaryMap;

use super::allocator::{Flow, Frame};
use super::program::{Inst, Program};
use crate::ir::{Block, Graph, Op};

/// The padding before a loop runs once for each entry, so it pays only for one that makes at least this many trips.
const LEAST_ALIGNED_TRIPS: f32 = 8.0;

pub struct Layout {
    /// The blocks that have code, in order.
    pub order: Vec<Block>,
    forwards: SecondaryMap<Block, Option<Block>>,
    is_aligned: SecondaryMap<Block, bool>,
}

impl Layout {
    pub fn new(flow: &Flow, program: &Program, frame: &Frame) -> Layout {
        let graph = flow.graph;
        let mut layout = Layout { order: Vec::new(), forwards: SecondaryMap::new(), is_aligned: SecondaryMap::new() };
        for &block in &graph.order {
            match &program.blocks[block][..] {
                [jump] if Self::only_jumps(jump, frame) && layout.target(graph[block].successors[0]) != block => {
                    layout.forwards[block] = Some(graph[block].successors[0]);
                }
                _ => layout.order.push(block),
            }
        }
        let is_hot = |header: Block| {
            let entered = flow.cfg.dominator(header).map_or(1.0, |before| graph[before].frequency);
            graph[header].frequency >= (LEAST_ALIGNED_TRIPS * entered).max(1.0)
        };
        for found in flow.loops.loops.iter().filter(|found| !found.has_inner_loops && is_hot(found.header)) {
            let header = layout.target(found.header);
            let body = graph[header].successors.iter().find(|successor| found.blocks.contains(successor));
            let top = body.filter(|_| Self::lone_branch(program, header).is_some()).map_or(header, |&body| body);
            let top = layout.target(top);
            layout.is_aligned[top] = top != Graph::ENTRY;
        }
        layout
    }

    /// Whether an instruction is a jump with nothing to do on the way.
    pub fn only_jumps(inst: &Inst, frame: &Frame) -> bool {
        inst.op == Op::Jump && !inst.publishes && frame.sequence(&inst.moves).is_empty()
    }

    /// The block whose code runs when control goes to `block`.
    pub fn target(&self, mut block: Block) -> Block {
        while let Some(next) = self.forwards[block] {
            block = next;
        }
        block
    }

    /// Whether the back edges of a hot loop lead here.
    pub fn is_aligned(&self, block: Block) -> bool {
        self.is_aligned[block]
    }

    /// A block that only branches is repeated in place of a jump to it, which puts a loop's test at its bottom.
    pub fn lone_branch(program: &Program, block: Block) -> Option<&Inst> {
        match &program.blocks[block][..] {
            [branch] if matches!(branch.op, Op::Branch(_)) => Some(branch),
            _ => None,
        }
    }
}
