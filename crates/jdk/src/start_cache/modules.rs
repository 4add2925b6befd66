//! What the library told the VM about the boot layer's modules, in a form that can be saved.

use metadata::{Loader, Module, Readers, known};
use mutator::{Object, Thread};
use runtime::loading::define_module;
use runtime::prelude::*;
use serde::{Deserialize, Serialize};

/// A layer with an incubating module is not cached, since the library prints its warning only while it builds one.
const INCUBATING: &str = "jdk.incubator.";

#[derive(Serialize, Deserialize)]
struct SavedModule<'a> {
    name: String,
    version: Option<String>,
    location: Option<String>,
    reads: Vec<SavedReaders>,
    #[serde(borrow)]
    packages: Vec<&'a [u8]>,
    /// Each with the position of its package.
    exports: Vec<(usize, SavedReaders)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum SavedReaders {
    All,
    AllUnnamed,
    /// A position among the saved modules.
    One(usize),
}

/// The objects of all named modules, and their saved form. `None` if they make a layer that is not to be cached.
pub fn save(thread: &Thread) -> Option<(Vec<Object>, Vec<u8>)> {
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
        let (packages, mut exports) = (module.packages(), Vec::new());
        for (position, (_, package)) in packages.iter().enumerate() {
            exports.extend(saved(package.readers(thread))?.into_iter().map(|readers| (position, readers)));
        }
        let saved = SavedModule {
            name: module.name.clone().filter(|name| !name.starts_with(INCUBATING))?,
            version: module.version.get().cloned(),
            location: module.location.get().cloned(),
            reads: saved(module.readable(thread))?,
            packages: packages.iter().map(|(name, _)| name.0).collect(),
            exports,
        };
        module.object(thread).zip(postcard::to_stdvec(&saved).ok())
    };
    let (objects, saved): (_, Vec<_>) = modules.iter().map(save_one).collect::<Option<_>>()?;
    Some((objects, saved.concat()))
}

/// Defines the saved modules, before any other named one. `objects` are their `Module` objects.
pub fn define(thread: &Thread, mut bytes: &[u8], objects: &[Object]) {
    let loaders: Vec<_> = objects.iter().map(|object| object.reference(&known::module::LOADER)).collect();
    let mut modules = Vec::new();
    for (object, loader) in objects.iter().zip(&loaders) {
        let saved: SavedModule;
        (saved, bytes) = postcard::take_from_bytes(bytes).expect("each object has a saved module");
        let defined = define_module(thread, Loader::of(loader.as_ref()), object, (saved.name, false), &saved.packages);
        let (module, packages) = defined.ok().expect("these modules have been defined together before");
        module.describe(saved.version, saved.location);
        modules.push((module, packages, saved.reads, saved.exports));
    }
    let readers = |saved| match saved {
        SavedReaders::All => Readers::All,
        SavedReaders::AllUnnamed => Readers::AllUnnamed,
        SavedReaders::One(position) => Readers::One(modules[position].0),
    };
    for (module, packages, reads, exports) in &modules {
        reads.iter().for_each(|&others| module.add_reads(readers(others)));
        exports.iter().for_each(|&(position, others)| packages[position].export(readers(others)));
    }
}
