//! Loads and stores of flat values, cell by cell and under the slot's protocol.
//!
//! A load gives a `MakeValue`, and a store takes one apart, so neither allocates. No safepoint may lie between the
//! cells of a guarded slot, so the references that a store needs are materialized first. `docs/flat-storage.md`
//! describes the protocols.

use super::{Parser, Step, Stop};
use crate::builder::RARE;
use crate::environment::{Class, FieldInfo, FlatInfo, Hints};
use crate::ir::alias::Use;
use crate::ir::{
    Access, Alias, AtomicOp, BinaryOp, Block, Cond, DeoptReason, Fence, HighOp, Node, Op, RefType, Storage, Test, Type,
    UnaryOp, Value, Values, storage_of,
};
use abi::code_metadata::Assumption;
use classfile::BasicType;
use cranelift_entity::EntityRef;
use layout::flat::{MARKER, Protocol};
use smallvec::smallvec;
use std::mem::offset_of;
use vmdata::LowAddress;
use vmdata::sharing::{SHARED, STORES_PER_SAMPLE, STRIPE_COUNT, STRIPE_SHIFT, UNWRITTEN};
use vmdata::{RuntimeCall, ThreadHead};

/// How far back the parser looks for an escape of a new object.
const MAX_FRESH_NODES: usize = 400;

#[derive(Clone, Copy)]
pub(super) enum Position {
    Field(FieldInfo),
    /// An index that has been checked.
    Element(Value),
}

/// A flat slot of an object that is not null.
#[derive(Clone, Copy)]
pub(super) struct FlatSlot {
    pub holder: Value,
    pub position: Position,
    pub flat: FlatInfo,
    /// Whether only a test has shown that the holder has the slot.
    pub may_be_short: bool,
    /// Whether it is an element of an `Object[]`.
    pub is_generic: bool,
}

/// One cell of a slot, or its marker: its position, its type, and the class of a reference. The position is `None` for
/// a marker that lies after the array's elements.
type CellAt = (Option<u32>, BasicType, Option<Class>);

/// The open blocks in which an access has finished, with what it gives.
type Exits = Vec<(Block, Values)>;

/// The factor of a stride that an addressing mode can take.
fn scale_of(stride: u32) -> u32 {
    1 << stride.trailing_zeros().min(3)
}

impl Parser<'_, '_> {
    pub(super) fn slot_of(&self, holder: Value, position: Position, flat: FlatInfo) -> FlatSlot {
        FlatSlot { holder, position, flat, may_be_short: false, is_generic: false }
    }

    /// Speculates that the value is not null, unless `may_be_null`.
    pub(super) fn load_flat(&mut self, slot: FlatSlot, may_be_null: bool) -> Step<Value> {
        let mut parts = match slot.flat.layout.protocol {
            Protocol::Packed => self.load_packed(slot),
            Protocol::Guarded if self.has_not_escaped(slot.holder) => self.load_cells(slot, None),
            Protocol::Guarded if self.expects_sharing() => self.load_perhaps_shared(slot)?,
            Protocol::Guarded => self.require_ownership(slot).map(|()| self.load_cells(slot, None))?,
            Protocol::Plain => self.load_cells(slot, None),
        };
        let is_present = self.unit.test(Cond::Ne, parts[0], 0);
        let non_null = !may_be_null && !self.has_failed(DeoptReason::TypeProfile);
        if non_null {
            self.guard(is_present, DeoptReason::TypeProfile)?;
            parts[0] = self.unit.int(1);
        }
        // A marker is 0 or 1, and so is the word of a value that is null or has no heap copy.
        parts[0] = self.unit.unary(UnaryOp::ZeroExtend, Type::Word, parts[0]);
        let class = slot.flat.class;
        let ty =
            RefType { non_null: non_null || self.unit.graph.bits(parts[0]) == Some(1), ..RefType::instance(class) };
        Ok(self.unit.emit_typed(Op::High(HighOp::MakeValue(class)), Type::Ref, &parts, ty))
    }

