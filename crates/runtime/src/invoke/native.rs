//! Methods without bytecode: native ones, and those that only throw.
//!
//! A *builtin* is a native method written in Rust, which runs with no JNI transition. [`builtin!`](crate::builtin) makes
//! one from a function whose parameters are the thread, the receiver if there is one, and the Java parameters.

use classfile::BasicType;

use crate::class::MethodKind;
use crate::exceptions::ABSTRACT_METHOD_ERROR;
use crate::stack::InterpretedFrame;
use crate::{Class, Method, Object, Result, Thread, Value, sync, vm};

pub type Builtin = fn(&Thread, &Arguments) -> Result<Value>;

/// The arguments of a native method, which are the locals of its frame.
pub struct Arguments<'a> {
    frame: InterpretedFrame<'a>,
    thread: &'a Thread,
}

impl Arguments<'_> {
    pub fn method(&self) -> &'static Method {
        self.frame.method()
    }

    /// The word in a slot. A reference is good until the next safepoint.
    #[inline]
    pub fn bits(&self, slot: u32) -> u64 {
        self.frame.slot(slot).get() as u64
    }

    /// Where the collector keeps the reference in a slot current, for as long as the call lasts.
    pub fn slot_address(&self, slot: u32) -> *const usize {
        self.frame.slot(slot).as_ptr()
    }

    #[inline]
    fn object(&self, slot: u32) -> Option<Object> {
        debug_assert!(self.types().any(|parameter| parameter == (slot, BasicType::Reference)), "{}", self.method());
        // SAFETY: the slot is a reference parameter, which the frame's map reports.
        unsafe { Object::from_slot(self.thread, self.slot_address(slot)) }
    }

    /// The first slot and the type of the receiver, if any, and of each parameter.
    #[inline]
    pub fn types(&self) -> impl Iterator<Item = (u32, BasicType)> + use<> {
        let types = self.signature().1.iter();
        types.scan(0, |next, &ty| Some((std::mem::replace(next, *next + ty.slots() as u32), ty)))
    }

    #[inline]
    pub fn result_type(&self) -> BasicType {
        *self.signature().0
    }

    #[inline]
    fn signature(&self) -> (&'static BasicType, &'static [BasicType]) {
        let method = self.method();
        let types = method.details().native_types.get_or_init(|| {
            let receiver = (!method.is_static()).then_some(BasicType::Reference);
            let declared = method.descriptor.parameters().chain([method.descriptor.result()]);
            receiver.into_iter().chain(declared.map(|ty| ty.basic_type())).collect()
        });
        types.split_last().expect("there is a result")
    }
}

/// A type that a builtin can take. `Object` and `&Class`, which stands for its mirror, throw on null.
pub trait FromSlots: Sized {
    const SLOTS: u32 = 1;

    fn from_slots(arguments: &Arguments, slot: u32) -> Result<Self>;
}

macro_rules! primitives_from_slots {
    ($($rust:ty, $slots:literal, |$bits:ident| $value:expr;)*) => {$(
        impl FromSlots for $rust {
            const SLOTS: u32 = $slots;

            #[inline]
            fn from_slots(arguments: &Arguments, slot: u32) -> Result<Self> {
                let $bits = arguments.bits(slot);
                Ok($value)
            }
        }
    )*};
}

primitives_from_slots! {
    bool, 1, |bits| bits as u8 != 0;
    u8, 1, |bits| bits as u8;
    i8, 1, |bits| bits as i8;
    u16, 1, |bits| bits as u16;
    i16, 1, |bits| bits as i16;
    i32, 1, |bits| bits as i32;
    f32, 1, |bits| f32::from_bits(bits as u32);
    i64, 2, |bits| bits as i64;
    f64, 2, |bits| f64::from_bits(bits);
}

impl FromSlots for Option<Object> {
    #[inline]
    fn from_slots(arguments: &Arguments, slot: u32) -> Result<Self> {
        Ok(arguments.object(slot))
    }
}

impl FromSlots for Object {
    #[inline]
    fn from_slots(arguments: &Arguments, slot: u32) -> Result<Self> {
        arguments.thread.non_null(arguments.object(slot))
    }
}

impl FromSlots for &'static Class {
    #[inline]
    fn from_slots(arguments: &Arguments, slot: u32) -> Result<Self> {
        Object::from_slots(arguments, slot).map(|mirror| Class::of_mirror(&mirror))
    }
}

/// A function that [`builtin!`](crate::builtin) accepts. `Parameters` only tells the implementations apart.
pub trait NativeFunction<Parameters> {
    fn call_with(self, thread: &Thread, arguments: &Arguments) -> Result<Value>;
}

macro_rules! native_functions {
    () => { native_functions!(@one); };
    ($first:ident $($rest:ident)*) => {
        native_functions!(@one $first $($rest)*);
        native_functions!($($rest)*);
    };
    (@one $($parameter:ident)*) => {
        impl<Function, Answer: Into<Value>, $($parameter: FromSlots),*> NativeFunction<($($parameter,)*)> for Function
        where
            Function: FnOnce(&Thread, $($parameter),*) -> Result<Answer>,
        {
            #[inline]
            #[allow(unused_mut, unused_variables, reason = "one of the implementations has no parameters")]
            fn call_with(self, thread: &Thread, arguments: &Arguments) -> Result<Value> {
                assert_eq!(0 $(+ $parameter::SLOTS)*, arguments.frame.body().argument_slots, "{}", arguments.method());
                let mut next = 0;
                let mut take = |slots: u32| {
                    next += slots;
                    next - slots
                };
                self(thread, $($parameter::from_slots(arguments, take($parameter::SLOTS))?),*).map(Into::into)
            }
        }
    };
}

native_functions!(A B C D E F G H I J);

/// Makes a [`Builtin`](crate::invoke::Builtin) from a function, or a closure with typed parameters, that returns a `Result`.
#[macro_export]
macro_rules! builtin {
    ($function:expr) => {
        (|thread, arguments| $crate::invoke::NativeFunction::call_with($function, thread, arguments))
            as $crate::invoke::Builtin
    };
}

/// Runs the method of the calling interpreter frame, which has no bytecode.
pub(crate) fn call_native(thread: &Thread) -> Result<Value> {
    let arguments = Arguments { frame: InterpretedFrame::calling(thread), thread };
    let method = arguments.method();
    if let MethodKind::Failure(failure) = method.kind {
        return Err(thread.throw(failure.error, &failure.message));
    }
    if method.is_abstract() {
        let receiver = Object::from_slots(&arguments, 0)?;
        return Err(thread.throw(&ABSTRACT_METHOD_ERROR, receiver.class().lacks_implementation_of(method)));
    }
    thread.check_for_fault()?;
    let find = || crate::math::Function::of(method).map(|found| found.builtin).or_else(|| vm().library.builtin(method));
    let call = || match method.details().builtin.get_or_init(find) {
        Some(builtin) => builtin(thread, &arguments).and_then(|value| thread.check_for_fault().map(|()| value)),
        None => vm().library.call_foreign(thread, method, &arguments),
    };
    if !method.is_synchronized() {
        return call();
    }
    let lock = if method.is_static() { method.holder.mirror(thread) } else { Object::from_slots(&arguments, 0)? };
    sync::with_lock(thread, &lock, call)
}
