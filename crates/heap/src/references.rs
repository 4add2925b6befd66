//! Soft, weak, final and phantom references, for both kinds of collection.
//!
//! Tracing sets a `Reference` aside in place of following its referent. When nothing strong is left to trace, those whose
//! referents were not reached join the pending list, which is chained through `discovered`.

use vmdata::{ObjectShape, ReferenceFields, ReferenceStrength};

use crate::RawObject;
use crate::scan::{Slot, View};

/// What reference processing needs from a collection.
pub trait Tracer {
    fn discovered(&mut self) -> &mut Discovered;

    /// The address by which the tracer now knows `object`, unless it has not been reached.
    fn survivor(&self, object: RawObject) -> Option<RawObject>;

    /// Keeps the slot's target alive, and updates the slot.
    fn keep_alive(&mut self, slot: Slot);

    /// Traces from all that was kept alive.
    fn drain(&mut self);
}

type Candidate = (View, &'static ReferenceFields);

#[derive(Default)]
pub struct Discovered {
    clear_soft: bool,
    /// Set once processing has begun. What only a finalizer can reach waits for the next collection.
    closed: bool,
    weak: Vec<Candidate>,
    finalizable: Vec<Candidate>,
    phantom: Vec<Candidate>,
}

impl Discovered {
    pub fn new(clear_soft: bool) -> Self {
        Self { clear_soft, ..Self::default() }
    }
}

/// Sets a reachable `Reference` aside, or follows its referent if that counts as strong.
#[inline(never)]
pub fn discover(tracer: &mut impl Tracer, reference: View) {
    let ObjectShape::Reference { strength, fields, .. } = reference.class.shape else { return };
    let referent = reference.slot(fields.referent);
    let undecided = !referent.get().is_null() && tracer.survivor(referent.get()).is_none();
    let discovered = tracer.discovered();
    let list = match strength {
        _ if !undecided || discovered.closed => None,
        ReferenceStrength::Soft => discovered.clear_soft.then_some(&mut discovered.weak),
        ReferenceStrength::Weak => Some(&mut discovered.weak),
        ReferenceStrength::Final => reference.slot(fields.next).get().is_null().then_some(&mut discovered.finalizable),
        ReferenceStrength::Phantom => Some(&mut discovered.phantom),
    };
    match list {
        Some(list) => list.push((reference, fields)),
        None => tracer.keep_alive(referent),
    }
}

/// Settles every reference that was set aside. `pending` is the head of the list, and has been traced.
pub fn process(tracer: &mut impl Tracer, pending: &mut RawObject) {
    let closed = Discovered { closed: true, ..Discovered::default() };
    let Discovered { weak, finalizable, phantom, .. } = std::mem::replace(tracer.discovered(), closed);
    clear_unreached(tracer, weak, pending);
    for candidate @ (reference, fields) in unreached(tracer, finalizable) {
        // The finalizer needs the referent, so a non-null `next` marks the reference as inactive instead.
        reference.slot(fields.next).set(reference.object);
        tracer.keep_alive(reference.slot(fields.next));
        tracer.keep_alive(reference.slot(fields.referent));
        make_pending(tracer, candidate, pending);
    }
    tracer.drain();
    clear_unreached(tracer, phantom, pending);
}

/// Updates the references whose referents survive, and answers the others.
fn unreached(tracer: &mut impl Tracer, mut candidates: Vec<Candidate>) -> Vec<Candidate> {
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

fn clear_unreached(tracer: &mut impl Tracer, candidates: Vec<Candidate>, pending: &mut RawObject) {
    for candidate @ (reference, fields) in unreached(tracer, candidates) {
        reference.slot(fields.referent).set(RawObject::NULL);
        make_pending(tracer, candidate, pending);
    }
}

fn make_pending(tracer: &mut impl Tracer, (reference, fields): Candidate, pending: &mut RawObject) {
    let link = reference.slot(fields.discovered);
    link.set(std::mem::replace(pending, reference.object));
    // The target is alive already; this is for the slot's card.
    tracer.keep_alive(link);
}
