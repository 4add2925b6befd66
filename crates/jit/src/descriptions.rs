//! Classes, fields and methods as the compiler sees them. Nothing here loads a class or looks at an object.
//!
//! The compiler's types have no lifetimes, so these functions take `'static` references. Only
//! [`environment`](crate::environment) makes such references, and the compiler keeps none beyond the compilation.

use classfile::{ClassFlags, FieldType};
use code::speculation::Profile;
use compiler::environment::{ClassInfo, Displacement, FieldInfo, FlatInfo, Hints, MethodInfo, Mutability, WideInfo};
use metadata::{Annotations, Cell, Class, Field, Flat, Method, known};
use vmdata::{ClassHead, LowAddress, ObjectMap};

use crate::heat::MethodState;
use crate::{config, stubs};

/// The boot loader's packages in which no code changes a final field, by reflection or otherwise.
const TRUSTED_PACKAGES: [&str; 9] = [
    "java/lang",
    "java/lang/invoke",
    "sun/invoke",
    "java/lang/foreign",
    "jdk/internal/foreign",
    "jdk/internal/foreign/layout",
    "jdk/internal/reflect",
    "jdk/internal/vm/vector",
    "jdk/incubator/vector",
];

/// The class that the verifier guarantees for a reference that `user` declares with this type. It checks no interfaces.
fn guaranteed_class(user: &Class, ty: FieldType) -> Option<LowAddress> {
    let class = ty.basic_type().is_reference().then(|| Class::find_type(ty, |name| user.loaded_class(name)))??;
    (!class.element().is_interface()).then(|| class.address())
}

pub(crate) fn class(class: &'static Class) -> ClassInfo {
    let is_object = class.superclass().is_none() && !class.is_primitive();
    let value_fields = class.is_concrete_value_class().then(|| class.cells().iter().map(value_cell).collect());
    let storage = &class.storage;
    let is_of_objects = class.component() == Some(known::object::CLASS.loaded());
    let has_variants = !storage.array().is_special()
        && (class.component().is_some_and(Class::is_concrete_value_class)
            || is_of_objects && runtime::storage::least_generic_length().is_some());
    let is_plainly_allocatable =
        class.is_instantiable() && class.is_initialized() && class != known::class::CLASS.loaded();
    ClassInfo {
        superclass: class.superclass().map(Class::address),
        is_interface: class.is_interface(),
        is_final: class.element().flags.contains(ClassFlags::FINAL) && !has_variants,
        may_be_value: is_object || class.is_interface() || class.file().is_some() && class.flags.is_value_class(),
        is_plainly_allocatable,
        has_finalizer: class.head.has_finalizer,
        is_plainly_cloneable: is_plainly_allocatable
            && !class.head.has_finalizer
            && class.is_cloneable
            && matches!(class.head.object_map, ObjectMap::Instance { .. })
            && class.instance_fields().all(|field| field.flat().is_err())
            && value_fields.is_none(),
        instance_size: class.head.instance_size,
        has_final_fields: class.instance_fields().any(|field| field.is_final()),
        display_offset: Some(class.head.display_offset).filter(|&offset| offset != ClassHead::NOT_IN_DISPLAY),
        selector: class.head.selector,
        element: class.component().map(Class::basic_type),
        component: class.component().filter(|component| !component.is_primitive()).map(Class::address),
        value_fields,
        owner_of_new_objects: storage.owner.filter(|_| !storage.is_allocated_shared()),
        flat_variant: class.flat_variant_if_made().map(Class::address),
        flat_elements: storage.array().flat.map(flat),
        is_null_restricted: storage.array().is_null_restricted,
        has_variants,
        declared: storage
            .array()
            .is_special()
            .then(|| class.component()?.array_class_if_made())
            .flatten()
            .map(Class::address),
        has_flat_arrays: class.flat_arrays().is_ok_and(|arrays| arrays.given_up(false).is_none()),
        wide: class.wide_family().map(|family| WideInfo {
            family: family.address(),
            short_start: class.head.short_start,
            short_size: class.short_size(),
        }),
        vector: crate::vector_classes::describe(class),
        has_short_instances: class.has_short_instances(),
    }
}

fn flat(flat: &'static Flat) -> FlatInfo {
    FlatInfo { class: flat.class.address(), layout: &flat.layout, short_index: flat.short_index }
}

fn value_cell(cell: &Cell<'static>) -> FieldInfo {
    let described = field(cell.field);
    let class = described.class.filter(|_| cell.ty.is_reference());
    FieldInfo { offset: cell.offset, ty: cell.ty, class, flat: None, ..described }
}

