//! Parameters and results between their C and Rust forms, and [`c_functions!`], which applies that to whole functions.

use std::ffi::{CStr, c_char};

use classfile::{BasicType, Utf8};
use runtime::{Class, Field, Method, Object, Result, Thread, Value};

use super::Env;

/// A `jobject`, as it is. It may be null.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Reference(pub usize);

impl Reference {
    pub const NULL: Self = Self(0);

    /// A reference that is good for as long as the handle lives.
    pub fn to(object: &Object) -> Self {
        Self(object.slot_address().expose_provenance())
    }

    /// # Safety
    /// The reference is null or has not been deleted.
    #[inline]
    pub unsafe fn get(self, thread: &Thread) -> Option<Object> {
        // SAFETY: the caller's promise.
        unsafe { Object::from_slot(thread, std::ptr::with_exposed_provenance(self.0)) }
    }
}

/// A parameter that a function has no use for, such as the class of a static native method.
pub type Unused = Raw<usize>;

/// A parameter or a result that needs no conversion.
pub struct Raw<T>(pub T);

/// C memory that the caller of a function has promised to be large enough for what the function does with it.
pub struct Buffer<T>(*mut T);

impl<T: Copy> Buffer<T> {
    /// Nothing is touched for a length of zero, so the pointer may then be null.
    pub fn slice(&mut self, length: usize) -> &mut [T] {
        // SAFETY: the promise under which the buffer was made.
        if length == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(self.0, length) } }
    }

    /// Stores through a pointer to one value, unless it is null.
    pub fn set(&mut self, value: T) {
        if !self.0.is_null() {
            self.slice(1)[0] = value;
        }
    }
}

/// A parameter of a function that C calls. Types that cannot be null throw `NullPointerException`.
pub trait FromJni: Sized {
    type Raw;

    /// # Safety
    /// `raw` is valid as JNI, or the JDK's contract with the VM, defines it, for as long as the result is used.
    unsafe fn from_jni(thread: &Thread, raw: Self::Raw) -> Result<Self>;
}

/// The result of a function that C calls.
pub trait IntoJni {
    type Raw;
    /// What the function answers when it throws.
    const FAILED: Self::Raw;

    fn into_jni(self, env: &Env) -> Self::Raw;
}

/// One of the types for which JNI has a family of functions.
pub trait JavaType: IntoJni + FromJni + Into<Value> {
    /// # Panics
    /// For a value of another type.
    fn from_value(value: Value) -> Self;
}

macro_rules! from_jni {
    ($($(<$generic:ident>)? for $ty:ty, |$thread:pat_param, $raw:ident: $raw_type:ty| $convert:expr;)*) => {$(
        impl$(<$generic>)? FromJni for $ty {
            type Raw = $raw_type;

            #[inline]
            #[allow(unused_unsafe, reason = "only some conversions follow a pointer")]
            unsafe fn from_jni($thread: &Thread, $raw: $raw_type) -> Result<Self> {
                // SAFETY: the caller's promise.
                unsafe { $convert }
            }
        }
    )*};
}

from_jni! {
    for (), |_, _nothing: ()| Ok(());
    for bool, |_, raw: u8| Ok(raw != 0);
    for Reference, |_, raw: Reference| Ok(raw);
    for Option<Object>, |thread, raw: Reference| Ok(raw.get(thread));
    for Object, |thread, raw: Reference| thread.non_null(raw.get(thread));
    for Option<&'static Class>, |thread, raw: Reference| Ok(raw.get(thread).map(|mirror| Class::of_mirror(&mirror)));
    for &'static Class, |thread, raw: Reference| thread.non_null(Option::from_jni(thread, raw)?);
    for &'static Method, |thread, raw: *const Method| thread.non_null(raw.as_ref());
    for &'static Field, |thread, raw: *const Field| thread.non_null(raw.as_ref());
    for Option<Utf8<'_>>, |_, raw: *const c_char| Ok((!raw.is_null()).then(|| Utf8(CStr::from_ptr(raw).to_bytes())));
    for Utf8<'_>, |thread, raw: *const c_char| thread.non_null(Option::from_jni(thread, raw)?);
    <T> for Raw<T>, |_, raw: T| Ok(Raw(raw));
    <T> for Buffer<T>, |_, raw: *mut T| Ok(Buffer(raw));
}

