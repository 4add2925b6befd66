//! Puts values that travel as fields on the heap, for code that wants references.
//!
//! No stack map covers the registers and slots that hold the parts, so all of them are read before the first allocation.

use std::cell::Cell;

use abi::frame::INCOMING_ARGUMENTS;
use abi::{Argument, HOST, Location, Plan};
use vmdata::frame::SLOT_SIZE;
use vmdata::{Counter, EntryKind, LowAddress, Passed, ValueShape, value_word};

use super::descriptions::class_at;
use super::frames::saved;
use super::stress;
use crate::counters::count;
use crate::stack::Frame;
use crate::stack::frame::word;
use crate::{Method, Object, Result, Thread, Value, explanation, memory};

/// An argument or result, safe from the collector.
enum Gathered {
    Whole(Value),
    Fields(&'static ValueShape, Vec<Gathered>),
}

impl Gathered {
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

    fn pack(self, thread: &Thread) -> Result<Value> {
        let (shape, fields) = match self {
            Self::Whole(value) => return Ok(value),
            Self::Fields(shape, fields) => (shape, fields),
        };
        let object = Object::allocate(thread, class_at(shape.class))?;
        for (field, gathered) in shape.fields.iter().zip(fields) {
            let value = gathered.pack(thread)?;
            // SAFETY: the shape lists the fields of the object's class.
            unsafe { object.write_at(field.offset as usize, field.passed.basic_type(), value.borrow()) };
        }
        Ok(object.into())
    }
}

fn caller(thread: &Thread) -> Frame<'_> {
    Frame::top(thread).expect("generated code has called the runtime")
}

/// Where the stub has saved the first result register of the code that called the runtime.
pub(super) fn result_register(thread: &Thread) -> &Cell<usize> {
    saved(caller(thread), Location::Gpr(HOST.result()))
}

/// The reference that was returned, or a heap copy of the fields that were.
///
/// # Safety
/// The runtime was called with the result registers of a method that returns a reference, since the last safepoint.
pub(super) unsafe fn returned_reference(thread: &Thread) -> Result<Value> {
    let (frame, first) = (caller(thread), result_register(thread).get());
    let passed = if first & value_word::RETURN_TAG == 0 {
        Passed::Plain(classfile::BasicType::Reference)
    } else {
        let class = class_at(LowAddress::new(first & !value_word::RETURN_TAG));
        Passed::Fields(class.value_shape().expect("only a class with a shape is returned as fields"))
    };
    let convention = abi::return_convention(passed, HOST);
    let parts = &mut convention.iter().map(|part| saved(frame, part.location).get());
    // SAFETY: the caller's promise.
    let gathered = unsafe { Gathered::read(thread, passed, parts) };
    match gathered {
        Gathered::Whole(value) => Ok(value),
        Gathered::Fields(shape, _) => {
            let _kept = class_at(shape.class).keep_alive(thread);
            allocating(thread, Counter::PackedResult, || gathered.pack(thread))
        }
    }
}

/// Wraps the step in which a collection may come.
fn allocating<T>(thread: &Thread, counter: Counter, pack: impl FnOnce() -> T) -> T {
    let before = memory::collections();
    stress::in_adapter(thread);
    let packed = pack();
    count(counter);
    if memory::collections() != before {
        count(Counter::CollectionInAdapter);
    }
    packed
}

/// [`PackResult`](vmdata::RuntimeCall::PackResult).
pub(crate) fn pack_result(thread: &Thread) -> Result<usize> {
    // SAFETY: the call is made only right after such a return.
    let copy = unsafe { returned_reference(thread) }?.into_object();
    copy.as_ref()
        .inspect(|copy| explanation::note_runtime_copy(thread, copy, "returned to a call that takes any Object"));
    let packed = Object::raw_or_null(copy.as_ref()).0;
    // Should the caller have been patched meanwhile, deoptimization looks for the result there.
    result_register(thread).set(packed);
    Ok(packed)
}

/// [`PackArguments`](vmdata::RuntimeCall::PackArguments).
pub(crate) fn pack_arguments(thread: &Thread, method: &'static Method, entry: EntryKind, first: usize) -> Result<()> {
    let (adapter, shape) = (caller(thread), method.shape());
    let _kept = method.holder.keep_alive(thread);
    let plan = Plan::new(shape, HOST);
    let read = |part: &Argument| match part.location {
        // SAFETY: the adapter's incoming arguments lie there.
        Location::Stack(offset) => unsafe { word(adapter.fp, INCOMING_ARGUMENTS + offset as i32) }.get(),
        register => saved(adapter, register).get(),
    };
    let parts = &mut plan.convention(entry).arguments.iter().map(read);
    // SAFETY: the adapter has left its arguments intact.
    let gathered = shape.arguments(entry).map(|passed| unsafe { Gathered::read(thread, passed, parts) });
    let gathered: Vec<Gathered> = gathered.collect();
    let pack = || gathered.into_iter().map(|argument| argument.pack(thread)).collect::<Result<Vec<_>>>();
    let arguments = allocating(thread, Counter::PackedArguments, pack)?;
    let mut slot = 0;
    for argument in &arguments {
        // SAFETY: the adapter's frame has a slot for each argument, descending from `first`.
        unsafe { word(first, -SLOT_SIZE * slot) }.set(argument.borrow().bits() as usize);
        slot += argument.basic_type().slots() as i32;
    }
    Ok(())
}
