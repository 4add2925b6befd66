//! The compact copy of a stack that a `Throwable` carries.

use classfile::BasicType;
use code::frames::Activation;
use metadata::{Id, Method, known};
use mutator::{Object, Result, Thread};
use smallvec::SmallVec;
use vmdata::LowAddress;

use crate::loading::LoadingKnown;
use crate::stack::{KeptClasses, Trace, activations, max_trace_depth};

/// What `Throwable.backtrace` holds: a `long[]` with a method's address and a bytecode index in each element. If
/// any of the classes can be unloaded, it is an `Object[]` of that array and their mirrors.
pub struct Backtrace {
    pub activations: Trace,
    /// Whether the exception was made in a hidden method, which is not listed.
    pub top_is_hidden: bool,
}

impl Backtrace {
    const TOP_IS_HIDDEN: i64 = 1 << 31;

    /// # Safety
    /// `array` came from a `Throwable`'s `backtrace` field.
    pub unsafe fn read(array: &Object) -> Self {
        let wrapped = (array.element_type() == Some(BasicType::Reference)).then(|| array.element(0)).flatten();
        let elements = wrapped.as_ref().unwrap_or(array).to_vec::<i64>();
        // SAFETY: `fill_in_stack_trace` stored a method in each upper half, and the array keeps their classes alive.
        let decode =
            |&element: &i64| (Id::of(unsafe { Method::at(LowAddress((element >> 32) as u32)) }), element as u16 as u32);
        Self {
            // SAFETY: as above.
            activations: unsafe { Trace::kept_by(array.clone(), elements.iter().map(decode).collect()) },
            top_is_hidden: elements.first().is_some_and(|first| first & Self::TOP_IS_HIDDEN != 0),
        }
    }
}

/// Records the stack in a `Throwable`, less the frames that are making it.
pub fn fill_in_stack_trace(thread: &mut Thread, throwable: &Object) -> Result<()> {
    let class = throwable.class();
    let is_own = |activation: &Activation, name: &str| {
        activation.method.name() == name && class.is_subtype_of(activation.method.holder())
    };
    let (mut elements, mut top_is_hidden) = (SmallVec::<[i64; 64]>::new(), false);
    let (mut kept, most) = (KeptClasses::default(), max_trace_depth());
    let mut skipped = &["fillInStackTrace", "<init>"][..];
    for activation in activations(thread) {
        if !skipped.is_empty() {
            skipped = &skipped[skipped.iter().position(|name| is_own(&activation, name)).unwrap_or(skipped.len())..];
            if !skipped.is_empty() {
                continue;
            }
            top_is_hidden = activation.method.is_hidden();
        }
        if !activation.method.is_hidden() {
            if elements.len() == most {
                break;
            }
            kept.add(thread, activation.method.holder());
            elements.push(i64::from(activation.method.address().0) << 32 | i64::from(activation.bci));
        }
    }
    if let Some(first) = elements.first_mut().filter(|_| top_is_hidden) {
        *first |= Backtrace::TOP_IS_HIDDEN;
    }
    let mut backtrace = Object::new_primitive_array(thread, &elements)?;
    if !kept.mirrors.is_empty() {
        kept.mirrors.insert(0, backtrace);
        backtrace = known::object::CLASS.array_of(thread, kept.mirrors, |_, element| Ok(element))?;
    }
    throwable.set_reference(&known::throwable::BACKTRACE, Some(&backtrace));
    throwable.set(&known::throwable::DEPTH, elements.len() as i32);
    Ok(())
}
