//! What the parser must know of a method's control flow before it starts: an order of blocks, the loops, and liveness.

use crate::environment::{Environment, Method, MethodInfo};
use classfile::bytecode::pairs_monitors;
use classfile::bytecode::{self, Blocks, Instruction};
use classfile::{BasicType, Code, Handler, Liveness};
use rustc_hash::FxHashSet;

/// The highest trip count that is taken from a profile.
const MAX_TRIPS: f32 = 10_000.0;

pub struct Flow {
    pub code: Code<'static>,
    pub blocks: Blocks,
    pub liveness: Liveness,
    /// Each block's place in a reverse postorder.
    pub rank: Vec<u32>,
    /// Present for each block that is the target of a back edge.
    pub loops: Vec<Option<LoopHead>>,
    /// Whether some cycle has two entries.
    pub is_irreducible: bool,
    /// Whether each `monitorexit` follows a `monitorenter` of the same local, as in what compilers of Java emit.
    pub pairs_monitors: bool,
}

pub struct LoopHead {
    /// For each local, whether the loop assigns it.
    pub is_assigned: Vec<bool>,
    pub trips: f32,
}

impl Flow {
    /// `None` for a method with subroutines, or without bytecode.
    pub fn new(env: &dyn Environment, method: Method, info: &MethodInfo) -> Option<Flow> {
        let code = info.code?;
        let blocks = Blocks::new(&code);
        if blocks.iter().any(|block| matches!(block.last_instruction(&code), Instruction::Jsr(_))) {
            return None;
        }
        let successors: Vec<Vec<usize>> = blocks
            .iter()
            .map(|block| {
                let throws = |(_, instruction)| may_reach_handler(instruction);
                let is_caught = !block.handlers.is_empty() && block.instructions(&code).any(throws);
                block.successors.iter().chain(block.handlers.iter().filter(|_| is_caught)).copied().collect()
            })
            .collect();
        let mut flow = Flow {
            liveness: match env.settings().keeps_variables {
                true => Liveness::keeping_variables(&code, &blocks, info.argument_locals().len()),
                false => Liveness::with_blocks(&code, &blocks),
            },
            rank: ranks(&successors),
            loops: blocks.iter().map(|_| None).collect(),
            is_irreducible: false,
            pairs_monitors: pairs_monitors(&code, &blocks, may_reach_handler),
            code,
            blocks,
        };
        flow.find_loops(env, method, &successors);
        Some(flow)
    }

    /// The rows of the exception table that cover an instruction, in their order.
    pub fn catches(&self, bci: u32) -> &[Handler] {
        &self.blocks[self.blocks.index_of(bci)].catches
    }

