//! The native methods through which Java code reaches diagnostic commands and heap dumps.

use metadata::known;
use mutator::{Object, Result, Thread, arguments, strings};
use runtime::builtin;
use runtime::exceptions::ILLEGAL_ARGUMENT;
use runtime::natives::Builtin;
use runtime::prelude::*;

use super::syntax::Parameter;
use super::{Command, Failure, Source, execute, find, offered};
use crate::heap_dump::{Request, Scope};

metadata::known_classes! {
    command_info = "com/sun/management/internal/DiagnosticCommandInfo" {
        method NEW = "<init>" "(Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;ZLjava/util/List;)V";
    }
    argument_info = "com/sun/management/internal/DiagnosticCommandArgumentInfo" {
        method NEW = "<init>" "(Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;ZZZI)V";
    }
    arrays = "java/util/Arrays" {
        method AS_LIST = "asList" "([Ljava/lang/Object;)Ljava/util/List;";
    }
    io_exception = "java/io/IOException" {}
}

pub fn find_native(class: &str, name: &str) -> Option<Builtin> {
    const COMMANDS: &str = "com/sun/management/internal/DiagnosticCommandImpl";
    Some(match (class, name) {
        (COMMANDS, "getDiagnosticCommands") => builtin!(|thread: &mut Thread, _: Object| {
            known::string::CLASS.array_of(thread, offered(Source::Bean), |thread, it| strings::new(thread, it.name))
        }),
        (COMMANDS, "getDiagnosticCommandInfo") => builtin!(describe_all),
        (COMMANDS, "executeDiagnosticCommand") => builtin!(run),
        // The notification is of a change in the list of commands, which never changes.
        (COMMANDS, "setNotificationEnabled") => builtin!(|_: &mut Thread, _: Object, _: bool| Ok(())),
        ("com/sun/management/internal/HotSpotDiagnostic", "dumpHeap0") => builtin!(dump_heap),
        _ => return None,
    })
}

fn run(thread: &mut Thread, _: Object, line: Object) -> Result<Object> {
    let line = strings::to_rust(&line);
    if line.trim_ascii().contains('\n') {
        return Err(thread.throw(&ILLEGAL_ARGUMENT, "The bean runs one command at a time"));
    }
    match execute(thread, Source::Bean, &line) {
        Ok(text) => strings::new(thread, &text),
        Err(Failure::Refused(reason)) => Err(thread.throw(&ILLEGAL_ARGUMENT, reason)),
        Err(Failure::Thrown(thrown)) => Err(thrown),
    }
}

fn describe_all(thread: &mut Thread, _: Object, names: Object) -> Result<Object> {
    command_info::CLASS.array_of(thread, names.elements(), |thread, name| {
        let name = strings::to_rust(&thread.non_null(name)?);
        let command = find(Source::Bean, &name).map_err(|reason| thread.throw(&ILLEGAL_ARGUMENT, reason))?;
        describe(thread, command)
    })
}

fn describe(thread: &mut Thread, command: &Command) -> Result<Object> {
    let mut positions = 0..;
    let parameters = argument_info::CLASS.array_of(thread, command.parameters, |thread, parameter| {
        let position = if parameter.is_option { None } else { positions.next() };
        describe_parameter(thread, parameter, position.unwrap_or(-1))
    })?;
    let parameters = arrays::AS_LIST.call(thread, arguments![&parameters])?.into_object();
    let [name, description, impact] =
        [command.name, command.description, command.impact].map(|it| strings::new(thread, it));
    command_info::NEW.construct(thread, arguments![&name?, &description?, &impact?, true, parameters.as_ref()])
}

fn describe_parameter(thread: &mut Thread, parameter: &Parameter, position: i32) -> Result<Object> {
    let &Parameter { name, ty, description, default, is_option, is_mandatory } = parameter;
    let [name, description, ty] = [name, description, ty.name()].map(|text| strings::new(thread, text));
    let default = default.map(|text| strings::new(thread, text)).transpose()?;
    argument_info::NEW.construct(
        thread,
        arguments![&name?, &description?, &ty?, default.as_ref(), is_mandatory, is_option, false, position],
    )
}

fn dump_heap(thread: &mut Thread, _: Object, file: Object, only_live: bool) -> Result<()> {
    let (path, scope) = (strings::to_rust(&file), if only_live { Scope::Live } else { Scope::All });
    let request = Request { path: path.as_ref(), scope, gzip_level: None, overwrites: false };
    request.write(thread).map(drop).map_err(|reason| thread.throw(&io_exception::CLASS, reason))
}
