//! Finding a class by name through a loader (JVMS 5.3). A loader keeps alive every class whose loading
//! it has initiated.

use classfile::{BasicType, FieldType, Utf8, names};
use easy_ext::ext;
use metadata::{Class, ClassBytes, Loader, Module, dotted, known};
use mutator::{ClassMirror, LoaderObject, LoaderRoots, Object, Result, Thread, arguments, strings};

use super::define::define_boot_class;
use super::last_run::boot_classes;
use super::{ArrayClasses, BootClassFile, Defining, Definition};
use crate::calls::CallingKnown;
use crate::exceptions::{
    CLASS_CIRCULARITY_ERROR, CLASS_NOT_FOUND, LINKAGE_ERROR, NO_CLASS_DEF_FOUND_ERROR, Throwing, ThrowingForMonitors,
    VIRTUAL_MACHINE_ERROR,
};
use crate::{monitors, runtime};

/// Loading a class.
#[ext(Loading)]
pub impl Loader {
    /// The loader as messages name it.
    fn describe(&self, thread: &Thread) -> String {
        let Some(object) = self.object(thread) else { return "'bootstrap'".into() };
        let name = object.reference(&known::class_loader::NAME_AND_ID);
        name.map_or_else(|| object.class().to_string(), |name| strings::to_rust(&name))
    }

    /// Like [`Self::load`], but an absent class is a `NoClassDefFoundError`.
    fn resolve(&self, thread: &mut Thread, name: Utf8) -> Result<&Class> {
        match self.load(thread, name) {
            Ok(Some(class)) => Ok(class),
            Ok(None) => Err(thread.throw(&NO_CLASS_DEF_FOUND_ERROR, name)),
            Err(failure) if failure.is(&CLASS_NOT_FOUND) => {
                Err(thread.throw(&NO_CLASS_DEF_FOUND_ERROR, name).caused_by(&failure.0))
            }
            Err(failure) => Err(failure),
        }
    }

    /// The class that a descriptor names, which may be primitive.
    fn resolve_type(&self, thread: &mut Thread, ty: FieldType) -> Result<&Class> {
        ty.class_name().map_or_else(|| Ok(Class::primitive(ty.basic_type())), |name| self.resolve(thread, name))
    }

    /// Loads a class or array class by its internal name. An absent class is `None`, or whatever the loader threw.
    fn load(&self, thread: &mut Thread, name: Utf8) -> Result<Option<&Class>> {
        if let Some(class) = self.find_loaded(name) {
            return Ok(Some(class));
        }
        if !names::is_class_or_array_name(name) {
            return Ok(None);
        }
        if name.starts_with("[") {
            return self.load_array(thread, FieldType::new(name));
        }
        if Defining::of(thread).has(name, Some(self)) {
            return Err(thread.throw(&CLASS_CIRCULARITY_ERROR, name));
        }
        thread.check_stack()?;
        let _timer = super::Phase::Loading.begin();
        match self.object(thread) {
            None => self.load_from_boot_path(thread, name),
            Some(object) if object.reference(&known::class_loader::PARALLEL_LOCK_MAP).is_some() => {
                self.ask_java(thread, &object, name)
            }
            Some(object) => {
                monitors::enter(thread, &object).map_err(|error| thread.throw_for_monitor(error))?;
                let loaded = self
                    .find_loaded(name)
                    .map_or_else(|| self.ask_java(thread, &object, name), |class| Ok(Some(class)));
                monitors::exit(thread, &object).map_err(|error| thread.throw_for_monitor(error))?;
                loaded
            }
        }
    }
}

#[ext]
impl Loader {
    fn load_array(&self, thread: &mut Thread, ty: FieldType) -> Result<Option<&Class>> {
        let element = match ty.element().class_name() {
            Some(name) => self.load(thread, name)?,
            None => {
                Some(Class::primitive(ty.element().basic_type())).filter(|class| class.basic_type() != BasicType::Void)
            }
        };
        element.map(|element| (0..ty.dimensions()).try_fold(element, |class, _| class.array_class(thread))).transpose()
    }

    fn load_from_boot_path(&self, thread: &mut Thread, name: Utf8) -> Result<Option<&Class>> {
        let module = module_of(thread, self, name);
        let expected = boot_classes().filter(|_| module == Module::base());
        let prepared = expected.and_then(|classes| classes.take(name));
        let in_image = expected.filter(|_| prepared.is_none()).and_then(|classes| classes.file_of(name));
        let file = match prepared {
            Some(class) => Some(BootClassFile::in_image("java.base", class.file_bytes().into())),
            None => runtime().library.find_boot_class(module.name.as_deref(), name, in_image.as_ref()),
        };
        let Some(file) = file else { return Ok(None) };
        let definition = Definition {
            name: Some(name),
            source: Some(&file.source),
            is_from_image: file.is_from_image,
            // An agent may add a jar that it has just written.
            is_read_by_jdk: file.is_from_image,
            read_ahead: in_image.as_ref(),
            ..Definition::default()
        };
        define_boot_class(thread, ClassBytes::of(&file.bytes), prepared, &definition).map(Some)
    }

    fn ask_java(&self, thread: &mut Thread, object: &Object, name: Utf8) -> Result<Option<&Class>> {
        let binary_name: Vec<u8> = name.as_bytes().iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
        let binary_name = strings::from_utf8(thread, Utf8(&binary_name))?;
        let mirror = known::class_loader::LOAD_CLASS.call(thread, arguments![object, &binary_name])?.into_object();
        let class = mirror.as_ref().map(Class::of_mirror).filter(|class| class.name() == name && !class.is_primitive());
        class.map(|class| record(thread, self, class)).transpose()
    }
}

/// Loads a class only to choose a layout or a shape. Any failure but a `VirtualMachineError` gives `None`.
pub(super) fn try_loading<'a>(thread: &mut Thread, loader: &'a Loader, name: Utf8) -> Result<Option<&'a Class>> {
    loader
        .load(thread, name)
        .or_else(|failure| if failure.is(&VIRTUAL_MACHINE_ERROR) { Err(failure) } else { Ok(None) })
}

/// The module that a class of this name belongs to if the loader defines it.
pub(super) fn module_of<'a>(thread: &Thread, loader: &'a Loader, class_name: Utf8) -> &'a Module {
    loader.named_module_of(class_name).unwrap_or_else(|| loader.unnamed_module(thread))
}

/// Records the loader as an initiating loader of the class. If it has a class of that name already, returns that one.
pub(super) fn record<'a>(thread: &mut Thread, loader: &'a Loader, class: &Class) -> Result<&'a Class> {
    // SAFETY: the closure makes the loader's data keep the class alive.
    let listed = unsafe { loader.list(class, || _ = loader.loader_data().depend_on(thread, class)) };
    listed.ok_or_else(|| {
        let (loader, name) = (loader.describe(thread), dotted(class.name()));
        let message = format_args!(
            "loader constraint violation: loader {loader} wants to load class {name}. A different class with the same \
             name was previously loaded by a loader that it shares a signature with."
        );
        thread.throw(&LINKAGE_ERROR, message)
    })
}
