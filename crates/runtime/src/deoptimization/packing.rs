//! Packing: makes heap copies of values that were passed or returned as fields, for code that needs references.
//!
//! No stack map covers the registers and slots that hold the parts, so all of them are read before the
//! first allocation.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use abi::frame::INCOMING_ARGUMENTS;
use abi::{Argument, HOST, Location, Plan};
use code::frames::{CompiledFrame, Frame, saved, word};
use metadata::{Class, Method};
use mutator::counters::count;
use mutator::{ClassMirror, Object, Raw, Result, Thread, ThreadData, Value};
use vmdata::frame::SLOT_SIZE;
use vmdata::{Counter, EntryKind, LowAddress, Passed, ValueShape, value_word};

use crate::events::{CopyCause, Event};
use crate::{collection, config, events, runtime};

/// An argument or a result whose references are in handles, so that it survives a collection.
enum Gathered<'a> {
    Whole(Value),
    Fields(&'a ValueShape, Vec<Gathered<'a>>),
}

impl Gathered<'_> {
    /// # Safety
    /// `parts` starts with the parts of `passed`, and no safepoint has passed since they were current.
    unsafe fn read(thread: &Thread, passed: Passed, parts: &mut dyn Iterator<Item = usize>) -> Self {
        let first = parts.next().expect("as many parts as the shape has");
        // SAFETY: the caller's promise; a word that is not odd is null or a heap copy.
        unsafe {
            if let Passed::Fields(shape) = passed {
                if first & value_word::FIELDS_ONLY != 0 {
                    let fields = shape.fields.iter().map(|field| Self::read(thread, field.passed, parts));
                    return Self::Fields(shape, fields.collect());
                }
                parts.take(passed.parts().len() - 1).for_each(drop);
            }
            Self::Whole(Value::from_bits(thread, passed.basic_type().stack_type(), first as u64))
        }
    }

    fn pack(self, thread: &mut Thread) -> Result<Value> {
        let (shape, fields) = match self {
            Self::Whole(value) => return Ok(value),
            Self::Fields(shape, fields) => (shape, fields),
        };
        // SAFETY: the class is alive, as its shape is.
        let object = Object::allocate(thread, unsafe { Class::at(shape.class) })?;
        for (field, gathered) in shape.fields.iter().zip(fields) {
            let value = gathered.pack(thread)?;
            // SAFETY: the shape lists the fields of the object's class.
            unsafe { object.write_at(field.offset as usize, field.passed.basic_type(), value.borrow()) };
        }
        Ok(object.into())
    }
}

fn caller(thread: &ThreadData) -> Frame<'_> {
    Frame::top(thread).expect("generated code has called the runtime")
}

/// Where the stub has saved the first result register of the code that called the runtime.
pub(super) fn result_register(thread: &Thread) -> &Cell<usize> {
    // SAFETY: the stub has saved every register.
    unsafe { saved(caller(thread), Location::Gpr(HOST.result())) }
}

/// The reference that was returned, or a heap copy of the fields that were.
///
/// # Safety
/// The runtime was called with the result registers of a method that returns a reference, since the last safepoint.
pub(super) unsafe fn returned_reference(thread: &mut Thread) -> Result<Value> {
    let (frame, first) = (caller(thread), result_register(thread).get());
    let passed = if first & value_word::RETURN_TAG == 0 {
        Passed::Plain(classfile::BasicType::Reference)
    } else {
        // SAFETY: the callee has just returned this class, and it is kept alive before the next safepoint.
        let class = unsafe { Class::at(LowAddress::new(first & !value_word::RETURN_TAG)) };
        Passed::Fields(class.value_shape().expect("only a class with a shape is returned as fields"))
    };
    let convention = abi::return_convention(passed, HOST);
    // SAFETY: the caller has made room for a result of this class.
    let parts = &mut convention.iter().map(|part| unsafe { saved(frame, part.location) }.get());
    // SAFETY: the caller's promise.
    let gathered = unsafe { Gathered::read(thread, passed, parts) };
    match gathered {
        Gathered::Whole(value) => Ok(value),
        Gathered::Fields(shape, _) => {
            // SAFETY: as above.
            let _kept = unsafe { Class::at(shape.class) }.keep_alive(thread);
            allocating(thread, Counter::PackedResult, |thread| gathered.pack(thread))
        }
    }
}

/// Runs the step that allocates, and so may collect, with its stress mode and its counters.
fn allocating<T>(thread: &mut Thread, counter: Counter, pack: impl FnOnce(&mut Thread) -> T) -> T {
    let before = collection::count();
    stress(thread);
    let packed = pack(thread);
    count(counter);
    if collection::count() != before {
        count(Counter::CollectionInAdapter);
    }
    packed
}

/// [`PackResult`](vmdata::RuntimeCall::PackResult).
pub(crate) fn pack_result(thread: &mut Thread) -> Result<usize> {
    // SAFETY: the call is made only right after such a return.
    let copy = unsafe { returned_reference(thread) }?.into_object();
    copy.as_ref().inspect(|copy| events::emit(thread, Event::ValueCopied { copy, cause: CopyCause::Return }));
    let packed = Raw::of(thread, copy.as_ref()).address();
    // Should the caller have been patched meanwhile, deoptimization looks for the result there.
    result_register(thread).set(packed);
    Ok(packed)
}

/// [`PackArguments`](vmdata::RuntimeCall::PackArguments).
pub(crate) fn pack_arguments(thread: &mut Thread, method: &Method, entry: EntryKind, first: usize) -> Result<()> {
    let (adapter, shape) = (caller(thread), method.shape());
    let _kept = method.holder().keep_alive(thread);
    let plan = Plan::new(shape, HOST);
    let read = |part: &Argument| match part.location {
        // SAFETY: the adapter's incoming arguments lie there.
        Location::Stack(offset) => unsafe { word(adapter.fp(), INCOMING_ARGUMENTS + offset as i32) }.get(),
        // SAFETY: the stub has saved every register.
        register => unsafe { saved(adapter, register) }.get(),
    };
    let parts = &mut plan.convention(entry).arguments.iter().map(read);
    // SAFETY: the adapter has left its arguments intact.
    let gathered = shape.arguments(entry).map(|passed| unsafe { Gathered::read(thread, passed, parts) });
    let gathered: Vec<Gathered> = gathered.collect();
    let pack =
        |thread: &mut Thread| gathered.into_iter().map(|argument| argument.pack(thread)).collect::<Result<Vec<_>>>();
    let arguments = allocating(thread, Counter::PackedArguments, pack)?;
    let mut slot = 0;
    for argument in &arguments {
        // SAFETY: the adapter's frame has a slot for each argument, descending from `first`.
        unsafe { word(first, -SLOT_SIZE * slot) }.set(argument.borrow().bits(thread) as usize);
        slot += argument.basic_type().slots() as i32;
    }
    Ok(())
}

/// Under a stress option, collects or deoptimizes when an adapter has read its values and is about to allocate. It does
/// so whenever the count of such calls is a square: often at first, and then rarely enough for loops to finish.
fn stress(thread: &mut Thread) {
    let config = config();
    let scavenges = config.heap.stress_interval.is_some();
    let is_square = |calls: u64| calls.isqrt().pow(2) == calls;
    if (scavenges || config.code.deoptimizes_a_lot) && is_square(runtime().adapter_calls.fetch_add(1, Relaxed)) {
        if scavenges {
            collection::scavenge(thread)
        } else {
            CompiledFrame::all(&thread.stop_the_world()).for_each(CompiledFrame::patch)
        }
    }
}
