//! Lowering: expands division by constants, and every high-level operation but `Checkpoint`, into nodes that the back
//! end knows.

use super::division::divide_by_constant;
use crate::environment::Class;
use crate::ir::cfg::Cfg;
use crate::ir::{Access, Alias, BinaryOp, Cond, HighOp, Op, RefType, Storage, Test, Type, UnaryOp, Value, Values};
use crate::unit::Unit;
use layout::MarkWord;
use std::mem::offset_of;
use vmdata::ClassHead;

pub fn lower(unit: &mut Unit) -> bool {
    let mut changed = false;
    for block in Cfg::new(&unit.graph).order {
        let mut unpacked = Vec::new();
        unit.rebuild(block, |unit, node| {
            let lowered = match (unit.graph[node].op, unit.graph[node].args.clone()) {
                (Op::High(op), args) => lower_high(unit, node, op, &args, &mut unpacked),
                (Op::Binary(op @ (BinaryOp::Div | BinaryOp::Rem)), args) if unit.ty(node).is_integer() => {
                    // No pass before this one moves a node out from under the tests that gave the range.
                    let range = unit.graph.dividends.get(&node).copied().unwrap_or(unit.graph.range(args[0]));
                    divide_by_constant(unit, op, (args[0], range), args[1])
                }
                _ => None,
            };
            changed |= lowered.is_some();
            lowered.map(|lowered| unit.graph.replace(node, lowered)).is_none()
        });
    }
    unit.graph.apply_replacements();
    changed
}

/// The values whose fields the current block has loaded.
type Unpacked = Vec<((Value, Class), Values)>;

fn lower_high(unit: &mut Unit, node: Value, op: HighOp, args: &[Value], unpacked: &mut Unpacked) -> Option<Value> {
    Some(match op {
        HighOp::Checkpoint => return None,
        HighOp::Cast(_) => args[0],
        HighOp::Seal(_) => {
            unit.freeze();
            args[0]
        }
        HighOp::ValueWord => unit.unary(UnaryOp::Bitcast, Type::Word, args[0]),
        HighOp::ValueField { class, index } => {
            let position = unpacked.iter().position(|entry| entry.0 == (args[0], class)).unwrap_or_else(|| {
                unpacked.push(((args[0], class), unpack(unit, class, args[0])));
                unpacked.len() - 1
            });
            unpacked[position].1[usize::from(index)]
        }
        HighOp::Compare3 { unordered } => {
            let conds = match (unit.ty(args[0]).is_float(), unordered > 0) {
                (false, _) => [Cond::Gt, Cond::Lt],
                (true, true) => [Cond::UGt, Cond::Lt],
                (true, false) => [Cond::Gt, Cond::ULt],
            };
            let [greater, less] = conds.map(|cond| unit.compare(Test::new(cond, args[0], args[1])));
            unit.binary(BinaryOp::Sub, greater, less)
        }
        HighOp::IsSubclass(class) => {
            let (info, wanted) = (unit.cache.class(class), unit.graph.address(class));
            match info.display_offset {
                Some(offset) => {
                    let ancestor = unit.load_immutable(args[0], Storage::U32, offset as usize);
                    unit.compare(Test::new(Cond::Eq, ancestor, wanted))
                }
                None => unit.effect(Op::IsSubtype { selector: info.selector }, Type::I32, &[args[0], wanted], None),
            }
        }
        HighOp::IsSpecialArray => {
            // The other bits of the byte may change.
            let low_bits = unit.load(args[0], Access::LOW_BYTE_OF_MARK, RefType::default());
            unit.binary_with(BinaryOp::And, low_bits, MarkWord::SPECIAL_ARRAY_BIT as i64)
        }
        HighOp::Mirror => {
            let root = unit.load_immutable(args[0], Storage::U32, offset_of!(ClassHead, mirror));
            unit.load(root, Access::new(Storage::Root, 0, Alias::Immutable), unit.graph.types[node])
        }
        HighOp::SameValue
        | HighOp::MakeValue(_)
        | HighOp::Removed
        | HighOp::VectorPart { .. }
        | HighOp::Box(_)
        | HighOp::Unbox(_)
        | HighOp::Snapshot(_)
        | HighOp::VirtualValue(_) => {
            unreachable!("{op:?} is in no block after the passes for boxes and values")
        }
    })
}

/// Loads all fields behind one null test. Those that nothing uses are removed later.
fn unpack(unit: &mut Unit, class: Class, value: Value) -> Values {
    let (fields, is_present) = (unit.cache.value_fields(class), unit.test(Cond::Ne, value, 0));
    unit.choose(
        is_present,
        0.99,
        |unit| fields.iter().map(|field| unit.load_value_field(value, field)).collect(),
        |unit| fields.iter().map(|field| unit.zero(Type::of_basic(field.ty))).collect(),
    )
}
