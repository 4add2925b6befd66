//! Merges the stores of a number's bytes into one store, and the loads that are put together to a number into one load.
//! Either byte order will do. The target is little-endian, and allows unaligned accesses.
//!
//! Wider elements are left alone: an unaligned access might tear them.

use rustc_hash::FxHashMap;

use super::memory::clobbered;
use super::smearing::split_offset;
use crate::ir::cfg::Cfg;
use crate::ir::{Access, Alias, BinaryOp, Block, Graph, HighOp, Op, Storage, Type, UnaryOp, Value};
use crate::unit::Unit;

/// An access of one byte.
#[derive(Clone, Copy, PartialEq)]
struct Byte {
    node: Value,
    access: Access,
    /// The base, and what varies in the index.
    row: (Value, Option<Value>),
    offset: i64,
}

impl Byte {
    fn of(graph: &Graph, node: Value) -> Option<Byte> {
        let (Op::Load(access) | Op::Store(access)) = graph[node].op else { return None };
        let is_byte = matches!(access.storage, Storage::I8 | Storage::U8) && access.scale == 1;
        let (term, offset) =
            (is_byte && matches!(access.alias, Alias::Element(_))).then(|| split_offset(graph, graph[node].args[1]))?;
        Some(Byte { node, access, row: (graph[node].args[0], term), offset: offset + i64::from(access.offset) })
    }

    /// It is pinned, so that no pass takes it for an aligned element.
    fn widened(self, storage: Storage) -> Access {
        Access { storage, pinned: true, ..self.access }
    }
}

/// Whether the numbers go up by one, or else down.
fn ascends(numbers: impl Iterator<Item = i64> + Clone) -> Option<bool> {
    let steps_by = |step| numbers.clone().zip(numbers.clone().skip(1)).all(|(a, b)| b == a + step);
    [1, -1].into_iter().find(|&step| steps_by(step)).map(|step| step > 0)
}

fn size_of(ty: Type) -> usize {
    if ty == Type::I64 { 8 } else { 4 }
}

/// The low `count` bytes in reverse order.
fn reversed(unit: &mut Unit, value: Value, count: usize) -> Value {
    let swapped = unit.unary(UnaryOp::ByteSwap, unit.ty(value), value);
    unit.binary_with(BinaryOp::UShr, swapped, 8 * (size_of(unit.ty(value)) - count) as i64)
}

/// Says whether it has merged any.
pub fn merge_bytes(unit: &mut Unit) -> bool {
    let mut changed = false;
    for block in Cfg::new(&unit.graph).order {
        if unit.graph[block].nodes.iter().filter(|&&node| Byte::of(&unit.graph, node).is_some()).count() > 1 {
            changed |= merge_stores(unit, block) | merge_loads(unit, block);
        }
    }
    unit.graph.apply_replacements();
    changed
}

/// The number of which the lowest byte of `value` is a byte, and which one.
fn source_of(graph: &Graph, value: Value) -> (Value, i64) {
    let node = &graph[value];
    match (node.op, node.args.get(1).and_then(|&arg| graph.bits(arg))) {
        (Op::Unary(UnaryOp::ExtendI8), _) | (Op::Binary(BinaryOp::And), Some(0xff)) => source_of(graph, node.args[0]),
        (Op::Unary(UnaryOp::Convert), _) if node.ty == Type::I32 && graph[node.args[0]].ty == Type::I64 => {
            source_of(graph, node.args[0])
        }
        (Op::Binary(BinaryOp::Shr | BinaryOp::UShr), Some(bits))
            if bits % 8 == 0 && (0..size_of(node.ty) as i64).contains(&(bits / 8)) =>
        {
            (node.args[0], bits / 8)
        }
        _ => (value, 0),
    }
}

