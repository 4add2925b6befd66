//! Class loaders, and the classes that each has defined or initiated. `runtime` does the loading.

use std::sync::OnceLock;

use classfile::Utf8;
use locks::{Mutex, RwLock, rank};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Class, ClassLoaderData, Dead, Module, Package, UnfinishedData, constraints, identified_by_address, registry,
};
use crate::id::{NoUnloading, extend};
use crate::root_slot::RootSlot;

pub struct Loader {
    /// The `java.lang.ClassLoader`; null for the boot loader.
    object: &'static RootSlot,
    pub(super) loader_data: &'static ClassLoaderData,
    /// The classes of which this is the defining or an initiating loader. Arrays and hidden classes are not listed.
    classes: RwLock<rank::LoadedClasses, FxHashMap<&'static [u8], &'static Class>>,
    pub(super) packages: RwLock<rank::Packages, FxHashMap<&'static [u8], &'static Package>>,
    pub(super) modules: Mutex<rank::ModuleList, Vec<&'static Module>>,
    pub(super) unnamed_module: OnceLock<&'static Module>,
    /// By class name, the class file that an agent's retransformation starts from, where that differs from the one that
    /// was defined.
    pub starting_files: Mutex<rank::Leaf, FxHashMap<Vec<u8>, Vec<u8>>>,
    /// Hashes of the paths of its jars that were there before the VM started.
    pub old_jars: Mutex<rank::Leaf, FxHashSet<u64>>,
}

identified_by_address!(Loader);

#[inline]
pub fn boot_loader() -> &'static Loader {
    // SAFETY: it is permanent.
    registry().boot_loader.get_or_init(|| unsafe { Loader::new(true, |_| {}) })
}

pub(super) fn forget_unloaded(dead: &Dead) {
    let mut loaders = registry().loaders.lock();
    loaders.retain(|loader| !dead.has_loader(loader));
    loaders.iter().for_each(|loader| loader.forget_unloaded_modules(dead));
}

impl Loader {
    /// `store_object` puts the `ClassLoader` in its slot.
    ///
    /// # Safety
    /// The loader is permanent, or that object stays alive while the result is used.
    pub unsafe fn new<'a>(is_permanent: bool, store_object: impl FnOnce(&RootSlot)) -> &'a Self {
        let data = UnfinishedData::new(is_permanent);
        let loader = data.0.arena.keep(Self {
            object: data.own_slot(),
            loader_data: data.0,
            modules: Mutex::default(),
            starting_files: Mutex::default(),
            old_jars: Mutex::default(),
            classes: RwLock::default(),
            packages: RwLock::default(),
            unnamed_module: OnceLock::new(),
        });
        store_object(loader.object);
        data.set_holder(loader.object);
        registry().loaders.lock().push(loader);
        loader
    }

    pub fn all(_: &impl NoUnloading) -> Vec<&Self> {
        registry().loaders.lock().clone()
    }

    pub fn object_slot(&self) -> &RootSlot {
        self.object
    }

    pub fn loader_data(&self) -> &ClassLoaderData {
        self.loader_data
    }

    #[inline]
    pub fn is_boot(&self) -> bool {
        self.object.is_null()
    }

    /// A class, not an array, that this loader has already defined or initiated.
    pub fn find_loaded(&self, name: Utf8) -> Option<&Class> {
        self.classes.read().get(name.as_bytes()).copied()
    }

    pub fn loaded_classes(&self) -> Vec<&Class> {
        self.classes.read().values().copied().collect()
    }

    /// Records a class under its name, unless a loader constraint forbids that. Returns the class that is recorded: if
    /// the name has one already, that one stays.
    ///
    /// # Safety
    /// `depend_on_class` makes this loader's data keep the class alive. It is called if the class is new here.
    pub unsafe fn list(&self, class: &Class, depend_on_class: impl FnOnce()) -> Option<&Class> {
        // SAFETY: the caller's promise. The constraints forget what is unloaded.
        let (loader, class) = unsafe { (extend(self), extend(class)) };
        constraints::if_allowed(loader, class, || {
            *self.classes.write().entry(class.name.as_bytes()).or_insert_with(|| {
                depend_on_class();
                class
            })
        })
    }
}

impl Class {
    /// Whether this class or interface has been defined successfully. That is never so for an array or a redefined
    /// version.
    pub fn is_defined(&self) -> bool {
        let is_listed = || self.loader.find_loaded(self.name) == Some(self);
        self.file().is_some() && if self.is_hidden { !self.mirror.is_null() } else { is_listed() }
    }

    /// The class that a name resolves to from this class, if that is known without loading. The name is not an array's.
    pub fn loaded_class(&self, name: Utf8) -> Option<&Class> {
        // Only the JDK can define a class in a `java` package, so all loaders agree on it.
        self.loader.find_loaded(name).or_else(|| boot_loader().find_loaded(name).filter(|_| name.starts_with("java/")))
    }
}
