//! Loader constraints (JVMS 5.3.4): loaders that share a signature must agree on the classes that it names.
//!
//! The table's lock is also held while a loader lists a class, so imposing a constraint cannot race with a load.

use classfile::{FieldType, MethodDescriptor, Utf8};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Class, Dead, Loader, registry};

/// One constraint: a set of loaders that must all resolve a name to the same class.
#[derive(Default)]
pub(super) struct Constraint {
    loaders: FxHashSet<&'static Loader>,
    class: Option<&'static Class>,
}

pub(super) type Table = FxHashMap<Box<[u8]>, Vec<Constraint>>;

/// Calls `list`, which returns the class that `loader` ends up with, unless a constraint forbids `class` to that
/// loader.
pub(super) fn if_allowed(
    loader: &'static Loader,
    class: &'static Class,
    list: impl FnOnce() -> &'static Class,
) -> Option<&'static Class> {
    let mut table = registry().constraints.lock();
    let agreements = table.get_mut(class.name.as_bytes());
    match agreements.and_then(|all| all.iter_mut().find(|agreement| agreement.loaders.contains(loader))) {
        None => Some(list()),
        Some(agreement) if agreement.class.is_none_or(|agreed| agreed == class) => {
            Some(*agreement.class.insert(list()))
        }
        Some(_) => loader.find_loaded(class.name),
    }
}

/// Constrains the two loaders to agree on the name. Returns `false` if they already disagree.
fn impose(name: Utf8, loaders: [&'static Loader; 2]) -> bool {
    let mut table = registry().constraints.lock();
    let loaded = loaders.map(|loader| loader.find_loaded(name));
    if let [Some(first), Some(second)] = loaded {
        return first == second;
    }
    let agreements = table.entry(name.as_bytes().into()).or_default();
    let concerns = |agreement: &Constraint| loaders.iter().any(|loader| agreement.loaders.contains(loader));
    let mut classes = agreements
        .iter()
        .filter(|agreement| concerns(agreement))
        .map(|agreement| agreement.class)
        .chain(loaded)
        .flatten();
    let class = classes.next();
    if classes.any(|other| Some(other) != class) {
        return false;
    }
    let mut joined: Vec<_> = agreements.extract_if(.., |agreement| concerns(agreement)).collect();
    joined.sort_by_key(|agreement| agreement.loaders.len());
    let mut merged = joined.pop().unwrap_or_default();
    merged.loaders.extend(joined.into_iter().flat_map(|agreement| agreement.loaders).chain(loaders));
    merged.class = class;
    agreements.push(merged);
    true
}

pub(super) fn forget_unloaded(dead: &Dead) {
    registry().constraints.lock().retain(|_, agreements| {
        agreements.retain_mut(|agreement| {
            agreement.loaders.retain(|loader| !dead.has_loader(loader));
            agreement.class.take_if(|class| dead.has(class));
            agreement.loaders.len() > 1
        });
        !agreements.is_empty()
    });
}

/// The loaders of two classes give different classes for a name.
pub struct Violation<'a> {
    pub classes: [&'a Class; 2],
    pub name: Utf8<'a>,
}

/// Requires the loaders of two classes to agree on every class in `types`.
pub fn require<'a>(
    classes: [&'a Class; 2],
    types: impl IntoIterator<Item = FieldType<'a>>,
) -> Result<(), Violation<'a>> {
    let loaders = classes.map(|class| class.loader);
    if loaders[0] == loaders[1] {
        return Ok(());
    }
    // Only the JDK's loaders can define a class in a `java` package, and each package belongs to one of them.
    let mut names =
        types.into_iter().filter_map(|ty| ty.element().class_name()).filter(|name| !name.starts_with("java/"));
    names.find(|&name| !impose(name, loaders)).map_or(Ok(()), |name| Err(Violation { classes, name }))
}

pub fn types_of(descriptor: MethodDescriptor<'_>) -> impl Iterator<Item = FieldType<'_>> {
    descriptor.parameters().chain([descriptor.result()])
}
