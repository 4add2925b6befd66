//! Virtual and interface calls: devirtualization, and tests for the frequent classes of a receiver.

use super::calls::Call;
use super::checks::MATURE_TYPE_COUNT;
use super::{Parser, Step};
use crate::environment::{Class, Hints, Method, MethodInfo, TypeProfile};
use crate::ir::{DeoptReason, RefType, Value};
use abi::code_metadata::Assumption;
use classfile::bytecode::opcode;

/// The share of the receivers that a class must have to get a test of its own before a dispatch: if its method is then
/// inlined, and even if it is not.
const WORTHWHILE_SHARE: f32 = 0.1;
const DOMINANT_SHARE: f32 = 0.6;
/// A call that runs less often than this, for each entry to the root, is not worth samples.
const SAMPLED_FREQUENCY: f32 = 0.02;

/// What a call is expected to see.
struct Receivers {
    /// Each class with its count and the method that it selects, the most frequent first.
    cases: Vec<(Class, u32, Method)>,
    others: u32,
    /// Whether any other class may deoptimize, if none was seen.
    may_speculate: bool,
}

impl Parser<'_, '_> {
    /// Devirtualizes by the receiver's type or by class hierarchy analysis.
    fn devirtualize(&mut self, call: Call, info: &MethodInfo) -> Option<Method> {
        let (env, method, known) = (self.unit.env, call.method, self.type_of(call.args[0]));
        if let Some(class) = known.exact_class() {
            return env.select(class, method);
        }
        // The verifier does not prove that a receiver implements an interface.
        let is_proven =
            |&class: &Class| !self.unit.cache.class(class).is_interface && env.is_subtype(class, info.holder);
        let class = known.class.filter(is_proven).or(Some(info.holder).filter(is_proven))?;
        if info.hints.contains(Hints::FINAL) {
            return Some(method);
        }
        let target = env.unique_target(class, method)?;
        self.unit.assume(Assumption::UniqueTarget { class, method, target });
        Some(target)
    }

    pub(super) fn dispatch(&mut self, call: Call, profile: TypeProfile) -> Step<Value> {
        let (info, receiver) = (self.unit.cache.method(call.method), call.args[0]);
        if let Some(method) = self.devirtualize(call, &info) {
            return self.call_target(Call { method, ..call });
        }
        let Receivers { mut cases, others, may_speculate } = match self.sampled_cases(call, &info, profile)? {
            Some(sampled) => sampled,
            None => self.profiled_cases(call, profile),
        };
        let possible = cases.len();
        let mut left = cases.iter().map(|case| case.1).sum::<u32>() + others;
        let is_complete = others == 0 && may_speculate;
        if !is_complete {
            let is_trusted = self.countdown.is_none() && others > 0 && left >= MATURE_TYPE_COUNT;
            cases.retain(|&(_, count, method)| {
                let (method, share) = (self.in_context(method), count as f32 / left as f32);
                is_trusted && share >= DOMINANT_SHARE
                    || share >= WORTHWHILE_SHARE
                        && self.should_inline(Call { method, ..call }, &self.unit.cache.method(method))
            });
        }
        let (mut results, mut rest) = (Vec::new(), Some(self.unit.block));
        for (index, &(class, count, method)) in cases.iter().enumerate() {
            let Some(block) = rest else { break };
            self.unit.block = block;
            let test = self.has_class(receiver, class);
            let is_guarded = is_complete && index + 1 == cases.len();
            let sides = if is_guarded { [rest, None] } else { self.branch(test, count as f32 / (left + 1) as f32) };
            results.extend(self.follow(sides[0], |parser| {
                if is_guarded {
                    parser.guard(test, DeoptReason::TypeProfile)?;
                }
                parser.refine(receiver, RefType::instance(class));
                let mut args = call.args.to_vec();
                args[0] = parser.with_value_class(receiver);
                parser.call_target(Call { method, args: &args, ..call })
            })?);
            (rest, left) = (sides[1], left - count);
        }
        // The remaining call sees only the profile's classes that got no test of their own.
        let is_monomorphic = others == 0 && possible - cases.len() <= 1;
        results.extend(self.follow(rest, |parser| parser.call_selected(call, &info, is_monomorphic))?);
        self.merge_results(&results, call.has_result)
    }

    /// Those of these classes that the receiver can have here.
    fn cases(&self, call: Call, seen: impl Iterator<Item = (Class, u32)>) -> Vec<(Class, u32, Method)> {
        let (env, known) = (self.unit.env, self.type_of(call.args[0]));
        let is_possible = |class| !known.exact && known.class.is_none_or(|known| env.is_subtype(class, known));
        let possible = seen.filter(|&(class, _)| is_possible(class));
        possible.filter_map(|(class, count)| Some((class, count, env.select(class, call.method)?))).collect()
    }

    fn profiled_cases(&self, call: Call, profile: TypeProfile) -> Receivers {
        let cases = self.cases(call, profile.classes.into_iter().flatten());
        // Speculation on two classes cannot fail twice: after the first failure the profile has a third.
        let is_safe = cases.len() == profile.classes.len() || !self.has_failed(DeoptReason::TypeProfile);
        // A call of a factory, such as `iterator`, is rare beside the loop that follows. A fallback would let the object escape.
        let is_mature = cases.iter().map(|case| case.1).sum::<u32>() >= MATURE_TYPE_COUNT
            || matches!(cases[..], [(_, _, method)] if self.is_factory(method));
        Receivers { cases, others: profile.others, may_speculate: is_safe && is_mature }
    }

    /// Where the interpreter's profile has overflowed, tier 2 goes by samples for this caller, or takes some.
    fn sampled_cases(&mut self, call: Call, info: &MethodInfo, profile: TypeProfile) -> Step<Option<Receivers>> {
        if self.countdown.is_some() || profile.others == 0 || self.unit.frequency() < SAMPLED_FREQUENCY {
            return Ok(None);
        }
        let (env, scopes) = (self.unit.env, [&self.scope].into_iter().chain(self.callers.iter().rev()));
        let sampled = env.sampled_receivers(&scopes.map(|scope| (scope.method, scope.bci)).collect::<Vec<_>>());
        let receivers = sampled.as_ref().map(|sampled| {
            let fitting = sampled.classes.iter().copied().filter(|&(class, _)| env.is_subtype(class, info.holder));
            let cases = self.cases(call, fitting);
            let is_sure = sampled.others == 0 && (1..=profile.classes.len()).contains(&cases.len());
            let may_speculate = is_sure && !self.has_failed(DeoptReason::TypeProfile);
            // A rare class may have escaped the samples.
            Receivers { cases, others: sampled.others + u32::from(!may_speculate), may_speculate }
        });
        let is_settled = sampled.is_some_and(|sampled| sampled.is_of_whole_place)
            || receivers.as_ref().is_some_and(|receivers| receivers.may_speculate);
        if self.samples_receivers && !is_settled {
            self.sample_receiver(call.args[0])?;
        }
        Ok(receivers)
    }

    /// Whether this tier optimizes, and the method begins with an allocation.
    fn is_factory(&self, method: Method) -> bool {
        self.countdown.is_none()
            && self.unit.cache.method(method).code.is_some_and(|code| code.bytecode.first() == Some(&opcode::NEW))
    }
}
