//! Assigns the spill slots, and turns places into locations.
//!
//! A value keeps its slot for its whole live range. In SSA form, greedy colouring in dominance order needs no more
//! slots than are ever live at once. A block parameter and its arguments are coalesced into one slot where possible. An
//! argument of the method that arrives on the stack stays where it is. Vectors have slots of their own, beneath the
//! others, so two slots are the same or do not overlap.

use abi::frame::INCOMING_ARGUMENTS;
use abi::{HOST, Location, WORD, shuffle};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::Flow;
use super::liveness::{DEAD, Liveness};
use crate::backend::program::{Held, Move, Place, Program, merged_params};
use crate::ir::{Graph, Op, Type, Value};

#[derive(Clone, Copy)]
enum Slot {
    Spill(u32),
    Vector(u32),
    /// An offset among the incoming arguments.
    Incoming(u32),
}

pub struct Frame {
    slots: SecondaryMap<Value, Option<Slot>>,
    header_bytes: u32,
    /// What the slots of scalars take.
    spill_bytes: u32,
    /// From the frame pointer down to the stack pointer, from which stack locations count.
    pub size: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Location(Location),
    Constant(Value),
}

/// One step of a parallel move. Its type is that of the value only if it ends in an allocatable register, or if
/// it is a vector.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub from: Origin,
    pub to: Location,
    pub ty: Type,
}

impl Frame {
    pub(super) fn lay_out(
        flow: &Flow,
        liveness: &Liveness,
        program: &Program,
        has_slot: &SecondaryMap<Value, bool>,
        header_bytes: u32,
    ) -> Frame {
        let mut slots = Slots::new(flow, has_slot);
        for &block in &flow.order {
            let params = merged_params(flow.graph, block);
            slots.is_taken.iter_mut().for_each(|of_kind| of_kind.fill(false));
            liveness[block].live_in.iter().for_each(|&(value, _)| slots.mark(value, true));
            params.iter().filter(|&&param| has_slot[param]).for_each(|&param| slots.give(param));
            for inst in &program.blocks[block] {
                let dead = inst.inputs.iter().filter(|input| input.next_use == DEAD).map(|input| input.value);
                dead.chain(inst.last_kept.iter().copied()).for_each(|value| slots.mark(value, false));
                for output in &inst.outputs {
                    match output.fixed {
                        Some(Location::Stack(offset)) => slots.of[output.value] = Some(Slot::Incoming(offset)),
                        _ if has_slot[output.value] => slots.give(output.value),
                        _ => {}
                    }
                }
            }
        }
        let [scalars, vectors] = slots.is_taken.map(|of_kind| of_kind.len() as u32);
        let spill_bytes = scalars * WORD as u32;
        let size = header_bytes + spill_bytes + vectors * HOST.vector_bytes + program.outgoing_bytes;
        Frame { slots: slots.of, header_bytes, spill_bytes, size: size.next_multiple_of(HOST.stack_alignment) }
    }

    /// Whether any value is ever on the stack.
    pub fn has_slots(&self) -> bool {
        self.slots.values().any(Option::is_some)
    }

    /// Where a value lies when it is in no register.
    pub fn spill_location(&self, value: Value) -> Origin {
        let offset = match self.slots[value] {
            Some(Slot::Spill(index)) => self.size - self.header_bytes - (index + 1) * WORD as u32,
            Some(Slot::Vector(index)) => {
                self.size - self.header_bytes - self.spill_bytes - (index + 1) * HOST.vector_bytes
            }
            Some(Slot::Incoming(offset)) => self.size + INCOMING_ARGUMENTS as u32 + offset,
            None => return Origin::Constant(value),
        };
        Origin::Location(Location::Stack(offset))
    }

    fn resolve(&self, place: Place) -> Origin {
        match place {
            Place::Register(register) => Origin::Location(register.location()),
            Place::Spilled(value) => self.spill_location(value),
            Place::Outgoing(offset) => Origin::Location(Location::Stack(offset)),
        }
    }

    /// Every location that has the value, its register first.
    pub fn locations(&self, held: &Held) -> impl Iterator<Item = Location> + use<> {
        let spilled = match self.spill_location(held.value) {
            Origin::Location(slot) if held.is_spilled => Some(slot),
            _ => None,
        };
        held.register.map(|register| register.location()).into_iter().chain(spilled)
    }

