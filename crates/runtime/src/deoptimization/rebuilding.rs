//! Reading the values of a compiled frame, and rematerializing the *virtual* objects that scalar
//! replacement has removed.

use abi::code_metadata::{Resume, Source, Storage, VirtualObject};
use abi::{HOST, Location};
use classfile::BasicType;
use code::frames::{CompiledFrame, Scope};
use heap::{RawObject, Urgency};
use metadata::Class;
use mutator::counters::count;
use mutator::{ClassMirror, Object, Raw, Result, Thread, Value};
use vmdata::{Counter, value_word};

use crate::{collection, sync};

/// A frame's values, with its virtual objects rematerialized.
pub(super) struct Rebuilt<'a> {
    frame: CompiledFrame<'a>,
    objects: Vec<Option<Object>>,
}

impl<'a> Rebuilt<'a> {
    pub fn without_objects(frame: CompiledFrame<'a>) -> Self {
        Self { frame, objects: Vec::new() }
    }

    pub fn new(thread: &mut Thread, frame: CompiledFrame<'a>) -> Result<Self> {
        let state = frame.safepoint().state.expect("a frame that deoptimizes has a state");
        let (described, mut rebuilt) = (frame.code.metadata.objects(state), Self::without_objects(frame));
        let mut fresh = Vec::new();
        for object in described {
            let built = match object.word.filter(|&word| !rebuilt.has_only_fields(thread, word)) {
                Some(word) => rebuilt.reference(thread, word),
                None => {
                    // SAFETY: the frame keeps every class that its code names alive.
                    let (class, length) = (unsafe { Class::at(object.class) }, object.array_length);
                    let built = collection::urgently(thread, Urgency::Frame, |thread| match length {
                        Some(length) => Object::new_array(thread, class, length as usize),
                        None => Object::allocate(thread, class),
                    })?;
                    fresh.push((built.clone(), object));
                    Some(built)
                }
            };
            rebuilt.objects.push(built);
        }
        for (built, object) in &fresh {
            rebuilt.fill(thread, built, object);
            (0..rebuilt.bits(thread, object.lock_depth) as i32).try_for_each(|_| sync::enter(thread, built))?;
        }
        Ok(rebuilt)
    }

    fn has_only_fields(&self, thread: &Thread, word: Source) -> bool {
        self.bits(thread, word) & value_word::FIELDS_ONLY != 0
    }

    fn fill(&self, thread: &Thread, built: &Object, object: &VirtualObject) {
        for &(offset, storage, source) in &object.fields {
            let ty = match storage {
                Storage::I8 | Storage::U8 => BasicType::Byte,
                Storage::I16 | Storage::U16 => BasicType::Short,
                Storage::I32 | Storage::U32 | Storage::F32 => BasicType::Int,
                Storage::I64 | Storage::F64 => BasicType::Long,
                Storage::Ref | Storage::Root => BasicType::Reference,
            };
            // SAFETY: the compiler took the offset and storage from the object's class, and the source is current.
            unsafe {
                let value = Value::from_bits(thread, ty.stack_type(), self.bits(thread, source) as u64);
                built.write_at(offset as usize, ty, value.borrow());
            }
        }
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
            Source::Large(index) => self.frame.code.metadata.constants[index as usize] as usize,
            // SAFETY: the code's constants keep their root slots.
            Source::Root(slot) => unsafe { slot.as_ptr::<usize>().read() },
            Source::Object(index) => Raw::of(thread, self.objects[index as usize].as_ref()).address(),
            Source::Reduced { slot, by, is_wide } => {
                let location = HOST.location_of(slot);
                let is_spilled = matches!(location, Location::Stack(_));
                count(if is_spilled { Counter::VectorReducedFromStack } else { Counter::VectorReducedFromRegister });
                // SAFETY: as for a slot.
                by.of(unsafe { self.frame.vector_at(location) }, is_wide) as usize
            }
        }
    }

    pub fn reference(&self, thread: &Thread, source: Source) -> Option<Object> {
        // SAFETY: the sources given are those of references, which the stack map keeps current.
        unsafe { Object::from_raw(thread, RawObject(self.bits(thread, source))) }
    }
}
