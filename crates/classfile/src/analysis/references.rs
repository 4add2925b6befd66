//! Reference maps (HotSpot's oop maps): which slots of an interpreter frame hold references.
//!
//! Slots are numbered locals first, then the operand stack from its bottom. A local that is not reported is never
//! reported again before it is written, so the collector may let it go stale.
//!
//! A subroutine may run with a reference in a local for one caller and an `int` for another. It is therefore analysed
//! once for each combination of live return addresses, and a query picks the one that the frame holds.

use super::{Liveness, SlotSet};
use crate::bytecode::{Blocks, Instruction};
use crate::{BasicType, Code, ConstantPool, FieldType, Method, MethodDescriptor};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

/// A frame before one instruction.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FrameMap {
    max_locals: usize,
    stack_depth: usize,
    references: SlotSet,
}

impl FrameMap {
    /// The operand stack's height in slots.
    pub fn stack_depth(&self) -> usize {
        self.stack_depth
    }

    /// The slots that hold a reference, null and uninitialized objects included. Stack slot `i` is `max_locals + i`.
    pub fn references(&self) -> impl Iterator<Item = usize> {
        self.references.iter()
    }

    pub fn local_is_reference(&self, local: usize) -> bool {
        local < self.max_locals && self.references.contains(local)
    }

    /// `index` counts from the bottom of the operand stack.
    pub fn stack_is_reference(&self, index: usize) -> bool {
        self.references.contains(self.max_locals + index)
    }
}

/// The slots that hold return addresses, each with the bci to return to.
type ReturnAddresses = BTreeMap<usize, u32>;

#[derive(Clone, Debug)]
pub struct ReferenceMaps {
    /// For each bci, an index into `maps`. Unreachable code has the empty map, number zero.
    map_at: Vec<u32>,
    maps: Vec<FrameMap>,
    /// Replaces `map_at` where a return address may be live.
    in_subroutines: FxHashMap<u32, Vec<(ReturnAddresses, u32)>>,
}

impl ReferenceMaps {
    /// Analyses `method`, whose class has `pool`. A method without code has one map, for its arguments at bci zero.
    pub fn new(method: &Method, pool: &ConstantPool) -> Self {
        Self::with(method, pool, Liveness::with_blocks)
    }

    /// Also reports the locals that [a debugger may look at](Liveness::keeping_variables).
    pub fn keeping_variables(method: &Method, pool: &ConstantPool) -> Self {
        Self::with(method, pool, |code, blocks| Liveness::keeping_variables(code, blocks, method.argument_slots()))
    }

    fn with(method: &Method, pool: &ConstantPool, liveness: impl FnOnce(&Code, &Blocks) -> Liveness) -> Self {
        let Some(code) = &method.code else {
            let arguments = State::on_entry(method, method.argument_slots(), 0).map;
            return Self { map_at: vec![0], maps: vec![arguments], in_subroutines: FxHashMap::default() };
        };
        let blocks = Blocks::new(code);
        let liveness = liveness(code, &blocks);
        let mut flow =
            Flow { code, pool, blocks: &blocks, liveness, entries: BTreeMap::new(), pending: BTreeSet::new() };
        flow.merge(0, State::on_entry(method, code.max_locals.into(), code.max_stack.into()));
        while let Some(context) = flow.pending.pop_first() {
            flow.propagate(context);
        }
        flow.into_maps()
    }

    /// The frame before the instruction at `bci`.
    ///
    /// Only inside a `jsr` subroutine is `read_slot` called. It answers the low 32 bits of a slot of the frame, where a
    /// return address must be stored as the bci of the instruction after its `jsr`.
    pub fn at(&self, bci: u32, read_slot: impl Fn(usize) -> u32) -> Cow<'_, FrameMap> {
        let Some(contexts) = self.in_subroutines.get(&bci) else { return Cow::Borrowed(self.any_map(bci)) };
        // Contexts that match together differ only in what the code can no longer use.
        let mut matching = contexts
            .iter()
            .filter(|(addresses, _)| addresses.iter().all(|(&slot, &address)| read_slot(slot) == address))
            .map(|&(_, index)| &self.maps[index as usize]);
        let mut map = Cow::Borrowed(matching.next().expect("the frame holds the return addresses of its subroutines"));
        matching.for_each(|other| _ = map.to_mut().references.intersect(&other.references));
        map
    }

    /// The operand stack's height before the instruction at `bci`.
    pub fn stack_depth(&self, bci: u32) -> usize {
        self.any_map(bci).stack_depth
    }

    pub fn is_reachable(&self, bci: u32) -> bool {
        self.map_at[bci as usize] != 0
    }

    fn any_map(&self, bci: u32) -> &FrameMap {
        &self.maps[self.map_at[bci as usize] as usize]
    }
}

