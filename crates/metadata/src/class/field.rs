//! A field of a loaded class.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use classfile::bytecode::Instruction;
use classfile::{BasicType, FieldFlags, FieldType, Utf8, names};
use rustc_hash::FxHashSet;
use vmdata::LowAddress;

use super::{Annotations, Class, Flat, Method, NotFlat, identified_by_address};

pub struct Field {
    pub(super) holder: &'static Class,
    pub(super) name: Utf8<'static>,
    pub(super) descriptor: FieldType<'static>,
    pub flags: FieldFlags,
    pub annotations: Annotations,
    /// Its position in [`Class::all_fields`].
    pub index: u16,
    /// The offset from the start of an instance or, for a static field, of the holder's mirror. A short instance may have
    /// the field [earlier](Self::displacement). The cells of a flat field may lie apart, and one stands for them here.
    pub offset: u32,
    pub(super) flat: Result<&'static Flat<'static>, NotFlat>,
    /// One more than the answer of [`Self::is_written_late`], or zero until that is known.
    pub(super) written_late: AtomicU8,
}

identified_by_address!(Field);

impl Field {
    /// # Safety
    /// `address` is that of a field whose class stays alive while the result is used.
    pub unsafe fn at<'a>(address: LowAddress) -> &'a Self {
        // SAFETY: the caller's promise.
        unsafe { &*address.as_ptr() }
    }

    pub fn address(&self) -> LowAddress {
        LowAddress::of(self)
    }

    #[inline]
    pub fn holder(&self) -> &Class {
        self.holder
    }

    #[inline]
    pub fn name(&self) -> Utf8<'_> {
        self.name
    }

    #[inline]
    pub fn descriptor(&self) -> FieldType<'_> {
        self.descriptor
    }

    #[inline]
    pub fn flat(&self) -> Result<&Flat<'_>, NotFlat> {
        self.flat
    }

    #[inline]
    pub fn basic_type(&self) -> BasicType {
        self.descriptor.basic_type()
    }

    pub fn is_final(&self) -> bool {
        self.flags.contains(FieldFlags::FINAL)
    }

    #[inline]
    pub fn is_volatile(&self) -> bool {
        self.flags.contains(FieldFlags::VOLATILE)
    }

    pub fn is_strict(&self) -> bool {
        self.flags.contains(FieldFlags::STRICT_INIT)
    }

    pub fn is_null_restricted(&self) -> bool {
        self.annotations.contains(Annotations::NULL_RESTRICTED) && self.basic_type().is_reference()
    }

    /// Whether the field is final, and reflection refuses to write it too.
    pub fn is_trusted_final(&self) -> bool {
        self.is_final()
            && (self.flags.is_static() || self.is_strict() || self.holder.is_hidden || self.holder.is_record())
    }

    /// Whether a method of its class other than the initializer has a `putstatic` with its name. Before Java 9, that may
    /// write a final field. One scan answers for all fields of the class.
    pub fn is_written_late(&self) -> bool {
        if self.written_late.load(Relaxed) == 0 {
            let methods = self.holder.methods().iter().filter(|method| method.name() != names::CLASS_INITIALIZER);
            let instructions = methods.filter_map(Method::code).flat_map(|code| code.instructions());
            let written = |(_, instruction)| match instruction {
                Instruction::PutStatic(index) => Some(self.holder.member_ref(index).name),
                _ => None,
            };
            let written: FxHashSet<_> = instructions.filter_map(written).collect();
            for field in self.holder.all_fields() {
                field.written_late.store(1 + u8::from(written.contains(&field.name)), Relaxed);
            }
        }
        self.written_late.load(Relaxed) != 1
    }

    /// Its entry in the class file. An injected field has none.
    pub fn info(&self) -> Option<&classfile::Field<'_>> {
        self.holder.file()?.fields.get(usize::from(self.index))
    }
}

impl std::fmt::Display for Field {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}.{}", self.holder, self.name)
    }
}
