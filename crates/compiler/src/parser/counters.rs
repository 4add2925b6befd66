//! The counters in compiled code. Those of tier 1, for invocations and back edges, tell the runtime when a method is due
//! for tier 2. That of tier 2 says when to take a sample of a receiver.

use super::{Parser, Step};
use crate::TRIPS_PER_CALL;
use crate::builder::RARE;
use crate::ir::{Access, Alias, BinaryOp, Cond, DeoptReason, Op, RefType, Resume, StateId, Storage, Type, Value};
use std::mem::offset_of;
use vmdata::{Countdowns, RuntimeCall, ThreadHead};

/// A countdown needs an alias class that no Java field has. It shares that of owner words, which errs on the safe side:
/// tier 1 code reloads an owner word in every loop, and always has the assumption `KeepsOwnership`.
const COUNTER: Alias = Alias::OwnerWord;

impl Parser<'_, '_> {
    pub(super) fn count_call(&mut self) -> Step {
        let Some(counter) = self.countdown else { return Ok(()) };
        let state = self.state_at(0, Resume::Execute);
        self.count_down(counter, TRIPS_PER_CALL, |parser| Ok(parser.report_heat(state)))
    }

    /// Counts an iteration. If tier 2 code exists by then, the frame deoptimizes, since only the interpreter can make
    /// an OSR entry.
    pub(super) fn count_trip(&mut self, state: StateId) -> Step {
        let Some(counter) = self.countdown else { return Ok(()) };
        self.count_down(counter, 1, |parser| {
            let is_replaced = parser.report_heat(state);
            let stays = parser.unit.test(Cond::Eq, is_replaced, 0);
            parser.guard_with(stays, DeoptReason::Replaced, state).map(|()| is_replaced)
        })
    }

    /// Tells the runtime the class of this receiver now and then.
    pub(super) fn sample_receiver(&mut self, receiver: Value) -> Step {
        let (base, index) = (self.unit.emit(Op::Thread, Type::I64, &[]), self.unit.long(0));
        let offset = offset_of!(ThreadHead, dispatches_left) as i32;
        let access = Access { pinned: true, ..Access::new(Storage::I32, offset, Alias::OffHeap) };
        let old = self.unit.load(base, access, RefType::default());
        let left = self.unit.binary_with(BinaryOp::Sub, old, 1);
        let has_expired = self.unit.test(Cond::Lt, left, 0);
        let sample = |parser: &mut Self| {
            let (class, state) = (parser.class_of(receiver), parser.state_before());
            Ok(parser.unit.effect(Op::CallRuntime(RuntimeCall::SampleReceiver), Type::I32, &[class], Some(state)))
        };
        let left = self.choose(has_expired, RARE, sample, |_| Ok(left))?;
        self.unit.effect(Op::Store(access), Type::Void, &[base, index, left], None);
        Ok(())
    }

    fn count_down(&mut self, counter: usize, amount: u32, expired: impl FnOnce(&mut Self) -> Step<Value>) -> Step {
        let (base, index) = (self.unit.emit(Op::Thread, Type::I64, &[]), self.unit.long(0));
        let access = Access::new(Storage::I32, Countdowns::offset(counter) as i32, COUNTER);
        let old = self.unit.load(base, access, RefType::default());
        let left = self.unit.binary_with(BinaryOp::Sub, old, amount.into());
        self.unit.effect(Op::Store(access), Type::Void, &[base, index, left], None);
        let has_expired = self.unit.test(Cond::Lt, left, 0);
        self.choose(has_expired, RARE, |parser| expired(parser).map(|_| left), |_| Ok(left)).map(drop)
    }

    fn report_heat(&mut self, state: StateId) -> Value {
        let method = self.unit.graph.address(self.callers.first().unwrap_or(&self.scope).method);
        self.unit.effect(Op::CallRuntime(RuntimeCall::HotCode), Type::I32, &[method], Some(state))
    }
}
