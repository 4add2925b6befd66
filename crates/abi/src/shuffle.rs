//! Parallel moves: turns one arrangement of values into another without overwriting any that is still needed.
//!
//! Unpacking adds no cycles. A reference first moves, like any argument, to where its value's word belongs. Once all
//! moves are done the fields load from there, into places that hold nothing.

use classfile::BasicType;
use vmdata::{EntryKind, Part, Passed, Shape, ValueShape};

use crate::{Argument, Location, Plan, Target};

/// Copies a whole word. Between two stack slots it may go through the second scratch register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    pub from: Location,
    pub to: Location,
}

/// Orders moves that are meant to happen at once. Their destinations differ, and none names a scratch register. A cycle
/// goes through the first scratch register or the floating-point one.
pub fn sequence(moves: impl IntoIterator<Item = Move>, target: &Target) -> Vec<Move> {
    sequence_with_vectors(moves, target, |_| false)
}

/// The same where some sources hold vectors, which only the floating-point scratch register has room for.
pub fn sequence_with_vectors(
    moves: impl IntoIterator<Item = Move>,
    target: &Target,
    holds_vector: impl Fn(Location) -> bool,
) -> Vec<Move> {
    let mut pending: Vec<Move> = moves.into_iter().filter(|step| step.from != step.to).collect();
    let mut ordered = Vec::with_capacity(pending.len());
    while let Some(&Move { from: blocking, .. }) = pending.first() {
        if let Some(ready) = pending.iter().position(|step| pending.iter().all(|other| other.from != step.to)) {
            ordered.push(pending.swap_remove(ready));
            continue;
        }
        // Only cycles remain, and the one broken here unwinds fully before the scratch register is needed again.
        let needs_fpr = matches!(blocking, Location::Fpr(_)) || holds_vector(blocking);
        let scratch = if needs_fpr { Location::Fpr(target.float_scratch) } else { Location::Gpr(target.scratch[0]) };
        ordered.push(Move { from: blocking, to: scratch });
        pending[0].from = scratch;
    }
    ordered
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldLoad {
    pub offset: u32,
    /// A nested value loads as the reference that becomes its word.
    pub ty: BasicType,
    pub to: Location,
}

/// Loads the fields of the heap copy that `word` holds. If that is null, clears the references among them instead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unpack {
    pub word: Location,
    pub nullable: bool,
    pub fields: Vec<FieldLoad>,
}

/// The steps, outer values first, that fill all of `parts` once the first of them holds a reference to `value`.
pub fn unpack(value: &ValueShape, nullable: bool, parts: &[Argument]) -> Vec<Unpack> {
    debug_assert_eq!(parts[0].part, Part::ValueWord);
    let mut steps = vec![Unpack { word: parts[0].location, nullable, fields: Vec::new() }];
    let mut rest = &parts[1..];
    for field in &value.fields {
        let own = take_parts(&mut rest, field.passed);
        steps[0].fields.push(FieldLoad { offset: field.offset, ty: field.passed.basic_type(), to: own[0].location });
        if let Passed::Fields(nested) = field.passed {
            steps.extend(unpack(nested, true, own));
        }
    }
    steps
}

/// Splits the parts of one argument off the front of `parts`.
pub fn take_parts<'a>(parts: &mut &'a [Argument], passed: Passed) -> &'a [Argument] {
    parts.split_off(..passed.parts().len()).expect("the convention belongs to the shape")
}

/// What an entry does after it has extended the stack. Stack locations are those of the normal convention.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shuffle {
    pub moves: Vec<Move>,
    pub unpacks: Vec<Unpack>,
}

