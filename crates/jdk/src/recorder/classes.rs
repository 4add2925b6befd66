//! The constants of classes and methods, with their packages, modules and loaders.
//!
//! Each is made once and cached with its class. It holds only text, so events outlive the classes that they name.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, OnceLock, Weak};

use classfile::Utf8;
use locks::{Mutex, rank};
use metadata::{Class, Id, Loader, Method, Module, SideTable};
use mutator::{Thread, strings};
use recording::{Constant, Fields, fields};
use runtime::prelude::*;
use rustc_hash::FxHashMap;

use super::state::recorder;

metadata::known_classes! {
    class_loader = "java/lang/ClassLoader" {
        field NAME = "name";
    }
}

/// The library takes a type with a lower id for one of the VM's.
const FIRST_TYPE_ID: u64 = 500;

#[derive(Default)]
pub struct OfClass {
    type_id: OnceLock<u64>,
    constant: OnceLock<(Constant, Arc<OfLoader>)>,
    methods: OnceLock<Box<[OnceLock<Constant>]>>,
    pub changes: Mutex<rank::Leaf, Changes>,
}

/// What the recorder has done with a class.
#[derive(Default)]
pub struct Changes {
    /// Whether it has been passed to the library as an event class, with whatever outcome.
    pub was_offered: bool,
    /// Whether the methods that it has as an event class record.
    pub is_instrumented: bool,
    /// The files that method tracing has made, each with the one that it was made from. Threads may race to make
    /// versions, so the last need not be the one in use.
    pub traced_files: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Changes {
    /// What a version's file was before method tracing rewrote it, if it did.
    pub fn untraced_file(&self, version: &Class) -> Option<&[u8]> {
        self.traced_files.iter().rfind(|(traced, _)| traced == version.file_bytes()).map(|(_, untraced)| &untraced[..])
    }
}

/// Only its classes own it, so it is gone before another loader can get its loader's address.
struct OfLoader {
    constant: Constant,
    modules: Mutex<rank::Leaf, FxHashMap<Option<String>, Constant>>,
    packages: Mutex<rank::Leaf, FxHashMap<String, Constant>>,
}

pub fn entry(class: &Class) -> &OfClass {
    static TABLE: LazyLock<SideTable<Class, OfClass>> = LazyLock::new(SideTable::default);
    TABLE.of(class)
}

/// The id of a class as a type of event, annotation or setting.
pub fn type_id(class: &Class) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(FIRST_TYPE_ID);
    *entry(class).type_id.get_or_init(|| NEXT.fetch_add(1, Relaxed))
}

fn new_constant(type_name: &str, fields: Fields) -> Constant {
    let encoder = &recorder().encoder;
    encoder.constant(type_name, encoder.new_id(), fields)
}

pub fn class<'a>(thread: &Thread, class: &'a Class) -> &'a Constant {
    &described(thread, class.original()).0
}

/// The loader that has defined the class.
pub fn loader_of<'a>(thread: &Thread, class: &'a Class) -> &'a Constant {
    &described(thread, class.original()).1.constant
}

fn described<'a>(thread: &Thread, class: &'a Class) -> &'a (Constant, Arc<OfLoader>) {
    entry(class).constant.get_or_init(|| {
        let (loader, element) = (of_loader(thread, class.loader()), class.element());
        let package = Some(element.package_name()).filter(|name| !name.is_empty());
        let package = package.map(|name| loader.package(thread, element.module(), name));
        let (name, modifiers) = (class.name().to_string(), class.modifiers());
        let fields = fields![
            "classLoader": &loader.constant,
            "name": &name,
            "package": package.as_ref(),
            "modifiers": modifiers,
            "hidden": class.is_hidden,
        ];
        (new_constant("java.lang.Class", &fields), loader.clone())
    })
}

fn of_loader(thread: &Thread, loader: &Loader) -> Arc<OfLoader> {
    type Loaders = FxHashMap<Id<Loader>, Weak<OfLoader>>;
    static KNOWN: LazyLock<Mutex<rank::Leaf, Loaders>> = LazyLock::new(Mutex::default);
    if let Some(known) = KNOWN.lock().get(&Id::of(loader)).and_then(Weak::upgrade) {
        return known;
    }
    let object = loader.object(thread);
    let name = match &object {
        Some(object) => object.reference(&class_loader::NAME).map(|name| strings::to_rust(&name)),
        None => Some("bootstrap".into()),
    };
    let fields = fields!["type": object.as_ref().map(|it| class(thread, it.class())), "name": name.as_ref()];
    let constant = new_constant("jdk.types.ClassLoader", &fields);
    let made = Arc::new(OfLoader { constant, modules: Mutex::default(), packages: Mutex::default() });
    let mut known = KNOWN.lock();
    if known.len() == known.capacity() {
        known.retain(|_, it| it.strong_count() > 0);
    }
    known.insert(Id::of(loader), Arc::downgrade(&made));
    made
}

impl OfLoader {
    fn package(&self, thread: &Thread, module: &Module, name: Utf8) -> Constant {
        let is_exported = module.name.is_none()
            || module.loader().package(name).is_some_and(|package| !package.readers(thread).is_empty());
        let module = self.module(module);
        let make = |name: &String| {
            new_constant("jdk.types.Package", &fields!["name": name, "module": &module, "exported": is_exported])
        };
        self.packages.lock().entry(name.to_string()).or_insert_with_key(make).clone()
    }

    fn module(&self, module: &Module) -> Constant {
        let fields = fields![
            "name": module.name.as_ref(),
            "version": module.version.get(),
            "location": module.location.get(),
            "classLoader": &self.constant,
        ];
        let make = || new_constant("jdk.types.Module", &fields);
        self.modules.lock().entry(module.name.clone()).or_insert_with(make).clone()
    }
}

/// `None` for a method that the VM has made up.
pub fn method<'a>(thread: &Thread, method: &'a Method) -> Option<&'a Constant> {
    let holder = method.holder();
    let all = entry(holder).methods.get_or_init(|| holder.methods().iter().map(|_| OnceLock::new()).collect());
    let make = || method_with_id(thread, method, recorder().encoder.new_id());
    Some(all.get(usize::from(method.index()?))?.get_or_init(make))
}

pub fn method_with_id(thread: &Thread, method: &Method, id: u64) -> Constant {
    let (name, descriptor) = (method.name().to_string(), method.descriptor().descriptor().to_string());
    let fields = fields![
        "type": class(thread, method.holder()),
        "name": &name,
        "descriptor": &descriptor,
        "modifiers": method.flags.bits(),
        "hidden": method.is_hidden(),
    ];
    recorder().encoder.constant("jdk.types.Method", id, &fields)
}
