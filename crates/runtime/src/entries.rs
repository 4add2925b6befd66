//! The runtime's side of each [`RuntimeCall`]: from machine words to handles and back, and from errors to unwinding.

use heap::RawObject;
use vmdata::{Counter, EntryKind, InlineCache, LowAddress, RuntimeCall, RuntimeFunction, ThreadHead, frame};

use crate::class::access;
use crate::counters::count;
use crate::exceptions::{ARITHMETIC, ARRAY_INDEX, ARRAY_STORE, CLASS_CAST, NULL_POINTER};
use crate::invoke::{self, sites};
use crate::memory::{self, flat};
use crate::stack::{self, InterpretedFrame, reserve};
use crate::{Class, Field, Method, Object, Result, Thread, Thrown, continuation, jit, sync, value_objects};

/// An argument of a runtime call, as [`RuntimeCall`] documents it.
trait FromWord {
    /// # Safety
    /// The word is of this kind, and no safepoint has passed since the call.
    unsafe fn from_word(thread: &Thread, word: usize) -> Self;
}

macro_rules! from_word {
    ($($type:ty = |$thread:pat_param, $word:ident| $value:expr;)*) => {$(
        impl FromWord for $type {
            #[inline]
            #[allow(unused_unsafe, reason = "some of the conversions are safe")]
            unsafe fn from_word($thread: &Thread, $word: usize) -> Self {
                // SAFETY: the caller's promise.
                unsafe { $value }
            }
        }
    )*};
}

from_word! {
    usize = |_, word| word;
    i32 = |_, word| word as i32;
    f32 = |_, word| f32::from_bits(word as u32);
    f64 = |_, word| f64::from_bits(word as u64);
    &'static Class = |_, word| Class::at(LowAddress(word as u32));
    &'static Method = |_, word| Method::at(LowAddress(word as u32));
    &'static Field = |_, word| Field::at(LowAddress(word as u32));
    &'static InlineCache = |_, word| &*LowAddress(word as u32).as_ptr();
    Option<Object> = |thread, word| Object::from_raw(thread, RawObject(word));
    Object = |thread, word| Object::from_raw(thread, RawObject(word)).expect("generated code checks for null");
}

/// Makes a [`RuntimeFunction`] from a body that has typed arguments and gives a `Result<usize>`.
macro_rules! entry {
    (|$thread:ident $(, $name:ident: $type:ty)*| $body:expr) => {{
        unsafe extern "C" fn entry(head: *const ThreadHead, a: usize, b: usize, c: usize) -> usize {
            fn body($thread: &Thread $(, $name: $type)*) -> Result<usize> {
                let _ = $thread;
                $body
            }
            let mut _words = [a, b, c].into_iter();
            // SAFETY: the head is the start of the current `Thread`, and the words are as the call documents them.
            let (thread, outcome) = unsafe {
                let thread = &*head.cast::<Thread>();
                (thread, body(thread $(, <$type>::from_word(thread, _words.next().expect("at most three arguments")))*))
            };
            outcome.unwrap_or_else(|thrown| {
                stack::dispatch(thread, thrown);
                0
            })
        }
        entry
    }};
}

