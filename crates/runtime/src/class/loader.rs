//! Class loaders, and finding a class by name through one (JVMS 5.3).
//!
//! No lock is held while a class is parsed or its supertypes load. Threads that race to load one boot class each do the
//! work, and all take the class of the first to finish.

use classfile::{BasicType, FieldType, Utf8, names};
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

use super::{Class, ClassLoaderData, Definition, Module, Package, constraints, dotted, identified_by_address};
use crate::exceptions::{CLASS_CIRCULARITY_ERROR, CLASS_NOT_FOUND, LINKAGE_ERROR, NO_CLASS_DEF_FOUND_ERROR};
use crate::unloading::Dead;
use crate::{Object, Result, Root, Thread, arguments, known, strings, sync, vm};

pub struct Loader {
    /// The `java.lang.ClassLoader`; null for the boot loader.
    object: Root,
    pub(crate) loader_data: &'static ClassLoaderData,
    /// The classes of which this is the defining or an initiating loader. Arrays and hidden classes are not listed.
    classes: RwLock<FxHashMap<&'static [u8], &'static Class>>,
    pub(super) packages: RwLock<FxHashMap<Box<[u8]>, &'static Package>>,
    pub(super) modules: Mutex<Vec<&'static Module>>,
    unnamed_module: std::sync::OnceLock<&'static Module>,
    /// By class name, what an agent's retransformation starts from, where that is not the file that was defined.
    pub starting_files: Mutex<FxHashMap<Vec<u8>, Vec<u8>>>,
}

identified_by_address!(Loader);

static LOADERS: Mutex<Vec<&'static Loader>> = Mutex::new(Vec::new());

pub(super) fn forget_unloaded(dead: &Dead) {
    let mut loaders = LOADERS.lock();
    loaders.retain(|loader| !dead.has_loader(loader));
    loaders.iter().for_each(|loader| loader.forget_unloaded_modules(dead));
}

