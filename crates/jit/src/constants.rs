//! The objects that one compilation treats as constants. Each has one root slot, so that slots compare as objects do.
//!
//! Until the compilation ends, strong roots keep alive these objects and every class that the compiler has been told
//! of. So the compiler can use them while its thread is in the safe state and collections go on.

use std::cell::RefCell;

use classfile::BasicType;
use code::Needs;
use compiler::environment::Constant;
use layout::flat::Protocol;
use metadata::{Class, Field, Id, Method, RootSlot, known, model};
use mutator::{ClassMirror, CodeRoot, Instances, Object, Root, SafeThread, SlotAccess, Thread, Value};
use rustc_hash::FxHashMap;
use vmdata::LowAddress;

pub(crate) struct Constants {
    thread: SafeThread,
    held: RefCell<Held>,
    /// Maps each root slot of the runtime that was asked about to the canonical slot of its object.
    aliases: RefCell<FxHashMap<LowAddress, Constant>>,
}

/// The part that is used only while the thread is in the running state, so that no collection can happen.
#[derive(Default)]
pub(crate) struct Held {
    /// What the compiled code will keep alive, including the root slots that were made for this compilation.
    needs: Needs,
    /// The slot that the compiler knows each object by, with a strong root of that object.
    objects: Vec<(LowAddress, Root)>,
    holders: Vec<Root>,
}

impl Held {
    /// Keeps a class alive through the holder of its class loader data. It is needed for a class that is only weakly
    /// reachable from the method, such as one in a profile.
    pub fn hold(&mut self, thread: &Thread, class: &Class) {
        let data = class.loader_data();
        if let Some(holder) =
            data.holder().filter(|&it| !data.is_permanent() && !self.needs.holders.contains(&Id::of(it)))
        {
            self.needs.holders.push(Id::of(holder));
            self.holders.push(Root::new(holder.get(thread).as_ref()));
        }
    }

    /// Hands the root slots over to the compiled code.
    pub fn take_needs(&mut self) -> Needs {
        std::mem::take(&mut self.needs)
    }

    fn intern(&mut self, thread: &Thread, object: Option<Object>, existing: Option<LowAddress>) -> Constant {
        let Some(object) = object else { return Constant::Bits(0) };
        let known = self.objects.iter().find(|(_, root)| root.raw(thread) == object.raw(thread)).map(|it| it.0);
        Constant::Object(known.unwrap_or_else(|| {
            let slot = existing.unwrap_or_else(|| {
                // SAFETY: a strong root holds the object too, until the slot is dropped or belongs to installed code.
                self.needs.constants.push(unsafe { CodeRoot::new(&object) });
                self.needs.constants[self.needs.constants.len() - 1].address()
            });
            self.objects.push((slot, Root::new(Some(&object))));
            slot
        }))
    }
}

/// # Safety
/// The slot is a constant of this compilation, or belongs to a class that the compilation keeps alive.
unsafe fn object_in(thread: &Thread, slot: LowAddress) -> Option<Object> {
    // SAFETY: the caller's promise.
    unsafe { RootSlot::at(slot.get()) }.get(thread)
}

impl Constants {
    pub fn new(thread: SafeThread) -> Self {
        Self { thread, held: RefCell::default(), aliases: RefCell::default() }
    }

    /// For another attempt at the same method, which needs none of what this one has gathered.
    pub fn for_attempt(&self, method: &Method) -> Self {
        let fresh = Self::new(self.thread);
        fresh.with_thread(|thread, held| held.hold(thread, method.holder()));
        fresh
    }

    /// Runs `action` in the running state, with the thread to itself.
    pub fn run(&self, action: impl FnOnce(&mut Thread) + Send) {
        self.thread.run(action)
    }

    /// Runs `look` in the running state, so that no collection can happen meanwhile.
    pub fn with_thread<R: Send>(&self, look: impl FnOnce(&Thread, &mut Held) -> R + Send) -> R {
        let held = &mut *self.held.borrow_mut();
        self.thread.run(|thread| look(thread, held))
    }

    /// # Safety
    /// As for [`object_in`].
    pub unsafe fn with_object<R: Send>(&self, slot: LowAddress, look: impl FnOnce(&Object) -> R + Send) -> R {
        // SAFETY: the caller's promise.
        self.with_thread(|thread, _| look(&unsafe { object_in(thread, slot) }.expect("a constant object is not null")))
    }

    /// The contents of a root slot that never changes.
    ///
    /// # Safety
    /// As for [`object_in`].
    pub unsafe fn permanent(&self, slot: LowAddress) -> Constant {
        // SAFETY: the caller's promise.
        let intern =
            || self.with_thread(|thread, held| held.intern(thread, unsafe { object_in(thread, slot) }, Some(slot)));
        *self.aliases.borrow_mut().entry(slot).or_insert_with(intern)
    }

    /// A field, an element or an array's length, if the object has one of this type there.
    ///
    /// # Safety
    /// As for [`object_in`].
    pub unsafe fn read(&self, slot: LowAddress, offset: u32, ty: BasicType) -> Option<Constant> {
        self.with_thread(|thread, held| {
            // SAFETY: the caller's promise.
            let object = unsafe { object_in(thread, slot) }.expect("a constant object is not null");
            let offset = has_variable(&object, offset, ty).then(|| object.actual_offset(offset as usize))?;
            // SAFETY: the object has just been found to hold that type there.
            let value = unsafe { object.read_at(offset, ty) };
            Some(match value {
                Value::Reference(object) => held.intern(thread, object, None),
                Value::Int(int) => Constant::Bits(int.into()),
                other => Constant::Bits(other.primitive_bits() as i64),
            })
        })
    }
}

impl Drop for Constants {
    /// Drops the strong roots and the code's slots in one step. A collection in between could leave a slot dangling.
    fn drop(&mut self) {
        self.with_thread(|_, held| *held = Held::default());
    }
}

pub(crate) fn mirrored_class(object: &Object) -> Option<&Class> {
    known::class::CLASS.is_instance(object).then(|| Class::of_mirror(object))
}

fn has_variable(object: &Object, offset: u32, ty: BasicType) -> bool {
    let model = model();
    let Some(element) = object.element_type() else {
        let mut statics = mirrored_class(object).into_iter().flat_map(Class::fields).filter(|it| it.flags.is_static());
        let is_there = |field: &Field| field.offset == offset && field.basic_type() == ty;
        // A wide field that can change is never read as a constant.
        let has_cells = |field: &&Field| match field.flat() {
            Ok(flat) if flat.short_index.is_some() => flat.layout.protocol == Protocol::Plain && !object.is_short(),
            _ => true,
        };
        let mut cells = object.class().instance_fields().filter(has_cells).flat_map(Field::cells);
        return cells.any(|cell| cell.offset == offset && cell.ty == ty) || statics.any(is_there);
    };
    if offset == model.array_length_offset() {
        return ty == BasicType::Int;
    }
    let size = model.size_of(element);
    let is_element = |distance: u32| distance.is_multiple_of(size) && ((distance / size) as usize) < object.length();
    object.class().storage.array().flat.is_none()
        && (element == ty || (element, ty) == (BasicType::Boolean, BasicType::Byte))
        && offset.checked_sub(model.array_base(element)).is_some_and(is_element)
}
