//! The storage of a method's IR, its side tables, and the primitive edits.
//!
//! Nodes are never freed: one is dead when no block lists it. There are no use lists. A pass records that one value
//! replaces another, and [`Graph::apply_replacements`] then rewrites all uses in one sweep.

use super::{Explanation, FrameState, LayoutId, ObjectLayout, Op, Proofs, Range, RefType, StateId, Type};
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::{Index, IndexMut};
use vmdata::{EntryKind, LowAddress, Shape, Symbol};

/// A node, and the result that it defines.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "v");

pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(u32);
entity_impl!(Block, "b");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CallId(u32);
entity_impl!(CallId, "call");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SwitchId(u32);
entity_impl!(SwitchId, "switch");

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct PositionId(u32);
entity_impl!(PositionId);

/// The bytecode that a node was made for. Only profilers see it, so no pass may depend on it.
#[derive(Clone, Copy)]
pub struct Position {
    /// The frame that inlined the method.
    pub caller: Option<StateId>,
    pub method: LowAddress,
    pub bci: u16,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub ty: Type,
    pub args: Values,
    pub state: Option<StateId>,
    pub position: PackedOption<PositionId>,
}

#[derive(Clone, Default, Debug)]
pub struct BlockData {
    pub params: Vec<Value>,
    /// In order of execution. The last is the terminator.
    pub nodes: Vec<Value>,
    pub successors: SmallVec<[Block; 2]>,
    /// Expected executions for each entry to the method.
    pub frequency: f32,
}

/// How a Java call passes its arguments and gets its results.
#[derive(Clone, Debug)]
pub struct CallInfo {
    /// With `entry`, gives the convention. The call's arguments after the method are that convention's, in order.
    pub shape: Shape,
    pub entry: EntryKind,
    pub result: CallResult,
    /// Whether the call's first argument is an inline cache, in place of the method.
    pub is_cached: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, strum::VariantArray)]
pub enum CallResult {
    /// Nothing, a primitive or a reference, by the node's type.
    Plain,
    /// The node is the result `Word`, and [`Op::Result`] nodes are the shape's result fields.
    Fields,
    /// The node is a `Ref`, but the callee may return the fields of some class. While the result registers are intact
    /// the back end tests the tag and calls `PackResult`: a second safepoint with the call's state and landing pad.
    Pack,
}

#[derive(Clone, Default)]
pub struct Graph {
    pub nodes: PrimaryMap<Value, Node>,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub states: PrimaryMap<StateId, FrameState>,
    pub layouts: PrimaryMap<LayoutId, ObjectLayout>,
    pub calls: PrimaryMap<CallId, CallInfo>,
    /// Each switch's cases in ascending order of key, with the index of the successor. Cases may share one.
    pub switches: PrimaryMap<SwitchId, Vec<(i32, u32)>>,
    /// The order of emission. Empty until the last pass.
    pub order: Vec<Block>,
    pub proofs: Proofs,
    /// What is known of each reference, wherever it is used.
    pub types: SecondaryMap<Value, RefType>,
    /// The ranges of integer block parameters, where they are known.
    pub ranges: FxHashMap<Value, Range>,
    /// The range of each division's dividend, at the place where GVN last saw the division.
    pub dividends: FxHashMap<Value, Range>,
    pub explanation: Explanation,
    pub positions: PrimaryMap<PositionId, Position>,
    /// What new nodes get.
    pub position: PackedOption<PositionId>,
    /// The symbols that constants other than addresses resemble.
    pub lookalikes: Vec<Symbol>,
    constants: FxHashMap<(Op, Type), Value>,
    replacements: SecondaryMap<Value, PackedOption<Value>>,
    has_replacements: bool,
}

impl Graph {
    pub const ENTRY: Block = Block(0);

    /// A graph with an empty entry block.
    pub fn new() -> Graph {
        let mut graph = Graph::default();
        graph.add_block(1.0);
        graph
    }

