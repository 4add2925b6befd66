//! `StackWalker`, and the other ways in which the library asks who called it.

use code::frames::Activation;
use metadata::{Annotations, Class, Method};
use mutator::{Kept, Object, Result, Thread, arguments, strings};
use runtime::exceptions::INTERNAL_ERROR;
use runtime::prelude::*;
use runtime::{inspection, stack};

use super::exports;
use super::traces::fill_element;
use crate::jni::Unused;
use crate::reflection::{self, member_flags, new_resolved_method, resolved_method_of};

metadata::known_classes! {
    walker = "java/lang/StackStreamFactory$AbstractStackWalker" {
        method WALK = "doStackWalk" "(JIIII)Ljava/lang/Object;";
    }
    class_frame = "java/lang/ClassFrameInfo" {
        field CLASS_OR_MEMBER = "classOrMemberName";
        field FLAGS = "flags";
    }
    frame = "java/lang/StackFrameInfo" {
        field NAME = "name";
        field TYPE = "type";
        field BCI = "bci";
    }
    method_accessor = "jdk/internal/reflect/MethodAccessorImpl" {}
}

/// Bits of a walk's mode.
const CLASSES_ONLY: i32 = 0x2;
const SHOWS_HIDDEN: i32 = 0x20;

/// The frames that a walk has yet to report. Java holds its address as the walk's anchor, and hands it back only on the
/// same thread, while the walk lasts.
type Remaining<'w, 'a> = &'w mut dyn Iterator<Item = Activation<'a>>;

/// Whether a method is part of reflection or of a method handle's call, whose frames `getCallerClass` skips.
fn is_reflective_plumbing(method: &Method) -> bool {
    let holder = method.holder().original();
    method.annotations.contains(Annotations::COMPILED_LAMBDA_FORM)
        || method.name() == "invoke" && reflection::method::CLASS.if_loaded() == Some(holder)
        || method_accessor::CLASS.if_loaded().is_some_and(|accessor| holder.is_subtype_of(accessor))
}

/// `Reflection.getCallerClass`: the caller of the method that asks.
pub fn caller_class(thread: &mut Thread) -> Result<Option<Object>> {
    let (thread, own) = thread.split();
    let mut methods = stack::activations(own).map(|activation| activation.method).skip(1);
    if methods.next().is_some_and(|asker| !asker.annotations.contains(Annotations::CALLER_SENSITIVE)) {
        return Err(thread.throw(&INTERNAL_ERROR, "CallerSensitive annotation expected at frame 1"));
    }
    Ok(methods.find(|method| !is_reflective_plumbing(method)).map(|method| method.holder().mirror(thread)))
}

/// Fills `frames` from `start` up to `end`, and returns how many there were.
fn fill(
    thread: &mut Thread,
    remaining: &mut Remaining,
    mode: i32,
    frames: &Object,
    start: i32,
    end: i32,
) -> Result<i32> {
    let visible = remaining.filter(|activation| mode & SHOWS_HIDDEN != 0 || !activation.method.is_hidden());
    let mut count = 0;
    for (index, Activation { method, bci }) in (start..end).zip(visible) {
        let info = thread.non_null(frames.element(index as usize))?;
        let flags = info.get::<i32>(&class_frame::FLAGS);
        info.set(&class_frame::FLAGS, flags | member_flags(method));
        let member = if mode & CLASSES_ONLY != 0 {
            method.holder().mirror(thread)
        } else {
            info.set(&frame::BCI, bci as i32);
            new_resolved_method(thread, method)?
        };
        info.set_reference(&class_frame::CLASS_OR_MEMBER, Some(&member));
        count += 1;
    }
    Ok(count)
}

fn method_of_frame(thread: &mut Thread, info: &Object) -> Result<Kept<Method>> {
    let member = thread.non_null(info.reference(&class_frame::CLASS_OR_MEMBER))?;
    Ok(Kept::through(member, resolved_method_of))
}

exports!(
    fn JVM_GetCallerClass(thread: &mut Thread) -> Result<Option<Object>> {
        caller_class(thread)
    }

    fn JVM_LatestUserDefinedLoader(thread: &mut Thread) -> Result<Option<Object>> {
        let mut loaders = stack::activations(thread).map(|activation| activation.method.holder().loader());
        Ok(loaders.find(|loader| !loader.is_trusted(thread)).and_then(|loader| loader.object(thread)))
    }

    fn JVM_CallStackWalk(
        thread: &mut Thread,
        stream: Object,
        mode: i32,
        skipped: i32,
        _scope: Unused,
        of_continuation: Option<Object>,
        size: i32,
        start: i32,
        frames: Object,
    ) -> Result<Option<Object>> {
        let base = walker::CLASS.load(thread)?;
        let (thread, own) = thread.split();
        let is_walker = |class: &Class| {
            class.loader().is_boot() && (class.name() == "java/lang/StackWalker" || class.is_subtype_of(base))
        };
        let suspended = of_continuation.as_ref().and_then(|it| inspection::suspended_activations(thread, it));
        // `skip_while` would move the whole state of the walk at each step.
        let mut callers = stack::activations(own);
        let mut first = loop {
            match callers.next() {
                Some(activation) if is_walker(activation.method.holder()) => {}
                other => break other,
            }
        };
        let all = std::iter::from_fn(|| first.take().or_else(|| callers.next()));
        // The frames beneath this call stay as they are until it returns, so they are walked only as far as they are read.
        let (mut of_own, mut of_suspended) =
            (all.skip(skipped.max(0) as usize), suspended.iter().flat_map(stack::Trace::iter));
        let mut remaining: Remaining = if suspended.is_some() { &mut of_suspended } else { &mut of_own };
        let count = fill(thread, &mut remaining, mode, &frames, start, size)?;
        let anchor = std::ptr::from_mut(&mut remaining).expose_provenance() as i64;
        let result = walker::WALK.call(thread, arguments![&stream, anchor, skipped, count, start, start + count])?;
        Ok(result.into_object())
    }

    fn JVM_MoreStackWalk(
        thread: &mut Thread,
        _stream: Unused,
        mode: i32,
        anchor: i64,
        _last_count: i32,
        size: i32,
        start: i32,
        frames: Object,
    ) -> Result<i32> {
        // SAFETY: see `Remaining`.
        let remaining = unsafe { &mut *std::ptr::with_exposed_provenance_mut::<Remaining>(anchor as usize) };
        fill(thread, remaining, mode, &frames, start, size)
    }

    fn JVM_ExpandStackFrameInfo(thread: &mut Thread, info: Object) -> Result<()> {
        let method = method_of_frame(thread, &info)?;
        info.set_reference(&frame::NAME, Some(&strings::literal(thread, method.name())?));
        if info.reference(&frame::TYPE).is_none() {
            info.set_reference(&frame::TYPE, Some(&strings::from_utf8(thread, method.descriptor().descriptor())?));
        }
        Ok(())
    }

    fn JVM_InitStackTraceElement(thread: &mut Thread, element: Object, info: Object) -> Result<()> {
        let method = method_of_frame(thread, &info)?;
        fill_element(thread, &element, Activation { method: &method, bci: info.get::<i32>(&frame::BCI) as u32 })
    }
);
