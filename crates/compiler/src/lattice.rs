//! The lattice of reference types, ordered by the class hierarchy.
//!
//! A [`RefType`] names at most one class, so a meet may forget one of two unrelated supertypes, and a join follows
//! superclasses only. Both err towards knowing less.

use crate::cache::Cache;
use crate::environment::{Class, Settings};
use crate::ir::RefType;

pub(crate) struct Lattice<'e> {
    cache: &'e Cache<'e>,
    settings: &'e Settings,
}

impl<'e> Lattice<'e> {
    pub fn new(cache: &'e Cache<'e>) -> Self {
        Lattice { cache, settings: cache.env.settings() }
    }

    /// The type of a reference that is declared to be of `class`.
    pub fn declared(&self, class: Option<Class>) -> RefType {
        RefType { class, exact: class.is_some_and(|class| self.cache.class(class).is_final), non_null: false }
    }

    /// The type of a reference that has both types. Of two unrelated classes it keeps `known`, unless that is an
    /// interface.
    pub fn meet(&self, known: RefType, news: RefType) -> RefType {
        let is_better = match (known.class, news.class) {
            (_, None) => false,
            (None, _) => true,
            (Some(old), Some(new)) => {
                !known.exact
                    && (news.exact
                        || self.cache.env.is_subtype(new, old)
                        || self.cache.class(old).is_interface && !self.cache.env.is_subtype(old, new))
            }
        };
        RefType { non_null: known.non_null || news.non_null, ..if is_better { news } else { known } }
    }

    /// The type of a reference that has one type or the other, as at a merge.
    pub fn join(&self, a: RefType, b: RefType) -> RefType {
        let class = a.class.zip(b.class).and_then(|(a, b)| {
            let mut ancestors = std::iter::successors(Some(a), |&class| self.cache.class(class).superclass);
            if self.cache.env.is_subtype(a, b) {
                Some(b)
            } else {
                ancestors.find(|&class| self.cache.env.is_subtype(b, class))
            }
        });
        RefType { class, exact: a.exact && b.exact && a.class == b.class, non_null: a.non_null && b.non_null }
    }

    pub fn may_be_value(&self, ty: RefType) -> bool {
        self.settings.has_values
            && match ty.class {
                Some(_) if ty.exact => self.value_class(ty).is_some(),
                Some(class) => self.cache.class(class).may_be_value,
                None => true,
            }
    }

    /// Whether an object of this type may be a flat or null-restricted array.
    pub fn may_be_special_array(&self, ty: RefType) -> bool {
        self.settings.has_values
            && ty.class.is_none_or(|class| match self.cache.class(class) {
                info if ty.exact => info.is_special_array(),
                info if info.element.is_some() => info.component.is_some_and(|it| self.cache.class(it).may_be_value),
                info => info.is_interface || class == self.settings.object_class,
            })
    }

    /// The concrete value class that a reference of this type has unless it is null.
    pub fn value_class(&self, ty: RefType) -> Option<Class> {
        ty.class.filter(|&class| self.settings.has_values && self.cache.class(class).value_fields.is_some())
    }
}