    /// `value` is null or of the slot's class.
    pub(super) fn store_flat(&mut self, slot: FlatSlot, value: Value) -> Step {
        let parts = self.marker_and_cells(slot.flat.class, value)?;
        match slot.flat.layout.protocol {
            Protocol::Packed => self.store_packed(slot, &parts),
            Protocol::Plain => {
                self.put_on_heap(slot, &parts[..if slot.may_be_short { parts.len() } else { 0 }]);
                self.store_cells(slot, &parts);
            }
            Protocol::Guarded if self.has_not_escaped(slot.holder) => {
                self.put_on_heap(slot, &parts);
                self.store_cells(slot, &parts);
                // No protocol orders these stores, so a fence keeps a thread that later gets the holder from seeing
                // only some.
                self.unit.freeze();
            }
            Protocol::Guarded => {
                self.put_on_heap(slot, &parts);
                if self.expects_sharing() {
                    return self.store_perhaps_shared(slot, value, &parts);
                }
                self.require_ownership(slot)?;
                self.store_cells(slot, &parts);
            }
        }
        Ok(())
    }

    /// Makes this thread the owner of an object that was just allocated, unless its class is allocated shared.
    pub(super) fn own_new_object(&mut self, object: Value, class: Class) {
        let Some(offset) = self.unit.cache.class(class).owner_of_new_objects else { return };
        self.unit.assume(Assumption::AllocatedOwned { class });
        // Nothing has loaded the word yet, so the store changes nothing that is known.
        let access = Access::new(Storage::I32, offset as i32, Alias::Immutable);
        let args = [object, self.unit.long(0), self.own_owner_id()];
        self.unit.effect(Op::Store(access), Type::Void, &args, None);
    }

    fn marker_and_cells(&mut self, class: Class, value: Value) -> Step<Values> {
        self.refine(value, self.unit.lattice.declared(Some(class)));
        let (is_present, fields) = (self.non_null(value), self.unit.cache.value_fields(class));
        let typed = self.with_value_class(value);
        let [present, absent] = self.branch(is_present, 0.9);
        let mut exits = Exits::new();
        if let Some(block) = present {
            self.unit.block = block;
            let mut parts: Values = smallvec![self.unit.int(1)];
            parts.extend(fields.iter().map(|field| self.unit.load_value_field(typed, field)));
            exits.push((block, parts));
        }
        if let Some(block) = absent {
            let types = [MARKER].into_iter().chain(fields.iter().map(|field| field.ty));
            exits.push((block, types.map(|ty| self.unit.zero(Type::of_basic(ty))).collect()));
        }
        self.merge_exits(&exits)
    }

    /// Merges the exits. None has had a side effect, so each can get a checkpoint for materializing its results.
    fn merge_exits(&mut self, exits: &Exits) -> Step<Values> {
        for (block, values) in exits.iter().filter(|_| exits.len() > 1) {
            self.unit.block = *block;
            self.allow_escape(values);
        }
        if exits.is_empty() { Err(Stop::PathEnded) } else { Ok(self.merge(exits)) }
    }

    fn put_on_heap(&mut self, slot: FlatSlot, parts: &[Value]) {
        for &part in parts {
            if self.unit.ty(part) == Type::Ref && !self.unit.graph[part].op.is_constant() {
                let state = self.state_before();
                self.checkpoint(state);
                let user = self.unit.effect(Op::KeepAlive, Type::Void, &[part], None);
                if let Position::Field(field) = slot.position {
                    self.unit.note_field(user, field.address);
                }
            }
        }
    }

    /// The marker, then the cells.
    fn cells(&self, slot: FlatSlot) -> Vec<CellAt> {
        let (layout, fields) = (slot.flat.layout, self.unit.cache.value_fields(slot.flat.class));
        let cells =
            fields.iter().zip(&layout.positions).map(|(field, &position)| (Some(position), field.ty, field.class));
        std::iter::once((layout.marker, MARKER, None)).chain(cells).collect()
    }

    /// The access to a variable at `position` in the slot, with its index.
    fn cell_access(&mut self, slot: FlatSlot, position: Option<u32>, ty: BasicType) -> (Access, Value) {
        let (layout, storage) = (slot.flat.layout, storage_of(ty));
        let offset = (layout.start + position.unwrap_or(0)) as i32;
        let Position::Element(index) = slot.position else {
            return (Access::new(storage, offset, Alias::Field(offset)), self.unit.long(0));
        };
        let access = Access::new(storage, offset, Alias::Element(storage));
        if position.is_none() {
            let length = self.unit.array_length(slot.holder);
            let (markers, index) = (self.times(length, layout.stride), self.unit.widen(index));
            return (access, self.unit.binary(BinaryOp::Add, markers, index));
        }
        let scale = scale_of(layout.stride);
        let index = if scale == layout.stride { index } else { self.times(index, layout.stride / scale) };
        (Access { scale: scale as u8, ..access }, index)
    }

