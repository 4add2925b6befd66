//! Modules and packages, as far as access checks need them. The library builds the graph and tells the VM.
//!
//! Until `java.base` is defined, every boot class belongs to it, and mirrors have no module.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use classfile::{Utf8, names};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::{Class, Loader, identified_by_address};
use crate::unloading::Dead;
use crate::{Object, Root, Thread, known, vm};

const BASE_NAME: &str = "java.base";

#[derive(Default)]
pub struct Modules {
    base: OnceLock<&'static Module>,
    base_is_defined: AtomicBool,
}

pub struct Module {
    /// `None` for a loader's unnamed module.
    pub name: Option<String>,
    pub loader: &'static Loader,
    pub version: OnceLock<String>,
    pub location: OnceLock<String>,
    object: Root,
    reads: Mutex<ModuleSet>,
    /// Whether an agent has changed one of its classes.
    pub is_transformed: AtomicBool,
}

identified_by_address!(Module);

/// A package of a named module.
pub struct Package {
    pub module: &'static Module,
    exported_to: Mutex<ModuleSet>,
}

/// Who may use a package, or whom a module reads.
#[derive(Clone, Copy)]
pub enum Readers {
    All,
    AllUnnamed,
    One(&'static Module),
}

#[derive(Default)]
struct ModuleSet {
    all: bool,
    all_unnamed: bool,
    some: FxHashSet<&'static Module>,
}

impl ModuleSet {
    fn add(&mut self, readers: Readers) {
        match readers {
            Readers::All => self.all = true,
            Readers::AllUnnamed => self.all_unnamed = true,
            Readers::One(module) => _ = self.some.insert(module),
        }
    }

    fn members(&self) -> Vec<Readers> {
        let groups = [self.all.then_some(Readers::All), self.all_unnamed.then_some(Readers::AllUnnamed)];
        groups.into_iter().flatten().chain(self.some.iter().copied().map(Readers::One)).collect()
    }

    fn contains(&self, module: &'static Module) -> bool {
        self.all || self.all_unnamed && module.name.is_none() || self.some.contains(module)
    }
}

impl Modules {
    pub fn base(&self) -> &'static Module {
        self.base.get_or_init(|| Module::new(Some(BASE_NAME.into()), vm().boot_loader()))
    }

    /// Records a named module. `packages` have slashes. Fails with a package that the loader has in another module.
    pub fn define(
        &self,
        thread: &Thread,
        object: &Object,
        name: String,
        is_open: bool,
        packages: Vec<Vec<u8>>,
    ) -> Result<&'static Module, &'static Package> {
        let loader = Loader::of(object.reference(&known::module::LOADER).as_ref());
        let is_base = loader.is_boot() && name == BASE_NAME;
        let mut table = loader.packages.write();
        if let Some(taken) = packages.iter().find_map(|package| table.get(package.as_slice())) {
            return Err(taken);
        }
        let module = if is_base { self.base() } else { Module::new(Some(name), loader) };
        module.attach(object);
        let exports = || Mutex::new(ModuleSet { all: is_open, ..ModuleSet::default() });
        table.extend(
            packages
                .into_iter()
                .map(|name| (name.into(), loader.loader_data.arena.put(Package { module, exported_to: exports() }))),
        );
        drop(table);
        if is_base {
            self.base_is_defined.store(true, Ordering::Release);
            // Other threads exist by now, but none of them loads classes.
            let primitives =
                classfile::BasicType::ALL.into_iter().filter(|ty| !ty.is_reference()).map(Class::primitive);
            for class in loader.loaded_classes().into_iter().chain(primitives).flat_map(Class::with_its_array_classes) {
                class.mirror(thread).set_reference(&known::class::MODULE, Some(object));
            }
        }
        Ok(module)
    }
}

