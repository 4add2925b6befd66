//! Soft, weak, final and phantom references, for every kind of collection.
//!
//! Tracing *discovers* a `Reference`: it lists it and does not follow its referent. When nothing strong is left to
//! trace, the references whose referents were not reached join the pending list, which is chained through `discovered`.
//!
//! A concurrent cycle may list a reference more than once, and the program may clear one that is listed.

use layout::ObjectModel;
use parking_lot::Mutex;
use vmdata::{ObjectMap, ReferenceFields, ReferenceStrength};

use crate::RawObject;
use crate::roots::RootPart;
use crate::scan::{Slot, View, prefetch_object};
use crate::workers::Workers;

/// Lists are kept in chunks of this length, which is what a worker takes at once.
const CHUNK: usize = 1024;
const PREFETCH_DISTANCE: usize = 8;

/// What tracing has found so far.
pub trait Survivors: Sync {
    fn model(&self) -> ObjectModel;

    /// The address by which `object` is now known, unless it has not been reached. Null survives.
    fn survivor(&self, object: RawObject) -> Option<RawObject>;

    /// Stores a survivor in a survivor.
    fn store(&self, slot: Slot, object: RawObject) {
        slot.set(object);
    }
}

/// What discovery needs from a worker of a collection.
pub trait Discoverer {
    type Survivors: Survivors;

    fn discovered(&mut self) -> &mut Discovered;

    fn survivors(&self) -> Self::Survivors;

    /// Keeps the slot's target alive. The slot is updated by the end of the next drain.
    fn keep_alive(&mut self, slot: Slot);
}

/// A reachable `Reference` whose referent had not been reached. It does not move before it is processed.
#[derive(Clone, Copy)]
pub struct Candidate(pub RawObject, &'static ReferenceFields);

impl Candidate {
    /// `referent`, `next` and `discovered`.
    fn slots(self, model: ObjectModel) -> [Slot; 3] {
        // SAFETY: the offsets are from the object's object map.
        [self.1.referent, self.1.next, self.1.discovered]
            .map(|at| unsafe { Slot::new(self.0.slot(at as usize), model) })
    }
}

type Candidates = Vec<Vec<Candidate>>;

/// Which soft references count as weak. The others count as strong.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SoftRule {
    KeepAll,
    /// Those whose timestamp, at this offset, is earlier.
    ClearUnusedSince {
        time: i64,
        offset: u32,
    },
    ClearAll,
}

