//! Finding and defining classes for class loaders, and their assertion status.

use classfile::{BasicType, Utf8};
use metadata::{Class, Loader, boot_loader, known};
use mutator::{Object, Result, Thread, strings};
use runtime::exceptions::{CLASS_NOT_FOUND, ILLEGAL_ARGUMENT};
use runtime::loading::Definition;
use runtime::prelude::*;

use super::exports;
use crate::jni::{Buffer, Unused};
use crate::library::jdk;
use crate::start_cache::{is_older_than_run, read_ahead};

metadata::known_classes! {
    directives = "java/lang/AssertionStatusDirectives" {
        field CLASSES = "classes";
        field CLASS_ENABLED = "classEnabled";
        field PACKAGES = "packages";
        field PACKAGE_ENABLED = "packageEnabled";
        field DEFAULT = "deflt";
    }
}

/// The flags of `JVM_LookupDefineClass`.
const NESTMATE: i32 = 1;
const HIDDEN: i32 = 2;
const STRONG: i32 = 4;
const HONOURS_ANNOTATIONS: i32 = 8;

fn ready(thread: &mut Thread, class: &Class, initialize: bool) -> Result<Object> {
    if initialize {
        class.initialize(thread)?;
    }
    Ok(class.mirror(thread))
}

/// `Class.forName`.
fn for_name(thread: &mut Thread, name: Utf8, initialize: bool, loader: Option<Object>) -> Result<Object> {
    let class = Loader::of(loader.as_ref()).load(thread, name)?;
    let class = class.ok_or_else(|| thread.throw(&CLASS_NOT_FOUND, name))?;
    ready(thread, class, initialize)
}

/// Whether `defineClass` has been called by the JDK's code that reads classes from URLs and modules, not by a subclass's own.
fn is_defined_by_stock_loader(thread: &Thread) -> bool {
    let passes_on =
        |class: &&Class| class.name() == "java/lang/ClassLoader" || class.name() == "java/security/SecureClassLoader";
    let caller = runtime::stack::activations(thread).map(|it| it.method.holder()).find(|class| !passes_on(class));
    caller.is_some_and(|class| {
        class.loader().is_boot()
            && (class.name() == "java/net/URLClassLoader" || class.name().starts_with("jdk/internal/loader/"))
    })
}