    /// The steps that have the effect of `moves`. They clobber the scratch registers.
    pub fn sequence(&self, moves: &[Move]) -> SmallVec<[Transfer; 4]> {
        let (mut copies, mut constants) = (SmallVec::<[Transfer; 4]>::new(), SmallVec::<[Transfer; 4]>::new());
        for &Move { from, to, ty } in moves {
            let Origin::Location(to) = self.resolve(to) else { panic!("{to:?} has no slot") };
            match self.resolve(from) {
                from if from == Origin::Location(to) => {}
                from @ Origin::Location(_) => copies.push(Transfer { from, to, ty }),
                from @ Origin::Constant(_) => constants.push(Transfer { from, to, ty }),
            }
        }
        if copies.len() > 1 {
            let unordered = copies.iter().filter_map(|copy| match copy.from {
                Origin::Location(from) => Some(shuffle::Move { from, to: copy.to }),
                Origin::Constant(_) => None,
            });
            let holds_vector =
                |from| copies.iter().any(|copy| copy.ty == Type::Vector && copy.from == Origin::Location(from));
            let ordered = shuffle::sequence_with_vectors(unordered, HOST, holds_vector);
            let ordered = ordered.into_iter().map(|shuffle::Move { from, to }| {
                let in_scratch = || if holds_vector(from) { Type::Vector } else { Type::I64 };
                let ty = copies.iter().find(|copy| copy.to == to).map_or_else(in_scratch, |copy| copy.ty);
                Transfer { from: Origin::Location(from), to, ty }
            });
            copies = ordered.collect();
        }
        copies.append(&mut constants);
        copies
    }
}

struct Slots<'a> {
    graph: &'a Graph,
    of: SecondaryMap<Value, Option<Slot>>,
    /// Those of scalars, and those of vectors.
    is_taken: [Vec<bool>; 2],
    /// A union-find forest that joins each block parameter with its arguments.
    parent: SecondaryMap<Value, Option<Value>>,
    /// By the root of a tree: the slot that one of its values got last.
    preferred: SecondaryMap<Value, Option<u32>>,
}

impl<'a> Slots<'a> {
    fn new(flow: &Flow<'a>, has_slot: &SecondaryMap<Value, bool>) -> Self {
        let graph = flow.graph;
        let mut slots = Slots {
            graph,
            of: SecondaryMap::new(),
            is_taken: Default::default(),
            parent: SecondaryMap::new(),
            preferred: SecondaryMap::new(),
        };
        for &block in flow.order.iter().filter(|&&block| graph[graph.terminator(block)].op == Op::Jump) {
            let pairs = graph[graph.terminator(block)].args.iter().zip(&graph[graph[block].successors[0]].params);
            for (&arg, &param) in pairs.filter(|&(&arg, &param)| has_slot[arg] && has_slot[param]) {
                let (arg, param) = (slots.root(arg), slots.root(param));
                if arg != param {
                    slots.parent[param] = Some(arg);
                }
            }
        }
        slots
    }

    fn root(&mut self, mut value: Value) -> Value {
        while let Some(parent) = self.parent[value] {
            self.parent[value] = self.parent[parent].or(Some(parent));
            value = parent;
        }
        value
    }

    fn mark(&mut self, value: Value, is_taken: bool) {
        match self.of[value] {
            Some(Slot::Spill(index)) => self.is_taken[0][index as usize] = is_taken,
            Some(Slot::Vector(index)) => self.is_taken[1][index as usize] = is_taken,
            Some(Slot::Incoming(_)) | None => {}
        }
    }

    fn give(&mut self, value: Value) {
        let (root, is_vector) = (self.root(value), self.graph[value].ty == Type::Vector);
        let is_taken = &mut self.is_taken[usize::from(is_vector)];
        let preferred = self.preferred[root].filter(|&index| !is_taken[index as usize]);
        let index = preferred.unwrap_or_else(|| {
            is_taken.iter().position(|&is_taken| !is_taken).unwrap_or_else(|| {
                is_taken.push(false);
                is_taken.len() - 1
            }) as u32
        });
        let slot = if is_vector { Slot::Vector(index) } else { Slot::Spill(index) };
        (self.of[value], self.preferred[root]) = (Some(slot), Some(index));
        self.mark(value, true);
    }
}
