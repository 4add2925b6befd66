//! Assigns offsets to fields.
//!
//! Each field is naturally aligned. A class's references are adjacent, so the collector sees few ranges, and small
//! fields fill the gaps that the header and the superclasses left.

use std::cmp::Reverse;
use std::ops::Range;

use classfile::BasicType;

use crate::{OBJECT_ALIGNMENT, ObjectModel};

/// Adjacent reference fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReferenceRange {
    pub offset: u32,
    pub count: u32,
}

/// The fields placed so far. A subclass starts from a clone of its superclass's.
#[derive(Clone, Debug)]
pub struct FieldLayout {
    end: u32,
    gaps: Vec<Range<u32>>,
    references: Vec<ReferenceRange>,
}

impl FieldLayout {
    /// An empty layout whose fields lie at or after `offset`.
    pub fn starting_at(offset: u32) -> Self {
        Self { end: offset, gaps: Vec::new(), references: Vec::new() }
    }

    /// Places the fields and returns their offsets, in the order given. The references come first.
    pub fn place(&mut self, model: ObjectModel, types: &[BasicType]) -> Vec<u32> {
        self.place_by(model, types, |ty| (ty != BasicType::Reference, Reverse(model.size_of(ty))))
    }

    /// As [`Self::place`], but the largest come last. That takes no more room, and leaves no small field at the end.
    pub fn place_ascending(&mut self, model: ObjectModel, types: &[BasicType]) -> Vec<u32> {
        self.place_by(model, types, |ty| (model.size_of(ty), ty == BasicType::Reference))
    }

    fn place_by<K: Ord>(&mut self, model: ObjectModel, types: &[BasicType], key: impl Fn(BasicType) -> K) -> Vec<u32> {
        let mut order: Vec<usize> = (0..types.len()).collect();
        order.sort_by_key(|&field| key(types[field]));
        let mut offsets = vec![0; types.len()];
        for field in order {
            let size = model.size_of(types[field]);
            offsets[field] = match types[field] {
                BasicType::Reference => self.append_reference(size),
                _ => self.take_gap(size).unwrap_or_else(|| self.append(size)),
            };
        }
        offsets
    }

    /// Leaves `bytes` unused. No field that is placed later lies before them.
    pub fn pad(&mut self, bytes: u32) {
        self.end += bytes;
        self.gaps.clear();
    }

    /// The offset after the last field.
    pub fn end(&self) -> u32 {
        self.end
    }

    pub fn object_size(&self) -> u32 {
        self.end.next_multiple_of(OBJECT_ALIGNMENT as u32)
    }

    pub fn references(&self) -> &[ReferenceRange] {
        &self.references
    }

    fn append(&mut self, size: u32) -> u32 {
        let offset = self.end.next_multiple_of(size);
        if offset > self.end {
            self.gaps.push(self.end..offset);
        }
        self.end = offset + size;
        offset
    }

    fn append_reference(&mut self, size: u32) -> u32 {
        let offset = self.append(size);
        match self.references.last_mut() {
            Some(last) if last.offset + last.count * size == offset => last.count += 1,
            _ => self.references.push(ReferenceRange { offset, count: 1 }),
        }
        offset
    }

    fn take_gap(&mut self, size: u32) -> Option<u32> {
        let index = self.gaps.iter().position(|gap| gap.start.next_multiple_of(size) + size <= gap.end)?;
        let gap = self.gaps.swap_remove(index);
        let offset = gap.start.next_multiple_of(size);
        self.gaps.extend([gap.start..offset, offset + size..gap.end].into_iter().filter(|rest| !rest.is_empty()));
        Some(offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{HeaderMode, ReferenceEncoding};
    use BasicType::*;

    #[test]
    fn small_fields_fill_gaps() {
        let model = ObjectModel::new(HeaderMode::Compact, ReferenceEncoding::Narrow { shift: 0 });
        let mut layout = FieldLayout::starting_at(model.header_size());
        assert_eq!(layout.place(model, &[Byte, Long, Reference]), [12, 16, 8]);
        assert_eq!(layout.place(model, &[Short, Boolean]), [14, 13]);
        assert_eq!(layout.object_size(), 24);
    }

    #[test]
    fn padding_separates_earlier_fields_from_later_ones() {
        let model = ObjectModel::new(HeaderMode::Compact, ReferenceEncoding::Narrow { shift: 0 });
        let mut layout = FieldLayout::starting_at(model.header_size());
        assert_eq!(layout.place(model, &[Long, Reference]), [16, 8]);
        layout.pad(64);
        assert_eq!(layout.place(model, &[Byte]), [88]);
    }

    #[test]
    fn ascending_fields_end_with_the_largest() {
        let model = ObjectModel::new(HeaderMode::Compact, ReferenceEncoding::Narrow { shift: 0 });
        let mut layout = FieldLayout::starting_at(9);
        assert_eq!(layout.place_ascending(model, &[Byte, Long, Reference, Int]), [9, 24, 16, 12]);
    }

    #[test]
    fn random_hierarchies_are_aligned_and_disjoint() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let header = [HeaderMode::Compact, HeaderMode::NarrowClass, HeaderMode::WideClass][random.usize(..3)];
            let references = [ReferenceEncoding::Narrow { shift: 3 }, ReferenceEncoding::Wide][random.usize(..2)];
            let model = ObjectModel::new(header, references);
            let mut layout = FieldLayout::starting_at(model.header_size());
            let mut placed = Vec::new();
            for _ in 0..4 {
                let types: Vec<_> =
                    (0..random.usize(..6)).map(|_| [Byte, Char, Int, Double, Reference][random.usize(..5)]).collect();
                placed.extend(layout.place(model, &types).into_iter().zip(types));
            }
            placed.sort_by_key(|&(offset, _)| offset);
            let mut end = model.header_size();
            for &(offset, ty) in &placed {
                assert!(offset >= end && offset % model.size_of(ty) == 0);
                end = offset + model.size_of(ty);
            }
            assert!(end <= layout.object_size());
            let reported = layout
                .references()
                .iter()
                .flat_map(|range| (0..range.count).map(move |index| range.offset + index * model.reference_size()));
            assert!(reported.eq(placed.iter().filter(|(_, ty)| *ty == Reference).map(|&(offset, _)| offset)));
        }
    }
}
