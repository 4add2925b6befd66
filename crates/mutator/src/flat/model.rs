//! An exhaustive model of the protocol for guarded slots: every interleaving of three threads on one slot of two cells.
//!
//! A write takes effect at its last store. A read must give both cells of a value that was in effect while it ran,
//! which rules out tearing and resurrection, and the slot must end with the last value, which rules out a lost store.
//! Memory is sequentially consistent here; the fences of the real steps are what makes it appear so.
//!
//! A handshake is two steps, since anything may happen to the object, and to the thread that asks, before the target
//! has stopped. So handshakes with different targets overlap. The action is one step: neither of its threads can be in
//! another handshake, and others see only its compare-and-swap and a new owner id, which `Model::replace_id` explores
//! on its own.
//!
//! At any moment at which the world can stop, the slot may take the way back, and is one reference from then on.

use rustc_hash::FxHashSet;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
enum Access {
    Read,
    /// Zero stands for null, whose marker is a cell like the others.
    Write(u8),
}

/// A part of the protocol that can be left out, to see that the model then fails.
#[derive(Clone, Copy, PartialEq, Debug)]
enum Safeguard {
    StopTheOwner,
    Deoptimize,
    Lock,
    Validate,
    /// An old owner id is replaced by compare-and-swap, not by a store.
    CompareOldId,
    /// The same for the action of a handshake, whose target may have lost the object already.
    CompareInHandshake,
    /// A writer says in the owner word that the array is no longer unwritten.
    NoteStore,
    /// A conversion waits until no access is half done.
    StopTheWorld,
    /// It deoptimizes the frames that know the slot to be flat.
    ForgetLayouts,
    /// The runtime looks at the layout again after a handshake.
    LookAgain,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Default)]
enum Step {
    /// Between accesses.
    #[default]
    Safepoint,
    /// It has seen this id in the owner word while that was current, and waits for the id's thread to stop.
    Handshake(OwnerId),
    /// It has seen this old owner id in the owner word.
    Claim(OwnerId),
    Sequence,
    FirstCell,
    SecondCell,
    Finish,
    /// It has seen that the slot is a reference.
    Reference,
}

impl Step {
    fn can_be_stopped(self) -> bool {
        matches!(self, Self::Safepoint | Self::Handshake(_))
    }
}

/// A thread, and its generation: how many owner ids it had before this one.
type OwnerId = (usize, u8);

#[derive(Clone, Copy, PartialEq, Eq, Hash, Default)]
struct Thread {
    done: usize,
    step: Step,
    generation: u8,
    /// Compiled code checks ownership once, and relies on that for later accesses.
    believes_it_owns: bool,
    /// The same goes for the layout.
    believes_it_is_flat: bool,
    /// Its read is to be validated by the owner word, and not by the sequence.
    saw_unwritten: bool,
    sequence: u8,
    loaded: [u8; 2],
    /// The values that were in effect since the access began, as bits.
    allowed: u8,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Default)]
struct World {
    threads: [Thread; 3],
    /// `None` once shared.
    owner: Option<OwnerId>,
    /// What the owner word says of a shared array.
    is_written: bool,
    sequence: u8,
    cells: [u8; 2],
    /// What the slot holds after the way back. The cells then mean nothing.
    reference: Option<u8>,
    in_effect: u8,
}

impl World {
    fn take_effect(&mut self, value: u8) {
        self.in_effect = value;
        self.threads.iter_mut().for_each(|thread| thread.allowed |= 1 << value);
    }
}

struct Model {
    scripts: [&'static [Access]; 3],
    omitted: Option<Safeguard>,
}

impl Model {
    fn has(&self, safeguard: Safeguard) -> bool {
        self.omitted != Some(safeguard)
    }

    fn holds(&self) -> bool {
        let start = World { owner: Some((0, 0)), ..World::default() };
        let (mut seen, mut pending) = (FxHashSet::from_iter([start]), vec![start]);
        while let Some(world) = pending.pop() {
            let running = (0..3).filter(|&me| world.threads[me].done < self.scripts[me].len()).collect::<Vec<_>>();
            if running.is_empty() && world.reference.map_or(world.cells, |it| [it; 2]) != [world.in_effect; 2] {
                return false;
            }
            let interruptions = [self.replace_id(world), self.convert(world)];
            pending.extend(interruptions.into_iter().flatten().filter(|&next| seen.insert(next)));
            for me in running {
                let Some(next) = self.step(world, me) else { return false };
                let [shared, moved] = [false, true].map(|moves| self.revoke(world, me, moves));
                let successors = [Some(next), shared, moved];
                pending.extend(successors.into_iter().flatten().filter(|&next| seen.insert(next)));
            }
        }
        true
    }

    /// The action of the handshake that `me` waits for. The object `moves` to that thread, or becomes shared.
    fn revoke(&self, mut world: World, me: usize, moves: bool) -> Option<World> {
        let Step::Handshake(seen @ (target, _)) = world.threads[me].step else { return None };
        if self.has(Safeguard::StopTheOwner) && !world.threads[target].step.can_be_stopped() {
            return None;
        }
        if world.owner == Some(seen) || !self.has(Safeguard::CompareInHandshake) {
            world.owner = moves.then_some((me, world.threads[me].generation));
            world.threads[target].believes_it_owns &= !self.has(Safeguard::Deoptimize);
        }
        world.threads[me].step = Step::Safepoint;
        Some(world)
    }

