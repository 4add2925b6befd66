//! The inlining policy, and the parsing of a callee in place of its call.

use super::calls::Call;
use super::flow::Flow;
use super::{Parser, Scope, Step};
use crate::environment::{Class, Hints, Method, MethodInfo};
use crate::ir::{HighOp, Op, RefType, Type, Value};
use std::rc::Rc;

/// Sizes in bytes of bytecode. A trivial method is no larger than a call to it.
const TRIVIAL_SIZE: usize = 12;
const SMALL_SIZE: usize = 35;
const WARM_SIZE: usize = 100;
const HOT_SIZE: usize = 325;
/// Executions of the call for each entry to the root.
const COLD_FREQUENCY: f32 = 0.005;
const WARM_FREQUENCY: f32 = 0.1;
const HOT_FREQUENCY: f32 = 0.4;
/// A method that has grown this large in its own compilation stays a call, unless it is small itself.
const LARGE_CODE: u32 = 3000;
/// Budgets in nodes of the graph. As each is passed, only smaller or hotter methods are still inlined.
const TIER_1_BUDGET: usize = 200;
const HOT_BUDGET: usize = 3000;
const LOOP_BUDGET: usize = 6000;
const SMALL_BUDGET: usize = 9000;
const FORCED_BUDGET: usize = 40_000;
/// The deepest inlining, not counting and counting `@ForceInline` methods.
const MAX_DEPTH: usize = 15;
const MAX_FORCED_DEPTH: usize = 80;

impl Parser<'_, '_> {
    fn flow_of(&mut self, method: Method, info: &MethodInfo) -> Option<Rc<Flow>> {
        let env = self.unit.env;
        self.flows.entry(method).or_insert_with(|| Flow::new(env, method, info).map(Rc::new)).clone()
    }

    pub(super) fn should_inline(&mut self, call: Call, info: &MethodInfo) -> bool {
        let Some(code) = info.code else { return false };
        if info.hints.contains(Hints::DONT_INLINE) || !info.hints.contains(Hints::HAS_RUN) {
            return false;
        }
        let nodes = self.unit.graph.nodes.len();
        let is_allowed = if info.hints.contains(Hints::FORCE_INLINE) {
            self.callers.len() < MAX_FORCED_DEPTH && nodes < FORCED_BUDGET
        } else {
            self.is_profitable(call, info, code.bytecode.len(), nodes)
        };
        is_allowed && self.flow_of(call.method, info).is_some()
    }

    fn is_profitable(&self, call: Call, info: &MethodInfo, size: usize, nodes: usize) -> bool {
        let scopes = || self.callers.iter().chain([&self.scope]);
        let depth = scopes().filter(|scope| !scope.info.hints.contains(Hints::FORCE_INLINE)).count();
        let recursion = scopes().filter(|scope| scope.method == call.method).count();
        let is_constructor = info.name == "<init>";
        if is_constructor && self.unit.env.is_subtype(info.holder, self.unit.settings.throwable_class) || recursion > 1
        {
            return false;
        }
        // A value's constructor takes its receiver on the heap, so a call would cost an allocation.
        let builds_value = is_constructor && self.unit.lattice.value_class(self.type_of(call.args[0])).is_some();
        if size <= TRIVIAL_SIZE || builds_value && size <= HOT_SIZE {
            return depth < 2 * MAX_DEPTH && nodes < FORCED_BUDGET;
        }
        let frequency = self.unit.frequency();
        // A call would put on the heap the very values that the copy is there for.
        let is_for_values = info.hints.contains(Hints::PASSES_OBJECTS)
            || self.unit.env.is_copy(call.method) && self.spares_allocation(call, info);
        if is_for_values && self.countdown.is_none() && frequency >= COLD_FREQUENCY && depth < 2 * MAX_DEPTH {
            return size <= 2 * HOT_SIZE && nodes < if size <= SMALL_SIZE { 2 * SMALL_BUDGET } else { SMALL_BUDGET };
        }
        if depth > MAX_DEPTH || frequency < COLD_FREQUENCY {
            return false;
        }
        if self.countdown.is_some() {
            return size <= SMALL_SIZE && frequency >= WARM_FREQUENCY && nodes < TIER_1_BUDGET;
        }
        let is_large = info.compiled_size > LARGE_CODE;
        if size <= SMALL_SIZE {
            return nodes < SMALL_BUDGET && (!is_large || frequency >= HOT_FREQUENCY && nodes < HOT_BUDGET);
        }
        let limit = match frequency {
            HOT_FREQUENCY.. => HOT_SIZE,
            WARM_FREQUENCY.. => WARM_SIZE,
            _ => 0,
        };
        let limit = if self.spares_allocation(call, info) { 2 * limit } else { limit };
        size <= limit && !is_large && nodes < if frequency > 4.0 { LOOP_BUDGET } else { HOT_BUDGET }
    }

    /// Whether the call takes a reference to a value that may otherwise stay off the heap.
    fn spares_allocation(&self, call: Call, info: &MethodInfo) -> bool {
        let declared = info.shape.receiver.map(|_| Some(info.holder)).into_iter().chain(info.parameter_classes.clone());
        call.args.iter().zip(declared).any(|(&arg, declared)| match self.unit.graph[arg].op {
            Op::High(HighOp::Seal(class) | HighOp::MakeValue(class)) => declared != Some(class),
            Op::Param => self.unit.lattice.value_class(self.type_of(arg)).is_some_and(|class| declared != Some(class)),
            _ => false,
        })
    }

    pub(super) fn inline(&mut self, call: Call, info: Rc<MethodInfo>) -> Step<Value> {
        let flow = self.flow_of(call.method, &info).expect("the method was found fit to inline");
        let receiver = info.shape.receiver.map(|_| call.args[0]);
        if let Some(receiver) = receiver {
            self.refine(receiver, RefType { non_null: true, ..self.unit.lattice.declared(Some(info.holder)) });
        }
        for (&arg, &class) in call.args.iter().skip(receiver.iter().len()).zip(&info.parameter_classes) {
            if class.is_some() {
                self.refine(arg, self.unit.lattice.declared(class));
            }
        }
        let is_construction =
            info.name == "<init>" && (self.scope.info.name != "<init>" || self.scope.receiver != receiver);
        let parent = self.state_during();
        let callee = Scope::new(call.method, info, flow, Some(parent), self.unit.block);
        self.callers.push(std::mem::replace(&mut self.scope, callee));
        self.set_arguments(call.args)?;
        self.lock_method();
        self.parse_from(0)?;
        let caller = self.callers.pop().expect("the caller was just pushed");
        let callee = std::mem::replace(&mut self.scope, caller);
        self.unit.graph.set_position(self.scope.parent, self.scope.method, self.scope.bci);
        self.throw_from(&callee.throws)?;
        let result = self.merge_results(&callee.returns, call.has_result)?;
        if is_construction {
            self.finish_construction(call.args[0], callee.info.holder);
        }
        Ok(result)
    }

    fn finish_construction(&mut self, object: Value, class: Class) {
        let is_constructed_here = !self.facts.constructed_elsewhere.contains(&object);
        if is_constructed_here {
            self.facts.constructed.insert(object);
        }
        if is_constructed_here && matches!(self.unit.graph[object].op, Op::Allocate { is_value: true, .. }) {
            let value = self.unit.effect(Op::High(HighOp::Seal(class)), Type::Ref, &[object], None);
            self.unit.graph.types[value] = RefType::instance(class);
            self.replace_in_frame(object, value);
        } else if self.unit.cache.class(class).has_final_fields {
            self.unit.freeze();
        }
    }
}
