//! What the library told the VM about the boot layer's modules, in a form that can be saved.

use classfile::Utf8;
use metadata::{Loader, Module, Readers, known};
use mutator::{Object, Thread};
use runtime::loading::define_module;
use runtime::prelude::*;
use serde::{Deserialize, Serialize};

use super::objects::Capture;

/// A layer with an incubating module is not cached, since the library prints its warning only while it builds one.
const INCUBATING: &str = "jdk.incubator.";

#[derive(Serialize, Deserialize)]
pub struct SavedModule {
    /// The number of its `java.lang.Module` in the graph.
    pub object: u32,
    name: String,
    version: Option<String>,
    location: Option<String>,
    reads: Vec<SavedReaders>,
    packages: Vec<(String, Vec<SavedReaders>)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum SavedReaders {
    All,
    AllUnnamed,
    /// A position among the saved modules.
    One(usize),
}

/// Every named module, or `None` if they make a layer that is not to be cached.
pub fn save(thread: &Thread, capture: &mut Capture) -> Option<Vec<SavedModule>> {
    let modules: Vec<_> = Loader::all(thread).into_iter().flat_map(Loader::named_modules).collect();
    let saved = |readers: Vec<Readers>| -> Option<Vec<_>> {
        let convert = |readers| match readers {
            Readers::All => Some(SavedReaders::All),
            Readers::AllUnnamed => Some(SavedReaders::AllUnnamed),
            Readers::One(one) => modules.iter().position(|&module| module == one).map(SavedReaders::One),
        };
        readers.into_iter().map(convert).collect()
    };
    let save_one = |module: &&Module| {
        let packages = module.packages().into_iter();
        let packages = packages.map(|(name, package)| String::from_utf8(name).ok().zip(saved(package.readers(thread))));
        Some(SavedModule {
            object: capture.number(&module.object(thread)?),
            name: module.name.clone().filter(|name| !name.starts_with(INCUBATING))?,
            version: module.version.get().cloned(),
            location: module.location.get().cloned(),
            reads: saved(module.readable(thread))?,
            packages: packages.collect::<Option<_>>()?,
        })
    };
    modules.iter().map(save_one).collect()
}

/// Defines the saved modules, before any other named one. The array `objects` starts with their `Module` objects.
pub fn define(thread: &Thread, saved: Vec<SavedModule>, objects: &Object) {
    let objects: Vec<_> = objects.elements().flatten().take(saved.len()).collect();
    let loaders: Vec<_> = objects.iter().map(|object| object.reference(&known::module::LOADER)).collect();
    let define_one = |(index, saved): (usize, &SavedModule)| {
        let packages = saved.packages.iter().map(|(name, _)| name.clone().into_bytes()).collect();
        let defined = define_module(
            thread,
            Loader::of(loaders[index].as_ref()),
            &objects[index],
            (saved.name.clone(), false),
            packages,
        );
        defined.ok().expect("these modules have been defined together before")
    };
    let modules: Vec<_> = saved.iter().enumerate().map(define_one).collect();
    let readers = |saved| match saved {
        SavedReaders::All => Readers::All,
        SavedReaders::AllUnnamed => Readers::AllUnnamed,
        SavedReaders::One(position) => Readers::One(modules[position]),
    };
    for (module, saved) in modules.iter().zip(saved) {
        module.describe(saved.version, saved.location);
        saved.reads.into_iter().for_each(|others| module.add_reads(readers(others)));
        for (name, exports) in saved.packages {
            let package = module.loader().package(Utf8::new(&name)).expect("the package was just defined");
            exports.into_iter().for_each(|others| package.export(readers(others)));
        }
    }
}
