//! Random changes to an object graph, compared with a shadow of it. An object's hash is its index in the shadow.

use std::collections::HashMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use heap::{HeapConfig, PauseGoal, RawObject, Request};
use layout::{HeaderMode, LockState, ReferenceEncoding};
use vmdata::ReferenceStrength;

use crate::mock::{REFERENT, Type, Vm};

const ROOTS: usize = 48;
const LOCK_STATES: [LockState; 3] = [LockState::Unlocked, LockState::Locked, LockState::Inflated];

struct Model {
    vm: Vm,
    random: fastrand::Rng,
    /// Each object's type and slots. Number zero is null.
    shadow: Vec<(Type, Vec<usize>)>,
    strong: [usize; ROOTS],
    weak: [usize; ROOTS],
    /// Pinned objects, at addresses that must not change. Each is also a root after the first `ROOTS`.
    pinned: Vec<RawObject>,
}

impl Model {
    fn allocate(&mut self, root: usize) {
        let ty = match self.random.u32(..1000) {
            0 => Type::Objects(self.random.usize(30_000..150_000)),
            1..4 => Type::Bytes(self.random.usize(200_000..1_200_000)),
            4..30 => Type::Bytes(self.random.usize(..100_000)),
            30..200 => Type::Objects(self.random.usize(..300)),
            200..250 => Type::Mirror(self.random.usize(..9)),
            250..300 => Type::Reference(ReferenceStrength::Weak),
            _ => Type::Node,
        };
        let Some(object) = self.vm.allocate(ty) else {
            self.compare();
            // Dropping less could leave the heap full, and every later step a futile collection.
            let kept = self.random.usize(..ROOTS);
            self.strong[kept..].fill(0);
            self.vm.roots.strong[kept..ROOTS].fill(RawObject::NULL);
            return self.unpin();
        };
        let id = self.shadow.len();
        self.vm.set_mark(object, self.vm.mark(object).with_hash(id as u32).with_lock_state(LOCK_STATES[id % 3]));
        self.shadow.push((ty, vec![0; ty.slots()]));
        match ty {
            Type::Bytes(_) => self.vm.bytes(object).fill(id as u8),
            _ if ty.slots() > 0 => {
                let slot = if matches!(ty, Type::Reference(_)) { REFERENT } else { 0 };
                self.vm.set(object, slot, self.vm.at(root));
                self.shadow[id].1[slot] = self.strong[root];
            }
            _ => {}
        }
        (self.strong[root], self.vm.roots.strong[root]) = (id, object);
    }

    fn unpin(&mut self) {
        if let Some(object) = self.pinned.pop() {
            assert_eq!(self.vm.roots.strong.pop(), Some(object));
            self.vm.heap.unpin(object);
        }
    }

    fn step(&mut self) {
        let (root, other) = (self.random.usize(..ROOTS), self.random.usize(..ROOTS));
        let (id, object) = (self.strong[root], self.vm.at(root));
        let (ty, slots) = &mut self.shadow[id];
        let slot = (!slots.is_empty() && !matches!(ty, Type::Reference(_))).then(|| self.random.usize(..slots.len()));
        match (self.random.u32(..2000), slot) {
            (0, _) => _ = self.vm.collect(Request::FULL),
            (1..8, _) => _ = self.vm.collect_young(),
            (8..12, _) => self.compare(),
            (12..14, _) if id != 0 => {
                self.vm.heap.pin(object);
                self.pinned.push(object);
                self.vm.roots.strong.push(object);
            }
            (14..20, _) => self.unpin(),
            (20..22, _) => _ = self.vm.collect(Request::CYCLE),
            (22..60, _) => _ = self.vm.work(self.random.usize(..40)),
            (60..100, _) => (self.weak[other], self.vm.roots.weak[other]) = (id, object),
            (100..130, _) => (self.strong[root], self.vm.roots.strong[root]) = (0, RawObject::NULL),
            (130..700, Some(slot)) => {
                self.vm.set(object, slot, self.vm.at(other));
                slots[slot] = self.strong[other];
            }
            (700..900, Some(slot)) => {
                (self.strong[other], self.vm.roots.strong[other]) = (slots[slot], self.vm.get(object, slot));
            }
            _ => self.allocate(root),
        }
    }

