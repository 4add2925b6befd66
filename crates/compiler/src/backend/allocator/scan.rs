//! The scan itself: registers for the inputs and outputs of each instruction, block after block.
//!
//! When no register is free, the value whose next use is furthest is *evicted*. The scan only records that:
//! [`spills`](super::spills) places the store later, perhaps somewhere cheaper.

use abi::Location;
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::file::RegisterFile;
use super::hints::Hints;
use super::liveness::{DEAD, FAR, Liveness, advance};
use super::{Contents, Flow};
use crate::backend::program::{Held, Inst, Move, Need, Pause, Place, Program, is_traced, merged_params};
use crate::backend::registers::{Register, RegisterSet};
use crate::ir::{Block, Op, Type, Value};

/// A live value loses its register just before an instruction.
#[derive(Clone, Copy)]
pub struct Eviction {
    pub value: Value,
    pub register: Register,
    pub block: Block,
    pub index: usize,
}

#[derive(Clone, Copy)]
pub struct Definition {
    pub block: Block,
    /// The index of the first instruction before which the value exists.
    pub index: usize,
    /// `None` if it starts spilled.
    pub register: Option<Register>,
}

#[derive(Default)]
pub struct Scanned {
    pub entries: SecondaryMap<Block, Contents>,
    pub definitions: SecondaryMap<Value, Option<Definition>>,
    pub evictions: Vec<Eviction>,
}

pub struct Scan<'a> {
    pub flow: &'a Flow<'a>,
    pub liveness: &'a Liveness,
    pub hints: Hints,
    pub file: RegisterFile,
    /// `None` for a block that the scan has not reached.
    pub exits: SecondaryMap<Block, Option<Contents>>,
    pub found: Scanned,
    /// For each live value, as a position in the current block.
    next_use: SecondaryMap<Value, u32>,
    /// The live references, and some that have died since.
    traced: Vec<Value>,
    /// Whether a value is likely to be spilled already, so that evicting it costs no store.
    was_evicted: SecondaryMap<Value, bool>,
    /// The registers of the current loop's parameters, which other values avoid.
    reserved: RegisterSet,
    /// Whether the scan has met a vector. Most methods have none.
    has_vectors: bool,
    block: Block,
    index: usize,
    position: u32,
}

pub fn run(flow: &Flow, liveness: &Liveness, program: &mut Program) -> Scanned {
    let mut scan = Scan {
        flow,
        liveness,
        hints: Hints::new(flow, program),
        file: RegisterFile::new(),
        exits: SecondaryMap::new(),
        found: Scanned::default(),
        next_use: SecondaryMap::with_default(DEAD),
        traced: Vec::new(),
        was_evicted: SecondaryMap::new(),
        reserved: RegisterSet::EMPTY,
        has_vectors: false,
        block: flow.order[0],
        index: 0,
        position: 0,
    };
    for &block in &flow.order {
        scan.enter(block);
        for (index, inst) in program.blocks[block].iter_mut().enumerate() {
            scan.index = index;
            scan.step(inst);
            scan.position = advance(scan.position, inst);
        }
        scan.exits[block] = Some(scan.file.contents());
    }
    for &block in &flow.order {
        scan.connect(block, &mut program.blocks[block]);
    }
    scan.found
}

