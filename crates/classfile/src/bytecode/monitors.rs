//! Which locals hold the objects that a method's `synchronized` blocks have locked.
//!
//! Compilers of Java keep each such object in a local until its `monitorexit`, and nest the blocks. Bytecode need not.

use super::{Blocks, Instruction, StackOp, opcode};
use crate::Code;

/// Whether each `monitorexit` follows a `monitorenter` of the same local, if only the instructions that
/// `may_throw` accepts lead to handlers.
pub fn pairs_monitors(code: &Code, blocks: &Blocks, may_throw: fn(Instruction) -> bool) -> bool {
    !code.bytecode.contains(&opcode::MONITOREXIT) || follow(code, blocks, may_throw, |_, _| {})
}

/// The locals whose objects are locked before the instruction at `bci`, the outermost first. None where that is
/// unknown.
pub fn locked_locals(code: &Code, bci: u32) -> Vec<u16> {
    use Instruction::*;
    let may_throw =
        |it: Instruction| !matches!(it, Load { .. } | Store { .. } | Goto(_) | Return(_) | MonitorEnter | MonitorExit);
    let mut found = Vec::new();
    follow(code, &Blocks::new(code), may_throw, |at, held| {
        if at == bci {
            found = held.to_vec();
        }
    });
    found
}

/// Abstract interpretation of the stack of locked locals. Says whether that is the same on all edges into each block.
fn follow(
    code: &Code,
    blocks: &Blocks,
    may_throw: fn(Instruction) -> bool,
    mut visit: impl FnMut(u32, &[u16]),
) -> bool {
    let mut at_start: Vec<Option<Vec<u16>>> = vec![None; blocks.len()];
    let mut pending = vec![(0, Vec::new())];
    while let Some((index, mut held)) = pending.pop() {
        match &at_start[index] {
            Some(known) if *known == held => continue,
            Some(_) => return false,
            None => at_start[index] = Some(held.clone()),
        }
        // The local that the operand on top is known to be in.
        let (mut on_top, mut follows_dup) = (None, false);
        for (bci, instruction) in blocks[index].instructions(code) {
            visit(bci, &held);
            for handler in blocks[index].catches.iter().take_while(|_| may_throw(instruction)) {
                pending.push((blocks.index_of(handler.handler.into()), held.clone()));
                if handler.catch_type == 0 {
                    break;
                }
            }
            match instruction {
                Instruction::MonitorEnter if on_top.is_some() => held.extend(on_top),
                Instruction::MonitorExit if on_top.is_some() && held.last().copied() == on_top => _ = held.pop(),
                Instruction::MonitorEnter | Instruction::MonitorExit => return false,
                Instruction::Store { local, .. } if held.contains(&local) => return false,
                _ => {}
            }
            on_top = match instruction {
                Instruction::Load { local, .. } => Some(local),
                Instruction::Store { local, .. } if follows_dup => Some(local),
                _ => None,
            };
            follows_dup = instruction == Instruction::Stack(StackOp::Dup);
        }
        pending.extend(blocks[index].successors.iter().map(|&next| (next, held.clone())));
    }
    true
}
