//! What a heap dump holds: texts, classes and stack traces, then the roots and the objects.
//!
//! An object's id is its address. A flat value is written as an instance of its own, which only its holder refers to.
//! What the format has no place for becomes a static field in angle brackets, so that analyzers find every path: the
//! fields of a `java.lang.Class`, and what the metadata of an unloadable class refers to.

use std::io::{self, Write};

use classfile::BasicType;
use layout::OBJECT_ALIGNMENT;
use metadata::{Class, Field, known};
use mutator::thread::StoppedWorld;
use mutator::{Value, heap};
use runtime::heap_walk::{HeapObject, HeapRoot, HeapWalk, Marks, RootKind};
use runtime::prelude::*;
use runtime::virtual_threads;
use rustc_hash::FxHashMap;

use super::Scope;
use super::hprof::{Entry, ID_BYTES, Id, LARGEST_ENTRY, Record, Writer, type_of};
use super::stacks::{NO_TRACE, Stacks};

/// HotSpot's name for the array of a class's resolved constants, which analyzers know.
const KEPT: &[u8] = b"<resolved_references>";

/// Returns how many arrays were too large to be written whole.
pub fn write(world: &StoppedWorld, scope: Scope, output: &mut dyn Write) -> io::Result<usize> {
    let walk = &HeapWalk::new(world);
    let Traced { marks, roots, classes, virtual_threads } = Traced::new(walk, scope);
    let mut dump = Dump { walk, out: Writer::new(output), texts: FxHashMap::default(), cut_arrays: 0 };
    let class_serials: FxHashMap<_, _> = classes.iter().map(|(mirror, _)| id_of(*mirror)).zip(1..).collect();
    let mut stacks = Stacks::new(walk, virtual_threads, scope == Scope::Exhausted);
    // Parsers expect each kind of record in one run, so all texts are written first.
    stacks.number(|text| dump.text(text), |method| class_serials[&class_id(walk, method.holder())]);
    dump.write_names(&classes);
    stacks.write(&mut dump.out);

    for (thread, serial) in stacks.threads.iter().zip(1..) {
        dump.out.entry(Entry::ThreadObject, ID_BYTES + 8).id(id_of(thread.object)).u4(serial).u4(NO_TRACE + serial);
        walk.suspended_roots(thread.object).into_iter().for_each(|root| dump.write_root(root, &stacks));
    }
    roots.into_iter().for_each(|root| dump.write_root(root, &stacks));
    // Some parsers allow no root among the instances, with which this ends.
    dump.write_classes(&classes);
    for object in marks.iter().filter(|&object| as_class(object).is_none()) {
        dump.write_object(object);
        dump.out.check()?;
    }
    dump.out.finish().map(|()| dump.cut_arrays)
}

/// A class with its mirror.
type Mirrored<'a> = (HeapObject<'a>, &'a Class);

/// The mirror of a primitive type is an ordinary instance.
fn as_class(object: HeapObject<'_>) -> Option<Mirrored<'_>> {
    Some((object, object.mirrored().filter(|class| !class.is_primitive())?))
}

struct Traced<'w, 'a> {
    marks: Marks<'w, 'a>,
    roots: Vec<HeapRoot<'a>>,
    classes: Vec<Mirrored<'a>>,
    virtual_threads: Vec<HeapObject<'a>>,
}

impl<'w, 'a> Traced<'w, 'a> {
    fn new(walk: &'w HeapWalk<'a>, scope: Scope) -> Self {
        let (mut marks, mut classes, mut threads) = (Marks::new(walk), Vec::new(), Vec::new());
        let (current, thread_class) = (walk.world().thread(), known::thread::CLASS.loaded());
        let mut note = |object: HeapObject<'a>| {
            classes.extend(as_class(object));
            let thread = object.class().is_subtype_of(thread_class).then(|| object.to_handle(current)).flatten();
            threads.extend(thread.as_ref().and_then(virtual_threads::of_virtual_thread).map(|_| object));
        };
        let mut roots = walk.roots();
        // An unknown root says nothing to the reader, and would hide the path by which the program holds its object.
        roots.retain(|root| {
            let is_telling = !matches!(root.kind, RootKind::Other) || !marks.contains(root.object);
            marks.trace(root.object, &mut note);
            is_telling
        });
        if scope != Scope::Live {
            walk.weakly_held().for_each(|object| marks.trace(object, &mut note));
        }
        // A class that survives a collection is in the dump, also if only compiled code keeps it.
        let mirrors = walk.world().classes().filter_map(|class| walk.at(class.mirror_slot().raw(current)));
        mirrors.for_each(|mirror| marks.trace(mirror, &mut note));
        Self { marks, roots, classes, virtual_threads: threads }
    }
}

fn id_of(object: HeapObject) -> Id {
    if object.is_flat() { id_inside(object.address()) } else { object.address() as Id }
}

