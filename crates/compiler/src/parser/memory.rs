//! Fields, array elements and allocation.

use super::{Parser, Step, Stop};
use crate::Bailout;
use crate::environment::{Class, Constant, FieldInfo, Mutability};
use crate::ir::{Access, Alias, Elements, Fence, HighOp, Op, RefType, Storage, Type, Value, storage_of};
use abi::code_metadata::Assumption;
use classfile::BasicType;
use std::mem::offset_of;
use vmdata::{RuntimeCall, ThreadHead, site};

/// The lengths of a `multianewarray` are passed in the thread's scratch site.
const MAX_DIMENSIONS: usize = site::LARGEST_SITE / 8;
const MAX_UNROLLED_ROWS: i64 = 8;

fn is_volatile(field: &FieldInfo) -> bool {
    use Mutability::*;
    matches!(field.mutability, Volatile | CallSiteTarget | Stable { is_volatile: true, .. })
}

impl Parser<'_, '_> {
    fn field(&mut self) -> Step<FieldInfo> {
        self.resolved(self.unit.env.field_site(self.scope.method, self.scope.bci))
    }

    fn field_holder(&mut self, field: &FieldInfo) -> Step<Value> {
        match field.mirror {
            Some(mirror) => Ok(self.unit.object(mirror)),
            None => self.pop_non_null(),
        }
    }

    pub(super) fn fence(&mut self, fence: Fence) {
        self.unit.effect(Op::Fence(fence), Type::Void, &[], None);
    }

    pub(super) fn get_field(&mut self) -> Step<Value> {
        let field = self.field()?;
        let holder = self.field_holder(&field)?;
        self.load_any_field(holder, field)
    }

    pub(super) fn load_any_field(&mut self, holder: Value, field: FieldInfo) -> Step<Value> {
        match field.flat {
            Some(flat) => self.load_flat_field(holder, field, flat),
            None => Ok(self.load_field(holder, field)),
        }
    }

    pub(super) fn thread_field(&mut self, storage: Storage, offset: usize) -> Value {
        let thread = self.unit.emit(Op::Thread, Type::I64, &[]);
        self.unit.load(thread, Access::new(storage, offset as i32, Alias::CurrentThread), RefType::default())
    }

    pub(super) fn thread_address(&mut self) -> Value {
        self.thread_field(Storage::I64, offset_of!(ThreadHead, address))
    }

    /// Loads a field that is not flat.
    pub(super) fn load_field(&mut self, holder: Value, field: FieldInfo) -> Value {
        if let Some(known) = self.constant_field(holder, &field).or_else(|| self.stored_final_field(holder, &field)) {
            return known;
        }
        let alias = match field.mutability {
            Mutability::Strict => Alias::Immutable,
            _ if is_volatile(&field) => Alias::Any,
            _ => field.alias(),
        };
        let access = Access::new(storage_of(field.ty), field.offset as i32, alias);
        let (index, declared) = (self.displacement(holder, &field), self.unit.lattice.declared(field.class));
        let value = self.unit.emit_typed(Op::Load(access), Type::of(access.storage), &[holder, index], declared);
        if is_volatile(&field) {
            self.fence(Fence::Acquire);
        }
        if field.ty == BasicType::Reference {
            self.refine(value, self.unit.lattice.declared(field.class));
            self.unit.note_field(value, field.address);
        }
        value
    }

    fn constant_field(&mut self, holder: Value, field: &FieldInfo) -> Option<Value> {
        if matches!(field.mutability, Mutability::Mutable | Mutability::Volatile) {
            return None;
        }
        let site = self.unit.root_of(holder)?;
        let constant = match field.mutability {
            Mutability::Strict | Mutability::Trusted { is_settled: true } => {
                self.unit.env.read(site, field.offset, field.ty)
            }
            // An object can be reachable from a constant while its constructor still runs.
            _ => self.unit.env.read_if_set(site, field.offset, field.ty),
        }?;
        let value = self.unit.constant(Type::of_basic(field.ty), constant);
        self.unit.note_field(value, field.address);
        match (field.mutability, constant) {
            (Mutability::Stable { dimensions: dimensions @ 1.., .. }, _) => {
                self.facts.stable_dimensions.insert(value, dimensions);
            }
            (Mutability::CallSiteTarget, Constant::Object(target)) => {
                self.unit.assume(Assumption::CallSiteTarget { site, target });
            }
            _ => {}
        }
        Some(value)
    }

