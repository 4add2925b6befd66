//! The planner: where each part of each argument and of the result travels.
//!
//! The receiver-only and all-references conventions depend only on their own argument lists, so a caller that
//! dispatches need not know the receiver's class. Only the normal convention has reserved slots.

use classfile::BasicType;
use vmdata::{EntryKind, Part, Passed, Shape};

use crate::{Location, Target, WORD};

const STACK_SLOT: u32 = WORD as u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Argument {
    pub part: Part,
    pub location: Location,
}

/// How one entry takes its arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Convention {
    /// The parts of [`Shape::arguments`], in order.
    pub arguments: Vec<Argument>,
    /// The aligned size of the stack area that the caller provides. The callee may overwrite all of it, padding
    /// included.
    pub stack_bytes: u32,
    /// How far the entry lowers the stack pointer to make room for the normal convention. This is `sp_inc`.
    pub extension: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    conventions: [Convention; 3],
    /// The offsets in the normal convention's stack area where the return address of another entry may lie.
    pub reserved: Vec<u32>,
    /// Empty for `void`. A value that does not fit the return registers is one reference.
    pub result: Vec<Argument>,
}

impl Plan {
    pub fn new(shape: &Shape, target: &Target) -> Plan {
        let parts = EntryKind::ALL.map(|entry| shape.arguments(entry).flat_map(Passed::parts).collect());
        Plan::of_parts(&parts, return_convention(shape.result, target), target)
    }

    pub(crate) fn of_parts(parts: &[Vec<Part>; 3], result: Vec<Argument>, target: &Target) -> Plan {
        let mut conventions = parts.each_ref().map(|parts| assign(parts, &[], target));
        let [normal, others @ ..] = &mut conventions;
        let on_stack = normal.arguments.iter().filter(|argument| matches!(argument.location, Location::Stack(_)));
        let argument_bytes = on_stack.count() as u32 * STACK_SLOT;

        // A reserved slot enlarges the area, after which the other entry may have to extend the stack too.
        let mut size = normal.stack_bytes;
        let reserved = loop {
            let extended = others.iter().filter(|other| other.stack_bytes < size);
            let mut reserved: Vec<u32> = extended.map(|other| size - other.stack_bytes - STACK_SLOT).collect();
            reserved.sort_unstable();
            reserved.dedup();
            reserved.retain(|_| target.pushed_return_address_bytes != 0);
            let needed = (argument_bytes + reserved.len() as u32 * STACK_SLOT).next_multiple_of(target.stack_alignment);
            if needed <= size {
                break reserved;
            }
            size = needed;
        };

        *normal = Convention { stack_bytes: size, ..assign(&parts[EntryKind::Normal as usize], &reserved, target) };
        for other in others {
            other.extension = size.saturating_sub(other.stack_bytes);
        }
        Plan { conventions, reserved, result }
    }

    pub fn convention(&self, entry: EntryKind) -> &Convention {
        &self.conventions[entry as usize]
    }

    /// Whether the method's frames need `sp_inc`.
    pub fn extends_stack(&self) -> bool {
        self.conventions.iter().any(|convention| convention.extension != 0)
    }

    /// The entry whose code serves for `entry`. The receiver-only entry has code of its own only if no other will do.
    pub fn shared_entry(&self, entry: EntryKind) -> EntryKind {
        let mut owners = [EntryKind::Normal, EntryKind::AllReferences].into_iter();
        owners.find(|&owner| self.convention(owner) == self.convention(entry)).unwrap_or(entry)
    }

    /// The entries with code of their own, in the order in which it lies.
    pub fn distinct_entries(&self) -> impl Iterator<Item = EntryKind> {
        let all = [EntryKind::ReceiverOnly, EntryKind::AllReferences, EntryKind::Normal];
        all.into_iter().filter(|&entry| self.shared_entry(entry) == entry)
    }

    pub fn returns_fields(&self) -> bool {
        self.result.first().is_some_and(|first| first.part == Part::ValueWord)
    }
}

fn is_float(part: Part) -> bool {
    matches!(part, Part::Plain(BasicType::Float | BasicType::Double))
}

