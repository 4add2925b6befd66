//! Reading the values of a compiled frame, and rematerializing the *virtual* objects that scalar
//! replacement has removed.

use abi::code_metadata::BoxCache;
use abi::code_metadata::{Resume, Source, Storage, VirtualObject};
use abi::{HOST, Location};
use classfile::BasicType;
use code::frames::{CompiledFrame, Scope};
use heap::{RawObject, Urgency};
use metadata::Class;
use mutator::counters::count;
use mutator::{ClassMirror, Kept, Object, Raw, Result, Thread, Value};
use vmdata::{Counter, value_word};

use crate::{collection, sync};

/// The virtual objects of a frame, with their fields read out of it.
pub(crate) struct Blueprint(Vec<Plan>);

enum Plan {
    /// A value that is null or has a heap copy, or a box from the library's cache.
    Existing(Option<Object>),
    New {
        class: Kept<Class>,
        length: Option<u32>,
        fields: Vec<(u32, BasicType, Content)>,
        lock_depth: i32,
    },
}

enum Content {
    Value(Value),
    Virtual(usize),
}

impl Blueprint {
    pub fn of(thread: &Thread, frame: CompiledFrame) -> Self {
        let state = frame.safepoint().state.expect("a frame that deoptimizes has a state");
        let values = Rebuilt::without_objects(frame);
        let field = |&(offset, storage, source): &(_, Storage, Source)| {
            let ty = match storage {
                Storage::I8 | Storage::U8 => BasicType::Byte,
                Storage::I16 | Storage::U16 => BasicType::Short,
                Storage::I32 | Storage::U32 | Storage::F32 => BasicType::Int,
                Storage::I64 | Storage::F64 => BasicType::Long,
                Storage::Ref | Storage::Root => BasicType::Reference,
            };
            let content = match source {
                Source::Object(index) => Content::Virtual(index as usize),
                // SAFETY: the storage says what the source is, and the stack map keeps references current.
                _ => Content::Value(unsafe {
                    Value::from_bits(thread, ty.stack_type(), values.bits(thread, source) as u64)
                }),
            };
            (offset as u32, ty, content)
        };
        let cached = |object: &VirtualObject| {
            let (BoxCache { array, least }, (_, storage, source)) = (object.cache?, object.fields[0]);
            let bits = values.bits(thread, source);
            let number = if storage == Storage::I64 { bits as i64 } else { (bits as i32).into() };
            let boxes = values.reference(thread, Source::Root(array))?;
            boxes.element(
                usize::try_from(number.checked_sub(least.into())?).ok().filter(|&index| index < boxes.length())?,
            )
        };
        let plan = |object: &VirtualObject| match (object.word, cached(object)) {
            (_, Some(cached)) => Plan::Existing(Some(cached)),
            (Some(word), _) if values.bits(thread, word) & value_word::FIELDS_ONLY == 0 => {
                Plan::Existing(values.reference(thread, word))
            }
            _ => Plan::New {
                // SAFETY: the frame keeps every class that its code names alive.
                class: unsafe { Class::at(object.class) }.keep_alive(thread),
                length: object.array_length,
                fields: object.fields.iter().map(field).collect(),
                lock_depth: values.bits(thread, object.lock_depth) as i32,
            },
        };
        Self(frame.code.metadata.objects(state).iter().map(plan).collect())
    }

    /// For each object, how many holds of its monitor have been elided.
    pub fn lock_depths(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|plan| if let Plan::New { lock_depth, .. } = *plan { lock_depth as usize } else { 0 })
    }

    /// Makes the objects, and leaves them unlocked.
    pub fn build(&self, thread: &mut Thread) -> Result<Vec<Option<Object>>> {
        let mut allocate = |plan: &Plan| match plan {
            Plan::Existing(object) => Ok(object.clone()),
            Plan::New { class, length: Some(length), .. } => {
                Object::new_array(thread, class, *length as usize).map(Some)
            }
            Plan::New { class, .. } => Object::allocate(thread, class).map(Some),
        };
        let is_as_planned = |(built, plan): (&Option<Object>, &Plan)| match (built, plan) {
            (Some(built), Plan::New { class, .. }) => built.class() == &**class,
            _ => true,
        };
        let objects = loop {
            let objects: Vec<_> = self.0.iter().map(&mut allocate).collect::<Result<_>>()?;
            // A flat array may have taken the way back while a later object was allocated.
            if objects.iter().zip(&self.0).all(is_as_planned) {
                break objects;
            }
        };
        for (built, plan) in objects.iter().zip(&self.0) {
            let (Some(built), Plan::New { fields, .. }) = (built, plan) else { continue };
            for (offset, ty, content) in fields {
                let value = match content {
                    Content::Value(value) => value.borrow(),
                    Content::Virtual(index) => objects[*index].as_ref().into(),
                };
                // SAFETY: the compiler took the offset and the storage from the object's class.
                unsafe { built.write_at(*offset as usize, *ty, value) };
            }
        }
        Ok(objects)
    }
}