    /// The value that an inlined constructor stored into a final field.
    fn stored_final_field(&mut self, mut holder: Value, field: &FieldInfo) -> Option<Value> {
        while let Op::High(HighOp::Seal(_) | HighOp::Cast(_)) = self.unit.graph[holder].op {
            holder = self.unit.graph[holder].args[0];
        }
        let (_, value) = self.facts.final_field(self.unit.block, holder, field.offset)?;
        Some(value)
    }

    pub(super) fn put_field(&mut self) -> Step {
        let field = self.field()?;
        let value = self.pop(field.ty.stack_type())?;
        let holder = self.field_holder(&field)?;
        if field.is_null_restricted {
            self.check_null(value)?;
        }
        match field.flat {
            Some(flat) => self.store_flat_field(holder, field, flat, value)?,
            None => self.store_field(holder, field, value),
        }
        Ok(())
    }

    pub(super) fn store_field(&mut self, holder: Value, field: FieldInfo, value: Value) {
        let value = self.narrow(value, field.ty);
        self.allow_escape(&[value]);
        let is_final = matches!(field.mutability, Mutability::Trusted { .. } | Mutability::Strict);
        if is_final && matches!(self.unit.graph[holder].op, Op::Allocate { .. }) {
            self.facts.add_final_store(self.unit.block, holder, field.offset, value);
        }
        let access = Access::new(storage_of(field.ty), field.offset as i32, field.alias());
        let index = self.displacement(holder, &field);
        if is_volatile(&field) {
            self.fence(Fence::Release);
        }
        let store = self.unit.effect(Op::Store(access), Type::Void, &[holder, index, value], None);
        self.unit.note_field(store, field.address);
        if is_volatile(&field) {
            self.fence(Fence::Full);
        }
    }

    pub(super) fn element_access(&self, element: BasicType) -> Access {
        let (model, storage) = (self.unit.settings.model, storage_of(element));
        let access = Access::new(storage, model.array_base(element) as i32, Alias::Element(storage));
        Access { scale: model.size_of(element) as u8, ..access }
    }

    pub(super) fn array_load(&mut self, element: BasicType) -> Step<Value> {
        let (index, array) = (self.pop(BasicType::Int)?, self.pop(BasicType::Reference)?);
        self.check_bounds(array, index)?;
        match element {
            BasicType::Reference => self.load_reference_element(array, index),
            _ => Ok(self.load_plain_element(array, index, element)),
        }
    }

    pub(super) fn load_plain_element(&mut self, array: Value, index: Value, element: BasicType) -> Value {
        let access = self.element_access(element);
        if let Some(constant) = self.stable_element(array, index, element, access) {
            return constant;
        }
        let component = self.type_of(array).class.and_then(|class| self.unit.cache.class(class).component);
        self.emit_checked(
            Op::Load(access),
            Type::of_basic(element),
            &[array, index],
            self.unit.lattice.declared(component),
        )
    }

    fn stable_element(&mut self, array: Value, index: Value, element: BasicType, access: Access) -> Option<Value> {
        let dimensions = *self.facts.stable_dimensions.get(&array)?;
        let offset = self.unit.graph.bits(index)? * i64::from(access.scale) + i64::from(access.offset);
        let constant = self.unit.env.read_if_set(self.unit.root_of(array)?, offset.try_into().ok()?, element)?;
        let value = self.unit.constant(Type::of_basic(element), constant);
        if dimensions > 1 {
            self.facts.stable_dimensions.insert(value, dimensions - 1);
        }
        Some(value)
    }

    pub(super) fn array_store(&mut self, element: BasicType) -> Step {
        let mut value = self.pop(element.stack_type())?;
        let (index, array) = (self.pop(BasicType::Int)?, self.pop(BasicType::Reference)?);
        self.check_bounds(array, index)?;
        match element {
            BasicType::Reference => return self.store_reference_element(array, index, value),
            BasicType::Byte => value = self.narrow_to_byte_or_boolean(array, value),
            _ => value = self.narrow(value, element),
        }
        self.store_plain_element(array, index, element, value);
        Ok(())
    }

    pub(super) fn store_plain_element(&mut self, array: Value, index: Value, element: BasicType, value: Value) {
        self.allow_escape(&[value]);
        self.unit.emit(Op::Store(self.element_access(element)), Type::Void, &[array, index, value]);
    }