fn assign(parts: &[Part], reserved: &[u32], target: &Target) -> Convention {
    let mut gprs = target.argument_gprs.iter().copied().map(Location::Gpr);
    let mut fprs = target.argument_fprs.iter().copied().map(Location::Fpr);
    let mut end = 0;
    let mut place = |&part: &Part| {
        let location = if is_float(part) { fprs.next() } else { gprs.next() }.unwrap_or_else(|| {
            while reserved.contains(&end) {
                end += STACK_SLOT;
            }
            end += STACK_SLOT;
            Location::Stack(end - STACK_SLOT)
        });
        Argument { part, location }
    };
    let arguments = parts.iter().map(&mut place).collect();
    Convention { arguments, stack_bytes: end.next_multiple_of(target.stack_alignment), extension: 0 }
}

fn assign_return_registers(result: Passed, target: &Target) -> Option<Vec<Argument>> {
    let mut gprs = target.return_gprs.iter().copied().map(Location::Gpr);
    let mut fprs = target.return_fprs.iter().copied().map(Location::Fpr);
    let place = |part| Some(Argument { part, location: if is_float(part) { fprs.next() } else { gprs.next() }? });
    result.parts().into_iter().map(place).collect()
}

pub fn fits_return_registers(result: Passed, target: &Target) -> bool {
    assign_return_registers(result, target).is_some()
}

/// The register of each part of a result.
pub fn return_convention(result: Passed, target: &Target) -> Vec<Argument> {
    assign_return_registers(result, target).unwrap_or_else(|| {
        vec![Argument { part: Part::Plain(BasicType::Reference), location: Location::Gpr(target.result()) }]
    })
}

#[cfg(test)]
mod tests {
    use vmdata::{LowAddress, ValueField, ValueShape};

    use super::*;
    use crate::x86_64::TARGET;

    fn value(ty: BasicType, count: usize) -> Passed {
        let fields = vec![ValueField { offset: 8, passed: Passed::Plain(ty) }; count];
        Passed::Fields(Box::leak(Box::new(ValueShape { class: LowAddress::NULL, fields })))
    }

    fn names(arguments: &[Argument]) -> String {
        arguments.iter().map(|argument| TARGET.name_of(argument.location)).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_method_without_values_has_one_entry() {
        let int = Passed::Plain(BasicType::Int);
        let plan =
            Plan::new(&Shape { receiver: None, parameters: vec![int; 9], result: int, is_dispatched: false }, &TARGET);
        assert_eq!(EntryKind::ALL.map(|entry| plan.shared_entry(entry)), [EntryKind::Normal; 3]);
        assert!(!plan.extends_stack() && plan.reserved.is_empty());
    }

    fn entries_of(receiver: Option<Passed>, parameter: Passed, is_dispatched: bool) -> (Vec<EntryKind>, usize) {
        let plan =
            Plan::new(&Shape { receiver, parameters: vec![parameter], result: parameter, is_dispatched }, &TARGET);
        (plan.distinct_entries().collect(), plan.reserved.len())
    }

    #[test]
    fn only_a_method_that_dispatch_reaches_has_a_receiver_only_entry() {
        use EntryKind::*;
        let wide = value(BasicType::Long, 9);
        assert_eq!(entries_of(Some(wide), wide, true), (vec![ReceiverOnly, AllReferences, Normal], 2));
        assert_eq!(entries_of(Some(wide), wide, false), (vec![AllReferences, Normal], 1));
        assert_eq!(entries_of(None, wide, false), (vec![AllReferences, Normal], 1));
    }

    #[test]
    fn two_entries_are_one_where_the_receiver_is_the_only_value() {
        let entries = entries_of(Some(value(BasicType::Long, 9)), Passed::Plain(BasicType::Int), true);
        assert_eq!(entries, (vec![EntryKind::AllReferences, EntryKind::Normal], 1));
    }

    #[test]
    fn dispatch_does_not_depend_on_the_receiver() {
        let wide = value(BasicType::Long, 9);
        let arguments = [wide, Passed::Plain(BasicType::Reference)].map(|receiver| {
            let plan = Plan::new(
                &Shape { receiver: Some(receiver), parameters: vec![wide], result: wide, is_dispatched: true },
                &TARGET,
            );
            plan.convention(EntryKind::ReceiverOnly).arguments.clone()
        });
        assert_eq!(arguments[0], arguments[1]);
    }

    #[test]
    fn a_result_is_fields_only_if_they_fit() {
        assert_eq!(names(&return_convention(value(BasicType::Double, 2), &TARGET)), "rax xmm0 xmm1");
        assert!(fits_return_registers(value(BasicType::Int, 10), &TARGET));
        assert!(!fits_return_registers(value(BasicType::Int, 11), &TARGET));
        assert_eq!(names(&return_convention(value(BasicType::Int, 11), &TARGET)), "rax");
    }
}
