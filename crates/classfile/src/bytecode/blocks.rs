//! The basic blocks of verified code.
//!
//! Blocks are numbered in the order of the code. They also break where a handler's range starts or ends, so all
//! instructions of a block have the same handlers.

use super::{Instruction, Instructions};
use crate::{Code, Handler};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Block {
    pub start: u32,
    /// The bci after the last instruction.
    pub end: u32,
    /// The bci of the last instruction.
    pub last: u32,
    /// The blocks that can run next, without repeats. A `jsr` leads only to its subroutine, and a `ret` nowhere.
    pub successors: Vec<usize>,
    /// The blocks that handle its exceptions, without repeats.
    pub handlers: Vec<usize>,
    /// The rows of the exception table that cover it, in their order.
    pub catches: Vec<Handler>,
}

impl Block {
    pub fn instructions<'a>(&self, code: &Code<'a>) -> Instructions<'a> {
        Instructions::between(code.bytecode, self.start, self.end)
    }

    pub fn last_instruction<'a>(&self, code: &Code<'a>) -> Instruction<'a> {
        super::decode(code.bytecode, self.last).map_or(Instruction::Nop, |(instruction, _)| instruction)
    }
}

#[derive(Clone, Debug)]
pub struct Blocks(Vec<Block>);

impl Blocks {
    pub fn new(code: &Code) -> Self {
        let mut blocks = Self::split(code);
        for index in 0..blocks.len() {
            let last = blocks[index].last_instruction(code);
            let next = (last.falls_through() && index + 1 < blocks.len()).then_some(index + 1);
            blocks.0[index].successors = last.targets().map(|target| blocks.index_of(target)).chain(next).collect();
        }
        for handler in code.handlers {
            let (first, entry) = (blocks.index_of(handler.start.into()), blocks.index_of(handler.handler.into()));
            for block in blocks.0[first..].iter_mut().take_while(|block| block.start < handler.end.into()) {
                block.handlers.push(entry);
                block.catches.push(handler);
            }
        }
        for edges in blocks.0.iter_mut().flat_map(|block| [&mut block.successors, &mut block.handlers]) {
            edges.sort_unstable();
            edges.dedup();
        }
        blocks
    }

    /// The number of the block that contains `bci`.
    pub fn index_of(&self, bci: u32) -> usize {
        self.0.partition_point(|block| block.start <= bci) - 1
    }

    fn split(code: &Code) -> Self {
        let mut is_start = vec![false; code.bytecode.len() + 1];
        for bci in code.handlers.flat_map(|handler| [handler.start, handler.end, handler.handler]) {
            is_start[usize::from(bci)] = true;
        }
        let mut is_instruction = is_start.iter().map(|_| false).collect::<Vec<_>>();
        let mut instructions = code.instructions();
        while let Some((bci, instruction)) = instructions.next() {
            is_instruction[bci as usize] = true;
            if instruction.ends_block() {
                instruction.targets().chain([instructions.next_bci()]).for_each(|bci| is_start[bci as usize] = true);
            }
        }
        let end = instructions.next_bci();
        let mut blocks = Vec::new();
        let mut current = Block::default();
        for bci in (1..end).filter(|&bci| is_instruction[bci as usize]) {
            if is_start[bci as usize] {
                blocks.push(Block { end: bci, ..current });
                current = Block { start: bci, ..Block::default() };
            }
            current.last = bci;
        }
        blocks.push(Block { end, ..current });
        Self(blocks)
    }
}

impl std::ops::Deref for Blocks {
    type Target = [Block];

    fn deref(&self) -> &[Block] {
        &self.0
    }
}
