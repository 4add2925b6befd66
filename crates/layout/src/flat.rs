//! Where a value lies when it is stored flat in a field or an array element.
//!
//! A flat value is a *marker*, which is 1 or else 0 for null, and *cells*: its primitives and references, with those of
//! the flat values inside it and their markers. Every cell of a null value is zero, so equal values have equal cells.

use std::cmp::Reverse;

use classfile::BasicType;

use crate::{OBJECT_ALIGNMENT, ObjectModel, ReferenceRange};

/// The most bytes of cells in a slot that may change, and in one that cannot.
pub const MAX_MUTABLE_BYTES: u32 = 64;
pub const MAX_STRICT_BYTES: u32 = 128;
/// The widest access that every CPU makes atomically.
const MAX_PACKED_BYTES: u32 = 8;

pub const MARKER: BasicType = BasicType::Boolean;
pub const OWNER: BasicType = BasicType::Int;

/// What keeps a reader from seeing parts of two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Protocol {
    /// The slot is written before anything can read it, and never again.
    Plain,
    /// The marker and the cells are one word, which is accessed whole. No cell is a reference.
    Packed,
    /// Only the thread that owns the object accesses the slot. If no thread does, a seqlock guards it.
    Guarded,
}

impl Protocol {
    /// How a slot with these cells is kept from tearing. `None` if it is too wide to be flat.
    pub fn choose(model: ObjectModel, cells: &[BasicType], is_strict: bool) -> Option<Self> {
        match payload_size(model, cells) {
            size if is_strict => (size <= MAX_STRICT_BYTES).then_some(Self::Plain),
            size if size < MAX_PACKED_BYTES && !cells.contains(&BasicType::Reference) => Some(Self::Packed),
            size => (size <= MAX_MUTABLE_BYTES).then_some(Self::Guarded),
        }
    }

    /// The fields that a holder needs for one slot: its word, or else its marker and cells.
    pub fn holder_fields(self, model: ObjectModel, cells: &[BasicType]) -> Vec<BasicType> {
        match self {
            Self::Packed => vec![word_type(packed_size(model, cells))],
            _ => [&[MARKER], cells].concat(),
        }
    }
}

/// The bytes of the cells, without padding.
pub fn payload_size(model: ObjectModel, cells: &[BasicType]) -> u32 {
    cells.iter().map(|&ty| model.size_of(ty)).sum()
}

fn packed_size(model: ObjectModel, cells: &[BasicType]) -> u32 {
    (payload_size(model, cells) + 1).next_power_of_two()
}

fn word_type(size: u32) -> BasicType {
    [BasicType::Byte, BasicType::Short, BasicType::Int, BasicType::Long][size.ilog2() as usize]
}

/// Positions from zero on with no gap between. Each is aligned, and the references are adjacent.
fn dense_positions(model: ObjectModel, cells: &[BasicType]) -> Box<[u32]> {
    let mut order: Vec<usize> = (0..cells.len()).collect();
    order.sort_by_key(|&cell| (Reverse(model.size_of(cells[cell])), cells[cell].is_reference()));
    let (mut positions, mut end) = (vec![0; cells.len()], 0);
    for cell in order {
        positions[cell] = end;
        end += model.size_of(cells[cell]);
    }
    positions.into()
}

/// A flat field, or the elements of a flat array. Slot `i` has its cells at `start + i * stride`, plus their positions.
/// A field is slot 0.
#[derive(Debug, Hash)]
pub struct FlatLayout {
    pub protocol: Protocol,
    pub start: u32,
    pub stride: u32,
    /// The marker's position. Without one, all markers follow the last element, where they need no padding.
    pub marker: Option<u32>,
    pub positions: Box<[u32]>,
    /// The offset of the object's owner word, if the slot is guarded.
    pub owner: Option<u32>,
}

impl FlatLayout {
    /// `offsets` are those that the holder gave to [`Protocol::holder_fields`], and `owner` that of its owner word.
    pub fn field(
        model: ObjectModel,
        cells: &[BasicType],
        protocol: Protocol,
        offsets: &[u32],
        owner: Option<u32>,
    ) -> Self {
        match protocol {
            Protocol::Packed => Self::packed(model, cells, offsets[0]),
            _ => Self {
                protocol,
                start: 0,
                stride: 0,
                marker: Some(offsets[0]),
                positions: offsets[1..].into(),
                owner: owner.filter(|_| protocol == Protocol::Guarded),
            },
        }
    }

    /// `None` if the value is too wide.
    pub fn array(model: ObjectModel, cells: &[BasicType]) -> Option<Self> {
        let after_length = model.array_base(BasicType::Byte);
        let aligned = |offset: u32| offset.next_multiple_of(OBJECT_ALIGNMENT as u32);
        Some(match Protocol::choose(model, cells, false)? {
            Protocol::Packed => Self::packed(model, cells, aligned(after_length)),
            protocol => Self {
                protocol,
                start: aligned(after_length + model.size_of(OWNER)),
                stride: payload_size(model, cells).next_multiple_of(cells.iter().map(|&ty| model.size_of(ty)).max()?),
                marker: None,
                positions: dense_positions(model, cells),
                owner: Some(after_length),
            },
        })
    }