#[allow(clippy::unit_arg, reason = "`done` makes an answer of the unit")]
pub(crate) fn function(call: RuntimeCall) -> RuntimeFunction {
    use RuntimeCall::*;
    match call {
        PrepareMethod => entry!(|thread, method: &'static Method| Ok(LowAddress::of(method.prepare()).get())),
        PrepareAdapters => entry!(|thread, method: &'static Method| done(method.prepare_adapters())),
        SelectInterfaceMethod => {
            entry!(|thread, class: &'static Class, method: &'static Method| Ok(class.select(method).address().get()))
        }
        InlineCacheMiss => entry!(|thread, cache: &'static InlineCache, class: &'static Class| {
            Ok(jit::inline_cache_missed(thread, cache, class).address().get())
        }),
        IsSubtype => {
            entry!(|thread, class: &'static Class, other: &'static Class| Ok(class.remember_subtype(other).into()))
        }
        Substitutable => entry!(|thread, left: Option<Object>, right: Option<Object>| {
            Ok(value_objects::substitutable(left.as_ref(), right.as_ref()).into())
        }),
        FloatRemainder => entry!(|thread, left: f32, right: f32| Ok((left % right).to_bits() as usize)),
        DoubleRemainder => entry!(|thread, left: f64, right: f64| Ok((left % right).to_bits() as usize)),
        ResolveSite => entry!(|thread| sites::resolve_or_suspend(thread)),
        Poll => entry!(|thread| poll(thread)),
        PollAtEntry => entry!(|thread| InterpretedFrame::calling(thread).keeping_arguments(thread, || poll(thread))),
        PollWithVectors => entry!(|thread| {
            let before = memory::collections();
            poll(thread).inspect(|_| {
                if memory::collections() != before {
                    count(Counter::CollectionWithVectors);
                }
            })
        }),
        CheckStack => entry!(|thread| reserve::check_prologue(thread).and_then(|()| poll(thread))),
        MayUseReserve => entry!(|thread| Ok(reserve::may_be_used(thread).into())),
        NewInstance => entry!(|thread, class: &'static Class| {
            flat::sample_allocation(thread, class);
            Object::allocate(thread, class).map(address)
        }),
        RegisterFinalizer => entry!(|thread, object: Object| object.register_finalizer().and_then(done)),
        NewArray => entry!(|thread, class: &'static Class, length: i32| {
            Object::new_array(thread, class, Object::checked_length(thread, length)?).map(address)
        }),
        LoadField => entry!(|thread, holder: Object, field: &'static Field| {
            flat::profile::load_field(&holder, field).map(address_or_null)
        }),
        StoreField => entry!(|thread, holder: Object, field: &'static Field, value: Option<Object>| {
            flat::profile::store_field(&holder, field, value.as_ref()).and_then(done)
        }),
        LoadElement => entry!(|thread, array: Object, index: i32| {
            flat::profile::load_element(&array, index as usize).map(address_or_null)
        }),
        StoreElement => entry!(|thread, array: Object, index: i32, value: Option<Object>| {
            flat::profile::store_element(&array, index as usize, value.as_ref()).and_then(done)
        }),
        NewValueArray => {
            entry!(
                |thread, class: &'static Class, length: i32| Object::new_arrays(thread, class, &[length]).map(address)
            )
        }
        NewMultiArray => entry!(|thread, class: &'static Class, dimensions: i32, first: usize| {
            // SAFETY: that many slots descend from `first`.
            let length = |index| unsafe { stack::frame::word(first, -frame::SLOT_SIZE * index) }.get() as i32;
            Object::new_arrays(thread, class, &(0..dimensions).map(length).collect::<Vec<_>>()).map(address)
        }),
        MonitorEnter => entry!(|thread, object: Object| sync::enter_or_suspend(thread, &object).and_then(done)),
        FinishSuspendedCall => entry!(|thread| continuation::finish_call(thread)),
        MonitorExit => entry!(|thread, object: Object| sync::exit(thread, &object).and_then(done)),
        CallNative => entry!(|thread| Ok(invoke::call_native(thread)?.borrow().bits() as usize)),
        Throw => entry!(|thread, exception: Option<Object>| Err(Thrown(thread.non_null(exception)?))),
        ThrowStackOverflow => entry!(|thread| Err(thread.stack_overflow())),
        ThrowDelayedOverflow => entry!(|thread| Err(reserve::delayed_overflow(thread))),
        ThrowNullPointer => entry!(|thread| Err(failed_check(thread, ThrowNullPointer, 0, 0))),
        ThrowDivisionByZero => entry!(|thread| Err(failed_check(thread, ThrowDivisionByZero, 0, 0))),
        ThrowIndexOutOfBounds => {
            entry!(|thread, a: usize, b: usize| Err(failed_check(thread, ThrowIndexOutOfBounds, a, b)))
        }
        ThrowClassCast => entry!(|thread, a: usize, b: usize| Err(failed_check(thread, ThrowClassCast, a, b))),
        ThrowArrayStore => entry!(|thread, a: usize| Err(failed_check(thread, ThrowArrayStore, a, 0))),
        MakeException => entry!(|thread, call: i32, a: usize, b: usize| {
            Ok(address(failed_check(thread, RuntimeCall::ALL[call as usize], a, b).0))
        }),
        HotMethod => entry!(|thread| done(jit::hot_method(thread, InterpretedFrame::calling(thread)))),
        CompileFirst => entry!(|thread, first: usize| {
            Ok(jit::compile_first(thread, InterpretedFrame::calling(thread), first).address().get())
        }),
        HotCode => entry!(|thread, method: &'static Method| Ok(jit::hot_code(thread, method).into())),
        HotLoop => entry!(|thread| Ok(jit::hot_loop(thread, InterpretedFrame::calling(thread)))),
        Deoptimize => entry!(|thread| jit::deoptimize(thread).and_then(done)),
        DeoptimizeOnReturn => entry!(|thread| reserve::deoptimize_on_return(thread).and_then(done)),
        PackArguments => entry!(|thread, method: &'static Method, kind: usize, first: usize| {
            jit::pack_arguments(thread, method, EntryKind::ALL[kind], first).and_then(done)
        }),
        PackResult => entry!(|thread| jit::pack_result(thread)),
    }
}

fn poll(thread: &Thread) -> Result<usize> {
    thread.poll();
    thread.check_for_fault().and_then(done)
}

/// The exception of a call that throws for a failed check, whose arguments have just arrived.
fn failed_check(thread: &Thread, call: RuntimeCall, a: usize, b: usize) -> Thrown {
    // SAFETY: the calls below that take an object have it first, and a class second.
    let (object, wanted) = unsafe { (|| Object::from_word(thread, a), || <&Class>::from_word(thread, b)) };
    jit::note_failed_check(thread);
    match call {
        RuntimeCall::ThrowNullPointer => thread.throw_without_message(&NULL_POINTER),
        RuntimeCall::ThrowDivisionByZero => thread.throw(&ARITHMETIC, "/ by zero"),
        RuntimeCall::ThrowIndexOutOfBounds => {
            thread.throw(&ARRAY_INDEX, format_args!("Index {} out of bounds for length {}", a as i32, b as i32))
        }
        RuntimeCall::ThrowClassCast => {
            let (class, wanted) = (object().class(), wanted());
            let places = access::describe_places(thread, class, wanted);
            thread.throw(&CLASS_CAST, format_args!("class {class} cannot be cast to class {wanted} ({places})"))
        }
        RuntimeCall::ThrowArrayStore => thread.throw(&ARRAY_STORE, object().class()),
        _ => unreachable!("{call:?} is not for a failed check"),
    }
}

/// The answer of a call that has none.
fn done((): ()) -> Result<usize> {
    Ok(0)
}

fn address(object: Object) -> usize {
    object.raw().0
}

fn address_or_null(object: Option<Object>) -> usize {
    object.map_or(0, address)
}
