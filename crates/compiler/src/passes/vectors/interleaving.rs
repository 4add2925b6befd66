//! Interleaved accesses: shuffles elements that have several fields into one vector for each field, and back.
//!
//! Lane `n` of every vector belongs to iteration `n`, so arithmetic may mix fields freely. Memory is moved in [`Row`]s,
//! whose groups all have the same layout, so no shuffle has to cross from one group to another.

use std::ops::RangeInclusive;

use crate::ir::vector::{GROUP_BYTES, Row};
use crate::ir::{Value, VectorOp};
use crate::lanewise::Lanewise;

const WORD_BYTES: i32 = 4;

/// A vector, and one of the four 32-bit words in each of its groups.
type Word = (Value, u8);

/// The rows that have been loaded since the last store, which fields share.
pub type LoadedRows = Vec<(Value, Row, Value)>;

pub struct Interleaving<'a, 'e> {
    /// For whole registers of lanes that have at least 32 bits.
    pub build: Lanewise<'a, 'e>,
    pub address: Value,
    pub index: Value,
    pub stride: i32,
}

impl Interleaving<'_, '_> {
    /// The vector of the field at `offset`. It reads nothing before the first of `fields` or after the last.
    pub fn load(&mut self, offset: i32, fields: RangeInclusive<i32>, loaded: &mut LoadedRows) -> Option<Value> {
        let (width, first) = (self.width(), *fields.start());
        let end = fields.end() + (GROUP_BYTES / width - 1) * self.stride + width;
        let [a, b, c, d] = words_of_group().map(|byte| {
            let at = offset + byte / width * self.stride + byte % width;
            let row = (at - (at - first) % GROUP_BYTES).min(end - GROUP_BYTES);
            Some((self.load_row(self.row(row), loaded)?, ((at - row) / WORD_BYTES) as u8))
        });
        self.gather([a?, b?, c?, d?])
    }

    /// Stores whole elements, from the vectors of all their fields in the order of their offsets.
    pub fn store(&mut self, offset: i32, fields: &[Value]) -> Option<()> {
        let width = self.width();
        for row in (0..fields.len() as i32).map(|row| row * GROUP_BYTES) {
            let words = words_of_group().map(|byte| {
                let (trip, within) = ((row + byte) / self.stride, (row + byte) % self.stride);
                (fields[(within / width) as usize], ((trip * width + within % width) / WORD_BYTES) as u8)
            });
            let value = self.gather(words)?;
            self.build.emit(VectorOp::StoreRow(self.row(offset + row)), &[self.address, self.index, value])?;
        }
        Some(())
    }

    fn width(&self) -> i32 {
        self.build.lanes.lane.bytes() as i32
    }

    fn row(&self, offset: i32) -> Row {
        Row { offset, distance: (GROUP_BYTES / self.width() * self.stride) as i16 }
    }

    fn load_row(&mut self, row: Row, loaded: &mut LoadedRows) -> Option<Value> {
        let known = loaded.iter().find(|it| (it.0, it.1) == (self.address, row)).map(|it| it.2);
        known.or_else(|| {
            let vector = self.build.emit(VectorOp::LoadRow(row), &[self.address, self.index])?;
            loaded.push((self.address, row, vector));
            Some(vector)
        })
    }

    fn gather(&mut self, [a, b, c, d]: [Word; 4]) -> Option<Value> {
        let ((low, [a, b]), (high, [c, d])) = (self.in_one_vector(a, b)?, self.in_one_vector(c, d)?);
        self.build.emit(VectorOp::Shuffle([a, b, c, d]), &[low, high])
    }

    fn in_one_vector(&mut self, a: Word, b: Word) -> Option<(Value, [u8; 2])> {
        if a.0 == b.0 {
            return Some((a.0, [a.1, b.1]));
        }
        Some((self.build.emit(VectorOp::Shuffle([a.1, a.1, b.1, b.1]), &[a.0, b.0])?, [0, 2]))
    }
}

/// The offsets of the words in a group.
fn words_of_group() -> [i32; 4] {
    std::array::from_fn(|word| word as i32 * WORD_BYTES)
}