    fn packed(model: ObjectModel, cells: &[BasicType], start: u32) -> Self {
        Self {
            protocol: Protocol::Packed,
            start,
            stride: packed_size(model, cells),
            marker: Some(payload_size(model, cells)),
            positions: dense_positions(model, cells),
            owner: None,
        }
    }

    /// The integer type of a packed slot.
    pub fn word_type(&self) -> BasicType {
        word_type(self.stride)
    }

    #[inline]
    pub fn payload_offset(&self, index: usize) -> usize {
        self.start as usize + index * self.stride as usize
    }

    #[inline]
    pub fn marker_offset(&self, index: usize, length: usize) -> usize {
        match self.marker {
            Some(position) => self.payload_offset(index) + position as usize,
            None => self.payload_offset(length) + index,
        }
    }

    /// The summary from which the collector computes an array's size and finds its references.
    pub fn elements(&self, cells: &[BasicType]) -> FlatElements {
        let references = || cells.iter().zip(&self.positions).filter(|cell| cell.0.is_reference()).map(|cell| *cell.1);
        FlatElements {
            start: self.start as u8,
            stride: self.stride as u8,
            bytes_each: self.stride as u8 + u8::from(self.marker.is_none()),
            first_reference: references().min().unwrap_or(0) as u8,
            reference_count: references().count() as u8,
        }
    }
}

/// A flat array as allocation and the collector see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FlatElements {
    pub start: u8,
    pub stride: u8,
    /// The stride, and a marker that lies apart.
    pub bytes_each: u8,
    first_reference: u8,
    pub reference_count: u8,
}

impl FlatElements {
    #[inline]
    pub fn array_size(self, length: usize) -> usize {
        (usize::from(self.start) + length * usize::from(self.bytes_each)).next_multiple_of(OBJECT_ALIGNMENT)
    }

    /// The references of the first element.
    #[inline]
    pub fn references(self) -> ReferenceRange {
        ReferenceRange { offset: u32::from(self.start + self.first_reference), count: self.reference_count.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{HeaderMode, ReferenceEncoding};
    use BasicType::*;

    #[test]
    fn elements_cost_their_cells_and_one_byte() {
        let model = ObjectModel::new(HeaderMode::Compact, ReferenceEncoding::Narrow { shift: 3 });
        let bytes = |cells: &[BasicType]| FlatLayout::array(model, cells).map(|it| it.elements(cells).bytes_each);
        assert_eq!([&[][..], &[Byte], &[Char], &[Int], &[Int, Short, Byte]].map(bytes), [1, 2, 4, 8, 8].map(Some));
        assert_eq!([&[Reference][..], &[Long], &[Int, Int], &[Double; 3]].map(bytes), [5, 9, 9, 25].map(Some));
        assert_eq!([&[Long; 8][..], &[Long; 9]].map(bytes), [Some(65), None]);
    }

    #[test]
    fn random_elements_are_aligned_and_disjoint() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let header = [HeaderMode::Compact, HeaderMode::NarrowClass, HeaderMode::WideClass][random.usize(..3)];
            let references = [ReferenceEncoding::Narrow { shift: 3 }, ReferenceEncoding::Wide][random.usize(..2)];
            let model = ObjectModel::new(header, references);
            let cells: Vec<_> =
                (0..random.usize(..8)).map(|_| [Byte, Char, Int, Double, Reference][random.usize(..5)]).collect();
            let (layout, length) = (FlatLayout::array(model, &cells).unwrap(), 3);
            let elements = layout.elements(&cells);

            let mut used = vec![(model.array_length_offset() as usize, Int)];
            used.extend(layout.owner.map(|offset| (offset as usize, OWNER)));
            let mut reported = Vec::new();
            for index in 0..length {
                used.push((layout.marker_offset(index, length), MARKER));
                let offsets = layout.positions.iter().map(|&position| layout.payload_offset(index) + position as usize);
                used.extend(offsets.zip(cells.iter().copied()));
                let ReferenceRange { offset, count } = elements.references();
                let first = offset + index as u32 * layout.stride;
                reported.extend((0..count).map(|slot| (first + slot * model.reference_size()) as usize));
            }
            used.sort_by_key(|cell| cell.0);
            let mut end = 0;
            for &(offset, ty) in &used {
                assert!(offset >= end && offset % model.size_of(ty) as usize == 0);
                end = offset + model.size_of(ty) as usize;
            }
            assert!(end <= elements.array_size(length));
            assert!(used.iter().filter(|cell| cell.1 == Reference).map(|cell| cell.0).eq(reported));
        }
    }
}
