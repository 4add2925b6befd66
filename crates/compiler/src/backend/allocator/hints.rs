//! Register hints, which save a later move: a value prefers the register of its next fixed use, or that of the block
//! parameter to which it is passed.

use cranelift_entity::SecondaryMap;

use super::Flow;
use super::liveness::DEAD;
use crate::backend::program::{Need, Program};
use crate::backend::registers::{Register, class_of};
use crate::ir::{Op, Value};

/// How many values in a row a hint is followed through. Parameters form cycles.
const MAX_CHAIN: usize = 8;

#[derive(Clone, Copy, Default)]
enum Hint {
    #[default]
    None,
    Register(Register),
    Like(Value),
}

pub struct Hints(SecondaryMap<Value, Hint>);

impl Hints {
    /// Earlier uses win, which are those on the hot paths.
    pub fn new(flow: &Flow, program: &Program) -> Hints {
        let graph = flow.graph;
        let mut hints = SecondaryMap::with_capacity(graph.nodes.len());
        for &block in flow.order.iter().rev() {
            let terminator = &graph[graph.terminator(block)];
            if terminator.op == Op::Jump {
                let params = &graph[graph[block].successors[0]].params;
                let pairs = terminator.args.iter().zip(params).filter(|(arg, param)| arg != param);
                pairs.for_each(|(&arg, &param)| hints[arg] = Hint::Like(param));
            }
            for inst in program.blocks[block].iter().rev() {
                for input in &inst.inputs {
                    if let Some(register) = input.need.fixed().and_then(Register::at) {
                        hints[input.value] = Hint::Register(register);
                    }
                }
                if let ([input, ..], [output]) = (&inst.inputs[..], &inst.outputs[..])
                    && matches!(inst.op, Op::Binary(_) | Op::Unary(_) | Op::Select(_))
                    && input.need == Need::Register
                    && input.next_use == DEAD
                    && class_of(graph[input.value].ty) == class_of(graph[output.value].ty)
                {
                    hints[input.value] = Hint::Like(output.value);
                }
            }
        }
        Hints(hints)
    }

    fn chain(&self, value: Value) -> impl Iterator<Item = Value> {
        let follow = |&value: &Value| if let Hint::Like(next) = self.0[value] { Some(next) } else { None };
        std::iter::successors(Some(value), follow).take(MAX_CHAIN)
    }

    pub fn of(&self, value: Value) -> Option<Register> {
        match self.0[self.chain(value).last()?] {
            Hint::Register(register) => Some(register),
            _ => None,
        }
    }

    /// Makes `register` the hint of the values that flow into `value`.
    pub fn settle(&mut self, value: Value, register: Register) {
        self.0[value] = Hint::Register(register);
    }

    /// After `value` got an arbitrary register, makes that the hint of the values that it merges with.
    pub fn suggest(&mut self, value: Value, register: Register) {
        if let Some(last) = self.chain(value).last().filter(|&last| matches!(self.0[last], Hint::None)) {
            self.settle(last, register);
        }
    }
}