impl SoftRule {
    fn clears(self, reference: View) -> bool {
        match self {
            Self::KeepAll => false,
            // SAFETY: whoever gave the offset promised that every soft reference has a `long` there.
            Self::ClearUnusedSince { time, offset } => unsafe {
                reference.object.field::<i64>(offset as usize).read() < time
            },
            Self::ClearAll => true,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Rules {
    soft: SoftRule,
    /// Set once processing has begun. What only a finalizer can reach waits for the next collection.
    closed: bool,
}

/// The references that one worker has discovered.
pub struct Discovered {
    pub rules: Rules,
    weak: Candidates,
    finalizable: Candidates,
    phantom: Candidates,
}

impl Discovered {
    pub fn new(soft: SoftRule) -> Self {
        Self::under(Rules { soft, closed: false })
    }

    pub fn under(rules: Rules) -> Self {
        Self { rules, weak: Vec::new(), finalizable: Vec::new(), phantom: Vec::new() }
    }

    /// Whether [`clear_weak`] has run.
    pub fn is_closed(&self) -> bool {
        self.rules.closed
    }

    pub fn absorb(&mut self, other: Self) {
        self.weak.extend(other.weak);
        self.finalizable.extend(other.finalizable);
        self.phantom.extend(other.phantom);
    }

    /// Empties the lists, for their members to be discovered again.
    pub fn take_chunks(&mut self) -> impl Iterator<Item = Vec<Candidate>> + use<> {
        [&mut self.weak, &mut self.finalizable, &mut self.phantom].map(std::mem::take).into_iter().flatten()
    }
}

/// Discovers a reachable `Reference`, or follows its referent if that counts as strong.
#[inline(never)]
pub fn discover(tracer: &mut impl Discoverer, reference: View) {
    let ObjectMap::Reference { strength, fields, .. } = reference.class.object_map else { return };
    let referent = reference.slot(fields.referent);
    let undecided = tracer.survivors().survivor(referent.get()).is_none();
    let discovered = tracer.discovered();
    let list = match strength {
        _ if !undecided || discovered.rules.closed => None,
        ReferenceStrength::Soft => discovered.rules.soft.clears(reference).then_some(&mut discovered.weak),
        ReferenceStrength::Weak => Some(&mut discovered.weak),
        ReferenceStrength::Final => reference.slot(fields.next).get().is_null().then_some(&mut discovered.finalizable),
        ReferenceStrength::Phantom => Some(&mut discovered.phantom),
    };
    let Some(list) = list else { return tracer.keep_alive(referent) };
    match list.last_mut().filter(|chunk| chunk.len() < CHUNK) {
        Some(chunk) => chunk.push(Candidate(reference.object, fields)),
        None => list.push(vec![Candidate(reference.object, fields)]),
    }
}

/// The first step once nothing strong is left to trace: clears soft and weak references, and keeps alive what is to be
/// finalized. `pending` is the head of the pending list, and has been traced. The tracer must be drained afterwards.
pub fn clear_weak(tracer: &mut impl Discoverer, workers: &Workers, pending: &mut RawObject) {
    let (survivors, discovered) = (tracer.survivors(), tracer.discovered());
    discovered.rules.closed = true;
    clear_unreached(&survivors, workers, &std::mem::take(&mut discovered.weak), pending);
    let unreached = Mutex::new(Vec::new());
    workers.for_each(&std::mem::take(&mut discovered.finalizable), |(), chunk| {
        let own: Vec<_> = chunk.iter().copied().filter(|&it| update_referent(&survivors, it).is_some()).collect();
        unreached.lock().extend(own);
    });
    for candidate in unreached.into_inner() {
        let [referent, next, link] = candidate.slots(survivors.model());
        if next.get().is_null() {
            // The finalizer needs the referent, so a non-null `next` marks the reference as inactive instead.
            survivors.store(next, candidate.0);
            survivors.store(link, std::mem::replace(pending, candidate.0));
            tracer.keep_alive(referent);
        }
    }
}

/// The second step, after that drain.
pub fn clear_phantom(tracer: &mut impl Discoverer, workers: &Workers, pending: &mut RawObject) {
    let phantom = std::mem::take(&mut tracer.discovered().phantom);
    clear_unreached(&tracer.survivors(), workers, &phantom, pending);
}

/// The last step: updates weak root slots, and clears those whose objects have not been reached.
pub fn sweep_weak_roots(survivors: &impl Survivors, workers: &Workers, parts: Vec<RootPart>) {
    workers.consume(parts, |part| part(&mut |root| *root = survivors.survivor(*root).unwrap_or(RawObject::NULL)));
}

/// Updates the referent if it survives, and otherwise answers it.
fn update_referent(survivors: &impl Survivors, candidate: Candidate) -> Option<RawObject> {
    let [slot, ..] = candidate.slots(survivors.model());
    let referent = slot.get();
    let Some(survivor) = survivors.survivor(referent) else { return Some(referent) };
    survivors.store(slot, survivor);
    None
}

fn clear_unreached(survivors: &impl Survivors, workers: &Workers, candidates: &Candidates, pending: &mut RawObject) {
    let pending = Mutex::new(pending);
    workers.for_each(candidates, |(), chunk| {
        // The chunk's own list: its head, and the link of its last member.
        let (mut head, mut last_link) = (RawObject::NULL, None);
        for (index, &candidate) in chunk.iter().enumerate() {
            chunk.get(index + PREFETCH_DISTANCE).inspect(|later| prefetch_object(later.0));
            let [slot, _, link] = candidate.slots(survivors.model());
            if update_referent(survivors, candidate).is_some_and(|referent| slot.try_clear(referent)) {
                survivors.store(link, std::mem::replace(&mut head, candidate.0));
                last_link.get_or_insert(link);
            }
        }
        if let Some(link) = last_link {
            survivors.store(link, std::mem::replace(*pending.lock(), head));
        }
    });
}
