//! Expands the substitutability test, which is `==` on references that may be values.
//!
//! Where the class of either side is known the fields are compared in line, so a scalarized value stays off the heap.

use super::scalarized;
use crate::environment::{Class, stubs};
use crate::fold::Folded;
use crate::ir::cfg::Cfg;
use crate::ir::{Block, Cond, HighOp, Op, Test, Type, UnaryOp, Value, Values};
use crate::unit::Unit;
use layout::MarkWord;
use smallvec::smallvec;
use vmdata::RuntimeCall;

/// The most fields that one comparison takes in line: if both sides are on the heap, and if one is scalarized.
const HEAP_FIELDS: usize = 12;
const MAX_FIELDS: usize = 64;

pub fn expand_comparisons(unit: &mut Unit) -> bool {
    if !unit.settings.has_values {
        return false;
    }
    let mut found = false;
    for block in Cfg::new(&unit.graph).order {
        unit.rebuild(block, |unit, node| {
            if unit.graph[node].op != Op::High(HighOp::SameValue) {
                return true;
            }
            let (a, b) = (unit.graph[node].args[0], unit.graph[node].args[1]);
            let same = Comparison { unit, fields: 0 }.same(a, b);
            unit.graph.replace(node, same);
            found = true;
            false
        });
    }
    unit.graph.apply_replacements();
    found
}

struct Comparison<'u, 'e> {
    unit: &'u mut Unit<'e>,
    /// How many fields have been compared so far.
    fields: usize,
}

/// The open blocks in which a comparison has its answer.
type Answers = Vec<(Block, Values)>;

impl Comparison<'_, '_> {
    fn same(&mut self, a: Value, b: Value) -> Value {
        match self.unit.fold(Op::High(HighOp::SameValue), Type::I32, &[a, b]) {
            Folded::Value(value) => return value,
            Folded::Node(op @ Op::Compare(_), args) => return self.unit.emit(op, Type::I32, &args),
            Folded::Node(..) => {}
        }
        let has_fields = [a, b].iter().any(|&side| scalarized(&self.unit.graph, side).is_some());
        let limit = if has_fields { MAX_FIELDS } else { HEAP_FIELDS };
        let class = [a, b].into_iter().find_map(|side| self.unit.lattice.value_class(self.unit.graph.types[side]));
        let class = class.filter(|&class| self.fields + self.unit.cache.value_fields(class).len().max(1) <= limit);
        let mut answers = Answers::new();
        if let Some(last) = self.decide(a, b, class, has_fields, &mut answers) {
            answers.push((self.unit.block, smallvec![last]));
        }
        self.unit.merge(&answers)[0]
    }

    /// Builds the comparison. Early results go to `answers`. Returns the result in the current block, if a path still
    /// gets there.
    fn decide(
        &mut self,
        a: Value,
        b: Value,
        class: Option<Class>,
        has_fields: bool,
        answers: &mut Answers,
    ) -> Option<Value> {
        let (no, yes) = (self.unit.int(0), self.unit.int(1));
        if !has_fields {
            self.answer_if(Test::new(Cond::Eq, a, b), 0.4, yes, answers)?;
        }
        let [a_is_null, b_is_null] = [a, b].map(|side| self.unit.test(Cond::Eq, side, 0));
        let if_a_is_null = if has_fields { self.unit.compare(b_is_null) } else { no };
        self.answer_if(a_is_null, 0.05, if_a_is_null, answers)?;
        self.answer_if(b_is_null, 0.05, no, answers)?;
        if class.is_none() {
            let mark = self.unit.load_mark(a);
            let has_identity = self.unit.test(Cond::NoBits, mark, MarkWord::VALUE_BIT as i64);
            self.answer_if(has_identity, 0.8, no, answers)?;
        }
        let classes = [a, b].map(|side| self.unit.emit(Op::LoadClass, Type::I64, &[side]));
        self.answer_if(Test::new(Cond::Ne, classes[0], classes[1]), 0.1, no, answers)?;
        let Some(class) = class else {
            let op = match self.unit.env.intrinsic_stub(stubs::SUBSTITUTABLE) {
                Some(address) => Op::CallLeaf { address, pure: true },
                None => Op::CallRuntime(RuntimeCall::Substitutable),
            };
            return Some(self.unit.effect(op, Type::I32, &[a, b], None));
        };
        let mut fields = self.unit.cache.value_fields(class);
        self.fields += fields.len().max(1);
        fields.sort_by_key(|field| field.ty.is_reference());
        for field in fields {
            let [a, b] = [a, b].map(|side| self.unit.load_value_field(side, &field));
            let differs = self.difference(a, b);
            self.answer_if(differs, 0.2, no, answers)?;
        }
        Some(yes)
    }

    fn difference(&mut self, a: Value, b: Value) -> Test {
        let bits = match self.unit.ty(a) {
            Type::F32 => Type::I32,
            Type::F64 => Type::I64,
            Type::Ref => {
                let same = self.same(a, b);
                return self.unit.test(Cond::Eq, same, 0);
            }
            _ => return Test::new(Cond::Ne, a, b),
        };
        let [a, b] = [a, b].map(|side| self.unit.unary(UnaryOp::Bitcast, bits, side));
        Test::new(Cond::Ne, a, b)
    }

    /// Branches to `answer` if the test holds, and goes on where it fails. `None` if it never fails.
    fn answer_if(&mut self, test: Test, probability: f32, answer: Value, answers: &mut Answers) -> Option<()> {
        let [holds, fails] = self.unit.branch(test, probability);
        answers.extend(holds.map(|block| (block, smallvec![answer])));
        self.unit.block = fails?;
        Some(())
    }
}