    fn times(&mut self, int: Value, factor: u32) -> Value {
        let wide = self.unit.widen(int);
        self.unit.binary_with(BinaryOp::Mul, wide, factor.into())
    }

    /// The cell as an ordinary field, if the protocol lets it be folded and forwarded on its own.
    fn as_field(slot: FlatSlot, position: Option<u32>, ty: BasicType, class: Option<Class>) -> Option<FieldInfo> {
        let (Position::Field(field), layout) = (slot.position, slot.flat.layout) else { return None };
        let offset = layout.start + position?;
        (layout.protocol != Protocol::Guarded && !slot.may_be_short).then_some(FieldInfo {
            offset,
            ty,
            class,
            flat: None,
            // So it has the alias class that its other accesses have.
            holder: LowAddress::NULL,
            ..field
        })
    }

    fn load_cell(&mut self, slot: FlatSlot, (position, ty, class): CellAt, alias: Option<Alias>) -> Value {
        if let Some(field) = Self::as_field(slot, position, ty, class) {
            return self.load_field(slot.holder, field);
        }
        let (access, index) = self.cell_access(slot, position, ty);
        let access = alias.map_or(access, |alias| Access { alias, pinned: true, ..access });
        self.emit_checked(
            Op::Load(access),
            Type::of_basic(ty),
            &[slot.holder, index],
            self.unit.lattice.declared(class),
        )
    }

    fn store_cell(&mut self, slot: FlatSlot, (position, ty, class): CellAt, value: Value) {
        if let Some(field) = Self::as_field(slot, position, ty, class) {
            return self.store_field(slot.holder, field, value);
        }
        let (access, index) = self.cell_access(slot, position, ty);
        self.unit.emit(Op::Store(access), Type::Void, &[slot.holder, index, value]);
    }

    fn load_cells(&mut self, slot: FlatSlot, alias: Option<Alias>) -> Values {
        self.cells(slot).into_iter().map(|cell| self.load_cell(slot, cell, alias)).collect()
    }

    fn store_cells(&mut self, slot: FlatSlot, parts: &[Value]) {
        self.cells(slot).into_iter().zip(parts).for_each(|(cell, &part)| self.store_cell(slot, cell, part));
    }

    fn load_packed(&mut self, slot: FlatSlot) -> Values {
        let word = self.load_cell(slot, (Some(0), slot.flat.layout.word_type(), None), None);
        let is_present = self.unit.test(Cond::Ne, word, 0);
        let mut parts: Values = smallvec![self.unit.compare(is_present)];
        for &(position, ty, _) in &self.cells(slot)[1..] {
            // A cell is aligned, so it lies in one half of a long word.
            let (mut half, shift) = (word, 8 * i64::from(position.unwrap_or(0)));
            if self.unit.ty(word) == Type::I64 {
                half = self.unit.binary_with(BinaryOp::UShr, word, shift & 32);
                half = self.unit.unary(UnaryOp::Convert, Type::I32, half);
            }
            let bits = self.unit.binary_with(BinaryOp::UShr, half, shift % 32);
            parts.push(match ty {
                BasicType::Float => self.unit.unary(UnaryOp::Bitcast, Type::F32, bits),
                _ => self.narrow(bits, ty),
            });
        }
        parts
    }

    fn store_packed(&mut self, slot: FlatSlot, parts: &[Value]) {
        let word_type = slot.flat.layout.word_type();
        let mut word = self.unit.zero(Type::of_basic(word_type));
        for ((position, ty, _), &part) in self.cells(slot).into_iter().zip(parts) {
            let mut bits = match (ty, self.unit.settings.model.size_of(ty)) {
                (BasicType::Float, _) => self.unit.unary(UnaryOp::Bitcast, Type::I32, part),
                (_, size) => self.unit.binary_with(BinaryOp::And, part, ((1_i64 << (8 * size)) - 1) as i32 as i64),
            };
            if word_type == BasicType::Long {
                bits = self.unit.unary(UnaryOp::ZeroExtend, Type::I64, bits);
            }
            let placed = self.unit.binary_with(BinaryOp::Shl, bits, 8 * i64::from(position.unwrap_or(0)));
            word = self.unit.binary(BinaryOp::Or, word, placed);
        }
        self.store_cell(slot, (Some(0), word_type, None), word);
    }

