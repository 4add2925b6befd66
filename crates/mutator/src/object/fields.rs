//! Reading and writing the header and fields of an object through its handle.
//!
//! The safe accessors check that the object has the field, with that type. Nothing here can collect, so an address is
//! good for the length of one access.

use std::sync::atomic::{AtomicU64, Ordering};

use classfile::BasicType;
use easy_ext::ext;
use layout::{LockState, MarkWord};
use metadata::known::KnownClass;
use metadata::{Class, Field, known};

use super::{Argument, Object, Value};
use crate::{barriers, model, ordering};

/// A Rust type with the representation of a Java primitive. A `boolean` is a `u8`, as it may hold any byte.
pub trait Primitive: Copy + Default + sealed::AnyBitsAreValid + 'static {
    const TYPE: BasicType;
}

mod sealed {
    pub trait AnyBitsAreValid {}
}

macro_rules! primitives {
    ($($rust:ty = $java:ident),*) => {$(
        impl sealed::AnyBitsAreValid for $rust {}
        impl Primitive for $rust {
            const TYPE: BasicType = BasicType::$java;
        }
    )*};
}

primitives!(u8 = Boolean, i8 = Byte, u16 = Char, i16 = Short, i32 = Int, i64 = Long, f32 = Float, f64 = Double);

impl Object {
    #[inline]
    pub fn class(&self) -> &Class {
        // SAFETY: a handle holds an object, which keeps its class alive. Every `ClassHead` is the start of a `Class`.
        unsafe { Class::at(heap::class_decoding::class_of(self.current()).address) }
    }

    #[inline]
    pub(crate) fn with_mark<R>(&self, use_mark: impl FnOnce(&AtomicU64) -> R) -> R {
        // SAFETY: a handle holds an object, and the closures here only operate on the word.
        use_mark(unsafe { self.current().mark_cell() })
    }

    #[inline]
    pub fn mark(&self) -> MarkWord {
        MarkWord(self.with_mark(|mark| mark.load(Ordering::Relaxed)))
    }

    #[inline]
    pub fn is_value(&self) -> bool {
        self.mark().is_value()
    }

    /// Changes the lock bits from `from` to `to`, and says whether they were `from`.
    pub fn change_lock_state(&self, from: LockState, to: LockState) -> bool {
        let change = |mark| (MarkWord(mark).lock_state() == from).then(|| MarkWord(mark).with_lock_state(to).0);
        self.with_mark(|mark| mark.fetch_update(Ordering::SeqCst, Ordering::Relaxed, change)).is_ok()
    }

    /// The object's size in bytes.
    pub fn size(&self) -> usize {
        // SAFETY: a handle holds an object, of its own class.
        unsafe { self.current().size(self.current().class(model()), model()) }
    }

    /// The offset of a field that this object has. A static field belongs to its class's mirror.
    #[inline(always)]
    fn offset_of(&self, field: &Field, ty: BasicType) -> usize {
        #[cold]
        fn refuse(class: &Class, field: &Field, ty: BasicType) -> ! {
            panic!("a {class} has no plain {ty:?} field {field}")
        }
        let has_field = if field.flags.is_static() {
            // SAFETY: the word is only read.
            self.current().0 == unsafe { field.holder().mirror_slot().word() }.load(Ordering::Relaxed)
        } else {
            self.class().is_subtype_of(field.holder())
        };
        let is_plain = field.basic_type() == ty && field.flat().is_err();
        if has_field && is_plain { self.actual_offset(field.offset as usize) } else { refuse(self.class(), field, ty) }
    }

    #[inline]
    pub fn get<T: Primitive>(&self, field: &Field) -> T {
        let offset = self.offset_of(field, T::TYPE);
        // SAFETY: the object has a field of this type there.
        ordering::load(field.is_volatile(), || unsafe { self.current().field::<T>(offset).read_volatile() })
    }

    #[inline]
    pub fn set<T: Primitive>(&self, field: &Field, value: T) {
        let offset = self.offset_of(field, T::TYPE);
        // SAFETY: the object has a field of this type there.
        ordering::store(field.is_volatile(), || unsafe { self.current().field::<T>(offset).write_volatile(value) });
    }

    /// Says whether the field held `expected`.
    pub fn compare_and_set_int(&self, field: &Field, expected: i32, new: i32) -> bool {
        let offset = self.offset_of(field, BasicType::Int);
        // SAFETY: the object has an `int` there.
        let atomic = unsafe { std::sync::atomic::AtomicI32::from_ptr(self.current().field(offset)) };
        ordering::exchange(|| atomic.compare_exchange(expected, new, Ordering::SeqCst, Ordering::SeqCst).is_ok())
    }

    pub fn boolean(&self, field: &Field) -> bool {
        self.get::<u8>(field) != 0
    }

