//! Which locals may be read before they are written again.
//!
//! Any instruction may throw, so what a handler reads is live throughout its range. A `ret` may return behind any `jsr`.

use std::ops::Range;

use super::SlotSet;
use crate::Code;
use crate::bytecode::{Block, Blocks, Instruction};

#[derive(Clone, Debug)]
pub struct Liveness {
    /// For each bci, an index into `sets`. Neighbours share a set when it does not change.
    set_at: Vec<u32>,
    sets: Vec<SlotSet>,
}

/// An instruction's read or write of `slots` locals from `first`.
#[derive(Clone, Copy)]
struct Access {
    bci: u32,
    first: u16,
    slots: u8,
    reads: bool,
}

impl Access {
    fn of((bci, instruction): (u32, Instruction)) -> Option<Self> {
        let (first, slots, reads) = match instruction {
            Instruction::Load { kind, local } => (local, kind.slots() as u8, true),
            Instruction::Store { kind, local } => (local, kind.slots() as u8, false),
            Instruction::Increment { local, .. } | Instruction::Ret { local } => (local, 1, true),
            _ => return None,
        };
        Some(Self { bci, first, slots, reads })
    }
}

/// The data-flow graph: one node for each block, and a last one that every `ret` leads to.
struct Flow<'b> {
    blocks: &'b Blocks,
    accesses: Vec<Vec<Access>>,
    successors: Vec<Vec<usize>>,
    live_in: Vec<SlotSet>,
    none: SlotSet,
}

impl<'b> Flow<'b> {
    fn new(code: &Code, blocks: &'b Blocks) -> Self {
        let mut successors: Vec<_> = blocks.iter().map(|block| block.successors.clone()).chain([Vec::new()]).collect();
        let after_ret = blocks.len();
        for (index, block) in blocks.iter().enumerate() {
            match block.last_instruction(code) {
                Instruction::Ret { .. } => successors[index].push(after_ret),
                Instruction::Jsr(_) => successors[after_ret].push(index + 1),
                _ => {}
            }
        }
        let accesses = blocks.iter().map(|block| block.instructions(code).filter_map(Access::of).collect()).collect();
        let none = SlotSet::with_capacity(code.max_locals.into());
        Self { blocks, accesses, live_in: vec![none.clone(); successors.len()], successors, none }
    }

    /// Counts a variable as read throughout its scope: at the end of each block that it is in, and before each store.
    fn keep(&mut self, code: &Code, first: u16, scope: Range<u32>) {
        for (block, accesses) in self.blocks.iter().zip(&mut self.accesses) {
            let inside = || block.instructions(code).filter(|(bci, _)| scope.contains(bci));
            let Some((last, _)) =
                (block.start < scope.end && scope.start < block.end).then(|| inside().last()).flatten()
            else {
                continue;
            };
            let stores = accesses.iter().filter(|it| it.first == first && !it.reads && scope.contains(&it.bci));
            let reads: Vec<_> =
                stores.map(|it| it.bci).chain([last]).map(|bci| Access { bci, first, slots: 1, reads: true }).collect();
            accesses.extend(reads);
            accesses.sort_by_key(|access| (access.bci, !access.reads));
        }
    }

    fn edges(&self, node: usize) -> impl Iterator<Item = usize> {
        let handlers = self.blocks.get(node).into_iter().flat_map(|block| &block.handlers);
        self.successors[node].iter().chain(handlers).copied()
    }

    /// The nodes in postorder: each after its successors, back edges aside.
    fn postorder(&self) -> Vec<usize> {
        let (mut order, mut seen, mut path) = (Vec::new(), vec![false; self.successors.len()], Vec::new());
        let mut is_new = |node: &usize| !std::mem::replace(&mut seen[*node], true);
        for start in 0..self.successors.len() {
            path.extend(is_new(&start).then(|| (start, self.edges(start))));
            while let Some((node, rest)) = path.last_mut() {
                match rest.find(&mut is_new) {
                    Some(next) => path.push((next, self.edges(next))),
                    None => {
                        order.push(*node);
                        path.pop();
                    }
                }
            }
        }
        order
    }

