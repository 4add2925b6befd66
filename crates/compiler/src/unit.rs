//! One compilation's graph, with what is known of its references, and the means to add to it.
//!
//! New nodes go at the end of the current block and are folded on the way. The parser and the passes that expand nodes
//! both build through this.

use crate::environment::{Class, ClassInfo, Constant, Environment, FieldInfo, Method, MethodInfo, Root, Settings};
use crate::fold::{Folded, Test};
use crate::ir::{
    Access, Alias, BinaryOp, Block, Cond, Fence, Graph, HighOp, Op, StateId, Storage, Tests, Type, UnaryOp, Value,
    storage_of,
};
use abi::code_metadata::Assumption;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::RefCell;
use std::rc::Rc;

pub(crate) type Values = SmallVec<[Value; 4]>;

/// The probability of a path that is kept only because it cannot be ruled out.
pub(crate) const RARE: f32 = 1e-4;

/// What is known of a reference. The class says nothing of null.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub(crate) struct RefType {
    pub class: Option<Class>,
    pub exact: bool,
    pub non_null: bool,
}

impl RefType {
    pub const NON_NULL: RefType = RefType { class: None, exact: false, non_null: true };

    pub fn instance(class: Class) -> RefType {
        RefType { class: Some(class), exact: true, non_null: true }
    }

    pub fn exact_class(self) -> Option<Class> {
        self.class.filter(|_| self.exact)
    }
}

pub(crate) struct Unit<'e> {
    pub env: &'e dyn Environment,
    pub settings: &'e Settings,
    pub graph: Graph,
    /// Where new nodes go.
    pub block: Block,
    /// What holds of a reference wherever it is defined.
    pub types: SecondaryMap<Value, RefType>,
    /// The least and the greatest that a merged `int` can be.
    pub ranges: FxHashMap<Value, (i64, i64)>,
    /// The same of each division's dividend, where the division stood when values were last numbered.
    pub dividends: FxHashMap<Value, (i64, i64)>,
    pub assumptions: Vec<Assumption>,
    pub explanation: crate::passes::Explanation,
    classes: RefCell<FxHashMap<Class, Rc<ClassInfo>>>,
    methods: RefCell<FxHashMap<Method, Rc<MethodInfo>>>,
}

impl<'e> Unit<'e> {
    pub fn new(env: &'e dyn Environment) -> Self {
        Unit {
            env,
            settings: env.settings(),
            graph: Graph::new(),
            block: Graph::ENTRY,
            types: SecondaryMap::new(),
            ranges: FxHashMap::default(),
            dividends: FxHashMap::default(),
            assumptions: Vec::new(),
            explanation: Default::default(),
            classes: RefCell::default(),
            methods: RefCell::default(),
        }
    }

    pub fn class(&self, class: Class) -> Rc<ClassInfo> {
        self.classes.borrow_mut().entry(class).or_insert_with(|| Rc::new(self.env.class(class))).clone()
    }

    pub fn method(&self, method: Method) -> Rc<MethodInfo> {
        self.methods.borrow_mut().entry(method).or_insert_with(|| Rc::new(self.env.method(method))).clone()
    }

    pub fn assume(&mut self, assumption: Assumption) {
        if !self.assumptions.contains(&assumption) {
            self.assumptions.push(assumption);
        }
    }

    /// The type of a reference that is declared to be of `class`.
    pub fn declared(&self, class: Option<Class>) -> RefType {
        RefType { class, exact: class.is_some_and(|class| self.class(class).is_final), non_null: false }
    }

    /// What is known when both hold.
    pub fn both(&self, known: RefType, news: RefType) -> RefType {
        let is_better = match (known.class, news.class) {
            (_, None) => false,
            (None, _) => true,
            (Some(old), Some(new)) => {
                !known.exact
                    && (news.exact
                        || self.env.is_subtype(new, old)
                        || self.class(old).is_interface && !self.env.is_subtype(old, new))
            }
        };
        RefType { non_null: known.non_null || news.non_null, ..if is_better { news } else { known } }
    }

    /// What is known when either holds.
    pub fn either(&self, a: RefType, b: RefType) -> RefType {
        let class = a.class.zip(b.class).and_then(|(a, b)| {
            let mut ancestors = std::iter::successors(Some(a), |&class| self.class(class).superclass);
            if self.env.is_subtype(a, b) { Some(b) } else { ancestors.find(|&class| self.env.is_subtype(b, class)) }
        });
        RefType { class, exact: a.exact && b.exact && a.class == b.class, non_null: a.non_null && b.non_null }
    }