/// A frame's values, with its virtual objects rematerialized.
pub(crate) struct Rebuilt<'a> {
    frame: CompiledFrame<'a>,
    objects: Vec<Option<Object>>,
}

impl<'a> Rebuilt<'a> {
    pub fn without_objects(frame: CompiledFrame<'a>) -> Self {
        Self { frame, objects: Vec::new() }
    }

    /// `early` has the objects, if a debugger has made them already.
    pub fn new(thread: &mut Thread, frame: CompiledFrame<'a>, early: Option<Vec<Option<Object>>>) -> Result<Self> {
        let blueprint = Blueprint::of(thread, frame);
        let build =
            |thread: &mut Thread| collection::urgently(thread, Urgency::Frame, |thread| blueprint.build(thread));
        let objects = early.map_or_else(|| build(thread), Ok)?;
        for (built, depth) in objects.iter().zip(blueprint.lock_depths()) {
            built.iter().try_for_each(|built| (0..depth).try_for_each(|_| sync::enter(thread, built)))?;
        }
        Ok(Self { frame, objects })
    }

    /// The lock that a `synchronized` method, stopped in its prologue, has yet to take.
    pub fn take_entry_lock(&self, thread: &mut Thread, scope: Scope) -> Result<Option<Object>> {
        let method = scope.method;
        if scope.resume != Resume::Entry || !method.is_synchronized() {
            return Ok(None);
        }
        let receiver =
            || self.reference(thread, self.frame.code.metadata.slots(&scope)[0].1).expect("a receiver is not null");
        let object = if method.is_static() { method.holder().mirror(thread) } else { receiver() };
        sync::enter(thread, &object)?;
        Ok(Some(object))
    }

    /// What the `synchronized` blocks around `bci` have locked, the innermost first. A virtual object has no real lock.
    pub fn block_locks(&self, thread: &Thread, scope: Scope, bci: u32) -> Vec<Option<Object>> {
        let locals = scope.method.code().map_or(Vec::new(), |code| classfile::bytecode::locked_locals(code, bci));
        let slots = self.frame.code.metadata.slots(&scope);
        locals
            .into_iter()
            .rev()
            .map(move |local| self.real_object(thread, slots.iter().find(|slot| slot.0 == local)?.1))
            .collect()
    }

    pub fn real_object(&self, thread: &Thread, source: Source) -> Option<Object> {
        if matches!(source, Source::Object(_)) { None } else { self.reference(thread, source) }
    }

    /// The bits of a value. If it is a reference, they are valid only until the next safepoint.
    pub fn bits(&self, thread: &Thread, source: Source) -> usize {
        match source {
            // SAFETY: sources are those of the frame's safepoint.
            Source::Slot(slot) => unsafe { self.frame.at(HOST.location_of(slot)) }.get(),
            Source::Small(value) => value as usize,
            Source::Large(index) => self.frame.code.metadata.constant(index) as usize,
            // SAFETY: the code's constants keep their root slots.
            Source::Root(slot) => unsafe { slot.as_ptr::<usize>().read() },
            Source::Object(index) => Raw::of(thread, self.objects[index as usize].as_ref()).address(),
            Source::VectorPart { slot, byte, is_flag } => {
                let location = HOST.location_of(slot);
                let is_spilled = matches!(location, Location::Stack(_));
                count(if is_spilled { Counter::VectorRebuiltFromStack } else { Counter::VectorRebuiltFromRegister });
                // SAFETY: as for a slot.
                let word = unsafe { self.frame.vector_at(location) }.nth(usize::from(byte / 8));
                let part = word.expect("the byte is in the vector") >> (byte % 8 * 8);
                if is_flag { part as usize & 1 } else { part as usize }
            }
        }
    }

    pub fn reference(&self, thread: &Thread, source: Source) -> Option<Object> {
        // SAFETY: the sources given are those of references, which the stack map keeps current.
        unsafe { Object::from_raw(thread, RawObject(self.bits(thread, source))) }
    }
}
