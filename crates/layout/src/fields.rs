//! Assigns offsets to fields.
//!
//! Each field is naturally aligned. A class's references are adjacent, so the collector sees few ranges, and small
//! fields fill the gaps that the header and the superclasses left.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use classfile::BasicType;

use crate::{OBJECT_ALIGNMENT, ObjectModel};

/// Adjacent reference fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReferenceRange {
    pub offset: u32,
    pub count: u32,
}

/// Places as large as a reference that no field may overlap.
pub struct SparedWords {
    starts: BTreeSet<u32>,
    size: u32,
}

impl SparedWords {
    pub fn new(model: ObjectModel, starts: impl IntoIterator<Item = u32>) -> Self {
        Self { starts: starts.into_iter().collect(), size: model.reference_size() }
    }

    /// Spares one more word, at `wanted` unless that is taken, or else at the next free place. Returns its offset.
    pub fn add(&mut self, wanted: u32) -> u32 {
        let offset = if self.overlaps(wanted, 1) { self.fit(wanted, self.size) } else { wanted };
        self.starts.insert(offset);
        offset
    }

    fn overlaps(&self, offset: u32, size: u32) -> bool {
        self.starts.range((offset + 1).saturating_sub(self.size)..offset + size).next().is_some()
    }

    /// The first place for a field of this size, from `start` on.
    fn fit(&self, start: u32, size: u32) -> u32 {
        let mut offset = start.next_multiple_of(size);
        while self.overlaps(offset, size) {
            offset += size;
        }
        offset
    }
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
        self.place_around(model, types, &SparedWords::new(model, []))
    }

    pub fn place_around(&mut self, model: ObjectModel, types: &[BasicType], spared: &SparedWords) -> Vec<u32> {
        let mut order: Vec<usize> = (0..types.len()).collect();
        order.sort_by_key(|&field| (types[field] != BasicType::Reference, Reverse(model.size_of(types[field]))));
        let mut offsets = vec![0; types.len()];
        for field in order {
            let size = model.size_of(types[field]);
            offsets[field] = match types[field] {
                BasicType::Reference => self.append_reference(size, spared),
                _ => self.take_gap(size, spared).unwrap_or_else(|| self.append(size, spared)),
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

    fn append(&mut self, size: u32, spared: &SparedWords) -> u32 {
        let offset = spared.fit(self.end, size);
        if offset > self.end {
            self.gaps.push(self.end..offset);
        }
        self.end = offset + size;
        offset
    }

    fn append_reference(&mut self, size: u32, spared: &SparedWords) -> u32 {
        let offset = self.append(size, spared);
        match self.references.last_mut() {
            Some(last) if last.offset + last.count * size == offset => last.count += 1,
            _ => self.references.push(ReferenceRange { offset, count: 1 }),
        }
        offset
    }

    fn take_gap(&mut self, size: u32, spared: &SparedWords) -> Option<u32> {
        let index = self.gaps.iter().position(|gap| spared.fit(gap.start, size) + size <= gap.end)?;
        let gap = self.gaps.swap_remove(index);
        let offset = spared.fit(gap.start, size);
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
    fn spared_words_stay_free() {
        let model = ObjectModel::new(HeaderMode::Compact, ReferenceEncoding::Narrow { shift: 0 });
        let (mut layout, mut spared) = (FieldLayout::starting_at(8), SparedWords::new(model, [12, 28]));
        assert_eq!(layout.place_around(model, &[Reference, Reference, Long, Int, Byte], &spared), [8, 16, 32, 20, 24]);
        assert_eq!([44, 44, 46].map(|wanted| spared.add(wanted)), [44, 48, 52]);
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
