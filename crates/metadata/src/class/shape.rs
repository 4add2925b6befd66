//! The scalarized calling convention: decides a method's *shape*, which says which parameters travel as fields, and
//! whether the result does.
//!
//! A class fixes, when it is linked, the value classes that its signatures may scalarize: itself, and those of its
//! `LoadableDescriptors` that load and are narrow enough. Shapes follow from that list alone, so they never depend on
//! what else has loaded since.

use classfile::{BasicType, FieldType, Utf8};
use vmdata::{EntryKind, Passed, Shape, ValueField, ValueShape};

use super::{Cell, Class, Dead, Method, MethodKind, registry};
use crate::config;
use crate::id::extend;

/// Values nested deeper than this are references, which also bounds the recursion here.
const MAX_NESTING: usize = ValueShape::MAX_PARTS;

type Load<'a, E> = &'a mut dyn for<'c> FnMut(&'c Class, Utf8) -> Result<Option<&'c Class>, E>;

/// Frees the shapes that name a class that is being unloaded, with their adapters.
pub(super) fn forget_unloaded(dead: &Dead, free_adapters: impl FnOnce(&[&Shape])) {
    let is_dead = |passed| matches!(passed, Passed::Fields(value) if dead.has_class_at(value.class));
    let names_dead = |shape: &&Shape| shape.arguments(EntryKind::Normal).chain([shape.result]).any(is_dead);
    let shapes: Vec<_> = registry().shapes.lock().extract_if(names_dead).collect();
    free_adapters(&shapes);
    for shape in shapes {
        // SAFETY: `Method::shape` leaked the box, and a method keeps the classes in its shape alive.
        drop(unsafe { Box::from_raw(std::ptr::from_ref(shape).cast_mut()) });
    }
}

impl Class {
    /// Fixes the value classes that this class's signatures scalarize. `load` resolves a name from a class, and returns
    /// `None` for a failure that is to be ignored.
    pub fn fix_signature_values<E>(&self, load: Load<E>) -> Result<(), E> {
        // SAFETY: by its type, `load` returns only classes that live as long as the one that it is given.
        let own = unsafe { extend(self) };
        let loadable = self.file().map_or(&[][..], |file| &file.loadable_descriptors);
        let mut values = Vec::new();
        for ty in loadable.iter().copied().map(Some).chain([None]) {
            if let Some(class) = ty.map_or(Ok(Some(own)), |ty| own.try_loading(load, ty))?
                && class.compute_value_shape(load, &mut Vec::new())?.is_some()
            {
                values.push(class);
            }
        }
        self.signature_values.get_or_init(|| self.arena().keep(self.arena().put_all(values.into_iter())));
        Ok(())
    }

    /// The class of a type that `LoadableDescriptors` lists.
    fn try_loading<E>(&self, load: Load<E>, ty: FieldType) -> Result<Option<&Class>, E> {
        let is_listed = self.file().is_some_and(|file| file.loadable_descriptors.contains(&ty));
        let Some(name) = ty.class_name().filter(|_| is_listed && !ty.is_array()) else { return Ok(None) };
        load(self, name)
    }

    /// How the class's fields travel in calls, if it is a value class that can be scalarized. Known once the class is
    /// linked.
    pub fn value_shape(&self) -> Option<&ValueShape> {
        self.value_shape.get().copied().flatten()
    }

    /// `enclosing` are the classes whose shapes are being computed around this one. A field of one of those classes
    /// stays a reference, which ends the recursion.
    fn compute_value_shape<E>(
        &'static self,
        load: Load<E>,
        enclosing: &mut Vec<&'static Class>,
    ) -> Result<Option<&'static ValueShape>, E> {
        if let Some(&known) = self.value_shape.get() {
            return Ok(known);
        }
        if !self.is_concrete_value_class() || enclosing.contains(&self) || enclosing.len() == MAX_NESTING {
            return Ok(None);
        }
        enclosing.push(self);
        let mut fields = Vec::new();
        for &Cell { offset, ty, field } in self.cells() {
            let nested = if ty.is_reference() { field.holder.try_loading(load, field.descriptor)? } else { None };
            let nested = nested.map(|class| class.compute_value_shape(load, enclosing)).transpose()?.flatten();
            fields.push(ValueField { offset, passed: nested.map_or(Passed::Plain(ty), Passed::Fields) });
        }
        enclosing.pop();
        let parts = 1 + fields.iter().map(|field| field.passed.parts().len()).sum::<usize>();
        let shape =
            (parts <= ValueShape::MAX_PARTS).then(|| self.arena().keep(ValueShape { class: self.address(), fields }));
        Ok(*self.value_shape.get_or_init(|| self.arena().keep(shape)))
    }

    fn signature_values(&self) -> &'static [&'static Class] {
        self.signature_values.get().copied().unwrap_or_default()
    }
}

impl Method {
    /// How compiled code calls the method. Equal shapes have one address. The holder is linked, or being linked.
    pub fn shape(&self) -> &Shape {
        self.details().shape.get_or_init(|| {
            let shape = self.compute_shape();
            let mut shapes = registry().shapes.lock();
            shapes.get(&shape).copied().unwrap_or_else(|| {
                let shape = &*Box::leak(Box::new(shape));
                shapes.insert(shape);
                shape
            })
        })
    }

    fn compute_shape(&self) -> Shape {
        debug_assert!(self.holder.signature_values.get().is_some(), "{self} has no shape before its class is linked");
        let config = config();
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

    /// What to put in the dispatch slot that `declarer` declared, so that calls reach this method: the method itself,
    /// or a bridge if the two shapes differ.
    pub(super) fn for_slot_of<'a>(&'a self, declarer: &'a Method) -> &'a Method {
        let all_references = self.holder.signature_values().is_empty() && declarer.holder.signature_values().is_empty();
        if all_references || self.shape().dispatches_like(declarer.shape()) {
            return self;
        }
        // SAFETY: the bridge lies in the arena of its target.
        declarer.stand_in(self.holder, MethodKind::Bridge(unsafe { extend(self) }))
    }

    /// A synthetic method with this one's name, descriptor and shape, allocated in the arena of `class`.
    pub(super) fn stand_in<'a>(&'a self, class: &'a Class, kind: MethodKind<'static>) -> &'a Method {
        let method =
            Method::new(self.holder, self.name, self.descriptor, self.flags & classfile::MethodFlags::STATIC, kind);
        class.arena().keep(method)
    }
}