/// An id for each byte of the heap that is aligned as an address is, and lies above all addresses.
fn id_inside(address: usize) -> Id {
    let reserved = heap().reserved();
    (reserved.end + (address - reserved.start) * OBJECT_ALIGNMENT) as Id
}

fn class_id(walk: &HeapWalk, class: &Class) -> Id {
    class.original().mirror_slot().raw(walk.world().thread()).address() as Id
}

fn bits_of(value: Value<HeapObject>) -> u64 {
    match value {
        Value::Reference(object) => object.map_or(0, id_of),
        primitive => primitive.primitive_bits(),
    }
}

/// Of the fields that the VM injects, only references matter.
fn is_dumped(field: &Field) -> bool {
    !field.flags.is_static() && (field.basic_type().is_reference() || field.info().is_some())
}

fn instance_bytes(class: &Class) -> usize {
    class.instance_fields().filter(|field| is_dumped(field)).map(|field| type_of(field.basic_type()).1).sum()
}

fn bracketed(field: &Field) -> Vec<u8> {
    [b"<", field.name().as_bytes(), b">"].concat()
}

struct Dump<'w, 'a> {
    walk: &'w HeapWalk<'a>,
    out: Writer<'w>,
    texts: FxHashMap<Vec<u8>, Id>,
    cut_arrays: usize,
}

