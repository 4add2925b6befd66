//! Wide fields: the flat fields that take more room than a reference, and so may have to be given up.
//!
//! A *short* instance has one reference for each, and is as large as it would be without flattening, but for alignment. The fields of
//! subclasses then lie [earlier](WideArea) than their offsets say.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use layout::{FieldLayout, OBJECT_ALIGNMENT, ReferenceRange, WideArea};

use super::{Class, Field, Flat};
use crate::id::extend;
use crate::{metadata, model};

/// The wide fields of a class, inherited ones included.
pub(super) struct WideFields {
    pub area: WideArea,
    /// The short layout of all other fields.
    others: FieldLayout,
    pub count: u32,
    fields: OnceLock<Vec<&'static Flat<'static>>>,
    /// Only that of a [family](Class::wide_family) counts.
    has_short_instances: AtomicBool,
}

impl WideFields {
    pub fn new(area: WideArea, others: FieldLayout, count: u32) -> Self {
        Self { area, others, count, fields: OnceLock::new(), has_short_instances: false.into() }
    }

    /// The references that a short instance has instead.
    pub fn short_range(&self) -> ReferenceRange {
        ReferenceRange { offset: self.others.end().next_multiple_of(model().reference_size()), count: self.count }
    }

    pub fn short_references(&self) -> Vec<ReferenceRange> {
        [self.others.references(), &[self.short_range()]].concat()
    }

    pub fn long_references(&self) -> Vec<ReferenceRange> {
        self.area.long_references(model(), &self.others)
    }

    pub fn short_size(&self) -> u32 {
        (self.short_range().offset + self.count * model().reference_size()).next_multiple_of(OBJECT_ALIGNMENT as u32)
    }

    pub fn long_size(&self) -> u32 {
        self.area.long_end(&self.others).next_multiple_of(OBJECT_ALIGNMENT as u32).max(self.short_size())
    }
}

impl Field {
    /// How much earlier than its offset a short instance has it. Zero for a wide field.
    pub fn displacement(&self) -> u32 {
        match self.flat() {
            Ok(flat) => flat.displacement,
            Err(_) if self.flags.is_static() => 0,
            Err(_) => self.offset - self.holder().short_offset(self.offset),
        }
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
        self.storage.wide.as_ref().expect("a class with wide fields").short_size()
    }

    /// Where a short instance has what a long one has at `offset`, which is in no wide field.
    pub fn short_offset(&self, offset: u32) -> u32 {
        self.storage.wide.as_ref().map_or(offset, |wide| wide.area.short_offset(offset))
    }

    /// The bytes that move when an instance becomes short, by their old and new offsets.
    pub fn displaced_bytes(&self) -> impl Iterator<Item = (u32, u32)> {
        self.storage
            .wide
            .iter()
            .flat_map(|wide| wide.area.displaced(&wide.others).map(|offset| (wide.area.long_offset(offset), offset)))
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
    /// `Object` answers for all families.
    pub fn has_short_instances(&self) -> bool {
        if self.superclass().is_none() {
            return metadata().has_short_instances.load(Relaxed);
        }
        let family = self.wide_family().and_then(|family| family.storage.wide.as_ref());
        family.is_some_and(|wide| wide.has_short_instances.load(Relaxed))
    }

    pub fn allow_short_instances(&self) {
        let family = self.wide_family().and_then(|family| family.storage.wide.as_ref());
        family.expect("a class with wide fields").has_short_instances.store(true, Relaxed);
        metadata().has_short_instances.store(true, Relaxed);
    }
}
