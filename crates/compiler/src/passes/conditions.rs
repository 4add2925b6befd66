//! Conditional elimination: what the dominating guards and branches prove about pairs of values and about ranges.
//!
//! A fact holds from its test to the end of that block, and in every block that the block dominates. Each fact records
//! its cause, so that when the facts decide a test, its proof edges can pass on to the tests behind them.

use crate::ir::cfg::Cfg;
use crate::ir::{Block, Cond, Range, Test, Tests, Value};
use crate::unit::Unit;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// The possible relations of two values, as bits of a set. Unequal integers have a signed and an unsigned order, which
/// may disagree.
const EQUAL: u8 = 1;
const LESS: u8 = 2;
const GREATER: u8 = 4;
const LESS_BUT_ABOVE: u8 = 8;
const GREATER_BUT_BELOW: u8 = 16;
const UNORDERED: u8 = 32;
const ANY: u8 = 63;

/// How many of the latest facts about the same operands are consulted.
const REMEMBERED: usize = 16;

/// The relations under which `cond` holds. A test of bits uses `EQUAL` for "none in common".
fn relations(cond: Cond, on_floats: bool) -> u8 {
    let (below, above) = if on_floats { (UNORDERED, UNORDERED) } else { (GREATER_BUT_BELOW, LESS_BUT_ABOVE) };
    match cond {
        Cond::Eq | Cond::NoBits => EQUAL,
        Cond::Ne | Cond::AnyBits => ANY & !EQUAL,
        Cond::Lt => LESS | LESS_BUT_ABOVE,
        Cond::Le => LESS | LESS_BUT_ABOVE | EQUAL,
        Cond::Gt => GREATER | GREATER_BUT_BELOW,
        Cond::Ge => GREATER | GREATER_BUT_BELOW | EQUAL,
        Cond::ULt => LESS | below,
        Cond::ULe => LESS | below | EQUAL,
        Cond::UGt => GREATER | above,
        Cond::UGe => GREATER | above | EQUAL,
    }
}

/// Two operands in a fixed order, and whether their bits are tested.
type Pair = (Value, Value, bool);
type Facts<T> = SmallVec<[Fact<T>; 1]>;

struct Fact<T> {
    block: Block,
    claim: T,
    cause: Cause,
}

#[derive(Clone, Copy)]
pub enum Cause {
    Test(Value),
    /// The fact follows from the range of this integer.
    RangeOf(Value),
    /// The fact follows from the ranges of this node's operands.
    OperandsOf(Value),
}

pub struct Conditions<'c> {
    cfg: &'c Cfg,
    pairs: FxHashMap<Pair, Facts<u8>>,
    ranges: FxHashMap<Value, Facts<Range>>,
}

impl<'c> Conditions<'c> {
    pub fn new(cfg: &'c Cfg) -> Self {
        Conditions { cfg, pairs: FxHashMap::default(), ranges: FxHashMap::default() }
    }

    fn key(unit: &Unit, test: Test) -> (Pair, u8) {
        let Test { cond, a, b } = if test.a <= test.b { test } else { test.swapped() };
        ((a, b, matches!(cond, Cond::NoBits | Cond::AnyBits)), relations(cond, unit.ty(a).is_float()))
    }

    fn holding<T: Copy>(&self, facts: Option<&Facts<T>>, block: Block) -> impl Iterator<Item = T> {
        let latest = facts.into_iter().flatten().rev().take(REMEMBERED);
        latest.filter(move |fact| self.cfg.dominates(fact.block, block)).map(|fact| fact.claim)
    }

    /// Records that an integer lies in `range` in all that `block` dominates.
    pub fn narrow(&mut self, unit: &Unit, block: Block, value: Value, range: Range, cause: Cause) {
        if !range.contains(unit.graph.range(value)) {
            self.ranges.entry(value).or_default().push(Fact { block, claim: range, cause });
        }
    }

    pub fn range(&self, unit: &Unit, block: Block, value: Value) -> Range {
        self.holding(self.ranges.get(&value), block).fold(unit.graph.range(value), Range::meet)
    }

    /// Records that `test`, which `node` makes, holds in `block`. It must be folded, so that a constant is on the
    /// right.
    pub fn add(&mut self, unit: &Unit, block: Block, test: Test, node: Value) {
        let (pair, relations) = Self::key(unit, test);
        self.pairs.entry(pair).or_default().push(Fact { block, claim: relations, cause: Cause::Test(node) });
        if let Some(range) = Range::implied_by(&unit.graph, test) {
            self.narrow(unit, block, test.a, range, Cause::Test(node));
        }
    }

    pub fn outcome(&self, unit: &Unit, block: Block, test: Test) -> Option<bool> {
        let (pair @ (a, b, on_bits), wanted) = Self::key(unit, test);
        let mut possible = self.holding(self.pairs.get(&pair), block).fold(ANY, |all, one| all & one);
        if unit.ty(a).is_integer() && !on_bits {
            let (a, b) = (self.range(unit, block, a), self.range(unit, block, b));
            let excluded = [
                (true, UNORDERED),
                (a.is_non_negative(), LESS_BUT_ABOVE),
                (b.is_non_negative(), GREATER_BUT_BELOW),
                (a.min >= b.max, LESS | LESS_BUT_ABOVE),
                (a.max <= b.min, GREATER | GREATER_BUT_BELOW),
                (a.is_disjoint(b), EQUAL),
            ];
            possible = excluded.iter().filter(|rule| rule.0).fold(possible, |left, rule| left & !rule.1);
        }
        match (possible & wanted, possible & !wanted) {
            (_, 0) => Some(true),
            (0, _) => Some(false),
            _ => None,
        }
    }

    /// The tests behind the [`Self::outcome`] of `test`, and perhaps more.
    pub fn deciders(&self, unit: &Unit, block: Block, test: Test) -> Tests {
        let (pair, wanted) = Self::key(unit, test);
        let possible = self.holding(self.pairs.get(&pair), block).fold(ANY, |all, one| all & one);
        let needs_ranges = possible & wanted != 0 && possible & !wanted != 0;
        let mut pending: SmallVec<[Cause; 8]> = self.causes(self.pairs.get(&pair), block).collect();
        pending.extend([test.a, test.b].into_iter().filter(|_| needs_ranges).map(Cause::RangeOf));
        let (mut tests, mut seen) = (Tests::new(), FxHashSet::default());
        while let Some(cause) = pending.pop() {
            match cause {
                Cause::Test(node) if !tests.contains(&node) => tests.push(node),
                Cause::RangeOf(value) if seen.insert(value) => {
                    pending.extend(self.causes(self.ranges.get(&value), block))
                }
                Cause::OperandsOf(node) => pending.extend(unit.graph[node].args.iter().copied().map(Cause::RangeOf)),
                _ => {}
            }
        }
        tests
    }

    /// The causes of all facts that hold, not only of the latest: an older fact may have led to one of those.
    fn causes<T>(&self, facts: Option<&Facts<T>>, block: Block) -> impl Iterator<Item = Cause> {
        facts.into_iter().flatten().filter(move |fact| self.cfg.dominates(fact.block, block)).map(|fact| fact.cause)
    }
}
