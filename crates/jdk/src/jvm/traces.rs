//! Stack traces: of exceptions and of other threads.

use runtime::stack::{self, Activation, Backtrace, KeptClasses};
use runtime::thread::{Peer, stop_the_world};
use runtime::{Object, Result, Thread, continuation, known, strings};

use super::classes::class_name;
use super::{exports, null_messages};
use crate::library::jdk;
use crate::reflection::optional_string;

runtime::known_classes! {
    element = "java/lang/StackTraceElement" {
        field CLASS_OBJECT = "declaringClassObject";
        field LOADER_NAME = "classLoaderName";
        field MODULE_NAME = "moduleName";
        field MODULE_VERSION = "moduleVersion";
        field CLASS_NAME = "declaringClass";
        field METHOD_NAME = "methodName";
        field FILE_NAME = "fileName";
        field LINE_NUMBER = "lineNumber";
    }
    class_loader = "java/lang/ClassLoader" {
        field NAME = "name";
    }
}

/// The most frames of another thread that are reported, as on HotSpot.
const MOST_FRAMES: usize = 1024;

pub fn backtrace_of(throwable: &Object) -> Option<Backtrace> {
    // SAFETY: the array comes from that field.
    throwable.reference(&known::throwable::BACKTRACE).map(|array| unsafe { Backtrace::read(&array) })
}

pub(super) fn fill_element(thread: &Thread, element: &Object, activation: Activation) -> Result<()> {
    let class = activation.method.holder;
    let text = |text: Option<&String>| text.map(|text| strings::new(thread, text)).transpose();
    for (field, value) in [
        (&element::CLASS_OBJECT, Some(class.mirror(thread))),
        (&element::LOADER_NAME, class.loader.object(thread).and_then(|loader| loader.reference(&class_loader::NAME))),
        (&element::MODULE_NAME, text(class.module.name.as_ref())?),
        (&element::MODULE_VERSION, text(class.module.version.get())?),
        (&element::CLASS_NAME, Some(class_name(thread, class)?)),
        (&element::METHOD_NAME, Some(strings::literal(thread, activation.method.name)?)),
        (&element::FILE_NAME, optional_string(thread, class.file().and_then(|file| file.source_file))?),
    ] {
        element.set_reference(field, value.as_ref());
    }
    element.set(&element::LINE_NUMBER, activation.line_number());
    Ok(())
}

/// The visible frames of each thread, all at one moment. A thread that is not alive has `None`.
fn snapshot(thread: &Thread, targets: &[Option<Object>]) -> Vec<Option<Vec<Activation>>> {
    let world = stop_the_world(thread);
    let frames = |target: &Option<Object>| {
        let target = target.as_ref()?;
        let is_running_it = |other: &&Thread| thread.current_object_of(other).is_some_and(|it| it.is_same(target));
        let running =
            || Peer::of(target).and_then(|peer| world.thread(peer)).or_else(|| world.threads().find(is_running_it));
        let all = match continuation::of_virtual_thread(target).and_then(|it| continuation::suspended_activations(&it))
        {
            Some(suspended) => suspended,
            None => stack::activations(running()?).collect(),
        };
        Some(all.into_iter().filter(|at| !at.method.is_hidden()).take(MOST_FRAMES).collect())
    };
    targets.iter().map(frames).collect()
}

pub fn new_elements(thread: &Thread, frames: Vec<Activation>) -> Result<Object> {
    let _kept = KeptClasses::of(thread, frames.iter().copied());
    element::CLASS.array_of(thread, frames, |activation| {
        let element = element::CLASS.allocate(thread)?;
        fill_element(thread, &element, activation).map(|()| element)
    })
}

pub(super) fn of_thread(thread: &Thread, target: Object) -> Result<Option<Object>> {
    snapshot(thread, &[Some(target)]).pop().flatten().map(|frames| new_elements(thread, frames)).transpose()
}

exports!(
    fn JVM_FillInStackTrace(thread: &Thread, throwable: Object) -> Result<()> {
        stack::fill_in_stack_trace(thread, &throwable)
    }

    fn JVM_InitStackTraceElementArray(thread: &Thread, elements: Object, backtrace: Object) -> Result<()> {
        // SAFETY: the library passes the content of `Throwable.backtrace`.
        let backtrace = unsafe { Backtrace::read(&backtrace) };
        let mut pairs = elements.elements().zip(backtrace.activations);
        pairs.try_for_each(|(element, activation)| fill_element(thread, &thread.non_null(element)?, activation))
    }

    fn JVM_GetExtendedNPEMessage(thread: &Thread, exception: Object) -> Result<Option<Object>> {
        let backtrace = backtrace_of(&exception).filter(|it| !it.top_is_hidden && jdk().options.detailed_null_messages);
        let message = backtrace.and_then(|backtrace| null_messages::explain(*backtrace.activations.first()?));
        message.map(|message| strings::new(thread, &message)).transpose()
    }

    fn JVM_GetStackTrace(thread: &Thread, target: Object) -> Result<Option<Object>> {
        of_thread(thread, target)
    }

    fn JVM_DumpThreads(thread: &Thread, _class: crate::jni::Unused, targets: Object) -> Result<Object> {
        let stacks = snapshot(thread, &targets.elements().collect::<Vec<_>>());
        let _kept = KeptClasses::of(thread, stacks.iter().flatten().flatten().copied());
        let array_class = element::CLASS.load(thread)?.array_class(thread)?.array_class(thread)?;
        let traces = Object::new_array(thread, array_class, stacks.len())?;
        for (index, frames) in stacks.into_iter().enumerate() {
            traces.set_element(index, frames.map(|frames| new_elements(thread, frames)).transpose()?.as_ref());
        }
        Ok(traces)
    }
);
