//! The conditions that comparisons, selects, guards and branches test.

use super::{Graph, Op, Type, Value};

/// A comparison of two values of one type. `Ref` and `Word` compare as 64-bit integers.
///
/// On floats the `U` forms and `Ne` also hold when either side is NaN, and the others do not. On integers the `U`
/// forms are unsigned.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, strum::VariantArray)]
pub enum Cond {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    ULt,
    ULe,
    UGt,
    UGe,
    /// `a & b == 0`. Not for floats.
    NoBits,
    /// `a & b != 0`. Not for floats.
    AnyBits,
}

impl Cond {
    /// The condition that holds exactly when this one does not, for operands of type `ty`.
    pub fn negated(self, ty: Type) -> Cond {
        use Cond::*;
        let (integer, float) = match self {
            Eq => (Ne, Ne),
            Ne => (Eq, Eq),
            Lt => (Ge, UGe),
            Le => (Gt, UGt),
            Gt => (Le, ULe),
            Ge => (Lt, ULt),
            ULt => (UGe, Ge),
            ULe => (UGt, Gt),
            UGt => (ULe, Le),
            UGe => (ULt, Lt),
            NoBits => (AnyBits, AnyBits),
            AnyBits => (NoBits, NoBits),
        };
        if ty.is_float() { float } else { integer }
    }

    /// The same condition with its operands exchanged.
    pub fn swapped(self) -> Cond {
        use Cond::*;
        match self {
            Lt => Gt,
            Le => Ge,
            Gt => Lt,
            Ge => Le,
            ULt => UGt,
            ULe => UGe,
            UGt => ULt,
            UGe => ULe,
            Eq | Ne | NoBits | AnyBits => self,
        }
    }
}

/// A condition with its two operands.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Test {
    pub cond: Cond,
    pub a: Value,
    pub b: Value,
}

impl Test {
    pub fn new(cond: Cond, a: Value, b: Value) -> Test {
        Test { cond, a, b }
    }

    pub fn swapped(self) -> Test {
        Test { cond: self.cond.swapped(), a: self.b, b: self.a }
    }
}

impl Graph {
    /// What a comparison, a guard or a branch tests.
    pub fn test_of(&self, node: Value) -> Option<Test> {
        let (Op::Compare(cond) | Op::Guard(cond, _) | Op::Branch(cond)) = self[node].op else { return None };
        Some(Test::new(cond, self[node].args[0], self[node].args[1]))
    }

    pub fn negated(&self, test: Test) -> Test {
        Test { cond: test.cond.negated(self[test.a].ty), ..test }
    }
}