#[derive(Clone, Copy, Default)]
enum Value {
    #[default]
    Other,
    Reference,
    ReturnAddress(u32),
}

#[derive(Clone)]
struct State {
    map: FrameMap,
    addresses: ReturnAddresses,
}

impl State {
    fn on_entry(method: &Method, max_locals: usize, max_stack: usize) -> Self {
        let mut references = SlotSet::with_capacity(max_locals + max_stack);
        let receiver = (!method.flags.is_static()).then_some(BasicType::Reference);
        let mut local = 0;
        for kind in receiver.into_iter().chain(method.descriptor.parameters().map(FieldType::basic_type)) {
            references.set(local, kind.is_reference());
            local += kind.slots();
        }
        Self { map: FrameMap { max_locals, stack_depth: 0, references }, addresses: ReturnAddresses::new() }
    }

    fn replace(&mut self, slot: usize, value: Value) -> Value {
        let old = match self.addresses.remove(&slot) {
            Some(address) => Value::ReturnAddress(address),
            None if self.map.references.contains(slot) => Value::Reference,
            None => Value::Other,
        };
        self.map.references.set(slot, matches!(value, Value::Reference));
        if let Value::ReturnAddress(address) = value {
            self.addresses.insert(slot, address);
        }
        old
    }

    fn push(&mut self, value: Value) {
        self.replace(self.map.max_locals + self.map.stack_depth, value);
        self.map.stack_depth += 1;
    }

    fn pop(&mut self) -> Value {
        self.map.stack_depth = self.map.stack_depth.saturating_sub(1);
        self.replace(self.map.max_locals + self.map.stack_depth, Value::Other)
    }

    fn execute(&mut self, instruction: Instruction, next_bci: u32, pool: &ConstantPool) {
        match instruction {
            Instruction::Store { kind, local } => {
                for local in (usize::from(local)..).take(kind.slots()) {
                    let value = self.pop();
                    self.replace(local, value);
                }
            }
            Instruction::Stack(operation) => {
                let (count, pushed) = operation.effect();
                let mut popped = [Value::Other; 4];
                popped[..count].iter_mut().rev().for_each(|value| *value = self.pop());
                pushed.iter().for_each(|&index| self.push(popped[index]));
            }
            Instruction::Jsr(_) => self.push(Value::ReturnAddress(next_bci)),
            _ => {
                let (popped, result) = stack_effect(instruction, pool);
                (0..popped).for_each(|_| _ = self.pop());
                let value = if result.is_reference() { Value::Reference } else { Value::Other };
                (0..result.slots()).for_each(|_| self.push(value));
            }
        }
    }

    fn forget_dead(&mut self, live: &SlotSet) {
        let max_locals = self.map.max_locals;
        self.map.references.intersect_below(max_locals, live);
        self.addresses.retain(|&slot, _| slot >= max_locals || live.contains(slot));
    }
}

