//! What the guards and branches on the way to a block have proved.
//!
//! A fact holds from its proof to the end of that block, and in every block that it dominates.

use crate::fold::Test;
use crate::ir::cfg::Cfg;
use crate::ir::{Block, Cond, Value};
use crate::unit::Unit;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How two values may relate, as bits. Integers that differ have a signed and an unsigned order.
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
type Proofs<T> = SmallVec<[(Block, T); 1]>;

pub struct Conditions<'c> {
    cfg: &'c Cfg,
    pairs: FxHashMap<Pair, Proofs<u8>>,
    ranges: FxHashMap<Value, Proofs<(i64, i64)>>,
}

impl<'c> Conditions<'c> {
    pub fn new(cfg: &'c Cfg) -> Self {
        Conditions { cfg, pairs: FxHashMap::default(), ranges: FxHashMap::default() }
    }

    fn key(unit: &Unit, test: Test) -> (Pair, u8) {
        let Test { cond, a, b } = if test.a <= test.b { test } else { test.swapped() };
        ((a, b, matches!(cond, Cond::NoBits | Cond::AnyBits)), relations(cond, unit.ty(a).is_float()))
    }

    fn holding<T: Copy>(&self, proofs: Option<&Proofs<T>>, block: Block) -> impl Iterator<Item = T> {
        let latest = proofs.into_iter().flatten().rev().take(REMEMBERED);
        latest.filter(move |proof| self.cfg.dominates(proof.0, block)).map(|proof| proof.1)
    }

    /// Records that an integer lies in `range` in all that `block` dominates.
    pub fn narrow(&mut self, unit: &Unit, block: Block, value: Value, range: (i64, i64)) {
        let known = unit.range(value);
        if range.0 > known.0 || range.1 < known.1 {
            self.ranges.entry(value).or_default().push((block, range));
        }
    }

    pub fn range(&self, unit: &Unit, block: Block, value: Value) -> (i64, i64) {
        self.holding(self.ranges.get(&value), block).fold(unit.range(value), |a, b| (a.0.max(b.0), a.1.min(b.1)))
    }

    /// `test` must be folded, so that a constant is on the right.
    pub fn add(&mut self, unit: &Unit, block: Block, test: Test) {
        let (pair, relations) = Self::key(unit, test);
        self.pairs.entry(pair).or_default().push((block, relations));
        if !unit.ty(test.a).is_integer() {
            return;
        }
        let range = match (test.cond, unit.graph.bits(test.b)) {
            (Cond::Eq, Some(bound)) => (bound, bound),
            (Cond::Lt, Some(bound)) => (i64::MIN, bound.saturating_sub(1)),
            (Cond::Le, Some(bound)) => (i64::MIN, bound),
            (Cond::Gt, Some(bound)) => (bound.saturating_add(1), i64::MAX),
            (Cond::Ge, Some(bound)) => (bound, i64::MAX),
            (Cond::ULt, Some(bound @ 1..)) => (0, bound - 1),
            (Cond::ULt | Cond::ULe, None) if unit.range(test.b).0 >= 0 => (0, i64::MAX),
            _ => return,
        };
        self.narrow(unit, block, test.a, range);
    }

    pub fn outcome(&self, unit: &Unit, block: Block, test: Test) -> Option<bool> {
        let (pair @ (a, b, on_bits), wanted) = Self::key(unit, test);
        let mut possible = self.holding(self.pairs.get(&pair), block).fold(ANY, |all, one| all & one);
        if unit.ty(a).is_integer() && !on_bits {
            let (a, b) = (self.range(unit, block, a), self.range(unit, block, b));
            let excluded = [
                (true, UNORDERED),
                (a.0 >= 0, LESS_BUT_ABOVE),
                (b.0 >= 0, GREATER_BUT_BELOW),
                (a.0 >= b.1, LESS | LESS_BUT_ABOVE),
                (a.1 <= b.0, GREATER | GREATER_BUT_BELOW),
                (a.0 > b.1 || a.1 < b.0, EQUAL),
            ];
            possible = excluded.iter().filter(|rule| rule.0).fold(possible, |left, rule| left & !rule.1);
        }
        match (possible & wanted, possible & !wanted) {
            (_, 0) => Some(true),
            (0, _) => Some(false),
            _ => None,
        }
    }
}
