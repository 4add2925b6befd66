//! The offsets by which `Unsafe` knows fields.
//!
//! Layout tools and size estimators take such an offset for the field's place. So a flat field is known by the offset
//! of one of its cells: the last that is aligned like a reference, with which they arrive at the object's true size.
//!
//! No two reference-typed fields of an object have the same one. A subclass shifts the wide fields that it inherits,
//! and may put a field of its own where one of them was. That field is *displaced*: it is known by a higher number.

use std::collections::HashSet;

use vmdata::ClassHead;

use super::{Class, Field};
use crate::model;

/// Picks the offset of a flat field among those of its cells.
pub(super) fn of_flat_field(cells: impl Iterator<Item = u32>) -> u32 {
    cells.max_by_key(|&offset| (offset % model().reference_size() == 0, offset)).expect("a marker at least")
}

/// Displaces those of a class's offsets that an inherited field has.
pub(super) fn make_unique(mut own: Vec<&mut u32>, superclass: &Class) {
    let inherited = superclass.instance_fields().filter(|field| field.basic_type().is_reference());
    let inherited: HashSet<_> = inherited.map(|field| field.unsafe_offset).collect();
    let mut taken: HashSet<_> = own.iter().map(|offset| **offset).chain(inherited.iter().copied()).collect();
    for offset in own.iter_mut().filter(|offset| inherited.contains(offset)) {
        // The filter has this bit already, for the inherited field.
        while !taken.insert(**offset) {
            **offset += ClassHead::INDIRECT_OFFSETS_PERIOD;
        }
    }
}

impl Class {
    /// The instance field that `Unsafe` means by a reference at `offset`, unless that simply lies there.
    #[inline]
    pub fn indirect_field(&self, offset: usize) -> Option<&Field> {
        if self.head.indirect_offsets & ClassHead::indirect_offset_bit(offset as u32) == 0 {
            return None;
        }
        self.instance_fields().find(|field| field.unsafe_offset as usize == offset && field.is_indirect())
    }
}

impl Field {
    fn is_indirect(&self) -> bool {
        self.flat.is_ok() || self.unsafe_offset != self.offset
    }
}
