//! Comparing short strings in line.

use classfile::BasicType;

use super::{Call, Outcome, Parser};
use crate::environment::MethodInfo;
use crate::ir::{Access, BinaryOp, Cond, Op, Storage, Test, Type, Value};

const WORD: i64 = 8;
/// How many words after the first are compared without a call.
const MORE_WORDS: i64 = 3;

impl Parser<'_, '_> {
    /// Compares whole words, from the one that has the length. An array's padding is zero.
    pub(super) fn equal_bytes(&mut self, call: Call, info: &MethodInfo) -> Outcome {
        let (&[left, right], Some(stub)) = (call.args, info.intrinsic_stub) else { return Ok(None) };
        if self.countdown.is_some() || !self.may_guard() {
            return Ok(None);
        }
        self.require_non_null(left)?;
        self.require_non_null(right)?;
        self.allow_escape(call.args);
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
            parser.choose(is_short, 0.9, in_line, |parser| Ok(parser.call_leaf(stub.address, Type::I32, call.args)))
        };
        self.choose(Test::new(Cond::Eq, a, b), 0.5, compare_rest, |parser| Ok(parser.unit.int(0))).map(Some)
    }
}
