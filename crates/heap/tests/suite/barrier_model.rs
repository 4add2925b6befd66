//! A model of the write barrier and of concurrent marking, checked in every state that it can reach.
//!
//! A program with one register changes a graph of three objects with one slot each. Its store and its card mark are separate
//! steps, and so are the marker's setting of a bit and its reading of the slot. Memory is as weak as can be: the marker
//! may miss any store since the last pause. Marking must never end with a reachable object unmarked.

use std::collections::HashSet;

const OBJECTS: usize = 3;
/// A set of objects.
type Set = u8;
type Pointer = Option<u8>;

/// A part of the protocol to leave out.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    CardMark,
    Log,
    LastPromotion,
    LastRootScan,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct State {
    /// The register, and a static field.
    roots: [Pointer; 2],
    slots: [Pointer; OBJECTS],
    /// The objects that have been stored to since the last pause. A stale value would at best mark more, so the marker
    /// reads either the current one or null.
    changed: Set,
    /// The object whose card the program has yet to mark.
    storing: Pointer,
    young: Set,
    dirty: Set,
    logged: Set,
    marked: Set,
    queued: Set,
    /// The object whose slot the marker is about to read.
    scanning: Pointer,
}

fn set_of(pointer: Pointer) -> Set {
    pointer.map_or(0, |object| 1 << object)
}

fn members(set: Set) -> impl Iterator<Item = u8> {
    (0..OBJECTS as u8).filter(move |object| set & 1 << object != 0)
}

impl State {
    fn reachable(&self) -> Set {
        let step = |set: Set, _| members(set).fold(set, |set, object| set | set_of(self.slots[usize::from(object)]));
        (0..OBJECTS).fold(set_of(self.roots[0]) | set_of(self.roots[1]), step)
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn program_steps(self, flaw: Option<Flaw>) -> Vec<Self> {
        if self.storing.is_some() {
            return vec![
                self.with(|it| it.dirty |= set_of(it.storing.take()) * Set::from(flaw != Some(Flaw::CardMark))),
            ];
        }
        let [register, field] = self.roots;
        let mut next =
            [[None, field], [field, register], [field, field]].map(|roots| self.with(|it| it.roots = roots)).to_vec();
        if let Some(object) = register.map(usize::from) {
            next.push(self.with(|it| it.roots[0] = it.slots[object]));
            // Storing null marks no card.
            next.extend([field, None].map(|value| {
                self.with(|it| {
                    (it.slots[object], it.storing) = (value, value.and(register));
                    it.changed |= set_of(register);
                })
            }));
        }
        next
    }

    fn marker_steps(self) -> Vec<Self> {
        if let Some(object) = self.scanning.map(usize::from) {
            let read = |value| self.with(|it| (it.scanning, it.queued) = (None, it.queued | set_of(value) & !it.young));
            return [read(self.slots[object].filter(|_| self.changed & 1 << object == 0)), read(self.slots[object])]
                .into();
        }
        let scan = |object, is_wanted: bool| move |it: &mut Self| it.scanning = is_wanted.then_some(object);
        let fresh = members(self.queued).map(|object| {
            let state = self.with(scan(object, self.marked & 1 << object == 0));
            Self { queued: self.queued & !(1 << object), marked: self.marked | 1 << object, ..state }
        });
        let again = members(self.logged).map(|object| Self {
            logged: self.logged & !(1 << object),
            ..self.with(scan(object, self.marked & 1 << object != 0))
        });
        fresh.chain(again).collect()
    }

    /// A young collection that promotes these objects.
    fn pause(self, promoted: Set, flaw: Option<Flaw>) -> Self {
        let young = self.young & !promoted;
        let remembered = members(!young).filter(|&object| set_of(self.slots[usize::from(object)]) & young != 0);
        Self {
            changed: 0,
            young,
            dirty: remembered.fold(0, |set, object| set | 1 << object),
            logged: self.logged | if flaw == Some(Flaw::Log) { 0 } else { self.dirty & !self.young },
            ..self
        }
    }

    /// Whether a pause that finishes marking now would miss an object.
    fn finishing_fails(self, flaw: Option<Flaw>) -> bool {
        let mut state = self.pause(if flaw == Some(Flaw::LastPromotion) { 0 } else { self.young }, flaw);
        if flaw != Some(Flaw::LastRootScan) {
            state.queued |= (set_of(state.roots[0]) | set_of(state.roots[1])) & !state.young;
        }
        while let Some(&next) = state.marker_steps().first() {
            state = next;
        }
        state.reachable() & !state.young & !state.marked != 0
    }
}

/// The number of states, unless marking fails in one.
fn check(flaw: Option<Flaw>) -> Option<usize> {
    let pointers = || (0..OBJECTS as u8).map(Some).chain([None]);
    let mut unvisited = Vec::new();
    for slots in pointers().flat_map(|a| pointers().flat_map(move |b| pointers().map(move |c| [a, b, c]))) {
        // The last object may be one that the program allocates during the cycle.
        let young = if slots.contains(&Some(2)) || slots[2].is_some() { 0 } else { 1 << 2 };
        let roots = [Some(2).filter(|_| young != 0), Some(0)];
        unvisited.push(State { roots, slots, young, queued: 1, ..State::default() });
    }
    let mut seen: HashSet<_> = unvisited.iter().copied().collect();
    while let Some(state) = unvisited.pop() {
        let mut next = [state.program_steps(flaw), state.marker_steps()].concat();
        if state.scanning.is_none() && state.storing.is_none() {
            if state.finishing_fails(flaw) {
                return None;
            }
            next.extend([0, state.young].map(|promoted| state.pause(promoted, flaw)));
        }
        unvisited.extend(next.into_iter().filter(|&state| seen.insert(state)));
    }
    Some(seen.len())
}

#[test]
fn marking_misses_nothing_in_any_interleaving() {
    assert!(check(None).is_some_and(|states| states > 10_000));
}

#[test]
fn every_part_of_the_protocol_is_needed() {
    use Flaw::*;
    for flaw in [CardMark, Log, LastPromotion, LastRootScan] {
        assert_eq!(check(Some(flaw)), None, "{flaw:?}");
    }
}