impl<'a> Dump<'_, 'a> {
    /// Writes the text, unless that has been done.
    fn text(&mut self, text: &[u8]) -> Id {
        self.texts.get(text).copied().unwrap_or_else(|| {
            let id = self.texts.len() as Id + 1;
            self.texts.insert(text.into(), id);
            self.out.record(Record::Text, ID_BYTES + text.len()).id(id).bytes(text);
            id
        })
    }

    fn write_names(&mut self, classes: &[Mirrored]) {
        self.text(KEPT);
        known::class::CLASS.loaded().instance_fields().for_each(|field| _ = self.text(&bracketed(field)));
        for (_, class) in classes {
            self.text(class.name().as_bytes());
            class.all_fields().iter().for_each(|field| _ = self.text(field.name().as_bytes()));
        }
        for (&(mirror, class), serial) in classes.iter().zip(1..) {
            let name = self.texts[class.name().as_bytes()];
            self.out.record(Record::LoadClass, 2 * ID_BYTES + 8).u4(serial).id(id_of(mirror)).u4(NO_TRACE).id(name);
        }
    }

    fn write_classes(&mut self, classes: &[Mirrored<'a>]) {
        // What a loader's data keeps is shown at one class that the loader lists, or else at the hidden class.
        let mut keepers = FxHashMap::default();
        for &(_, class) in classes.iter().filter(|(_, class)| class.is_defined()) {
            let keeper = keepers.entry(class.loader_data()).or_insert(class);
            if keeper.is_hidden {
                *keeper = class;
            }
        }
        let mut arrays = Vec::new();
        for &(mirror, class) in classes {
            let holder = class.loader_data().holder().filter(|_| keepers.get(class.loader_data()) == Some(&class));
            let holder = holder.and_then(|slot| self.walk.at(slot.raw(self.walk.world().thread())));
            let holder = holder.filter(|_| !class.loader_data().is_permanent());
            self.write_class(mirror, class, holder.map(|holder| id_inside(holder.address())));
            arrays.extend(holder);
        }
        let array_class =
            known::object::CLASS.loaded().array_class_if_made().expect("booting has made arrays of objects");
        for holder in arrays {
            let kept = self.walk.kept_by(holder).into_iter().map(id_of);
            self.write_references(id_inside(holder.address()), array_class, kept);
        }
    }

    fn write_class(&mut self, mirror: HeapObject<'a>, class: &'a Class, kept: Option<Id>) {
        let (loader, domain): (&Field, &Field) = (&known::class::LOADER, &known::class::PROTECTION_DOMAIN);
        let declared = mirror
            .static_fields()
            .map(|(field, value)| (self.texts[field.name().as_bytes()], field.basic_type(), bits_of(value)));
        let own = mirror
            .fields()
            .filter(|&(field, value)| field != loader && field != domain && matches!(value, Value::Reference(Some(_))));
        let added = own
            .map(|(field, value)| (self.texts[&bracketed(field)], bits_of(value)))
            .chain(kept.map(|id| (self.texts[KEPT], id)));
        let added = added.map(|(name, id)| (name, BasicType::Reference, id));
        let statics: Vec<_> = declared.chain(added).take(u16::MAX.into()).collect();
        let fields: Vec<_> = class.all_fields().iter().filter(|field| is_dumped(field)).collect();

        let static_bytes: usize = statics.iter().map(|&(_, ty, _)| ID_BYTES + 1 + type_of(ty).1).sum();
        let superclass = class.superclass().map_or(0, |superclass| class_id(self.walk, superclass));
        let out = self.out.entry(Entry::Class, 7 * ID_BYTES + 14 + static_bytes + fields.len() * (ID_BYTES + 1));
        out.id(id_of(mirror)).u4(NO_TRACE).id(superclass).id(bits_of(mirror.field(loader)));
        // No signers, two reserved ids, and no constants.
        out.id(0).id(bits_of(mirror.field(domain))).id(0).id(0).u4(instance_bytes(class) as u32).u2(0);
        out.u2(statics.len() as u16);
        for (name, ty, bits) in statics {
            out.id(name).u1(type_of(ty).0).value(bits, type_of(ty).1);
        }
        out.u2(fields.len() as u16);
        for field in fields {
            out.id(self.texts[field.name().as_bytes()]).u1(type_of(field.basic_type()).0);
        }
    }

    fn write_root(&mut self, HeapRoot { object, kind }: HeapRoot, stacks: &Stacks) {
        const NO_FRAME: u32 = !0;
        let (id, out) = (id_of(object), &mut self.out);
        let in_thread = match kind {
            RootKind::StackLocal { thread, depth, .. } => {
                Some((Entry::JavaFrame, thread, stacks.position(thread, depth)))
            }
            RootKind::Handle { thread } => Some((Entry::JniLocal, thread, NO_FRAME)),
            _ => None,
        };
        match (kind, in_thread.and_then(|(tag, thread, frame)| Some((tag, stacks.serial(thread)?, frame)))) {
            (_, Some((tag, serial, frame))) => out.entry(tag, ID_BYTES + 8).id(id).u4(serial).u4(frame),
            (RootKind::Thread, _) if stacks.serial(object).is_some() => out,
            (RootKind::JniGlobal, _) => out.entry(Entry::JniGlobal, 2 * ID_BYTES).id(id).id(0),
            (RootKind::SystemClass, _) if as_class(object).is_some() => out.entry(Entry::StickyClass, ID_BYTES).id(id),
            (RootKind::Monitor, _) => out.entry(Entry::MonitorUsed, ID_BYTES).id(id),
            _ => out.entry(Entry::UnknownRoot, ID_BYTES).id(id),
        };
    }

    /// Writes an object, and then the flat values in it.
    fn write_object(&mut self, object: HeapObject<'a>) {
        let class = object.class();
        match class.component().map(Class::basic_type) {
            None => {
                let bytes = instance_bytes(class);
                let out = self.out.entry(Entry::Instance, 2 * ID_BYTES + 8 + bytes);
                out.id(id_of(object)).u4(NO_TRACE).id(class_id(self.walk, class)).u4(bytes as u32);
                let mut has_flat = false;
                for (field, value) in object.fields().filter(|(field, _)| is_dumped(field)) {
                    out.value(bits_of(value), type_of(field.basic_type()).1);
                    has_flat |= field.flat().is_ok();
                }
                if has_flat {
                    object.fields().for_each(|(_, value)| self.write_if_flat(value));
                }
            }
            Some(BasicType::Reference) => {
                let length = self.write_references(id_of(object), class, object.elements().map(bits_of));
                if class.storage.array().flat.is_some() {
                    object.elements().take(length).for_each(|value| self.write_if_flat(value));
                }
            }
            Some(ty) => self.write_primitives(object, ty),
        }
    }

    fn write_if_flat(&mut self, value: Value<HeapObject<'a>>) {
        if let Value::Reference(Some(inner)) = value
            && inner.is_flat()
        {
            self.write_object(inner);
        }
    }

    /// Returns how many elements were written.
    fn write_references(&mut self, id: Id, class: &Class, elements: impl ExactSizeIterator<Item = Id>) -> usize {
        const HEADER: usize = 2 * ID_BYTES + 8;
        let length = self.fitting(elements.len(), HEADER, ID_BYTES);
        let out = self.out.entry(Entry::ObjectArray, HEADER + length * ID_BYTES);
        out.id(id).u4(NO_TRACE).u4(length as u32).id(class_id(self.walk, class));
        elements.take(length).for_each(|element| _ = out.id(element));
        length
    }

    fn write_primitives(&mut self, array: HeapObject, ty: BasicType) {
        const HEADER: usize = ID_BYTES + 9;
        const PIECE_BYTES: usize = 512;
        let (code, size) = type_of(ty);
        let length = self.fitting(array.length().unwrap_or(0), HEADER, size);
        let out = self.out.entry(Entry::PrimitiveArray, HEADER + length * size);
        out.id(id_of(array)).u4(NO_TRACE).u4(length as u32).u1(code);
        let mut piece = [0; PIECE_BYTES];
        for start in (0..length * size).step_by(PIECE_BYTES) {
            let piece = &mut piece[..PIECE_BYTES.min(length * size - start)];
            array.read_bytes(start, piece);
            if cfg!(target_endian = "little") && size > 1 {
                piece.chunks_exact_mut(size).for_each(<[u8]>::reverse);
            }
            out.bytes(piece);
        }
    }

    fn fitting(&mut self, length: usize, header: usize, element_bytes: usize) -> usize {
        let most = (LARGEST_ENTRY - 1 - header) / element_bytes;
        self.cut_arrays += usize::from(length > most);
        length.min(most)
    }
}