/// The runs of stores to different bytes of one row, between which nothing can see that memory. Each is sorted by offset.
fn runs_of_stores(graph: &Graph, block: Block) -> Vec<Vec<Byte>> {
    let mut runs = vec![Vec::<Byte>::new()];
    for &node in &graph[block].nodes {
        let (op, run) = (graph[node].op, runs.len() - 1);
        let store = Byte::of(graph, node).filter(|_| matches!(op, Op::Store(_)));
        let goes_on = match (op, store) {
            (_, Some(store)) => runs[run].iter().all(|other| other.row == store.row && other.offset != store.offset),
            (Op::Load(access) | Op::Store(access), _) => {
                matches!(access.alias, Alias::Field(_) | Alias::Length | Alias::Immutable)
            }
            _ => op.is_pure() || op == Op::High(HighOp::Checkpoint),
        };
        if !goes_on && !runs[run].is_empty() {
            runs.push(Vec::new());
        }
        runs.last_mut().into_iter().for_each(|run| run.extend(store));
    }
    runs.iter_mut().for_each(|run| run.sort_by_key(|store| store.offset));
    runs
}

/// What some stores of adjacent bytes write together.
#[derive(Clone, Copy)]
enum Contents {
    Constant(i64),
    Part { source: Value, first_byte: i64, is_reversed: bool },
}

fn contents_of(graph: &Graph, stores: &[Byte]) -> Option<Contents> {
    ascends(stores.iter().map(|store| store.offset))?;
    let values = stores.iter().map(|store| graph[store.node].args[2]);
    if let Some(bits) = values.clone().rev().try_fold(0, |all, value| Some(all << 8 | graph.bits(value)? & 0xff)) {
        return Some(Contents::Constant(bits));
    }
    let parts = values.map(|value| source_of(graph, value));
    let (source, first_byte) = parts.clone().min_by_key(|part| part.1)?;
    let is_reversed =
        !ascends(parts.clone().map(|part| part.1)).filter(|_| parts.clone().all(|part| part.0 == source))?;
    Some(Contents::Part { source, first_byte, is_reversed })
}

fn merge_stores(unit: &mut Unit, block: Block) -> bool {
    let (mut groups, mut group_of) = (Vec::new(), FxHashMap::default());
    for run in runs_of_stores(&unit.graph, block) {
        let mut rest = &run[..];
        while let Some(&lowest) = rest.first() {
            let found =
                [8, 4, 2].into_iter().find_map(|count| Some((count, contents_of(&unit.graph, rest.get(..count)?)?)));
            if let Some((count, contents)) = found {
                group_of.extend(rest[..count].iter().map(|store| (store.node, groups.len())));
                groups.push((lowest, count, contents, 0));
            }
            rest = &rest[found.map_or(1, |found| found.0)..];
        }
    }
    unit.rebuild(block, |unit, node| {
        let Some((lowest, count, contents, seen)) = group_of.get(&node).map(|&group| &mut groups[group]) else {
            return true;
        };
        *seen += 1;
        if seen == count {
            let storage = [Storage::I16, Storage::I32, Storage::I64][count.ilog2() as usize - 1];
            let value = match *contents {
                Contents::Constant(bits) => {
                    unit.graph.constant(Type::of(storage), if *count == 2 { (bits as i16).into() } else { bits })
                }
                Contents::Part { source, first_byte, is_reversed } => {
                    let part = unit.binary_with(BinaryOp::UShr, source, 8 * first_byte);
                    let part = if unit.ty(part) == Type::of(storage) {
                        part
                    } else {
                        unit.unary(UnaryOp::Convert, Type::I32, part)
                    };
                    if is_reversed { reversed(unit, part, *count) } else { part }
                }
            };
            let args = [unit.graph[lowest.node].args[0], unit.graph[lowest.node].args[1], value];
            unit.effect(Op::Store(lowest.widened(storage)), Type::Void, &args, None);
        }
        false
    });
    !groups.is_empty()
}

/// Where one byte of a number comes from.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Zero,
    Loaded(Byte),
    Unknown,
}

/// From the lowest byte. Those beyond an `int` are zero.
type Origins = [Origin; 8];

