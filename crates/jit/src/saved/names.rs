//! Names for classes that hold from one run to the next.
//!
//! A class's *fingerprint* is a hash of its bytes, as agents have left them. Several classes may have the same, such as the
//! lambdas for two equal method references, so a name also says which of them was loaded first.

use classfile::BasicType;
use locks::{Mutex, rank};
use metadata::{Class, ClassState, Dead, Id, Method, boot_loader};
use mutator::Thread;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct ClassName {
    /// Of the class without its dimensions.
    #[serde(with = "postcard::fixint::le")]
    fingerprint: u64,
    ordinal: u32,
    dimensions: u8,
}

pub(super) struct Names(Mutex<rank::Leaf, Tables>);

/// They hold classes weakly.
#[derive(Default)]
struct Tables {
    fingerprints: FxHashMap<Id<Class>, u64>,
    /// In the order of loading.
    by_fingerprint: FxHashMap<u64, SmallVec<[Id<Class>; 2]>>,
    /// A class waits here until a name is needed, so that a compiler thread hashes it.
    unlisted: Vec<Id<Class>>,
    loaded: u32,
    /// Those that have not come from a file.
    generated: FxHashSet<Id<Class>>,
}

impl Names {
    pub fn new() -> Self {
        let primitives = BasicType::ALL.into_iter().filter(|ty| !ty.is_reference()).map(Class::primitive);
        let unlisted = primitives.chain(boot_loader().loaded_classes()).map(Id::of).collect();
        Self(Mutex::new(Tables { unlisted, ..Tables::default() }))
    }

    /// `source` is the URL of its code source, if it has one.
    pub fn add(&self, class: &Class, source: Option<&str>) {
        let is_located = source.is_some_and(|source| ["jrt:", "file:", "jar:"].iter().any(|it| source.starts_with(it)));
        let tables = &mut *self.0.lock();
        if class.is_hidden || !is_located && !class.loader().is_boot() {
            tables.generated.insert(Id::of(class));
        }
        tables.unlisted.push(Id::of(class));
        tables.loaded = tables.loaded.saturating_add(1);
    }

    pub fn is_from_file(&self, class: &Class) -> bool {
        !self.0.lock().generated.contains(&Id::of(class))
    }

    /// How many classes have been loaded, which says how far a program has got.
    pub fn loaded(&self) -> u32 {
        self.0.lock().loaded
    }

    pub fn forget_unloaded(&self, dead: &Dead) {
        let (tables, is_alive) = (&mut *self.0.lock(), |class: &Id<Class>| !dead.has_class_at(class.address()));
        tables.fingerprints.retain(|class, _| is_alive(class));
        tables.unlisted.retain(is_alive);
        tables.generated.retain(is_alive);
        tables.by_fingerprint.retain(|_, classes| {
            classes.retain(|class| is_alive(class));
            !classes.is_empty()
        });
    }

    pub fn fingerprint(&self, class: &Class) -> u64 {
        if let Some(component) = class.component() {
            return xxh3_64_with_seed(b"[", self.fingerprint(component));
        }
        let known = self.0.lock().fingerprints.get(&Id::of(class)).copied();
        known.unwrap_or_else(|| {
            let fingerprint = xxh3_64(if class.is_primitive() { class.name().as_bytes() } else { class.file_bytes() });
            self.0.lock().fingerprints.insert(Id::of(class), fingerprint);
            fingerprint
        })
    }

    pub fn method_fingerprint(&self, method: &Method) -> u64 {
        let holder = self.fingerprint(method.holder());
        match method.index() {
            Some(index) => xxh3_64_with_seed(&index.to_le_bytes(), holder),
            None => xxh3_64_with_seed(format!("{}{}", method.name(), method.descriptor()).as_bytes(), holder),
        }
    }

    fn list_all(&self, scope: &Thread) {
        let unlisted = std::mem::take(&mut self.0.lock().unlisted);
        for class in unlisted {
            // SAFETY: the list forgets the classes that are unloaded.
            let fingerprint = self.fingerprint(unsafe { class.get(scope) });
            self.0.lock().by_fingerprint.entry(fingerprint).or_default().push(class);
        }
    }

    /// A class of special arrays has none.
    pub fn name_of(&self, scope: &Thread, class: &Class) -> Option<ClassName> {
        self.list_all(scope);
        let (element, fingerprint) = (Id::of(class.element()), self.fingerprint(class.element()));
        let ordinal = self.0.lock().by_fingerprint.get(&fingerprint)?.iter().position(|&it| it == element)? as u32;
        let dimensions = std::iter::successors(class.component(), |it| it.component()).count() as u8;
        Some(ClassName { fingerprint, ordinal, dimensions }).filter(|&name| self.find(scope, name) == Some(class))
    }

    /// The class, if it can have instances by now.
    pub fn find<'a>(&self, scope: &'a Thread, name: ClassName) -> Option<&'a Class> {
        self.list_all(scope);
        let element = *self.0.lock().by_fingerprint.get(&name.fingerprint)?.get(name.ordinal as usize)?;
        // SAFETY: the table forgets the classes that are unloaded.
        let class = (0..name.dimensions).try_fold(unsafe { element.get(scope) }, |it, _| it.array_class_if_made())?;
        (class.state() >= ClassState::Linked).then_some(class)
    }
}
