//! A graph of the boot loader's objects, saved as a [heap image](mutator::image).
//!
//! Identity survives: objects keep their hashes, interned strings are interned again, and an object that a constant static
//! field holds is looked up there instead of being copied. A graph with anything else that is tied to its process is refused.

use classfile::Utf8;
use metadata::{Annotations, Class, Field, Id, Module, boot_loader, known};
use mutator::identity::{assigned_identity_hash, impose_identity_hash};
use mutator::{Object, Raw, Result, Thread, image, strings};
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

/// Classes are numbered by their position. The long rows are `Vec<u8>`s to be saved and `&[u8]`s when they are read, so that
/// reading allocates nothing for them.
#[derive(Default, Serialize, Deserialize)]
pub struct Graph<Row> {
    /// The name of each, and the digest of its layout.
    classes: Vec<(String, u64)>,
    object_count: usize,
    image: Row,
    /// Each [`Outside`] object.
    outside: Row,
    outside_count: usize,
}

/// An object that every process has its own of.
#[derive(Serialize, Deserialize)]
struct Outside<'a> {
    number: u32,
    hash: Option<u32>,
    #[serde(borrow)]
    origin: Origin<'a>,
}

#[derive(Serialize, Deserialize)]
enum Origin<'a> {
    /// In modified UTF-8.
    Interned(&'a [u8]),
    Static {
        class: u32,
        field: u16,
    },
}

fn saved_fields(class: &Class) -> Vec<&Field> {
    let is_filled_anew =
        |field: &Field| FILLED_ANEW.iter().any(|&(class, name)| field.name() == name && field.holder().name() == class);
    class.instance_fields().filter(|field| field.info().is_some() && !is_filled_anew(field)).collect()
}

fn is_constant(field: &Field) -> bool {
    field.is_final() || field.annotations.contains(Annotations::STABLE)
}

fn can_be_copied(object: &Object) -> bool {
    image::can_hold(object) && !known::thread::CLASS.is_instance(object) && !object.class().element().is_hidden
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
        Self {
            thread,
            graph: Graph::default(),
            found: Vec::new(),
            numbers: FxHashMap::default(),
            class_numbers: FxHashMap::default(),
        }
    }

    /// Takes the object, and all that it reaches, into the graph.
    pub fn number(&mut self, object: &Object) -> u32 {
        *self.numbers.entry(object.raw(self.thread)).or_insert_with(|| {
            self.found.push(object.clone());
            self.found.len() as u32 - 1
        })
    }

    pub fn finish(mut self) -> Option<Graph<Vec<u8>>> {
        let (statics, mut image, mut number) = (self.static_fields(), Vec::new(), 0);
        while let Some(object) = self.found.get(number as usize).cloned() {
            let is_interned = known::string::CLASS.is_instance(&object) && strings::is_interned(self.thread, &object);
            match statics.get(&object.raw(self.thread)) {
                _ if is_interned => self.add_outside(number, &object, Origin::Interned(&strings::to_utf8(&object))),
                Some(field) if is_constant(field) => {
                    let class = self.class_number(field.holder())?;
                    self.add_outside(number, &object, Origin::Static { class, field: field.index });
                }
                None if can_be_copied(&object) => {
                    let (class, fields) = (self.class_number(object.class())?, saved_fields(object.class()));
                    image::append(&mut image, &object, class, &fields, |target| self.number(target));
                }
                _ => return None,
            }
            number += 1;
        }
        Some(Graph { image, object_count: self.found.len(), ..self.graph })
    }

    fn add_outside(&mut self, number: u32, object: &Object, origin: Origin) {
        let (outside, row) =
            (Outside { number, hash: assigned_identity_hash(object), origin }, &mut self.graph.outside);
        *row = postcard::to_extend(&outside, std::mem::take(row)).expect("a vector has room");
        self.graph.outside_count += 1;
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
            self.graph.classes.push((name.into(), image::layout_digest(class)));
            self.graph.classes.len() as u32 - 1
        }))
    }
}

pub struct Rebuilt {
    /// Those that were asked for.
    pub objects: Vec<Object>,
    /// The graph's classes, which are linked and may still need initializing.
    pub classes: Vec<&'static Class>,
}

impl Graph<&[u8]> {
    /// `None` if objects are laid out differently now, the heap has no room, or an outside object is missing or already has another
    /// identity hash. `wanted` are numbers.
    pub fn rebuild(&self, thread: &mut Thread, wanted: &[u32]) -> Result<Option<Rebuilt>> {
        let load = |(name, _): &(String, u64)| {
            let class = boot_loader().resolve(thread, Utf8::new(name))?;
            class.link(thread).map(|()| class)
        };
        let classes = self.classes.iter().map(load).collect::<Result<Vec<_>>>()?;
        if classes.iter().zip(&self.classes).any(|(class, saved)| image::layout_digest(class) != saved.1) {
            return Ok(None);
        }
        let (mut outside, mut row) = (Vec::with_capacity(self.outside_count), self.outside);
        while let Ok((Outside { number, hash, origin }, rest)) = postcard::take_from_bytes(row) {
            row = rest;
            let object = match origin {
                Origin::Interned(text) => Some(strings::literal(thread, Utf8(text))?),
                Origin::Static { class, field } => {
                    let class = classes[class as usize];
                    class.initialize(thread)?;
                    class.mirror(thread).reference(&class.fields()[usize::from(field)])
                }
            };
            match object.filter(|object| hash.is_none_or(|hash| impose_identity_hash(object, hash))) {
                Some(object) => outside.push((number, object)),
                None => return Ok(None),
            }
        }
        // SAFETY: the file is the user's own and is whole, its key is that of this VM and JDK, and the layouts are the same.
        let Some(all) = (unsafe { image::restore(thread, self.image, &classes, &outside, self.object_count) }) else {
            return Ok(None);
        };
        let objects = wanted.iter().filter_map(|&number| all[number as usize].to_handle(thread)).collect();
        Ok(Some(Rebuilt { objects, classes }))
    }
}
