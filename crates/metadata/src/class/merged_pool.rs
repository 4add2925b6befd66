//! The constant pool that reflection sees for a class with [versions](super::versions).
//!
//! The library parses annotations lazily, against one constant pool for each class, and may hold the bytes of any
//! version, even of one that has been freed. So, as on HotSpot, the pools are merged: the original's indexes stay, and
//! the constants of later annotations are copied and appended, each once.

use std::borrow::Cow;

use classfile::{AnnotationFormat, Constant, Utf8};
use locks::{Mutex, rank};
use rustc_hash::FxHashMap;

use super::Class;
use crate::id::extend;

/// A constant that an annotation can name. Floating-point numbers compare by their bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Literal<'a> {
    Text(Utf8<'a>),
    Integer(i32),
    Long(i64),
    Float(u32),
    Double(u64),
}

impl<'a> Literal<'a> {
    fn of(constant: Constant<'a>) -> Option<Self> {
        Some(match constant {
            Constant::Utf8(text) => Self::Text(text),
            Constant::Integer(number) => Self::Integer(number),
            Constant::Long(number) => Self::Long(number),
            Constant::Float(number) => Self::Float(number.to_bits()),
            Constant::Double(number) => Self::Double(number.to_bits()),
            _ => return None,
        })
    }
}

#[derive(Default)]
pub(super) struct MergedPool(Mutex<rank::LoaderData, Contents>);

#[derive(Default)]
struct Contents {
    appended: Vec<Constant<'static>>,
    /// Of the whole pool. Empty until a constant is first looked for.
    indexes: FxHashMap<Literal<'static>, u16>,
}

impl Contents {
    /// The index of a constant, which is appended if it is new. `None` if the pool is full.
    fn index_of(&mut self, original: &'static Class, constant: Constant, literal: Literal) -> Option<u16> {
        let pool = original.pool();
        if self.indexes.is_empty() {
            self.indexes.extend(pool.constants().zip(0..=u16::MAX).filter_map(|(it, at)| Some((Literal::of(it)?, at))));
        }
        let known: &FxHashMap<Literal, u16> = &self.indexes;
        if let Some(&index) = known.get(&literal) {
            return Some(index);
        }
        let index = u16::try_from(pool.len() + self.appended.len()).ok()?;
        let copy = match constant {
            Constant::Utf8(text) => Constant::Utf8(Utf8(original.arena().copy_bytes(text.0))),
            Constant::Integer(number) => Constant::Integer(number),
            Constant::Long(number) => Constant::Long(number),
            Constant::Float(number) => Constant::Float(number),
            Constant::Double(number) => Constant::Double(number),
            _ => unreachable!("the constant is a literal"),
        };
        self.appended.push(copy);
        self.indexes.insert(Literal::of(copy)?, index);
        Some(index)
    }
}

impl Class {
    /// The number of entries in the merged pool.
    pub fn merged_pool_size(&self) -> usize {
        self.pool().len() + self.versions.get().map_or(0, |versions| versions.merged_pool.0.lock().appended.len())
    }

    pub fn merged_constant(&self, index: u16) -> Constant<'_> {
        let Some((position, versions)) = usize::from(index).checked_sub(self.pool().len()).zip(self.versions.get())
        else {
            return self.pool().get(index);
        };
        versions.merged_pool.0.lock().appended.get(position).copied().unwrap_or(Constant::Unusable)
    }

    /// Renumbers annotations of this version's class file to the indexes of the merged pool. `None` if that pool is
    /// full.
    pub fn merged_annotations<'a>(&self, format: AnnotationFormat, body: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        // SAFETY: the original holds the merged pool.
        let original = unsafe { extend(self.original()) };
        let Some(versions) = original.versions.get().filter(|_| self.is_version()) else { return Some(body.into()) };
        let (contents, mut fits) = (&mut versions.merged_pool.0.lock(), true);
        let renumbered = format.renumber(body, |index| {
            let constant = self.pool().get(index);
            // The library rejects index zero, as it would reject a constant of another kind.
            let Some(literal) = Literal::of(constant) else { return 0 };
            // Most agents leave the old constants where they were.
            if Literal::of(original.pool().get(index)) == Some(literal) {
                return index;
            }
            let merged = contents.index_of(original, constant, literal);
            fits &= merged.is_some();
            merged.unwrap_or(0)
        });
        fits.then_some(renumbered.into())
    }
}