    fn compare(&mut self) {
        let mut addresses = HashMap::from([(0, RawObject::NULL)]);
        let mut weak: Vec<_> = self.weak.into_iter().zip(self.vm.roots.weak.clone()).collect();
        let mut work: Vec<_> = self.strong.into_iter().zip(self.vm.roots.strong.clone()).collect();
        while let Some((id, object)) = work.pop() {
            if let Some(known) = addresses.insert(id, object) {
                assert_eq!(known, object);
                continue;
            }
            let (mark, (ty, slots)) = (self.vm.mark(object), &self.shadow[id]);
            assert_eq!((mark.hash() as usize, mark.lock_state()), (id, LOCK_STATES[id % 3]));
            match *ty {
                Type::Bytes(length) => assert!(*self.vm.bytes(object) == vec![id as u8; length]),
                Type::Reference(_) => weak.push((slots[REFERENT], self.vm.get(object, REFERENT))),
                _ => {
                    let targets = slots.iter().enumerate().map(|(slot, &id)| (id, self.vm.get(object, slot)));
                    work.extend(targets.filter(|&target| target != (0, RawObject::NULL)));
                }
            }
        }
        for (id, object) in weak {
            match addresses.get(&id) {
                Some(&strongly_reached) => assert_eq!(object, strongly_reached),
                None => assert!(object.is_null() || self.vm.mark(object).hash() as usize == id),
            }
        }
        self.vm.heap.take_pending_references();
    }
}

fn run(config: HeapConfig, seed: u64, steps: usize) -> ReferenceEncoding {
    let mut vm = Vm::new(HeapConfig { verify: true, verify_before: true, ..config });
    (vm.roots.strong, vm.roots.weak) = (vec![RawObject::NULL; ROOTS], vec![RawObject::NULL; ROOTS]);
    let (random, shadow) = (fastrand::Rng::with_seed(seed), vec![(Type::Bytes(0), Vec::new())]);
    let mut model = Model { vm, random, shadow, strong: [0; ROOTS], weak: [0; ROOTS], pinned: Vec::new() };
    (0..steps).for_each(|_| model.step());
    model.compare();
    let statistics = model.vm.heap.statistics();
    assert!(statistics.young.count > 10 && statistics.full.count > 0, "{statistics:?}");
    assert!(model.vm.heap.cycles().ended > 0);
    model.vm.heap.model().references
}

#[test]
fn graphs_survive_in_every_mode() {
    for (seed, header) in (0..).zip([HeaderMode::Compact, HeaderMode::NarrowClass, HeaderMode::WideClass]) {
        let config = HeapConfig { header, ..HeapConfig::new(32 << 20) };
        // Tests that run beside this one may take the addresses that need no shift.
        assert!(matches!(run(config, seed, 15_000), ReferenceEncoding::Narrow { .. }));
        let shifted = run(HeapConfig { lowest_address: 20 << 30, ..config }, seed + 10, 15_000);
        assert_eq!(shifted, ReferenceEncoding::Narrow { shift: 3 });
        let lowest_address = if seed == 0 { 40 << 30 } else { 0 };
        let wide = run(HeapConfig { lowest_address, wide_references: seed != 0, ..config }, seed + 20, 15_000);
        assert_eq!(wide, ReferenceEncoding::Wide);
    }
}

#[test]
fn graphs_survive_in_heaps_that_overflow() {
    for mebibytes in 2..8 {
        run(HeapConfig::new(mebibytes << 20), mebibytes as u64, 15_000);
    }
}

#[test]
fn graphs_survive_stress() {
    run(HeapConfig { stress_interval: NonZeroU32::new(3), ..HeapConfig::new(8 << 20) }, 1, 5_000);
}

#[test]
fn graphs_survive_cycles_that_evacuate_everything() {
    for (seed, mebibytes) in (200..).zip([4, 8, 32, 32]) {
        // A slice is one region, or all of them, and an attempt to finish marking has no time or enough.
        let time = Duration::from_micros(if seed % 2 == 0 { 1 } else { 100_000 });
        let workers = NonZeroUsize::new(if seed < 202 { 1 } else { 3 });
        let config = HeapConfig {
            workers,
            concurrent_workers: workers,
            eager_workers: true,
            ..HeapConfig::new(mebibytes << 20)
        };
        run(
            HeapConfig { always_cycles: true, pause_goal: Some(PauseGoal { time, is_chosen: true }), ..config },
            seed,
            15_000,
        );
    }
}

#[test]
fn graphs_survive_more_workers_than_processors() {
    for (seed, mebibytes) in (100..).zip([2, 3, 5, 8, 32, 32]) {
        let workers = NonZeroUsize::new(2 * std::thread::available_parallelism().unwrap().get() + seed as usize % 4);
        let header = [HeaderMode::Compact, HeaderMode::NarrowClass, HeaderMode::WideClass][seed as usize % 3];
        let config = HeapConfig { header, wide_references: seed % 2 == 0, ..HeapConfig::new(mebibytes << 20) };
        run(HeapConfig { workers, eager_workers: true, ..config }, seed, 15_000);
    }
}
