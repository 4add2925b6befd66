//! Facts about the control-flow graph: order, predecessors, dominators and natural loops.
//!
//! They describe the reachable blocks at the time they are computed, and any change of an edge makes them stale.

use super::{Block, Graph};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use std::cell::OnceCell;

const UNREACHED: u32 = u32::MAX;

pub struct Cfg {
    /// Reverse postorder.
    pub order: Vec<Block>,
    pub predecessors: SecondaryMap<Block, SmallVec<[Block; 4]>>,
    position: SecondaryMap<Block, u32>,
    /// The dominator tree, by position. It is computed on demand, since many passes never ask for it.
    tree: OnceCell<Vec<Dominated>>,
}

/// A block's place in the dominator tree.
#[derive(Clone, Copy)]
struct Dominated {
    /// The position of its immediate dominator.
    by: u32,
    /// Its number in a preorder of the tree.
    number: u32,
    subtree_size: u32,
}

impl Cfg {
    pub fn new(graph: &Graph) -> Cfg {
        let (mut predecessors, mut position) = (SecondaryMap::new(), SecondaryMap::with_default(UNREACHED));
        predecessors.resize(graph.blocks.len());
        position.resize(graph.blocks.len());
        let mut cfg = Cfg { order: reverse_postorder(graph), predecessors, position, tree: OnceCell::new() };
        for (position, &block) in cfg.order.iter().enumerate() {
            cfg.position[block] = position as u32;
            for &successor in &graph[block].successors {
                cfg.predecessors[successor].push(block);
            }
        }
        cfg
    }

    #[inline]
    fn tree(&self) -> &[Dominated] {
        self.tree.get_or_init(|| {
            let mut tree = self.find_dominators();
            for at in (1..tree.len()).rev() {
                let Dominated { by, subtree_size, .. } = tree[at];
                tree[by as usize].subtree_size += subtree_size;
            }
            let mut taken = vec![0; tree.len()];
            for at in 1..tree.len() {
                let parent = tree[at].by as usize;
                tree[at].number = tree[parent].number + 1 + taken[parent];
                taken[parent] += tree[at].subtree_size;
            }
            tree
        })
    }

    fn find_dominators(&self) -> Vec<Dominated> {
        let mut tree = vec![Dominated { by: UNREACHED, number: 0, subtree_size: 1 }; self.order.len()];
        tree[0].by = 0;
        let mut is_unsettled = true;
        while std::mem::take(&mut is_unsettled) {
            let (mut has_changed, mut has_cycle) = (false, false);
            for (at, &block) in self.order.iter().enumerate().skip(1) {
                let sources = self.predecessors[block].iter().map(|&from| self.position[from]);
                let sources = sources.inspect(|&from| has_cycle |= from as usize >= at);
                let found = sources.filter(|&from| tree[from as usize].by != UNREACHED).reduce(|mut a, mut b| {
                    while a != b {
                        let later = if a > b { &mut a } else { &mut b };
                        *later = tree[*later as usize].by;
                    }
                    a
                });
                let found = found.expect("a block comes after one of its predecessors");
                has_changed |= std::mem::replace(&mut tree[at].by, found) != found;
            }
            is_unsettled = has_changed && has_cycle;
        }
        tree
    }

    fn place(&self, block: Block) -> Option<Dominated> {
        self.tree().get(self.position[block] as usize).copied()
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.position[block] != UNREACHED
    }

    /// The block's index in [`Cfg::order`].
    pub fn position(&self, block: Block) -> u32 {
        self.position[block]
    }

    pub fn dominator(&self, block: Block) -> Option<Block> {
        self.place(block).filter(|_| block != Graph::ENTRY).map(|place| self.order[place.by as usize])
    }

    /// A block dominates itself.
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let below = self.place(b).map_or(0, |below| below.number);
        self.place(a).is_some_and(|above| below.wrapping_sub(above.number) < above.subtree_size)
    }

    /// The index of a reachable block in [`Cfg::dominator_preorder`].
    pub fn preorder_number(&self, block: Block) -> u32 {
        self.tree()[self.position[block] as usize].number
    }

    /// The blocks in a preorder of the dominator tree, siblings in reverse postorder.
    pub fn dominator_preorder(&self) -> Vec<Block> {
        let mut blocks = self.order.clone();
        for (&block, place) in self.order.iter().zip(self.tree()) {
            blocks[place.number as usize] = block;
        }
        blocks
    }
}

fn reverse_postorder(graph: &Graph) -> Vec<Block> {
    let mut order = Vec::with_capacity(graph.blocks.len());
    let (mut seen, mut stack) = (vec![false; graph.blocks.len()], Vec::with_capacity(graph.blocks.len()));
    stack.push((Graph::ENTRY, graph[Graph::ENTRY].successors.len()));
    while let Some((block, left)) = stack.last_mut() {
        if *left == 0 {
            order.push(*block);
            stack.pop();
            continue;
        }
        *left -= 1;
        let successor = graph[*block].successors[*left];
        if !std::mem::replace(&mut seen[successor.as_u32() as usize], true) {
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
            let is_latch = |&&from: &&Block| cfg.position(from) >= cfg.position(header) && cfg.dominates(header, from);
            let latches = cfg.predecessors[header].iter().filter(is_latch);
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

    /// Whether the body of an innermost loop has a cycle that avoids the header. Such a cycle has several entries, so
    /// it is no natural loop, and the loop's own test does not bound it.
    pub fn has_irreducible_cycle(&self, graph: &Graph, cfg: &Cfg, index: usize) -> bool {
        let Loop { header, blocks, .. } = &self.loops[index];
        blocks.iter().any(|&from| {
            let is_retreating = |to: Block| to != *header && cfg.position(to) <= cfg.position(from);
            graph[from].successors.iter().any(|&to| self.contains(index, to) && is_retreating(to))
        })
    }

    /// The only block outside the loop that jumps to its header, if there is just one.
    pub fn preheader(&self, cfg: &Cfg, index: usize) -> Option<Block> {
        let mut entries = cfg.predecessors[self.loops[index].header].iter().filter(|&&b| !self.contains(index, b));
        entries.next().copied().filter(|_| entries.next().is_none())
    }
}
