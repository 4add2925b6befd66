//! The Java methods on a stack, and the compact copy of them that a `Throwable` carries.

use abi::code_metadata::Scope;
use classfile::BasicType;
use smallvec::SmallVec;
use vmdata::LowAddress;

use super::frame::Walk;
use super::{Frame, FrameKind};
use crate::class::ClassLoaderData;
use crate::jit::Scopes;
use crate::{Class, Method, Object, Result, Thread, known, vm};

/// The most frames that a `Throwable` records, and that most traces of other threads have.
pub fn max_trace_depth() -> usize {
    vm().config.max_trace_depth
}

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

/// Keeps the classes of activations alive after their frames may have gone.
#[derive(Default)]
pub struct KeptClasses {
    pub(crate) mirrors: Vec<Object>,
    last: Option<&'static ClassLoaderData>,
}

impl KeptClasses {
    pub fn of(thread: &Thread, activations: impl IntoIterator<Item = Activation>) -> Self {
        let mut kept = Self::default();
        activations.into_iter().for_each(|activation| kept.add(thread, activation.method.holder));
        kept
    }

    #[inline]
    pub(crate) fn add(&mut self, thread: &Thread, class: &Class) {
        if !class.loader_data.is_permanent() && self.last.replace(class.loader_data) != Some(class.loader_data) {
            self.mirrors.extend(class.keep_alive(thread));
        }
    }
}

/// From the innermost method outwards, inlined and hidden ones included, as far as the start of a running continuation.
/// `thread` is the current one, or is stopped.
pub fn activations(thread: &Thread) -> impl Iterator<Item = Activation> + Clone {
    let boundary = thread.continuations.borrow().last().map(|running| running.entry_method);
    activations_in(Frame::walk(thread)).take_while(move |activation| Some(activation.method) != boundary)
}

pub(crate) fn activations_in(frames: Walk<'_>) -> impl Iterator<Item = Activation> + Clone {
    Activations { frames, inlined: None }
}

/// The methods of one frame, from the inside out.
pub(super) fn activations_of(frame: FrameKind) -> impl Iterator<Item = Activation> + use<> {
    let (own, scopes) = match frame {
        FrameKind::Interpreted(frame) => (Some(Activation { method: frame.method(), bci: frame.bci() }), None),
        FrameKind::Compiled(frame) => (None, Some(frame.scopes())),
        FrameKind::CallStub | FrameKind::Glue => (None, None),
    };
    own.into_iter().chain(scopes.into_iter().flatten().map(of_scope))
}

#[inline(always)]
fn of_scope(scope: &Scope) -> Activation {
    // SAFETY: a scope names a method.
    Activation { method: unsafe { Method::at(scope.method) }, bci: scope.bci.into() }
}

#[derive(Clone)]
struct Activations<'a> {
    frames: Walk<'a>,
    /// What is left of the last compiled frame.
    inlined: Option<Scopes>,
}

impl Iterator for Activations<'_> {
    type Item = Activation;

    #[inline(always)]
    fn next(&mut self) -> Option<Activation> {
        if let Some(scope) = self.inlined.as_mut().and_then(Scopes::next) {
            return Some(of_scope(scope));
        }
        loop {
            match self.frames.next()?.1 {
                FrameKind::Interpreted(frame) => return Some(Activation { method: frame.method(), bci: frame.bci() }),
                FrameKind::Compiled(frame) => {
                    let leaving = Activation { method: frame.code.method, bci: 0 };
                    return Some(self.inlined.insert(frame.scopes()).next().map_or(leaving, of_scope));
                }
                FrameKind::CallStub | FrameKind::Glue => {}
            }
        }
    }
}

/// What `Throwable.backtrace` holds: a `long[]` with a method's address and a bytecode index in each element. If
/// any of the classes can be unloaded, it is an `Object[]` of that array and their mirrors.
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
        let wrapped = (array.element_type() == Some(BasicType::Reference)).then(|| array.element(0)).flatten();
        let elements = wrapped.as_ref().unwrap_or(array).to_vec::<i64>();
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
            kept.add(thread, activation.method.holder);
            elements.push(i64::from(activation.method.address().0) << 32 | i64::from(activation.bci));
        }
    }
    if let Some(first) = elements.first_mut().filter(|_| top_is_hidden) {
        *first |= Backtrace::TOP_IS_HIDDEN;
    }
    let mut backtrace = Object::new_primitive_array(thread, &elements)?;
    if !kept.mirrors.is_empty() {
        kept.mirrors.insert(0, backtrace);
        backtrace = known::object::CLASS.array_of(thread, kept.mirrors, Ok)?;
    }
    throwable.set_reference(&known::throwable::BACKTRACE, Some(&backtrace));
    throwable.set(&known::throwable::DEPTH, elements.len() as i32);
    Ok(())
}
