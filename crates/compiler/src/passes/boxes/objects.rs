//! A box as an object: allocating it, reading it, and describing it to deoptimization.

use classfile::BasicType;
use vmdata::value_word;

use crate::environment::{Class, FieldInfo, VectorClass};
use crate::ir::{
    Access, Alias, BinaryOp, BoxCache, Cond, Elements, HighOp, Lane, ObjectLayout, Op, RefType, StateId, Storage, Test,
    Type, UnaryOp, Value, Values, storage_of,
};
use crate::unit::Unit;

const OFFERED: &str = "the parser has asked for vectors of this size";

fn number_field(unit: &Unit, class: Class) -> FieldInfo {
    unit.env.instance_fields(class)[0]
}

fn cache_of(unit: &Unit, class: Class) -> BoxCache {
    unit.env.box_cache(class).expect("the parser has asked for the cache")
}

pub fn payload_type(unit: &Unit, class: Class) -> Type {
    unit.cache.class(class).vector.map_or_else(|| Type::of_basic(number_field(unit, class).ty), |_| Type::Vector)
}

impl VectorClass {
    fn element(self) -> BasicType {
        if self.is_mask { BasicType::Boolean } else { self.lanes.lane.basic_type() }
    }

    fn contents(self, unit: &Unit, alias: Alias) -> Access {
        Access::new(Storage::I8, unit.settings.model.array_base(self.element()) as i32, alias)
    }
}

/// The vector in an object that is not null.
pub fn unbox(unit: &mut Unit, class: Class, object: Value) -> Value {
    let vector = unit.cache.class(class).vector.expect("only vectors are unboxed by a node of their own");
    let array = unit.load(object, Access::new(Storage::Ref, vector.offset as i32, Alias::Immutable), RefType::NON_NULL);
    let (access, index) = (vector.contents(unit, Alias::Immutable), unit.long(0));
    unit.lanewise(vector.lanes).load_lanes(vector.is_mask, access, array, index).expect(OFFERED)
}

pub fn allocate(unit: &mut Unit, class: Class, payload: Value, state: StateId) -> Value {
    let Some(vector) = unit.cache.class(class).vector else { return value_of(unit, class, payload, state) };
    let (element, index) = (vector.element(), unit.long(0));
    let array_class = unit.env.basic_array_class(element);
    let args = [unit.graph.address(array_class), unit.int(vector.lanes.count.into())];
    let array = unit.effect(Op::AllocateArray(Elements::Of(element)), Type::Ref, &args, Some(state));
    unit.graph.types[array] = RefType::instance(array_class);
    let access = vector.contents(unit, Alias::Element(storage_of(element)));
    unit.lanewise(vector.lanes).store_lanes(vector.is_mask, access, array, index, payload).expect(OFFERED);
    holder(unit, class, (vector.offset, Storage::Ref), array, state)
}

/// A new object with one field.
fn holder(unit: &mut Unit, class: Class, (offset, storage): (u32, Storage), contents: Value, state: StateId) -> Value {
    let (size, index) = (unit.cache.class(class).instance_size, unit.long(0));
    let object = unit.effect(Op::Allocate { class, size, is_value: false }, Type::Ref, &[], Some(state));
    unit.graph.types[object] = RefType::instance(class);
    let field = unit
        .env
        .instance_fields(class)
        .into_iter()
        .find(|field| field.offset == offset)
        .expect("the class has the field");
    let access = Access::new(storage, offset as i32, field.alias());
    unit.effect(Op::Store(access), Type::Void, &[object, index, contents], None);
    unit.freeze();
    object
}

fn value_of(unit: &mut Unit, class: Class, number: Value, state: StateId) -> Value {
    let (field, cache, model) = (number_field(unit, class), cache_of(unit, class), unit.settings.model);
    let boxes = unit.object(cache.array);
    let (index, length) = (unit.binary_with(BinaryOp::Sub, number, cache.least.into()), unit.array_length(boxes));
    let length = if unit.ty(index) == Type::I64 { unit.unary(UnaryOp::Convert, Type::I64, length) } else { length };
    let element = Access::new(Storage::Ref, model.array_base(BasicType::Reference) as i32, Alias::Immutable);
    let element = Access { scale: model.reference_size() as u8, pinned: true, ..element };
    let cached =
        |unit: &mut Unit| unit.emit_typed(Op::Load(element), Type::Ref, &[boxes, index], RefType::instance(class));
    let new = |unit: &mut Unit| holder(unit, class, (field.offset, storage_of(field.ty)), number, state);
    let is_small = Test::new(Cond::ULt, index, length);
    let object =
        unit.choose(is_small, 0.5, |unit| Values::from_iter([cached(unit)]), |unit| Values::from_iter([new(unit)]))[0];
    unit.graph.types[object] = RefType::instance(class);
    object
}

/// The virtual node for frame states.
pub fn describe(unit: &mut Unit, class: Class, payload: Value) -> Value {
    let Some(vector) = unit.cache.class(class).vector else {
        let (field, cache) = (number_field(unit, class), Some(cache_of(unit, class)));
        let fields = vec![(field.offset as i32, storage_of(field.ty))];
        return virtual_object(unit, ObjectLayout { class, array_length: None, cache, fields }, [payload]);
    };
    let (lanes, is_flag, base) = (vector.lanes, vector.is_mask, vector.contents(unit, Alias::Any).offset);
    let (storage, read, written) =
        if is_flag { (Storage::I8, lanes.lane, Lane::I8) } else { (Storage::I32, Lane::I32, Lane::I32) };
    let parts = 0..lanes.bytes() / read.bytes();
    let fields = parts.clone().map(|part| (base + (part * written.bytes()) as i32, storage)).collect();
    let part = |part| {
        unit.graph.add_node(
            Op::High(HighOp::VectorPart { byte: (part * read.bytes()) as u8, is_flag }),
            Type::I32,
            &[payload],
            None,
        )
    };
    let (parts, array_class): (Values, _) = (parts.map(part).collect(), unit.env.basic_array_class(vector.element()));
    let array = virtual_object(
        unit,
        ObjectLayout { class: array_class, array_length: Some(lanes.count.into()), cache: None, fields },
        parts,
    );
    let fields = vec![(vector.offset as i32, Storage::Ref)];
    virtual_object(unit, ObjectLayout { class, array_length: None, cache: None, fields }, [array])
}

fn virtual_object(unit: &mut Unit, layout: ObjectLayout, fields: impl IntoIterator<Item = Value>) -> Value {
    let (word, layout) =
        (unit.graph.constant(Type::Word, value_word::FIELDS_ONLY as i64), unit.graph.layouts.push(layout));
    let args: Values = [word].into_iter().chain(fields).collect();
    unit.graph.add_node(Op::High(HighOp::VirtualValue(layout)), Type::Ref, &args, None)
}