impl Module {
    pub(super) fn new(name: Option<String>, loader: &'static Loader) -> &'static Self {
        let (version, location) = (OnceLock::new(), OnceLock::new());
        let (object, reads, is_transformed) = (loader.loader_data.root(None), Mutex::default(), AtomicBool::new(false));
        let module =
            loader.loader_data.arena.put(Self { name, loader, version, location, object, reads, is_transformed });
        loader.modules.lock().push(module);
        module
    }

    /// Ties the module to its `java.lang.Module`.
    pub fn attach(&'static self, object: &Object) {
        self.object.set(Some(object));
        object.set(&known::module::VM_MODULE, std::ptr::from_ref(self).expose_provenance() as i64);
    }

    /// The module behind a `java.lang.Module`, unless that is a named one that the VM was never told of.
    pub fn of(thread: &Thread, object: &Object) -> Option<&'static Self> {
        if object.reference(&known::module::NAME).is_none() {
            return Some(Loader::of(object.reference(&known::module::LOADER).as_ref()).unnamed_module(thread));
        }
        // SAFETY: the hidden field holds zero or what `attach` stored.
        unsafe {
            std::ptr::with_exposed_provenance::<Self>(object.get::<i64>(&known::module::VM_MODULE) as usize).as_ref()
        }
    }

    pub fn object(&self, thread: &Thread) -> Option<Object> {
        self.object.get(thread)
    }

    /// Only the first version and location count.
    pub fn describe(&self, version: Option<String>, location: Option<String>) {
        for (place, text) in [(&self.version, version), (&self.location, location)] {
            if let Some(text) = text {
                place.get_or_init(|| text);
            }
        }
    }

    /// With slashes in their names.
    pub fn packages(&self) -> Vec<(Vec<u8>, &'static Package)> {
        let of_loader = self.loader.packages.read();
        let own = of_loader.iter().filter(|(_, package)| package.module == self);
        own.map(|(name, &package)| (name.to_vec(), package)).collect()
    }

    /// All that [`Self::add_reads`] has been given.
    pub fn readable(&self) -> Vec<Readers> {
        self.reads.lock().members()
    }

    pub fn add_reads(&self, others: Readers) {
        self.reads.lock().add(others);
    }

    pub fn reads(&'static self, other: &'static Module) -> bool {
        self == other || self.name.is_none() || other == vm().modules.base() || self.reads.lock().contains(other)
    }

    /// Whether code in `reader` may use the public classes of one of this module's packages.
    pub fn exports(&'static self, package: Utf8, reader: &'static Module) -> bool {
        let is_exported = |package: &Package| package.exported_to.lock().contains(reader);
        self == reader || self.name.is_none() || self.loader.package(package).is_some_and(is_exported)
    }
}

/// `module java.base` or `unnamed module`.
impl std::fmt::Display for Module {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.name {
            Some(name) => write!(out, "module {name}"),
            None => write!(out, "unnamed module"),
        }
    }
}

impl Package {
    pub fn readers(&self) -> Vec<Readers> {
        self.exported_to.lock().members()
    }

    pub fn export(&self, readers: Readers) {
        self.exported_to.lock().add(readers);
    }
}

impl Loader {
    pub(super) fn forget_unloaded_modules(&self, dead: &Dead) {
        let forget = |set: &Mutex<ModuleSet>| set.lock().some.retain(|module| !dead.has_loader(module.loader));
        self.modules.lock().iter().for_each(|module| forget(&module.reads));
        self.packages.read().values().for_each(|package| forget(&package.exported_to));
    }

    pub fn named_modules(&self) -> Vec<&'static Module> {
        self.modules.lock().iter().copied().filter(|module| module.name.is_some()).collect()
    }

    /// A package, named with slashes, of one of this loader's named modules.
    pub fn package(&self, name: Utf8) -> Option<&'static Package> {
        self.packages.read().get(name.as_bytes()).copied()
    }

    /// The module that a class of this name belongs to if this loader defines it.
    pub(super) fn module_of(&'static self, thread: &Thread, class_name: Utf8) -> &'static Module {
        let modules = &vm().modules;
        if self.is_boot() && !modules.base_is_defined.load(Ordering::Acquire) {
            return modules.base();
        }
        self.package(names::package_of(class_name))
            .map_or_else(|| self.unnamed_module(thread), |package| package.module)
    }
}
