//! Peephole patterns that instruction selection uses on every CPU.

use super::{Operands, width_of};
use crate::backend::program::Operand;
use crate::ir::{Access, Alias, BinaryOp, Op, Storage, Type, UnaryOp, Value};

impl Operands<'_> {
    /// Selects an unsigned load or extension in place of a signed one whose extension is masked off.
    pub fn low_bits(&mut self, value: Value, mask: Value) -> bool {
        let (graph, mask) = (self.graph, self.graph.bits(mask));
        if mask == Some(u32::MAX.into()) {
            let widened = graph[value]
                .args
                .first()
                .copied()
                .filter(|&narrow| graph[value].op == Op::Unary(UnaryOp::Convert) && graph[narrow].ty == Type::I32);
            self.zero_extend(widened.filter(|_| self.uses.count(value) == 1).unwrap_or(value));
            return true;
        }
        let Some(access) = self.foldable_load(value) else { return false };
        let storage = match (access.storage, mask) {
            (Storage::I8, Some(0xff)) => Storage::U8,
            (Storage::I16, Some(0xffff)) => Storage::U16,
            _ => return false,
        };
        self.inst.op = Op::Load(Access { storage, ..access });
        self.memory(access, value);
        true
    }

    pub fn zero_extend(&mut self, value: Value) {
        self.inst.op = Op::Unary(UnaryOp::ZeroExtend);
        self.needs_zero_extension[value] = true;
        self.register_or_memory(value);
    }

    pub fn is_never_negative(&self, value: Value) -> bool {
        let node = &self.graph[value];
        let right = node.args.get(1).and_then(|&right| self.graph.bits(right));
        match node.op {
            Op::Compare(_) => true,
            Op::Load(access) => matches!(access.storage, Storage::U8 | Storage::U16) || access.alias == Alias::Length,
            Op::Binary(BinaryOp::And) => right.is_some_and(|mask| mask >= 0),
            Op::Binary(BinaryOp::UShr) => right.is_some_and(|count| count % 32 != 0),
            _ => false,
        }
    }

    /// Selects a rotation, if these are the two halves of one.
    pub fn rotation(&mut self, high: Value, low: Value) -> bool {
        let (graph, bits) = (self.graph, i64::from(width_of(self.graph[high].ty).bytes() * 8));
        let shifted = |value: Value, op| match graph[value].args[..] {
            [source, count] if graph[value].op == Op::Binary(op) => Some((source, graph.bits(count)?.rem_euclid(bits))),
            _ => None,
        };
        let Some((left, right)) = shifted(high, BinaryOp::Shl).zip(shifted(low, BinaryOp::UShr)) else { return false };
        if left.0 != right.0 || left.1 + right.1 != bits {
            return false;
        }
        self.inst.op = Op::Binary(BinaryOp::RotateLeft);
        self.register(left.0);
        self.inst.operands.push(Operand::Immediate(left.1 as i32));
        true
    }

    /// Strips the extensions and masks that do not change the bits which `storage` keeps.
    pub fn without_extension(&self, value: Value, storage: Storage) -> Value {
        let (node, stored) = (
            &self.graph[value],
            match storage {
                Storage::I8 | Storage::U8 => 0xff,
                Storage::I16 | Storage::U16 => 0xffff,
                Storage::I32 => 0xffff_ffff,
                _ => return value,
            },
        );
        let kept = match node.op {
            Op::Unary(UnaryOp::ExtendI8) => 0xff,
            Op::Unary(UnaryOp::ExtendI16) => 0xffff,
            Op::Unary(UnaryOp::Convert) if self.graph[node.args[0]].ty == Type::I64 => 0xffff_ffff,
            Op::Binary(BinaryOp::And) => self.graph.bits(node.args[1]).unwrap_or(0),
            _ => 0,
        };
        let is_idle =
            kept & stored == stored && self.uses.count(value) == 1 && !self.graph[node.args[0]].op.is_constant();
        if is_idle { self.without_extension(node.args[0], storage) } else { value }
    }
}
