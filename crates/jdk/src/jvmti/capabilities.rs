//! Which capabilities an agent can have, and adding and relinquishing them.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::convert::{Array, Out, plain_functions};
use super::error::{Error, Outcome, require};
use super::tool::{Can, Phase, Tool};
use crate::library::jdk;

/// These need a debuggable VM. It is one if an agent takes any of them while it is loaded at the start.
const DEBUGGING: Can = Can::ACCESS_LOCAL_VARIABLES
    .union(Can::BREAKPOINT_EVENTS)
    .union(Can::EXCEPTION_EVENTS)
    .union(Can::FIELD_ACCESS_EVENTS)
    .union(Can::FIELD_MODIFICATION_EVENTS)
    .union(Can::FORCE_EARLY_RETURN)
    .union(Can::FRAME_POP_EVENTS)
    .union(Can::METHOD_ENTRY_EVENTS)
    .union(Can::METHOD_EXIT_EVENTS)
    .union(Can::POP_FRAME)
    .union(Can::SINGLE_STEP_EVENTS);

/// Only one agent at a time can have each of these.
const SOLO: Can = Can::BREAKPOINT_EVENTS
    .union(Can::FIELD_ACCESS_EVENTS)
    .union(Can::FIELD_MODIFICATION_EVENTS)
    .union(Can::SAMPLED_OBJECT_ALLOC_EVENTS)
    .union(Can::SUSPEND);

static IS_DEBUGGABLE: AtomicBool = AtomicBool::new(false);

pub fn wants_debuggable_vm() -> bool {
    IS_DEBUGGABLE.load(Relaxed)
}

/// `jvmtiCapabilities`, which is aligned as an `int` is.
type Words = [u32; 4];

fn to_words(set: Can) -> Words {
    [set.bits() as u32, (set.bits() >> 32) as u32, 0, 0]
}

fn from_words(words: &mut Array<Words>) -> Outcome<Can> {
    let [low, high, ..] = words.slice(1)?[0];
    Ok(Can::from_bits_truncate(u64::from(low) | u64::from(high) << 32))
}

fn potential(tool: &Tool, all: &[&Tool]) -> Can {
    let mut possible = Can::all();
    possible.set(Can::SUPPORT_VALUE_OBJECTS, jdk().home.release >= 28);
    if Phase::now() != Phase::OnLoad {
        possible -= Can::EARLY_VMSTART | Can::EARLY_CLASS_HOOK_EVENTS;
        possible.set(DEBUGGING, wants_debuggable_vm());
    }
    all.iter().fold(possible, |possible, other| possible - (other.capabilities() & SOLO)) | tool.capabilities()
}

plain_functions!(
    #[jvmti(89, ANY)]
    fn get_capabilities(tool: &Tool, result: Out<Words>) -> Outcome {
        result.set(to_words(tool.capabilities()))
    }

    #[jvmti(140, LOAD_OR_LIVE)]
    fn get_potential_capabilities(tool: &Tool, result: Out<Words>) -> Outcome {
        result.set(to_words(potential(tool, &Tool::all())))
    }

    #[jvmti(142, LOAD_OR_LIVE)]
    fn add_capabilities(tool: &Tool, wanted: Array<Words>) -> Outcome {
        let wanted = from_words(&mut wanted)?;
        Tool::with_all(|all| {
            require(potential(tool, all).contains(wanted), Error::NotAvailable)?;
            tool.capabilities.fetch_or(wanted.bits(), Relaxed);
            IS_DEBUGGABLE.fetch_or(wanted.intersects(DEBUGGING), Relaxed);
            Tool::publish_native_prefixes(all);
            Ok(())
        })
    }

    #[jvmti(143, LOAD_OR_LIVE)]
    fn relinquish_capabilities(tool: &Tool, unwanted: Array<Words>) -> Outcome {
        tool.capabilities.fetch_and(!from_words(&mut unwanted)?.bits(), Relaxed);
        Ok(())
    }
);
