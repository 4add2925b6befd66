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
    let annotations = |field: &classfile::Field| Annotations::read(&field.annotations, &file.pool, is_trusted);
    file.fields.iter().map(|field| plan_field(thread, loader, file, field, annotations(field), is_hidden)).collect()
}

fn plan_field<'a>(
    thread: &mut Thread,
    loader: &'a Loader,
    file: &ClassFile<'_>,
    field: &classfile::Field<'_>,
    annotations: Annotations,
    is_hidden: bool,
) -> Result<FieldPlan<'a>> {
    let is_strict = field.flags.contains(FieldFlags::STRICT_INIT | FieldFlags::FINAL);
    let obstacle = match field.descriptor.class_name().filter(|_| !field.descriptor.is_array()) {
        None => NotFlat::NoValue,
        _ if !config().flatten_fields => NotFlat::TurnedOff,
        _ if field.flags.is_static() => NotFlat::Static,
        _ if field.flags.contains(FieldFlags::VOLATILE) => NotFlat::Volatile,
        _ if annotations.contains(Annotations::STABLE) || is_hidden && !is_strict => NotFlat::Constant,
        _ if !file.loadable_descriptors.contains(&field.descriptor) => NotFlat::NotListed,
        Some(name) => match load_early(thread, loader, name)? {
            None => NotFlat::LoadedLate,
            Some(class) if !class.is_concrete_value_class() => NotFlat::NoValue,
            Some(class) => match Protocol::choose(model(), &class.cell_types(), is_strict) {
                Some(protocol) => return Ok(Ok((class, protocol))),
                None => NotFlat::TooWide,
            },
        },
    };
    Ok(Err(obstacle))
}

fn load_early<'a>(thread: &mut Thread, loader: &'a Loader, name: Utf8) -> Result<Option<&'a Class>> {
    let pending = Defining::of(thread);
    if pending.depth() > MAX_PENDING_DEFINITIONS || pending.has(name, None) {
        return Ok(None);
    }
    try_loading(thread, loader, name)
}
