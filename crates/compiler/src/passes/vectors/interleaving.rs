//! Interleaved accesses: shuffles elements that have several fields into one vector for each field, and back.
//!
//! Lane `n` of every vector belongs to iteration `n`, so arithmetic may mix fields freely. Memory is moved in [`Row`]s,
//! whose groups all have the same layout, so no shuffle has to cross from one group to another.

use super::plan::{Step, StepId, StreamId};
use crate::ir::VectorOp;
use crate::ir::vector::{GROUP_BYTES, Row};
use asm::Width;
use std::ops::RangeInclusive;

const WORD_BYTES: i32 = 4;

/// A vector, and one of the four 32-bit words in each of its groups.
type Word = (StepId, u8);

pub struct Interleaving<'a> {
    pub steps: &'a mut Vec<Step>,
    pub lane: Width,
    pub stream: StreamId,
    pub stride: i32,
}

impl Interleaving<'_> {
    /// The vector of the field at `offset`. It reads nothing before the first of `fields` or after the last.
    pub fn load(&mut self, offset: i32, fields: RangeInclusive<i32>) -> StepId {
        let (width, first) = (self.lane.bytes() as i32, *fields.start());
        let end = fields.end() + (GROUP_BYTES / width - 1) * self.stride + width;
        let words = words_of_group().map(|byte| {
            let at = offset + byte / width * self.stride + byte % width;
            let row = (at - (at - first) % GROUP_BYTES).min(end - GROUP_BYTES);
            (self.load_row(row), ((at - row) / WORD_BYTES) as u8)
        });
        self.gather(words)
    }

    /// Stores whole elements, from the vectors of all their fields in the order of their offsets.
    pub fn store(&mut self, offset: i32, fields: &[StepId]) {
        let width = self.lane.bytes() as i32;
        for row in (0..fields.len() as i32).map(|row| row * GROUP_BYTES) {
            let words = words_of_group().map(|byte| {
                let (trip, within) = ((row + byte) / self.stride, (row + byte) % self.stride);
                (fields[(within / width) as usize], ((trip * width + within % width) / WORD_BYTES) as u8)
            });
            let value = self.gather(words);
            self.add(Step::StoreRow(self.stream, self.row(offset + row), value));
        }
    }

    fn row(&self, offset: i32) -> Row {
        Row { offset, distance: (GROUP_BYTES / self.lane.bytes() as i32 * self.stride) as i16 }
    }

    fn add(&mut self, step: Step) -> StepId {
        self.steps.push(step);
        self.steps.len() - 1
    }

    /// Fields share a row as long as nothing is stored.
    fn load_row(&mut self, offset: i32) -> StepId {
        let wanted = Step::LoadRow(self.stream, self.row(offset));
        let mut latest = self.steps.iter().enumerate().rev().take_while(|(_, step)| !step.op().is_store());
        let loaded = latest.find(|(_, step)| **step == wanted).map(|(id, _)| id);
        loaded.unwrap_or_else(|| self.add(wanted))
    }

    fn gather(&mut self, [a, b, c, d]: [Word; 4]) -> StepId {
        let ((low, [a, b]), (high, [c, d])) = (self.in_one_vector(a, b), self.in_one_vector(c, d));
        self.shuffle(low, high, [a, b, c, d])
    }

    fn shuffle(&mut self, low: StepId, high: StepId, words: [u8; 4]) -> StepId {
        self.add(Step::Binary(VectorOp::Shuffle(words), low, high))
    }

    fn in_one_vector(&mut self, a: Word, b: Word) -> (StepId, [u8; 2]) {
        if a.0 == b.0 { (a.0, [a.1, b.1]) } else { (self.shuffle(a.0, b.0, [a.1, a.1, b.1, b.1]), [0, 2]) }
    }
}

/// The offsets of the words in a group.
fn words_of_group() -> [i32; 4] {
    std::array::from_fn(|word| word as i32 * WORD_BYTES)
}
