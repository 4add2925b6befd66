//! Checks the heap's invariants, without changing anything. A fault is a panic that names the slot.

use std::collections::HashSet;

use layout::{CLASS_ALIGNMENT, OBJECT_ALIGNMENT};
use vmdata::{ClassHead, low_memory};

use crate::cards::CARD_BYTES;
use crate::pause::Pause;
use crate::regions::Regions;
use crate::roots::RootParts;
use crate::scan::{Slot, View, mirror_in};
use crate::space::{Kind, Space};
use crate::{Marking, RawObject, Roots};

pub fn verify(Pause { space, regions, roots, pending, .. }: Pause) {
    let mut verifier = Verifier { space, regions, young_seen: HashSet::new(), unscanned: Vec::new() };
    verifier.reach(*pending, 0);
    let RootParts { strong, weak } = roots.parts(false);
    for part in strong.into_iter().chain(weak) {
        part(&mut |root| verifier.reach(*root, std::ptr::from_mut(root).addr()));
    }
    (0..regions.all.len()).for_each(|region| verifier.check_region(region));
    while let Some(view) = verifier.unscanned.pop() {
        let needs_cards = view.is_long_array();
        view.all_slots(&mut |slot: Slot| {
            let (target, slot) = (slot.get(), slot.address());
            verifier.reach(target, slot);
            let is_known = !needs_cards || space.cards.is_dirty(slot) || !space.is_young(target);
            assert!(is_known, "slot {slot:#x} of young {:x?} missed a barrier", view.object);
        });
    }
    check_accounts(space, regions);
}

fn check_accounts(space: &Space, regions: &Regions) {
    let in_use = (0..regions.all.len()).filter(|&region| space.kind(region) != Kind::FREE).count();
    let in_reserve = usize::from(space.is_reserve_in_use());
    assert_eq!(in_use - in_reserve, regions.in_use(space), "regions in use are miscounted");
    let bytes = regions.all.iter().map(|region| region.used).chain(regions.large.all().map(|(_, size)| size));
    assert_eq!(bytes.sum::<usize>(), regions.used_bytes(), "bytes are miscounted");
    let (mut young, mut young_large) = (regions.young.clone(), regions.large.young.clone());
    young.sort_unstable();
    young_large.sort_unstable();
    assert!(regions.of_kind(space, Kind::YOUNG).eq(young), "young regions are mislisted");
    let large = regions.large.all().map(|(object, _)| object);
    assert!(large.filter(|&object| space.is_young(object)).eq(young_large), "young large objects are mislisted");
    let (mut end_of_previous, mut taken) = (0, Vec::new());
    for (pages, _) in regions.large.runs() {
        assert!(pages.start >= end_of_previous, "the pages at {pages:x?} have two objects");
        end_of_previous = pages.end;
        taken.extend(space.split(pages).map(|(region, _)| region));
    }
    taken.dedup();
    assert!(regions.of_kind(space, Kind::LARGE).eq(taken), "regions of large objects are mislisted");
}

/// A marking of its own with the world stopped, which follows no referent. It shares no code with the collectors'.
pub fn strongly_reachable(space: &Space, roots: &mut dyn Roots, pending: RawObject) -> HashSet<RawObject> {
    let mut reached = Reached::default();
    reached.mark(pending);
    roots.start_marking().into_iter().for_each(|part| part(&mut |root| reached.mark(*root)));
    loop {
        while let Some(object) = reached.unscanned.pop() {
            // SAFETY: a root or a slot referred to it.
            let view = unsafe { View::new(object, space.model) };
            view.strong_slots(&mut |slot: Slot| reached.mark(slot.get()));
            // SAFETY: it has an instance.
            reached.mark(unsafe { mirror_in(view.class.mirror) });
        }
        roots.continue_marking(&mut reached);
        if reached.unscanned.is_empty() {
            return reached.all;
        }
    }
}

/// Checks that a concurrent cycle has marked what [`strongly_reachable`] found in its last pause.
pub fn check_marks(space: &Space, expected: &HashSet<RawObject>) {
    for &object in expected {
        assert!(space.marks().contains(object), "concurrent marking has missed {object:x?}");
    }
}

