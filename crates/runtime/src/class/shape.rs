//! Decides which of a method's parameters, and whether its result, travel as fields.
//!
//! A class fixes, when it is linked, the value classes that its signatures may scalarize: itself, and those of its
//! `LoadableDescriptors` that load and are narrow enough. Shapes follow from that list alone, so they never depend on
//! what else has loaded since.

use std::sync::LazyLock;

use classfile::{BasicType, FieldType};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use vmdata::{EntryKind, Passed, Shape, ValueField, ValueShape};

use super::{Cell, Class, Method, MethodKind};
use crate::exceptions::VIRTUAL_MACHINE_ERROR;
use crate::thread::StoppedWorld;
use crate::unloading::Dead;
use crate::{Result, Thread, vm};

/// Values nested deeper than this are references, which also bounds the recursion here.
const MAX_NESTING: usize = ValueShape::MAX_PARTS;

static SHAPES: LazyLock<Mutex<FxHashSet<&'static Shape>>> = LazyLock::new(Mutex::default);

/// Frees the shapes that name a class that is being unloaded, with their adapters.
pub(super) fn forget_unloaded(world: &StoppedWorld, dead: &Dead) {
    let is_dead = |passed| matches!(passed, Passed::Fields(value) if dead.classes.contains(&value.class));
    let names_dead = |shape: &&Shape| shape.arguments(EntryKind::Normal).chain([shape.result]).any(is_dead);
    let shapes: Vec<_> = SHAPES.lock().extract_if(names_dead).collect();
    vm().code.free_adapters(world, &shapes);
    for shape in shapes {
        // SAFETY: `Method::shape` leaked the box, and a method keeps the classes in its shape alive.
        drop(unsafe { Box::from_raw(std::ptr::from_ref(shape).cast_mut()) });
    }
}

impl Class {
    pub(super) fn fix_signature_values(&'static self, thread: &Thread) -> Result<()> {
        let loadable = self.file().map_or(&[][..], |file| &file.loadable_descriptors);
        let mut values = Vec::new();
        for class in loadable.iter().map(|&ty| self.try_loading(thread, ty)).chain([Ok(Some(self))]) {
            if let Some(class) = class?
                && class.compute_value_shape(thread, &mut Vec::new())?.is_some()
            {
                values.push(class);
            }
        }
        self.signature_values.get_or_init(|| self.arena().put_all(values.into_iter()));
        Ok(())
    }

    /// The class of a type that `LoadableDescriptors` lists. Failing to load it is no error here.
    fn try_loading(&'static self, thread: &Thread, ty: FieldType) -> Result<Option<&'static Class>> {
        let is_listed = self.file().is_some_and(|file| file.loadable_descriptors.contains(&ty));
        let Some(name) = ty.class_name().filter(|_| is_listed && !ty.is_array()) else { return Ok(None) };
        self.loader
            .load(thread, name)
            .or_else(|failure| if failure.is(&VIRTUAL_MACHINE_ERROR) { Err(failure) } else { Ok(None) })
    }

    /// The class's fields as they travel, if it is a value class that can. Known once the class is linked.
    pub fn value_shape(&self) -> Option<&'static ValueShape> {
        self.value_shape.get().copied().flatten()
    }

    /// `enclosing` are the classes whose shapes are being computed around this one. A repeat of one is a reference.
    fn compute_value_shape(
        &'static self,
        thread: &Thread,
        enclosing: &mut Vec<&'static Class>,
    ) -> Result<Option<&'static ValueShape>> {
        if let Some(&known) = self.value_shape.get() {
            return Ok(known);
        }
        if !self.is_concrete_value_class() || enclosing.contains(&self) || enclosing.len() == MAX_NESTING {
            return Ok(None);
        }
        enclosing.push(self);
        let mut fields = Vec::new();
        for &Cell { offset, ty, field } in self.cells() {
            let nested = if ty.is_reference() { field.holder.try_loading(thread, field.descriptor)? } else { None };
            let nested = nested.map(|class| class.compute_value_shape(thread, enclosing)).transpose()?.flatten();
            fields.push(ValueField { offset, passed: nested.map_or(Passed::Plain(ty), Passed::Fields) });
        }
        enclosing.pop();
        let parts = 1 + fields.iter().map(|field| field.passed.parts().len()).sum::<usize>();
        let shape =
            (parts <= ValueShape::MAX_PARTS).then(|| self.arena().put(ValueShape { class: self.address(), fields }));
        Ok(*self.value_shape.get_or_init(|| shape))
    }

    fn signature_values(&self) -> &'static [&'static Class] {
        self.signature_values.get().copied().unwrap_or_default()
    }
}

impl Method {
    /// How compiled code calls the method. Equal shapes have one address. The holder is linked, or being linked.
    pub fn shape(&'static self) -> &'static Shape {
        self.details().shape.get_or_init(|| {
            let shape = self.compute_shape();
            let mut shapes = SHAPES.lock();
            shapes.get(&shape).copied().unwrap_or_else(|| {
                let shape = &*Box::leak(Box::new(shape));
                shapes.insert(shape);
                shape
            })
        })
    }

    fn compute_shape(&self) -> Shape {
        debug_assert!(self.holder.signature_values.get().is_some(), "{self} has no shape before its class is linked");
        let config = &vm().config.jit;
        let values = self.holder.signature_values();
        let value_named =
            |ty: FieldType| values.iter().find(|class| ty.class_name() == Some(class.name))?.value_shape();
        let plain = |ty: BasicType| Passed::Plain(ty.stack_type());
        let argument = |value: Option<_>, ty| value.filter(|_| config.pass_fields).map_or(plain(ty), Passed::Fields);
        let result = self.descriptor.result();
        let returned = value_named(result)
            .filter(|&value| config.return_fields && abi::fits_return_registers(Passed::Fields(value), abi::HOST));
        let receiver = self.holder.value_shape().filter(|_| !self.is_constructor());
        Shape {
            receiver: (!self.is_static()).then(|| argument(receiver, BasicType::Reference)),
            parameters: self.descriptor.parameters().map(|ty| argument(value_named(ty), ty.basic_type())).collect(),
            result: returned.map_or(plain(result.basic_type()), Passed::Fields),
            is_dispatched: self.is_dispatched(),
        }
    }

    /// What to put in a dispatch slot that `declarer` declared for this method to be called: itself, or a bridge.
    pub(super) fn for_slot_of(&'static self, declarer: &'static Method) -> &'static Method {
        let all_references = self.holder.signature_values().is_empty() && declarer.holder.signature_values().is_empty();
        if all_references || self.shape().dispatches_like(declarer.shape()) {
            return self;
        }
        declarer.stand_in(self.holder, MethodKind::Bridge(self))
    }

    /// A method of the VM's making that is called as this one is.
    pub(super) fn stand_in(&'static self, owner: &Class, kind: MethodKind) -> &'static Method {
        let method =
            Method::new(self.holder, self.name, self.descriptor, self.flags & classfile::MethodFlags::STATIC, kind);
        owner.arena().put(method)
    }
}