    fn narrow_to_byte_or_boolean(&mut self, array: Value, value: Value) -> Value {
        let (as_boolean, as_byte) = (self.narrow(value, BasicType::Boolean), self.narrow(value, BasicType::Byte));
        if as_boolean == value {
            return value;
        }
        let test = self.has_class(array, self.unit.env.basic_array_class(BasicType::Boolean));
        self.unit.select(test, as_boolean, as_byte)
    }

    pub(super) fn new_instance(&mut self) -> Step<Value> {
        let class = self.resolved(self.unit.env.new_site(self.scope.method, self.scope.bci))?;
        Ok(self.allocate(class))
    }

    pub(super) fn allocate(&mut self, class: Class) -> Value {
        let (info, state) = (self.unit.cache.class(class), self.state_before());
        self.may_move_allocations |= self.countdown.is_none() && info.value_fields.is_none();
        let op = Op::Allocate { class, size: info.instance_size, is_value: info.value_fields.is_some() };
        let object = self.unit.effect(op, Type::Ref, &[], Some(state));
        self.unit.graph.types[object] = RefType::instance(class);
        if !self.shorten_new_object(object, class) {
            self.own_new_object(object, class);
        }
        object
    }

    pub(super) fn new_array(&mut self, dimensions: usize) -> Step<Value> {
        let class = self.resolved(self.unit.env.new_site(self.scope.method, self.scope.bci))?;
        let address = self.unit.graph.address(class);
        if dimensions == 1 {
            let length = self.pop(BasicType::Int)?;
            return self.new_array_of_class(class, length);
        }
        if let Some(rows) = self.few_rows(dimensions) {
            return self.new_matrix(class, rows);
        }
        if dimensions > MAX_DIMENSIONS {
            return Err(Stop::Bailout(Bailout::TooManyDimensions));
        }
        let (thread, index) = (self.unit.emit(Op::Thread, Type::I64, &[]), self.unit.long(0));
        let offset_at = |position: usize| (offset_of!(ThreadHead, scratch_site) + 8 * position) as i32;
        for position in 0..dimensions {
            let length = self.pop(BasicType::Int)?;
            let access = Access::new(Storage::I32, offset_at(position), Alias::Any);
            self.unit.effect(Op::Store(access), Type::Void, &[thread, index, length], None);
        }
        let thread = self.thread_address();
        let first = self.unit.binary_with(crate::ir::BinaryOp::Add, thread, offset_at(dimensions - 1).into());
        let (args, state) = ([address, self.unit.int(dimensions as i32), first], self.state_before());
        let array = self.unit.effect(Op::CallRuntime(RuntimeCall::NewMultiArray), Type::Ref, &args, Some(state));
        self.unit.graph.types[array] = RefType::instance(class);
        Ok(array)
    }

    /// The outer length of a two-dimensional array, if that is a small constant. It is at least 1, so that allocating a
    /// row checks the inner length.
    fn few_rows(&self, dimensions: usize) -> Option<i64> {
        let outer = self.scope.frame.slots[self.scope.frame.top - dimensions].filter(|_| dimensions == 2)?;
        self.unit.graph.bits(outer).filter(|rows| (1..=MAX_UNROLLED_ROWS).contains(rows))
    }

    fn new_matrix(&mut self, class: Class, rows: i64) -> Step<Value> {
        let (columns, length) = (self.pop(BasicType::Int)?, self.pop(BasicType::Int)?);
        let row_class = self.unit.cache.class(class).component.expect("an array of arrays");
        let address = self.unit.graph.address(class);
        let matrix = self.allocate_array(address, BasicType::Reference, length);
        for index in 0..rows {
            let args = [matrix, self.unit.int(index as i32), self.new_array_of_class(row_class, columns)?];
            self.unit.emit(Op::Store(self.element_access(BasicType::Reference)), Type::Void, &args);
        }
        Ok(matrix)
    }

    /// An array of exactly this class, which is not special.
    pub(super) fn allocate_array(&mut self, class: Value, element: BasicType, length: Value) -> Value {
        let state = self.state_before();
        self.may_move_allocations |= self.countdown.is_none() && self.unit.graph.bits(length).is_some();
        let array =
            self.unit.effect(Op::AllocateArray(Elements::Of(element)), Type::Ref, &[class, length], Some(state));
        self.unit.graph.types[array] = self.unit.class_at(class).map_or(RefType::NON_NULL, RefType::instance);
        array
    }
}
