//! What the library tells the VM about modules, and asks about the boot loader's packages.

use classfile::Utf8;
use metadata::{Loader, Module, Readers, boot_loader, dotted, known};
use mutator::{Object, Result, Thread, strings};
use runtime::exceptions::{ILLEGAL_ARGUMENT, ILLEGAL_STATE};
use runtime::loading::define_module;
use runtime::prelude::*;
use rustc_hash::FxHashSet;

use super::exports;
use crate::library::jdk;

/// The name of a class or package in its internal form.
pub fn with_slashes(name: &Object) -> Vec<u8> {
    strings::to_utf8(name).into_iter().map(|byte| if byte == b'.' { b'/' } else { byte }).collect()
}

fn module_of<'a>(thread: &mut Thread, object: &'a Object) -> Result<&'a Module> {
    Module::of(thread, object).ok_or_else(|| thread.throw(&ILLEGAL_ARGUMENT, "the module has not been defined"))
}

fn export(thread: &mut Thread, from: &Object, package: &Object, readers: Readers) -> Result<()> {
    let (module, name) = (module_of(thread, from)?, with_slashes(package));
    if module.name.is_none() {
        return Ok(());
    }
    let missing =
        || thread.throw(&ILLEGAL_ARGUMENT, format_args!("Package {} not found in {module}", dotted(Utf8(&name))));
    let package = module.loader().package(Utf8(&name)).filter(|package| package.module() == module);
    package.map(|package| package.export(readers)).ok_or_else(missing)
}

/// Where the boot loader reads a package's classes. Proxies and classes that agents inject have no location.
fn boot_location(package: Utf8) -> Option<String> {
    match boot_loader().package(package) {
        Some(named) => named.module().location.get().cloned(),
        None => jdk().boot_path.source_of(package),
    }
}

exports!(
    fn JVM_DefineModule(
        thread: &mut Thread,
        object: Object,
        is_open: bool,
        version: Option<Object>,
        location: Option<Object>,
        packages: Option<Object>,
    ) -> Result<()> {
        let name = strings::to_rust(&thread.non_null(object.reference(&known::module::NAME))?);
        let names: Vec<_> = packages.iter().flat_map(Object::elements).flatten().map(|it| with_slashes(&it)).collect();
        let packages: Vec<_> = names.iter().map(Vec::as_slice).collect();
        let loader = object.reference(&known::module::LOADER);
        let defined = define_module(thread, Loader::of(loader.as_ref()), &object, (name.clone(), is_open), &packages);
        let (module, _) = defined.map_err(|taken| {
            let message =
                format_args!("A package of module {name} is already in {}, of the same loader", taken.module());
            thread.throw(&ILLEGAL_STATE, message)
        })?;
        module.describe(version.as_ref().map(strings::to_rust), location.as_ref().map(strings::to_rust));
        Ok(())
    }

    fn JVM_DefineArchivedModules(thread: &mut Thread, _platform_loader: Object, _system_loader: Object) -> Result<()> {
        crate::start_cache::define_modules(thread)
    }

    fn JVM_SetBootLoaderUnnamedModule(thread: &mut Thread, object: Object) -> Result<()> {
        boot_loader().unnamed_module(thread).attach(&object);
        Ok(())
    }

    fn JVM_AddModuleExports(thread: &mut Thread, from: Object, package: Object, to: Object) -> Result<()> {
        module_of(thread, &to).and_then(|reader| export(thread, &from, &package, Readers::One(reader)))
    }

    fn JVM_AddModuleExportsToAll(thread: &mut Thread, from: Object, package: Object) -> Result<()> {
        export(thread, &from, &package, Readers::All)
    }

    fn JVM_AddModuleExportsToAllUnnamed(thread: &mut Thread, from: Object, package: Object) -> Result<()> {
        export(thread, &from, &package, Readers::AllUnnamed)
    }

    fn JVM_AddReadsModule(thread: &mut Thread, from: Object, to: Option<Object>) -> Result<()> {
        let readable = to.as_ref().map_or(Ok(Readers::AllUnnamed), |to| module_of(thread, to).map(Readers::One))?;
        module_of(thread, &from).map(|module| module.add_reads(readable))
    }

    fn JVM_GetSystemPackage(thread: &mut Thread, name: Object) -> Result<Option<Object>> {
        let name = with_slashes(&name);
        let has_class = || boot_loader().loaded_classes().iter().any(|class| class.package_name() == Utf8(&name));
        let location = boot_location(Utf8(&name)).filter(|_| has_class());
        location.map(|location| strings::new(thread, &location)).transpose()
    }

    /// The library assumes that each package in this list has a location.
    fn JVM_GetSystemPackages(thread: &mut Thread) -> Result<Object> {
        let classes = boot_loader().loaded_classes();
        let mut packages: FxHashSet<_> = classes.into_iter().map(|class| class.package_name()).collect();
        packages.retain(|&package| boot_location(package).is_some());
        known::string::CLASS.array_of(thread, packages, |thread, name| strings::from_utf8(thread, name))
    }
);
