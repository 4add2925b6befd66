//! A graph of the boot loader's objects, saved field by field so that it fits any object layout.
//!
//! Identity survives: objects keep their hashes, interned strings are interned again, and an object that a constant static
//! field holds is looked up there instead of being copied. A graph with anything else that is tied to its process is refused.

use classfile::{BasicType, Utf8};
use metadata::{Annotations, Class, Field, Id, Module, boot_loader, known};
use mutator::identity::{assigned_identity_hash, impose_identity_hash};
use mutator::{Object, Raw, Result, Thread, Value, strings};
use runtime::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// Classes whose static fields are set from the cached objects or rebuilt without them, and so are not constants.
const DEPENDENT_CLASSES: [&str; 8] = [
    "java/lang/System",
    "jdk/internal/loader/ArchivedClassLoaders",
    "jdk/internal/loader/BootLoader",
    "jdk/internal/loader/BuiltinClassLoader",
    "jdk/internal/loader/ClassLoaders",
    "jdk/internal/module/Builder",
    "jdk/internal/module/ModuleBootstrap",
    "jdk/internal/module/ModuleLoaderMap$Mapper",
];

/// Fields that the library fills at each start, whether or not their objects come from an archive.
const FILLED_ANEW: [(&str, &str); 2] =
    [("java/lang/ClassLoader", "classLoaderValueMap"), ("jdk/internal/loader/BuiltinClassLoader", "ucp")];

/// Objects are numbered by their position, and so are classes. The two long rows are encoded, in a `Vec<u8>` that is saved and
/// a `&[u8]` that is read, so that reading allocates nothing for them.
#[derive(Default, Serialize, Deserialize)]
pub struct Graph<Row> {
    class_names: Vec<String>,
    object_count: u32,
    /// An [`Origin`] for each object.
    objects: Row,
    /// Object numbers with their identity hashes.
    hashes: Vec<(u32, u32)>,
    /// A `u64` for the fields and elements of each instance and array in turn. A reference is zero, or one more than a
    /// number.
    words: Row,
}

#[derive(Serialize, Deserialize)]
enum Origin<'a> {
    Instance {
        class: u32,
    },
    Array {
        class: u32,
        length: u32,
    },
    Bytes(&'a [u8]),
    /// In modified UTF-8.
    Interned(&'a [u8]),
    Static {
        class: u32,
        field: u16,
    },
}

fn append(row: &mut Vec<u8>, item: &impl Serialize) {
    *row = postcard::to_extend(item, std::mem::take(row)).expect("a vector has room");
}

fn origins(mut row: &[u8]) -> impl Iterator<Item = Origin<'_>> {
    std::iter::from_fn(move || {
        let (origin, rest) = postcard::take_from_bytes(row).ok()?;
        row = rest;
        Some(origin)
    })
}

/// Decodes a varint as `postcard` does, but much sooner for the common single byte.
#[inline]
fn take_word(row: &mut &[u8]) -> u64 {
    let (mut word, mut shift) = (0, 0);
    while let Some(&byte) = row.split_off_first() {
        word |= u64::from(byte & 0x7F) << shift;
        shift += 7;
        if byte < 0x80 {
            break;
        }
    }
    word
}

fn saved_fields(class: &Class) -> Vec<&Field> {
    let is_filled_anew =
        |field: &Field| FILLED_ANEW.iter().any(|&(class, name)| field.name() == name && field.holder().name() == class);
    class.instance_fields().filter(|field| field.info().is_some() && !is_filled_anew(field)).collect()
}

fn is_constant(field: &Field) -> bool {
    field.is_final() || field.annotations.contains(Annotations::STABLE)
}

fn can_be_copied(class: &Class) -> bool {
    let is_tied_to_process = [&known::class::CLASS, &known::thread::CLASS, &known::reference::CLASS]
        .iter()
        .any(|tied| tied.if_loaded().is_some_and(|tied| class.is_subtype_of(tied)));
    let is_plain = class.instance_fields().all(|field| field.flat().is_err()) && class.storage.array().flat.is_none();
    is_plain && !is_tied_to_process && !class.head.has_finalizer && !class.element().is_hidden
}

/// Builds a graph. It identifies objects by their addresses, so no collection may run while it exists.
pub struct Capture<'t> {
    thread: &'t Thread,
    graph: Graph<Vec<u8>>,
    found: Vec<Object>,
    numbers: FxHashMap<Raw<'t>, u32>,
    class_numbers: FxHashMap<Id<Class>, u32>,
}

impl<'t> Capture<'t> {
    pub fn new(thread: &'t Thread) -> Self {
        let (numbers, class_numbers) = Default::default();
        Self { thread, graph: Graph::default(), found: Vec::new(), numbers, class_numbers }
    }

    /// Takes the object, and all that it reaches, into the graph.
    pub fn number(&mut self, object: &Object) -> u32 {
        *self.numbers.entry(object.raw(self.thread)).or_insert_with(|| {
            self.found.push(object.clone());
            self.found.len() as u32 - 1
        })
    }

