//! A symbolic checker: runs an allocated program on symbols, and finds any read of a location that may hold the wrong
//! value.
//!
//! It uses the final moves and locations, and none of the allocator's analyses. A safepoint acts as a moving collector
//! would: it spoils every copy of a reference that the stack map leaves out. A vector is lost in a scalar move, in a
//! register that a call does not save whole, and when any word of its stack slot is overwritten.

use abi::{HOST, Location, WORD};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::{Flow, Frame, Origin};
use crate::backend::program::{Inst, Need, Pause, Program, is_traced};
use crate::backend::registers::{REGISTER_COUNT, Register, RegisterSet};
use crate::ir::{Block, Graph, Op, Type, Value};

/// For each register and then each stack word, the values that it holds on every path.
#[derive(Clone, Default)]
struct State(Vec<SmallVec<[Value; 2]>>);

pub fn check(flow: &Flow, program: &Program, frame: &Frame) -> Result<(), String> {
    let graph = flow.graph;
    let mut entries = SecondaryMap::<Block, Option<State>>::new();
    let mut is_stale = SecondaryMap::<Block, bool>::new();
    (entries[Graph::ENTRY], is_stale[Graph::ENTRY]) = (Some(State::default()), true);
    // States only ever shrink, so a read that fails on the way would fail in the end too.
    while flow.cfg.order.iter().any(|&block| is_stale[block]) {
        for &block in &flow.cfg.order {
            let Some(mut state) = std::mem::take(&mut is_stale[block]).then(|| entries[block].clone()).flatten() else {
                continue;
            };
            for inst in &program.blocks[block] {
                state
                    .execute(graph, frame, inst)
                    .map_err(|problem| format!("{problem} at {} in {block}", inst.node))?;
            }
            for &to in &graph[block].successors {
                state.pass(&graph[graph.terminator(block)].args, &graph[to].params);
                is_stale[to] |= match &mut entries[to] {
                    Some(known) => known.meet(&state),
                    unknown => unknown.replace(state.clone()).is_none(),
                };
            }
        }
    }
    Ok(())
}

/// The register, or the stack words, that a value at `location` takes.
fn parts(location: Location, ty: Type) -> impl Iterator<Item = Location> {
    let count = if ty == Type::Vector && matches!(location, Location::Stack(_)) { usize::MAX } else { 1 };
    HOST.vector_words().take(count).map(move |offset| match location {
        Location::Stack(start) => Location::Stack(start + offset),
        register => register,
    })
}

impl State {
    fn at(&mut self, location: Location) -> &mut SmallVec<[Value; 2]> {
        let index = match location {
            Location::Stack(offset) => REGISTER_COUNT + (offset / WORD as u32) as usize,
            register => Register::at(register).expect("it is no stack location").index(),
        };
        if index >= self.0.len() {
            self.0.resize(index + 1, SmallVec::new());
        }
        &mut self.0[index]
    }

    fn read(&mut self, graph: &Graph, origin: Origin) -> SmallVec<[Value; 2]> {
        match origin {
            Origin::Location(location) => {
                let mut values = self.at(location).clone();
                values.retain(|&mut value| parts(location, graph[value].ty).all(|part| self.at(part).contains(&value)));
                values
            }
            Origin::Constant(value) => graph[value].op.is_constant().then_some(value).into_iter().collect(),
        }
    }

    fn expect(&mut self, graph: &Graph, origin: Origin, value: Value) -> Result<(), String> {
        if self.read(graph, origin).contains(&value) { Ok(()) } else { Err(format!("{value} is not in {origin:?}")) }
    }

