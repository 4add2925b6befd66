//! The later versions of a class that an agent has redefined.
//!
//! A *version* is a class that no loader lists, that has no instances and that shares the original's mirror. Reflection
//! sees the latest. The library parses annotations lazily, against one constant pool for each class, and may hold the
//! bytes of any version. So, as on HotSpot, the pools are merged: the original's indexes stay, and later constants are
//! appended.

use std::borrow::Cow;
use std::sync::atomic::Ordering::Relaxed;

use classfile::AnnotationFormat;
use classfile::Constant::{self, Double, Float, Integer, Long, Utf8};
use locks::Mutex;

use super::{Class, Field, Method, MethodKind};
use crate::id::extend;

pub(super) struct Versions {
    latest: &'static Class,
    appended: Vec<Constant<'static>>,
}

impl Class {
    /// This class or, for a version, the class that it redefines.
    pub fn original(&self) -> &Class {
        self.original.get().copied().unwrap_or(self)
    }

    #[inline]
    pub(super) fn is_version(&self) -> bool {
        self.original.get().is_some()
    }

    /// Makes this class a version of `original`. This class is new and has the same loader data, and the nest host of
    /// `original` is known.
    pub fn become_version_of(&self, original: &Class) {
        assert!(self.loader_data == original.loader_data);
        // SAFETY: the two are unloaded together.
        let original = unsafe { extend(original) };
        self.original.get_or_init(|| original);
        self.nest_host.get_or_init(|| original.nest_host.get().expect("the nest host is known"));
        self.value_shape.get_or_init(|| original.value_shape());
        self.signature_values.get_or_init(|| original.signature_values.get().copied().unwrap_or_default());
    }

    /// This class, or the last version that it was given.
    pub fn latest(&self) -> &Class {
        self.versions.get().map_or(self, |versions| versions.lock().latest)
    }

    /// Makes this version the one that reflection sees.
    pub fn become_latest(&self) {
        // SAFETY: a version is unloaded with its original.
        let latest = unsafe { extend(self) };
        self.original()
            .versions
            .get_or_init(|| Box::new(Mutex::new(Versions { latest, appended: Vec::new() })))
            .lock()
            .latest = latest;
    }

    /// The number of entries in the merged pool.
    pub fn merged_pool_size(&self) -> usize {
        self.pool().len() + self.versions.get().map_or(0, |versions| versions.lock().appended.len())
    }

    pub fn merged_constant(&self, index: u16) -> Constant<'_> {
        match usize::from(index).checked_sub(self.pool().len()).zip(self.versions.get()) {
            Some((position, versions)) => versions.lock().appended.get(position).copied().unwrap_or(Constant::Unusable),
            None => self.pool().get(index),
        }
    }

    /// Renumbers annotations of this version's class file to the indexes of the merged pool. `None` if that pool is
    /// full.
    pub fn merged_annotations<'a>(&self, format: AnnotationFormat, body: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        // SAFETY: the original holds the merged pool.
        let original = unsafe { extend(self.original()) };
        let Some(versions) = original.versions.get().filter(|_| original != self) else { return Some(body.into()) };
        let (appended, mut fits) = (&mut versions.lock().appended, true);
        let renumbered = format.renumber(body, |index| {
            // SAFETY: a version is unloaded with its original.
            let constant = unsafe { extend(self) }.pool().get(index);
            if !matches!(constant, Utf8(_) | Integer(_) | Float(_) | Long(_) | Double(_)) {
                // The library rejects index zero, as it would reject a constant of this kind.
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
    /// Whether calls of this method run the code of a later version.
    pub fn is_replaced(&self) -> bool {
        matches!(self.kind, MethodKind::Declared(_)) && self.head.bridge_target.load(Relaxed) != 0
    }

    /// This method as the latest version of its class declares it.
    pub fn latest(&self) -> &Method {
        let version = Some(self.holder.latest()).filter(|&latest| latest != self.holder);
        version.and_then(|version| version.declared_method(self.name, self.descriptor.descriptor())).unwrap_or(self)
    }
}

impl Field {
    /// This declared field as the latest version of its class has it.
    pub fn latest(&self) -> &Field {
        &self.holder.latest().fields()[usize::from(self.index)]
    }
}