    /// Iterates to a fixed point in postorder, so the number of passes depends on loop nesting and not on code layout.
    fn solve(&mut self) {
        let mut predecessors = vec![Vec::new(); self.successors.len()];
        (0..self.successors.len()).for_each(|node| self.edges(node).for_each(|next| predecessors[next].push(node)));
        let (order, mut is_pending) = (self.postorder(), vec![true; self.successors.len()]);
        while is_pending.contains(&true) {
            for &node in &order {
                if !std::mem::take(&mut is_pending[node]) {
                    continue;
                }
                let live = match self.blocks.get(node) {
                    Some(block) => self.walk_back(node, block, |_, _| {}),
                    None => self.union(&self.successors[node]),
                };
                if self.live_in[node].unite(&live) {
                    predecessors[node].iter().for_each(|&before| is_pending[before] = true);
                }
            }
        }
    }

    fn union(&self, nodes: &[usize]) -> SlotSet {
        let mut live = self.none.clone();
        nodes.iter().for_each(|&node| _ = live.unite(&self.live_in[node]));
        live
    }

    /// Answers what is live at the block's start. `visit` gets each set with the end of the bcis it holds for.
    fn walk_back(&self, node: usize, block: &Block, mut visit: impl FnMut(u32, &SlotSet)) -> SlotSet {
        let in_handlers = self.union(&block.handlers);
        let mut live = self.union(&self.successors[node]);
        live.unite(&in_handlers);
        visit(block.end, &live);
        for access in self.accesses[node].iter().rev() {
            for local in (usize::from(access.first)..).take(access.slots.into()) {
                live.set(local, access.reads || in_handlers.contains(local));
            }
            visit(access.bci + 1, &live);
        }
        live
    }
}

impl Liveness {
    pub fn new(code: &Code) -> Self {
        Self::with_blocks(code, &Blocks::new(code))
    }

    pub fn with_blocks(code: &Code, blocks: &Blocks) -> Self {
        Self::solve(code, Flow::new(code, blocks))
    }

    /// For a debugger, which may look at any argument, and at any variable that the `LocalVariableTable` has in scope.
    pub fn keeping_variables(code: &Code, blocks: &Blocks, argument_slots: usize) -> Self {
        let mut flow = Flow::new(code, blocks);
        (0..argument_slots as u16).for_each(|slot| flow.keep(code, slot, 0..code.bytecode.len() as u32));
        for variable in
            code.local_variables().filter(|it| (argument_slots..code.max_locals.into()).contains(&it.slot.into()))
        {
            flow.keep(code, variable.slot, variable.scope());
        }
        Self::solve(code, flow)
    }

    fn solve(code: &Code, mut flow: Flow) -> Self {
        let blocks = flow.blocks;
        flow.solve();
        let mut set_at = vec![0; code.bytecode.len()];
        let mut sets = vec![flow.none.clone()];
        let mut filled_from = set_at.len();
        for (node, block) in blocks.iter().enumerate().rev() {
            flow.walk_back(node, block, |end, live| {
                set_at[end as usize..filled_from].fill(sets.len() as u32 - 1);
                filled_from = end as usize;
                if sets.last() != Some(live) {
                    sets.push(live.clone());
                }
            });
        }
        set_at[..filled_from].fill(sets.len() as u32 - 1);
        Self { set_at, sets }
    }

    /// The locals that are live before the instruction at `bci`. Both slots of a `long` or `double` are.
    pub fn at(&self, bci: u32) -> &SlotSet {
        &self.sets[self.set_at[bci as usize] as usize]
    }

    pub fn is_live(&self, bci: u32, local: usize) -> bool {
        self.at(bci).contains(local)
    }
}
