//! Calling the class library for a command.

use classfile::Utf8;
use metadata::known::KnownMethod;
use metadata::{Class, boot_loader};
use mutator::{Argument, Object, Result, Thread, arguments, strings};
use runtime::exceptions::NO_SUCH_METHOD_ERROR;
use runtime::prelude::*;

use super::Outcome;
use crate::attaching;

metadata::known_classes! {
    modules = "jdk/internal/module/Modules" {
        method LOAD = "loadModule" "(Ljava/lang/String;)Ljava/lang/Module;";
    }
    support = "jdk/internal/vm/VMSupport" {
        method PROPERTIES = "serializePropertiesToByteArray" "()[B";
        method AGENT_PROPERTIES = "serializeAgentPropertiesToByteArray" "()[B";
    }
}

/// Gives a tool's thread the `java.lang.Thread` that it needs to run Java code, unless it has one.
pub fn become_java_thread(thread: &mut Thread) -> Result<()> {
    if thread.object().is_some() { Ok(()) } else { attaching::adopt_system_thread(thread, "Attach Listener") }
}

/// Loads one of the boot loader's modules, unless the boot layer has it.
pub(super) fn load_module(thread: &mut Thread, name: &str) -> Result<()> {
    become_java_thread(thread)?;
    let name = strings::new(thread, name)?;
    modules::LOAD.call(thread, arguments![&name]).map(drop)
}

pub(super) fn boot_class(thread: &mut Thread, name: &str) -> Result<&'static Class> {
    become_java_thread(thread)?;
    let class = boot_loader().resolve(thread, Utf8::new(name))?;
    class.initialize(thread).map(|()| class)
}

/// Calls a method, and returns the object that it answers.
pub(super) fn call(thread: &mut Thread, method: &KnownMethod, arguments: &[Argument]) -> Result<Option<Object>> {
    become_java_thread(thread)?;
    Ok(match method.call(thread, arguments)? {
        mutator::Value::Reference(object) => object,
        _ => None,
    })
}

/// Calls a method that answers its text in UTF-8.
pub(super) fn print(thread: &mut Thread, method: &KnownMethod, arguments: &[Argument]) -> Outcome {
    Ok(decode(call(thread, method, arguments)?))
}

fn decode(bytes: Option<Object>) -> String {
    bytes.map(|bytes| String::from_utf8_lossy(&bytes.to_bytes()).into_owned()).unwrap_or_default()
}

/// In the format of `Properties.store`, as are the next two.
pub fn system_properties(thread: &mut Thread) -> Outcome {
    print(thread, &support::PROPERTIES, &[])
}

pub fn agent_properties(thread: &mut Thread) -> Outcome {
    print(thread, &support::AGENT_PROPERTIES, &[])
}

pub(super) fn security_properties(thread: &mut Thread) -> Outcome {
    const NAME: &str = "serializeSecurityPropertiesToByteArray";
    let method = boot_class(thread, support::CLASS.name())?.declared_method(Utf8::new(NAME), Utf8::new("()[B"));
    let method =
        method.ok_or_else(|| thread.throw(&NO_SUCH_METHOD_ERROR, format_args!("this JDK lacks VMSupport.{NAME}")))?;
    Ok(decode(method.call(thread, &[])?.into_object()))
}
