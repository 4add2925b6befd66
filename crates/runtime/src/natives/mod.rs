//! Methods without bytecode: native ones, and those that only throw.
//!
//! A *builtin* is a native method written in Rust, which runs with no JNI transition. [`builtin!`](crate::builtin)
//! makes one from a function whose parameters are the thread, the receiver if there is one, and the Java parameters.

mod clocks;
mod failed_selection;
mod math;
mod wrapping;

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

use classfile::BasicType;
pub use clocks::{current_millis, nano_time, since_epoch};
use code::frames::{InterpretedFrame, word};
pub use interpreter::{UPCALL_THUNK_BYTES, Wrapped, upcall_thunk};
pub use math::{MathFunction, remainder};
use metadata::{Class, Method, MethodKind};
use mutator::{ClassMirror, Object, Result, Thread, ThreadData, Value};
use vmdata::frame::CALLER_FP;
pub(crate) use wrapping::finish_wrapped;
pub use wrapping::{CALLS_BETWEEN_TRIES, can_wrap_c, is_first_entry_of_wrapped_call, wrapper};

use crate::exceptions::{ABSTRACT_METHOD_ERROR, Throwing};
use crate::{debugging, runtime, sync};

pub type Builtin = fn(&mut Thread, &Arguments) -> Result<Value>;

/// What calling a native method needs of the JDK.
pub trait NativeMethods {
    /// The VM's own implementation of a native method, if it has one.
    fn builtin(&self, method: &Method) -> Option<Builtin>;

    /// Binds, if need be, and calls a native method that has no builtin.
    fn call_foreign(&self, thread: &mut Thread, method: &Method, arguments: &Arguments) -> Result<Value>;

    /// Ends a call that a wrapper has made, whose function has used JNI and returned these bits.
    fn finish_foreign(&self, thread: &Thread, result: BasicType, bits: u64) -> Result<Value>;

    /// Goes back to Java's floating-point mode after a wrapper's call. It touches no object.
    fn restore_float_mode(&self, thread: &ThreadData);
}

/// What the runtime caches for a native method.
#[derive(Default)]
pub(crate) struct Binding {
    builtin: OnceLock<Option<Builtin>>,
    foreign_function: AtomicUsize,
    /// The basic types of the receiver, the parameters and the result, which each call needs.
    types: OnceLock<Box<[BasicType]>>,
}

#[inline]
fn binding(method: &Method) -> &Binding {
    runtime().natives.of(method)
}

/// The JNI function that a native method is bound to, or zero.
#[inline]
pub fn foreign_function(method: &Method) -> &AtomicUsize {
    &binding(method).foreign_function
}

/// The arguments of a native method, which are the locals of its frame.
pub struct Arguments<'a> {
    frame: InterpretedFrame<'a>,
}

impl<'a> Arguments<'a> {
    pub fn method(&self) -> &'a Method {
        self.frame.method()
    }

    /// The word in a slot. A reference is good until the next safepoint.
    #[inline]
    pub fn bits(&self, slot: u32) -> u64 {
        self.frame.slot(slot).get() as u64
    }

    /// The address of a slot. The collector updates a reference in it for as long as the call lasts.
    pub fn slot_address(&self, slot: u32) -> *const usize {
        self.frame.slot(slot).as_ptr()
    }

    #[inline]
    fn object(&self, thread: &Thread, slot: u32) -> Option<Object> {
        debug_assert!(self.types().any(|parameter| parameter == (slot, BasicType::Reference)), "{}", self.method());
        // SAFETY: the slot is a reference parameter, which the frame's map reports.
        unsafe { Object::from_slot(thread, self.slot_address(slot)) }
    }

    /// The first slot and the type of the receiver, if any, and of each parameter.
    #[inline]
    pub fn types(&self) -> impl Iterator<Item = (u32, BasicType)> + use<'a> {
        let types = self.signature().1.iter();
        types.scan(0, |next, &ty| Some((std::mem::replace(next, *next + ty.slots() as u32), ty)))
    }

    #[inline]
    pub fn result_type(&self) -> BasicType {
        *self.signature().0
    }

    #[inline]
    fn signature(&self) -> (&'a BasicType, &'a [BasicType]) {
        let method = self.method();
        let types = binding(method).types.get_or_init(|| {
            let receiver = (!method.is_static()).then_some(BasicType::Reference);
            let declared = method.descriptor().parameters().chain([method.descriptor().result()]);
            receiver.into_iter().chain(declared.map(|ty| ty.basic_type())).collect()
        });
        types.split_last().expect("there is a result")
    }
}

/// A type that a builtin can take. `Object` and `&Class`, which stands for its mirror, throw on null.
pub trait FromSlots<'a>: Sized {
    const SLOTS: u32 = 1;

    fn from_slots(thread: &mut Thread, arguments: &Arguments<'a>, slot: u32) -> Result<Self>;
}

