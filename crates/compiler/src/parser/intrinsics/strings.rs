//! Comparing short strings in line.

use classfile::BasicType;

use super::{Call, Outcome, Parser, Step};
use crate::environment::MethodInfo;
use crate::ir::{Access, BinaryOp, Cond, Op, Storage, Test, Type, UnaryOp, Value};
use vmdata::LowAddress;

const WORD: i64 = 8;
/// How many words after the first are compared without a call.
const MORE_WORDS: i64 = 3;

impl Parser<'_, '_> {
    /// The arguments, which are not null from here on, and the stub for the cases that are not handled in line.
    fn two_arrays(&mut self, call: Call, info: &MethodInfo) -> Step<Option<([Value; 2], LowAddress)>> {
        let (&[left, right], Some(stub)) = (call.args, info.intrinsic_stub) else { return Ok(None) };
        if self.countdown.is_some() || !self.may_guard() {
            return Ok(None);
        }
        self.require_non_null(left)?;
        self.require_non_null(right)?;
        self.allow_escape(call.args);
        Ok(Some(([left, right], stub.address)))
    }

    /// Decides in line if the strings differ within four characters. Any array that is not empty has room for those.
    pub(super) fn compare_bytes(&mut self, call: Call, info: &MethodInfo) -> Outcome {
        let Some((arrays, stub)) = self.two_arrays(call, info)? else { return Ok(None) };
        let [one, other] = arrays.map(|array| self.unit.array_length(array));
        let (common, start) = (self.unit.combine(BinaryOp::Min, one, other), self.unit.long(0));
        let access = Access { storage: Storage::I32, pinned: true, ..self.element_access(BasicType::Byte) };
        let is_some = self.unit.test(Cond::Ne, common, 0);
        let compare_starts = |parser: &mut Self| {
            let unit = &mut *parser.unit;
            let words = arrays.map(|array| unit.emit(Op::Load(access), Type::I32, &[array, start]));
            let difference = unit.binary(BinaryOp::Xor, words[0], words[1]);
            let bit = unit.unary(UnaryOp::TrailingZeros, Type::I32, difference);
            let (index, four) = (unit.binary_with(BinaryOp::UShr, bit, 3), unit.int(4));
            let known = unit.combine(BinaryOp::Min, common, four);
            let in_line = |parser: &mut Self| {
                let access = Access { storage: Storage::U8, ..access };
                let [a, b] = arrays.map(|array| parser.unit.emit(Op::Load(access), Type::I32, &[array, index]));
                Ok(parser.unit.binary(BinaryOp::Sub, a, b))
            };
            parser.choose(Test::new(Cond::Lt, index, known), 0.6, in_line, |parser| {
                Ok(parser.call_leaf(stub, Type::I32, call.args))
            })
        };
        self.choose(is_some, 0.99, compare_starts, |parser| Ok(parser.unit.binary(BinaryOp::Sub, one, other))).map(Some)
    }

    /// Compares whole words, from the one that has the length. An array's padding is zero.
    pub(super) fn equal_bytes(&mut self, call: Call, info: &MethodInfo) -> Outcome {
        let Some(([left, right], stub)) = self.two_arrays(call, info)? else { return Ok(None) };
        let (model, bytes) = (self.unit.settings.model, self.element_access(BasicType::Byte));
        let first = i64::from(model.array_length_offset()) & -WORD;
        let access = Access { storage: Storage::I64, offset: 0, pinned: true, ..bytes };
        let words = |parser: &mut Self, at: Value| {
            [left, right].map(|array| parser.unit.emit(Op::Load(access), Type::I64, &[array, at]))
        };
        let at = self.unit.long(first);
        let [a, b] = words(self, at);
        let compare_rest = |parser: &mut Self| {
            let length = parser.unit.array_length(left);
            let last = parser.unit.binary_with(BinaryOp::Add, length, i64::from(bytes.offset) - 1);
            let last = parser.unit.binary_with(BinaryOp::And, last, -WORD);
            let is_short = parser.unit.test(Cond::ULe, last, first + MORE_WORDS * WORD);
            let in_line = |parser: &mut Self| {
                let mut differences = parser.unit.long(0);
                for index in 1..=MORE_WORDS {
                    let at = parser.unit.int((first + index * WORD) as i32);
                    let at = if index == MORE_WORDS { last } else { parser.unit.combine(BinaryOp::Min, last, at) };
                    let [a, b] = words(parser, at);
                    let difference = parser.unit.binary(BinaryOp::Xor, a, b);
                    differences = parser.unit.binary(BinaryOp::Or, differences, difference);
                }
                let are_equal = parser.unit.test(Cond::Eq, differences, 0);
                Ok(parser.unit.compare(are_equal))
            };
            parser.choose(is_short, 0.9, in_line, |parser| Ok(parser.call_leaf(stub, Type::I32, call.args)))
        };
        self.choose(Test::new(Cond::Eq, a, b), 0.5, compare_rest, |parser| Ok(parser.unit.int(0))).map(Some)
    }
}
