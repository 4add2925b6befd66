//! The functions that describe methods and fields, and that set breakpoints and watches on them.

use classfile::{Code, FieldFlags, LocalVariable, MethodFlags};
use metadata::{Class, Field, Method};
use mutator::Kept;
use runtime::debugging;
use runtime::prelude::*;

use super::convert::{Out, functions, local, set_text, text_to_agent};
use super::error::{Error, Outcome, require};
use crate::jni::Reference;

#[repr(C)]
struct LineEntry {
    start: i64,
    line: i32,
}

#[repr(C)]
struct VariableEntry {
    start: i64,
    length: i32,
    name: *mut u8,
    descriptor: *mut u8,
    signature: *mut u8,
    slot: i32,
}

/// An abstract method has none, and neither has one whose bytecode the VM replaces.
fn code_of(method: &Method) -> Outcome<Option<&Code<'_>>> {
    require(!method.is_native(), Error::NativeMethod).map(|()| method.code())
}

/// Whether the class was compiled with variables. `javac` writes no table for a method that has none.
fn has_variables(class: &Class) -> bool {
    class.methods().iter().filter_map(Method::code).any(Code::has_variable_table)
}

fn location(method: &Method, location: i64) -> Outcome<u32> {
    location.try_into().ok().filter(|_| method.code().is_some()).ok_or(Error::InvalidLocation)
}

