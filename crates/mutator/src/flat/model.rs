//! An exhaustive model of the protocol for guarded slots: every interleaving of three threads on one slot of two cells.
//!
//! A write takes effect at its last store. A read must give both cells of a value that was in effect while it ran, which
//! rules out tearing and resurrection, and the slot must end with the last value, which rules out a lost store. Memory is
//! sequentially consistent here; the fences of the real steps are what makes it appear so.

use rustc_hash::FxHashSet;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
enum Access {
    Read,
    /// Zero stands for null, whose marker is a cell like the others.
    Write(u8),
}

/// A part of the protocol that can be left out, to see that the model misses it.
#[derive(Clone, Copy, PartialEq, Debug)]
enum Safeguard {
    StopTheOwner,
    Deoptimize,
    Lock,
    Validate,
    SwapOldOwnerId,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Default)]
enum Step {
    /// Between accesses: the only step at which a thread can be stopped.
    #[default]
    Safepoint,
    /// It has seen this old owner id in the owner word.
    Claim(OwnerId),
    Sequence,
    FirstCell,
    SecondCell,
    Finish,
}

/// What an owner is stopped for. It may give up its owner id when it loses any object.
#[derive(Clone, Copy)]
enum Loss {
    Shared,
    Moved,
    OwnerId,
}

/// A thread, and how many owner ids it had given up.
type OwnerId = (usize, u8);

#[derive(Clone, Copy, PartialEq, Eq, Hash, Default)]
struct Thread {
    done: usize,
    step: Step,
    generation: u8,
    /// What compiled code keeps from one access to the next.
    believes_it_owns: bool,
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
    sequence: u8,
    cells: [u8; 2],
    in_effect: u8,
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
            if running.is_empty() && world.cells != [world.in_effect; 2] {
                return false;
            }
            for me in running {
                let Some(next) = self.step(world, me) else { return false };
                let losses = [Loss::Shared, Loss::Moved, Loss::OwnerId].into_iter();
                let revoked = losses.filter_map(|loss| self.revoke(world, me, loss));
                pending.extend(revoked.chain([next]).filter(|&next| seen.insert(next)));
            }
        }
        true
    }

    fn revoke(&self, mut world: World, me: usize, loss: Loss) -> Option<World> {
        let (owner, _) = world.owner.filter(|&(owner, it)| owner != me && world.threads[owner].generation == it)?;
        let is_stopped = |thread: usize| world.threads[thread].step == Step::Safepoint;
        if !is_stopped(me) || self.has(Safeguard::StopTheOwner) && !is_stopped(owner) {
            return None;
        }
        match loss {
            Loss::Shared => world.owner = None,
            Loss::Moved => world.owner = Some((me, world.threads[me].generation)),
            Loss::OwnerId => {
                world.threads[owner].generation = Some(world.threads[owner].generation + 1).filter(|&it| it < 2)?
            }
        }
        world.threads[owner].believes_it_owns &= !self.has(Safeguard::Deoptimize);
        Some(world)
    }

    /// `None` if a read gives what it must not. A thread that has to wait leaves the world as it is.
    fn step(&self, mut world: World, me: usize) -> Option<World> {
        let mut thread = world.threads[me];
        let (access, owner_id) = (self.scripts[me][thread.done], (me, thread.generation));
        thread.step = match (thread.step, access) {
            (Step::Safepoint, _) => {
                thread.believes_it_owns |= world.owner == Some(owner_id);
                thread.allowed = 1 << world.in_effect;
                match world.owner {
                    _ if thread.believes_it_owns => Step::FirstCell,
                    None => Step::Sequence,
                    Some((owner, it)) if world.threads[owner].generation != it => Step::Claim((owner, it)),
                    Some(_) => Step::Safepoint,
                }
            }
            (Step::Claim(old), _) => {
                if world.owner == Some(old) || !self.has(Safeguard::SwapOldOwnerId) {
                    // The third thread finds the object worth moving.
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
                    world.in_effect = value;
                    world.threads.iter_mut().for_each(|other| other.allowed |= 1 << value);
                }
                [Step::SecondCell, Step::Finish][cell]
            }
            (Step::Finish, Access::Read)
                if !thread.believes_it_owns && self.has(Safeguard::Validate) && world.sequence != thread.sequence =>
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
    for safeguard in [StopTheOwner, Deoptimize, Lock, Validate, SwapOldOwnerId] {
        assert!(!Model { scripts: SCRIPTS, omitted: Some(safeguard) }.holds(), "{safeguard:?}");
    }
}
