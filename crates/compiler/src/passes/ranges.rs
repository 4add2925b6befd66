//! The least and the greatest that an integer can be, from the same of its operands.

use crate::ir::cfg::Cfg;
use crate::ir::{BinaryOp, Block, Cond, Graph, Node, Op, Type, UnaryOp, Value};

use super::argument;

pub type Range = (i64, i64);

/// `None` if nothing is known, as when the result may wrap.
pub fn of_node(graph: &Graph, node: &Node, range_of: impl Fn(Value) -> Range) -> Option<Range> {
    let operand = |index: usize| {
        let (least, greatest) = range_of(node.args[index]);
        (i128::from(least), i128::from(greatest))
    };
    let constant = || graph.bits(node.args[1]).map(i128::from);
    let (least, greatest) = match node.op {
        _ if !node.ty.is_integer() => return None,
        Op::Unary(UnaryOp::Convert) if graph[node.args[0]].ty.is_integer() => operand(0),
        Op::Unary(UnaryOp::Neg) => (-operand(0).1, -operand(0).0),
        Op::Select(_) => (operand(2).0.min(operand(3).0), operand(2).1.max(operand(3).1)),
        Op::Binary(op) => match (op, operand(0), operand(1)) {
            (BinaryOp::Add, a, b) => (a.0 + b.0, a.1 + b.1),
            (BinaryOp::Sub, a, b) => (a.0 - b.1, a.1 - b.0),
            (BinaryOp::Mul, a, b) => {
                let corners = [a.0 * b.0, a.0 * b.1, a.1 * b.0, a.1 * b.1];
                (corners.into_iter().min()?, corners.into_iter().max()?)
            }
            (BinaryOp::Shl | BinaryOp::Shr, a, _) => {
                let count = constant().filter(|count| (0..i128::from(width(node.ty))).contains(count))?;
                if op == BinaryOp::Shl { (a.0 << count, a.1 << count) } else { (a.0 >> count, a.1 >> count) }
            }
            (BinaryOp::Div, a, _) => constant().filter(|&divisor| divisor > 0).map(|by| (a.0 / by, a.1 / by))?,
            (BinaryOp::Rem, a, b @ (0.., 1..)) => (a.0.clamp(1 - b.1, 0), a.1.clamp(0, b.1 - 1)),
            (BinaryOp::And, (0.., greatest), _) | (BinaryOp::And, _, (0.., greatest)) => (0, greatest),
            _ => return None,
        },
        _ => return None,
    };
    let limit = 1 << (width(node.ty) - 1);
    (least <= greatest && least >= -limit && greatest < limit).then_some((least as i64, greatest as i64))
}

fn width(ty: Type) -> u32 {
    if ty == Type::I32 { i32::BITS } else { i64::BITS }
}

/// The parameter that a loop's header tests, and what it starts with, if it goes up by one only while it is below
/// something. It never wraps then, so it is never less than its start.
pub fn rising_counter(graph: &Graph, cfg: &Cfg, header: Block) -> Option<(Value, Value)> {
    let branch = &graph[graph.terminator(header)];
    let (operand, side) = match branch.op {
        Op::Branch(Cond::Lt) => (0, 0),
        Op::Branch(Cond::Ge) => (0, 1),
        Op::Branch(Cond::Gt) => (1, 0),
        Op::Branch(Cond::Le) => (1, 1),
        _ => return None,
    };
    let (counter, inside) = (graph.resolve(branch.args[operand]), graph[header].successors[side]);
    let index = graph[header].params.iter().position(|&param| param == counter && graph[param].ty.is_integer())?;
    let steps = |from: Block| {
        let next = &graph[argument(graph, from, index)];
        cfg.dominates(inside, from)
            && next.op == Op::Binary(BinaryOp::Add)
            && (graph.resolve(next.args[0]), graph.bits(next.args[1])) == (counter, Some(1))
    };
    let is_live = |from: &Block| graph[*from].successors.contains(&header);
    let mut others = cfg.predecessors[header].iter().copied().filter(is_live).filter(|&from| !steps(from));
    let entry = others.next().filter(|&from| others.next().is_none() && cfg.position(from) < cfg.position(header))?;
    Some((counter, argument(graph, entry, index)))
}
