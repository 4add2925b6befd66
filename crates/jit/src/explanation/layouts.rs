//! The layouts of the value classes in use, and the reason for each field and array that is not flat.

use classfile::BasicType;
use explain::{Layout, Place, Span, SpanKind, ValueClass, several};
use layout::flat::{MARKER, MAX_MUTABLE_BYTES, MAX_STRICT_BYTES, OWNER, Protocol, payload_size};
use metadata::{Class, Field, Flat, NotFlat, model};
use mutator::{LoaderObject, Thread};
use rustc_hash::FxHashMap;

use super::stacks::{is_of_application, is_of_jdk};
use super::{ways_back, without_package};

/// `all` are the classes that have been initialized, and `values` the value classes among them.
pub(super) fn value_classes(thread: &Thread, values: &[&Class], all: &[&Class]) -> Vec<ValueClass> {
    let is_from_jdk = |class: &Class| class.loader().is_trusted(thread);
    let mut fields = FxHashMap::<&Class, Vec<&Field>>::default();
    // The JDK's own fields are not the user's to change.
    for &holder in all.iter().filter(|&&it| !is_from_jdk(it)) {
        for field in holder.fields() {
            let name = field.descriptor().class_name().filter(|_| !field.descriptor().is_array());
            if let Some(class) =
                name.and_then(|name| holder.loaded_class(name)).filter(|it| it.is_concrete_value_class())
            {
                fields.entry(class).or_default().push(field);
            }
        }
    }
    let describe = |&class: &&Class| {
        let fields = fields.get(class).map_or(&[][..], Vec::as_slice);
        ValueClass {
            name: class.to_string(),
            is_from_jdk: is_from_jdk(class),
            is_used: !is_of_jdk(class) || is_named_by_application(class, all),
            payload_bytes: payload_size(model(), &class.cell_types()),
            heap_copy: instance(class),
            places: [arrays(class)].into_iter().chain(fields.iter().map(|it| field(it))).collect(),
            object_arrays: object_arrays(class),
            ways_back: ways_back::of_class(class, fields),
        }
    };
    let mut described: Vec<_> = values.iter().map(describe).collect();
    described.sort_by(|a, b| (a.is_from_jdk, &a.name).cmp(&(b.is_from_jdk, &b.name)));
    described
}

/// A descriptor has to name it, so a call of `Integer.parseInt` does not count.
fn is_named_by_application(class: &Class, all: &[&Class]) -> bool {
    let descriptor = format!("L{};", class.name());
    let finder = memchr::memmem::Finder::new(&descriptor);
    all.iter().any(|user| is_of_application(user) && finder.find(user.file_bytes()).is_some())
}

fn arrays(class: &Class) -> Place {
    let name = without_package(&class.to_string()) + "[]";
    let (arrays, flat) = match class.flat_arrays() {
        Ok(arrays) => (arrays, &arrays.flat),
        Err(why) => return place(name, false, obstacle(why, MAX_MUTABLE_BYTES)),
    };
    let (layout, mut spans) = (&flat.layout, Vec::new());
    add_slot(&mut spans, flat, "", 0);
    let bytes = layout.stride + u32::from(layout.marker.is_none());
    let variant = class.array_class_if_made().and_then(Class::flat_variant_if_made);
    let mut reason = format!("{bytes} bytes each, {}", access(layout.protocol, variant));
    if let count @ 1.. = ways_back::counts(arrays).map(|it| u64::from(it.0)).sum() {
        reason += &format!(". {} got references, Object[]s included", several(count, "array"));
    }
    if let Some(drawback) = arrays.given_up(false) {
        reason += &format!(". New ones do too, as {}", ways_back::words(drawback));
    }
    Place { layout: Some(sorted(bytes, spans)), ..place(name, true, reason) }
}

fn object_arrays(class: &Class) -> Place {
    let (is_flat, reason) = match class.flat_arrays() {
        Err(why) => (false, obstacle(why, MAX_MUTABLE_BYTES)),
        Ok(arrays) if !arrays.may_be_generic() => (false, "the value is smaller than a reference".into()),
        Ok(arrays) => match (arrays.generic_variant_if_made().is_some(), arrays.given_up(true).map(ways_back::words)) {
            (false, _) => (false, "none was long and known to hold only this class".into()),
            (true, None) => (true, "the long ones that held only this class, as in lists".into()),
            (true, Some(why)) => (true, format!("only at first. New ones get references, as {why}")),
        },
    };
    place("Object[]".into(), is_flat, reason)
}

