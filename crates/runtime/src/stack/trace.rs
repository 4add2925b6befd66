//! The Java methods on a stack, and the compact copy of them that a `Throwable` carries.

use smallvec::SmallVec;
use vmdata::LowAddress;

use super::{Frame, FrameKind};
use crate::{Method, Object, Result, Thread, known};

/// The most frames that a `Throwable` records, as on HotSpot.
const MAX_DEPTH: usize = 1024;

/// A method that is being executed.
#[derive(Clone, Copy)]
pub struct Activation {
    pub method: &'static Method,
    pub bci: u32,
}

impl Activation {
    /// As `StackTraceElement` has it: -2 in a native method, -1 if unknown.
    pub fn line_number(self) -> i32 {
        match self.method.code() {
            Some(code) => code.line_number(self.bci).map_or(-1, i32::from),
            None => -2,
        }
    }
}

/// From the innermost method outwards, inlined and hidden ones included. `thread` is the current one, or is stopped.
pub fn activations(thread: &Thread) -> impl Iterator<Item = Activation> + Clone {
    Frame::walk(thread).flat_map(|frame| {
        let (interpreted, compiled) = match frame.kind() {
            FrameKind::Interpreted(frame) => (Some(Activation { method: frame.method(), bci: frame.bci() }), None),
            FrameKind::Compiled(frame) => (None, Some(frame.activations())),
            FrameKind::CallStub | FrameKind::Glue => (None, None),
        };
        interpreted.into_iter().chain(compiled.into_iter().flatten())
    })
}

/// What `Throwable.backtrace` holds: a `long[]` with a method's address and a bytecode index in each element.
pub struct Backtrace {
    pub activations: Vec<Activation>,
    /// Whether the exception was made in a hidden method, which is not listed.
    pub top_is_hidden: bool,
}

impl Backtrace {
    const TOP_IS_HIDDEN: i64 = 1 << 31;

    /// # Safety
    /// `array` came from a `Throwable`'s `backtrace` field.
    pub unsafe fn read(array: &Object) -> Self {
        let elements = array.to_vec::<i64>();
        let decode = |&element: &i64| Activation {
            // SAFETY: `fill_in_stack_trace` stored a method in each upper half.
            method: unsafe { Method::at(LowAddress((element >> 32) as u32)) },
            bci: element as u16 as u32,
        };
        Self {
            activations: elements.iter().map(decode).collect(),
            top_is_hidden: elements.first().is_some_and(|first| first & Self::TOP_IS_HIDDEN != 0),
        }
    }
}

/// Records the stack in a `Throwable`, less the frames that are making it.
pub fn fill_in_stack_trace(thread: &Thread, throwable: &Object) -> Result<()> {
    let class = throwable.class();
    let is_own = |activation: &Activation, name: &str| {
        activation.method.name == name && class.is_subtype_of(activation.method.holder)
    };
    let mut frames = activations(thread)
        .skip_while(|activation| is_own(activation, "fillInStackTrace"))
        .skip_while(|activation| is_own(activation, "<init>"))
        .peekable();
    let top_is_hidden = frames.peek().is_some_and(|top| top.method.is_hidden());
    let mut elements: SmallVec<[i64; 64]> = frames
        .filter(|activation| !activation.method.is_hidden())
        .take(MAX_DEPTH)
        .map(|activation| i64::from(activation.method.address().0) << 32 | i64::from(activation.bci))
        .collect();
    if let Some(first) = elements.first_mut().filter(|_| top_is_hidden) {
        *first |= Backtrace::TOP_IS_HIDDEN;
    }
    throwable.set_reference(&known::throwable::BACKTRACE, Some(&Object::new_primitive_array(thread, &elements)?));
    throwable.set(&known::throwable::DEPTH, elements.len() as i32);
    Ok(())
}
