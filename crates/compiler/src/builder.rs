//! The graph builder, which the parser and the passes share.
//!
//! New nodes go at the end of the unit's current block, and are [folded](crate::fold) on the way.

use crate::ir::Cond;
use layout::MarkWord;

use crate::environment::{Class, FieldInfo};
use crate::fold::Folded;
use crate::ir::{
    Access, Alias, BinaryOp, Block, Fence, HighOp, Op, Range, RefType, StateId, Storage, Test, Tests, Type, UnaryOp,
    Value, Values, storage_of,
};
use crate::unit::Unit;

/// The probability of a path that is kept only because it cannot be ruled out.
pub(crate) const RARE: f32 = 1e-4;

impl Unit<'_> {
    pub fn frequency(&self) -> f32 {
        self.graph[self.block].frequency
    }

    /// Appends a node without folding it.
    pub fn effect(&mut self, op: Op, ty: Type, args: &[Value], state: Option<StateId>) -> Value {
        self.graph.append(self.block, op, ty, args, state)
    }

    /// Appends a [`Fence::Freeze`], unless the CPU needs none.
    pub fn freeze(&mut self) {
        if !self.target.keeps_stores_in_order {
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

    /// As [`Self::emit_typed`]. If a node is added, it gets proof edges to `tests`.
    pub fn emit_proved(&mut self, op: Op, ty: Type, args: &[Value], known: RefType, tests: Option<Tests>) -> Value {
        match self.fold(op, ty, args) {
            Folded::Value(value) => value,
            Folded::Node(op, args) => {
                let value = self.effect(op, ty, &args, None);
                if known != RefType::default() {
                    self.graph.types[value] = known;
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

    /// An `int` widened, or a `long` as it is.
    pub fn as_long(&mut self, integer: Value) -> Value {
        if self.ty(integer) == Type::I32 { self.widen(integer) } else { integer }
    }

    /// As [`Self::binary`], but `Min` and `Max` are for integers too.
    pub fn combine(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        match op {
            BinaryOp::Min if self.ty(a).is_integer() => self.select(Test::new(Cond::Le, a, b), a, b),
            BinaryOp::Max if self.ty(a).is_integer() => self.select(Test::new(Cond::Ge, a, b), a, b),
            _ => self.binary(op, a, b),
        }
    }

    pub fn compare(&mut self, test: Test) -> Value {
        self.emit(Op::Compare(test.cond), Type::I32, &[test.a, test.b])
    }

    pub fn select(&mut self, test: Test, yes: Value, no: Value) -> Value {
        self.emit(Op::Select(test.cond), self.ty(yes), &[test.a, test.b, yes, no])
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
        self.load(value, access, self.lattice.declared(field.class))
    }

    /// The fields of a reference that is of this value class, or else null, which has zeros.
    pub fn fields_or_zeros(&mut self, class: Class, value: Value) -> Vec<Value> {
        let fields = self.cache.value_fields(class).into_iter().enumerate();
        fields
            .map(|(index, field)| {
                let op = Op::High(HighOp::ValueField { class, index: index as u16 });
                self.emit_typed(op, Type::of_basic(field.ty), &[value], self.lattice.declared(field.class))
            })
            .collect()
    }

    pub fn array_length(&mut self, array: Value) -> Value {
        let offset = self.settings.model.array_length_offset() as i32;
        self.load(array, Access::new(Storage::I32, offset, Alias::Length), RefType::default())
    }

    pub fn load_mark(&mut self, object: Value) -> Value {
        // Locking and hashing change the mark without a store in the graph. Every user tolerates a stale value.
        let offset = MarkWord::OFFSET as i32;
        self.load(
            object,
            Access { pinned: true, ..Access::new(Storage::I64, offset, Alias::Field(offset)) },
            RefType::default(),
        )
    }

    /// Ends the current block with a branch. Returns the blocks where the test holds and where it fails. If the test
    /// folds, the current block goes on as one side and the other is `None`.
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

    /// Merges unterminated blocks, each with the same number of values, and goes on in the merge. Returns the merged
    /// values.
    pub fn merge(&mut self, edges: &[(Block, Values)]) -> Values {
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
                let ranges = edges.iter().map(|edge| self.graph.range(edge.1[index]));
                let range = ranges.reduce(Range::join).expect("a merge has edges");
                self.graph.ranges.insert(merged[index], range);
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
        self.merge(&edges)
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
            self.graph.position = self.graph[node].position;
            if visit(self, node) {
                self.graph[self.block].nodes.push(node);
            }
        }
        self.graph.position = None.into();
        self.graph[self.block].successors = successors;
    }

    /// Adds nodes at the end of a finished block, before its terminator. `build` must not branch.
    pub fn before_terminator<T>(&mut self, block: Block, build: impl FnOnce(&mut Self) -> T) -> T {
        let terminator = self.graph[block].nodes.pop().expect("a finished block has a terminator");
        self.block = block;
        let result = build(self);
        self.graph[block].nodes.push(terminator);
        result
    }

    /// Returns `to` parameters like those of `from`, with their types and ranges.
    pub fn copy_params(&mut self, from: Block, to: Block) -> Values {
        let graph = &mut self.graph;
        let params = graph[from].params.clone();
        let copy = |param: Value| {
            let copy = graph.add_param(to, graph[param].ty);
            graph.types[copy] = graph.types[param];
            graph.ranges.extend(graph.ranges.get(&param).map(|&range| (copy, range)));
            copy
        };
        params.into_iter().map(copy).collect()
    }
}
