//! The offsets by which `Unsafe` knows fields.
//!
//! Layout tools and size estimators take such an offset for the field's place. So a flat field is known by the offset
//! of a late one of its cells, or of the owner word, with which they arrive at the object's true size.
//!
//! No two fields of an object have the same one, which serialization and `VarHandle`s rely on. A subclass shifts the
//! wide fields that it inherits, but they keep their offsets, so its own fields spare those words.

use std::collections::BTreeSet;

use layout::SparedWords;
use vmdata::ClassHead;

use super::{Class, Field};
use crate::model;

/// Picks the last cell that a tool can take for a reference: it is aligned, and none of the `plain` fields starts in its word.
pub(super) fn of_flat_field(cells: impl Iterator<Item = u32>, plain: &BTreeSet<u32>) -> u32 {
    let word = model().reference_size();
    let rank = |&offset: &u32| (offset % word == 0, plain.range(offset..offset + word).next().is_none(), offset);
    cells.max_by_key(rank).expect("a marker at least")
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
