//! Access flags, and which combinations are legal (JVMS 4.1, 4.5, 4.6).
//!
//! Flags are normalised as they are read, so their users need not look at the file's version.

use crate::Version;
use bitflags::bitflags;

bitflags! {
    /// The flags of a class or of an `InnerClasses` entry.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    #[repr(transparent)]
    pub struct ClassFlags: u16 {
        const PUBLIC = 0x0001;
        const PRIVATE = 0x0002;
        const PROTECTED = 0x0004;
        const STATIC = 0x0008;
        const FINAL = 0x0010;
        /// Set for every class but interfaces and value classes, whatever the file's version.
        const IDENTITY = 0x0020;
        const INTERFACE = 0x0200;
        const ABSTRACT = 0x0400;
        const SYNTHETIC = 0x1000;
        const ANNOTATION = 0x2000;
        const ENUM = 0x4000;
        const MODULE = 0x8000;
    }

    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    #[repr(transparent)]
    pub struct FieldFlags: u16 {
        const PUBLIC = 0x0001;
        const PRIVATE = 0x0002;
        const PROTECTED = 0x0004;
        const STATIC = 0x0008;
        const FINAL = 0x0010;
        const VOLATILE = 0x0040;
        const TRANSIENT = 0x0080;
        /// Only ever set in files that may hold value classes.
        const STRICT_INIT = 0x0800;
        const SYNTHETIC = 0x1000;
        const ENUM = 0x4000;
    }

    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    #[repr(transparent)]
    pub struct MethodFlags: u16 {
        const PUBLIC = 0x0001;
        const PRIVATE = 0x0002;
        const PROTECTED = 0x0004;
        const STATIC = 0x0008;
        const FINAL = 0x0010;
        const SYNCHRONIZED = 0x0020;
        const BRIDGE = 0x0040;
        const VARARGS = 0x0080;
        const NATIVE = 0x0100;
        const ABSTRACT = 0x0400;
        const STRICT = 0x0800;
        const SYNTHETIC = 0x1000;
    }
}

/// Whether at most one of public, private and protected is set.
fn has_one_visibility(bits: u16) -> bool {
    (bits & (MethodFlags::PUBLIC | MethodFlags::PRIVATE | MethodFlags::PROTECTED).bits()).count_ones() <= 1
}

impl ClassFlags {
    pub const fn is_interface(self) -> bool {
        self.contains(Self::INTERFACE)
    }

    /// Whether this is a value class, concrete or abstract.
    pub const fn is_value_class(self) -> bool {
        !self.intersects(Self::INTERFACE.union(Self::IDENTITY))
    }

    pub(crate) fn normalize(bits: u16, version: Version) -> Self {
        let mut flags = Self::from_bits_truncate(bits);
        if !version.since_java(9) {
            flags -= Self::MODULE;
        }
        if flags.is_interface() && !version.since_java(6) {
            flags |= Self::ABSTRACT;
        }
        if !version.has_value_classes() {
            flags.set(Self::IDENTITY, !flags.is_interface());
        }
        flags
    }

    pub(crate) fn are_legal(bits: u16, version: Version) -> bool {
        let flags = Self::normalize(bits, version);
        let as_written = Self::from_bits_truncate(bits);
        let legal_for_kind = if flags.is_interface() {
            flags.contains(Self::ABSTRACT)
                && !(version.since_java(5) && as_written.intersects(Self::IDENTITY | Self::ENUM))
        } else {
            !(version.since_java(5) && flags.contains(Self::ANNOTATION))
                && flags.intersects(Self::IDENTITY | Self::FINAL | Self::ABSTRACT)
        };
        legal_for_kind && !flags.contains(Self::ABSTRACT | Self::FINAL) && !flags.contains(Self::MODULE)
    }
}

impl FieldFlags {
    pub const fn is_static(self) -> bool {
        self.contains(Self::STATIC)
    }

    pub(crate) fn normalize(bits: u16, version: Version) -> Self {
        let flags = Self::from_bits_truncate(bits);
        if version.has_value_classes() { flags } else { flags - Self::STRICT_INIT }
    }

    pub(crate) fn are_legal(self, holder: ClassFlags, version: Version) -> bool {
        let legal_for_holder = if holder.is_interface() {
            self.contains(Self::PUBLIC | Self::STATIC | Self::FINAL)
                && !self.contains(Self::TRANSIENT)
                && !(version.since_java(5) && self.contains(Self::ENUM))
        } else {
            !holder.is_value_class() || self.is_static() || self.contains(Self::FINAL | Self::STRICT_INIT)
        };
        legal_for_holder && has_one_visibility(self.bits()) && !self.contains(Self::FINAL | Self::VOLATILE)
    }
}

impl MethodFlags {
    pub const fn is_static(self) -> bool {
        self.contains(Self::STATIC)
    }

    pub(crate) fn are_legal(self, is_constructor: bool, holder: ClassFlags, version: Version) -> bool {
        let mut forbidden = Self::empty();
        if self.contains(Self::ABSTRACT) {
            forbidden |= Self::FINAL | Self::NATIVE | Self::STATIC;
            if version.since_java(5) {
                forbidden |= Self::PRIVATE | Self::SYNCHRONIZED;
                forbidden.set(Self::STRICT, !version.since_java(17));
            } else if !holder.is_interface() {
                forbidden |= Self::PRIVATE;
            }
        }
        if is_constructor {
            forbidden |= Self::STATIC | Self::FINAL | Self::SYNCHRONIZED | Self::NATIVE | Self::ABSTRACT;
            forbidden.set(Self::BRIDGE, version.since_java(5));
        }
        if holder.is_value_class() && !self.is_static() {
            forbidden |= Self::SYNCHRONIZED;
        }
        let legal_for_holder = if !holder.is_interface() {
            has_one_visibility(self.bits())
        } else if version.since_java(8) {
            forbidden |= Self::PROTECTED | Self::FINAL | Self::NATIVE | Self::SYNCHRONIZED;
            self.contains(Self::PUBLIC) != self.contains(Self::PRIVATE)
        } else {
            self.contains(Self::PUBLIC | Self::ABSTRACT) && (!version.since_java(5) || has_one_visibility(self.bits()))
        };
        legal_for_holder && !self.intersects(forbidden)
    }
}
