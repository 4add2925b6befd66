//! Giving classes their mirrors, and loading the first classes, which come before `java.lang.Class` does.

use classfile::BasicType;
use metadata::{Class, Loader, Module, Package, boot_loader, known};
use mutator::{ClassMirror, LoaderObject, ModuleObject, Object, Result, SlotAccess, Thread};

use super::{ArrayClasses, Definition, Linking, LoadingKnown};

/// Loads what every object needs: `Object`, `Class`, `String`, and the primitive types with their arrays.
pub(crate) fn bootstrap(thread: &mut Thread) {
    let mut load = || {
        known::class::CLASS.load(thread)?;
        for class in boot_loader().loaded_classes() {
            create_mirror(thread, class, &Definition::default())?;
        }
        known::object::CLASS.loaded().link(thread)?;
        for ty in BasicType::ALL.into_iter().filter(|ty| !ty.is_reference()) {
            let class = Class::new_primitive(ty);
            create_mirror(thread, class, &Definition::default())?;
            if ty != BasicType::Void {
                class.array_class(thread)?;
            }
        }
        for class in
            [&known::string::CLASS, &known::class_loader::CLASS, &known::module::CLASS, &known::throwable::CLASS]
        {
            class.load(thread)?.link(thread)?;
        }
        known::class::CLASS.loaded().link(thread)
    };
    load().expect("the JDK's core classes load");
}

/// A class gets its mirror before anyone can see it. [`bootstrap`] catches up on the few that load before
/// `java.lang.Class`.
pub(super) fn create_mirror(thread: &mut Thread, class: &Class, definition: &Definition) -> Result<()> {
    if known::class::CLASS.if_loaded().is_none() {
        return Ok(());
    }
    let mirror = Object::new_mirror(thread, class)?;
    mirror.set(&known::class::MODIFIERS, class.modifiers());
    mirror.set_boolean(&known::class::PRIMITIVE, class.is_primitive());
    if let Some(field) = known::class::CLASS_FILE_FLAGS.find() {
        mirror.set(field, class.class_file_flags());
    }
    mirror.set_reference(&known::class::LOADER, class.loader().object(thread).as_ref());
    mirror.set_reference(&known::class::MODULE, class.module().object(thread).as_ref());
    mirror.set_reference(&known::class::PROTECTION_DOMAIN, definition.protection_domain);
    mirror.set_reference(&known::class::CLASS_DATA, definition.class_data);
    mirror.set_reference(&known::class::COMPONENT_TYPE, class.component().map(|class| class.mirror(thread)).as_ref());
    class.mirror_slot().fill(&mirror);
    Ok(())
}

/// Records a named module. `packages` have slashes. Fails with a package that the loader has in another module.
pub fn define_module<'a>(
    thread: &Thread,
    loader: &'a Loader,
    object: &Object,
    (name, is_open): (String, bool),
    packages: &[&[u8]],
) -> std::result::Result<(&'a Module, &'a [Package]), &'a Package> {
    let defined @ (module, _) = loader.define_module(name, is_open, packages, |module| module.attach(object))?;
    if module == Module::base() {
        // Until now mirrors had no module. Other threads exist, but none of them loads classes.
        let primitives = BasicType::ALL.into_iter().filter(|ty| !ty.is_reference()).map(Class::primitive);
        for class in
            boot_loader().loaded_classes().into_iter().chain(primitives).flat_map(Class::with_its_array_classes)
        {
            class.mirror(thread).set_reference(&known::class::MODULE, Some(object));
        }
    }
    Ok(defined)
}