    /// Where a handler throws its exception again, as those of `finally` and `synchronized` do. `None` if it may do anything
    /// else with it.
    pub fn rethrows(&self, handler: u32) -> Option<Vec<u32>> {
        let (held, start) = match bytecode::decode(self.code.bytecode, handler).ok()? {
            (Instruction::Stack(op), _) if op.effect() == (1, &[]) => return Some(Vec::new()),
            (Instruction::Store { local, .. }, next) => (local, next),
            _ => return None,
        };
        let (mut throws, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![start]);
        'paths: while let Some(start) = pending.pop() {
            if !seen.insert(start) || !self.liveness.is_live(start, held.into()) {
                continue;
            }
            let block = &self.blocks[self.blocks.index_of(start)];
            pending.extend(block.handlers.iter().map(|&next| self.blocks[next].start));
            for (bci, instruction) in block.instructions(&self.code).filter(|&(bci, _)| bci >= start) {
                match instruction {
                    Instruction::Load { local, .. } if local == held => {
                        let (_, next) = bytecode::decode(self.code.bytecode, bci).ok()?;
                        let is_thrown =
                            matches!(bytecode::decode(self.code.bytecode, next), Ok((Instruction::Throw, _)));
                        throws.push(is_thrown.then_some(next)?);
                    }
                    Instruction::Store { local, .. } if local == held => continue 'paths,
                    _ => {}
                }
            }
            pending.extend(block.successors.iter().map(|&next| self.blocks[next].start));
        }
        Some(throws)
    }

    fn find_loops(&mut self, env: &dyn Environment, method: Method, successors: &[Vec<usize>]) {
        let mut predecessors = vec![Vec::new(); successors.len()];
        for (from, targets) in successors.iter().enumerate().filter(|&(from, _)| self.rank[from] != u32::MAX) {
            targets.iter().for_each(|&to| predecessors[to].push(from));
        }
        let mut member_of = vec![usize::MAX; successors.len()];
        for head in 0..successors.len() {
            let mut pending: Vec<usize> = predecessors[head].clone();
            pending.retain(|&from| self.rank[from] >= self.rank[head]);
            if pending.is_empty() {
                continue;
            }
            let mut body = vec![head];
            member_of[head] = head;
            while let Some(block) = pending.pop() {
                if std::mem::replace(&mut member_of[block], head) != head {
                    self.is_irreducible |= block == 0;
                    body.push(block);
                    pending.extend(&predecessors[block]);
                }
            }
            let trips = self.trips(env, method, &body, |block| member_of[block] == head);
            self.loops[head] = Some(LoopHead { is_assigned: self.assigned_locals(&body), trips });
        }
    }

    fn assigned_locals(&self, body: &[usize]) -> Vec<bool> {
        let mut is_assigned = vec![false; self.code.max_locals.into()];
        for (_, instruction) in body.iter().flat_map(|&block| self.blocks[block].instructions(&self.code)) {
            if let Instruction::Store { local, .. } | Instruction::Increment { local, .. } = instruction {
                is_assigned[usize::from(local)] = true;
            }
        }
        is_assigned
    }

    /// How often the loop's header runs for each time that the loop is left.
    fn trips(&self, env: &dyn Environment, method: Method, body: &[usize], inside: impl Fn(usize) -> bool) -> f32 {
        let (mut first_branch, mut exits) = ((u32::MAX, 0.0), 0.0);
        for &index in body {
            let block = &self.blocks[index];
            if let Instruction::IfZero { target, .. } | Instruction::IfCompare { target, .. } =
                block.last_instruction(&self.code)
            {
                let counts = env.counts(method, block.last).map(|count| count as f32);
                let sides = [self.blocks.index_of(target), index + 1];
                exits += (0..2).filter(|&side| !inside(sides[side])).map(|side| counts[side]).sum::<f32>();
                if self.rank[index] < first_branch.0 {
                    first_branch = (self.rank[index], counts[0] + counts[1]);
                }
            }
        }
        if first_branch.1 == 0.0 { 4.0 } else { (first_branch.1 / exits.max(1.0)).clamp(1.0, MAX_TRIPS) }
    }

    /// The type as which the code from `bci` on reads a local, if it does so before writing it.
    pub fn type_of_local(&self, bci: u32, wanted: u16) -> Option<BasicType> {
        let mut seen = vec![false; self.blocks.len()];
        let mut pending = vec![self.blocks.index_of(bci)];
        'blocks: while let Some(index) = pending.pop() {
            if std::mem::replace(&mut seen[index], true) {
                continue;
            }
            let block = &self.blocks[index];
            if !self.liveness.is_live(block.start, wanted.into()) {
                continue;
            }
            pending.extend(&block.handlers);
            for (_, instruction) in block.instructions(&self.code) {
                match instruction {
                    Instruction::Load { kind, local } if local == wanted => return Some(kind),
                    Instruction::Increment { local, .. } if local == wanted => return Some(BasicType::Int),
                    Instruction::Store { local, .. } if local == wanted => continue 'blocks,
                    _ => {}
                }
            }
            pending.extend(&block.successors);
        }
        None
    }
}

/// Whether compiled code may go from the instruction to a handler. Monitors are left out, because the handler of a
/// `synchronized` block covers itself and would be a loop.
pub fn may_reach_handler(instruction: Instruction) -> bool {
    use Instruction::*;
    match instruction {
        Arithmetic(op, _) => matches!(op, bytecode::Arithmetic::Div | bytecode::Arithmetic::Rem),
        Invoke(..) | Throw | CheckCast(_) | GetField(_) | PutField(_) | ArrayLoad(_) | ArrayStore(_) | ArrayLength => {
            true
        }
        _ => false,
    }
}

/// Unreachable blocks get `u32::MAX`.
fn ranks(successors: &[Vec<usize>]) -> Vec<u32> {
    let mut rank = vec![u32::MAX; successors.len()];
    let mut next = successors.len() as u32;
    let mut stack = vec![(0, successors[0].len())];
    rank[0] = 0;
    while let Some((block, left)) = stack.last_mut() {
        if *left == 0 {
            next -= 1;
            rank[*block] = next;
            stack.pop();
            continue;
        }
        *left -= 1;
        let successor = successors[*block][*left];
        if rank[successor] == u32::MAX {
            rank[successor] = 0;
            stack.push((successor, successors[successor].len()));
        }
    }
    rank
}
