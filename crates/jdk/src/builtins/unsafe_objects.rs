//! The part of `Unsafe` that deals in layouts, classes and threads.
//!
//! The library is told that every field and element is a reference. Accesses to those that are flat are translated.

use classfile::{BasicType, Utf8};
use metadata::{Cell, Class, Loader, model};
use mutator::thread::Peer;
use mutator::{Object, Result, Thread, Thrown, strings};
use runtime::builtin;
use runtime::exceptions::{ILLEGAL_ARGUMENT, INTERNAL_ERROR};
use runtime::loading::Definition;
use runtime::natives::Builtin;
use runtime::prelude::*;

use super::raw_memory::This;
use crate::jni;
use crate::reflection::field_of;

/// The layout that the library calls "not flat".
const REFERENCE_LAYOUT: i32 = 0;

pub fn find(name: &str) -> Option<Builtin> {
    Some(match name {
        "objectFieldOffset0" => {
            builtin!(|thread: &mut Thread, _: This, field: Object| field_offset(thread, &field, false))
        }
        "staticFieldOffset0" => {
            builtin!(|thread: &mut Thread, _: This, field: Object| field_offset(thread, &field, true))
        }
        "staticFieldBase0" => builtin!(|thread: &mut Thread, _: This, field: Object| {
            field_offset(thread, &field, true).map(|_| field_of(&field).holder().mirror(thread))
        }),
        "knownObjectFieldOffset0" => builtin!(|_: &mut Thread, _: This, class: &Class, name: Object| {
            Ok(named_field(class, &name)
                .map_or(-1, |field| if field.flags.is_static() { -2 } else { i64::from(field.offset) }))
        }),
        "objectFieldOffset1" => builtin!(|thread: &mut Thread, _: This, class: &Class, name: Object| {
            let missing = || thread.throw(&INTERNAL_ERROR, strings::to_rust(&name));
            named_field(class, &name).map(|field| i64::from(field.offset)).ok_or_else(missing)
        }),
        "arrayBaseOffset0" => builtin!(|thread: &mut Thread, _: This, class: &Class| array_base(thread, class)),
        "arrayIndexScale0" => builtin!(|thread: &mut Thread, _: This, class: &Class| array_scale(thread, class)),
        "arrayInstanceBaseOffset0" => {
            builtin!(|thread: &mut Thread, _: This, array: Object| array_base(thread, array.class()))
        }
        "arrayInstanceIndexScale0" => {
            builtin!(|thread: &mut Thread, _: This, array: Object| array_scale(thread, array.class()))
        }
        "arrayLayout0" | "fieldLayout0" => builtin!(|_: &mut Thread, _: This, _: Object| Ok(REFERENCE_LAYOUT)),
        "isFlatField0" | "hasNullMarker0" => builtin!(|_: &mut Thread, _: This, _: Object| Ok(false)),
        "getObjectSize0" => builtin!(|_: &mut Thread, _: This, object: Object| Ok(object.size() as i64)),
        "getFieldMap0" => builtin!(field_map),
        "shouldBeInitialized0" => builtin!(|_: &mut Thread, _: This, class: &Class| Ok(!class.is_initialized())),
        "ensureClassInitialized0" => builtin!(|thread: &mut Thread, _: This, class: &Class| class.initialize(thread)),
        "notifyStrictStaticAccess0" => {
            builtin!(|thread: &mut Thread, _: This, class: &Class, offset: i64, is_write| {
                let field =
                    class.fields().iter().find(|field| field.flags.is_static() && i64::from(field.offset) == offset);
                field.map_or(Ok(()), |field| field.note_static_access(thread, is_write))
            })
        }
        "allocateInstance" => builtin!(|thread: &mut Thread, _: This, class: &Class| jni::allocate(thread, class)),
        "defineClass0" => builtin!(define_class),
        "throwException" => builtin!(|_: &mut Thread, _: This, exception: Object| Err::<(), _>(Thrown(exception))),
        "park" => builtin!(park),
        "unpark" => builtin!(|_: &mut Thread, _: This, target: Option<Object>| {
            target.as_ref().and_then(Peer::of).into_iter().for_each(Peer::unpark);
            Ok(())
        }),
        "getLoadAverage0" => builtin!(load_average),
        _ => return None,
    })
}

fn field_offset(thread: &mut Thread, reflected: &Object, is_static: bool) -> Result<i64> {
    let field = Some(field_of(reflected)).filter(|field| field.flags.is_static() == is_static);
    field.map(|field| field.offset.into()).ok_or_else(|| thread.throw_without_message(&ILLEGAL_ARGUMENT))
}

fn named_field<'a>(class: &'a Class, name: &Object) -> Option<&'a metadata::Field> {
    let name = strings::to_utf8(name);
    class.fields().iter().find(|field| field.name() == Utf8(&name))
}

fn element_type(thread: &mut Thread, class: &Class) -> Result<BasicType> {
    class.component().map(Class::basic_type).ok_or_else(|| thread.throw(&ILLEGAL_ARGUMENT, "not an array class"))
}

fn array_base(thread: &mut Thread, class: &Class) -> Result<i32> {
    element_type(thread, class).map(|ty| model().array_base(ty) as i32)
}

fn array_scale(thread: &mut Thread, class: &Class) -> Result<i32> {
    element_type(thread, class).map(|ty| model().size_of(ty) as i32)
}

/// The number of primitive fields, the offset and size of each, then the offset of each reference.
///
/// `getReference` at a cell that is also a flat field's offset gives that field's whole value, which compares the same.
fn field_map(thread: &mut Thread, _: This, class: &Class) -> Result<Object> {
    let (references, primitives): (Vec<&Cell>, Vec<_>) = class.cells().iter().partition(|cell| cell.ty.is_reference());
    let spans = primitives.iter().flat_map(|cell| [cell.offset, model().size_of(cell.ty)]);
    let words = [primitives.len() as u32].into_iter().chain(spans).chain(references.iter().map(|cell| cell.offset));
    Object::new_primitive_array(thread, &words.map(u32::cast_signed).collect::<Vec<_>>())
}

#[expect(clippy::too_many_arguments, reason = "those of the Java method")]
fn define_class(
    thread: &mut Thread,
    _: This,
    name: Option<Object>,
    bytes: Object,
    start: i32,
    length: i32,
    loader: Option<Object>,
    protection_domain: Option<Object>,
) -> Result<Object> {
    let (name, bytes) = (name.as_ref().map(crate::jvm::with_slashes), bytes.to_bytes());
    let range = jni::range_in(bytes.len(), start, length);
    let range = range.ok_or_else(|| thread.throw_without_message(&runtime::exceptions::ARRAY_INDEX))?;
    let definition = Definition {
        name: name.as_deref().map(Utf8),
        protection_domain: protection_domain.as_ref(),
        ..Definition::default()
    };
    Ok(Loader::of(loader.as_ref()).define(thread, &bytes[range], &definition)?.mirror(thread))
}

fn park(thread: &mut Thread, _: This, is_absolute: bool, time: i64) -> Result<()> {
    runtime::threads::park(thread, is_absolute, time);
    Ok(())
}

fn load_average(_: &mut Thread, _: This, into: Object, count: i32) -> Result<i32> {
    let Some(averages) = os::machine::load_averages() else { return Ok(-1) };
    let count = count.clamp(0, averages.len() as i32);
    into.write_range(0, &averages[..count as usize]);
    Ok(count)
}
