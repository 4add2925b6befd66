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
mod sources;
mod store;

use key::Key;
pub use key::saved_code;
use locks::{Mutex, rank};
use metadata::known;
use metadata::known::KnownField;
use mutator::{Object, Result, Root, Thread, arguments, strings};
use objects::{Capture, Graph};
pub use program::{recall, remember_run};
use runtime::prelude::*;
use serde::{Deserialize, Serialize};
pub use sources::is_older_than_run;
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
    /// The numbers in the graph of each module's object, of the layer and of the loaders.
    roots: Vec<u32>,
    modules: Row,
}

/// What is kept from handing the layer to the library until the library asks for its modules to be defined.
struct Restored {
    /// An array of the modules' objects, and then the layer.
    objects: Root,
    modules: Vec<u8>,
}

static RESTORED: Mutex<rank::Leaf, Option<Restored>> = Mutex::new(None);

/// The file for this start's boot layer.
pub struct Layer {
    store: Store,
    saved: Option<Vec<u8>>,
    may_be_written: bool,
}

impl Layer {
    /// `None` if the layer is not cached.
    pub fn read() -> Option<Self> {
        let key = Key::of(jdk())?;
        let store = Store::open(&key.text)?;
        Some(Self { saved: store.read(), store, may_be_written: !key.adjusts })
    }
}

/// Runs phase 2 with the cached layer, or else caches the layer that it builds.
pub fn around_phase_2(
    thread: &mut Thread,
    mut layer: Option<Layer>,
    phase_2: impl FnOnce(&mut Thread) -> Result<()>,
) -> Result<()> {
    let saved = layer.as_mut().and_then(|layer| layer.saved.take());
    let is_restored = saved.map_or(Ok(false), |bytes| restore(thread, &bytes))?;
    if !is_restored {
        jit::begin_tiering();
    }
    phase_2(thread)?;
    if let Some(layer) = layer.filter(|layer| !is_restored && layer.may_be_written) {
        layer.store.write(|| postcard::to_stdvec(&capture(thread)?).ok());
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
    let (mut objects, modules) = modules::save(thread)?;
    objects.extend([static_value(thread, &system::BOOT_LAYER)?, static_value(thread, &archived_loaders::INSTANCE)?]);
    let roots = objects.iter().map(|object| capture.number(object)).collect();
    Some(Contents { graph: capture.finish()?, roots, modules })
}

/// Says whether the library has been given the layer.
fn restore(thread: &mut Thread, saved: &[u8]) -> Result<bool> {
    let Ok(Contents::<&[u8]> { graph, roots, modules }) = postcard::from_bytes(saved) else { return Ok(false) };
    let Some(rebuilt) = graph.rebuild(thread, &roots)? else { return Ok(false) };
    if archived_loaders::CLASS.loaded().is_initialized() {
        // The library has made loaders of its own.
        return Ok(false);
    }
    let [kept @ .., loaders] = &rebuilt.objects[..] else { return Ok(false) };
    let statics = archived_loaders::CLASS.initialize(thread)?.mirror(thread);
    statics.set_reference(&archived_loaders::INSTANCE, Some(loaders));
    archived_layer::ARCHIVE.call(thread, arguments![kept.last()])?;
    // Only now, since some of these initializers look for the loaders.
    rebuilt.classes.iter().try_for_each(|class| class.initialize(thread))?;
    let kept = known::object::CLASS.array_of(thread, kept, |_, object| Ok(object.clone()))?;
    *RESTORED.lock() = Some(Restored { objects: Root::new(Some(&kept)), modules: modules.to_vec() });
    Ok(true)
}

/// The library asks for this in place of building the layer.
pub fn define_modules(thread: &mut Thread) -> Result<()> {
    let Some(restored) = RESTORED.lock().take() else { return Ok(()) };
    let mut objects: Vec<_> = restored.objects.get(thread).expect("the root was set").elements().flatten().collect();
    let layer = objects.pop();
    modules::define(thread, &restored.modules, &objects);
    for name in key::root_properties(jdk()) {
        let name = strings::from_utf8(thread, classfile::Utf8(name))?;
        system::CLEAR_PROPERTY.call(thread, arguments![&name])?;
    }
    for name in ADJUSTMENTS.map(classfile::Utf8::new) {
        let descriptor = classfile::Utf8::new("(Ljava/lang/ModuleLayer;)V");
        if let Some(adjust) = bootstrap::CLASS.loaded().declared_method(name, descriptor) {
            adjust.call(thread, arguments![layer.as_ref()])?;
        }
    }
    Ok(())
}
