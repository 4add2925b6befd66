//! Exceptions that calls and `athrow` raise: landing pads, handlers, and unwinding through inlined scopes.

use super::flow::may_reach_handler;
use super::{Edge, Parser, Step, Stop};
use crate::builder::RARE;
use crate::environment::{Class, Hints};
use crate::ir::{Block, Cond, DeoptReason, Op, RefType, Resume, Type, Value};
use classfile::bytecode::decode;
use rustc_hash::FxHashSet;
use vmdata::RuntimeCall;

impl Parser<'_, '_> {
    /// Whether a call here gets a landing pad. Without one, the runtime deoptimizes a frame that must see the
    /// exception.
    pub(super) fn expects_exception(&self) -> bool {
        !self.unit.settings.traps_exceptions
            && self.callers.iter().chain([&self.scope]).any(|scope| {
                scope.info.hints.contains(Hints::CATCHES)
                    && (scope.locked.is_some() || !scope.flow.catches(scope.bci).is_empty())
            })
    }

    /// Ends the block after a call and its results, and goes on where the call returns.
    pub(super) fn add_landing_pad(&mut self) -> Step {
        let (from, frequency) = (self.unit.block, self.unit.frequency());
        let [normal, pad] = [frequency, frequency * RARE * 100.0].map(|frequency| self.new_block(from, frequency));
        self.unit.graph.terminate(from, Op::Catch, &[], &[normal, pad]);
        self.unit.block = pad;
        let exception = self.unit.effect(Op::CaughtException, Type::Ref, &[], None);
        self.unit.graph.types[exception] =
            RefType { class: Some(self.unit.settings.throwable_class), ..RefType::NON_NULL };
        self.throw_from(&[(pad, exception)])?;
        self.unit.block = normal;
        Ok(())
    }

    /// Ends the current block by throwing as the runtime call does. The current frame is left as it is.
    pub(super) fn fail_check(&mut self, throw: RuntimeCall, args: &[Value]) -> Step {
        let instruction = decode(self.scope.flow.code.bytecode, self.scope.bci).map(|decoded| decoded.0);
        if !self.expects_exception() || !instruction.is_ok_and(may_reach_handler) {
            let state = self.state_during();
            self.unit.effect(Op::CallRuntime(throw), Type::Void, args, Some(state));
            self.unit.effect(Op::Unreachable, Type::Void, &[], None);
            return Ok(());
        }
        if let Some(stand_in) = self.unit.env.unseen_exception(throw)
            && self.is_dropped(self.unit.env.class_of(stand_in))
        {
            let exception = self.unit.object(stand_in);
            return self.throw_from(&[(self.unit.block, exception)]);
        }
        let (args, state) = ([&[self.unit.int(throw as i32)], args].concat(), self.state_before());
        let exception = self.unit.effect(Op::CallRuntime(RuntimeCall::MakeException), Type::Ref, &args, Some(state));
        self.unit.graph.types[exception] =
            RefType { class: Some(self.unit.settings.throwable_class), ..RefType::NON_NULL };
        self.throw_from(&[(self.unit.block, exception)])
    }

    /// Whether an exception of this class, thrown here, ends in a handler of this compilation, and none on its way looks at it.
    fn is_dropped(&self, class: Class) -> bool {
        let scopes: Vec<_> = [&self.scope].into_iter().chain(self.callers.iter().rev()).collect();
        // Each throw is a depth in `scopes`, and an instruction of that method.
        let (mut throws, mut seen) = (vec![(0, self.scope.bci)], FxHashSet::default());
        'throws: while let Some((depth, bci)) = throws.pop() {
            if !seen.insert((depth, bci)) {
                continue;
            }
            let scope = scopes[depth];
            for handler in scope.flow.catches(bci) {
                let caught = match handler.catch_type {
                    0 => Some(self.unit.settings.throwable_class),
                    index => self.unit.env.catch_class(scope.method, index),
                };
                let Some(caught) = caught else { return false };
                if self.unit.env.is_subtype(class, caught) {
                    let Some(rethrows) = scope.flow.rethrows(handler.handler.into()) else { return false };
                    throws.extend(rethrows.into_iter().map(|bci| (depth, bci)));
                    continue 'throws;
                }
            }
            let Some(caller) = scopes.get(depth + 1) else { return false };
            throws.push((depth + 1, caller.bci));
        }
        true
    }

    /// `athrow`.
    pub(super) fn throw_by_instruction(&mut self, exception: Value) -> Step {
        if !self.unit.settings.traps_exceptions {
            return self.throw(exception);
        }
        self.allow_escape(&[exception]);
        self.fail_check(RuntimeCall::Throw, &[exception]).and(Err(Stop::PathEnded))
    }

    /// The current instruction throws at the end of these open blocks. The current frame is left as it is.
    pub(super) fn throw_from(&mut self, throws: &[(Block, Value)]) -> Step {
        if throws.is_empty() {
            return Ok(());
        }
        let frame = self.scope.frame.clone();
        let mut edges = Vec::new();
        for &(from, exception) in throws {
            self.leave_only(exception);
            edges.push(Edge { from, frame: self.scope.frame.clone() });
        }
        self.merge_frames(edges, self.scope.bci, Resume::Throw);
        let exception = self.pop(classfile::BasicType::Reference)?;
        super::control::unless_ended(self.throw(exception))?;
        self.scope.frame = frame;
        Ok(())
    }

    fn leave_only(&mut self, exception: Value) {
        // A method that has no operands of its own may still pass an exception on.
        let (base, frame) = (self.scope.max_locals(), &mut self.scope.frame);
        frame.slots.resize(frame.slots.len().max(base + 1), None);
        frame.top = base;
        self.push(exception);
    }

    /// Ends the path by throwing an exception that is not null from the current instruction.
    pub(super) fn throw(&mut self, exception: Value) -> Step {
        self.leave_only(exception);
        let (method, bci) = (self.scope.method, self.scope.bci);
        let flow = self.scope.flow.clone();
        for handler in flow.catches(bci) {
            if handler.catch_type == 0 {
                return self.go_to(handler.handler.into());
            }
            let Some(class) = self.unit.env.catch_class(method, handler.catch_type) else {
                let state = self.state_at(bci, Resume::Throw);
                return Err(self.deoptimize(DeoptReason::Unresolved, state));
            };
            let is_caught = self.is_instance(exception, class);
            let test = self.unit.test(Cond::Ne, is_caught, 0);
            let [caught, missed] = self.branch(test, 0.7);
            self.follow(caught, |parser| parser.go_to(handler.handler.into()))?;
            self.unit.block = missed.ok_or(Stop::PathEnded)?;
        }
        self.unlock_method();
        if self.callers.is_empty() {
            self.unit.effect(Op::CallRuntime(RuntimeCall::Throw), Type::Void, &[exception], None);
            self.unit.effect(Op::Unreachable, Type::Void, &[], None);
        } else {
            self.scope.throws.push((self.unit.block, exception));
        }
        Err(Stop::PathEnded)
    }
}
