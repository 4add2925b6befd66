//! Decides a test from its operands' constants, ranges and types, or else brings it into canonical form.

use crate::ir::{BinaryOp, Cond, HighOp, Op, RefType, Test, Type, UnaryOp, Value};
use crate::unit::Unit;
use vmdata::LowAddress;

impl Unit<'_> {
    /// The canonical form of the test, or `Err` with its outcome if that is known.
    pub fn fold_test(&mut self, test: Test) -> Result<Test, bool> {
        let Test { cond, a, b } = test;
        let rank = |value: Value| u8::from(self.graph[value].op.is_constant()) + u8::from(self.is_null(value));
        if rank(a) > rank(b) {
            return self.fold_test(test.swapped());
        }
        match self.ty(a) {
            Type::F32 | Type::F64 => match self.float(a).zip(self.float(b)) {
                Some((a, b)) => Err(match a.partial_cmp(&b) {
                    Some(order) => holds(cond, order as i64, 0, true),
                    None => matches!(cond, Cond::Ne | Cond::ULt | Cond::ULe | Cond::UGt | Cond::UGe),
                }),
                None => Ok(test),
            },
            ty => match self.graph.bits(a).zip(self.graph.bits(b)) {
                Some((a, b)) => Err(holds(cond, a, b, false)),
                None if a == b && !matches!(cond, Cond::NoBits | Cond::AnyBits) => Err(holds(cond, 0, 0, false)),
                None if ty.is_integer() => self.fold_integer_test(test),
                None => self.fold_reference_test(test),
            },
        }
    }

    fn fold_integer_test(&mut self, test: Test) -> Result<Test, bool> {
        use Cond::*;
        let Test { cond, a, b } = test;
        let (left, right) = (self.graph.range(a), self.graph.range(b));
        let is_ordered =
            matches!(cond, Lt | Le | Gt | Ge) || matches!(cond, ULt | ULe | UGt | UGe) && left.is_non_negative();
        if is_ordered && (right.is_non_negative() || matches!(cond, Lt | Le | Gt | Ge)) {
            let at_extremes = [holds(cond, left.min, right.max, false), holds(cond, left.max, right.min, false)];
            if at_extremes[0] == at_extremes[1] {
                return Err(at_extremes[0]);
            }
        }
        if matches!(cond, Eq | Ne) && left.is_disjoint(right) {
            return Err(cond == Ne);
        }
        let Some(constant) = self.graph.bits(b) else { return Ok(test) };
        let inner = |cond| Test::new(cond, self.graph[a].args[0], self.graph[a].args[1]);
        match (self.graph[a].op, cond, constant) {
            (Op::Compare(inner_cond), Eq | Ne, _) => {
                let inner = inner(inner_cond);
                self.fold_test(if (cond == Eq) == (constant == 1) { inner } else { self.negated(inner) })
            }
            (Op::Binary(BinaryOp::And), Eq | Ne, 0) => self.fold_test(inner(if cond == Eq { NoBits } else { AnyBits })),
            (Op::Binary(BinaryOp::Rem), Eq | Ne, 0) => match self.graph.bits(self.graph[a].args[1]) {
                Some(divisor @ 2..) if divisor.count_ones() == 1 => {
                    Ok(self.test(if cond == Eq { NoBits } else { AnyBits }, self.graph[a].args[0], divisor - 1))
                }
                _ => Ok(test),
            },
            (Op::Binary(BinaryOp::Xor), Lt | Ge, 0) if self.graph.range(self.graph[a].args[1]).is_non_negative() => {
                self.fold_test(Test::new(cond, self.graph[a].args[0], b))
            }
            (Op::Binary(BinaryOp::Or), NoBits | AnyBits, _)
                if self.graph.bits(self.graph[a].args[1]).is_some_and(|set| set & constant == 0) =>
            {
                self.fold_test(Test::new(cond, self.graph[a].args[0], b))
            }
            (Op::High(HighOp::Compare3 { unordered }), Eq | Ne | Lt | Le | Gt | Ge, 0) => {
                let on_floats = self.ty(self.graph[a].args[0]).is_float();
                let holds_if_unordered = on_floats && holds(cond, unordered.into(), 0, false);
                self.fold_test(inner(match cond {
                    Lt if holds_if_unordered => ULt,
                    Le if holds_if_unordered => ULe,
                    Gt if holds_if_unordered => UGt,
                    Ge if holds_if_unordered => UGe,
                    _ => cond,
                }))
            }
            _ => Ok(test),
        }
    }

    fn fold_reference_test(&mut self, test: Test) -> Result<Test, bool> {
        let Test { cond, a, b } = test;
        if !matches!(cond, Cond::Eq | Cond::Ne) {
            return Ok(test);
        }
        let differ = Err(cond == Cond::Ne);
        let first = self.graph[a].args.first().copied();
        if let (Op::Unary(UnaryOp::ZeroExtend), Some(marker), Some(word)) =
            (self.graph[a].op, first, self.graph.bits(b))
        {
            let test = self.test(if (cond == Cond::Eq) == (word == 0) { Cond::Eq } else { Cond::Ne }, marker, 0);
            return self.fold_test(test);
        }
        if self.is_null(b) {
            return match (self.graph[a].op, first) {
                _ if self.graph.types[a].non_null => differ,
                (Op::High(HighOp::MakeValue(_) | HighOp::Cast(_)) | Op::Unary(UnaryOp::Bitcast), Some(inner)) => {
                    let test = self.test(cond, inner, 0);
                    self.fold_test(test)
                }
                _ => Ok(test),
            };
        }
        let (left, right) = (self.graph.types[a], self.graph.types[b]);
        if self.graph.are_distinct(a, b)
            || left.exact && right.exact && left.class != right.class && (left.non_null || right.non_null)
        {
            return differ;
        }
        match (self.graph[a].op, self.graph[b].op, first) {
            (Op::High(HighOp::Mirror), Op::High(HighOp::Mirror), Some(class))
                if self.has_own_mirror(class) || self.has_own_mirror(self.graph[b].args[0]) =>
            {
                self.fold_test(Test::new(cond, class, self.graph[b].args[0]))
            }
            (Op::High(HighOp::Mirror), Op::Object(mirror), Some(class)) => match self.env.mirrored_class(mirror) {
                Some(other) if self.has_variants(other) => Ok(test),
                Some(other) => Ok(self.test_address(cond, class, other)),
                None => differ,
            },
            _ => Ok(test),
        }
    }

    /// Whether other classes, those of special arrays, share the mirror of this one.
    fn has_variants(&self, class: LowAddress) -> bool {
        self.cache.class(class).has_variants
    }

    /// Whether the class that a node gives is known to share its mirror with no other.
    fn has_own_mirror(&self, class: Value) -> bool {
        let object = self.graph[class].args.first().filter(|_| self.graph[class].op == Op::LoadClass);
        let ty = object.map_or(RefType::default(), |&object| RefType { exact: false, ..self.graph.types[object] });
        !self.lattice.may_be_special_array(ty)
    }
}

/// Whether the condition holds between two integers, which are sign-extended if they are `I32`s.
fn holds(cond: Cond, a: i64, b: i64, always_signed: bool) -> bool {
    let unsigned = if always_signed { a.cmp(&b) } else { (a as u64).cmp(&(b as u64)) };
    match cond {
        Cond::Eq => a == b,
        Cond::Ne => a != b,
        Cond::Lt => a < b,
        Cond::Le => a <= b,
        Cond::Gt => a > b,
        Cond::Ge => a >= b,
        Cond::ULt => unsigned.is_lt(),
        Cond::ULe => unsigned.is_le(),
        Cond::UGt => unsigned.is_gt(),
        Cond::UGe => unsigned.is_ge(),
        Cond::NoBits => a & b == 0,
        Cond::AnyBits => a & b != 0,
    }
}
