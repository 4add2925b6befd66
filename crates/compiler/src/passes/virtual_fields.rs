//! Which allocations may be replaced by their fields, and what counts as a field. All escape analyses ask here.
//!
//! An access in code that never runs may lie beyond the object, or across a real field: that of a long instance on a short
//! one, say. Whatever rebuilds an object stores all its fields, on every path. So they must lie within it, and be disjoint.

use crate::ir::{Access, Alias, ObjectLayout, Op, Storage, Value};
use crate::unit::Unit;
use std::ops::Range;

const MAX_ARRAY_LENGTH: i64 = 16;

impl Unit<'_> {
    /// For an allocation that is small enough to be replaced by its fields: its layout, with none of them yet.
    pub(super) fn empty_layout(&self, node: Value) -> Option<ObjectLayout> {
        let args = &self.graph[node].args;
        let (class, array_length) = match self.graph[node].op {
            Op::Allocate { class, .. } => (class, None),
            Op::AllocateArray(_) => {
                let length = self.graph.bits(args[1]).filter(|length| (0..=MAX_ARRAY_LENGTH).contains(length))?;
                (self.class_at(args[0])?, Some(length as u32))
            }
            _ => return None,
        };
        Some(ObjectLayout { class, array_length, cache: None, fields: Vec::new() })
    }

    /// Says whether the access is to a field of the object or to its length. A new field is added.
    pub(super) fn admit_field(&self, layout: &mut ObjectLayout, access: Access) -> bool {
        let field = (access.offset, access.storage);
        if access.alias == Alias::Length || layout.fields.contains(&field) {
            return true;
        }
        let (own, bounds) = (self.bytes_of(field), self.bounds_of(layout));
        let is_apart = |other: Range<i64>| other.end <= own.start || own.end <= other.start;
        let fits = bounds.start <= own.start
            && own.end <= bounds.end
            && layout.fields.iter().all(|&other| is_apart(self.bytes_of(other)));
        layout.fields.extend(fits.then_some(field));
        fits
    }

    fn bounds_of(&self, layout: &ObjectLayout) -> Range<i64> {
        let (model, class) = (self.settings.model, self.cache.class(layout.class));
        match layout.array_length.zip(class.element) {
            Some((length, element)) => {
                let start = model.array_base(element);
                start.into()..(start + length * model.size_of(element)).into()
            }
            None => 0..self.short_size(layout.class).unwrap_or(class.instance_size).into(),
        }
    }

    fn bytes_of(&self, (offset, storage): (i32, Storage)) -> Range<i64> {
        let size = storage.bytes().map_or(self.settings.model.reference_size().into(), i64::from);
        offset.into()..i64::from(offset) + size
    }
}
