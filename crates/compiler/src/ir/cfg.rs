//! Facts about the control-flow graph: order, predecessors, dominators and natural loops.
//!
//! They describe the reachable blocks at the time they are computed, and any change of an edge makes them stale.

use super::{Block, Graph};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

const UNREACHED: u32 = u32::MAX;

pub struct Cfg {
    /// Reverse postorder.
    pub order: Vec<Block>,
    pub predecessors: SecondaryMap<Block, SmallVec<[Block; 2]>>,
    position: SecondaryMap<Block, u32>,
    dominator: SecondaryMap<Block, Option<Block>>,
    /// The block's number in a preorder of the dominator tree, and the size of its subtree.
    subtree: SecondaryMap<Block, (u32, u32)>,
}

impl Cfg {
    pub fn new(graph: &Graph) -> Cfg {
        let count = graph.blocks.len();
        let mut cfg = Cfg {
            order: reverse_postorder(graph),
            predecessors: SecondaryMap::with_capacity(count),
            position: SecondaryMap::with_default(UNREACHED),
            dominator: SecondaryMap::with_capacity(count),
            subtree: SecondaryMap::with_capacity(count),
        };
        for (position, &block) in cfg.order.iter().enumerate() {
            cfg.position[block] = position as u32;
            for &successor in &graph[block].successors {
                cfg.predecessors[successor].push(block);
            }
        }
        cfg.find_dominators();
        cfg.number_dominator_tree();
        cfg
    }

    fn find_dominators(&mut self) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &self.order[1..] {
                let seen = |&from: &Block| from == Graph::ENTRY || self.dominator[from].is_some();
                let found = self.predecessors[block].iter().copied().filter(seen).reduce(|a, b| self.meet(a, b));
                changed |= std::mem::replace(&mut self.dominator[block], found) != found;
            }
        }
    }

    /// The nearest block that dominates both.
    fn meet(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let later = if self.position[a] > self.position[b] { &mut a } else { &mut b };
            *later = self.dominator[*later].expect("only the entry has no dominator");
        }
        a
    }

    fn number_dominator_tree(&mut self) {
        for &block in self.order.iter().rev() {
            self.subtree[block].1 += 1;
            if let Some(parent) = self.dominator[block] {
                self.subtree[parent].1 += self.subtree[block].1;
            }
        }
        let mut taken = SecondaryMap::<Block, u32>::new();
        for &block in &self.order {
            if let Some(parent) = self.dominator[block] {
                self.subtree[block].0 = self.subtree[parent].0 + 1 + taken[parent];
                taken[parent] += self.subtree[block].1;
            }
        }
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.position[block] != UNREACHED
    }

    /// The block's index in [`Cfg::order`].
    pub fn position(&self, block: Block) -> u32 {
        self.position[block]
    }

    pub fn dominator(&self, block: Block) -> Option<Block> {
        self.dominator[block]
    }

    /// A block dominates itself.
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let (first, size) = self.subtree[a];
        self.subtree[b].0.wrapping_sub(first) < size
    }

    /// The blocks in a preorder of the dominator tree, siblings in reverse postorder.
    pub fn dominator_preorder(&self) -> Vec<Block> {
        let mut blocks = self.order.clone();
        for &block in &self.order {
            blocks[self.subtree[block].0 as usize] = block;
        }
        blocks
    }
}

fn reverse_postorder(graph: &Graph) -> Vec<Block> {
    let mut order = Vec::with_capacity(graph.blocks.len());
    let mut seen = SecondaryMap::<Block, bool>::with_capacity(graph.blocks.len());
    let mut stack = vec![(Graph::ENTRY, graph[Graph::ENTRY].successors.len())];
    while let Some((block, left)) = stack.last_mut() {
        if *left == 0 {
            order.push(*block);
            stack.pop();
            continue;
        }
        *left -= 1;
        let successor = graph[*block].successors[*left];
        if !std::mem::replace(&mut seen[successor], true) {
            stack.push((successor, graph[successor].successors.len()));
        }
    }
    order.reverse();
    order
}

/// A natural loop. A cycle with several entries is not one.
pub struct Loop {
    pub header: Block,
    /// The index of the enclosing loop.
    pub parent: Option<usize>,
    /// In reverse postorder, with those of inner loops.
    pub blocks: Vec<Block>,
    pub has_inner_loops: bool,
}

pub struct Loops {
    /// Inner loops come before the loops around them.
    pub loops: Vec<Loop>,
    innermost: SecondaryMap<Block, Option<usize>>,
}

impl Loops {
    pub fn new(cfg: &Cfg) -> Loops {
        let mut found = Loops { loops: Vec::new(), innermost: SecondaryMap::new() };
        for &header in cfg.order.iter().rev() {
            let latches = cfg.predecessors[header].iter().filter(|&&from| cfg.dominates(header, from));
            let latches: Vec<Block> = latches.copied().collect();
            if !latches.is_empty() {
                found.add_loop(cfg, header, latches);
            }
        }
        for &block in &cfg.order {
            let mut next = found.innermost[block];
            while let Some(index) = next {
                found.loops[index].blocks.push(block);
                next = found.loops[index].parent;
            }
        }
        found
    }

    fn add_loop(&mut self, cfg: &Cfg, header: Block, mut pending: Vec<Block>) {
        let index = self.loops.len();
        self.loops.push(Loop { header, parent: None, blocks: Vec::new(), has_inner_loops: false });
        self.innermost[header] = Some(index);
        while let Some(block) = pending.pop() {
            match self.enclosing(block).last() {
                None => {
                    self.innermost[block] = Some(index);
                    pending.extend(&cfg.predecessors[block]);
                }
                Some(inner) if inner != index => {
                    self.loops[inner].parent = Some(index);
                    self.loops[index].has_inner_loops = true;
                    pending.extend(&cfg.predecessors[self.loops[inner].header]);
                }
                Some(_) => {}
            }
        }
    }

    /// The indexes of the loops around `block`, from the inside out.
    pub fn enclosing(&self, block: Block) -> impl Iterator<Item = usize> {
        std::iter::successors(self.innermost[block], |&index| self.loops[index].parent)
    }

    pub fn contains(&self, index: usize, block: Block) -> bool {
        self.enclosing(block).any(|around| around == index)
    }

    /// The only block that enters the loop, if there is just one.
    pub fn preheader(&self, cfg: &Cfg, index: usize) -> Option<Block> {
        let mut entries = cfg.predecessors[self.loops[index].header].iter().filter(|&&b| !self.contains(index, b));
        entries.next().copied().filter(|_| entries.next().is_none())
    }
}
