//! A Java value of any type, in Rust.

use classfile::BasicType;
use heap::RawObject;

use super::Object;
use crate::thread::Thread;

/// Types narrower than `int` are `Int`, as on the operand stack.
#[derive(Clone, Copy)]
pub enum Value<R = Object> {
    Void,
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Reference(Option<R>),
}

/// A value that borrows its object.
pub type Argument<'a> = Value<&'a Object>;

/// A slice of [`Argument`]s from primitives, `&Object`s and `Option<&Object>`s.
#[macro_export]
macro_rules! arguments {
    ($($argument:expr),* $(,)?) => { &[$($crate::Argument::from($argument)),*] };
}

impl<R> Value<R> {
    pub fn basic_type(&self) -> BasicType {
        match self {
            Self::Void => BasicType::Void,
            Self::Int(_) => BasicType::Int,
            Self::Long(_) => BasicType::Long,
            Self::Float(_) => BasicType::Float,
            Self::Double(_) => BasicType::Double,
            Self::Reference(_) => BasicType::Reference,
        }
    }

    /// The primitive of type `ty` that the low bits of a word hold.
    ///
    /// # Panics
    /// For `Reference`.
    #[inline]
    pub fn from_primitive_bits(ty: BasicType, bits: u64) -> Self {
        match ty {
            BasicType::Void => Self::Void,
            BasicType::Boolean => Self::Int((bits as u8 != 0).into()),
            BasicType::Byte => Self::Int((bits as i8).into()),
            BasicType::Char => Self::Int((bits as u16).into()),
            BasicType::Short => Self::Int((bits as i16).into()),
            BasicType::Int => Self::Int(bits as i32),
            BasicType::Long => Self::Long(bits as i64),
            BasicType::Float => Self::Float(f32::from_bits(bits as u32)),
            BasicType::Double => Self::Double(f64::from_bits(bits)),
            BasicType::Reference => panic!("a reference is no primitive"),
        }
    }

    /// The word that a slot or register would hold.
    ///
    /// # Panics
    /// For a reference.
    #[inline]
    pub fn primitive_bits(&self) -> u64 {
        match *self {
            Self::Void => 0,
            Self::Int(value) => i64::from(value) as u64,
            Self::Long(value) => value as u64,
            Self::Float(value) => value.to_bits().into(),
            Self::Double(value) => value.to_bits(),
            Self::Reference(_) => panic!("a reference is no primitive"),
        }
    }
}

impl Value {
    /// # Safety
    /// For `Reference`, `bits` is null or the current address of an object.
    #[inline]
    pub unsafe fn from_bits(thread: &Thread, ty: BasicType, bits: u64) -> Self {
        match ty {
            // SAFETY: the caller's promise.
            BasicType::Reference => Self::Reference(unsafe { Object::from_raw(thread, RawObject(bits as usize)) }),
            _ => Self::from_primitive_bits(ty, bits),
        }
    }

    #[inline]
    pub fn borrow(&self) -> Argument<'_> {
        match self {
            Self::Void => Value::Void,
            Self::Int(value) => Value::Int(*value),
            Self::Long(value) => Value::Long(*value),
            Self::Float(value) => Value::Float(*value),
            Self::Double(value) => Value::Double(*value),
            Self::Reference(object) => Value::Reference(object.as_ref()),
        }
    }

    /// # Panics
    /// For a primitive.
    pub fn into_object(self) -> Option<Object> {
        let Self::Reference(object) = self else { panic!("a {:?} is no reference", self.basic_type()) };
        object
    }
}

impl Argument<'_> {
    /// The word to hand to generated code, with no safepoint in between.
    #[inline]
    pub fn bits(self, _scope: &Thread) -> u64 {
        self.current_bits()
    }

    #[inline]
    pub(super) fn current_bits(self) -> u64 {
        match self {
            Self::Reference(object) => Object::current_or_null(object).0 as u64,
            primitive => primitive.primitive_bits(),
        }
    }
}

macro_rules! from_primitives {
    ($($rust:ty => $variant:ident),*) => {$(
        impl<R> From<$rust> for Value<R> {
            fn from(value: $rust) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

from_primitives!(
    bool => Int, u8 => Int, i8 => Int, u16 => Int, i16 => Int, i32 => Int, i64 => Long, f32 => Float, f64 => Double
);

impl From<()> for Value {
    fn from((): ()) -> Self {
        Self::Void
    }
}

impl From<Object> for Value {
    fn from(object: Object) -> Self {
        Self::Reference(Some(object))
    }
}

impl<'a> From<&'a Object> for Argument<'a> {
    fn from(object: &'a Object) -> Self {
        Self::Reference(Some(object))
    }
}

impl<R> From<Option<R>> for Value<R> {
    fn from(object: Option<R>) -> Self {
        Self::Reference(object)
    }
}
