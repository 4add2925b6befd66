//! Parameters and results between their C and Rust forms, and the macros that apply that to whole functions.

use std::ffi::{CStr, c_char};
use std::ops::Deref;
use std::sync::atomic::Ordering::Relaxed;

use metadata::{Class, Field, Method, known};
use mutator::{Kept, Object, SafeThread, Thread};
use runtime::debugging;
use runtime::prelude::*;
use runtime::redefinition::KeepLatest;

use super::error::{Error, Outcome, require};
use super::tool::{Can, Phase, Tool};
use crate::jni::{Env, FieldId, MethodId, Reference, References};

pub const ANY: &[Phase] = &[Phase::OnLoad, Phase::Primordial, Phase::Start, Phase::Live, Phase::Dead];
pub const LOAD_OR_LIVE: &[Phase] = &[Phase::OnLoad, Phase::Live];
pub const START_OR_LIVE: &[Phase] = &[Phase::Start, Phase::Live];
pub const LIVE: &[Phase] = &[Phase::Live];

/// A parameter of a function that an agent calls.
pub trait FromAgent: Sized {
    type Raw;

    /// There is a thread in the functions that enter the VM, and only those take objects.
    ///
    /// # Safety
    /// `raw` is valid as JVMTI defines it, for as long as the result is used.
    unsafe fn from_agent(thread: Option<&Thread>, raw: Self::Raw) -> Outcome<Self>;
}

/// A place for a result.
pub struct Out<T>(*mut T);

/// The agent's memory, whose length another parameter gives. It may be null.
#[repr(transparent)]
pub struct Array<T>(*mut T);

/// A `java.lang.Thread`. Null stands for the current one.
pub struct JavaThread(pub Object);

impl Deref for JavaThread {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.0
    }
}

impl JavaThread {
    /// For the places where null is an error.
    pub fn of(object: Option<Object>) -> Outcome<Self> {
        object.filter(|it| known::thread::CLASS.is_instance(it)).map(Self).ok_or(Error::InvalidThread)
    }

    pub fn id(&self) -> i64 {
        self.get(&known::thread::ID)
    }

    pub fn alive(self) -> Outcome<Self> {
        require(debugging::is_alive(&self), Error::ThreadNotAlive).map(|()| self)
    }
}

pub fn class_of(mirror: Option<Object>) -> Outcome<Kept<Class>> {
    let mirror = mirror.filter(|it| known::class::CLASS.is_instance(it)).ok_or(Error::InvalidClass)?;
    Ok(Kept::through(mirror, Class::of_mirror))
}

macro_rules! from_agent {
    ($($(<$generic:ident>)? for $ty:ty, |$thread:pat_param, $raw:ident: $raw_type:ty| $convert:expr;)*) => {$(
        impl$(<$generic>)? FromAgent for $ty {
            type Raw = $raw_type;

            #[allow(unused_unsafe, reason = "only some conversions follow a pointer")]
            unsafe fn from_agent(thread: Option<&Thread>, $raw: $raw_type) -> Outcome<Self> {
                let $thread = || thread.expect("the function has entered the VM");
                // SAFETY: the caller's promise.
                unsafe { $convert }
            }
        }
    )*};
}

