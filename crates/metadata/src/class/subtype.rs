//! Subtyping, by the same display and selector table that generated code uses.

use vmdata::ClassHead;

use super::Class;

impl Class {
    /// Whether a value of this class can be assigned to a variable of the other.
    ///
    /// A [later version](super::versions), which is the holder of its methods' frames, stands for its original.
    #[inline]
    pub fn is_subtype_of(&self, other: &Class) -> bool {
        self.has_supertype(other)
            || (self.is_version() || other.is_version()) && self.original().has_supertype(other.original())
    }

    #[inline]
    fn has_supertype(&self, other: &Class) -> bool {
        let offset = other.head.display_offset;
        if offset == ClassHead::NOT_IN_DISPLAY {
            return self == other || self.is_secondary_subtype_of(other);
        }
        let depth = (offset - ClassHead::display_offset_at(0)) as usize / size_of::<vmdata::LowAddress>();
        self.head.supers[depth] == other.address()
    }

    fn is_secondary_subtype_of(&self, other: &Class) -> bool {
        match (self.component(), other.component()) {
            _ if other.storage.array.is_special() => false,
            (Some(component), Some(wanted)) => component.is_subtype_of(wanted),
            _ if other.is_interface() => self.all_interfaces.contains(&other),
            _ => self.ancestry().any(|ancestor| ancestor == other),
        }
    }

    /// Answers a miss of generated code, and caches the answer for it.
    pub fn remember_subtype(&self, other: &Class) -> bool {
        self.remember(other.head.selector, || self.is_subtype_of(other).into()) != 0
    }
}