    /// Bulk revocation of the owner's id, which a handshake about any object may cause. It happens once to a thread.
    fn replace_id(&self, mut world: World) -> Option<World> {
        let (target, _) = world.owner?;
        let thread = &mut world.threads[target];
        if thread.generation > 0 || !thread.step.can_be_stopped() {
            return None;
        }
        thread.generation += 1;
        thread.believes_it_owns &= !self.has(Safeguard::Deoptimize);
        Some(world)
    }

    /// The way back, which some other thread takes. The owner word goes with the cells.
    fn convert(&self, mut world: World) -> Option<World> {
        let is_stopped = world.threads.iter().all(|thread| thread.step.can_be_stopped());
        if world.reference.is_some() || self.has(Safeguard::StopTheWorld) && !is_stopped {
            return None;
        }
        (world.reference, world.owner) = (Some(world.cells[0]), None);
        for thread in &mut world.threads {
            let is_in_runtime = matches!(thread.step, Step::Handshake(_));
            if self.has(if is_in_runtime { Safeguard::LookAgain } else { Safeguard::ForgetLayouts }) {
                thread.believes_it_is_flat = false;
            }
        }
        Some(world)
    }

    /// `None` if a read gives what it must not. A thread that has to wait leaves the world as it is.
    fn step(&self, mut world: World, me: usize) -> Option<World> {
        let mut thread = world.threads[me];
        let (access, owner_id) = (self.scripts[me][thread.done], (me, thread.generation));
        thread.step = match (thread.step, access) {
            (Step::Safepoint, _) => {
                thread.believes_it_owns |= world.owner == Some(owner_id);
                thread.believes_it_is_flat |= world.reference.is_none();
                thread.allowed = 1 << world.in_effect;
                match world.owner {
                    _ if !thread.believes_it_is_flat => Step::Reference,
                    _ if thread.believes_it_owns => Step::FirstCell,
                    None if access == Access::Read && !world.is_written => {
                        thread.saw_unwritten = true;
                        Step::FirstCell
                    }
                    None => {
                        world.is_written |= self.has(Safeguard::NoteStore);
                        Step::Sequence
                    }
                    Some((owner, it)) if world.threads[owner].generation != it => Step::Claim((owner, it)),
                    Some(current) => Step::Handshake(current),
                }
            }
            (waiting @ Step::Handshake(_), _) => waiting,
            (Step::Claim(old), _) => {
                if world.owner == Some(old) || !self.has(Safeguard::CompareOldId) {
                    // A thread renews its own id. Of the others, one moves the object to itself and one shares it.
                    world.owner = (old.0 == me || me == 2).then_some(owner_id);
                }
                Step::Safepoint
            }
            (Step::Sequence, _) if world.sequence % 2 == 1 && (access == Access::Read || self.has(Safeguard::Lock)) => {
                Step::Sequence
            }
            (Step::Sequence, _) => {
                thread.sequence = world.sequence;
                world.sequence |= u8::from(access != Access::Read);
                Step::FirstCell
            }
            (step @ (Step::FirstCell | Step::SecondCell), _) => {
                let cell = usize::from(step == Step::SecondCell);
                match access {
                    Access::Read => thread.loaded[cell] = world.cells[cell],
                    Access::Write(value) => world.cells[cell] = value,
                }
                if let (Access::Write(value), 1) = (access, cell) {
                    world.take_effect(value);
                }
                [Step::SecondCell, Step::Finish][cell]
            }
            (Step::Reference, _) => {
                match access {
                    Access::Read if thread.allowed & (1 << world.reference?) == 0 => return None,
                    Access::Read => {}
                    Access::Write(value) => {
                        world.reference = Some(value);
                        world.take_effect(value);
                    }
                }
                thread.done += 1;
                Step::Safepoint
            }
            (Step::Finish, Access::Read)
                if !thread.believes_it_owns
                    && self.has(Safeguard::Validate)
                    && if thread.saw_unwritten { world.is_written } else { world.sequence != thread.sequence } =>
            {
                Step::Safepoint
            }
            (Step::Finish, _) => {
                let [first, second] = thread.loaded;
                match access {
                    Access::Read if first != second || thread.allowed & (1 << first) == 0 => return None,
                    Access::Write(_) if !thread.believes_it_owns => world.sequence = (thread.sequence | 1) + 1,
                    _ => {}
                }
                thread.done += 1;
                Step::Safepoint
            }
        };
        world.threads[me] = thread;
        // Forgetting what will not be read again merges states that behave alike.
        for idle in world.threads.iter_mut().filter(|it| it.step.can_be_stopped() || matches!(it.step, Step::Claim(_)))
        {
            (idle.saw_unwritten, idle.sequence, idle.loaded, idle.allowed) = Default::default();
        }
        Some(world)
    }
}

const SCRIPTS: [&[Access]; 3] = {
    use Access::{Read, Write};
    [&[Write(1), Write(2), Read], &[Write(3), Write(0)], &[Read, Read]]
};

#[test]
fn no_interleaving_tears_loses_or_resurrects_a_value() {
    assert!(Model { scripts: SCRIPTS, omitted: None }.holds());
}

#[test]
fn every_safeguard_is_needed() {
    use Safeguard::*;
    let of_ownership = [StopTheOwner, Deoptimize, Lock, Validate, CompareOldId, CompareInHandshake, NoteStore];
    for safeguard in of_ownership.into_iter().chain([StopTheWorld, ForgetLayouts, LookAgain]) {
        assert!(!Model { scripts: SCRIPTS, omitted: Some(safeguard) }.holds(), "{safeguard:?}");
    }
}