impl Scan<'_> {
    fn enter(&mut self, block: Block) {
        let (flow, graph) = (self.flow, self.flow.graph);
        self.choose_entry(block);
        (self.block, self.position) = (block, 0);
        self.found.entries[block] = self.file.contents();
        self.traced.clear();
        for &(value, distance) in &self.liveness[block].live_in {
            self.next_use[value] = distance;
            if is_traced(graph[value].ty) {
                self.traced.push(value);
            }
        }
        for &param in
            merged_params(graph, block).iter().filter(|&&param| self.liveness[block].distance(param).is_some())
        {
            let register = self.file.register_of(param);
            self.found.definitions[param] = Some(Definition { block, index: 0, register });
            register.inspect(|&register| self.hints.settle(param, register));
        }
        self.reserved = RegisterSet::EMPTY;
        if let Some(index) = flow.loops.enclosing(block).next() {
            self.found.entries[flow.loops.loops[index].header].iter().for_each(|held| self.reserved.insert(held.0));
        }
    }

    fn step(&mut self, inst: &mut Inst) {
        let destroyed = inst.destroyed();
        inst.inputs.iter().for_each(|input| self.next_use[input.value] = input.next_use);
        self.has_vectors |= matches!(inst.op, Op::Vector(..));
        if self.has_vectors && !inst.op.keeps_vectors() {
            for (register, value) in self.vectors_in_registers() {
                self.file.release(value);
                self.note_eviction(register, value, self.block, self.index);
            }
        }
        let mut displaced = self.clear(inst, destroyed);
        let mut locked = self.place_inputs(inst, destroyed, &mut displaced);
        if let [output] = inst.outputs[..]
            && output.fixed.is_none()
        {
            let register = self.place_output(inst, destroyed, locked);
            inst.outputs[0].register = Some(register);
            locked.insert(register);
        }
        displaced.sort_unstable_by_key(|&(_, value)| self.next_use[value]);
        for (from, value) in displaced {
            self.relocate(inst, from, value, &mut locked);
        }
        self.record_pause(inst);
        self.finish(inst);
    }

    fn vectors_in_registers(&self) -> Contents {
        self.file.contents().into_iter().filter(|held| self.flow.graph[held.1].ty == Type::Vector).collect()
    }

    /// Sets up the fixed inputs, empties the destroyed registers, and gives those of their values that are still needed.
    fn clear(&mut self, inst: &mut Inst, destroyed: RegisterSet) -> Contents {
        let mut displaced = Contents::new();
        if destroyed == RegisterSet::EMPTY {
            return displaced;
        }
        for input in &inst.inputs {
            let to = match input.need.fixed() {
                Some(Location::Stack(offset)) => Place::Outgoing(offset),
                fixed => match fixed.and_then(Register::at) {
                    Some(register) => Place::Register(register),
                    None => continue,
                },
            };
            inst.moves.push(Move { from: self.file.place_of(input.value), to, ty: self.flow.graph[input.value].ty });
        }
        for (register, value) in self.file.contents() {
            let is_read = inst.inputs.iter().any(|input| input.value == value && input.need.fixed().is_none());
            let is_needed = is_read || self.next_use[value] != DEAD;
            if destroyed.contains(register) || !is_needed {
                self.file.release(value);
                displaced.extend(is_needed.then_some((register, value)));
            }
        }
        displaced
    }

    /// Gives the registers that no other value may take during the instruction.
    fn place_inputs(&mut self, inst: &mut Inst, destroyed: RegisterSet, displaced: &mut Contents) -> RegisterSet {
        let mut locked = destroyed;
        let flexible: SmallVec<[_; 4]> =
            inst.inputs.iter().copied().filter(|input| input.need.fixed().is_none()).collect();
        flexible.iter().filter_map(|input| self.file.register_of(input.value)).for_each(|held| locked.insert(held));
        for input in &flexible {
            let (value, ty) = (input.value, self.flow.graph[input.value].ty);
            if self.file.register_of(value).is_some() {
                continue;
            }
            let allowed = RegisterSet::for_type(ty) - locked;
            let from = displaced.iter().position(|held| held.1 == value).map(|index| displaced.swap_remove(index).0);
            let is_used_soon = input.next_use < self.liveness[self.block].length.min(self.position + FAR);
            let register = match input.need {
                Need::Any if from.is_none() => self.free_register(value, allowed).filter(|_| is_used_soon),
                _ => Some(self.free_register(value, allowed).unwrap_or_else(|| self.evict_furthest(allowed))),
            };
            if let Some(register) = register {
                let from = from.map_or(Place::Spilled(value), Place::Register);
                inst.moves.push(Move { from, to: Place::Register(register), ty });
                self.file.assign(register, value);
                locked.insert(register);
            }
        }
        for input in inst.inputs.iter_mut().filter(|input| input.need.fixed().is_none()) {
            input.register = self.file.register_of(input.value);
        }
        locked
    }

    fn place_output(&mut self, inst: &Inst, destroyed: RegisterSet, locked: RegisterSet) -> Register {
        let value = inst.outputs[0].value;
        let allowed = RegisterSet::for_type(self.flow.graph[value].ty) - destroyed;
        let is_read_late = |register| inst.inputs.iter().any(|input| input.is_late && input.register == Some(register));
        let dying = inst.inputs.iter().filter(|input| input.next_use == DEAD).filter_map(|input| input.register);
        let reusable: SmallVec<[_; 4]> =
            dying.filter(|&register| allowed.contains(register) && !is_read_late(register)).collect();
        let is_available =
            |&hint: &Register| reusable.contains(&hint) || (allowed - self.file.occupied()).contains(hint);
        let reused = reusable.first().copied();
        // Only an operation that overwrites an input gains from its register, which a loop may want for something else.
        let is_two_address = matches!(inst.op, Op::Binary(_) | Op::Unary(_) | Op::Select(_) | Op::Fma);
        let register = (self.hints.of(value).filter(is_available))
            .or(reused.filter(|&register| is_two_address || !self.reserved.contains(register)))
            .or_else(|| self.free_register(value, allowed))
            .or(reused)
            .unwrap_or_else(|| self.evict_furthest(allowed - locked));
        self.hints.suggest(value, register);
        register
    }

    /// Finds another register for a value whose own is destroyed, or evicts it.
    fn relocate(&mut self, inst: &mut Inst, from: Register, value: Value, locked: &mut RegisterSet) {
        let node = &self.flow.graph[value];
        let allowed = RegisterSet::for_type(node.ty) - *locked;
        let is_worthwhile = !node.op.is_constant() && self.next_use[value] < self.position + 2 * FAR;
        let register = self.free_register(value, allowed).filter(|_| is_worthwhile).or_else(|| {
            let furthest = self.furthest(allowed & self.file.occupied())?;
            (self.eviction_priority(self.file.occupant(furthest)) > self.eviction_priority(value))
                .then(|| self.evict_furthest(allowed))
        });
        let Some(register) = register else { return self.note_eviction(from, value, self.block, self.index) };
        inst.moves.push(Move { from: Place::Register(from), to: Place::Register(register), ty: node.ty });
        self.file.assign(register, value);
        locked.insert(register);
    }

    pub fn free_register(&self, value: Value, allowed: RegisterSet) -> Option<Register> {
        let free = allowed - self.file.occupied();
        self.hints.of(value).filter(|&hint| free.contains(hint)).or((free - self.reserved).first()).or(free.first())
    }

    /// The value with the highest is evicted first: the distance to its next use, and more if it needs no store.
    fn eviction_priority(&self, value: Value) -> u64 {
        let distance = u64::from(self.next_use[value].saturating_sub(self.position));
        let is_invariant = || {
            let defined = self.found.definitions[value].map_or(self.block, |definition| definition.block);
            self.flow.frequency(defined) * 2.0 < self.flow.frequency(self.block)
        };
        let is_free = self.flow.graph[value].op.is_constant() || self.was_evicted[value] || is_invariant();
        if is_free { 3 * distance } else { distance }
    }

    fn furthest(&self, among: RegisterSet) -> Option<Register> {
        among.max_by_key(|&register| self.eviction_priority(self.file.occupant(register)))
    }

    fn evict_furthest(&mut self, among: RegisterSet) -> Register {
        let register = self.furthest(among & self.file.occupied()).expect("no instruction needs every register");
        let value = self.file.occupant(register);
        self.file.release(value);
        self.note_eviction(register, value, self.block, self.index);
        register
    }

    pub fn note_eviction(&mut self, register: Register, value: Value, block: Block, index: usize) {
        if !self.flow.graph[value].op.is_constant() {
            self.was_evicted[value] = true;
            self.found.evictions.push(Eviction { value, register, block, index });
        }
    }

    fn record_pause(&mut self, inst: &mut Inst) {
        let graph = self.flow.graph;
        if inst.pause == Pause::Safepoint {
            self.traced.retain(|&value| self.next_use[value] != DEAD);
        }
        inst.holds_vectors = self.has_vectors && inst.pause != Pause::Never && !self.vectors_in_registers().is_empty();
        let hold = |&value: &Value| {
            let register = self.file.register_of(value);
            Held { value, register, is_spilled: register.is_none() }
        };
        inst.held = match inst.pause {
            Pause::Never => return,
            Pause::Exit => inst.kept().iter().map(hold).collect(),
            Pause::Safepoint => {
                inst.kept().iter().filter(|&&value| !is_traced(graph[value].ty)).chain(&self.traced).map(hold).collect()
            }
        };
    }

    /// Frees the registers of what has died, and defines the outputs.
    fn finish(&mut self, inst: &mut Inst) {
        let graph = self.flow.graph;
        inst.last_kept.iter().for_each(|&value| self.next_use[value] = DEAD);
        let dead = inst.inputs.iter().filter(|input| input.next_use == DEAD).map(|input| input.value);
        dead.chain(inst.last_kept.iter().copied()).for_each(|value| self.file.release(value));
        if inst.pause == Pause::Safepoint {
            let objects = self.file.contents().into_iter().filter(|held| matches!(graph[held.1].op, Op::Object(_)));
            objects.for_each(|(_, object)| self.file.release(object));
        }
        for output in &mut inst.outputs {
            output.register = output.fixed.map_or(output.register, Register::at);
            if output.next_use == DEAD {
                continue;
            }
            let (value, register) = (output.value, output.register);
            self.next_use[value] = output.next_use;
            self.found.definitions[value] = Some(Definition { block: self.block, index: self.index + 1, register });
            register.inspect(|&register| self.file.assign(register, value));
            if is_traced(graph[value].ty) {
                self.traced.push(value);
            }
        }
    }
}
