//! The entry point of each [`RuntimeCall`]. It turns machine words into handles, and a Java exception into unwinding.
//!
//! All arguments are converted before anything can reach a safepoint.

use code::frames::InterpretedFrame;
use code::{EntryWords, frames, speculation, tiering};
use heap::RawObject;
use metadata::{Class, Field, Method};
use mutator::counters::count;
use mutator::{Object, Raw, Result, Thread, Thrown, identity};
use vmdata::{Counter, EntryKind, InlineCache, LowAddress, RuntimeCall, RuntimeFunction, ThreadHead, frame};

use crate::deoptimization::packing;
use crate::events::{self, Event};
use crate::exceptions::{FailedCheck, Throwing, ThrowingForMonitors};

use crate::objects::{AnyLayout, profile};
use crate::unwinding::reserve;
use crate::{collection, continuations, debugging, deoptimization, monitors, natives, sites, storage, sync, unwinding};

/// An argument of a runtime call, as [`RuntimeCall`] documents it.
trait FromWord {
    /// # Safety
    /// The word is of this kind, and no safepoint has passed since the call. Metadata is used only during the call,
    /// while the calling frame or another argument keeps it alive.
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
    &Class = |_, word| Class::at(LowAddress(word as u32));
    &Method = |_, word| Method::at(LowAddress(word as u32));
    &Field = |_, word| Field::at(LowAddress(word as u32));
    &InlineCache = |_, word| &*LowAddress(word as u32).as_ptr();
    Option<Object> = |thread, word| Object::from_raw(thread, RawObject(word));
    Object = |thread, word| Object::from_raw(thread, RawObject(word)).expect("generated code checks for null");
}

