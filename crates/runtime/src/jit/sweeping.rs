//! Compiled code and profiles in a full collection: they keep no class alive.
//!
//! Code stays if a frame runs it, on a stack or suspended, and then keeps its classes. Otherwise it stays only if it can
//! still be entered, is not [cold](super::aging), and all of its classes live for other reasons.

use std::sync::atomic::Ordering::Relaxed;

use classfile::BasicType;
use classfile::bytecode::{Instruction, InvokeKind};
use heap::Marking;
use rustc_hash::FxHashSet;
use vmdata::LowAddress;
use vmdata::site::{CallKind, CallSite, ElementSite, TypeCheckSite, TypeProfile};

use super::compiled_code::CompiledCode;
use super::{aging, assumptions, queue, tiering};
use crate::unloading::{Dead, is_marked};
use crate::{Class, Method, vm};

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Running,
    Entrant,
    Cold,
    Retired,
}

pub(crate) struct CodeSweep {
    unreached: Vec<(&'static CompiledCode, Use)>,
    ages_code: bool,
}

impl CodeSweep {
    pub fn new(running: &[&'static CompiledCode]) -> Self {
        let running: FxHashSet<_> = running.iter().map(|code| code.start).collect();
        let ages_code = aging::is_due();
        let use_of = |code: &CompiledCode| match running.contains(&code.start) {
            true => Use::Running,
            false if !tiering::is_entrant(code) => Use::Retired,
            false if ages_code && tiering::is_asleep(code.method) => Use::Cold,
            false => Use::Entrant,
        };
        Self { ages_code, unreached: CompiledCode::all().into_iter().map(|code| (code, use_of(code))).collect() }
    }

    pub fn advance(&mut self, marking: &mut dyn Marking) {
        self.unreached.retain(|&(code, how)| {
            let is_reached = how == Use::Running
                || how == Use::Entrant && code.needs.holders.iter().all(|&holder| is_marked(marking, holder))
                || code.token.get().is_some_and(|&token| is_marked(marking, token));
            if is_reached {
                code.owned_roots().chain(code.needs.holders.iter().copied()).for_each(|root| marking.mark(root.raw()));
            }
            !is_reached
        });
    }

    pub fn finish(self) {
        for &(code, how) in &self.unreached {
            let cause = if how == Use::Cold { "cold" } else { "a class was unloaded" };
            tiering::retire(code, format_args!("{cause}"));
        }
        let dead: Vec<_> = self.unreached.into_iter().map(|(code, _)| code).collect();
        assumptions::forget_code(&dead);
        // SAFETY: no frame runs them, no entry word or record leads to them, and they depend on nothing.
        unsafe { CompiledCode::free(&dead) };
        if self.ages_code {
            aging::begin_round();
        }
    }
}

pub(crate) fn forget_unloaded(dead: &Dead, survivors: &[&'static Class]) {
    queue::forget_unloaded(dead);
    CompiledCode::all().iter().for_each(|code| code.needs.inline_caches.forget_unloaded(dead));
    for class in survivors {
        assumptions::forget_subclasses(class, dead);
        for row in class.methods().iter().flat_map(element_sites).flat_map(|site| &site.classes) {
            if dead.classes.contains(&LowAddress(row.load(Relaxed) & !ElementSite::FLAGS)) {
                row.fetch_and(ElementSite::FLAGS, Relaxed);
            }
        }
        for profile in class.methods().iter().flat_map(type_profiles) {
            for (seen, count) in profile.classes.iter().zip(&profile.counts) {
                // The site did see another class, and code that bet against that would fail on the next loader's.
                if dead.classes.contains(&LowAddress(seen.load(Relaxed))) {
                    seen.store(0, Relaxed);
                    profile.others.store(profile.others.load(Relaxed).saturating_add(count.swap(0, Relaxed)), Relaxed);
                }
            }
        }
    }
}

fn element_sites(method: &'static Method) -> impl Iterator<Item = &'static ElementSite> {
    let code = method.body().and_then(|_| method.code()).filter(|_| vm().config.preview);
    code.into_iter().flat_map(|code| code.instructions()).filter_map(|(bci, instruction)| match instruction {
        // SAFETY: that is the site of these two.
        Instruction::ArrayLoad(BasicType::Reference) | Instruction::ArrayStore(BasicType::Reference) => unsafe {
            method.site(bci)
        },
        _ => None,
    })
}

fn type_profiles(method: &'static Method) -> impl Iterator<Item = &'static TypeProfile> {
    let instructions = method.body().and_then(|_| method.code()).into_iter().flat_map(|code| code.instructions());
    instructions.filter_map(|(bci, instruction)| match instruction {
        Instruction::Invoke(InvokeKind::Virtual | InvokeKind::Interface, _) => {
            // SAFETY: that is the site of a call.
            let site = unsafe { method.site::<CallSite>(bci) }?;
            [CallKind::Virtual as u8, CallKind::Interface as u8]
                .contains(&site.kind.load(Relaxed))
                .then_some(&site.profile)
        }
        Instruction::CheckCast(_) | Instruction::InstanceOf(_) => {
            // SAFETY: that is the site of these two.
            Some(&unsafe { method.site::<TypeCheckSite>(bci) }?.profile)
        }
        _ => None,
    })
}