functions!(
    #[jvmti(64, START_OR_LIVE)]
    fn get_method_name(
        _tool: &Tool,
        _thread: &mut Thread,
        method: Kept<Method>,
        name: Option<Out<*mut u8>>,
        descriptor: Option<Out<*mut u8>>,
        signature: Option<Out<*mut u8>>,
    ) -> Outcome {
        set_text(&name, Some(method.name().as_bytes()))?;
        set_text(&descriptor, Some(method.descriptor().descriptor().as_bytes()))?;
        set_text(&signature, method.info().and_then(|info| info.signature).map(|it| it.as_bytes()))
    }

    #[jvmti(65, START_OR_LIVE)]
    fn get_method_declaring_class(
        _tool: &Tool,
        thread: &mut Thread,
        method: Kept<Method>,
        result: Out<Reference>,
    ) -> Outcome {
        result.set(local(thread, Some(method.holder().mirror(thread))))
    }

    #[jvmti(66, START_OR_LIVE)]
    fn get_method_modifiers(_tool: &Tool, _thread: &mut Thread, method: Kept<Method>, result: Out<i32>) -> Outcome {
        result.set(method.flags.bits().into())
    }

    #[jvmti(68, START_OR_LIVE)]
    fn get_max_locals(_tool: &Tool, _thread: &mut Thread, method: Kept<Method>, result: Out<i32>) -> Outcome {
        result.set(code_of(&method)?.map_or(0, |code| code.max_locals.into()))
    }

    #[jvmti(69, START_OR_LIVE)]
    fn get_arguments_size(_tool: &Tool, _thread: &mut Thread, method: Kept<Method>, result: Out<i32>) -> Outcome {
        code_of(&method).and_then(|_| result.set(method.head.argument_slots as i32))
    }

    #[jvmti(70, START_OR_LIVE, GET_LINE_NUMBERS)]
    fn get_line_number_table(
        _tool: &Tool,
        _thread: &mut Thread,
        method: Kept<Method>,
        count: Out<i32>,
        result: Out<*mut LineEntry>,
    ) -> Outcome {
        let code =
            code_of(&method)?.filter(|code| code.line_numbers().next().is_some()).ok_or(Error::AbsentInformation)?;
        result.set_list(
            &count,
            code.line_numbers().map(|row| LineEntry { start: row.start.into(), line: row.line.into() }),
        )
    }

    #[jvmti(71, START_OR_LIVE)]
    fn get_method_location(
        _tool: &Tool,
        _thread: &mut Thread,
        method: Kept<Method>,
        start: Out<i64>,
        end: Out<i64>,
    ) -> Outcome {
        let length = code_of(&method)?.map_or(0, |code| code.bytecode.len() as i64);
        start.set(if length == 0 { -1 } else { 0 }).and(end.set(length - 1))
    }

    #[jvmti(72, LIVE, ACCESS_LOCAL_VARIABLES)]
    fn get_local_variable_table(
        _tool: &Tool,
        _thread: &mut Thread,
        method: Kept<Method>,
        count: Out<i32>,
        result: Out<*mut VariableEntry>,
    ) -> Outcome {
        let code = code_of(&method)?
            .filter(|code| code.has_variable_table() || code.max_locals == 0 && has_variables(method.holder()))
            .ok_or(Error::AbsentInformation)?;
        let pool = method.holder().pool();
        let text = |index| text_to_agent(pool.utf8(index).unwrap_or_default().as_bytes());
        let generic: Vec<_> = code.generic_variables(pool).collect();
        let entry = |LocalVariable { start, length, name, descriptor, slot }| {
            let signature = generic.iter().find(|it| (it.start, it.slot, it.name) == (start, slot, name));
            Ok(VariableEntry {
                start: start.into(),
                length: length.into(),
                name: text(name)?,
                descriptor: text(descriptor)?,
                signature: signature.map_or(Ok(std::ptr::null_mut()), |it| text(it.descriptor))?,
                slot: slot.into(),
            })
        };
        result.set_list(&count, code.local_variables().map(entry).collect::<Outcome<Vec<_>>>()?)
    }

    #[jvmti(75, START_OR_LIVE, GET_BYTECODES)]
    fn get_bytecodes(
        _tool: &Tool,
        _thread: &mut Thread,
        method: Kept<Method>,
        count: Out<i32>,
        result: Out<*mut u8>,
    ) -> Outcome {
        result.set_list(&count, code_of(&method)?.into_iter().flat_map(|code| code.bytecode).copied())
    }

    #[jvmti(76, START_OR_LIVE)]
    fn is_method_native(_tool: &Tool, _thread: &mut Thread, method: Kept<Method>, result: Out<bool>) -> Outcome {
        result.set(method.is_native())
    }

    #[jvmti(77, START_OR_LIVE, GET_SYNTHETIC_ATTRIBUTE)]
    fn is_method_synthetic(_tool: &Tool, _thread: &mut Thread, method: Kept<Method>, result: Out<bool>) -> Outcome {
        result.set(method.flags.contains(MethodFlags::SYNTHETIC))
    }

    #[jvmti(91, START_OR_LIVE)]
    fn is_method_obsolete(_tool: &Tool, thread: &mut Thread, method: Kept<Method>, result: Out<bool>) -> Outcome {
        result.set(method.is_obsolete(thread))
    }

    #[jvmti(38, LIVE, BREAKPOINT_EVENTS)]
    fn set_breakpoint(_tool: &Tool, thread: &mut Thread, method: Kept<Method>, at: i64) -> Outcome {
        require(!method.is_obsolete(thread), Error::InvalidLocation)?;
        Ok(debugging::set_breakpoint(thread, &method, location(&method, at)?)?)
    }

    #[jvmti(39, LIVE, BREAKPOINT_EVENTS)]
    fn clear_breakpoint(_tool: &Tool, thread: &mut Thread, method: Kept<Method>, at: i64) -> Outcome {
        Ok(debugging::clear_breakpoint(thread, &method, location(&method, at)?)?)
    }

    #[jvmti(60, START_OR_LIVE)]
    fn get_field_name(
        _tool: &Tool,
        thread: &mut Thread,
        _class: Kept<Class>,
        field: Kept<Field>,
        name: Option<Out<*mut u8>>,
        descriptor: Option<Out<*mut u8>>,
        signature: Option<Out<*mut u8>>,
    ) -> Outcome {
        set_text(&name, Some(field.name().as_bytes()))?;
        set_text(&descriptor, Some(field.descriptor().descriptor().as_bytes()))?;
        set_text(&signature, field.latest(thread).info().and_then(|info| info.signature).map(|it| it.as_bytes()))
    }

    #[jvmti(61, START_OR_LIVE)]
    fn get_field_declaring_class(
        _tool: &Tool,
        thread: &mut Thread,
        _class: Kept<Class>,
        field: Kept<Field>,
        result: Out<Reference>,
    ) -> Outcome {
        result.set(local(thread, Some(field.holder().mirror(thread))))
    }

    #[jvmti(62, START_OR_LIVE)]
    fn get_field_modifiers(
        _tool: &Tool,
        _thread: &mut Thread,
        _class: Kept<Class>,
        field: Kept<Field>,
        result: Out<i32>,
    ) -> Outcome {
        result.set(field.flags.bits().into())
    }

    #[jvmti(63, START_OR_LIVE, GET_SYNTHETIC_ATTRIBUTE)]
    fn is_field_synthetic(
        _tool: &Tool,
        _thread: &mut Thread,
        _class: Kept<Class>,
        field: Kept<Field>,
        result: Out<bool>,
    ) -> Outcome {
        result.set(field.flags.contains(FieldFlags::SYNTHETIC))
    }

    #[jvmti(41, LIVE, FIELD_ACCESS_EVENTS)]
    fn set_field_access_watch(_tool: &Tool, thread: &mut Thread, _class: Kept<Class>, field: Kept<Field>) -> Outcome {
        Ok(debugging::set_watch(thread, &field, false, true)?)
    }

    #[jvmti(42, LIVE, FIELD_ACCESS_EVENTS)]
    fn clear_field_access_watch(_tool: &Tool, thread: &mut Thread, _class: Kept<Class>, field: Kept<Field>) -> Outcome {
        Ok(debugging::set_watch(thread, &field, false, false)?)
    }

    #[jvmti(43, LIVE, FIELD_MODIFICATION_EVENTS)]
    fn set_field_modification_watch(
        _tool: &Tool,
        thread: &mut Thread,
        _class: Kept<Class>,
        field: Kept<Field>,
    ) -> Outcome {
        Ok(debugging::set_watch(thread, &field, true, true)?)
    }

    #[jvmti(44, LIVE, FIELD_MODIFICATION_EVENTS)]
    fn clear_field_modification_watch(
        _tool: &Tool,
        thread: &mut Thread,
        _class: Kept<Class>,
        field: Kept<Field>,
    ) -> Outcome {
        Ok(debugging::set_watch(thread, &field, true, false)?)
    }
);
