//! Constant folding and algebraic simplification of one node, from its arguments alone.
//!
//! Folding creates constants but no other nodes, and moves a constant operand to the right.

use crate::ir::{Access, Alias, BinaryOp, Cond, HighOp, Op, Storage, Type, UnaryOp, Value};
use crate::unit::{RefType, Unit, Values};
use classfile::BasicType;
use smallvec::smallvec;
use vmdata::LowAddress;

pub(crate) enum Folded {
    Value(Value),
    Node(Op, Values),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) struct Test {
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

impl Unit<'_> {
    pub fn negated(&self, test: Test) -> Test {
        Test { cond: test.cond.negated(self.ty(test.a)), ..test }
    }

    pub fn fold(&mut self, op: Op, ty: Type, args: &[Value]) -> Folded {
        let folded = match op {
            Op::Unary(op) => self.fold_unary(op, ty, args[0]).map(Folded::Value),
            Op::Binary(op) => self.fold_binary(op, ty, args[0], args[1]),
            Op::Compare(cond) => Some(match self.fold_test(Test::new(cond, args[0], args[1])) {
                Err(holds) => Folded::Value(self.int(holds.into())),
                Ok(test) => Folded::Node(Op::Compare(test.cond), smallvec![test.a, test.b]),
            }),
            Op::Select(_) if args[2] == args[3] => Some(Folded::Value(args[2])),
            Op::Select(cond) => match self.fold_test(Test::new(cond, args[0], args[1])) {
                Err(holds) => Some(Folded::Value(args[if holds { 2 } else { 3 }])),
                Ok(test) if self.ty(test.a).is_float() => None,
                Ok(test) => Some(Folded::Node(Op::Select(test.cond), smallvec![test.a, test.b, args[2], args[3]])),
            },
            Op::Load(access) => match self.fold_index(access, args) {
                Some((access, args)) => Some(self.fold(Op::Load(access), ty, &args)),
                None => self.fold_load(access, args).map(Folded::Value),
            },
            Op::Store(access) => self.fold_index(access, args).map(|(to, args)| Folded::Node(Op::Store(to), args)),
            Op::LoadClass => match self.types[args[0]].exact_class() {
                Some(class) => Some(Folded::Value(self.graph.address(class))),
                None if matches!(self.graph[args[0]].op, Op::AllocateArray(_)) => {
                    Some(Folded::Value(self.graph[args[0]].args[0]))
                }
                None => None,
            },
            Op::IsSubtype { .. } if args[0] == args[1] => Some(Folded::Value(self.int(1))),
            Op::IsSubtype { selector: 0 } => {
                self.class_at(args[1]).map(|class| self.fold(Op::High(HighOp::IsSubclass(class)), ty, &args[..1]))
            }
            Op::High(op) => self.fold_high(op, ty, args),
            _ => None,
        };
        folded.unwrap_or_else(|| Folded::Node(op, args.into()))
    }

    /// The class whose address is the constant `value`.
    pub fn class_at(&self, value: Value) -> Option<LowAddress> {
        self.graph.bits(value).filter(|&bits| bits != 0).map(|bits| LowAddress(bits as u32))
    }

    fn float(&self, value: Value) -> Option<f64> {
        let bits = self.graph.bits(value)?;
        match self.ty(value) {
            Type::F32 => Some(f32::from_bits(bits as u32).into()),
            Type::F64 => Some(f64::from_bits(bits as u64)),
            _ => None,
        }
    }

    /// Rounds to `ty`. Rounding twice is exact for one `float` operation done in `double`.
    pub fn float_constant(&mut self, ty: Type, value: f64) -> Value {
        let bits = if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() as i64 };
        self.graph.constant(ty, bits)
    }

    /// The least and the greatest that an integer can be, from a look at its own node.
    pub fn range(&self, value: Value) -> (i64, i64) {
        let node = &self.graph[value];
        let (min, max) = if node.ty == Type::I32 { (i32::MIN.into(), i32::MAX.into()) } else { (i64::MIN, i64::MAX) };
        let right = node.args.get(1).and_then(|&b| self.graph.bits(b));
        let of_storage = |storage| match storage {
            Storage::I8 => (i8::MIN.into(), i8::MAX.into()),
            Storage::U8 => (0, u8::MAX.into()),
            Storage::I16 => (i16::MIN.into(), i16::MAX.into()),
            Storage::U16 => (0, u16::MAX.into()),
            _ => (min, max),
        };
        match (node.op, right) {
            (Op::Const(bits), _) => (bits, bits),
            (Op::Param, _) => self.ranges.get(&value).copied().unwrap_or((min, max)),
            (Op::Compare(_) | Op::IsSubtype { .. } | Op::High(HighOp::IsSubclass(_) | HighOp::SameValue), _) => (0, 1),
            (Op::Load(access), _) if access.alias == Alias::Length => (0, max),
            (Op::Load(access), _) => of_storage(access.storage),
            (Op::Unary(UnaryOp::ExtendI8), _) => of_storage(Storage::I8),
            (Op::Unary(UnaryOp::ExtendI16), _) => of_storage(Storage::I16),
            (Op::Unary(UnaryOp::LeadingZeros | UnaryOp::TrailingZeros | UnaryOp::BitCount), _) => (0, 64),
            (Op::Binary(BinaryOp::And), Some(mask)) if mask >= 0 => (0, mask),
            (Op::Binary(BinaryOp::UShr), Some(count)) if count > 0 => (0, max >> (count - 1)),
            _ => (min, max),
        }
    }

    fn fold_unary(&mut self, op: UnaryOp, ty: Type, a: Value) -> Option<Value> {
        use UnaryOp::*;
        let from = self.ty(a);
        if let (Some(value), false) = (self.float(a), op == Bitcast) {
            return match op {
                _ if value.is_nan() && ty.is_float() => None,
                Convert if ty == Type::I32 => Some(self.int(value as i32)),
                Convert if ty == Type::I64 => Some(self.long(value as i64)),
                Convert => Some(self.float_constant(ty, value)),
                Neg => Some(self.float_constant(ty, -value)),
                Abs => Some(self.float_constant(ty, value.abs())),
                Sqrt if value >= 0.0 => Some(self.float_constant(ty, value.sqrt())),
                _ => None,
            };
        }
        if let Some(bits) = self.graph.bits(a) {
            let unused = if from == Type::I32 { 32 } else { 0 };
            let unsigned = (bits as u64) << unused >> unused;
            let result = match op {
                Neg => bits.wrapping_neg(),
                LeadingZeros => (unsigned.leading_zeros() - unused).into(),
                TrailingZeros => unsigned.trailing_zeros().min(64 - unused).into(),
                BitCount => unsigned.count_ones().into(),
                ByteSwap => (unsigned.swap_bytes() >> unused) as i64,
                ExtendI8 => (bits as i8).into(),
                ExtendI16 => (bits as i16).into(),
                ZeroExtend => unsigned as i64,
                Convert if ty == Type::F32 => (bits as f32).to_bits().into(),
                Convert if ty == Type::F64 => (bits as f64).to_bits() as i64,
                Bitcast if ty == Type::Ref && bits != 0 => return None,
                Convert | Bitcast => bits,
                Abs | Sqrt | Floor | Ceil | Rint => return None,
            };
            return Some(self.graph.constant(ty, result));
        }
        let fits = |limit: i64| {
            let (min, max) = self.range(a);
            (min >= -limit && max < limit).then_some(a)
        };
        let inner = self.graph[a].args.first().copied().filter(|&inner| self.ty(inner) == ty);
        match (op, self.graph[a].op) {
            (ExtendI8, _) => fits(1 << 7),
            (ExtendI16, _) => fits(1 << 15),
            (Bitcast, Op::Unary(Bitcast)) | (ByteSwap, Op::Unary(ByteSwap)) => inner,
            (Convert, Op::Unary(Convert | ZeroExtend)) if ty == Type::I32 && from == Type::I64 => inner,
            _ => None,
        }
    }

    fn fold_binary(&mut self, op: BinaryOp, ty: Type, a: Value, b: Value) -> Option<Folded> {
        use BinaryOp::*;
        if ty.is_float() {
            return self.fold_float_binary(op, ty, a, b);
        }
        let width = if ty == Type::I32 { 32 } else { 64 };
        let right = match (self.graph.bits(a), self.graph.bits(b)) {
            (Some(a), Some(b)) => return evaluate(op, width, a, b).map(|v| Folded::Value(self.graph.constant(ty, v))),
            (Some(_), None) if op.is_commutative() => return Some(self.fold(Op::Binary(op), ty, &[b, a])),
            (_, Some(right)) => right,
            (_, None) if a == b && matches!(op, And | Or) => return Some(Folded::Value(a)),
            (_, None) if a == b && matches!(op, Sub | Xor) => return Some(Folded::Value(self.zero(ty))),
            (_, None) => return None,
        };
        let mut rewrite = |op: BinaryOp, a: Value, right: i64| {
            let b = self.graph.constant(if op.is_shift() { Type::I32 } else { ty }, right);
            Some(self.fold(Op::Binary(op), ty, &[a, b]))
        };
        match (op, right) {
            (Add | Sub | Or | Xor | Shl | Shr | UShr | RotateLeft, 0) | (Mul | Div | UDiv, 1) | (And, -1) => {
                Some(Folded::Value(a))
            }
            (Mul | And, 0) | (Or, -1) => Some(Folded::Value(b)),
            (Sub, _) => rewrite(Add, a, right.wrapping_neg()),
            (Mul, 2..) if right.count_ones() == 1 => rewrite(Shl, a, right.trailing_zeros().into()),
            _ if op.is_shift() && !(0..width).contains(&right) => rewrite(op, a, right & (width - 1)),
            (And, 0..) if right.wrapping_add(1) & right == 0 && self.is_within(a, right) => Some(Folded::Value(a)),
            (And, 0..=0xff) if self.graph[a].op == Op::Unary(UnaryOp::ExtendI8) => self.refold(op, ty, a, b),
            (And, 0..=0xffff) if self.graph[a].op == Op::Unary(UnaryOp::ExtendI16) => self.refold(op, ty, a, b),
            (Add | And | Or | Xor, _) if self.graph[a].op == Op::Binary(op) => {
                let combined = evaluate(op, width, self.graph.bits(self.graph[a].args[1])?, right)?;
                let args = [self.graph[a].args[0], self.graph.constant(ty, combined)];
                Some(self.fold(Op::Binary(op), ty, &args))
            }
            _ => None,
        }
    }

    /// The same operation on the operand of `unary`.
    fn refold(&mut self, op: BinaryOp, ty: Type, unary: Value, b: Value) -> Option<Folded> {
        Some(self.fold(Op::Binary(op), ty, &[self.graph.resolve(self.graph[unary].args[0]), b]))
    }

    fn is_within(&self, value: Value, limit: i64) -> bool {
        let (min, max) = self.range(value);
        min >= 0 && max <= limit
    }

    fn fold_float_binary(&mut self, op: BinaryOp, ty: Type, a: Value, b: Value) -> Option<Folded> {
        let right = self.float(b)?;
        let Some(left) = self.float(a) else {
            let is_power_of_two = right.to_bits() << 12 == 0 && (1e-30..1e30).contains(&right.abs());
            return (op == BinaryOp::Div && is_power_of_two)
                .then(|| Folded::Node(Op::Binary(BinaryOp::Mul), smallvec![a, self.float_constant(ty, 1.0 / right)]));
        };
        let result = match op {
            BinaryOp::Add => left + right,
            BinaryOp::Sub => left - right,
            BinaryOp::Mul => left * right,
            BinaryOp::Div => left / right,
            _ => return None,
        };
        (!result.is_nan()).then(|| Folded::Value(self.float_constant(ty, result)))
    }

    /// The simplest form of the test, or else its outcome.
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
        let (left, right) = (self.range(a), self.range(b));
        let is_ordered = matches!(cond, Lt | Le | Gt | Ge) || matches!(cond, ULt | ULe | UGt | UGe) && left.0 >= 0;
        if is_ordered && (right.0 >= 0 || matches!(cond, Lt | Le | Gt | Ge)) {
            let at_extremes = [holds(cond, left.0, right.1, false), holds(cond, left.1, right.0, false)];
            if at_extremes[0] == at_extremes[1] {
                return Err(at_extremes[0]);
            }
        }
        if matches!(cond, Eq | Ne) && (left.1 < right.0 || left.0 > right.1) {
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
            (Op::Binary(BinaryOp::Xor), Lt | Ge, 0) if self.range(self.graph[a].args[1]).0 >= 0 => {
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
                _ if self.types[a].non_null => differ,
                (Op::High(HighOp::MakeValue(_) | HighOp::Cast(_)) | Op::Unary(UnaryOp::Bitcast), Some(inner)) => {
                    let test = self.test(cond, inner, 0);
                    self.fold_test(test)
                }
                _ => Ok(test),
            };
        }
        let (left, right) = (self.types[a], self.types[b]);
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
                Some(other) => Ok(self.test(cond, class, other.0.into())),
                None => differ,
            },
            _ => Ok(test),
        }
    }

    /// Whether other classes, those of special arrays, share the mirror of this one.
    fn has_variants(&self, class: LowAddress) -> bool {
        self.class(class).component.is_some_and(|component| self.class(component).value_fields.is_some())
    }

    /// Whether the class that a node gives is known to share its mirror with no other.
    fn has_own_mirror(&self, class: Value) -> bool {
        let object = self.graph[class].args.first().filter(|_| self.graph[class].op == Op::LoadClass);
        let ty = object.map_or(RefType::default(), |&object| RefType { exact: false, ..self.types[object] });
        !self.may_be_special_array(ty)
    }

    /// Moves a constant index into the offset, or a constant that is added to what is an index by itself.
    fn fold_index(&mut self, access: Access, args: &[Value]) -> Option<(Access, Values)> {
        let (term, index) = match (self.graph[args[1]].op, &self.graph[args[1]].args[..]) {
            (Op::Const(0), _) if access.scale == 1 && self.ty(args[1]) == Type::I64 => return None,
            (Op::Const(index), _) => (None, index),
            (Op::Binary(BinaryOp::Add), &[term, more]) if self.ty(term) == Type::I32 && self.range(term).0 >= 0 => {
                (Some(term), self.graph.bits(more)?)
            }
            _ => return None,
        };
        let offset = index.checked_mul(access.scale.into())?.checked_add(access.offset.into())?.try_into().ok()?;
        let mut args: Values = args.into();
        args[1] = term.unwrap_or(self.long(0));
        Some((Access { offset, scale: if term.is_some() { access.scale } else { 1 }, ..access }, args))
    }

    fn fold_load(&mut self, access: Access, args: &[Value]) -> Option<Value> {
        let base = args[0];
        match (access.alias, self.graph[base].op) {
            (Alias::Length, Op::AllocateArray(_)) => Some(self.graph[base].args[1]),
            (Alias::Length, Op::Object(array)) => {
                self.class(self.env.class_of(array)).element?;
                self.env.read(array, access.offset as u32, BasicType::Int).map(|n| self.constant(Type::I32, n))
            }
            // Only code that a failing cast keeps from running reads a value as an identity object.
            (alias, Op::High(HighOp::MakeValue(_))) if alias != Alias::Immutable && !access.pinned => {
                Some(self.zero(Type::of(access.storage)))
            }
            (Alias::Immutable, Op::Object(_) | Op::High(HighOp::MakeValue(_))) => {
                let class = self.value_class(self.types[base])?;
                let info = self.class(class);
                let index =
                    info.value_fields.as_ref()?.iter().position(|field| field.offset as i32 == access.offset)?;
                self.known_value_field(base, class, index).filter(|&field| self.ty(field) == Type::of(access.storage))
            }
            _ => None,
        }
    }

    fn known_value_field(&mut self, value: Value, class: LowAddress, index: usize) -> Option<Value> {
        match self.graph[value].op {
            Op::High(HighOp::MakeValue(made)) if made == class => Some(self.graph[value].args[1 + index]),
            Op::Object(root) if self.types[value].class == Some(class) => {
                let field = self.value_fields(class)[index];
                self.env.read(root, field.offset, field.ty).map(|read| self.constant(Type::of_basic(field.ty), read))
            }
            _ => None,
        }
    }

    fn fold_high(&mut self, op: HighOp, ty: Type, args: &[Value]) -> Option<Folded> {
        let value = match op {
            HighOp::Compare3 { .. } if !self.ty(args[0]).is_float() => {
                let order = self.graph.bits(args[0])?.cmp(&self.graph.bits(args[1])?);
                self.int(order as i32)
            }
            HighOp::IsSubclass(class) => match self.class_at(args[0]) {
                Some(known) => self.int(self.env.is_subtype(known, class).into()),
                None if self.class(class).is_final => {
                    return Some(Folded::Node(Op::Compare(Cond::Eq), smallvec![args[0], self.graph.address(class)]));
                }
                None => return None,
            },
            HighOp::Mirror => self.object(self.env.mirror(self.class_at(args[0])?)),
            HighOp::IsSpecialArray if !self.may_be_special_array(self.types[args[0]]) => self.int(0),
            HighOp::IsSpecialArray if self.types[args[0]].exact => self.int(1),
            HighOp::SameValue => {
                let may_be_value = |&arg: &Value| !self.is_null(arg) && self.may_be_value(self.types[arg]);
                let by_address = args[0] == args[1] || !args.iter().all(may_be_value);
                return by_address.then(|| self.fold(Op::Compare(Cond::Eq), ty, args));
            }
            HighOp::Cast(class) if self.is_null(args[0]) || self.types[args[0]].class == Some(class) => args[0],
            HighOp::Cast(_) if self.types[args[0]].exact => self.graph.null(),
            HighOp::ValueWord | HighOp::ValueField { .. } if self.is_null(args[0]) => self.zero(ty),
            HighOp::ValueField { class, index } => self.known_value_field(args[0], class, index.into())?,
            _ => return None,
        };
        Some(Folded::Value(value))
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

/// An integer operation on `width` bits. The result may have garbage above them.
pub(crate) fn evaluate(op: BinaryOp, width: i64, a: i64, b: i64) -> Option<i64> {
    let unsigned = |value: i64| (value as u64) << (64 - width) >> (64 - width);
    let count = (b & (width - 1)) as u32;
    Some(match op {
        _ if op.is_division() && b == 0 => return None,
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::Div => a.wrapping_div(b),
        BinaryOp::Rem => a.wrapping_rem(b),
        BinaryOp::UDiv => (unsigned(a) / unsigned(b)) as i64,
        BinaryOp::URem => (unsigned(a) % unsigned(b)) as i64,
        BinaryOp::MulHigh => ((i128::from(a) * i128::from(b)) >> 64) as i64,
        BinaryOp::UMulHigh => ((u128::from(a as u64) * u128::from(b as u64)) >> 64) as i64,
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::Shl => a << count,
        BinaryOp::Shr => a >> count,
        BinaryOp::UShr => (unsigned(a) >> count) as i64,
        BinaryOp::RotateLeft if width == 32 => (a as i32).rotate_left(count).into(),
        BinaryOp::RotateLeft => a.rotate_left(count),
        BinaryOp::Min | BinaryOp::Max => return None,
    })
}
