//! What reflection sees of a class that has been [redefined](super::redefine): its latest version.
//!
//! The library parses annotations lazily, against one constant pool for each class, and may hold the bytes of any version.
//! So, as on HotSpot, the pools are merged: the original's indexes stay, and constants of later annotations are appended.

use std::borrow::Cow;

use classfile::AnnotationFormat;
use classfile::Constant::{self, Double, Float, Integer, Long, Utf8};
use parking_lot::Mutex;

use super::{Class, Field, Method};

pub(super) struct Versions {
    latest: &'static Class,
    appended: Vec<Constant<'static>>,
}

impl Class {
    /// This class, or the last version that it was given.
    pub fn latest(&'static self) -> &'static Class {
        self.versions.get().map_or(self, |versions| versions.lock().latest)
    }

    pub(super) fn set_latest(&self, latest: &'static Class) {
        self.versions.get_or_init(|| Box::new(Mutex::new(Versions { latest, appended: Vec::new() }))).lock().latest =
            latest;
    }

    /// The number of entries in the merged pool.
    pub fn merged_pool_size(&self) -> usize {
        self.pool().len() + self.versions.get().map_or(0, |versions| versions.lock().appended.len())
    }

    pub fn merged_constant(&self, index: u16) -> Constant<'static> {
        match usize::from(index).checked_sub(self.pool().len()).zip(self.versions.get()) {
            Some((position, versions)) => versions.lock().appended.get(position).copied().unwrap_or(Constant::Unusable),
            None => self.pool().get(index),
        }
    }

    /// Annotations of this version's file, with the indexes of the merged pool. `None` if that has no room left.
    pub fn merged_annotations<'a>(&'static self, format: AnnotationFormat, body: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let original = self.original();
        let Some(versions) = original.versions.get().filter(|_| original != self) else { return Some(body.into()) };
        let (appended, mut fits) = (&mut versions.lock().appended, true);
        let renumbered = format.renumber(body, |index| {
            let constant = self.pool().get(index);
            if !matches!(constant, Utf8(_) | Integer(_) | Float(_) | Long(_) | Double(_)) {
                // The library refuses this index, as it would the constant.
                return 0;
            }
            let is_it = |other| are_identical(constant, other);
            // Most agents leave the old constants where they were.
            if is_it(original.pool().get(index)) {
                return index;
            }
            let known = original.pool().constants().chain(appended.iter().copied()).position(is_it);
            let merged = u16::try_from(known.unwrap_or(original.pool().len() + appended.len()));
            appended.extend((known.is_none() && merged.is_ok()).then_some(constant));
            fits &= merged.is_ok();
            merged.unwrap_or(0)
        });
        fits.then_some(renumbered.into())
    }
}

fn are_identical(first: Constant, second: Constant) -> bool {
    match (first, second) {
        (Float(first), Float(second)) => first.to_bits() == second.to_bits(),
        (Double(first), Double(second)) => first.to_bits() == second.to_bits(),
        _ => first == second,
    }
}

impl Method {
    /// This method as the latest version of its class declares it.
    pub fn latest(&'static self) -> &'static Method {
        let version = Some(self.holder.latest()).filter(|&latest| latest != self.holder);
        version.and_then(|version| version.declared_method(self.name, self.descriptor.descriptor())).unwrap_or(self)
    }
}

impl Field {
    /// This declared field as the latest version of its class has it.
    pub fn latest(&self) -> &'static Field {
        &self.holder.latest().fields()[usize::from(self.index)]
    }
}