macro_rules! into_jni {
    ($($(<$generic:ident>)? for $ty:ty, |$value:pat_param, $env:pat_param| $convert:expr, $raw:ty = $failed:expr;)*) => {$(
        impl$(<$generic>)? IntoJni for $ty {
            type Raw = $raw;
            const FAILED: $raw = $failed;

            #[inline]
            fn into_jni(self, $env: &Env) -> $raw {
                let $value = self;
                $convert
            }
        }
    )*};
}

/// The `jint` that says whether a function succeeded: zero, or negative if it threw.
pub struct Status;

into_jni! {
    for (), |(), _| (), () = ();
    for Status, |Status, _| 0, i32 = -1;
    for bool, |value, _| value.into(), u8 = 0;
    for Raw<u64>, |Raw(bits), _| bits, u64 = 0;
    for Reference, |reference, _| reference, Reference = Reference::NULL;
    for Object, |object, env| env.new_local(object), Reference = Reference::NULL;
    for Option<Object>, |object, env| object.map_or(Reference::NULL, |it| env.new_local(it)), Reference = Reference::NULL;
    for &'static Class, |class, env| env.new_local(class.mirror(env.thread())), Reference = Reference::NULL;
    for Option<&'static Class>, |class, env| class.map_or(Reference::NULL, |it| it.into_jni(env)), Reference = Reference::NULL;
    for &'static Method, |method, _| method, *const Method = std::ptr::null();
    for &'static Field, |field, _| field, *const Field = std::ptr::null();
    <T> for *mut T, |pointer, _| pointer, *mut T = std::ptr::null_mut();
}

macro_rules! numbers {
    ($($ty:ty: $variant:ident,)*) => {$(
        from_jni! { for $ty, |_, raw: $ty| Ok(raw); }
        into_jni! { for $ty, |number, _| number, $ty = 0 as $ty; }

        impl JavaType for $ty {
            fn from_value(value: Value) -> Self {
                let Value::$variant(number) = value else { mismatch(value.basic_type()) };
                number as $ty
            }
        }
    )*};
}

numbers!(i8: Int, u16: Int, i16: Int, i32: Int, i64: Long, f32: Float, f64: Double,);

impl JavaType for bool {
    fn from_value(value: Value) -> Self {
        i32::from_value(value) != 0
    }
}

impl JavaType for Option<Object> {
    fn from_value(value: Value) -> Self {
        // Libraries call `void` methods through `CallObjectMethod`, and drop the answer.
        if matches!(value, Value::Void) { None } else { value.into_object() }
    }
}

impl JavaType for () {
    fn from_value(_: Value) -> Self {}
}

fn mismatch(found: BasicType) -> ! {
    panic!("native code used a JNI function of the wrong type for a {}", found.java_name())
}

/// Defines `extern "C"` functions that take a `JNIEnv*` in place of the thread, and the C form of each other parameter.
macro_rules! c_functions {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis fn $name:ident $(<$($generic:ident: $bound:path),*>)?
            ($thread:ident: &Thread $(, $parameter:ident: $ty:ty)* $(,)?) -> Result<$result:ty> $body:block
    )*) => {$(
        $(#[$attribute])*
        $visibility unsafe extern "C" fn $name $(<$($generic: $bound),*>)? (
            env: &$crate::jni::Env
            $(, $parameter: <$ty as $crate::jni::FromJni>::Raw)*
        ) -> <$result as $crate::jni::IntoJni>::Raw {
            env.serve(|$thread: &Thread| -> Result<$result> {
                $(
                    #[allow(unused_mut, reason = "a buffer is written through")]
                    // SAFETY: C code keeps to the function's contract.
                    let mut $parameter = unsafe { <$ty as $crate::jni::FromJni>::from_jni($thread, $parameter) }?;
                )*
                $body
            })
        }
    )*};
}
pub(crate) use c_functions;
