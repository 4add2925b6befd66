//! The offsets by which `Unsafe` knows fields.
//!
//! Layout tools and size estimators take such an offset for the field's place. So a flat field is known by the offset
//! of one of its cells: the last that is aligned like a reference, with which they arrive at the object's true size.
//!
//! No two fields of an object have the same one, which serialization and `VarHandle`s rely on. A subclass shifts the
//! wide fields that it inherits, but they keep their offsets, so its own fields spare those words.

use layout::SparedWords;
use vmdata::ClassHead;

use super::{Class, Field};
use crate::model;

/// Picks the offset of a field among those of its cells. One that is not flat has a single cell.
pub(super) fn of_field(cells: impl Iterator<Item = u32>) -> u32 {
    cells.max_by_key(|&offset| (offset % model().reference_size() == 0, offset)).expect("a cell at least")
}

/// The words by which the wide fields of a superclass are known.
pub(super) fn spared_for(superclass: Option<&Class>) -> SparedWords {
    let fields = superclass.filter(|class| class.has_wide_fields()).into_iter().flat_map(Class::instance_fields);
    let wide = fields.filter(|field| field.flat.is_ok_and(|flat| flat.short_index.is_some()));
    SparedWords::new(model(), wide.map(|field| field.unsafe_offset))
}

impl Class {
    /// The flat field of an instance that `Unsafe` knows by this offset.
    #[inline]
    pub fn flat_field_at(&self, offset: usize) -> Option<&Field> {
        if self.head.flat_offsets & ClassHead::flat_offset_bit(offset as u32) == 0 {
            return None;
        }
        self.instance_fields().find(|field| field.unsafe_offset as usize == offset && field.flat.is_ok())
    }
}