    pub fn may_be_value(&self, ty: RefType) -> bool {
        self.settings.has_values
            && match ty.class {
                Some(_) if ty.exact => self.value_class(ty).is_some(),
                Some(class) => self.class(class).may_be_value,
                None => true,
            }
    }

    /// Whether an object of this type may be a flat or null-restricted array.
    pub fn may_be_special_array(&self, ty: RefType) -> bool {
        self.settings.has_values
            && ty.class.is_none_or(|class| match self.class(class) {
                info if ty.exact => info.is_special_array(),
                info if info.element.is_some() => info.component.is_some_and(|it| self.class(it).may_be_value),
                info => info.is_interface || class == self.settings.object_class,
            })
    }

    /// The concrete value class that a reference of this type has unless it is null.
    pub fn value_class(&self, ty: RefType) -> Option<Class> {
        ty.class.filter(|&class| self.settings.has_values && self.class(class).value_fields.is_some())
    }

    pub fn value_fields(&self, class: Class) -> Vec<FieldInfo> {
        self.class(class).value_fields.clone().expect("a concrete value class")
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

    pub fn frequency(&self) -> f32 {
        self.graph[self.block].frequency
    }

    pub fn int(&mut self, value: i32) -> Value {
        self.graph.int(value)
    }

    pub fn long(&mut self, value: i64) -> Value {
        self.graph.long(value)
    }

    pub fn zero(&mut self, ty: Type) -> Value {
        self.graph.constant(ty, 0)
    }

    pub fn object(&mut self, root: Root) -> Value {
        let value = self.graph.object(root);
        if !self.types[value].exact {
            self.types[value] = RefType::instance(self.env.class_of(root));
        }
        value
    }

    pub fn constant(&mut self, ty: Type, constant: Constant) -> Value {
        match constant {
            Constant::Bits(bits) => self.graph.constant(ty, bits),
            Constant::Object(root) => self.object(root),
        }
    }

    /// Appends a node as it is.
    pub fn effect(&mut self, op: Op, ty: Type, args: &[Value], state: Option<StateId>) -> Value {
        self.graph.append(self.block, op, ty, args, state)
    }

    /// Appends a [`Fence::Freeze`], unless the CPU needs none.
    pub fn freeze(&mut self) {
        if !abi::HOST.keeps_stores_in_order {
            self.effect(Op::Fence(Fence::Freeze), Type::Void, &[], None);
        }
    }

    /// Appends a node that has no state, unless it folds to a value that exists.
    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.emit_typed(op, ty, args, RefType::default())
    }

    pub fn emit_typed(&mut self, op: Op, ty: Type, args: &[Value], known: RefType) -> Value {
        self.emit_proved(op, ty, args, known, None)
    }

    /// A new node gets edges to `tests`, which make it safe.
    pub fn emit_proved(&mut self, op: Op, ty: Type, args: &[Value], known: RefType, tests: Option<Tests>) -> Value {
        match self.fold(op, ty, args) {
            Folded::Value(value) => value,
            Folded::Node(op, args) => {
                let value = self.effect(op, ty, &args, None);
                if known != RefType::default() {
                    self.types[value] = known;
                }
                if let Some(tests) = tests {
                    self.graph.proofs.add(value, tests);
                }
                value
            }
        }
    }