impl Loader {
    fn new(object: Option<&Object>) -> &'static Self {
        let is_builtin =
            |class: &Class| class.loader.is_boot() && class.name.starts_with("jdk/internal/loader/ClassLoaders$");
        let loader_data = ClassLoaderData::new(object.is_none_or(|object| is_builtin(object.class())));
        let loader = loader_data.arena.put(Self {
            object: loader_data.root(object),
            loader_data,
            modules: Mutex::default(),
            starting_files: Mutex::default(),
            classes: RwLock::default(),
            packages: RwLock::default(),
            unnamed_module: std::sync::OnceLock::new(),
        });
        loader_data.finish(Some(loader.object));
        LOADERS.lock().push(loader);
        loader
    }

    /// Good until the next safepoint.
    pub fn all() -> Vec<&'static Self> {
        LOADERS.lock().clone()
    }

    pub(crate) fn new_boot() -> &'static Self {
        Self::new(None)
    }

    /// The loader behind a `java.lang.ClassLoader`, or the boot loader.
    pub fn of(object: Option<&Object>) -> &'static Self {
        static CREATING: Mutex<()> = Mutex::new(());
        let Some(object) = object else { return vm().boot_loader() };
        let existing = || {
            let address = object.get::<i64>(&known::class_loader::VM_LOADER) as usize;
            // SAFETY: the hidden field holds zero or what is stored below.
            unsafe { std::ptr::with_exposed_provenance::<Self>(address).as_ref() }
        };
        existing().unwrap_or_else(|| {
            let _held = CREATING.lock();
            existing().unwrap_or_else(|| {
                let loader = Self::new(Some(object));
                std::sync::atomic::fence(std::sync::atomic::Ordering::Release);
                object.set(&known::class_loader::VM_LOADER, std::ptr::from_ref(loader).expose_provenance() as i64);
                loader
            })
        })
    }

    pub fn object(&self, thread: &Thread) -> Option<Object> {
        self.object.get(thread)
    }

    pub fn is_boot(&self) -> bool {
        self.object.is_null()
    }

    /// Whether this is the boot or the platform loader, whose classes are the JDK's.
    pub fn is_trusted(&self, thread: &Thread) -> bool {
        self.object(thread)
            .is_none_or(|object| object.class().name == "jdk/internal/loader/ClassLoaders$PlatformClassLoader")
    }

    /// The loader as messages name it.
    pub fn describe(&self, thread: &Thread) -> String {
        let Some(object) = self.object(thread) else { return "'bootstrap'".into() };
        let name = object.reference(&known::class_loader::NAME_AND_ID);
        name.map_or_else(|| object.class().to_string(), |name| strings::to_rust(&name))
    }

    pub fn unnamed_module(&'static self, thread: &Thread) -> &'static Module {
        self.unnamed_module.get_or_init(|| {
            let module = Module::new(None, self);
            if let Some(object) =
                self.object(thread).and_then(|loader| loader.reference(&known::class_loader::UNNAMED_MODULE))
            {
                module.attach(&object);
            }
            module
        })
    }

    /// A class, not an array, that this loader has already defined or initiated.
    pub fn find_loaded(&self, name: Utf8) -> Option<&'static Class> {
        self.classes.read().get(name.as_bytes()).copied()
    }

    pub fn loaded_classes(&self) -> Vec<&'static Class> {
        self.classes.read().values().copied().collect()
    }

    /// Like [`Self::load`], but an absent class is a `NoClassDefFoundError`.
    pub fn resolve(&'static self, thread: &Thread, name: Utf8) -> Result<&'static Class> {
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
    pub fn resolve_type(&'static self, thread: &Thread, ty: FieldType) -> Result<&'static Class> {
        ty.class_name().map_or_else(|| Ok(Class::primitive(ty.basic_type())), |name| self.resolve(thread, name))
    }

    /// Loads a class or array class by its internal name. An absent class is `None`, or whatever the loader threw.
    pub fn load(&'static self, thread: &Thread, name: Utf8) -> Result<Option<&'static Class>> {
        if let Some(class) = self.find_loaded(name) {
            return Ok(Some(class));
        }
        if !names::is_class_or_array_name(name) {
            return Ok(None);
        }
        if name.starts_with("[") {
            return self.load_array(thread, FieldType::new(name));
        }
        if thread.defining.borrow().iter().any(|&(pending, loader)| pending == name && loader == self) {
            return Err(thread.throw(&CLASS_CIRCULARITY_ERROR, name));
        }
        thread.check_stack()?;
        match self.object(thread) {
            None => self.load_from_boot_path(thread, name),
            Some(object) if object.reference(&known::class_loader::PARALLEL_LOCK_MAP).is_some() => {
                self.ask_java(thread, &object, name)
            }
            Some(object) => sync::with_lock(thread, &object, || match self.find_loaded(name) {
                Some(class) => Ok(Some(class)),
                None => self.ask_java(thread, &object, name),
            }),
        }
    }

    fn load_array(&'static self, thread: &Thread, ty: FieldType) -> Result<Option<&'static Class>> {
        let element = match ty.element().class_name() {
            Some(name) => self.load(thread, name)?,
            None => {
                Some(Class::primitive(ty.element().basic_type())).filter(|class| class.basic_type() != BasicType::Void)
            }
        };
        element.map(|element| (0..ty.dimensions()).try_fold(element, |class, _| class.array_class(thread))).transpose()
    }

    fn load_from_boot_path(&'static self, thread: &Thread, name: Utf8) -> Result<Option<&'static Class>> {
        let module = self.module_of(thread, name);
        let Some(file) = vm().library.find_boot_class(module.name.as_deref(), name) else { return Ok(None) };
        let definition = Definition {
            name: Some(name),
            source: Some(&file.source),
            is_from_image: file.is_from_image,
            ..Definition::default()
        };
        self.define_boot_class(thread, file.bytes, &definition).map(Some)
    }

    fn ask_java(&'static self, thread: &Thread, object: &Object, name: Utf8) -> Result<Option<&'static Class>> {
        let binary_name: Vec<u8> = name.as_bytes().iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
        let binary_name = strings::from_utf8(thread, Utf8(&binary_name))?;
        let mirror = known::class_loader::LOAD_CLASS.call(thread, arguments![object, &binary_name])?.into_object();
        let class =
            mirror.map(|mirror| Class::of_mirror(&mirror)).filter(|class| class.name == name && !class.is_primitive());
        class.map(|class| self.record(thread, class)).transpose()
    }

    /// Lists a class under its name, and answers the class that is listed, which an earlier one remains.
    pub(super) fn record(&'static self, thread: &Thread, class: &'static Class) -> Result<&'static Class> {
        let listed = constraints::if_allowed(self, class, || {
            *self.classes.write().entry(class.name.as_bytes()).or_insert_with(|| {
                self.loader_data.depend_on(thread, class);
                class
            })
        });
        listed.ok_or_else(|| {
            let (loader, name) = (self.describe(thread), dotted(class.name));
            let message = format_args!(
                "loader constraint violation: loader {loader} wants to load class {name}. A different class with the same \
                 name was previously loaded by a loader that it shares a signature with."
            );
            thread.throw(&LINKAGE_ERROR, message)
        })
    }
}