    pub fn add_block(&mut self, frequency: f32) -> Block {
        self.blocks.push(BlockData { frequency, ..BlockData::default() })
    }

    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let param = self.add_node(Op::Param, ty, &[], None);
        self[block].params.push(param);
        param
    }

    /// Makes a node that is in no block yet.
    pub fn add_node(&mut self, op: Op, ty: Type, args: &[Value], state: Option<StateId>) -> Value {
        self.nodes.push(Node { op, ty, args: args.into(), state, position: self.position })
    }

    /// The nodes that are made from now on are for this bytecode.
    pub fn set_position(&mut self, caller: Option<StateId>, method: LowAddress, bci: u32) {
        self.position = self.positions.push(Position { caller, method, bci: bci as u16 }).into();
    }

    pub fn append(&mut self, block: Block, op: Op, ty: Type, args: &[Value], state: Option<StateId>) -> Value {
        let node = self.add_node(op, ty, args, state);
        self[block].nodes.push(node);
        node
    }

    pub fn terminate(&mut self, block: Block, op: Op, args: &[Value], successors: &[Block]) -> Value {
        self[block].successors = successors.into();
        self.append(block, op, Type::Void, args, None)
    }

    pub fn terminator(&self, block: Block) -> Value {
        *self[block].nodes.last().expect("a finished block has a terminator")
    }

    /// What the jump that ends `from` passes for parameter `index`, after the replacements so far.
    pub fn argument(&self, from: Block, index: usize) -> Value {
        self.resolve(self[self.terminator(from)].args[index])
    }

    /// The one node for this constant. `bits` is cut to the type's width.
    pub fn constant(&mut self, ty: Type, bits: i64) -> Value {
        let bits = match ty {
            Type::I32 => bits as i32 as i64,
            Type::F32 => bits as u32 as i64,
            _ => bits,
        };
        let resembled = Symbol::resembling(bits);
        if resembled < Symbol::LIMIT {
            self.lookalikes.push(resembled);
        }
        self.intern(Op::Const(bits), ty)
    }

    pub fn int(&mut self, value: i32) -> Value {
        self.constant(Type::I32, value.into())
    }

    pub fn long(&mut self, value: i64) -> Value {
        self.constant(Type::I64, value)
    }

    pub fn null(&mut self) -> Value {
        self.constant(Type::Ref, 0)
    }

    /// An address may be a [`Symbol`], so no arithmetic may be done on it.
    pub fn address(&mut self, address: LowAddress) -> Value {
        self.typed_address(Type::I64, address)
    }

    pub fn typed_address(&mut self, ty: Type, address: LowAddress) -> Value {
        self.intern(Op::Const(address.0.into()), ty)
    }

    pub fn object(&mut self, root: LowAddress) -> Value {
        self.intern(Op::Object(root), Type::Ref)
    }

    fn intern(&mut self, op: Op, ty: Type) -> Value {
        let nodes = &mut self.nodes;
        *self
            .constants
            .entry((op, ty))
            .or_insert_with(|| nodes.push(Node { op, ty, args: SmallVec::new(), state: None, position: None.into() }))
    }

    /// The bits of `value` if it is an [`Op::Const`].
    pub fn bits(&self, value: Value) -> Option<i64> {
        match self[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// Makes every use of `old` a use of `new`, once replacements are applied.
    pub fn replace(&mut self, old: Value, new: Value) {
        debug_assert_ne!(old, self.resolve(new));
        self.replacements[old] = new.into();
        self.has_replacements = true;
    }

    /// What stands for `value` after the replacements so far.
    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(next) = self.replacements[value].expand() {
            value = next;
        }
        value
    }

    pub fn resolve_args(&mut self, node: Value) {
        for index in 0..self[node].args.len() {
            self[node].args[index] = self.resolve(self[node].args[index]);
        }
    }

    pub fn apply_replacements(&mut self) {
        if !std::mem::take(&mut self.has_replacements) {
            return;
        }
        for node in self.nodes.keys() {
            self.resolve_args(node);
        }
        let mut states = std::mem::take(&mut self.states);
        for value in states.values_mut().flat_map(FrameState::values_mut) {
            *value = self.resolve(*value);
        }
        self.states = states;
    }
}

macro_rules! index_by {
    ($key:ty, $table:ident, $data:ty) => {
        impl Index<$key> for Graph {
            type Output = $data;

            #[inline]
            fn index(&self, key: $key) -> &$data {
                &self.$table[key]
            }
        }

        impl IndexMut<$key> for Graph {
            #[inline]
            fn index_mut(&mut self, key: $key) -> &mut $data {
                &mut self.$table[key]
            }
        }
    };
}

index_by!(Value, nodes, Node);
index_by!(Block, blocks, BlockData);
index_by!(StateId, states, FrameState);
index_by!(CallId, calls, CallInfo);
