//! The Java methods on a stack, whether they are interpreted, compiled or inlined, and reading their objects in place.

use abi::HOST;
use abi::code_metadata::Source;
use metadata::Method;

use super::{Frame, FrameKind, Scope, Scopes};

/// A method that is being executed. It is the declared one, even if a copy of it runs.
#[derive(Clone, Copy)]
pub struct Activation<'a> {
    pub method: &'a Method,
    pub bci: u32,
}

impl<'a> Activation<'a> {
    #[inline(always)]
    pub fn new(method: &'a Method, bci: u32) -> Self {
        Self { method: method.declared(), bci }
    }

    /// As `StackTraceElement` has it: -2 in a native method, -1 if unknown.
    pub fn line_number(self) -> i32 {
        match self.method.code() {
            Some(code) => code.line_number(self.bci).map_or(-1, i32::from),
            None => -2,
        }
    }
}

pub fn activations_in<'a>(
    frames: impl Iterator<Item = (Frame<'a>, FrameKind<'a>)> + Clone,
) -> impl Iterator<Item = Activation<'a>> + Clone {
    Activations { frames, inlined: None }
}

/// The methods of one frame, from the inside out.
pub fn activations_of(frame: FrameKind<'_>) -> impl Iterator<Item = Activation<'_>> {
    let (own, scopes) = match frame {
        FrameKind::Interpreted(frame) => (Some(Activation::new(frame.method(), frame.bci())), None),
        FrameKind::Compiled(frame) => (None, Some(frame.scopes())),
        FrameKind::CallStub | FrameKind::Glue => (None, None),
    };
    own.into_iter().chain(scopes.into_iter().flatten().map(of_scope))
}

#[inline(always)]
fn of_scope(scope: Scope) -> Activation {
    Activation::new(scope.method, scope.bci.into())
}

#[derive(Clone)]
struct Activations<'a, Frames> {
    frames: Frames,
    /// The scopes of the current compiled frame that have not been visited yet.
    inlined: Option<Scopes<'a>>,
}

impl<'a, Frames: Iterator<Item = (Frame<'a>, FrameKind<'a>)>> Iterator for Activations<'a, Frames> {
    type Item = Activation<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Activation<'a>> {
        if let Some(scope) = self.inlined.as_mut().and_then(Scopes::next) {
            return Some(of_scope(scope));
        }
        loop {
            match self.frames.next()?.1 {
                FrameKind::Interpreted(frame) => return Some(Activation::new(frame.method(), frame.bci())),
                FrameKind::Compiled(frame) => {
                    let leaving = Activation::new(frame.code.method(), 0);
                    return Some(self.inlined.insert(frame.scopes()).next().map_or(leaving, of_scope));
                }
                FrameKind::CallStub | FrameKind::Glue => {}
            }
        }
    }
}

/// Calls `visit` for each method of a frame, innermost first. It also gets the address of the object that a
/// `synchronized` method has locked, and a function that reads a local. A scalar-replaced object reads as null.
pub fn inspect<'a>(frame: FrameKind<'a>, mut visit: impl FnMut(Activation<'a>, usize, &dyn Fn(u16) -> usize)) {
    match frame {
        FrameKind::Interpreted(frame) => {
            let activation = Activation::new(frame.method(), frame.bci());
            visit(activation, frame.locked().get(), &|local| frame.slot(local.into()).get());
        }
        FrameKind::Compiled(frame) => {
            let read = |source| match source {
                // SAFETY: sources are those of the frame's safepoint.
                Some(Source::Slot(slot)) => unsafe { frame.at(HOST.location_of(slot)) }.get(),
                // SAFETY: the code's constants keep their root slots.
                Some(Source::Root(slot)) => unsafe { slot.as_ptr::<usize>().read() },
                _ => 0,
            };
            for scope in frame.scopes() {
                let slots = frame.code.metadata.slots(&scope);
                let local = |index| read(slots.iter().find(|entry| entry.0 == index).map(|entry| entry.1));
                visit(of_scope(scope), read(scope.locked), &local);
            }
        }
        FrameKind::CallStub | FrameKind::Glue => {}
    }
}
