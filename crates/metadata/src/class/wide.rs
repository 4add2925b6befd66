//! Wide fields: the flat fields that take more room than a reference, and so may have to be given up.
//!
//! They lie after all other fields of an instance, together with the owner word. A *short* instance has one reference
//! for each in their place, and is as large as it would be without flattening, but for the words that a subclass
//! [spares](super::unsafe_offsets). Its fields come in between, so each class says how far its instances have the wide
//! fields [shifted](vmdata::ClassHead::wide_shift).

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use layout::{FieldLayout, OBJECT_ALIGNMENT, ReferenceRange};

use super::{Class, Field, Flat};
use crate::id::extend;
use crate::model;

/// The wide fields of a class, inherited ones included, before they are shifted.
#[derive(Clone)]
pub(super) struct WideArea {
    pub layout: FieldLayout,
    start: u32,
    pub count: u32,
    pub owner: Option<u32>,
}

impl WideArea {
    pub fn after(other_fields: &FieldLayout) -> Self {
        let start = other_fields.end();
        Self { layout: FieldLayout::starting_at(start), start, count: 0, owner: None }
    }

    pub fn shift(&self, other_fields: &FieldLayout) -> u32 {
        (other_fields.end() - self.start).next_multiple_of(OBJECT_ALIGNMENT as u32)
    }

    pub fn references(&self, other_fields: &FieldLayout) -> Vec<ReferenceRange> {
        let shift = self.shift(other_fields);
        self.layout.references().iter().map(|range| ReferenceRange { offset: range.offset + shift, ..*range }).collect()
    }

    /// The references that a short instance has instead.
    pub fn short_range(&self, other_fields: &FieldLayout) -> ReferenceRange {
        ReferenceRange { offset: other_fields.end().next_multiple_of(model().reference_size()), count: self.count }
    }

    pub fn short_size(&self, other_fields: &FieldLayout) -> u32 {
        let end = self.short_range(other_fields).offset + self.count * model().reference_size();
        end.next_multiple_of(OBJECT_ALIGNMENT as u32)
    }

    pub fn long_size(&self, other_fields: &FieldLayout) -> u32 {
        (self.layout.object_size() + self.shift(other_fields)).max(self.short_size(other_fields))
    }
}

pub(super) struct WideFields {
    pub area: WideArea,
    fields: OnceLock<Vec<&'static Flat<'static>>>,
    /// Only that of a [family](Class::wide_family) counts.
    has_short_instances: AtomicBool,
}

impl WideFields {
    pub fn new(area: WideArea) -> Self {
        Self { area, fields: OnceLock::new(), has_short_instances: false.into() }
    }
}

impl Class {
    /// The topmost class that has wide fields, of this one and its superclasses. Its instances and those of all its
    /// subclasses give them up together.
    pub fn wide_family(&self) -> Option<&Class> {
        self.ancestry().take_while(|class| class.storage.wide.is_some()).last()
    }

    /// Its own, or inherited ones.
    #[inline]
    pub fn has_wide_fields(&self) -> bool {
        self.storage.wide.is_some()
    }

    /// The size of a short instance. Only for a class that has wide fields.
    pub fn short_size(&self) -> u32 {
        assert!(self.has_wide_fields());
        // SAFETY: such a class has a view, which lives in its arena.
        unsafe { &*self.head.special_view.as_ptr::<vmdata::ClassHead>() }.instance_size
    }

    /// In the order of their [indexes](Flat::short_index).
    pub fn wide_fields(&self) -> &[&Flat<'_>] {
        let Some(wide) = &self.storage.wide else { return &[] };
        wide.fields.get_or_init(|| {
            // SAFETY: the fields are those of this class, which has the list.
            let flat = unsafe { extend(self) }.fields_inherited_first().map(Field::flat).filter_map(Result::ok);
            flat.filter(|flat| flat.short_index.is_some()).collect()
        })
    }

    /// Whether its family has given up its wide fields. Compiled code then makes short instances, and expects both kinds.
    pub fn has_short_instances(&self) -> bool {
        let family = self.wide_family().and_then(|family| family.storage.wide.as_ref());
        family.is_some_and(|wide| wide.has_short_instances.load(Relaxed))
    }

    pub fn allow_short_instances(&self) {
        let family = self.wide_family().and_then(|family| family.storage.wide.as_ref());
        family.expect("a class with wide fields").has_short_instances.store(true, Relaxed);
    }
}
