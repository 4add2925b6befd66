//! Stack traces: of exceptions and of other threads.

use code::frames::Activation;
use metadata::known;
use mutator::thread::Peer;
use mutator::{Object, Result, Thread, strings};
use runtime::exceptions;
use runtime::exceptions::Backtrace;
use runtime::inspection::Stack;
use runtime::prelude::*;

use super::classes::class_name;
use super::{exports, null_messages};
use crate::library::jdk;
use crate::reflection::optional_string;

metadata::known_classes! {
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

pub fn backtrace_of(throwable: &Object) -> Option<Backtrace> {
    // SAFETY: the array comes from that field.
    throwable.reference(&known::throwable::BACKTRACE).map(|array| unsafe { Backtrace::read(&array) })
}

pub(super) fn fill_element(thread: &mut Thread, element: &Object, activation: Activation) -> Result<()> {
    let class = activation.method.holder();
    let text = |thread: &mut Thread, text: Option<&String>| text.map(|text| strings::new(thread, text)).transpose();
    for (field, value) in [
        (&element::CLASS_OBJECT, Some(class.mirror(thread))),
        (&element::LOADER_NAME, class.loader().object(thread).and_then(|loader| loader.reference(&class_loader::NAME))),
        (&element::MODULE_NAME, text(thread, class.module().name.as_ref())?),
        (&element::MODULE_VERSION, text(thread, class.module().version.get())?),
        (&element::CLASS_NAME, Some(class_name(thread, class)?)),
        (&element::METHOD_NAME, Some(strings::literal(thread, activation.method.name())?)),
        (&element::FILE_NAME, optional_string(thread, class.file().and_then(|file| file.source_file))?),
    ] {
        element.set_reference(field, value.as_ref());
    }
    element.set(&element::LINE_NUMBER, activation.line_number());
    Ok(())
}

/// The stack of each thread, all at one moment. A thread that is not alive has `None`.
fn snapshot(thread: &mut Thread, targets: &[Option<Object>]) -> Vec<Option<Stack>> {
    let world = thread.stop_the_world();
    let stack = |target: &Object| match Peer::of(target) {
        Some(peer) => Some(Stack::of_platform_thread(world.thread(), world.stopped(peer)?)),
        None => Stack::of_virtual_thread(&world, target),
    };
    targets.iter().map(|target| stack(target.as_ref()?)).collect()
}

pub fn new_elements(thread: &mut Thread, frames: Vec<Activation>) -> Result<Object> {
    element::CLASS.array_of(thread, frames, |thread, activation| {
        let element = element::CLASS.allocate(thread)?;
        fill_element(thread, &element, activation).map(|()| element)
    })
}

exports!(
    fn JVM_FillInStackTrace(thread: &mut Thread, throwable: Object) -> Result<()> {
        exceptions::fill_in_stack_trace(thread, &throwable)
    }

    fn JVM_InitStackTraceElementArray(thread: &mut Thread, elements: Object, backtrace: Object) -> Result<()> {
        // SAFETY: the library passes the content of `Throwable.backtrace`.
        let backtrace = unsafe { Backtrace::read(&backtrace) };
        let mut pairs = elements.elements().zip(backtrace.activations.iter());
        pairs.try_for_each(|(element, at)| thread.non_null(element).and_then(|it| fill_element(thread, &it, at)))
    }

    fn JVM_GetExtendedNPEMessage(thread: &mut Thread, exception: Object) -> Result<Option<Object>> {
        let backtrace = backtrace_of(&exception).filter(|it| !it.top_is_hidden && jdk().options.detailed_null_messages);
        let message = backtrace.and_then(|backtrace| null_messages::explain(backtrace.activations.iter().next()?));
        message.map(|message| strings::new(thread, &message)).transpose()
    }

    fn JVM_GetStackTrace(thread: &mut Thread, target: Object) -> Result<Option<Object>> {
        let stack = snapshot(thread, &[Some(target)]).pop().flatten().map(Stack::abridged);
        stack.map(|stack| new_elements(thread, stack.activations().collect())).transpose()
    }

    fn JVM_DumpThreads(thread: &mut Thread, _class: crate::jni::Unused, targets: Object) -> Result<Object> {
        let stacks = snapshot(thread, &targets.elements().collect::<Vec<_>>());
        let array_class = element::CLASS.load(thread)?.array_class(thread)?.array_class(thread)?;
        let traces = Object::new_array(thread, array_class, stacks.len())?;
        for (index, stack) in stacks.into_iter().enumerate() {
            let elements = stack.map(|stack| new_elements(thread, stack.activations().collect())).transpose()?;
            traces.set_element(index, elements.as_ref());
        }
        Ok(traces)
    }
);
