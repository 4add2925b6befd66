//! Makes counted loops of those that test their counter with `!=`, or at their end.
//!
//! Both forms do the same as a test with `<` at the top if the counter starts within its limit. A guard before the loop
//! speculates that it does.

use super::{CanonicalLoop, Changed};
use crate::ir::{Block, Cond, Graph, HighOp, Op, RefType, Test, Type, Value};
use crate::passes::counters::step_of;
use crate::unit::Unit;

/// A test under which a loop goes on, with an invariant on the right.
struct Exit {
    from: Block,
    to: Block,
    goes_on: Test,
}

pub fn make_counted(unit: &mut Unit, lp: &CanonicalLoop) -> Option<Changed> {
    let (graph, header, latch) = (&unit.graph, lp.body.header, lp.state.and(lp.only_latch())?);
    let exits = lp.exits(graph);
    let tests =
        exits.iter().filter(|edge| lp.cfg.dominates(edge.0, latch)).filter_map(|&edge| Exit::of(graph, lp, edge));
    let counters = || {
        let steps = graph[header].params.iter().enumerate();
        steps.filter_map(|(index, &param)| Some((index, param, step_of(graph, param, graph.argument(latch, index))?)))
    };
    let (exit, index, step) = tests.into_iter().find_map(|exit| {
        let is_last = exits.len() == 1 && exit.ends_body(graph, lp, latch);
        let (index, _, step) = counters().find(|&(index, param, step)| match exit.goes_on.cond {
            Cond::Ne if step.abs() != 1 => false,
            Cond::Ne if exit.goes_on.a == param => true,
            Cond::Ne | Cond::Lt | Cond::Le | Cond::Gt | Cond::Ge => {
                is_last && exit.goes_on.a == graph.argument(latch, index)
            }
            _ => false,
        })?;
        Some((exit, index, step))
    })?;
    let (start, Test { cond, a, b: limit }) = (graph.argument(lp.preheader, index), exit.goes_on);
    let (within, up_to) = if step > 0 { (Cond::Lt, Cond::Le) } else { (Cond::Gt, Cond::Ge) };
    let cond = if cond == Cond::Ne { within } else { cond };
    if a == graph[header].params[index] {
        unit.before_terminator(lp.preheader, |unit| lp.speculate(unit, Test::new(up_to, start, limit)));
        exit.set_test(&mut unit.graph, exit.from, Test::new(cond, a, limit));
        return Some(Changed::Nodes);
    }
    let results = lp.results(&mut unit.graph);
    if results.iter().any(|&result| unit.ty(result) == Type::Vector) {
        return None;
    }
    unit.before_terminator(lp.preheader, |unit| lp.speculate(unit, Test::new(cond, start, limit)));
    exit.move_to_top(unit, lp, latch, &results, |params| Test::new(cond, params[index], limit));
    Some(Changed::Edges)
}

impl Exit {
    fn of(graph: &Graph, lp: &CanonicalLoop, (from, to): (Block, Block)) -> Option<Exit> {
        let branch = &graph[graph.terminator(from)];
        let Op::Branch(cond) = branch.op else { return None };
        let test = Test::new(cond, branch.args[0], branch.args[1]);
        let test = if graph[from].successors[0] == to { graph.negated(test) } else { test };
        let goes_on = [test, test.swapped()].into_iter().find(|test| lp.is_invariant(test.b))?;
        Some(Exit { from, to, goes_on })
    }

    /// Whether the test comes last. The parser has then put the poll before it, with a state that suits both outcomes.
    fn ends_body(&self, graph: &Graph, lp: &CanonicalLoop, latch: Block) -> bool {
        let is_idle = |&node: &Value| matches!(graph[node].op, Op::Jump | Op::High(HighOp::Checkpoint));
        lp.cfg.predecessors[latch][..] == [self.from] && graph[latch].nodes.iter().all(is_idle)
    }

    /// Rewrites the branch that ends `block`, of which one side is the exit.
    fn set_test(&self, graph: &mut Graph, block: Block, goes_on: Test) {
        let test = if graph[block].successors[0] == self.to { graph.negated(goes_on) } else { goes_on };
        let branch = graph.terminator(block);
        (graph[branch].op, graph[branch].args) = (Op::Branch(test.cond), [test.a, test.b][..].into());
    }

    /// Gives the loop a new header with the test. What the code after the loop uses comes there over the back edge.
    fn move_to_top(
        &self,
        unit: &mut Unit,
        lp: &CanonicalLoop,
        latch: Block,
        results: &[Value],
        test: impl Fn(&[Value]) -> Test,
    ) {
        let header = lp.body.header;
        let top = unit.graph.add_block(unit.graph[header].frequency);
        let graph = &mut unit.graph;
        let types: Vec<Type> = graph[header].params.iter().map(|&param| graph[param].ty).collect();
        let params: Vec<Value> = types.into_iter().map(|ty| graph.add_param(top, ty)).collect();
        let (entry, mut carried) = (graph.terminator(lp.preheader), graph[graph.terminator(latch)].args.clone());
        for &result in results {
            if !carried.contains(&result) {
                carried.push(result);
                let (ty, known) = (graph[result].ty, graph.types[result]);
                let (param, unused) = (graph.add_param(top, ty), graph.constant(ty, 0));
                graph.types[param] = RefType { non_null: false, ..known };
                graph[entry].args.push(unused);
            }
        }
        let position = |value| carried.iter().position(|&own| own == value).expect("each result is carried");
        lp.substitute_outside(graph, |graph, _, value| graph[top].params[position(value)]);

        let (branch, sides) = (graph[self.from].nodes.pop(), graph[self.from].successors.clone());
        graph.terminate(self.from, Op::Jump, &carried, &[top]);
        graph[top].nodes.extend(branch);
        graph[top].successors = sides;
        self.set_test(graph, top, test(&params));
        graph[latch].nodes.clear();
        graph[latch].frequency = graph[header].frequency;
        graph.terminate(latch, Op::Jump, &params, &[header]);
        graph[lp.preheader].successors[0] = top;
    }
}
