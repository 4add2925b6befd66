//! The state of one compilation: its graph, its assumptions and its view of the VM.
//!
//! This file has the queries and the constants. [`crate::fold`] simplifies nodes, and [`crate::builder`] adds them.

use crate::cache::Cache;
use crate::environment::{Class, Constant, Environment, Root, Settings};
use crate::ir::{Block, Cond, Graph, Op, RefType, Test, Type, Value};
use crate::lattice::Lattice;
use abi::Target;
use abi::code_metadata::Assumption;
use vmdata::LowAddress;

pub(crate) struct Unit<'e> {
    pub env: &'e dyn Environment,
    pub settings: &'e Settings,
    pub cache: &'e Cache<'e>,
    pub lattice: Lattice<'e>,
    /// The CPU, for the width of its vectors and the order of its stores.
    pub target: &'static Target,
    pub graph: Graph,
    /// Where new nodes go.
    pub block: Block,
    pub assumptions: Vec<Assumption>,
}

impl<'e> Unit<'e> {
    pub fn new(cache: &'e Cache<'e>, target: &'static Target) -> Self {
        Unit {
            env: cache.env,
            settings: cache.env.settings(),
            cache,
            lattice: Lattice::new(cache),
            target,
            graph: Graph::new(),
            block: Graph::ENTRY,
            assumptions: Vec::new(),
        }
    }

    /// Records, for `-XX:+ExplainValues`, that `node` loads or stores this field.
    pub fn note_field(&mut self, node: Value, field: LowAddress) {
        if self.settings.explains_values {
            self.graph.explanation.fields.insert(node, field);
        }
    }

    pub fn assume(&mut self, assumption: Assumption) {
        if !self.assumptions.contains(&assumption) {
            self.assumptions.push(assumption);
        }
    }

    pub fn ty(&self, value: Value) -> Type {
        self.graph[value].ty
    }

    pub fn is_null(&self, value: Value) -> bool {
        self.graph.bits(value) == Some(0)
    }

    pub fn root_of(&self, value: Value) -> Option<Root> {
        match self.graph[value].op {
            Op::Object(root) => Some(root),
            _ => None,
        }
    }

    /// The class whose address is the constant `value`.
    pub fn class_at(&self, value: Value) -> Option<Class> {
        self.graph.bits(value).filter(|&bits| bits != 0).map(|bits| LowAddress(bits as u32))
    }

    /// The size of a new instance, if it is made short. It is allocated at full size, but its first copy has no more than this.
    pub fn short_size(&self, class: Class) -> Option<u32> {
        let wide = self.cache.class(class).wide?;
        self.cache.class(wide.family).has_short_instances.then_some(wide.short_size)
    }

    pub fn negated(&self, test: Test) -> Test {
        self.graph.negated(test)
    }

    pub fn int(&mut self, value: i32) -> Value {
        self.graph.int(value)
    }

    pub fn long(&mut self, value: i64) -> Value {
        self.graph.long(value)
    }

    /// Rounds to `ty`. Rounding twice is exact for one `float` operation done in `double`.
    pub fn float_constant(&mut self, ty: Type, value: f64) -> Value {
        let bits = if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() as i64 };
        self.graph.constant(ty, bits)
    }

    pub fn zero(&mut self, ty: Type) -> Value {
        self.graph.constant(ty, 0)
    }

    pub fn object(&mut self, root: Root) -> Value {
        let value = self.graph.object(root);
        if self.graph.types[value].class.is_none() {
            let class = self.env.class_of(root);
            let is_flat = self.settings.has_values && self.cache.class(class).flat_elements.is_some();
            // A flat array may take the way back, and so change its class.
            self.graph.types[value] = match is_flat {
                true => RefType { class: self.cache.class(class).declared, ..RefType::NON_NULL },
                false => RefType::instance(class),
            };
            if is_flat {
                self.assume(Assumption::KnowsConstantLayout);
            }
        }
        value
    }

    pub fn constant(&mut self, ty: Type, constant: Constant) -> Value {
        match constant {
            Constant::Bits(bits) => self.graph.constant(ty, bits),
            Constant::Object(root) => self.object(root),
        }
    }

    /// Compares `a` with a constant.
    pub fn test(&mut self, cond: Cond, a: Value, b: i64) -> Test {
        Test { cond, a, b: self.graph.constant(self.ty(a), b) }
    }

    pub fn test_address(&mut self, cond: Cond, a: Value, address: LowAddress) -> Test {
        Test { cond, a, b: self.graph.typed_address(self.ty(a), address) }
    }
}
