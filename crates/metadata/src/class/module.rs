//! Modules and packages, as far as access checks need them. The library builds the graph and tells the VM.
//!
//! Until `java.base` is defined, every boot class belongs to it, and mirrors have no module.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use classfile::{Utf8, names};
use locks::{Mutex, rank};
use rustc_hash::FxHashSet;

use super::{Dead, Loader, boot_loader, identified_by_address, registry};
use crate::id::{NoUnloading, extend};
use crate::root_slot::RootSlot;

const BASE_NAME: &str = "java.base";

#[derive(Default)]
pub(super) struct BaseModule {
    module: OnceLock<&'static Module>,
    is_defined: AtomicBool,
}

pub struct Module {
    /// `None` for a loader's unnamed module.
    pub name: Option<String>,
    loader: &'static Loader,
    pub version: OnceLock<String>,
    pub location: OnceLock<String>,
    object: &'static RootSlot,
    reads: Mutex<rank::ModuleSet, ModuleSet>,
    /// Whether an agent has changed one of its classes.
    pub is_transformed: AtomicBool,
}

identified_by_address!(Module);

/// A package of a named module.
pub struct Package {
    module: &'static Module,
    exported_to: Mutex<rank::ModuleSet, ModuleSet>,
}

/// The modules that a package is exported to, or that a module reads.
#[derive(Clone, Copy)]
pub enum Readers<'a> {
    All,
    AllUnnamed,
    One(&'a Module),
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
            // SAFETY: a set forgets the modules that are unloaded.
            Readers::One(module) => _ = self.some.insert(unsafe { extend(module) }),
        }
    }

    fn members<'a>(&self, _: &'a impl NoUnloading) -> Vec<Readers<'a>> {
        let groups = [self.all.then_some(Readers::All), self.all_unnamed.then_some(Readers::AllUnnamed)];
        groups.into_iter().flatten().chain(self.some.iter().copied().map(Readers::One)).collect()
    }

    fn contains(&self, module: &Module) -> bool {
        self.all || self.all_unnamed && module.name.is_none() || self.some.contains(module)
    }
}

impl Module {
    fn new(name: Option<String>, loader: &Loader) -> &'static Self {
        // SAFETY: the module lies in its loader's arena.
        let loader = unsafe { extend(loader) };
        let (version, location) = (OnceLock::new(), OnceLock::new());
        let (object, reads, is_transformed) = (loader.loader_data.own_slot(), Mutex::default(), AtomicBool::new(false));
        let module =
            loader.loader_data.arena.keep(Self { name, loader, version, location, object, reads, is_transformed });
        loader.modules.lock().push(module);
        module
    }

    pub fn base() -> &'static Module {
        registry().base_module.module.get_or_init(|| Module::new(Some(BASE_NAME.into()), boot_loader()))
    }

    pub fn loader(&self) -> &Loader {
        self.loader
    }

    /// The slot of the `java.lang.Module`.
    pub fn object_slot(&self) -> &RootSlot {
        self.object
    }

    /// Records the version and the location, unless they are set already.
    pub fn describe(&self, version: Option<String>, location: Option<String>) {
        for (place, text) in [(&self.version, version), (&self.location, location)] {
            if let Some(text) = text {
                place.get_or_init(|| text);
            }
        }
    }

    /// The module's packages, named with slashes.
    pub fn packages(&self) -> Vec<(Utf8<'_>, &Package)> {
        let of_loader = self.loader.packages.read();
        let own = of_loader.iter().filter(|(_, package)| package.module == self);
        own.map(|(name, &package)| (Utf8(name), package)).collect()
    }

    /// All that [`Self::add_reads`] has been given.
    pub fn readable<'a>(&self, scope: &'a impl NoUnloading) -> Vec<Readers<'a>> {
        self.reads.lock().members(scope)
    }

    pub fn add_reads(&self, others: Readers) {
        self.reads.lock().add(others);
    }

    pub fn reads(&self, other: &Module) -> bool {
        self == other || self.name.is_none() || other == Self::base() || self.reads.lock().contains(other)
    }

    /// Whether code in `reader` may use the public classes of one of this module's packages.
    pub fn exports(&self, package: Utf8, reader: &Module) -> bool {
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
    pub fn module(&self) -> &Module {
        self.module
    }

    pub fn readers<'a>(&self, scope: &'a impl NoUnloading) -> Vec<Readers<'a>> {
        self.exported_to.lock().members(scope)
    }

    pub fn export(&self, readers: Readers) {
        self.exported_to.lock().add(readers);
    }
}

impl Loader {
    pub(super) fn forget_unloaded_modules(&self, dead: &Dead) {
        let forget =
            |set: &Mutex<rank::ModuleSet, ModuleSet>| set.lock().some.retain(|module| !dead.has_loader(module.loader));
        self.modules.lock().iter().for_each(|module| forget(&module.reads));
        self.packages.read().values().for_each(|package| forget(&package.exported_to));
    }

    pub fn named_modules(&self) -> Vec<&Module> {
        self.modules.lock().iter().copied().filter(|module| module.name.is_some()).collect()
    }

    /// A package, named with slashes, of one of this loader's named modules.
    pub fn package(&self, name: Utf8) -> Option<&Package> {
        self.packages.read().get(name.as_bytes()).copied()
    }

    /// Records a named module, which `attach` ties to its object, and its packages, which are named with slashes. If the loader has
    /// one of them in another module already, that package is the error.
    pub fn define_module(
        &self,
        name: String,
        is_open: bool,
        packages: &[&[u8]],
        attach: impl FnOnce(&Module),
    ) -> Result<(&Module, &[Package]), &Package> {
        let is_base = self.is_boot() && name == BASE_NAME;
        let mut table = self.packages.write();
        if let Some(taken) = packages.iter().find_map(|package| table.get(package)) {
            return Err(*taken);
        }
        let module = if is_base { Module::base() } else { Module::new(Some(name), self) };
        attach(module);
        let exports = || Mutex::new(ModuleSet { all: is_open, ..ModuleSet::default() });
        let arena = &self.loader_data.arena;
        let mut names = arena.copy_bytes(&packages.concat());
        let made = arena.put_all(packages.iter().map(|_| Package { module, exported_to: exports() }));
        table.extend(packages.iter().filter_map(|name| names.split_off(..name.len())).zip(made));
        registry().base_module.is_defined.fetch_or(is_base, Ordering::Release);
        Ok((module, made))
    }

    /// `attach` ties the module to its object when it is made.
    pub fn unnamed_module_with(&self, attach: impl FnOnce(&Module)) -> &Module {
        self.unnamed_module.get_or_init(|| {
            let module = Module::new(None, self);
            attach(module);
            module
        })
    }

    /// The named module that a class of this name belongs to if this loader defines it.
    pub fn named_module_of(&self, class_name: Utf8) -> Option<&Module> {
        if self.is_boot() && !registry().base_module.is_defined.load(Ordering::Acquire) {
            return Some(Module::base());
        }
        self.package(names::package_of(class_name)).map(|package| package.module)
    }
}