    pub fn set_boolean(&self, field: &Field, value: bool) {
        self.set(field, u8::from(value));
    }

    #[inline]
    pub fn reference(&self, field: &Field) -> Option<Object> {
        let offset = self.offset_of(field, BasicType::Reference);
        // SAFETY: the object has a reference there.
        ordering::load(field.is_volatile(), || unsafe { self.reference_at(offset) })
    }

    /// `Reference.get`.
    pub fn referent(&self) -> Option<Object> {
        self.reference(&known::reference::REFERENT)
    }

    /// The value's class is not checked against the field's type. That is up to the caller, as in JNI.
    #[inline]
    pub fn set_reference(&self, field: &Field, value: Option<&Object>) {
        let offset = self.offset_of(field, BasicType::Reference);
        // SAFETY: the object has a reference there.
        ordering::store(field.is_volatile(), || unsafe { self.set_reference_at(offset, value) });
    }

    /// A field of any type that is not flat.
    pub fn read(&self, field: &Field) -> Value {
        let offset = self.offset_of(field, field.basic_type());
        // SAFETY: the object has a field of this type there.
        ordering::load(field.is_volatile(), || unsafe { self.read_at(offset, field.basic_type()) })
    }

    pub fn write(&self, field: &Field, value: Argument) {
        let offset = self.offset_of(field, field.basic_type());
        // SAFETY: the object has a field of this type there.
        ordering::store(field.is_volatile(), || unsafe { self.write_at(offset, field.basic_type(), value) });
    }

    /// The bits of a primitive field.
    pub fn primitive_bits(&self, field: &Field) -> u64 {
        self.read(field).primitive_bits()
    }

    /// # Safety
    /// The object has a field or element of type `ty` at `offset`.
    pub unsafe fn read_at(&self, offset: usize, ty: BasicType) -> Value {
        let raw = self.current();
        // SAFETY: the caller's promise.
        unsafe {
            match ty {
                BasicType::Boolean => Value::Int(raw.field::<u8>(offset).read_volatile().into()),
                BasicType::Byte => Value::Int(raw.field::<i8>(offset).read_volatile().into()),
                BasicType::Char => Value::Int(raw.field::<u16>(offset).read_volatile().into()),
                BasicType::Short => Value::Int(raw.field::<i16>(offset).read_volatile().into()),
                BasicType::Int => Value::Int(raw.field::<i32>(offset).read_volatile()),
                BasicType::Long => Value::Long(raw.field::<i64>(offset).read_volatile()),
                BasicType::Float => Value::Float(raw.field::<f32>(offset).read_volatile()),
                BasicType::Double => Value::Double(raw.field::<f64>(offset).read_volatile()),
                BasicType::Reference => Value::Reference(self.reference_at(offset)),
                BasicType::Void => Value::Void,
            }
        }
    }

    /// # Safety
    /// As for [`Self::read_at`].
    pub unsafe fn write_at(&self, offset: usize, ty: BasicType, value: Argument) {
        assert_eq!(value.basic_type(), ty.stack_type());
        let (raw, bits) = (self.current(), value.current_bits());
        // SAFETY: the caller's promise.
        unsafe {
            match (value, ty) {
                (Value::Reference(object), _) => self.set_reference_at(offset, object),
                (_, BasicType::Boolean) => raw.field::<u8>(offset).write_volatile(bits as u8 & 1),
                (_, BasicType::Byte) => raw.field::<u8>(offset).write_volatile(bits as u8),
                (_, BasicType::Char | BasicType::Short) => raw.field::<u16>(offset).write_volatile(bits as u16),
                (_, BasicType::Int | BasicType::Float) => raw.field::<u32>(offset).write_volatile(bits as u32),
                _ => raw.field::<u64>(offset).write_volatile(bits),
            }
        }
    }

    /// # Safety
    /// The object has a reference at `offset`.
    #[inline]
    pub unsafe fn reference_at(&self, offset: usize) -> Option<Object> {
        // SAFETY: the caller's promise, and a reference slot holds an object or null.
        unsafe { self.another(barriers::load(self.current().slot(offset))) }
    }

    /// # Safety
    /// As for [`Self::reference_at`].
    #[inline]
    pub unsafe fn set_reference_at(&self, offset: usize, value: Option<&Object>) {
        let slot = self.current().slot(offset);
        ordering::publish();
        // SAFETY: the caller's promise.
        unsafe { barriers::store(slot, Self::current_or_null(value)) };
    }
}

/// Testing an object against a known class.
#[ext(Instances)]
pub impl KnownClass {
    fn is_instance(&self, object: &Object) -> bool {
        self.if_loaded().is_some_and(|class| object.class().is_subtype_of(class))
    }
}
