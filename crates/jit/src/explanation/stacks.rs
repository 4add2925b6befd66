//! Finds the nearest line of the application on a stack, and the library's frames beneath it.
//!
//! Frames are text, as in a stack trace, so the copies of a method are one and no class is kept alive.

use code::frames::{CompiledFrame, Frame};
use code::installed;
use metadata::{Class, Method};
use mutator::Thread;
use runtime::stack;

use crate::heat::MethodState;

/// Of more library frames than this, a sample keeps the innermost ones and the one that the application called.
const MOST_FRAMES: usize = 32;

/// A method and a bytecode index.
pub(super) type Position<'a> = (&'a Method, u32);

#[derive(PartialEq, Eq, PartialOrd, Ord, Clone)]
pub(super) struct Sample {
    pub line: Option<String>,
    /// The innermost first, without hidden ones.
    pub frames: Vec<String>,
    /// Whether the innermost frame runs tier 1 code.
    pub is_warming_up: bool,
}

impl Sample {
    pub fn of(thread: &Thread) -> Self {
        let (mut line, mut library) = (None, Vec::new());
        for at in stack::activations(thread).filter(|at| !at.method.is_hidden()) {
            if is_of_application(at.method.holder()) {
                line = Some(source_line((at.method, at.bci)));
                break;
            }
            library.truncate(MOST_FRAMES - 1);
            library.push((at.method, at.bci));
        }
        let is_warming_up = Frame::top(thread).and_then(CompiledFrame::of).is_some_and(|frame| {
            let method = frame.code.method();
            let is_current = installed::code_for(thread, method, None).is_some_and(|it| std::ptr::eq(it, frame.code));
            is_current && MethodState::of(method).record().is_tier_1
        });
        Self { line, frames: library.into_iter().map(source_line).collect(), is_warming_up }
    }
}

pub(super) fn is_of_application(class: &Class) -> bool {
    !class.is_hidden && !is_of_jdk(class)
}

/// This goes by modules, since the JDK's tools have the application's loader, and one of them compiles a source program.
pub(super) fn is_of_jdk(class: &Class) -> bool {
    let module = class.module().name.as_deref().unwrap_or_default();
    class.loader().is_boot() || module.starts_with("java.") || module.starts_with("jdk.")
}

pub(super) fn source_line(position @ (method, _): Position) -> String {
    format!("{}.{}({})", method.holder(), method.name(), file_and_line(position))
}

pub(super) fn file_and_line((method, bci): Position) -> String {
    let file = method.holder().file().and_then(|file| file.source_file);
    match (file, method.code().and_then(|code| code.line_number(bci))) {
        (Some(file), Some(line)) => format!("{file}:{line}"),
        (Some(file), None) => file.to_string(),
        (None, _) => "Unknown Source".into(),
    }
}