from_agent! {
    for i32, |_, raw: i32| Ok(raw);
    for i64, |_, raw: i64| Ok(raw);
    for f32, |_, raw: f32| Ok(raw);
    for f64, |_, raw: f64| Ok(raw);
    for usize, |_, raw: usize| Ok(raw);
    for bool, |_, raw: u8| Ok(raw != 0);
    for Reference, |_, raw: Reference| Ok(raw);
    <T> for Array<T>, |_, raw: *mut T| Ok(Array(raw));
    <T> for Option<Out<T>>, |_, raw: *mut T| Ok((!raw.is_null()).then_some(Out(raw)));
    <T> for Out<T>, |_, raw: *mut T| (!raw.is_null()).then_some(Out(raw)).ok_or(Error::NullPointer);
    for Option<&CStr>, |_, raw: *const c_char| Ok((!raw.is_null()).then(|| CStr::from_ptr(raw)));
    for &CStr, |_, raw: *const c_char| Option::from_agent(None, raw)?.ok_or(Error::NullPointer);
    for Option<Object>, |thread, raw: Reference| Ok(raw.get(thread()));
    for Object, |thread, raw: Reference| raw.get(thread()).ok_or(Error::InvalidObject);
    for JavaThread, |thread, raw: Reference| JavaThread::of(if raw == Reference::NULL { thread().object() } else { raw.get(thread()) });
    for Kept<Class>, |thread, raw: Reference| class_of(raw.get(thread()));
    for Kept<Method>, |thread, raw: MethodId| {
        let method = raw.keep(thread()).ok_or(Error::InvalidMethodid)?;
        Ok(if raw.is_of_obsolete() { method } else { method.keep_latest(thread()) })
    };
    for Kept<Field>, |thread, raw: FieldId| raw.keep(thread()).ok_or(Error::InvalidFieldid);
}

/// The object behind a reference that an agent has passed inside an array or a structure, or to a plain function.
pub fn object_of(thread: &Thread, reference: Reference) -> Option<Object> {
    // SAFETY: an agent passes valid references.
    unsafe { reference.get(thread) }
}

impl<T> Out<T> {
    pub fn set(&self, value: T) -> Outcome {
        // SAFETY: the promise under which this was made.
        unsafe { self.0.write(value) };
        Ok(())
    }
}

impl<T> Out<*mut T> {
    /// Answers with a new array, and its length.
    pub fn set_list(&self, count: &Out<i32>, items: impl IntoIterator<Item = T>) -> Outcome {
        let items: Vec<T> = items.into_iter().collect();
        count.set(items.len() as i32)?;
        self.set(to_agent(items)?)
    }
}

impl Out<*mut Reference> {
    pub fn set_objects(&self, thread: &Thread, count: &Out<i32>, objects: impl IntoIterator<Item = Object>) -> Outcome {
        self.set_list(count, objects.into_iter().map(|object| local(thread, Some(object))))
    }
}

/// Answers with a new string or null, if the agent has asked for it.
pub fn set_text(place: &Option<Out<*mut u8>>, text: Option<&[u8]>) -> Outcome {
    place.as_ref().map_or(Ok(()), |place| place.set(text.map_or(Ok(std::ptr::null_mut()), text_to_agent)?))
}

impl<T> Array<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn slice(&mut self, length: i32) -> Outcome<&mut [T]> {
        let length = usize::try_from(length).map_err(|_| Error::IllegalArgument)?;
        require(!self.is_null(), Error::NullPointer)?;
        // SAFETY: the promise under which this was made.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.0, length) })
    }
}

pub fn local(thread: &Thread, object: Option<Object>) -> Reference {
    object.map_or(Reference::NULL, |object| References::of(thread).new_local(object))
}

/// Memory that the agent frees with `Deallocate`.
pub fn allocate(bytes: usize) -> Outcome<*mut u8> {
    // SAFETY: the call has no precondition.
    let memory = if bytes == 0 { return Ok(std::ptr::null_mut()) } else { unsafe { os::c_heap::malloc(bytes) } };
    require(!memory.is_null(), Error::OutOfMemory).map(|()| memory.cast())
}

pub fn to_agent<T>(items: Vec<T>) -> Outcome<*mut T> {
    let memory = allocate(size_of_val(items.as_slice()))?.cast::<T>();
    // SAFETY: there is room for all, and `malloc` aligns it for any of C's types.
    items.into_iter().enumerate().for_each(|(index, item)| unsafe { memory.add(index).write(item) });
    Ok(memory)
}

pub fn text_to_agent(text: &[u8]) -> Outcome<*mut u8> {
    to_agent([text, &[0]].concat())
}

