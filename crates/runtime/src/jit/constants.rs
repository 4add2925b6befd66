//! The objects that one compilation treats as constants. Each has one root slot, so that slots compare as objects do.
//!
//! Handles keep them, and the classes that the compiler has been told of, alive until the compilation ends.

use std::cell::RefCell;

use classfile::BasicType;
use compiler::environment::Constant;
use rustc_hash::FxHashMap;
use vmdata::LowAddress;

use super::compiled_code::Needs;
use crate::{Class, Field, Object, Root, Thread, Value, known, vm};

/// Its methods are for a thread that is safe.
pub(super) struct Constants {
    thread: &'static Thread,
    slots: RefCell<Vec<Root>>,
    /// Has the slots that were made for this compilation.
    needs: RefCell<Needs>,
    held: RefCell<Vec<Object>>,
    /// For each slot of the runtime's that was asked about, the one that stands for its object.
    aliases: RefCell<FxHashMap<LowAddress, Constant>>,
}

impl Constants {
    pub fn new(thread: &'static Thread) -> Self {
        Self {
            thread,
            slots: RefCell::default(),
            needs: RefCell::default(),
            held: RefCell::default(),
            aliases: RefCell::default(),
        }
    }

    /// Leaves the slots to the compiled code.
    pub fn take_needs(&self) -> Needs {
        self.needs.take()
    }

    /// For a class that nothing else that the compiler knows keeps alive. The thread is running.
    pub fn hold(&self, class: &Class) {
        let holders = &mut self.needs.borrow_mut().holders;
        if let Some(holder) =
            class.loader_data.holder().filter(|it| !class.loader_data.is_permanent() && !holders.contains(it))
        {
            holders.push(holder);
            self.held.borrow_mut().extend(holder.get(self.thread));
        }
    }

    fn object(&self, slot: LowAddress) -> Option<Object> {
        Root::at(slot.get()).expect("a root slot").get(self.thread)
    }

    fn with_object<R>(&self, slot: LowAddress, look: impl FnOnce(&Object) -> R) -> R {
        self.thread.reenter(|| look(&self.object(slot).expect("a constant object is not null")))
    }

    fn intern(&self, object: Option<Object>, existing: Option<Root>) -> Constant {
        let Some(object) = object else { return Constant::Bits(0) };
        let mut slots = self.slots.borrow_mut();
        let known = slots.iter().copied().find(|slot| slot.get(self.thread).is_some_and(|held| held.is_same(&object)));
        let slot = known.unwrap_or_else(|| {
            let slot = existing.unwrap_or_else(|| Root::owned(Some(&object)));
            self.needs.borrow_mut().constants.extend(existing.is_none().then_some(slot));
            self.held.borrow_mut().push(object.clone());
            slots.push(slot);
            slot
        });
        Constant::Object(slot.address())
    }

    /// The contents of a root slot that never changes, of a class that is alive.
    pub fn permanent(&self, slot: LowAddress) -> Constant {
        let intern = || self.thread.reenter(|| self.intern(self.object(slot), Root::at(slot.get())));
        *self.aliases.borrow_mut().entry(slot).or_insert_with(intern)
    }

    pub fn class_of(&self, slot: LowAddress) -> &'static Class {
        self.with_object(slot, Object::class)
    }

    pub fn mirrored_class(&self, slot: LowAddress) -> Option<&'static Class> {
        self.with_object(slot, mirrored_class)
    }

    /// A field, an element or an array's length, if the object has one of this type there.
    pub fn read(&self, slot: LowAddress, offset: u32, ty: BasicType) -> Option<Constant> {
        self.with_object(slot, |object| {
            // SAFETY: the object has just been found to hold that type there.
            let value = has_variable(object, offset, ty).then(|| unsafe { object.read_at(offset as usize, ty) })?;
            Some(match value {
                Value::Reference(object) => self.intern(object, None),
                Value::Int(int) => Constant::Bits(int.into()),
                other => Constant::Bits(other.borrow().bits() as i64),
            })
        })
    }
}

impl Drop for Constants {
    fn drop(&mut self) {
        self.thread.reenter(|| {
            self.take_needs().constants.into_iter().for_each(Root::release);
            self.held.take();
        });
    }
}

fn mirrored_class(object: &Object) -> Option<&'static Class> {
    known::class::CLASS.is_instance(object).then(|| Class::of_mirror(object))
}

fn has_variable(object: &Object, offset: u32, ty: BasicType) -> bool {
    let model = vm().model;
    let Some(element) = object.element_type() else {
        let mut statics = mirrored_class(object).into_iter().flat_map(Class::fields).filter(|it| it.flags.is_static());
        let is_there = |field: &Field| field.offset == offset && field.basic_type() == ty;
        let mut cells = object.class().cells().iter();
        return cells.any(|cell| cell.offset == offset && cell.ty == ty) || statics.any(is_there);
    };
    if offset == model.array_length_offset() {
        return ty == BasicType::Int;
    }
    let size = model.size_of(element);
    let is_element = |distance: u32| distance.is_multiple_of(size) && ((distance / size) as usize) < object.length();
    object.class().storage.array.flat.is_none()
        && (element == ty || (element, ty) == (BasicType::Boolean, BasicType::Byte))
        && offset.checked_sub(model.array_base(element)).is_some_and(is_element)
}
