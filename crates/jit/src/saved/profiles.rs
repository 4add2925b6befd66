//! Gives a method the profile that its saved code was compiled with.
//!
//! Saved code takes over before the interpreter has profiled much. A later compilation, such as that of tier 2 or the one
//! after a failed guard, would otherwise find most paths unreached. Seeding only ever raises a count.

use std::sync::atomic::Ordering::{Relaxed, Release};

use classfile::bytecode::opcode;
use code::EntryWords;
use code::speculation::Profile;
use compiler::environment::Hints;
use metadata::{ClassState, Method};
use mutator::thread::StoppedWorld;
use vmdata::LowAddress;
use vmdata::site::{self, BranchSite, ElementSite, FieldSite};

use crate::heat::MethodState;

/// The hints that say how a method has run.
pub(super) const HINTS: Hints = Hints::HAS_RUN.union(Hints::CATCHES).union(Hints::MEETS_SHARED_STORAGE);

/// Says whether the method now has all those hints. Code can only be deoptimized into a method that is prepared.
pub(super) fn seed_hints(method: &Method, hints: Hints) -> bool {
    if hints.contains(Hints::HAS_RUN) {
        MethodState::of(method).is_seeded.store(true, Relaxed);
    }
    if hints.contains(Hints::CATCHES) {
        Profile::of(method).note_exception();
    }
    if hints.contains(Hints::MEETS_SHARED_STORAGE) {
        Profile::of(method).note_shared_storage();
    }
    let needs_body = hints.contains(Hints::HAS_RUN) && method.code().is_some() && method.body().is_none();
    if needs_body && method.holder().state() >= ClassState::Linked {
        method.prepare();
    }
    !needs_body || method.body().is_some()
}

pub(super) fn seed_counts(method: &Method, bci: u32, [taken, not_taken]: [u32; 2]) {
    if let Some(site) = method.site::<BranchSite>(bci) {
        site.taken.fetch_max(taken, Relaxed);
        site.not_taken.fetch_max(not_taken, Relaxed);
    }
}

pub(super) fn seed_field(method: &Method, bci: u32, null_seen: bool) {
    method.site::<FieldSite>(bci).filter(|_| null_seen).inspect(|site| site.null_seen.store(1, Relaxed));
}

pub(super) fn seed_plain_elements(method: &Method, bci: u32) {
    method.site::<ElementSite>(bci).inspect(|site| _ = site.classes[0].fetch_or(1, Relaxed));
}

/// Empties the profile of a method. Its sites stay resolved.
pub(super) fn clear(_: &StoppedWorld, method: &Method) {
    let Some(code) = method.code() else { return };
    let starts: Vec<_> = code.opcodes().collect();
    let ends = starts.iter().skip(1).map(|next| next.0).chain([code.bytecode.len() as u32]);
    for (&(bci, opcode), end) in starts.iter().zip(ends) {
        let counts = match opcode {
            opcode::IFEQ..=opcode::IF_ACMPNE | opcode::IFNULL | opcode::IFNONNULL => bci..bci + 1,
            opcode::TABLESWITCH | opcode::LOOKUPSWITCH => bci..end,
            _ => bci..bci,
        };
        for site in counts.filter_map(|bci| method.site::<BranchSite>(bci)) {
            [&site.taken, &site.not_taken].into_iter().for_each(|count| count.store(0, Relaxed));
        }
        if let Some(types) = method.type_profile(bci) {
            types.classes.iter().for_each(|class| class.store(0, Relaxed));
            types.counts.iter().chain([&types.others]).for_each(|count| count.store(0, Relaxed));
            types.null_seen.store(0, Relaxed);
        }
    }
    Profile::of(method).forget_failures();
}

/// The classes must be kept alive. One that finds no row counts among the others.
pub(super) fn seed_types(
    profile: &site::TypeProfile,
    classes: impl Iterator<Item = (LowAddress, u32)>,
    mut others: u32,
    null_seen: bool,
) {
    let narrow = |count: u32| count.try_into().unwrap_or(u16::MAX);
    for (class, count) in classes {
        let takes = |row: &usize| {
            profile.classes[*row].compare_exchange(0, class.0, Release, Relaxed).err().is_none_or(|it| it == class.0)
        };
        match (0..profile.classes.len()).find(takes) {
            Some(row) => _ = profile.counts[row].fetch_max(narrow(count), Relaxed),
            None => others += count,
        }
    }
    profile.others.fetch_max(narrow(others), Relaxed);
    profile.null_seen.fetch_or(null_seen.into(), Relaxed);
}