    pub fn unary(&mut self, op: UnaryOp, ty: Type, a: Value) -> Value {
        self.emit(Op::Unary(op), ty, &[a])
    }

    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.emit(Op::Binary(op), self.ty(a), &[a, b])
    }

    /// A binary operation with a constant on the right.
    pub fn binary_with(&mut self, op: BinaryOp, a: Value, b: i64) -> Value {
        let b = self.graph.constant(if op.is_shift() { Type::I32 } else { self.ty(a) }, b);
        self.binary(op, a, b)
    }

    pub fn widen(&mut self, int: Value) -> Value {
        self.unary(UnaryOp::Convert, Type::I64, int)
    }

    pub fn compare(&mut self, test: Test) -> Value {
        self.emit(Op::Compare(test.cond), Type::I32, &[test.a, test.b])
    }

    pub fn select(&mut self, test: Test, yes: Value, no: Value) -> Value {
        self.emit(Op::Select(test.cond), self.ty(yes), &[test.a, test.b, yes, no])
    }

    /// Compares `a` with a constant.
    pub fn test(&mut self, cond: Cond, a: Value, b: i64) -> Test {
        Test { cond, a, b: self.graph.constant(self.ty(a), b) }
    }

    pub fn load(&mut self, base: Value, access: Access, known: RefType) -> Value {
        let index = self.long(0);
        self.emit_typed(Op::Load(access), Type::of(access.storage), &[base, index], known)
    }

    pub fn load_immutable(&mut self, base: Value, storage: Storage, offset: usize) -> Value {
        self.load(base, Access::new(storage, offset as i32, Alias::Immutable), RefType::default())
    }

    /// Loads a field of a value that is not null.
    pub fn load_value_field(&mut self, value: Value, field: &FieldInfo) -> Value {
        let access = Access::new(storage_of(field.ty), field.offset as i32, Alias::Immutable);
        self.load(value, access, self.declared(field.class))
    }

    /// The fields of a reference that is of this value class, or else null, which has zeros.
    pub fn fields_or_zeros(&mut self, class: Class, value: Value) -> Vec<Value> {
        let fields = self.value_fields(class).into_iter().enumerate();
        fields
            .map(|(index, field)| {
                let op = Op::High(HighOp::ValueField { class, index: index as u16 });
                self.emit_typed(op, Type::of_basic(field.ty), &[value], self.declared(field.class))
            })
            .collect()
    }

    pub fn array_length(&mut self, array: Value) -> Value {
        let offset = self.settings.model.array_length_offset() as i32;
        self.load(array, Access::new(Storage::I32, offset, Alias::Length), RefType::default())
    }

    pub fn load_mark(&mut self, object: Value) -> Value {
        // Locking and hashing change the mark behind the graph's back, which no user of it minds.
        self.load(object, Access { pinned: true, ..Access::new(Storage::I64, 0, Alias::Field(0)) }, RefType::default())
    }

    /// Ends the current block. Gives the blocks where the test holds and fails; a side that cannot run has none.
    pub fn branch(&mut self, test: Test, probability: f32) -> [Option<Block>; 2] {
        match self.fold_test(test) {
            Err(true) => [Some(self.block), None],
            Err(false) => [None, Some(self.block)],
            Ok(test) => {
                let frequency = self.frequency();
                let sides = [probability, 1.0 - probability].map(|share| self.graph.add_block(frequency * share));
                self.graph.terminate(self.block, Op::Branch(test.cond), &[test.a, test.b], &sides);
                sides.map(Some)
            }
        }
    }

    /// Joins open blocks that each bring as many values, and goes on in the merge. Gives the merged values.
    pub fn join(&mut self, edges: &[(Block, Values)]) -> Values {
        let (first, mut merged) = edges[0].clone();
        if edges.len() == 1 {
            self.block = first;
            return merged;
        }
        self.block = self.graph.add_block(edges.iter().map(|edge| self.graph[edge.0].frequency).sum());
        let differing: Vec<usize> =
            (0..merged.len()).filter(|&index| edges.iter().any(|edge| edge.1[index] != merged[index])).collect();
        for &index in &differing {
            merged[index] = self.graph.add_param(self.block, self.ty(merged[index]));
            if self.ty(merged[index]) == Type::I32 {
                let ranges = edges.iter().map(|edge| self.range(edge.1[index]));
                let range = ranges.fold((i64::MAX, i64::MIN), |all, one| (all.0.min(one.0), all.1.max(one.1)));
                self.ranges.insert(merged[index], range);
            }
        }
        for (from, values) in edges {
            let args: Values = differing.iter().map(|&index| values[index]).collect();
            self.graph.terminate(*from, Op::Jump, &args, &[self.block]);
        }
        merged
    }

    /// Builds `if test { yes } else { no }`.
    pub fn choose(
        &mut self,
        test: Test,
        probability: f32,
        yes: impl FnOnce(&mut Self) -> Values,
        no: impl FnOnce(&mut Self) -> Values,
    ) -> Values {
        let [holds, fails] = self.branch(test, probability);
        let mut edges = Vec::new();
        if let Some(block) = holds {
            self.block = block;
            let values = yes(self);
            edges.push((self.block, values));
        }
        if let Some(block) = fails {
            self.block = block;
            let values = no(self);
            edges.push((self.block, values));
        }
        self.join(&edges)
    }

    /// Builds `block` anew. `visit` gets each node with its arguments resolved, and says whether to keep it; it may
    /// add nodes and branches before it. The block's successors pass to the block that is current at the end.
    pub fn rebuild(&mut self, block: Block, mut visit: impl FnMut(&mut Self, Value) -> bool) {
        let nodes = std::mem::take(&mut self.graph[block].nodes);
        let successors = std::mem::take(&mut self.graph[block].successors);
        self.block = block;
        self.graph[block].nodes.reserve(nodes.len());
        for node in nodes {
            self.graph.resolve_args(node);
            if visit(self, node) {
                self.graph[self.block].nodes.push(node);
            }
        }
        self.graph[self.block].successors = successors;
    }
}