/// The mirror of a static field is left for the caller to fill in.
pub(crate) fn field(field: &'static Field) -> FieldInfo {
    FieldInfo {
        offset: field.offset,
        displacement: field
            .holder()
            .wide_family()
            .map(|family| Displacement { family: family.address(), bytes: field.displacement() })
            .filter(|displacement| displacement.bytes > 0),
        ty: field.basic_type(),
        class: guaranteed_class(field.holder(), field.descriptor()),
        mutability: mutability(field),
        mirror: None,
        address: field.address(),
        holder: field.holder().original().address(),
        flat: field.flat().ok().map(flat),
        is_null_restricted: field.is_null_restricted(),
        null_seen: true,
    }
}

fn mutability(field: &Field) -> Mutability {
    let holder = field.holder();
    let is_boot = holder.loader().is_boot();
    let is_trusted_by_class = || {
        holder.annotations.contains(Annotations::TRUST_FINAL_FIELDS)
            || is_boot && TRUSTED_PACKAGES.iter().any(|&package| holder.package_name() == package)
    };
    let is_written_once = || match field.flags.is_static() {
        true => holder.file().is_some_and(|file| file.version.since_java(9)) || !field.is_written_late(),
        false => field.is_trusted_final() || is_trusted_by_class(),
    };
    match field.name().as_bytes() {
        b"target" if is_boot && holder.name() == known::call_site::CLASS.name() => Mutability::CallSiteTarget,
        b"in" | b"out" | b"err" if is_boot && holder.name() == "java/lang/System" => Mutability::Mutable,
        _ if field.flags.is_static() && !holder.is_initialized() && !field.is_volatile() => Mutability::Mutable,
        _ if field.annotations.contains(Annotations::STABLE) => {
            Mutability::Stable { dimensions: field.descriptor().dimensions() as u8, is_volatile: field.is_volatile() }
        }
        _ if field.is_volatile() => Mutability::Volatile,
        _ if !field.flags.is_static() && holder.flags.is_value_class() => Mutability::Strict,
        _ if field.is_final() && is_written_once() => Mutability::Trusted {
            is_settled: field.flags.is_static()
                || field.is_strict()
                || holder.is_hidden
                || is_boot && holder.name() == "java/lang/Enum"
                || is_boot && holder.package_name() == "java/lang/invoke",
        },
        _ => Mutability::Mutable,
    }
}

fn passes_objects(method: &Method) -> bool {
    let is_object = |ty: FieldType| !ty.is_array() && ty.class_name().is_some_and(|name| name == "java/lang/Object");
    method.descriptor().parameters().chain([method.descriptor().result()]).any(is_object)
}

pub(crate) fn method(method: &'static Method) -> MethodInfo {
    let (holder, config) = (method.holder(), config());
    let stays_a_call = config.blackhole.matches(method)
        || method.annotations.intersects(Annotations::DONT_INLINE | Annotations::CHANGES_CURRENT_THREAD)
        || method.is_replaced()
        || config.dont_inline.matches(method)
        || config.exclude.matches(method);
    // An intrinsic would skip the traps of the method that it replaces.
    let has_traps = code::traps::has_traps(method);
    // Only a method that has nothing but `return` can do without its call.
    let is_blackhole = config.blackhole.matches(method)
        && method.is_static()
        && !method.is_synchronized()
        && method.code().is_some_and(|code| code.bytecode.len() == 1);
    let hints = [
        (Hints::HAS_TRAPS, has_traps),
        (Hints::PASSES_OBJECTS, method.context() != 0 && passes_objects(method)),
        (Hints::FORCE_INLINE, method.annotations.contains(Annotations::FORCE_INLINE) || config.inline.matches(method)),
        (Hints::BLACKHOLE, is_blackhole && !has_traps),
        (Hints::DONT_INLINE, stays_a_call),
        (Hints::TRUSTED, holder.loader().is_boot() && !has_traps),
        (Hints::HAS_RUN, method.body().is_some()),
        (Hints::CATCHES, Profile::of(method).has_met_exception()),
        (Hints::MEETS_SHARED_STORAGE, Profile::of(method).has_met_shared_storage()),
        (Hints::FINAL, method.is_statically_bound()),
        (Hints::INITIALIZED, holder.original().is_initialized()),
    ];
    MethodInfo {
        holder: holder.original().address(),
        holder_name: holder.name().as_str().unwrap_or_default(),
        name: method.name().as_str().unwrap_or_default(),
        descriptor: method.descriptor().descriptor().as_str().unwrap_or_default(),
        flags: method.flags,
        hints: hints.into_iter().filter_map(|(hint, holds)| holds.then_some(hint)).collect(),
        code: method.code().copied(),
        pool: holder.file().map(|file| &file.pool),
        shape: method.shape(),
        vtable_index: method.vtable_index(),
        selector: method.head.selector,
        parameter_classes: method.descriptor().parameters().map(|ty| guaranteed_class(holder, ty)).collect(),
        result_class: guaranteed_class(holder, method.descriptor().result()),
        result_type: method.descriptor().result().basic_type(),
        intrinsic_stub: stubs::replacing(method),
        compiled_size: MethodState::of(method).record().compiled_size,
    }
}