/// The slots that an instruction pops and the value that it pushes, unless it only moves slots.
fn stack_effect(instruction: Instruction, pool: &ConstantPool) -> (usize, BasicType) {
    use {BasicType::*, Instruction as I};
    let descriptor = |index| pool.descriptor(index).unwrap_or_default();
    let field = |index| FieldType::new(descriptor(index)).basic_type();
    match instruction {
        I::Nop | I::Increment { .. } | I::Goto(_) | I::Ret { .. } | I::Jsr(_) | I::Stack(_) => (0, Void),
        I::NullConstant | I::New(_) => (0, Reference),
        I::IntConstant(_) | I::FloatConstant(_) => (0, Int),
        I::LongConstant(_) | I::DoubleConstant(_) => (0, Long),
        I::LoadConstant { index, .. } => (0, pool.loadable_type(index).unwrap_or(Int)),
        I::Load { kind, .. } => (0, kind),
        I::Store { kind, .. } | I::Return(kind) => (kind.slots(), Void),
        I::ArrayLoad(kind) => (2, kind),
        I::ArrayStore(kind) => (2 + kind.slots(), Void),
        I::Arithmetic(operation, kind) => (kind.slots() + if operation.is_shift() { 1 } else { kind.slots() }, kind),
        I::Negate(kind) => (kind.slots(), kind),
        I::Convert { from, to } => (from.slots(), to),
        I::Compare { kind, .. } => (2 * kind.slots(), Int),
        I::IfZero { .. } | I::Switch(_) | I::Throw | I::MonitorEnter | I::MonitorExit => (1, Void),
        I::IfCompare { .. } => (2, Void),
        I::GetStatic(index) => (0, field(index)),
        I::PutStatic(index) => (field(index).slots(), Void),
        I::GetField(index) => (1, field(index)),
        I::PutField(index) => (1 + field(index).slots(), Void),
        I::Invoke(kind, index) => {
            let descriptor = MethodDescriptor::new(descriptor(index));
            (usize::from(kind.has_receiver()) + descriptor.parameter_slots(), descriptor.result().basic_type())
        }
        I::NewPrimitiveArray(_) | I::NewReferenceArray(_) | I::CheckCast(_) => (1, Reference),
        I::NewMultiArray { dimensions, .. } => (dimensions.into(), Reference),
        I::ArrayLength | I::InstanceOf(_) => (1, Int),
    }
}

/// A block, and the return addresses with which it is entered.
type Context = (usize, ReturnAddresses);

struct Flow<'a> {
    code: &'a Code<'a>,
    pool: &'a ConstantPool<'a>,
    blocks: &'a Blocks,
    liveness: Liveness,
    entries: BTreeMap<Context, FrameMap>,
    pending: BTreeSet<Context>,
}

impl Flow<'_> {
    fn merge(&mut self, block: usize, mut state: State) {
        state.forget_dead(self.liveness.at(self.blocks[block].start));
        let context = (block, state.addresses);
        let changed = match self.entries.entry(context.clone()) {
            Entry::Occupied(known) => known.into_mut().references.intersect(&state.map.references),
            Entry::Vacant(entry) => {
                entry.insert(state.map);
                true
            }
        };
        if changed {
            self.pending.insert(context);
        }
    }

    fn propagate(&mut self, context: Context) {
        let block = &self.blocks[context.0];
        let mut state = State { map: self.entries[&context].clone(), addresses: context.1 };
        let mut locals_changed = true;
        let mut instructions = block.instructions(self.code);
        while let Some((_, instruction)) = instructions.next() {
            if locals_changed && !block.handlers.is_empty() {
                let mut thrown = state.clone();
                (0..state.map.stack_depth).for_each(|_| _ = thrown.pop());
                thrown.push(Value::Reference);
                block.handlers.iter().for_each(|&handler| self.merge(handler, thrown.clone()));
            }
            locals_changed = matches!(instruction, Instruction::Store { .. });
            state.execute(instruction, instructions.next_bci(), self.pool);
            if let Instruction::Ret { local } = instruction
                && let Value::ReturnAddress(address) = state.replace(local.into(), Value::Other)
            {
                self.merge(self.blocks.index_of(address), state.clone());
            }
        }
        block.successors.iter().for_each(|&successor| self.merge(successor, state.clone()));
    }

    fn into_maps(self) -> ReferenceMaps {
        let has_subroutines = self.entries.keys().any(|(_, addresses)| !addresses.is_empty());
        let mut in_subroutines = FxHashMap::<_, Vec<_>>::default();
        let mut map_at = vec![0; self.code.bytecode.len()];
        let mut maps = vec![FrameMap::default()];
        let mut numbers = FxHashMap::default();
        for ((block, addresses), map) in self.entries {
            let mut state = State { map, addresses };
            let mut instructions = self.blocks[block].instructions(self.code);
            while let Some((bci, instruction)) = instructions.next() {
                state.forget_dead(self.liveness.at(bci));
                let number = *numbers.entry(state.map.clone()).or_insert_with(|| {
                    maps.push(state.map.clone());
                    maps.len() as u32 - 1
                });
                map_at[bci as usize] = number;
                if has_subroutines {
                    in_subroutines.entry(bci).or_default().push((state.addresses.clone(), number));
                }
                state.execute(instruction, instructions.next_bci(), self.pool);
            }
        }
        in_subroutines.retain(|_, contexts| contexts.len() > 1);
        ReferenceMaps { map_at, maps, in_subroutines }
    }
}
