//! Loader constraints (JVMS 5.3.4): loaders that share a signature must agree on the classes that it names.
//!
//! The table's lock is also held while a loader lists a class, so a constraint and a load never pass each other.

use std::sync::LazyLock;

use classfile::{FieldType, MethodDescriptor, Utf8};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Class, Loader, dotted};
use crate::exceptions::LINKAGE_ERROR;
use crate::unloading::Dead;
use crate::{Result, Thread};

/// Loaders that must all give one class for a name.
#[derive(Default)]
struct Agreement {
    loaders: FxHashSet<&'static Loader>,
    class: Option<&'static Class>,
}

type Table = FxHashMap<Box<[u8]>, Vec<Agreement>>;

static TABLE: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);

/// Runs `list`, which answers the class that `loader` ends up with, unless a constraint forbids it `class`.
pub(super) fn if_allowed(
    loader: &'static Loader,
    class: &'static Class,
    list: impl FnOnce() -> &'static Class,
) -> Option<&'static Class> {
    let mut table = TABLE.lock();
    let agreements = table.get_mut(class.name.as_bytes());
    match agreements.and_then(|all| all.iter_mut().find(|agreement| agreement.loaders.contains(loader))) {
        None => Some(list()),
        Some(agreement) if agreement.class.is_none_or(|agreed| agreed == class) => {
            Some(*agreement.class.insert(list()))
        }
        Some(_) => loader.find_loaded(class.name),
    }
}

/// Says whether the two loaders can still agree on the name, and holds them to it.
fn impose(name: Utf8<'static>, loaders: [&'static Loader; 2]) -> bool {
    let mut table = TABLE.lock();
    let loaded = loaders.map(|loader| loader.find_loaded(name));
    if let [Some(first), Some(second)] = loaded {
        return first == second;
    }
    let agreements = table.entry(name.as_bytes().into()).or_default();
    let concerns = |agreement: &Agreement| loaders.iter().any(|loader| agreement.loaders.contains(loader));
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
    TABLE.lock().retain(|_, agreements| {
        agreements.retain_mut(|agreement| {
            agreement.loaders.retain(|loader| !dead.has_loader(loader));
            agreement.class.take_if(|class| dead.has(class));
            agreement.loaders.len() > 1
        });
        !agreements.is_empty()
    });
}

/// Requires the loaders of two classes to agree on every class in `types`, which are those of `member`.
pub(super) fn require(
    thread: &Thread,
    classes: [&'static Class; 2],
    types: impl IntoIterator<Item = FieldType<'static>>,
    member: &dyn std::fmt::Display,
) -> Result<()> {
    let [user, holder] = classes;
    if user.loader == holder.loader {
        return Ok(());
    }
    // Only the JDK's loaders can define a class in a `java` package, and each package belongs to one of them.
    let mut names =
        types.into_iter().filter_map(|ty| ty.element().class_name()).filter(|name| !name.starts_with("java/"));
    let Some(name) = names.find(|&name| !impose(name, [user.loader, holder.loader])) else { return Ok(()) };
    let message = format!(
        "loader constraint violation: when linking {member}, the class loader {} of {user} and the class loader {} of \
         {holder} have different Class objects for the type {} used in the signature",
        user.loader.describe(thread),
        holder.loader.describe(thread),
        dotted(name),
    );
    Err(thread.throw(&LINKAGE_ERROR, message))
}

pub(super) fn types_of(descriptor: MethodDescriptor<'static>) -> impl Iterator<Item = FieldType<'static>> {
    descriptor.parameters().chain([descriptor.result()])
}