    pub fn finish(mut self) -> Option<Graph<Vec<u8>>> {
        let statics = self.static_fields();
        while let Some(object) = self.found.get(self.graph.object_count as usize).cloned() {
            let number = self.graph.object_count;
            let bytes;
            self.graph.hashes.extend(assigned_identity_hash(&object).map(|hash| (number, hash)));
            let origin = match statics.get(&object.raw(self.thread)) {
                _ if known::string::CLASS.is_instance(&object) && strings::is_interned(self.thread, &object) => {
                    bytes = strings::to_utf8(&object);
                    Origin::Interned(&bytes)
                }
                Some(field) if !is_constant(field) => return None,
                Some(field) => Origin::Static { class: self.class_number(field.holder())?, field: field.index },
                None if object.element_type() == Some(BasicType::Byte) => {
                    bytes = object.to_bytes();
                    Origin::Bytes(&bytes)
                }
                None => self.copy(&object)?,
            };
            append(&mut self.graph.objects, &origin);
            self.graph.object_count += 1;
        }
        Some(self.graph)
    }

    /// The static fields by the objects that they hold. Of several for one object, a constant one is kept.
    fn static_fields(&self) -> FxHashMap<Raw<'t>, &'static Field> {
        let mut classes = boot_loader().loaded_classes();
        classes.retain(|class| !DEPENDENT_CLASSES.iter().any(|&name| class.name() == name));
        let mut fields: Vec<_> = classes.into_iter().flat_map(Class::fields).collect();
        fields.retain(|field| field.flags.is_static() && field.basic_type().is_reference());
        fields.sort_by_key(|field| is_constant(field));
        let with_address = |field: &'static Field| {
            Some((field.holder().mirror(self.thread).reference(field)?.raw(self.thread), field))
        };
        fields.into_iter().filter_map(with_address).collect()
    }

    fn class_number(&mut self, class: &Class) -> Option<u32> {
        let name = class.name().as_str().filter(|_| class.module() == Module::base())?;
        Some(*self.class_numbers.entry(Id::of(class)).or_insert_with(|| {
            self.graph.class_names.push(name.into());
            self.graph.class_names.len() as u32 - 1
        }))
    }

    fn copy(&mut self, object: &Object) -> Option<Origin<'static>> {
        let class = self.class_number(Some(object.class()).filter(|class| can_be_copied(class))?)?;
        if object.class().is_array() {
            (0..object.length()).for_each(|index| self.add_word(object.read_element(index)));
            Some(Origin::Array { class, length: object.length() as u32 })
        } else {
            saved_fields(object.class()).into_iter().for_each(|field| self.add_word(object.read(field)));
            Some(Origin::Instance { class })
        }
    }

    fn add_word(&mut self, value: Value) {
        let word = match value {
            Value::Reference(object) => object.map_or(0, |object| u64::from(self.number(&object)) + 1),
            primitive => primitive.primitive_bits(),
        };
        append(&mut self.graph.words, &word);
    }
}

pub struct Rebuilt {
    pub objects: Vec<Object>,
    /// Their classes, which are linked and may still need initializing.
    pub classes: Vec<&'static Class>,
}

impl Graph<&[u8]> {
    /// `None` if an object of a static field is missing, or already has a different identity hash.
    pub fn rebuild(&self, thread: &mut Thread) -> Result<Option<Rebuilt>> {
        let load = |name: &String| {
            let class = boot_loader().resolve(thread, Utf8::new(name))?;
            class.link(thread).map(|()| class)
        };
        let classes = self.class_names.iter().map(load).collect::<Result<Vec<_>>>()?;
        let mut objects = Vec::with_capacity(self.object_count as usize);
        for origin in origins(self.objects) {
            let object = match origin {
                Origin::Instance { class } => Object::allocate(thread, classes[class as usize])?,
                Origin::Array { class, length } => Object::new_array(thread, classes[class as usize], length as usize)?,
                Origin::Bytes(bytes) => Object::new_byte_array(thread, bytes)?,
                Origin::Interned(text) => strings::literal(thread, Utf8(text))?,
                Origin::Static { class, field } => {
                    let class = classes[class as usize];
                    class.initialize(thread)?;
                    let held = class.mirror(thread).reference(&class.fields()[usize::from(field)]);
                    let Some(object) = held else { return Ok(None) };
                    object
                }
            };
            objects.push(object);
        }
        if !self.hashes.iter().all(|&(number, hash)| impose_identity_hash(&objects[number as usize], hash)) {
            return Ok(None);
        }
        self.fill(&objects, &classes);
        Ok(Some(Rebuilt { objects, classes }))
    }

    fn fill(&self, objects: &[Object], classes: &[&Class]) {
        let fields: Vec<_> = classes.iter().map(|&class| saved_fields(class)).collect();
        let mut words = self.words;
        // New objects are all zeros.
        let mut next = |ty| match (ty, Some(take_word(&mut words)).filter(|&word| word != 0)?) {
            (BasicType::Reference, word) => Some(Value::Reference(Some(&objects[word as usize - 1]))),
            (_, bits) => Some(Value::from_primitive_bits(ty, bits)),
        };
        for (object, origin) in objects.iter().zip(origins(self.objects)) {
            match origin {
                Origin::Instance { class } => {
                    let values =
                        fields[class as usize].iter().filter_map(|&field| Some((field, next(field.basic_type())?)));
                    values.for_each(|(field, value)| object.write(field, value));
                }
                Origin::Array { length, .. } => {
                    let ty = object.element_type().expect("an array");
                    let values = (0..length as usize).filter_map(|index| Some((index, next(ty)?)));
                    values.for_each(|(index, value)| object.write_element(index, value));
                }
                Origin::Bytes(_) | Origin::Interned(_) | Origin::Static { .. } => {}
            }
        }
    }
}
