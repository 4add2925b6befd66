//! Names for classes that hold from one run to the next.
//!
//! A class's *fingerprint* is a hash of its bytes, as agents have left them. Several classes may have the same, such as the
//! lambdas for two equal method references, so a name also says which of them was loaded first.

use classfile::BasicType;
use locks::{Mutex, rank};
use metadata::{Class, ClassState, Dead, Id, Method, boot_loader};
use mutator::Thread;
use rustc_hash::FxHashMap;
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

pub(super) fn fingerprint(class: &Class) -> u64 {
    if let Some(component) = class.component() {
        return xxh3_64_with_seed(b"[", fingerprint(component));
    }
    class.source().map_or_else(|| xxh3_64(class.name().as_bytes()), |file| u128::from_le_bytes(file.digest()) as u64)
}

pub(super) fn method_fingerprint(method: &Method) -> u64 {
    let holder = fingerprint(method.holder());
    match method.index() {
        Some(index) => xxh3_64_with_seed(&index.to_le_bytes(), holder),
        None => xxh3_64_with_seed(format!("{}{}", method.name(), method.descriptor()).as_bytes(), holder),
    }
}

pub(super) struct Names(Mutex<rank::Leaf, Tables>);

/// They hold classes weakly.
#[derive(Default)]
struct Tables {
    /// In the order of loading.
    by_fingerprint: FxHashMap<u64, SmallVec<[Id<Class>; 2]>>,
    /// A class waits here until a name is needed, which a short run spares.
    unlisted: Vec<Id<Class>>,
    loaded: u32,
}

impl Names {
    pub fn new() -> Self {
        let primitives = BasicType::ALL.into_iter().filter(|ty| !ty.is_reference()).map(Class::primitive);
        let unlisted = primitives.chain(boot_loader().loaded_classes()).map(Id::of).collect();
        Self(Mutex::new(Tables { unlisted, ..Tables::default() }))
    }

    pub fn add(&self, class: &Class) {
        let tables = &mut *self.0.lock();
        tables.unlisted.push(Id::of(class));
        tables.loaded = tables.loaded.saturating_add(1);
    }

    /// How many classes have been loaded, which says how far a program has got.
    pub fn loaded(&self) -> u32 {
        self.0.lock().loaded
    }

    pub fn forget_unloaded(&self, dead: &Dead) {
        let (tables, is_alive) = (&mut *self.0.lock(), |class: &Id<Class>| !dead.has_class_at(class.address()));
        tables.unlisted.retain(is_alive);
        tables.by_fingerprint.retain(|_, classes| {
            classes.retain(|class| is_alive(class));
            !classes.is_empty()
        });
    }

    fn list_all(&self, scope: &Thread) {
        let unlisted = std::mem::take(&mut self.0.lock().unlisted);
        for class in unlisted {
            // SAFETY: the list forgets the classes that are unloaded.
            let fingerprint = fingerprint(unsafe { class.get(scope) });
            self.0.lock().by_fingerprint.entry(fingerprint).or_default().push(class);
        }
    }

    /// A class of special arrays has none.
    pub fn name_of(&self, scope: &Thread, class: &Class) -> Option<ClassName> {
        self.list_all(scope);
        let (element, fingerprint) = (Id::of(class.element()), fingerprint(class.element()));
        let ordinal = self.0.lock().by_fingerprint.get(&fingerprint)?.iter().position(|&it| it == element)? as u32;
        let dimensions = std::iter::successors(class.component(), |it| it.component()).count() as u8;
        Some(ClassName { fingerprint, ordinal, dimensions })
            .filter(|&name| self.find_listed(scope, name) == Some(class))
    }

    /// The class, if it can have instances by now.
    pub fn find<'a>(&self, scope: &'a Thread, name: ClassName) -> Option<&'a Class> {
        self.list_all(scope);
        self.find_listed(scope, name)
    }

    fn find_listed<'a>(&self, scope: &'a Thread, name: ClassName) -> Option<&'a Class> {
        let element = *self.0.lock().by_fingerprint.get(&name.fingerprint)?.get(name.ordinal as usize)?;
        // SAFETY: the table forgets the classes that are unloaded.
        let class = (0..name.dimensions).try_fold(unsafe { element.get(scope) }, |it, _| it.array_class_if_made())?;
        (class.state() >= ClassState::Linked).then_some(class)
    }
}