    /// Whether the object was allocated here and has not escaped, so that its slots need no protocol.
    fn has_not_escaped(&self, object: Value) -> bool {
        let graph = &self.unit.graph;
        let is_only_accessed = |node: &Node| {
            matches!(graph.use_of(object, node), None | Some(Use::Load(_) | Use::Store(_) | Use::Indexed | Use::Class))
        };
        graph[object].op.is_allocation()
            // If a loop has begun since, a node that is not parsed yet may run before this one.
            && object.index() >= self.facts.nodes_before_latest_loop
            && graph.nodes.len() - object.index() <= MAX_FRESH_NODES
            && graph.nodes.values().as_slice()[object.index()..].iter().all(is_only_accessed)
    }

    fn expects_sharing(&self) -> bool {
        self.scope.info.hints.contains(Hints::MEETS_SHARED_STORAGE) || self.has_failed(DeoptReason::Ownership)
    }

    fn own_owner_id(&mut self) -> Value {
        self.thread_field(Storage::I32, offset_of!(ThreadHead, owner_id))
    }

    /// The holder's owner word, and the test that it names this thread.
    fn owner_of(&mut self, slot: FlatSlot) -> (Value, Test) {
        let offset = slot.flat.layout.owner.expect("a guarded slot has an owner word");
        let (load, args) =
            (Op::Load(Access::new(Storage::I32, offset as i32, Alias::OwnerWord)), [slot.holder, self.unit.long(0)]);
        let owner = match slot.may_be_short {
            true => self.emit_checked(load, Type::I32, &args, RefType::default()),
            false => self.unit.emit(load, Type::I32, &args),
        };
        (owner, Test::new(Cond::Eq, owner, self.own_owner_id()))
    }

    fn require_ownership(&mut self, slot: FlatSlot) -> Step {
        let (_, is_owner) = self.owner_of(slot);
        self.guard(is_owner, DeoptReason::Ownership)
    }

    /// Goes on where the test holds, and leaves the other side to the runtime.
    fn or_runtime(&mut self, test: Test, failures: &mut Exits) {
        let [holds, fails] = self.branch(test, 1.0 - RARE);
        failures.extend(fails.map(|block| (block, Values::new())));
        self.unit.block = holds.expect("only memory decides these tests");
    }

    /// Runs `owned` if this thread is the owner. Goes on where it is not, and gives the owner word.
    fn split_on_owner(&mut self, slot: FlatSlot, exits: &mut Exits, owned: impl FnOnce(&mut Self) -> Values) -> Value {
        let (owner, is_owner) = self.owner_of(slot);
        let [own, other] = self.branch(is_owner, 0.5).map(|side| side.expect("only memory decides this test"));
        self.unit.block = own;
        let values = owned(self);
        exits.push((self.unit.block, values));
        self.unit.block = other;
        owner
    }

    /// Goes on where the holder is shared, and gives the slot's stripe.
    fn stripe_if_shared(&mut self, slot: FlatSlot, owner: Value, failures: &mut Exits) -> (Access, [Value; 2]) {
        let is_shared = self.unit.test(Cond::Eq, owner, SHARED.into());
        self.or_runtime(is_shared, failures);

        let mut address = self.unit.effect(Op::RawAddress, Type::I64, &[slot.holder], None);
        if let Position::Element(index) = slot.position {
            // The cells are addressed by the same product.
            let stride = slot.flat.layout.stride;
            let scaled = self.times(index, stride / scale_of(stride));
            let distance = self.unit.binary_with(BinaryOp::Shl, scaled, scale_of(stride).ilog2().into());
            address = self.unit.binary(BinaryOp::Add, address, distance);
        }
        let stripe = self.unit.binary_with(BinaryOp::UShr, address, STRIPE_SHIFT.into());
        let stripe = self.unit.binary_with(BinaryOp::And, stripe, STRIPE_COUNT as i64 - 1);
        let access = Access { scale: size_of::<u64>() as u8, pinned: true, ..Access::new(Storage::I64, 0, Alias::Any) };
        (access, [self.unit.long(self.unit.settings.stripe_table as i64), stripe])
    }

    /// Reads a seqlock's sequence number and clears its lock bit, so that a later comparison fails if a writer held it.
    fn even_sequence(&mut self, access: Access, stripe: &[Value]) -> Value {
        let sequence = self.unit.effect(Op::Load(access), Type::I64, stripe, None);
        self.unit.binary_with(BinaryOp::And, sequence, !1)
    }

