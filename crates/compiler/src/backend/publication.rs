//! Safe publication on a CPU that reorders stores: places store-store fences, so that no thread sees an object before
//! its header and final fields.
//!
//! An allocation or a [`Fence::Freeze`] makes a fence *pending*. It is emitted as late as possible, so that one fence
//! serves several objects and all the stores that fill them: before the next instruction that could publish a
//! reference, or before a loop, which would otherwise run it on every iteration. A runtime call has fences of its own.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::allocator::Flow;
use super::program::{Inst, Program};
use crate::ir::{Block, Fence, Op, Type, Value};

pub fn place_fences(flow: &Flow, program: &mut Program) {
    let mut is_pending_at = SecondaryMap::<Block, bool>::new();
    let mut pending: Vec<Block> = flow.cfg.order.iter().rev().copied().collect();
    while let Some(block) = pending.pop() {
        if place_in_block(flow, block, &mut program.blocks[block], is_pending_at[block]) {
            let successors = flow.graph[block].successors.iter();
            pending.extend(successors.filter(|&&next| !std::mem::replace(&mut is_pending_at[next], true)));
        }
    }
}

/// Says whether a fence is still pending at the end.
fn place_in_block(flow: &Flow, block: Block, insts: &mut [Inst], mut is_pending: bool) -> bool {
    let graph = flow.graph;
    let enters_loop = |&next: &Block| flow.loop_at(next).is_some() && !flow.cfg.dominates(next, block);
    // The new objects that no other thread can reach before the pending fence.
    let mut unseen = SmallVec::<[Value; 4]>::new();
    for inst in insts {
        let node = &graph[inst.node];
        let shows_reference = match inst.op {
            Op::Store(_) | Op::InitRef(_) => {
                let stored = &graph[node.args[2]];
                stored.ty == Type::Ref && !stored.op.is_constant() && !unseen.contains(&node.args[0])
            }
            Op::Call(_) | Op::CallLeaf { pure: false, .. } | Op::Return => true,
            Op::Jump => graph[block].successors.iter().any(enters_loop),
            _ => false,
        };
        inst.publishes = is_pending && shows_reference;
        match inst.op {
            op if op.is_allocation() => {
                is_pending = true;
                unseen.push(inst.node);
            }
            Op::Fence(Fence::Freeze) => is_pending = true,
            // An atomic update is a fence only if it stores. So it may publish the objects, and the fence stays
            // pending.
            Op::Atomic(..) => unseen.clear(),
            _ if inst.publishes || matches!(inst.op, Op::Fence(Fence::Release | Fence::Full) | Op::CallRuntime(_)) => {
                is_pending = false;
                unseen.clear();
            }
            _ => {}
        }
    }
    is_pending
}