    fn execute(&mut self, graph: &Graph, frame: &Frame, inst: &Inst) -> Result<(), String> {
        for transfer in frame.sequence(&inst.moves) {
            let mut values = self.read(graph, transfer.from);
            let is_whole = transfer.ty == Type::Vector && !matches!(transfer.to, Location::Gpr(_));
            values.retain(|value| is_whole || graph[*value].ty != Type::Vector);
            parts(transfer.to, transfer.ty).for_each(|part| self.at(part).clone_from(&values));
        }
        if !inst.op.keeps_vectors() || inst.pause != Pause::Never && !inst.holds_vectors {
            let registers = self.0.iter_mut().take(REGISTER_COUNT);
            registers.for_each(|values| values.retain(|value| graph[*value].ty != Type::Vector));
        }
        let (destroyed, output) = (inst.destroyed(), inst.outputs.first().and_then(|output| output.register));
        for input in &inst.inputs {
            let origin = match (input.need, input.register) {
                (Need::Fixed(location), _) => Origin::Location(location),
                (_, Some(register)) if destroyed.contains(register) || input.is_late && output == Some(register) => {
                    return Err(format!("{} is overwritten before it is read", input.value));
                }
                (_, Some(register)) if RegisterSet::for_type(graph[input.value].ty).contains(register) => {
                    Origin::Location(register.location())
                }
                (Need::Any, None) => frame.spill_location(input.value),
                _ => return Err(format!("{} has no suitable register", input.value)),
            };
            self.expect(graph, origin, input.value)?;
        }
        let scratch = HOST.scratch.map(Location::Gpr).into_iter().chain([Location::Fpr(HOST.float_scratch)]);
        let outputs = inst.outputs.iter().filter_map(|output| output.register);
        let arguments = inst.inputs.iter().filter_map(|input| input.need.fixed());
        for location in destroyed.chain(outputs).map(Register::location).chain(scratch).chain(arguments) {
            self.at(location).clear();
        }
        if inst.pause != Pause::Never {
            self.pause(graph, frame, inst)?;
        }
        for output in &inst.outputs {
            let location = match (output.register, frame.spill_location(output.value)) {
                (Some(register), _) if output.fixed.is_none() && destroyed.contains(register) => {
                    return Err(format!("{} is put in a clobbered register", output.value));
                }
                (Some(register), _) => register.location(),
                (None, Origin::Location(slot)) => slot,
                (None, Origin::Constant(_)) => return Err(format!("{} has no place", output.value)),
            };
            self.0.iter_mut().for_each(|values| values.retain(|value| *value != output.value));
            self.at(location).push(output.value);
        }
        Ok(())
    }

    fn pause(&mut self, graph: &Graph, frame: &Frame, inst: &Inst) -> Result<(), String> {
        let mut mapped = State::default();
        for held in &inst.held {
            for location in frame.locations(held) {
                self.expect(graph, Origin::Location(location), held.value)?;
                if !std::mem::replace(mapped.at(location), self.at(location).clone()).is_empty() {
                    return Err(format!("{location:?} is listed twice"));
                }
            }
        }
        let is_held =
            |value| inst.held.iter().any(|held| held.value == value && frame.locations(held).next().is_some());
        if let Some(missing) = inst.kept().iter().find(|&&value| !is_held(value)) {
            return Err(format!("{missing} is missing from a frame state"));
        }
        if inst.pause == Pause::Safepoint {
            let can_move = |value: Value| is_traced(graph[value].ty) && !matches!(graph[value].op, Op::Const(_));
            for (index, values) in self.0.iter_mut().enumerate() {
                if mapped.0.get(index).is_none_or(SmallVec::is_empty) {
                    values.retain(|value| !can_move(*value));
                }
            }
        }
        Ok(())
    }

    /// Renames arguments to parameters, all at once.
    fn pass(&mut self, args: &[Value], params: &[Value]) {
        for values in self.0.iter_mut().filter(|values| !values.is_empty() && !params.is_empty()) {
            let passed = args.iter().zip(params).filter(|(arg, _)| values.contains(arg)).map(|(_, &param)| param);
            let passed: SmallVec<[Value; 2]> = passed.collect();
            values.retain(|value| !params.contains(value));
            values.extend(passed);
        }
    }

    /// Says whether anything was lost.
    fn meet(&mut self, other: &State) -> bool {
        let mut has_changed = false;
        for (index, values) in self.0.iter_mut().enumerate() {
            let before = values.len();
            values.retain(|value| other.0.get(index).is_some_and(|others| others.contains(value)));
            has_changed |= values.len() != before;
        }
        has_changed
    }
}
