//! Spill placement: decides where each evicted value is stored, by block frequency.
//!
//! A value never changes, so one store at any point between its definition and all of its evictions serves them all.
//! The alternative is a store at each eviction, which wins when those are on rare paths. With one store, the slot is
//! valid wherever that store dominates, and stack maps must name it there even while the value is also in a register.

use cranelift_entity::SecondaryMap;

use super::Flow;
use super::scan::{Definition, Eviction, Scanned};
use crate::backend::program::{Move, Place, Program};
use crate::ir::{Block, Value};

/// Adds the stores, records which spill slots are valid at each safepoint and exit, and says which values need a slot.
pub fn place(flow: &Flow, scanned: &Scanned, program: &mut Program) -> SecondaryMap<Value, bool> {
    let mut has_slot = SecondaryMap::<Value, bool>::new();
    let mut stored_in = SecondaryMap::<Value, Option<Block>>::new();
    for (value, definition) in scanned.definitions.iter() {
        if let Some(Definition { block, register: None, .. }) = *definition {
            (has_slot[value], stored_in[value]) = (true, Some(block));
        }
    }
    let mut evictions = scanned.evictions.clone();
    evictions.sort_by_key(|eviction| eviction.value);
    for evictions in evictions.chunk_by(|a, b| a.value == b.value) {
        let value = evictions[0].value;
        if std::mem::replace(&mut has_slot[value], true) {
            continue;
        }
        let single = cheapest_single_store(flow, scanned, evictions);
        let separate: f32 = evictions.iter().map(|eviction| flow.frequency(eviction.block)).sum();
        let stores = if separate < flow.frequency(single.block) {
            evictions
        } else {
            stored_in[value] = Some(single.block);
            std::slice::from_ref(&single)
        };
        for store in stores {
            let (from, ty) = (Place::Register(store.register), flow.graph[value].ty);
            program.blocks[store.block][store.index].moves.push(Move { from, to: Place::Spilled(value), ty });
        }
    }
    for &block in &flow.order {
        for held in program.blocks[block].iter_mut().flat_map(|inst| &mut inst.held) {
            held.is_spilled |= stored_in[held.value].is_some_and(|store| flow.cfg.dominates(store, block));
        }
    }
    has_slot
}

/// Right after the definition, or at the start of a block that dominates every eviction.
fn cheapest_single_store(flow: &Flow, scanned: &Scanned, evictions: &[Eviction]) -> Eviction {
    let (cfg, value) = (&flow.cfg, evictions[0].value);
    let definition = scanned.definitions[value].expect("an evicted value is defined");
    let dominators = |block| std::iter::successors(Some(block), |&block| cfg.dominator(block));
    let lowest = evictions.iter().fold(evictions[0].block, |lowest, eviction| {
        dominators(lowest).find(|&above| cfg.dominates(above, eviction.block)).expect("the entry dominates all")
    });
    let at_starts = dominators(lowest).take_while(|&block| block != definition.block).filter_map(|block| {
        let &(register, _) = scanned.entries[block].iter().find(|held| held.1 == value)?;
        Some(Eviction { value, register, block, index: 0 })
    });
    let register = definition.register.expect("it does not start spilled");
    let at_definition = Eviction { value, register, block: definition.block, index: definition.index };
    let stores = at_starts.chain([at_definition]);
    stores.min_by(|a, b| flow.frequency(a.block).total_cmp(&flow.frequency(b.block))).expect("there is one")
}