#[derive(Default)]
struct Reached {
    all: HashSet<RawObject>,
    unscanned: Vec<RawObject>,
}

impl Marking for Reached {
    fn is_marked(&self, object: RawObject) -> bool {
        self.all.contains(&object)
    }

    fn mark(&mut self, object: RawObject) {
        if !object.is_null() && self.all.insert(object) {
            self.unscanned.push(object);
        }
    }
}

struct Verifier<'a> {
    space: &'a Space,
    regions: &'a Regions,
    young_seen: HashSet<RawObject>,
    unscanned: Vec<View>,
}

impl Verifier<'_> {
    /// Old objects are checked whether they are reachable or not, because card scanning follows them all.
    fn check_region(&mut self, region: usize) {
        let (space, bounds) = (self.space, self.space.bounds(region));
        let (kind, cards) = (space.kind(region), &space.cards);
        assert!(!kind.is_being_collected(), "region {region} is left as {kind:?}");
        if kind == Kind::YOUNG {
            assert!(bounds.clone().step_by(CARD_BYTES).all(|card| cards.is_dirty(card)), "young card is clean");
        }
        let mut end_of_previous = 0;
        for object in space.starts().in_range(bounds) {
            assert!(matches!(kind, Kind::OLD | Kind::LARGE), "{object:x?} is marked in a region of {kind:?}");
            assert!(object.0 >= end_of_previous, "{object:x?} overlaps the object before it");
            let view = self.inspect(object).unwrap_or_else(|fault| panic!("old {object:x?} {fault}"));
            end_of_previous = object.0 + view.size();
            view.all_slots(&mut |slot: Slot| {
                let (target, slot) = (slot.get(), slot.address());
                self.reach(target, slot);
                let remembered = cards.is_dirty(slot) && cards.summary_is_dirty(slot);
                assert!(remembered || !space.is_young(target), "slot {slot:#x} of {object:x?} missed a barrier");
            });
        }
    }

    fn reach(&mut self, object: RawObject, slot: usize) {
        if object.is_null() {
            return;
        }
        let view = self.inspect(object).unwrap_or_else(|fault| panic!("{object:x?} in slot {slot:#x} {fault}"));
        if self.space.is_young(object) && self.young_seen.insert(object) {
            self.unscanned.push(view);
        }
    }

    fn inspect(&self, object: RawObject) -> Result<View, &'static str> {
        let check = |holds: bool, fault| if holds { Ok(()) } else { Err(fault) };
        let (space, model) = (self.space, self.space.model);
        check(space.memory.range().contains(&object.0), "is outside the heap")?;
        check(object.0.is_multiple_of(OBJECT_ALIGNMENT), "is misaligned")?;
        let (kind, region) = (space.kind_of(object), space.region_of(object.0));
        let is_large = self.regions.large.contains(object);
        check(kind == Kind::YOUNG || is_large || space.starts().contains(object), "is no object, or a dead one")?;
        let top = match is_large {
            true => object.0 + self.regions.large.size(object),
            false => space.bounds(region).start + self.regions.all[region].used,
        };
        check(object.0 + model.header_size() as usize <= top, "is beyond its region's objects")?;

        // SAFETY: the header is inside the heap.
        let mark = unsafe { object.mark() };
        check(mark.forwardee().is_none(), "is forwarded")?;
        // SAFETY: the header is inside the heap.
        let class = unsafe { object.class_address(mark, model.classes) };
        check((1..low_memory::END).contains(&class) && class.is_multiple_of(CLASS_ALIGNMENT), "has no class")?;
        // SAFETY: a wrong address here can at worst crash a process that is corrupt already.
        let head = unsafe { &*std::ptr::with_exposed_provenance::<ClassHead>(class) };
        check(head.address.get() == class, "has no class")?;
        check(head.initial_mark.is_value() == mark.is_value(), "has the wrong value bit")?;

        // SAFETY: it has a class and is not forwarded.
        let view = unsafe { View::new(object, model) };
        let size = view.size();
        check(size > 0 && size.is_multiple_of(OBJECT_ALIGNMENT) && object.0 + size <= top, "has a wrong size")?;
        Ok(view)
    }
}