/// Makes a [`RuntimeFunction`] from a body that has typed arguments and gives a `Result<usize>`.
macro_rules! entry {
    (|$thread:ident $(, $name:ident: $type:ty)*| $body:expr) => {{
        unsafe extern "C" fn entry(head: *const ThreadHead, a: usize, b: usize, c: usize) -> usize {
            fn body($thread: &mut Thread $(, $name: $type)*) -> Result<usize> {
                let _ = $thread;
                $body
            }
            let mut _words = [a, b, c].into_iter();
            // SAFETY: the head is the current thread's, and the words are as the call documents them.
            let mut thread = unsafe { Thread::from_head(head) };
            // SAFETY: as above.
            $(let $name = unsafe { <$type>::from_word(&thread, _words.next().expect("at most three arguments")) };)*
            let outcome = body(&mut thread $(, $name)*);
            outcome.unwrap_or_else(|thrown| {
                unwinding::dispatch(&mut thread, thrown);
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
        PrepareMethod => entry!(|thread, method: &Method| Ok(LowAddress::of(method.prepare()).get())),
        PrepareAdapters => entry!(|thread, method: &Method| done(method.prepare_adapters())),
        SelectInterfaceMethod => {
            entry!(|thread, class: &Class, method: &Method| Ok(class.select(method).address().get()))
        }
        SelectCopy => entry!(|thread, context: i32, method: &Method| {
            Ok(storage::contexts::select(method, context as u8).address().get())
        }),
        InlineCacheMiss => entry!(|thread, cache: &InlineCache, class: &Class| {
            Ok(speculation::inline_cache_missed(thread, cache, class).address().get())
        }),
        IsSubtype => {
            entry!(|thread, class: &Class, other: &Class| Ok(class.remember_subtype(other).into()))
        }
        Substitutable => entry!(|thread, left: Option<Object>, right: Option<Object>| {
            Ok(identity::substitutable(left.as_ref(), right.as_ref()).into())
        }),
        FloatRemainder => entry!(|thread, left: f32, right: f32| Ok((natives::remainder(left.into(), right.into())
            as f32)
            .to_bits() as usize)),
        DoubleRemainder => {
            entry!(|thread, left: f64, right: f64| Ok(natives::remainder(left, right).to_bits() as usize))
        }
        ResolveSite => entry!(|thread| debugging::around_resolution(thread, sites::resolve_or_suspend)),
        Poll => entry!(|thread| poll(thread)),
        PollAtEntry => entry!(|thread| with_frame(thread, |thread, frame| frame.keeping_arguments(thread, poll))),
        PollWithVectors => entry!(|thread| {
            let before = collection::count();
            poll(thread).inspect(|_| {
                if collection::count() != before {
                    count(Counter::CollectionWithVectors);
                }
            })
        }),
        CheckStack => entry!(|thread| reserve::check_prologue(thread).and_then(|()| poll(thread))),
        MayUseReserve => entry!(|thread| Ok(reserve::may_be_used(thread).into())),
        NewInstance => entry!(|thread, class: &Class| {
            storage::sample_allocation(thread, class);
            Object::allocate(thread, class).map(|it| address(thread, Some(it)))
        }),
        RegisterFinalizer => entry!(|thread, object: Object| object.register_finalizer(thread).and_then(done)),
        NewArray => entry!(|thread, class: &Class, length: i32| {
            let length = Object::checked_length(thread, length)?;
            Object::new_array(thread, class, length).map(|it| address(thread, Some(it)))
        }),
        LoadField => entry!(|thread, holder: Object, field: &Field| {
            profile::load_field(thread, &holder, field).map(|it| address(thread, it))
        }),
        StoreField => entry!(|thread, holder: Object, field: &Field, value: Option<Object>| {
            profile::store_field(thread, &holder, field, value.as_ref()).and_then(done)
        }),
        LoadElement => entry!(|thread, array: Object, index: i32| {
            profile::load_element(thread, &array, index as usize).map(|it| address(thread, it))
        }),
        StoreElement => entry!(|thread, array: Object, index: i32, value: Option<Object>| {
            profile::store_element(thread, &array, index as usize, value.as_ref()).and_then(done)
        }),
        NewValueArray => entry!(|thread, class: &Class, length: i32| {
            Object::new_arrays(thread, class, &[length]).map(|it| address(thread, Some(it)))
        }),
        NewMultiArray => entry!(|thread, class: &Class, dimensions: i32, first: usize| {
            // SAFETY: that many slots descend from `first`.
            let length = |index| unsafe { frames::word(first, -frame::SLOT_SIZE * index) }.get() as i32;
            Object::new_arrays(thread, class, &(0..dimensions).map(length).collect::<Vec<_>>())
                .map(|it| address(thread, Some(it)))
        }),
        MonitorEnter => entry!(|thread, object: Object| {
            monitors::enter_or_suspend(thread, &object).map_err(|error| thread.throw_for_monitor(error)).and_then(done)
        }),
        FinishSuspendedCall => entry!(|thread| continuations::finish_call(thread)),
        MonitorExit => entry!(|thread, object: Object| sync::exit(thread, &object).and_then(done)),
        CallNative => entry!(|thread| Ok(natives::call_native(thread)?.borrow().bits(thread) as usize)),
        CallBuiltin => entry!(|thread| Ok(natives::call_builtin(thread)?.borrow().bits(thread) as usize)),
        FinishNative => entry!(|thread| Ok(natives::finish_wrapped(thread)?.borrow().bits(thread) as usize)),
        ThawFirstFrames => entry!(|thread| done(continuations::thaw(thread))),
        EndContinuation => {
            entry!(|thread, exception: Option<Object>| continuations::end(thread, exception).and_then(done))
        }
        ThawFrames => entry!(|thread| done(continuations::pass_barrier(thread))),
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
            Ok(failed_check(thread, RuntimeCall::ALL[call as usize], a, b).0.raw(thread).address())
        }),
        HotMethod => entry!(|thread| done(with_frame(thread, |thread, frame| tiering().hot_method(thread, frame)))),
        CompileFirst => entry!(|thread, first: usize| {
            Ok(with_frame(thread, |thread, frame| compile_first(thread, frame, first)))
        }),
        SampleCopy => entry!(|thread, counter: usize| done(events::emit(thread, Event::CopyDue { counter }))),
        HotCode => entry!(|thread, method: &Method| Ok(tiering().hot_code(thread, method).into())),
        SampleReceiver => entry!(|thread, class: &Class| Ok(tiering().sample_receiver(thread, class))),
        HotLoop => entry!(|thread| Ok(with_frame(thread, hot_loop))),
        Trace => entry!(|thread| with_frame(thread, debugging::before_instruction)),
        TraceEntry => entry!(|thread| done(with_frame(thread, debugging::entered))),
        TraceReturn => entry!(|thread| done(with_frame(thread, debugging::before_return))),
        Deoptimize => entry!(|thread| deoptimization::deoptimize(thread).and_then(done)),
        DeoptimizeOnReturn => entry!(|thread| reserve::deoptimize_on_return(thread).and_then(done)),
        PackArguments => entry!(|thread, method: &Method, kind: usize, first: usize| {
            packing::pack_arguments(thread, method, EntryKind::ALL[kind], first).and_then(done)
        }),
        PackResult => entry!(|thread| packing::pack_result(thread)),
    }
}

fn poll(thread: &mut Thread) -> Result<usize> {
    thread.poll();
    thread.check_for_fault().and_then(done)
}

/// Makes the exception for a failed null, division, bounds, cast or array store check. `a` and `b` may be raw
/// references, so no safepoint may have passed since the runtime call.
fn failed_check(thread: &mut Thread, call: RuntimeCall, a: usize, b: usize) -> Thrown {
    // SAFETY: the calls below that take an object have it first, and a class second.
    let (object, wanted) =
        unsafe { (|thread: &Thread| Object::from_word(thread, a), |thread: &Thread| <&Class>::from_word(thread, b)) };
    match call {
        RuntimeCall::ThrowNullPointer => FailedCheck::Null.throw(thread),
        RuntimeCall::ThrowDivisionByZero => FailedCheck::Division.throw(thread),
        RuntimeCall::ThrowIndexOutOfBounds => FailedCheck::Bounds { index: a as i32, length: b as i32 }.throw(thread),
        RuntimeCall::ThrowClassCast => {
            let (object, wanted) = (object(thread), wanted(thread));
            FailedCheck::Cast { actual: object.class(), wanted }.throw(thread)
        }
        RuntimeCall::ThrowArrayStore => FailedCheck::ArrayStore(object(thread).class()).throw(thread),
        _ => unreachable!("{call:?} is not for a failed check"),
    }
}

/// The result word of a runtime call that returns nothing.
fn done((): ()) -> Result<usize> {
    Ok(0)
}

fn address(thread: &Thread, object: Option<Object>) -> usize {
    Raw::of(thread, object.as_ref()).address()
}

/// For the calls that only the interpreter makes.
#[inline]
fn with_frame<R>(thread: &mut Thread, action: impl FnOnce(&mut Thread, InterpretedFrame) -> R) -> R {
    let (thread, own) = thread.split();
    action(thread, InterpretedFrame::calling(own))
}

/// [`RuntimeCall::HotLoop`]. A frame that a debugger watches stays interpreted.
fn hot_loop(thread: &mut Thread, frame: InterpretedFrame) -> usize {
    let (entry, words) = (tiering().hot_loop(thread, frame), &thread.head.tracing);
    if words.interprets_only.get() || frame.fp() >= words.watched_frames.get() { 0 } else { entry }
}

/// [`RuntimeCall::CompileFirst`].
fn compile_first(thread: &mut Thread, frame: InterpretedFrame, first: usize) -> usize {
    tiering().compile_first(thread, frame);
    for slot in 0..frame.method().head.argument_slots {
        // SAFETY: the caller's argument slots descend from `first`.
        unsafe { frames::word(first, -frame::SLOT_SIZE * slot as i32) }.set(frame.slot(slot).get());
    }
    frame.method().address().get()
}