impl Shuffle {
    /// From the convention of `entry` to the normal one.
    pub fn to_normal(shape: &Shape, plan: &Plan, entry: EntryKind, target: &Target) -> Shuffle {
        let incoming = plan.convention(entry);
        let (mut sources, mut destinations) =
            (&incoming.arguments[..], &plan.convention(EntryKind::Normal).arguments[..]);
        let after_extension = |location| match location {
            Location::Stack(offset) => Location::Stack(offset + incoming.extension),
            register => register,
        };
        let (mut moves, mut unpacks) = (Vec::new(), Vec::new());
        for (index, (arrives, wanted)) in shape.arguments(entry).zip(shape.arguments(EntryKind::Normal)).enumerate() {
            let (from, to) = (take_parts(&mut sources, arrives), take_parts(&mut destinations, wanted));
            let pairs = from.iter().zip(to);
            moves.extend(pairs.map(|(from, to)| Move { from: after_extension(from.location), to: to.location }));
            if let (Passed::Plain(_), Passed::Fields(value)) = (arrives, wanted) {
                let is_receiver = index == 0 && shape.receiver.is_some();
                unpacks.extend(unpack(value, !is_receiver, to));
            }
        }
        Shuffle { moves: sequence(moves, target), unpacks }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use fastrand::Rng;
    use vmdata::{LowAddress, ValueField};

    use super::*;
    use crate::x86_64::TARGET;
    use crate::{Convention, Fpr, Gpr};

    fn run<T: Clone>(moves: &[Move], state: &mut HashMap<Location, T>) {
        for step in moves {
            state.insert(step.to, state[&step.from].clone());
        }
    }

    #[test]
    fn random_moves_happen_as_if_at_once() {
        let mut rng = Rng::with_seed(1);
        let places =
            [0, 1, 2].map(|n| [Location::Gpr(Gpr(n)), Location::Fpr(Fpr(n)), Location::Stack(8 * u32::from(n))]);
        let places = places.as_flattened();
        for round in 0..2000 {
            let mut sources = places.to_vec();
            rng.shuffle(&mut sources);
            for _ in 0..round % 4 {
                sources[rng.usize(..places.len())] = places[rng.usize(..places.len())];
            }
            let moves: Vec<Move> = sources.iter().zip(places).map(|(&from, &to)| Move { from, to }).collect();
            let mut state = places.iter().map(|&place| (place, place)).collect();
            run(&sequence(moves.clone(), &TARGET), &mut state);
            assert!(moves.iter().all(|step| state[&step.to] == step.from), "{moves:?}");
        }
    }

    fn random_passed(rng: &mut Rng, depth: u32) -> Passed {
        if depth == 0 || rng.bool() {
            return Passed::Plain([BasicType::Int, BasicType::Double, BasicType::Reference][rng.usize(..3)]);
        }
        let fields = (0..rng.u32(..5)).map(|n| ValueField { offset: 8 * n, passed: random_passed(rng, depth - 1) });
        Passed::Fields(Box::leak(Box::new(ValueShape { class: LowAddress::NULL, fields: fields.collect() })))
    }

    /// Names each part by the argument and the field offsets that lead to it.
    fn name_parts(name: String, passed: Passed) -> Vec<String> {
        let mut names = vec![name.clone()];
        if let Passed::Fields(value) = passed {
            names.extend(
                value.fields.iter().flat_map(|field| name_parts(format!("{name}.{}", field.offset), field.passed)),
            );
        }
        names
    }

    fn named(shape: &Shape, plan: &Plan, entry: EntryKind) -> Vec<(Location, String)> {
        let names =
            shape.arguments(entry).enumerate().flat_map(|(index, passed)| name_parts(index.to_string(), passed));
        let convention = plan.convention(entry);
        let locations = convention.arguments.iter().map(|argument| match argument.location {
            Location::Stack(offset) => Location::Stack(offset + convention.extension),
            register => register,
        });
        locations.zip(names).collect()
    }

    #[test]
    fn random_signatures_reach_the_normal_convention() {
        [TARGET, crate::aarch64::TARGET].iter().for_each(check_random_signatures);
    }

    fn check_random_signatures(target: &Target) {
        let mut rng = Rng::with_seed(2);
        for _ in 0..2000 {
            let receiver = rng.bool().then(|| random_passed(&mut rng, 2));
            let parameters = (0..rng.u32(..12)).map(|_| random_passed(&mut rng, 2)).collect();
            let shape = Shape {
                receiver,
                parameters,
                result: Passed::Plain(BasicType::Void),
                is_dispatched: receiver.is_some() && rng.bool(),
            };
            let plan = Plan::new(&shape, target);
            for entry in [EntryKind::ReceiverOnly, EntryKind::AllReferences] {
                let Convention { extension, stack_bytes, .. } = *plan.convention(entry);
                assert_eq!(extension + stack_bytes, plan.convention(EntryKind::Normal).stack_bytes);
                assert_eq!(extension % target.stack_alignment, 0);

                let return_address = extension.checked_sub(8).filter(|_| target.pushed_return_address_bytes != 0);
                let return_address = return_address.map(|at| (Location::Stack(at), "return".to_owned()));
                let mut state = named(&shape, &plan, entry).into_iter().chain(return_address.clone()).collect();
                let shuffle = Shuffle::to_normal(&shape, &plan, entry, target);
                run(&shuffle.moves, &mut state);
                for step in &shuffle.unpacks {
                    for field in &step.fields {
                        state.insert(field.to, format!("{}.{}", state[&step.word], field.offset));
                    }
                }
                for (location, name) in named(&shape, &plan, EntryKind::Normal).into_iter().chain(return_address) {
                    assert_eq!(state[&location], name, "{shape:?}");
                }
            }
        }
    }
}