    /// Loads the cells, and goes on if the word at `lock` is as `before` afterwards.
    fn load_validated(
        &mut self,
        slot: FlatSlot,
        before: Value,
        lock: (Access, &[Value]),
        failures: &mut Exits,
    ) -> (Block, Values) {
        self.fence(Fence::Loads);
        let parts = self.load_cells(slot, Some(Alias::Any));
        self.fence(Fence::Loads);
        let after = self.unit.effect(Op::Load(lock.0), self.unit.ty(before), lock.1, None);
        self.or_runtime(Test::new(Cond::Eq, after, before), failures);
        (self.unit.block, parts)
    }

    fn load_perhaps_shared(&mut self, slot: FlatSlot) -> Step<Values> {
        let (mut exits, mut failures) = (Exits::new(), Exits::new());
        let owner = self.split_on_owner(slot, &mut exits, |parser| parser.load_cells(slot, None));
        if let (Position::Element(_), Some(offset)) = (slot.position, slot.flat.layout.owner) {
            let unwritten = self.unit.int(UNWRITTEN as i32);
            let sides = self.branch(Test::new(Cond::Eq, owner, unwritten), 0.5);
            let [still, written] = sides.map(|side| side.expect("only memory decides this test"));
            self.unit.block = still;
            let word = Access { pinned: true, ..Access::new(Storage::I32, offset as i32, Alias::Any) };
            let args = [slot.holder, self.unit.long(0)];
            exits.push(self.load_validated(slot, unwritten, (word, &args), &mut failures));
            self.unit.block = written;
        }
        let (access, stripe) = self.stripe_if_shared(slot, owner, &mut failures);
        let before = self.even_sequence(access, &stripe);
        exits.push(self.load_validated(slot, before, (access, &stripe), &mut failures));

        self.merge(&failures);
        let copy = self.load_in_runtime(slot.holder, slot.position);
        let parts = self.marker_and_cells(slot.flat.class, copy)?;
        exits.push((self.unit.block, parts));
        self.merge_exits(&exits)
    }

    fn store_perhaps_shared(&mut self, slot: FlatSlot, value: Value, parts: &[Value]) -> Step {
        let (mut exits, mut failures) = (Exits::new(), Exits::new());
        let owner = self.split_on_owner(slot, &mut exits, |parser| {
            parser.store_cells(slot, parts);
            Values::new()
        });
        let (access, [table, stripe]) = self.stripe_if_shared(slot, owner, &mut failures);
        let before = self.even_sequence(access, &[table, stripe]);
        if slot.is_generic {
            // Each store adds two to the sequence.
            let is_no_sample = self.unit.test(Cond::AnyBits, before, 2 * i64::from(STORES_PER_SAMPLE) - 1);
            self.or_runtime(is_no_sample, &mut failures);
        }
        let [locked, after] = [1, 2].map(|step| self.unit.binary_with(BinaryOp::Add, before, step));
        let lock = Op::Atomic(AtomicOp::CompareExchange, access);
        let found = self.unit.effect(lock, Type::I64, &[table, stripe, before, locked], None);
        self.or_runtime(Test::new(Cond::Eq, found, before), &mut failures);
        self.store_cells(slot, parts);
        self.fence(Fence::Release);
        self.unit.effect(Op::Store(access), Type::Void, &[table, stripe, after], None);
        exits.push((self.unit.block, Values::new()));

        self.merge(&failures);
        self.store_in_runtime(slot.holder, slot.position, value);
        exits.push((self.unit.block, Values::new()));
        self.merge(&exits);
        Ok(())
    }

    /// The runtime call for a field or for an element, with the argument that says which.
    fn runtime_access(&mut self, position: Position, [field, element]: [RuntimeCall; 2]) -> (Op, Value) {
        match position {
            Position::Field(info) => (Op::CallRuntime(field), self.unit.graph.address(info.address)),
            Position::Element(index) => (Op::CallRuntime(element), index),
        }
    }

    pub(super) fn load_in_runtime(&mut self, holder: Value, position: Position) -> Value {
        let (op, which) = self.runtime_access(position, [RuntimeCall::LoadField, RuntimeCall::LoadElement]);
        let state = self.state_before();
        self.unit.effect(op, Type::Ref, &[holder, which], Some(state))
    }

    /// This finishes the instruction, which must not store a second time if the frame is deoptimized meanwhile.
    pub(super) fn store_in_runtime(&mut self, holder: Value, position: Position, value: Value) {
        let (op, which) = self.runtime_access(position, [RuntimeCall::StoreField, RuntimeCall::StoreElement]);
        self.allow_escape(&[value]);
        let state = self.state_during();
        self.unit.effect(op, Type::Void, &[holder, which, value], Some(state));
    }
}
