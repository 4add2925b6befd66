//! The two layouts of a class with wide flat fields.
//!
//! A *long* instance has each class's wide cells in a *block* after that class's other fields, so every field is at one
//! offset in all subclasses. A *short* instance lacks the blocks, and ends with a reference for each wide field. The other
//! fields are placed for the short layout, and in the long one they are *displaced* by the blocks before them.
//!
//! A displacement is a multiple of the object alignment, so fields stay aligned. The library's compare-and-set of a byte works
//! on the `int` around it, so an `int` that a block splits is in the long layout twice, and both stand for the one in the short.

use std::ops::Range;

use classfile::BasicType;

use crate::{FieldLayout, OBJECT_ALIGNMENT, ObjectModel, ReferenceRange};

const INT: u32 = size_of::<i32>() as u32;

#[derive(Clone, Copy, Debug)]
struct Block {
    /// Where it is missing from the short layout.
    at: u32,
    /// Of the fields that follow. It includes that by earlier blocks.
    displacement: u32,
    /// In the long layout.
    end: u32,
}

/// The blocks of a class and its superclasses. `others` is always the short layout of all fields but the wide ones.
#[derive(Clone, Debug, Default)]
pub struct WideArea {
    blocks: Vec<Block>,
    references: Vec<ReferenceRange>,
}

impl WideArea {
    /// Adds a block with these cells, and returns their offsets.
    pub fn add_block(&mut self, model: ObjectModel, others: &FieldLayout, cells: &[BasicType]) -> Vec<u32> {
        let mut block = FieldLayout::starting_at(self.long_end(others));
        let offsets = block.place_ascending(model, cells);
        let (at, end) = (others.end(), block.end());
        let displacement = (end - at).next_multiple_of(OBJECT_ALIGNMENT as u32);
        self.blocks.push(Block { at, displacement, end });
        self.references.extend(block.references());
        offsets
    }

    /// Where a long instance has what a short one has at `offset`.
    pub fn long_offset(&self, offset: u32) -> u32 {
        offset + self.blocks.iter().rfind(|block| block.at <= offset).map_or(0, |block| block.displacement)
    }

    /// The reverse, for the offset of a field that is not wide, or of the `int` around it.
    pub fn short_offset(&self, offset: u32) -> u32 {
        let before = self.blocks.iter().rfind(|block| block.at / INT * INT + block.displacement <= offset);
        offset - before.map_or(0, |block| block.displacement)
    }

    /// The short offsets of the bytes that are displaced.
    pub fn displaced(&self, others: &FieldLayout) -> Range<u32> {
        self.blocks.first().map_or(others.end(), |block| block.at)..others.end()
    }

    /// The offset after the last field of a long instance.
    pub fn long_end(&self, others: &FieldLayout) -> u32 {
        match self.blocks.last() {
            Some(last) if last.at == others.end() => last.end,
            _ => self.long_offset(others.end()),
        }
    }

    /// All references of a long instance, in order.
    pub fn long_references(&self, model: ObjectModel, others: &FieldLayout) -> Vec<ReferenceRange> {
        let size = model.reference_size();
        let each =
            move |range: &ReferenceRange| (range.offset..range.offset + range.count * size).step_by(size as usize);
        let displaced = others.references().iter().flat_map(each).map(|offset| self.long_offset(offset));
        let mut offsets: Vec<_> = displaced.chain(self.references.iter().flat_map(each)).collect();
        offsets.sort_unstable();
        let runs = offsets.chunk_by(|&offset, &next| offset + size == next);
        runs.map(|run| ReferenceRange { offset: run[0], count: run.len() as u32 }).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{HeaderMode, ReferenceEncoding};
    use BasicType::*;

    #[test]
    fn a_subclass_follows_the_block() {
        let model = ObjectModel::new(HeaderMode::Compact, ReferenceEncoding::Narrow { shift: 0 });
        let (mut area, mut others) = (WideArea::default(), FieldLayout::starting_at(8));
        assert_eq!(others.place(model, &[Byte]), [8]);
        assert_eq!(area.add_block(model, &others, &[Byte, Long, Int]), [9, 16, 12]);
        assert_eq!(area.long_end(&others), 24);
        assert_eq!(others.place(model, &[Reference, Long, Byte]), [12, 16, 9]);
        assert_eq!([8, 9, 12, 16].map(|offset| area.long_offset(offset)), [8, 25, 28, 32]);
        assert_eq!([8, 24].map(|offset| area.short_offset(offset)), [8, 8]);
        assert_eq!(area.long_references(model, &others), [ReferenceRange { offset: 28, count: 1 }]);
    }

    #[test]
    fn random_hierarchies_are_aligned_and_disjoint() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let header = [HeaderMode::Compact, HeaderMode::NarrowClass][random.usize(..2)];
            let references = [ReferenceEncoding::Narrow { shift: 3 }, ReferenceEncoding::Wide][random.usize(..2)];
            let model = ObjectModel::new(header, references);
            let (mut area, mut others) = (WideArea::default(), FieldLayout::starting_at(model.header_size()));
            let (mut long, mut narrow) = (Vec::new(), Vec::new());
            for _ in 0..5 {
                let mut types = || -> Vec<_> {
                    (0..random.usize(..4)).map(|_| [Byte, Char, Int, Double, Reference][random.usize(..5)]).collect()
                };
                let (plain, cells) = (types(), types());
                for (offset, ty) in others.place(model, &plain).into_iter().zip(plain) {
                    long.push((area.long_offset(offset), ty));
                    narrow.push((offset, area.long_offset(offset)));
                }
                if !cells.is_empty() {
                    long.extend(area.add_block(model, &others, &cells).into_iter().zip(cells));
                }
            }
            for (short, long) in narrow {
                assert_eq!((area.long_offset(short), area.short_offset(long)), (long, short));
                assert_eq!(area.short_offset(long / INT * INT), short / INT * INT);
                assert!(short == long || area.displaced(&others).contains(&short));
            }
            long.sort_by_key(|&(offset, _)| offset);
            let mut end = model.header_size();
            for &(offset, ty) in &long {
                assert!(offset >= end && offset % model.size_of(ty) == 0);
                end = offset + model.size_of(ty);
            }
            assert_eq!(end, area.long_end(&others).max(model.header_size()));
            let ranges = area.long_references(model, &others).into_iter();
            let reported = ranges
                .flat_map(|range| (0..range.count).map(move |index| range.offset + index * model.reference_size()));
            assert!(reported.eq(long.iter().filter(|(_, ty)| *ty == Reference).map(|&(offset, _)| offset)));
        }
    }
}
