//! The functions that list classes and describe them.

use metadata::{Class, ClassState, Loader};
use mutator::{Kept, Object};
use runtime::loading::{all_mirrors, mirrors_known_to};
use runtime::prelude::*;
use runtime::redefinition;

use super::convert::{Out, functions, local, set_text, text_to_agent, to_agent};
use super::error::{Error, Outcome, require};
use crate::jni::{FieldId, MethodId, Reference};

const VERIFIED_AND_PREPARED: i32 = 3;
const INITIALIZED: i32 = 4;
const ERROR: i32 = 8;
const ARRAY: i32 = 16;
const PRIMITIVE: i32 = 32;

/// A hidden class has a dot before its suffix, which no other name can have.
fn signature(class: &Class) -> Vec<u8> {
    let mut signature = class.descriptor();
    if class.element().is_hidden
        && let Some(separator) = signature.iter().rposition(|byte| b"+/".contains(byte))
    {
        signature[separator] = b'.';
    }
    signature
}

fn prepared(class: &Class) -> Outcome<&Class> {
    require(class.file().is_none() || class.state() != ClassState::Loaded, Error::ClassNotPrepared).map(|()| class)
}

functions!(
    #[jvmti(78, LIVE)]
    fn get_loaded_classes(_tool: &Tool, thread: &mut Thread, count: Out<i32>, result: Out<*mut Reference>) -> Outcome {
        let mirrors = all_mirrors(thread);
        result.set_objects(thread, &count, mirrors)
    }

    #[jvmti(79, LIVE)]
    fn get_class_loader_classes(
        _tool: &Tool,
        thread: &mut Thread,
        loader: Option<Object>,
        count: Out<i32>,
        result: Out<*mut Reference>,
    ) -> Outcome {
        let loader = super::modules::checked_loader(loader)?;
        result.set_objects(thread, &count, mirrors_known_to(thread, Loader::of(loader.as_ref())))
    }

    #[jvmti(48, START_OR_LIVE)]
    fn get_class_signature(
        _tool: &Tool,
        thread: &mut Thread,
        class: Kept<Class>,
        plain: Option<Out<*mut u8>>,
        generic: Option<Out<*mut u8>>,
    ) -> Outcome {
        set_text(&plain, Some(&signature(&class)))?;
        set_text(&generic, class.latest(thread).file().and_then(|file| file.signature).map(|it| it.as_bytes()))
    }

    #[jvmti(49, START_OR_LIVE)]
    fn get_class_status(_tool: &Tool, _thread: &mut Thread, class: Kept<Class>, result: Out<i32>) -> Outcome {
        result.set(match class.state() {
            _ if class.is_array() => ARRAY,
            _ if class.is_primitive() => PRIMITIVE,
            ClassState::Loaded => 0,
            ClassState::Linked | ClassState::Initializing => VERIFIED_AND_PREPARED,
            ClassState::Initialized => VERIFIED_AND_PREPARED | INITIALIZED,
            ClassState::Failed => VERIFIED_AND_PREPARED | ERROR,
        })
    }

    #[jvmti(50, START_OR_LIVE, GET_SOURCE_FILE_NAME)]
    fn get_source_file_name(_tool: &Tool, thread: &mut Thread, class: Kept<Class>, result: Out<*mut u8>) -> Outcome {
        let name = class.latest(thread).file().and_then(|file| file.source_file);
        result.set(text_to_agent(name.ok_or(Error::AbsentInformation)?.as_bytes())?)
    }

    #[jvmti(90, START_OR_LIVE, GET_SOURCE_DEBUG_EXTENSION)]
    fn get_source_debug_extension(
        _tool: &Tool,
        thread: &mut Thread,
        class: Kept<Class>,
        result: Out<*mut u8>,
    ) -> Outcome {
        let extension = class.latest(thread).file().and_then(|file| file.source_debug_extension);
        result.set(text_to_agent(extension.ok_or(Error::AbsentInformation)?)?)
    }

    /// Unlike reflection's, these have `ACC_SUPER`.
    #[jvmti(51, START_OR_LIVE)]
    fn get_class_modifiers(_tool: &Tool, _thread: &mut Thread, class: Kept<Class>, result: Out<i32>) -> Outcome {
        const SUPER: u16 = 0x20;
        result.set((class.modifiers() | class.file().map_or(0, |_| class.class_file_flags() & SUPER)).into())
    }

    #[jvmti(52, START_OR_LIVE)]
    fn get_class_methods(
        _tool: &Tool,
        thread: &mut Thread,
        class: Kept<Class>,
        count: Out<i32>,
        result: Out<*mut MethodId>,
    ) -> Outcome {
        result.set_list(&count, prepared(&class)?.latest(thread).methods().iter().map(MethodId::of))
    }

    #[jvmti(53, START_OR_LIVE)]
    fn get_class_fields(
        _tool: &Tool,
        _thread: &mut Thread,
        class: Kept<Class>,
        count: Out<i32>,
        result: Out<*mut FieldId>,
    ) -> Outcome {
        result.set_list(&count, prepared(&class)?.fields().iter().map(FieldId::of))
    }

    #[jvmti(54, START_OR_LIVE)]
    fn get_implemented_interfaces(
        _tool: &Tool,
        thread: &mut Thread,
        class: Kept<Class>,
        count: Out<i32>,
        result: Out<*mut Reference>,
    ) -> Outcome {
        let declared = prepared(&class)?.interfaces().iter().filter(|_| !class.is_array());
        result.set_objects(thread, &count, declared.map(|interface| interface.mirror(thread)))
    }

    #[jvmti(145, START_OR_LIVE)]
    fn get_class_version_numbers(
        _tool: &Tool,
        thread: &mut Thread,
        class: Kept<Class>,
        minor: Out<i32>,
        major: Out<i32>,
    ) -> Outcome {
        let version = class.latest(thread).file().ok_or(Error::AbsentInformation)?.version;
        minor.set(version.minor.into()).and(major.set(version.major.into()))
    }

    #[jvmti(146, START_OR_LIVE, GET_CONSTANT_POOL)]
    fn get_constant_pool(
        _tool: &Tool,
        thread: &mut Thread,
        class: Kept<Class>,
        count: Out<i32>,
        size: Out<i32>,
        result: Out<*mut u8>,
    ) -> Outcome {
        let pool = &class.latest(thread).file().ok_or(Error::AbsentInformation)?.pool;
        count.set(pool.len() as i32).and(size.set(pool.bytes().len() as i32))?;
        result.set(to_agent(pool.bytes().to_vec())?)
    }

    #[jvmti(55, START_OR_LIVE)]
    fn is_interface(_tool: &Tool, _thread: &mut Thread, class: Kept<Class>, result: Out<bool>) -> Outcome {
        result.set(class.is_interface())
    }

    #[jvmti(56, START_OR_LIVE)]
    fn is_array_class(_tool: &Tool, _thread: &mut Thread, class: Kept<Class>, result: Out<bool>) -> Outcome {
        result.set(class.is_array())
    }

    #[jvmti(45, START_OR_LIVE)]
    fn is_modifiable_class(_tool: &Tool, _thread: &mut Thread, class: Kept<Class>, result: Out<bool>) -> Outcome {
        result.set(redefinition::is_modifiable(&class))
    }

    #[jvmti(57, START_OR_LIVE)]
    fn get_class_loader(_tool: &Tool, thread: &mut Thread, class: Kept<Class>, result: Out<Reference>) -> Outcome {
        result.set(local(thread, class.loader().object(thread)))
    }
);
