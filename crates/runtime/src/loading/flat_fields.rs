//! Deciding which fields of a class that is being defined are flat, which loads their classes early.

use classfile::{ClassFile, FieldFlags, Utf8};
use layout::flat::Protocol;
use metadata::{Annotations, Class, FieldPlan, Loader, NotFlat, model};
use mutator::{Result, Thread};

use super::Defining;
use super::loaders::try_loading;
use crate::config;

/// With more definitions than this under way, the classes of fields are not loaded early. That bounds the recursion.
const MAX_PENDING_DEFINITIONS: usize = 48;

/// One plan for each field of the file.
pub(super) fn plan_fields<'a>(
    thread: &mut Thread,
    loader: &'a Loader,
    file: &ClassFile,
    is_trusted: bool,
    is_hidden: bool,
) -> Result<Vec<FieldPlan<'a>>> {
    let plan = |field| match class_to_flatten(file, field, is_trusted, is_hidden) {
        Ok(name) => Ok(plan_for_class(field, load_early(thread, loader, name)?)),
        Err(obstacle) => Ok(Err(obstacle)),
    };
    file.fields.iter().map(plan).collect()
}

/// The plans for a class of the JDK, unless one depends on the class of its field.
pub(super) fn plan_without_loading(file: &ClassFile) -> Option<Vec<FieldPlan<'static>>> {
    file.fields.iter().map(|field| class_to_flatten(file, field, true, false).err().map(Err)).collect()
}

fn is_strict(field: &classfile::Field) -> bool {
    field.flags.contains(FieldFlags::STRICT_INIT | FieldFlags::FINAL)
}

/// The name of the field's class, unless the file alone shows that the field is not flat.
fn class_to_flatten<'a>(
    file: &ClassFile,
    field: &classfile::Field<'a>,
    is_trusted: bool,
    is_hidden: bool,
) -> std::result::Result<Utf8<'a>, NotFlat> {
    let is_stable = || Annotations::read(&field.annotations, &file.pool, is_trusted).contains(Annotations::STABLE);
    Err(match field.descriptor.class_name().filter(|_| !field.descriptor.is_array()) {
        None => NotFlat::NoValue,
        _ if !config().flatten_fields => NotFlat::TurnedOff,
        _ if field.flags.is_static() => NotFlat::Static,
        _ if field.flags.contains(FieldFlags::VOLATILE) => NotFlat::Volatile,
        _ if is_stable() || is_hidden && !is_strict(field) => NotFlat::Constant,
        _ if !file.loadable_descriptors.contains(&field.descriptor) => NotFlat::NotListed,
        Some(name) => return Ok(name),
    })
}

fn plan_for_class<'a>(field: &classfile::Field, class: Option<&'a Class>) -> FieldPlan<'a> {
    let class = class.ok_or(NotFlat::LoadedLate)?;
    if !class.is_concrete_value_class() {
        return Err(NotFlat::NoValue);
    }
    Ok((class, Protocol::choose(model(), &class.cell_types(), is_strict(field)).ok_or(NotFlat::TooWide)?))
}

fn load_early<'a>(thread: &mut Thread, loader: &'a Loader, name: Utf8) -> Result<Option<&'a Class>> {
    let pending = Defining::of(thread);
    if pending.depth() > MAX_PENDING_DEFINITIONS || pending.has(name, None) {
        return Ok(None);
    }
    try_loading(thread, loader, name)
}
