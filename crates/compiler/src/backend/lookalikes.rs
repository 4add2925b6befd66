//! Finds the numbers in a program that the assembler would take for [symbols](Symbol).
//!
//! The graph has noted its constants. These are the numbers that are no constants, or that the back end computes.

use vmdata::Symbol;

use super::Machine;
use super::program::{Base, Operand, Program};
use crate::ir::{Elements, Graph, Op};

/// The first symbol that some number resembles.
pub(super) fn first(graph: &Graph, program: &Program, machine: &Machine) -> Symbol {
    let (model, barrier) = (machine.objects.model, machine.objects.barrier);
    let mut numbers = vec![i64::from(barrier.cards), barrier.summary.into()];
    numbers.extend(graph.switches.values().flatten().map(|case| i64::from(case.0)));
    for inst in program.blocks.values().flatten() {
        for operand in &inst.operands {
            // An address with no register in it is that of a root slot or of metadata.
            if let Operand::Memory(mode, _) = operand
                && (mode.index.is_some() || !matches!(mode.base, Base::None))
            {
                numbers.push(mode.displacement.into());
            }
        }
        if let Op::AllocateArray(elements) = inst.op
            && let Some(length) = inst.immediate(1)
        {
            let bytes_each = match elements {
                Elements::Of(ty) => model.size_of(ty),
                Elements::Flat(flat) => flat.bytes_each.into(),
            };
            numbers.push(i64::from(length) * i64::from(bytes_each));
        }
    }
    numbers.into_iter().map(Symbol::resembling).chain(graph.lookalikes.iter().copied()).fold(Symbol::LIMIT, Ord::min)
}
