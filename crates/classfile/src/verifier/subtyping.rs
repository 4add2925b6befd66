//! Assignability between verification types, and the check of protected access (JVMS 4.10.1.2, 4.10.1.8).

use super::error::{Fault, Rejection};
use super::types::{ClassId, Element, ObjectType, Type};
use super::{Checked, ClassVerifier, Hierarchy};
use crate::MemberRef;
use std::iter::successors;

impl<H: Hierarchy> ClassVerifier<'_, H> {
    #[inline]
    pub(super) fn is_assignable(&mut self, from: Type, to: Type) -> Checked<bool, H> {
        match (from, to) {
            _ if from == to => Ok(true),
            (_, Type::Top) | (Type::Null, Type::Object(_)) => Ok(true),
            (Type::Object(from), Type::Object(to)) => self.is_object_assignable(from, to),
            _ => Ok(false),
        }
    }

    /// Any class is assignable to any interface: `invokeinterface` and `aastore` check at run time.
    fn is_object_assignable(&mut self, from: ObjectType, to: ObjectType) -> Checked<bool, H> {
        let Element::Class(target) = to.element else { return Ok(false) };
        let source = match from.element {
            _ if from.dimensions > to.dimensions => None,
            Element::Class(source) if from.dimensions == to.dimensions => Some(source),
            _ => return Ok(false),
        };
        if target == ClassId::OBJECT {
            return Ok(true);
        }
        let class = self.load(target)?;
        let Some(source) = source else { return Ok(matches!(target, ClassId::CLONEABLE | ClassId::SERIALIZABLE)) };
        if self.hierarchy.is_interface(class) {
            return Ok(true);
        }
        Ok(self.hierarchy.is_subclass(self.load(source)?, class))
    }

    pub(super) fn is_interface(&mut self, named: Type) -> Checked<bool, H> {
        let Some(id) = named.as_class().filter(|&id| id != ClassId::OBJECT) else { return Ok(false) };
        Ok(self.hierarchy.is_interface(self.load(id)?))
    }

    fn load(&mut self, id: ClassId) -> Checked<H::Class, H> {
        if let Some(&class) = self.loaded.get(&id) {
            return Ok(class);
        }
        let class = self.hierarchy.load(self.types.name(id)).map_err(Fault::Loading)?;
        self.loaded.insert(id, class);
        Ok(class)
    }

    /// Refuses with `summary` unless `from`, which lies at `place`, is assignable to `to`.
    #[inline]
    pub(super) fn assign(&mut self, from: Type, to: Type, place: Place, summary: &str) -> Checked<(), H> {
        if self.is_assignable(from, to)? {
            return Ok(());
        }
        Err(self.mismatch(from, &self.types.describe(to), place, summary).into())
    }

    #[cold]
    pub(super) fn mismatch(&self, found: Type, expected: &str, place: Place, summary: &str) -> Rejection {
        let place = match place {
            Place::Local(index) => format!(" (current frame, locals[{index}])"),
            Place::Stack(index) => format!(" (current frame, stack[{index}])"),
            Place::Elsewhere => String::new(),
        };
        let found = self.types.describe(found);
        Rejection::new(summary).because(format_args!("Type {found}{place} is not assignable to {expected}"))
    }

    /// A protected member that a superclass in another package declares may be used only on this class's own kind.
    /// `named` is the class in the reference.
    pub(super) fn may_access(&mut self, member: &MemberRef, named: Type, object: Type) -> Checked<bool, H> {
        let (hierarchy, current) = (self.hierarchy, self.hierarchy.current());
        let Some(named) = named.as_class().filter(|_| object != self.types.current) else { return Ok(true) };
        let mut superclasses = successors(hierarchy.superclass(current), |&class| hierarchy.superclass(class));
        if !superclasses.any(|class| hierarchy.name(class) == member.class) {
            return Ok(true);
        }
        let class = self.load(named)?;
        if !hierarchy.is_subclass(current, class) || !hierarchy.is_protected_elsewhere(class, member) {
            return Ok(true);
        }
        // Arrays make `clone` public.
        if named == ClassId::OBJECT && object.dimensions() > 0 && member.name == "clone" {
            return Ok(true);
        }
        // `Object` must not pass for an interface here, or any interface could call `finalize` on anything.
        Ok(object != Type::OBJECT && self.is_assignable(object, self.types.current)?)
    }
}

/// Where a type was found, for messages.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Local(usize),
    Stack(usize),
    Elsewhere,
}
