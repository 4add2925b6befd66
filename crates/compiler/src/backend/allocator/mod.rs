//! The register allocator: a linear scan over SSA form, which evicts the value whose next use is furthest (Belady's
//! rule).
//!
//! At any point a value is in at most one register, and otherwise spilled. [`liveness`] computes next-use distances,
//! [`scan`] assigns registers within a block and [`merges`] at block boundaries, [`spills`] then places the stores, and
//! [`frame`] assigns the spill slots. [`checker`] verifies the result independently.

mod checker;
mod file;
mod frame;
mod hints;
mod liveness;
mod merges;
mod scan;
mod spills;
#[cfg(test)]
mod tests;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

pub use frame::{Frame, Origin, Transfer};

use super::program::Program;
use super::registers::Register;
use crate::ir::cfg::{Cfg, Loops};
use crate::ir::{Block, Graph, Value};

/// The values in registers at one point.
type Contents = SmallVec<[(Register, Value); 8]>;

/// The control flow, as every stage needs it.
pub struct Flow<'a> {
    pub graph: &'a Graph,
    pub cfg: Cfg,
    pub loops: Loops,
    /// The order of emission, but with each block after at least one of its predecessors.
    order: Vec<Block>,
}

impl<'a> Flow<'a> {
    pub fn new(graph: &'a Graph) -> Flow<'a> {
        let cfg = Cfg::new(graph);
        let mut order = Vec::with_capacity(graph.order.len());
        let (mut is_listed, mut is_waiting) = (SecondaryMap::<Block, bool>::new(), SecondaryMap::<Block, bool>::new());
        for &block in &graph.order {
            if block != Graph::ENTRY && !cfg.predecessors[block].iter().any(|&from| is_listed[from]) {
                is_waiting[block] = true;
                continue;
            }
            let mut next = order.len();
            order.push(block);
            while let Some(&listed) = order.get(next) {
                (is_listed[listed], next) = (true, next + 1);
                order.extend(graph[listed].successors.iter().filter(|&&to| std::mem::take(&mut is_waiting[to])));
            }
        }
        Flow { graph, loops: Loops::new(&cfg), cfg, order }
    }

    /// The index of the loop that starts at `block`.
    pub fn loop_at(&self, block: Block) -> Option<usize> {
        self.loops.enclosing(block).next().filter(|&index| self.loops.loops[index].header == block)
    }

    fn frequency(&self, block: Block) -> f32 {
        self.graph[block].frequency
    }
}

/// Fills in the registers and moves of `program`. `header_bytes` below the frame pointer are not for spills.
pub fn allocate(flow: &Flow, program: &mut Program, header_bytes: u32) -> Frame {
    let liveness = liveness::analyze(flow, program);
    let scanned = scan::run(flow, &liveness, program);
    let has_slot = spills::place(flow, &scanned, program);
    let frame = Frame::lay_out(flow, &liveness, program, &has_slot, header_bytes);
    if cfg!(debug_assertions)
        && let Err(problem) = checker::check(flow, program, &frame)
    {
        panic!("the register allocation is wrong: {problem}\n{}", flow.graph);
    }
    frame
}