fn place(name: String, is_flat: bool, reason: String) -> Place {
    Place { name, is_flat, is_from_jdk: false, reason, layout: None }
}

fn field(field: &Field) -> Place {
    let (reason, layout) = match field.flat() {
        Ok(flat) => (access(flat.layout.protocol, Some(field.holder())).into(), Some(instance(field.holder()))),
        Err(why) => (field_obstacle(field, why), None),
    };
    Place { name: field.to_string(), is_flat: layout.is_some(), is_from_jdk: is_of_jdk(field.holder()), reason, layout }
}

fn access(protocol: Protocol, holder: Option<&Class>) -> &'static str {
    match protocol {
        Protocol::Plain => "never written again, so read as it is",
        Protocol::Packed => "read and written as one word",
        Protocol::Guarded if holder.is_some_and(|it| it.storage.is_allocated_shared()) => {
            "under a sequence lock, since these objects keep passing between threads"
        }
        Protocol::Guarded => "plain accesses until a second thread touches the object",
    }
}

pub(super) fn field_obstacle(field: &Field, why: NotFlat) -> String {
    obstacle(why, if field.is_strict() && field.is_final() { MAX_STRICT_BYTES } else { MAX_MUTABLE_BYTES })
}

pub(super) fn obstacle(why: NotFlat, limit: u32) -> String {
    match why {
        NotFlat::NoValue => "its type is not a concrete value class".into(),
        NotFlat::TurnedOff => "an option turns flattening off".into(),
        NotFlat::Static => "it is static".into(),
        NotFlat::Volatile => "it is volatile".into(),
        NotFlat::Constant => "it belongs to a lambda or another hidden class".into(),
        NotFlat::NotListed => "its class was compiled without knowing that this is a value class".into(),
        NotFlat::LoadedLate => "the value contains its holder, or could not be loaded before it".into(),
        NotFlat::TooWide => format!("the value has more than {limit} bytes of fields"),
    }
}

fn instance(class: &Class) -> Layout {
    let header = Span { offset: 0, bytes: model().header_size(), kind: SpanKind::Header, name: "header".into() };
    let mut spans = vec![header];
    spans.extend(class.storage.owner.map(|offset| span(offset, (OWNER, SpanKind::Owner, "owner".into()))));
    for field in class.instance_fields() {
        match field.flat() {
            Ok(flat) => add_slot(&mut spans, flat, &format!("{}.", field.name()), flat.layout.start),
            Err(_) => spans.push(span(field.offset, plain(field, ""))),
        }
    }
    sorted(class.head.instance_size, spans)
}

fn sorted(bytes: u32, mut spans: Vec<Span>) -> Layout {
    spans.sort_by_key(|span| span.offset);
    Layout { bytes, spans }
}

/// A variable's type, kind and path.
type Variable = (BasicType, SpanKind, String);

fn span(offset: u32, (ty, kind, name): Variable) -> Span {
    Span { offset, bytes: model().size_of(ty), kind, name }
}

fn plain(field: &Field, prefix: &str) -> Variable {
    let kind = if field.basic_type().is_reference() { SpanKind::Reference } else { SpanKind::Primitive };
    (field.basic_type(), kind, format!("{prefix}{}", field.name()))
}

fn marker(prefix: &str) -> Variable {
    (MARKER, SpanKind::Marker, format!("{prefix}isNotNull"))
}

/// A null marker that is stored outside its element is drawn after the element.
fn add_slot(spans: &mut Vec<Span>, Flat { class, layout, .. }: &Flat, prefix: &str, start: u32) {
    spans.push(span(start + layout.marker.unwrap_or(layout.stride), marker(prefix)));
    spans
        .extend(layout.positions.iter().zip(cells(class, prefix)).map(|(position, cell)| span(start + position, cell)));
}

/// In the order of [`Class::cells`].
fn cells(class: &Class, prefix: &str) -> Vec<Variable> {
    let of_field = |field: &Field| match field.flat() {
        Ok(flat) => {
            let prefix = format!("{prefix}{}.", field.name());
            [vec![marker(&prefix)], cells(flat.class, &prefix)].concat()
        }
        Err(_) => vec![plain(field, prefix)],
    };
    class.fields_inherited_first().flat_map(of_field).collect()
}