exports!(
    fn JVM_FindPrimitiveClass(thread: &mut Thread, name: Utf8<'static>) -> Result<Object> {
        let ty = BasicType::ALL.into_iter().find(|ty| !ty.is_reference() && name == ty.java_name());
        ty.map(|ty| Class::primitive(ty).mirror(thread)).ok_or_else(|| thread.throw(&CLASS_NOT_FOUND, name))
    }

    fn JVM_FindClassFromBootLoader(thread: &mut Thread, name: Utf8<'static>) -> Result<Option<Object>> {
        Ok(boot_loader().load(thread, name)?.map(|class| class.mirror(thread)))
    }

    fn JVM_FindClassFromLoader(
        thread: &mut Thread,
        name: Utf8<'static>,
        initialize: bool,
        loader: Option<Object>,
    ) -> Result<Object> {
        for_name(thread, name, initialize, loader)
    }

    fn JVM_FindClassFromCaller(
        thread: &mut Thread,
        name: Utf8<'static>,
        initialize: bool,
        loader: Option<Object>,
    ) -> Result<Object> {
        for_name(thread, name, initialize, loader)
    }

    fn JVM_FindClassFromClass(
        thread: &mut Thread,
        name: Utf8<'static>,
        initialize: bool,
        from: &Class,
    ) -> Result<Object> {
        from.loader().resolve(thread, name).and_then(|class| ready(thread, class, initialize))
    }

    fn JVM_FindLoadedClass(thread: &mut Thread, loader: Option<Object>, name: Object) -> Result<Option<Object>> {
        let class = Loader::of(loader.as_ref()).find_loaded(Utf8(&super::modules::with_slashes(&name)));
        Ok(class.map(|class| class.mirror(thread)))
    }

    fn JVM_DefineClassWithSource(
        thread: &mut Thread,
        name: Option<Utf8<'static>>,
        loader: Option<Object>,
        bytes: Buffer<u8>,
        length: i32,
        protection_domain: Option<Object>,
        source: Option<Utf8<'static>>,
    ) -> Result<Object> {
        let source = source.and_then(Utf8::as_str);
        let entry = name.zip(source).and_then(|(name, source)| read_ahead::before_definition(name, source));
        let (protection_domain, read_ahead) = (protection_domain.as_ref(), entry.as_ref().map(|entry| &entry.file));
        let loader = Loader::of(loader.as_ref());
        let is_old = |(name, source)| jdk().options.uses_start_cache && is_older_than_run(loader, name, source);
        let is_read_by_jdk = is_defined_by_stock_loader(thread) && name.zip(source).is_some_and(is_old);
        let definition =
            Definition { name, protection_domain, is_read_by_jdk, read_ahead, source, ..Definition::default() };
        Ok(loader.define(thread, bytes.slice(length.max(0) as usize), &definition)?.mirror(thread))
    }

    fn JVM_LookupDefineClass(
        thread: &mut Thread,
        lookup: &Class,
        name: Option<Utf8<'static>>,
        bytes: Buffer<u8>,
        length: i32,
        protection_domain: Option<Object>,
        initialize: bool,
        flags: i32,
        class_data: Option<Object>,
    ) -> Result<Object> {
        let source = lookup.to_string();
        let definition = Definition {
            is_from_image: false,
            is_read_by_jdk: false,
            read_ahead: None,
            name,
            protection_domain: protection_domain.as_ref(),
            class_data: class_data.as_ref(),
            is_hidden: flags & HIDDEN != 0,
            is_unbound: flags & (HIDDEN | STRONG) == HIDDEN,
            nest_host: (flags & NESTMATE != 0).then(|| lookup.nest_host(thread)).transpose()?,
            honours_annotations: flags & HONOURS_ANNOTATIONS != 0,
            source: Some(&source),
        };
        let class = lookup.loader().define(thread, bytes.slice(length.max(0) as usize), &definition)?;
        // `MethodHandleProxies` defines its hidden classes in packages of their own.
        let may_be_elsewhere = flags & (HIDDEN | NESTMATE) == HIDDEN;
        if !may_be_elsewhere && class.package_name() != lookup.package_name() {
            return Err(thread.throw(&ILLEGAL_ARGUMENT, "Lookup class and defined class are in different packages"));
        }
        class.link(thread)?;
        ready(thread, &class, initialize)
    }

    fn JVM_DesiredAssertionStatus(_thread: &mut Thread, _class: Unused, class: &Class) -> Result<bool> {
        Ok(class.file().is_some() && jdk().options.assertions.are_enabled(&class.to_string(), class.loader().is_boot()))
    }

    fn JVM_AssertionStatusDirectives(thread: &mut Thread) -> Result<Object> {
        let assertions = &jdk().options.assertions;
        let result = directives::CLASS.allocate(thread)?;
        for (rules, names_field, enabled_field) in [
            (&assertions.classes, &directives::CLASSES, &directives::CLASS_ENABLED),
            (&assertions.packages, &directives::PACKAGES, &directives::PACKAGE_ENABLED),
        ] {
            let names = known::string::CLASS.array_of(thread, rules, |thread, (name, _)| strings::new(thread, name))?;
            let enabled: Vec<u8> = rules.iter().map(|&(_, enabled)| enabled.into()).collect();
            result.set_reference(names_field, Some(&names));
            result.set_reference(enabled_field, Some(&Object::new_primitive_array(thread, &enabled)?));
        }
        result.set_boolean(&directives::DEFAULT, assertions.by_default);
        Ok(result)
    }
);
