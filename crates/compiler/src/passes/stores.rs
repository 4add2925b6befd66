//! Dead store elimination and store merging, both within one block.

use crate::ir::alias::{Place, Use};
use crate::ir::cfg::Cfg;
use crate::ir::{Access, Alias, Block, Graph, HighOp, Op, Storage, Type, Value};

/// How many later stores are remembered while looking for dead ones.
const WINDOW: usize = 16;

/// Says whether it has removed any. A node that can leave the block, or let other code read memory, keeps earlier
/// stores alive.
pub fn eliminate_dead_stores(graph: &mut Graph) -> bool {
    let mut changed = false;
    for block in Cfg::new(graph).order {
        let mut later: Vec<Place> = Vec::new();
        let mut nodes = std::mem::take(&mut graph[block].nodes);
        for position in (0..nodes.len()).rev() {
            let node = &graph[nodes[position]];
            match node.op {
                Op::Load(access) | Op::Store(access) if !access.alias.is_tracked() => {
                    later.retain(|_| access.alias == Alias::Length);
                }
                Op::Load(access) => later.retain(|store| store.access.alias != access.alias),
                Op::Store(access) if later.contains(&Place::new(access, &node.args)) => {
                    nodes.remove(position);
                    changed = true;
                }
                Op::Store(access) if later.len() < WINDOW => later.push(Place::new(access, &node.args)),
                Op::Store(_) | Op::High(HighOp::Checkpoint) => {}
                op if op.is_pure() && !matches!(op, Op::CallLeaf { .. }) => {}
                _ => later.clear(),
            }
        }
        graph[block].nodes = nodes;
    }
    changed
}

/// Merges the stores of constants into a new object or array, up to the first node that could read them.
pub fn merge_initializing_stores(graph: &mut Graph, block: Block) {
    let nodes = std::mem::take(&mut graph[block].nodes);
    let (mut kept, mut fresh, mut constants) = (Vec::with_capacity(nodes.len()), None, Vec::<Piece>::new());
    for node in nodes {
        let data = &graph[node];
        let usage = fresh.and_then(|object| graph.use_of(object, data));
        let own_store = if let Some(Use::Store(access)) = usage { Some(access) } else { None };
        let is_pending = |access: Access| constants.iter().any(|piece| piece.overlaps(access));
        match own_store.filter(|&access| !is_pending(access)) {
            Some(access) => {
                if let Some(piece) = Piece::of(graph, node, access) {
                    constants.push(piece);
                    continue;
                }
            }
            None if usage.is_none() && data.op.is_pure() && !matches!(data.op, Op::Load(_)) => {}
            None => {
                if let Some(object) = std::mem::replace(&mut fresh, data.op.is_allocation().then_some(node)) {
                    kept.extend(
                        coalesced(std::mem::take(&mut constants)).into_iter().map(|it| it.store(graph, object)),
                    );
                }
            }
        }
        kept.push(node);
    }
    graph[block].nodes = kept;
}

/// Constant bytes at an offset in an object. The target is little-endian.
#[derive(Clone, Copy)]
struct Piece {
    offset: i32,
    bytes: i32,
    bits: u64,
}

impl Piece {
    fn of(graph: &Graph, store: Value, access: Access) -> Option<Piece> {
        let bytes = access.storage.bytes().filter(|&bytes| bytes < 8 && access.storage != Storage::U32)?;
        let bits = graph.bits(graph[store].args[2])? as u64 & ((1 << (8 * bytes)) - 1);
        Some(Piece { offset: access.offset, bytes, bits })
    }

    fn overlaps(self, access: Access) -> bool {
        let reaches = |bytes| self.offset < access.offset + bytes;
        access.offset < self.offset + self.bytes && access.storage.bytes().is_some_and(reaches)
    }

    fn store(self, graph: &mut Graph, object: Value) -> Value {
        let storage = [Storage::I8, Storage::I16, Storage::I32, Storage::I64][self.bytes.ilog2() as usize];
        let unused = 64 - 8 * self.bytes;
        let args = [object, graph.long(0), graph.constant(Type::of(storage), (self.bits as i64) << unused >> unused)];
        graph.add_node(Op::Store(Access::new(storage, self.offset, Alias::Any)), Type::Void, &args, None)
    }
}

/// Merges adjacent pieces of equal size for as long as the result is aligned.
fn coalesced(mut pieces: Vec<Piece>) -> Vec<Piece> {
    pieces.sort_by_key(|piece| piece.offset);
    let mut result: Vec<Piece> = Vec::new();
    for mut high in pieces {
        while let Some(low) = result.pop_if(|low| {
            low.bytes == high.bytes
                && low.bytes < 8
                && low.offset + low.bytes == high.offset
                && low.offset % (2 * low.bytes) == 0
        }) {
            high = Piece { offset: low.offset, bytes: 2 * low.bytes, bits: low.bits | high.bits << (8 * low.bytes) };
        }
        result.push(high);
    }
    result
}
