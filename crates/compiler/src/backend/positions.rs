//! Builds the table of bytecode positions as instructions are emitted.
//!
//! An interrupt arrives after the instruction that took the time, so an instruction's position holds from just after
//! its start up to its end. A jump target's holds from its start, since the code before it has not just run.

use abi::positions::{Position, Positions};
use rustc_hash::FxHashMap;
use vmdata::LowAddress;

use crate::ir::{Graph, PositionId, StateId};

#[derive(Default)]
pub struct PositionRecorder {
    table: Positions,
    scopes: FxHashMap<(Option<StateId>, LowAddress), u32>,
    current: Option<PositionId>,
    /// The offset of a jump target after which no instruction has had a position yet.
    target: Option<u32>,
}

impl PositionRecorder {
    pub fn current(&self) -> Option<PositionId> {
        self.current
    }

    pub fn start_target(&mut self, offset: u32) {
        self.target.get_or_insert(offset);
    }

    /// An instruction without a position keeps that of its neighbour.
    pub fn start_instruction(&mut self, graph: &Graph, position: Option<PositionId>, offset: u32) {
        let Some(position) = position else { return };
        let start = self.target.take().unwrap_or(offset + 1);
        if self.current.replace(position) != Some(position) {
            let source = graph.positions[position];
            let scope = self.scope(graph, source.caller, source.method);
            self.table.mark(start, Position { scope, bci: source.bci });
        }
    }

    fn scope(&mut self, graph: &Graph, caller: Option<StateId>, method: LowAddress) -> u32 {
        if let Some(&known) = self.scopes.get(&(caller, method)) {
            return known;
        }
        let call = caller.map(|state| &graph[state]);
        let call = call.map(|frame| Position { scope: self.scope(graph, frame.parent, frame.method), bci: frame.bci });
        let scope = self.table.add_scope(method, call);
        self.scopes.insert((caller, method), scope);
        scope
    }

    pub fn finish(mut self) -> Positions {
        self.table.shrink_to_fit();
        self.table
    }
}
