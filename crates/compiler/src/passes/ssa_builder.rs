//! SSA construction for variables that a pass introduces, by on-demand lookup as in the algorithm of Braun et al.
//!
//! The pass visits the blocks in reverse postorder, and reads and writes as it goes. A variable must be written before
//! it is read on every path. A read that reaches a merge adds a block parameter, whose arguments `finish` supplies.
//! Trivial parameters are left to the simplifier.

use crate::ir::cfg::Cfg;
use crate::ir::{Block, Graph, Type, Value};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::hash::Hash;

pub struct SsaBuilder<'c, V> {
    cfg: &'c Cfg,
    /// The latest value in each block.
    values: FxHashMap<(Block, V), Value>,
    /// The parameters that lack their arguments, in the order in which they were added.
    incomplete: VecDeque<(Block, V, Type)>,
}

impl<'c, V: Copy + Eq + Hash> SsaBuilder<'c, V> {
    pub fn new(cfg: &'c Cfg) -> Self {
        SsaBuilder { cfg, values: FxHashMap::default(), incomplete: VecDeque::new() }
    }

    pub fn write(&mut self, block: Block, variable: V, value: Value) {
        self.values.insert((block, variable), value);
    }

    pub fn read(&mut self, graph: &mut Graph, block: Block, variable: V, ty: Type) -> Value {
        let mut at = block;
        let value = loop {
            match (self.values.get(&(at, variable)), &self.cfg.predecessors[at][..]) {
                (Some(&value), _) => break value,
                (None, &[only]) => at = only,
                (None, _) => {
                    debug_assert_ne!(at, Graph::ENTRY);
                    let param = graph.add_param(at, ty);
                    self.incomplete.push_back((at, variable, ty));
                    self.write(at, variable, param);
                    break param;
                }
            }
        };
        self.write(block, variable, value);
        value
    }

    /// Adds the missing arguments. If the pass has split a block of the `Cfg`, `end_of` gives the part that has its
    /// jump.
    pub fn finish(mut self, graph: &mut Graph, end_of: impl Fn(Block) -> Block) {
        while let Some((block, variable, ty)) = self.incomplete.pop_front() {
            for &from in &self.cfg.predecessors[block] {
                let (value, jump) = (self.read(graph, from, variable, ty), graph.terminator(end_of(from)));
                graph[jump].args.push(value);
            }
        }
    }
}