/// The checks that every function starts with.
pub fn admit<'a>(tool: Option<&'a Tool>, phases: &[Phase], capability: Can) -> Outcome<&'a Tool> {
    let tool = tool.filter(|tool| !tool.is_disposed.load(Relaxed)).ok_or(Error::InvalidEnvironment)?;
    require(phases.contains(&tool.phase()), Error::WrongPhase)?;
    require(tool.can(capability), Error::MustPossessCapability).map(|()| tool)
}

/// A callback for a collection or a heap walk runs inside the VM already, and may call only plain functions.
pub fn in_vm<R>(function: impl FnOnce(&mut Thread) -> Outcome<R>) -> Outcome<R> {
    require(SafeThread::current().is_some_and(|safe| !safe.is_running()), Error::UnattachedThread)?;
    Env::current().enter(function)
}

/// Defines `extern "C"` functions, and lists them with their numbers in a constant.
macro_rules! define {
    ($list:ident $(
        $(#[doc = $doc:literal])* $number:literal $phases:ident [$($capability:ident)?] $name:ident
        $tool:ident ($($parameter:ident: $ty:ty),*) |$convert:ident| $call:expr;
    )*) => {
        pub(super) const $list: &[(usize, *const ())] = &[$(($number, $name as *const ())),*];
        $(
            $(#[doc = $doc])*
            #[allow(clippy::too_many_arguments, reason = "JVMTI fixes them")]
            unsafe extern "C" fn $name(
                tool: Option<&'static $crate::jvmti::Tool>
                $(, $parameter: <$ty as $crate::jvmti::convert::FromAgent>::Raw)*
            ) -> i32 {
                let capability = $crate::jvmti::tool::Can::empty() $(| $crate::jvmti::tool::Can::$capability)?;
                let admitted = $crate::jvmti::convert::admit(tool, $crate::jvmti::convert::$phases, capability);
                $crate::jvmti::error::code(admitted.and_then(|$tool| {
                    #[allow(unused_variables, reason = "some functions have no parameters")]
                    let $convert = |thread: Option<&mutator::Thread>| -> Outcome<_> {
                        // SAFETY: the agent keeps to the function's contract.
                        Ok(($(unsafe { <$ty as $crate::jvmti::convert::FromAgent>::from_agent(thread, $parameter) }?,)*))
                    };
                    $call
                }))
            }
        )*
    };
}
pub(super) use define;

/// Defines the functions that enter the VM, as `FUNCTIONS`.
macro_rules! functions {
    ($(
        $(#[doc = $doc:literal])*
        #[jvmti($number:literal, $phases:ident $(, $capability:ident)?)]
        fn $name:ident($tool:ident: &Tool, $thread:ident: &mut Thread $(, $parameter:ident: $ty:ty)* $(,)?) -> Outcome $body:block
    )*) => {
        $crate::jvmti::convert::define!(FUNCTIONS $(
            $(#[doc = $doc])* $number $phases [$($capability)?] $name $tool ($($parameter: $ty),*)
            |converted| $crate::jvmti::convert::in_vm(|$thread| -> Outcome {
                #[allow(unused_mut, reason = "an array is written through")]
                let ($(mut $parameter,)*) = converted(Some($thread))?;
                $body
            });
        )*);
    };
}
pub(super) use functions;

/// Defines those that any thread may call at any place, as `PLAIN_FUNCTIONS`.
macro_rules! plain_functions {
    ($(
        $(#[doc = $doc:literal])*
        #[jvmti($number:literal, $phases:ident $(, $capability:ident)?)]
        fn $name:ident($tool:ident: &Tool $(, $parameter:ident: $ty:ty)* $(,)?) -> Outcome $body:block
    )*) => {
        $crate::jvmti::convert::define!(PLAIN_FUNCTIONS $(
            $(#[doc = $doc])* $number $phases [$($capability)?] $name $tool ($($parameter: $ty),*)
            |converted| {
                #[allow(unused_mut, reason = "an array is written through")]
                let ($(mut $parameter,)*) = converted(None)?;
                let outcome: Outcome = $body;
                outcome
            };
        )*);
    };
}
pub(super) use plain_functions;
