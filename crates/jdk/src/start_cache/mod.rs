//! The start cache: the boot layer as phase 2 builds it, which is the same at every start and most of a start's work,
//! and what each [`program`] has learnt of its classes.
//!
//! The first start with a key saves the layer. Later ones hand it to the library in the fields where it looks for a CDS
//! archive's objects. Whatever goes wrong before that handover, the library builds the layer itself, so the cache
//! changes no result and prints nothing.

mod key;
mod modules;
mod objects;
mod program;
pub mod read_ahead;
mod store;

use key::Key;
pub use key::saved_code;
use locks::{Mutex, rank};
use metadata::known;
use metadata::known::KnownField;
use modules::SavedModule;
use mutator::{Object, Result, Root, Thread, arguments, strings};
use objects::{Capture, Graph};
pub use program::{recall, remember_run};
use runtime::prelude::*;
use serde::{Deserialize, Serialize};
use store::Store;

use crate::library::jdk;

metadata::known_classes! {
    system = "java/lang/System" {
        field BOOT_LAYER = "bootLayer";
        method CLEAR_PROPERTY = "clearProperty" "(Ljava/lang/String;)Ljava/lang/String;";
    }
    archived_loaders = "jdk/internal/loader/ArchivedClassLoaders" {
        field INSTANCE = "archivedClassLoaders";
    }
    archived_layer = "jdk/internal/module/ArchivedBootLayer" {
        method ARCHIVE = "archive" "(Ljava/lang/ModuleLayer;)V";
    }
    bootstrap = "jdk/internal/module/ModuleBootstrap" {}
}

/// The steps that apply the [adjusting](Key::adjusts) options to a layer, and that the library skips for an archived one.
/// The last is not in every release.
const ADJUSTMENTS: [&str; 4] =
    ["addExtraReads", "addExtraExportsAndOpens", "addEnableNativeAccess", "addEnableFinalFieldMutation"];

#[derive(Serialize, Deserialize)]
struct Contents<Row> {
    graph: Graph<Row>,
    /// This and the next field are the numbers of objects in the graph.
    loaders: u32,
    layer: u32,
    modules: Vec<SavedModule>,
}

/// What is kept from handing the layer to the library until the library asks for its modules to be defined.
struct Restored {
    /// An array of the modules' objects, and then the layer.
    objects: Root,
    modules: Vec<SavedModule>,
}

static RESTORED: Mutex<rank::Leaf, Option<Restored>> = Mutex::new(None);

/// Runs phase 2 with the cached layer, or else caches the layer that it builds.
pub fn around_phase_2(
    thread: &mut Thread,
    has_agent: bool,
    phase_2: impl FnOnce(&mut Thread) -> Result<()>,
) -> Result<()> {
    // An agent would see that the classes which build the layer are not loaded.
    let key = Key::of(jdk()).filter(|_| !has_agent);
    let cache = key.and_then(|key| Some((Store::open(&key.text)?, key)));
    let saved = cache.as_ref().and_then(|(store, _)| store.read());
    let is_restored = saved.map_or(Ok(false), |bytes| restore(thread, &bytes))?;
    phase_2(thread)?;
    if let Some((store, _)) = cache.filter(|(_, key)| !is_restored && !key.adjusts) {
        store.write(|| postcard::to_stdvec(&capture(thread)?).ok());
    }
    if is_restored {
        program::remember_start();
    }
    // Building the layer uses up identity hashes. The program's hashes must be the same on a hit and on a miss.
    thread.restart_identity_hashes();
    Ok(())
}

fn static_value(thread: &Thread, field: &KnownField) -> Option<Object> {
    field.holder().mirror(thread).reference(field)
}

fn capture(thread: &Thread) -> Option<Contents<Vec<u8>>> {
    let mut capture = Capture::new(thread);
    let loaders = capture.number(&static_value(thread, &archived_loaders::INSTANCE)?);
    let layer = capture.number(&static_value(thread, &system::BOOT_LAYER)?);
    let modules = modules::save(thread, &mut capture)?;
    Some(Contents { graph: capture.finish()?, loaders, layer, modules })
}

/// Says whether the library has been given the layer.
fn restore(thread: &mut Thread, saved: &[u8]) -> Result<bool> {
    let Ok(Contents::<&[u8]> { graph, loaders, layer, modules }) = postcard::from_bytes(saved) else {
        return Ok(false);
    };
    let Some(rebuilt) = graph.rebuild(thread)? else { return Ok(false) };
    if archived_loaders::CLASS.loaded().is_initialized() {
        // The library has made loaders of its own.
        return Ok(false);
    }
    let object = |number: u32| &rebuilt.objects[number as usize];
    let statics = archived_loaders::CLASS.initialize(thread)?.mirror(thread);
    statics.set_reference(&archived_loaders::INSTANCE, Some(object(loaders)));
    archived_layer::ARCHIVE.call(thread, arguments![object(layer)])?;
    // Only now, since some of these initializers look for the loaders.
    rebuilt.classes.iter().try_for_each(|class| class.initialize(thread))?;
    let kept: Vec<_> = modules.iter().map(|module| module.object).chain([layer]).collect();
    let kept = known::object::CLASS.array_of(thread, kept, |_, number| Ok(object(number).clone()))?;
    *RESTORED.lock() = Some(Restored { objects: Root::new(Some(&kept)), modules });
    Ok(true)
}

/// The library asks for this in place of building the layer.
pub fn define_modules(thread: &mut Thread) -> Result<()> {
    let Some(restored) = RESTORED.lock().take() else { return Ok(()) };
    let objects = restored.objects.get(thread).expect("the root was set");

    modules::define(thread, restored.modules, &objects);
    for name in key::root_properties(jdk()) {
        let name = strings::from_utf8(thread, classfile::Utf8(name))?;
        system::CLEAR_PROPERTY.call(thread, arguments![&name])?;
    }
    let layer = objects.elements().last().flatten();
    for name in ADJUSTMENTS.map(classfile::Utf8::new) {
        let descriptor = classfile::Utf8::new("(Ljava/lang/ModuleLayer;)V");
        if let Some(adjust) = bootstrap::CLASS.loaded().declared_method(name, descriptor) {
            adjust.call(thread, arguments![layer.as_ref()])?;
        }
    }
    Ok(())
}