macro_rules! primitives_from_slots {
    ($($rust:ty, $slots:literal, |$bits:ident| $value:expr;)*) => {$(
        impl<'a> FromSlots<'a> for $rust {
            const SLOTS: u32 = $slots;

            #[inline]
            fn from_slots(_: &mut Thread, arguments: &Arguments<'a>, slot: u32) -> Result<Self> {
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

impl<'a> FromSlots<'a> for Option<Object> {
    #[inline]
    fn from_slots(thread: &mut Thread, arguments: &Arguments<'a>, slot: u32) -> Result<Self> {
        Ok(arguments.object(thread, slot))
    }
}

impl<'a> FromSlots<'a> for Object {
    #[inline]
    fn from_slots(thread: &mut Thread, arguments: &Arguments<'a>, slot: u32) -> Result<Self> {
        thread.non_null(arguments.object(thread, slot))
    }
}

impl<'a> FromSlots<'a> for &'a Class {
    #[inline]
    fn from_slots(thread: &mut Thread, arguments: &Arguments<'a>, slot: u32) -> Result<Self> {
        let mirror = Object::from_slots(thread, arguments, slot)?;
        // SAFETY: the frame holds the mirror for as long as the call lasts.
        Ok(unsafe { Class::at(Class::of_mirror(&mirror).address()) })
    }
}

/// A function that [`builtin!`](crate::builtin) accepts. `Parameters` only tells the implementations apart.
pub trait NativeFunction<'a, Parameters> {
    fn call_with(self, thread: &mut Thread, arguments: &Arguments<'a>) -> Result<Value>;
}

macro_rules! native_functions {
    () => { native_functions!(@one); };
    ($first:ident $($rest:ident)*) => {
        native_functions!(@one $first $($rest)*);
        native_functions!($($rest)*);
    };
    (@one $($parameter:ident)*) => {
        impl<'a, Function, Answer: Into<Value>, $($parameter: FromSlots<'a>),*> NativeFunction<'a, ($($parameter,)*)>
            for Function
        where
            Function: FnOnce(&mut Thread, $($parameter),*) -> Result<Answer>,
        {
            #[inline]
            #[allow(unused_mut, unused_variables, reason = "one of the implementations has no parameters")]
            #[allow(non_snake_case, reason = "each argument is named after its type")]
            fn call_with(self, thread: &mut Thread, arguments: &Arguments<'a>) -> Result<Value> {
                assert_eq!(0 $(+ $parameter::SLOTS)*, arguments.frame.body().argument_slots, "{}", arguments.method());
                let mut next = 0;
                let mut take = |slots: u32| {
                    next += slots;
                    next - slots
                };
                $(let $parameter = $parameter::from_slots(thread, arguments, take($parameter::SLOTS))?;)*
                self(thread, $($parameter),*).map(Into::into)
            }
        }
    };
}

native_functions!(A B C D E F G H I J);

/// Makes a [`Builtin`](crate::natives::Builtin) from a function, or a closure with typed parameters, that
/// returns a `Result`.
#[macro_export]
macro_rules! builtin {
    ($function:expr) => {
        (|thread, arguments| $crate::natives::NativeFunction::call_with($function, thread, arguments))
            as $crate::natives::Builtin
    };
}

/// Runs the method of the calling interpreter frame, which has no bytecode.
#[inline(never)]
pub(crate) fn call_native(thread: &mut Thread) -> Result<Value> {
    if thread.head.tracing.interprets_only.get() { debugging::around_native(thread, run) } else { run(thread) }
}

/// [`CallBuiltin`](vmdata::RuntimeCall::CallBuiltin).
#[inline]
pub(crate) fn call_builtin(thread: &mut Thread) -> Result<Value> {
    // SAFETY: only a builtin's wrapper makes this call, from a frame that it has laid out as the interpreter would.
    let frame = unsafe { InterpretedFrame::at(word(thread.head.exit_fp.get(), CALLER_FP).get()) };
    let arguments = Arguments { frame };
    let Some(builtin) = arguments.wrapped_builtin() else { return call_native(thread) };
    run_builtin(thread, builtin, &arguments)
}

#[inline]
fn run_builtin(thread: &mut Thread, builtin: Builtin, arguments: &Arguments) -> Result<Value> {
    let value = builtin(thread, arguments)?;
    // A builtin that has entered or left a continuation has no frame to throw from any more.
    let may_throw = thread.has_faulted() || thread.head.tracing.has_async_exception.get();
    if may_throw && thread.head.resume.pc.get() == 0 {
        thread.check_for_fault()?;
    }
    Ok(value)
}

#[inline]
fn run(thread: &mut Thread) -> Result<Value> {
    let (thread, own) = thread.split();
    let arguments = Arguments { frame: InterpretedFrame::calling(own) };
    let method = arguments.method();
    if let MethodKind::Failure(failure) = method.kind() {
        return failed_selection::run(thread, failure, &arguments);
    }
    if method.is_abstract() {
        let receiver = Object::from_slots(thread, &arguments, 0)?;
        return Err(thread.throw(&ABSTRACT_METHOD_ERROR, receiver.class().lacks_implementation_of(method)));
    }
    thread.check_for_fault()?;
    let find = || MathFunction::of(method).map(|found| found.builtin).or_else(|| runtime().library.builtin(method));
    let call = |thread: &mut Thread| match binding(method).builtin.get_or_init(find) {
        Some(builtin) => {
            // A downcall has wrappers of its own.
            if !matches!(method.kind(), MethodKind::NativeLinker) {
                arguments.wrap_if_hot(|| Wrapped::Builtin);
            }
            run_builtin(thread, *builtin, &arguments)
        }
        None => runtime().library.call_foreign(thread, method, &arguments),
    };
    if !method.is_synchronized() {
        return call(thread);
    }
    let lock =
        if method.is_static() { method.holder().mirror(thread) } else { Object::from_slots(thread, &arguments, 0)? };
    sync::with_lock(thread, &lock, call)
}