fn origins_of(graph: &Graph, node: Value, known: &FxHashMap<Value, Origins>) -> Option<Origins> {
    use Origin::*;
    let data = &graph[node];
    let operand = |index: usize| known.get(data.args.get(index)?).copied();
    let constant = data.args.get(1).and_then(|&arg| graph.bits(arg));
    let each = |origin: &dyn Fn(usize) -> Origin| {
        Some(std::array::from_fn(|byte| if byte < size_of(data.ty) { origin(byte) } else { Zero }))
    };
    match (data.op, Byte::of(graph, node)) {
        _ if !data.ty.is_integer() => None,
        (Op::Load(access), Some(load)) => each(&|byte| {
            if byte == 0 {
                Loaded(load)
            } else if access.storage == Storage::U8 {
                Zero
            } else {
                Unknown
            }
        }),
        (Op::Unary(UnaryOp::Convert), _) => operand(0).and_then(|a| {
            each(&|byte| {
                if byte < 4 {
                    a[byte]
                } else if a[3] == Zero {
                    Zero
                } else {
                    Unknown
                }
            })
        }),
        (Op::Binary(BinaryOp::And), _) => operand(0).zip(constant).and_then(|(a, mask)| {
            each(&|byte| match mask.to_le_bytes()[byte] {
                0 => Zero,
                0xff => a[byte],
                _ => Unknown,
            })
        }),
        (Op::Binary(BinaryOp::Shl), _) => {
            let (a, bits) = (
                operand(0)?,
                constant.filter(|bits| bits % 8 == 0 && (0..8 * size_of(data.ty) as i64).contains(bits))?,
            );
            each(&|byte| byte.checked_sub(bits as usize / 8).map_or(Zero, |from| a[from]))
        }
        // With a zero on one side of each byte, a sum has no carries.
        (Op::Binary(BinaryOp::Or | BinaryOp::Add | BinaryOp::Xor), _) => {
            let (a, b) = operand(0)
                .zip(operand(1))
                .filter(|(a, b)| a.iter().zip(b).all(|pair| *pair.0 == Zero || *pair.1 == Zero))?;
            each(&|byte| if a[byte] == Zero { b[byte] } else { a[byte] })
        }
        _ => None,
    }
}

/// Each number that is made of 2, 4 or 8 adjacent bytes is loaded whole. The shorter loads on the way to it end up unused.
fn merge_loads(unit: &mut Unit, block: Block) -> bool {
    let (mut known, mut merged) = (FxHashMap::default(), Vec::new());
    unit.rebuild(block, |unit, node| {
        if clobbered(unit.graph[node].op).is_some_and(|alias| !matches!(alias, Alias::Field(_))) {
            known.clear();
        }
        let Some(origins) = origins_of(&unit.graph, node, &known) else { return true };
        known.insert(node, origins);
        let loads: Vec<Byte> = origins
            .iter()
            .map_while(|origin| if let Origin::Loaded(load) = origin { Some(*load) } else { None })
            .collect();
        if [2, 4, 8].contains(&loads.len())
            && matches!(unit.graph[node].op, Op::Binary(BinaryOp::Or | BinaryOp::Add | BinaryOp::Xor))
            && origins[loads.len()..].iter().all(|&origin| origin == Origin::Zero)
            && loads.iter().all(|load| load.row == loads[0].row)
            && let Some(is_in_order) = ascends(loads.iter().map(|load| load.offset))
        {
            let lowest = loads[if is_in_order { 0 } else { loads.len() - 1 }];
            let storage = [Storage::U16, Storage::I32, Storage::I64][loads.len().ilog2() as usize - 1];
            let whole = unit.effect(
                Op::Load(lowest.widened(storage)),
                Type::of(storage),
                &unit.graph[lowest.node].args.clone(),
                None,
            );
            let whole = if is_in_order { whole } else { reversed(unit, whole, loads.len()) };
            merged.push((
                node,
                if unit.ty(whole) == unit.ty(node) { whole } else { unit.unary(UnaryOp::ZeroExtend, Type::I64, whole) },
            ));
        }
        true
    });
    merged.iter().for_each(|&(node, whole)| unit.graph.replace(node, whole));
    !merged.is_empty()
}
