//! Soft, weak, final and phantom references, for both kinds of collection.
//!
//! Tracing *discovers* a `Reference`: it lists it and does not follow its referent. When nothing strong is left to
//! trace, the references whose referents were not reached join the pending list, which is chained through `discovered`.

use vmdata::{ObjectMap, ReferenceFields, ReferenceStrength};

use crate::RawObject;
use crate::scan::{Slot, View};

/// What reference processing needs from a worker of a collection.
pub trait Discoverer {
    fn discovered(&mut self) -> &mut Discovered;

    /// The address by which the tracer now knows `object`, unless it has not been reached.
    fn survivor(&self, object: RawObject) -> Option<RawObject>;

    /// Keeps the slot's target alive. The slot is updated by the end of the next drain.
    fn keep_alive(&mut self, slot: Slot);
}

type Candidate = (View, &'static ReferenceFields);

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
    weak: Vec<Candidate>,
    finalizable: Vec<Candidate>,
    phantom: Vec<Candidate>,
}

impl Discovered {
    pub fn new(soft: SoftRule) -> Self {
        Self::under(Rules { soft, closed: false })
    }

    pub fn under(rules: Rules) -> Self {
        Self { rules, weak: Vec::new(), finalizable: Vec::new(), phantom: Vec::new() }
    }

    pub fn absorb(&mut self, other: Self) {
        self.weak.extend(other.weak);
        self.finalizable.extend(other.finalizable);
        self.phantom.extend(other.phantom);
    }
}

/// Discovers a reachable `Reference`, or follows its referent if that counts as strong.
#[inline(never)]
pub fn discover(tracer: &mut impl Discoverer, reference: View) {
    let ObjectMap::Reference { strength, fields, .. } = reference.class.object_map else { return };
    let referent = reference.slot(fields.referent);
    let undecided = !referent.get().is_null() && tracer.survivor(referent.get()).is_none();
    let discovered = tracer.discovered();
    let list = match strength {
        _ if !undecided || discovered.rules.closed => None,
        ReferenceStrength::Soft => discovered.rules.soft.clears(reference).then_some(&mut discovered.weak),
        ReferenceStrength::Weak => Some(&mut discovered.weak),
        ReferenceStrength::Final => reference.slot(fields.next).get().is_null().then_some(&mut discovered.finalizable),
        ReferenceStrength::Phantom => Some(&mut discovered.phantom),
    };
    match list {
        Some(list) => list.push((reference, fields)),
        None => tracer.keep_alive(referent),
    }
}

/// Processes every discovered reference. `pending` is the head of the pending list, and has been traced. `drain` traces
/// from all that was kept alive. Afterwards, slots may still wait to be updated.
pub fn process<T: Discoverer>(tracer: &mut T, pending: &mut RawObject, drain: impl FnOnce(&mut T)) {
    let closed = Discovered::under(Rules { closed: true, ..tracer.discovered().rules });
    let Discovered { weak, finalizable, phantom, .. } = std::mem::replace(tracer.discovered(), closed);
    clear_unreached(tracer, weak, pending);
    for candidate @ (reference, fields) in unreached(tracer, finalizable) {
        // The finalizer needs the referent, so a non-null `next` marks the reference as inactive instead.
        reference.slot(fields.next).set(reference.object);
        tracer.keep_alive(reference.slot(fields.next));
        tracer.keep_alive(reference.slot(fields.referent));
        make_pending(tracer, candidate, pending);
    }
    drain(tracer);
    clear_unreached(tracer, phantom, pending);
}

/// Updates the references whose referents survive, and answers the others.
fn unreached(tracer: &mut impl Discoverer, mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    candidates.retain(|(reference, fields)| {
        let referent = reference.slot(fields.referent);
        let survives = tracer.survivor(referent.get()).is_some();
        if survives {
            tracer.keep_alive(referent);
        }
        !survives
    });
    candidates
}

fn clear_unreached(tracer: &mut impl Discoverer, candidates: Vec<Candidate>, pending: &mut RawObject) {
    for candidate @ (reference, fields) in unreached(tracer, candidates) {
        reference.slot(fields.referent).set(RawObject::NULL);
        make_pending(tracer, candidate, pending);
    }
}

fn make_pending(tracer: &mut impl Discoverer, (reference, fields): Candidate, pending: &mut RawObject) {
    let link = reference.slot(fields.discovered);
    link.set(std::mem::replace(pending, reference.object));
    // The target is alive already; this is for the slot's card.
    tracer.keep_alive(link);
}
