//! The functions about modules. Changes go through the class library, which keeps its own record of them.

use std::ffi::CStr;

use classfile::Utf8;
use metadata::known::KnownMethod;
use metadata::{Class, Loader, known, known_classes};
use mutator::{Argument, Kept, Object, Thread, arguments, strings};
use runtime::exceptions::ILLEGAL_ARGUMENT;
use runtime::prelude::*;

use super::convert::{Out, functions, local};
use super::error::{Error, Outcome, require};
use crate::jni::Reference;

known_classes! {
    modules = "jdk/internal/module/Modules" {
        method READ = "addReads" "(Ljava/lang/Module;Ljava/lang/Module;)V";
        method EXPORT = "addExports" "(Ljava/lang/Module;Ljava/lang/String;Ljava/lang/Module;)V";
        method OPEN = "addOpens" "(Ljava/lang/Module;Ljava/lang/String;Ljava/lang/Module;)V";
        method USE = "addUses" "(Ljava/lang/Module;Ljava/lang/Class;)V";
        method PROVIDE = "addProvides" "(Ljava/lang/Module;Ljava/lang/Class;Ljava/lang/Class;)V";
    }
}

pub(super) fn checked_loader(loader: Option<Object>) -> Outcome<Option<Object>> {
    require(loader.as_ref().is_none_or(|it| known::class_loader::CLASS.is_instance(it)), Error::IllegalArgument)
        .map(|()| loader)
}

fn checked(module: Option<Object>) -> Outcome<Object> {
    Some(module.ok_or(Error::NullPointer)?)
        .filter(|it| known::module::CLASS.is_instance(it))
        .ok_or(Error::InvalidModule)
}

fn change(thread: &mut Thread, method: &KnownMethod, arguments: &[Argument]) -> Outcome {
    let error =
        |thrown: mutator::Thrown| if thrown.is(&ILLEGAL_ARGUMENT) { Error::IllegalArgument } else { thrown.into() };
    method.call(thread, arguments).map(drop).map_err(error)
}

fn share(
    thread: &mut Thread,
    method: &KnownMethod,
    module: Option<Object>,
    package: &CStr,
    to: Option<Object>,
) -> Outcome {
    let package = strings::from_utf8(thread, Utf8(package.to_bytes()))?;
    change(thread, method, arguments![&checked(module)?, &package, &checked(to)?])
}

functions!(
    #[jvmti(3, LIVE)]
    fn get_all_modules(_tool: &Tool, thread: &mut Thread, count: Out<i32>, result: Out<*mut Reference>) -> Outcome {
        let thread = &*thread;
        let of_loader = |loader: &Loader| {
            let modules = loader.named_modules().into_iter().chain([loader.unnamed_module(thread)]);
            modules.filter_map(|module| module.object(thread)).collect::<Vec<_>>()
        };
        result.set_objects(thread, &count, Loader::all(thread).into_iter().flat_map(of_loader))
    }

    #[jvmti(40, LIVE)]
    fn get_named_module(
        _tool: &Tool,
        thread: &mut Thread,
        loader: Option<Object>,
        package: &'static CStr,
        result: Out<Reference>,
    ) -> Outcome {
        let loader = checked_loader(loader)?;
        let package = Loader::of(loader.as_ref()).package(Utf8(package.to_bytes()));
        result.set(local(thread, package.and_then(|package| package.module().object(thread))))
    }

    #[jvmti(94, LIVE)]
    fn add_module_reads(_tool: &Tool, thread: &mut Thread, module: Option<Object>, to: Option<Object>) -> Outcome {
        change(thread, &modules::READ, arguments![&checked(module)?, &checked(to)?])
    }

    #[jvmti(95, LIVE)]
    fn add_module_exports(
        _tool: &Tool,
        thread: &mut Thread,
        module: Option<Object>,
        package: &'static CStr,
        to: Option<Object>,
    ) -> Outcome {
        share(thread, &modules::EXPORT, module, package, to)
    }

    #[jvmti(96, LIVE)]
    fn add_module_opens(
        _tool: &Tool,
        thread: &mut Thread,
        module: Option<Object>,
        package: &'static CStr,
        to: Option<Object>,
    ) -> Outcome {
        share(thread, &modules::OPEN, module, package, to)
    }

    #[jvmti(97, LIVE)]
    fn add_module_uses(_tool: &Tool, thread: &mut Thread, module: Option<Object>, service: Kept<Class>) -> Outcome {
        change(thread, &modules::USE, arguments![&checked(module)?, &service.mirror(thread)])
    }

    #[jvmti(98, LIVE)]
    fn add_module_provides(
        _tool: &Tool,
        thread: &mut Thread,
        module: Option<Object>,
        service: Kept<Class>,
        provider: Kept<Class>,
    ) -> Outcome {
        change(
            thread,
            &modules::PROVIDE,
            arguments![&checked(module)?, &service.mirror(thread), &provider.mirror(thread)],
        )
    }

    #[jvmti(99, LIVE)]
    fn is_modifiable_module(_tool: &Tool, _thread: &mut Thread, module: Option<Object>, result: Out<bool>) -> Outcome {
        checked(module).and_then(|_| result.set(true))
    }
);
