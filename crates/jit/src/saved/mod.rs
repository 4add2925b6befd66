//! Saved code: what earlier runs of the program have compiled. `docs/saved-code.md` is the overview.
//!
//! A *version* is one compilation of a method: a [tape] of all that the compiler was told, and the code. It is used only
//! if this run gives the same answers, so it is the code that the compiler would make now from the earlier run's profiles.
//! A run installs a version at most once, and after it none of a lower rank.

mod answers;
mod names;
mod privacy;
mod profiles;
mod renewal;
mod replay;
mod tape;
mod transcript;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use cache::{Archive, Folder, Key, Label};
use compiler::backend::{Emitted, Machine};
use compiler::environment::Environment;
use compiler::{OsrEntry, Request};
use locks::{Mutex, rank};
use metadata::{Dead, Method};
use mutator::Thread;
use names::Names;
use privacy::Withheld;
pub(crate) use renewal::Renewal;
use runtime::events;
use runtime::events::{Event, EventKind, Listener};
use tape::Tape;
use transcript::{METHOD, Transcript};

use crate::environment::VmEnvironment;
use crate::heat::{MethodState, Versions};
use crate::listing::log;
use crate::{Config, config};

/// A program may be killed, so its code is also saved while it runs: first after this time, and then ever more rarely.
const FIRST_SAVE: Duration = Duration::from_millis(500);

/// Code of tier 2 ranks above all of tier 1. In a tier, code ranks by how far the program had got, since it knows that much.
const TIER_2_RANK: u32 = 1 << 31;

pub struct SavedCodePlace {
    pub folder: PathBuf,
    /// Tells the program and the VM's build from others.
    pub key: String,
}

pub(crate) struct SavedCode {
    archive: Archive,
    names: Names,
    has_code_to_renew: AtomicBool,
    next_save: Mutex<rank::Leaf, Duration>,
}

/// A version, by its number in the archive.
#[derive(Clone, Copy)]
pub(crate) struct Version {
    number: usize,
    pub is_tier_1: bool,
}

static SAVED: OnceLock<SavedCode> = OnceLock::new();

/// All that code depends on without the compiler's asking for it.
fn key(place: &SavedCodePlace, config: &Config, machine: &Machine, has_values: bool) -> Option<String> {
    Some(format!("{} {} {machine:?} {has_values}", place.key, config.key_of_saved_code()?))
}

pub(crate) fn start(place: SavedCodePlace, machine: &Machine) {
    let code = &code::generated().config;
    let Some(key) = key(&place, config(), machine, code.preview).filter(|_| !code.is_debuggable) else { return };
    let archive = Archive::open(Folder(place.folder), Key::of(&key));
    let (has_code_to_renew, next_save) = ((!archive.is_empty()).into(), Mutex::new(FIRST_SAVE));
    events::listen(SAVED.get_or_init(|| SavedCode { archive, names: Names::new(), next_save, has_code_to_renew }));
}

pub(crate) fn saved_code() -> Option<&'static SavedCode> {
    SAVED.get()
}

/// To be called as the VM ends.
pub fn save_code() {
    saved_code().inspect(|saved| saved.archive.save(true));
}

impl Listener for SavedCode {
    fn kinds(&self) -> &[EventKind] {
        &[EventKind::ClassLoaded]
    }

    fn hear(&self, _: &Thread, event: Event) {
        if let Event::ClassLoaded { class, .. } = event {
            self.names.add(class);
        }
    }
}

fn variant(osr_entry: Option<u32>) -> u32 {
    osr_entry.map_or(0, |bci| bci + 1)
}

impl SavedCode {
    /// Whether an earlier run has left any, or this one has made some slower for the sake of saving it.
    pub fn has_code_to_renew(&self) -> bool {
        self.has_code_to_renew.load(Relaxed)
    }

    /// Looks for the versions of a method that is being prepared, and says whether it has any.
    pub fn find_versions(&self, method: &Method) -> bool {
        if self.archive.is_empty() || method.code().is_none() || method.context() != 0 {
            return false;
        }
        let numbers = self.archive.group(names::method_fingerprint(method));
        if !numbers.is_empty() {
            let (versions, all) = (versions_of(method), u32::MAX >> u32::BITS.saturating_sub(numbers.len() as u32));
            versions.first.store(numbers.start as u32, Relaxed);
            [&versions.all, &versions.unspent].into_iter().for_each(|bits| bits.store(all, Relaxed));
        }
        !numbers.is_empty()
    }

    /// Those of a method's versions for this entry that have their bits set, by falling rank.
    fn among(&self, versions: &Versions, bits: u32, osr_entry: Option<u32>) -> impl Iterator<Item = (usize, Label)> {
        let first = versions.first.load(Relaxed) as usize;
        let set = (0..u32::BITS - bits.leading_zeros()).filter(move |bit| bits >> bit & 1 != 0);
        let labelled = set.map(move |bit| (first + bit as usize, self.archive.label(first + bit as usize)));
        labelled.filter(move |(_, label)| label.variant == variant(osr_entry))
    }

    /// The versions that may be installed, the best first.
    pub fn candidates(&self, method: &Method, osr_entry: Option<u32>) -> impl Iterator<Item = Version> {
        let versions = versions_of(method);
        let unspent = self.among(versions, versions.unspent.load(Relaxed), osr_entry);
        unspent.map(|(number, label)| Version { number, is_tier_1: label.rank < TIER_2_RANK })
    }

    /// The version's code, if all that it was compiled from holds. `vm` then has what the code needs.
    pub fn load(&self, vm: &VmEnvironment, method: &Method, version: Version) -> Option<Emitted> {
        let tape = Tape::for_reading(self.archive.read(version.number)?);
        let mut transcript = Transcript::new(vm, &self.names, method.address(), vm.settings().clone(), tape);
        let emitted: Emitted = transcript.replay().then(|| transcript.tape.get_mut().result())??;
        emitted.bind(transcript.addresses.get_mut())
    }

    pub fn note_installed(&self, method: &Method, osr_entry: Option<u32>, version: Version) {
        self.archive.note_use(version.number);
        self.spend(method, osr_entry, self.archive.label(version.number).rank);
    }

    /// Rules out the versions up to this rank.
    fn spend(&self, method: &Method, osr_entry: Option<u32>, rank: u32) {
        let versions = versions_of(method);
        for (number, _) in self.among(versions, versions.all.load(Relaxed), osr_entry).filter(|it| it.1.rank <= rank) {
            versions.unspent.fetch_and(!(1 << (number - versions.first.load(Relaxed) as usize)), Relaxed);
        }
    }

    /// Calls `compile` with symbols for addresses, and keeps the code for the next run if that is allowed. `None` if the
    /// code cannot be bound, counts heap copies, or would find no room. The method is then to be compiled with real addresses.
    pub fn compile<E>(
        &self,
        vm: &VmEnvironment,
        request: &Request,
        compile: impl FnOnce(&dyn Environment, &Request) -> Result<Emitted, E>,
    ) -> Option<Result<Emitted, E>> {
        (self.archive.takes_more() && !vm.settings().explains_values).then_some(())?;
        let mut transcript = Transcript::new(vm, &self.names, request.method, vm.settings().clone(), Tape::default());
        let state = MethodState::of(vm.method_named(request.method));
        transcript.withheld = match request.countdown {
            Some(_) => Withheld::All,
            None if state.is_renewed.load(Relaxed) => Withheld::Nothing,
            None => Withheld::Dispensable,
        };
        transcript.translate_settings();
        let osr_entry = request.osr_entry.clone().map(|entry| {
            let seen =
                transcript.other_classes(entry.classes.iter().map(|&(local, class)| (class, local.into())).collect());
            OsrEntry { classes: seen.into_iter().map(|(class, local)| (local as u16, class)).collect(), ..entry }
        });
        let emitted = match compile(&transcript, &Request { method: METHOD, osr_entry, ..*request }) {
            Ok(emitted) => emitted,
            failed => return Some(failed),
        };
        if transcript.has_withheld_hash.get() {
            [&state.loads_hashes, &self.has_code_to_renew].into_iter().for_each(|flag| flag.store(true, Relaxed));
        }
        let contents = transcript.obstacle.get().map_or_else(|| Ok(transcript.tape.take().finish(&emitted)), Err);
        let bound = emitted.bind(transcript.addresses.get_mut());
        let method = vm.method_named(request.method);
        match contents.and_then(|contents| bound.as_ref().map(|_| contents).ok_or("a number resembles a symbol")) {
            Ok(contents) => self.add(method, request, contents),
            Err(reason) => {
                log(method, request.osr_entry.as_ref().map(|it| it.bci), format_args!("not saved: {reason}"))
            }
        }
        bound.map(Ok)
    }

    /// A new version ranks above those that this run has been through, since they have not lasted.
    fn add(&self, method: &Method, request: &Request, contents: Vec<u8>) {
        let (versions, osr_entry) = (versions_of(method), request.osr_entry.as_ref().map(|entry| entry.bci));
        let tier = if request.countdown.is_some() { 0 } else { TIER_2_RANK };
        let spent = self.among(versions, versions.all.load(Relaxed) & !versions.unspent.load(Relaxed), osr_entry);
        let above = spent.map(|(_, label)| label.rank.saturating_add(1)).filter(|rank| rank & TIER_2_RANK == tier);
        let rank = above.fold(tier | self.names.loaded().min(TIER_2_RANK - 1), u32::max);
        self.spend(method, osr_entry, rank);
        self.archive
            .add(Label { group: names::method_fingerprint(method), variant: variant(osr_entry), rank }, contents);
    }

    /// Saves if that is due. Otherwise says when it will be, if anything waits to be saved.
    pub fn save_in_time(&self) -> Option<Instant> {
        let (now, mut next) = (runtime::started().elapsed(), self.next_save.lock());
        if now < *next {
            return self.archive.wants_saving().then(|| runtime::started() + *next);
        }
        if self.archive.wants_saving() {
            *next = now + now / 2;
            drop(next);
            self.archive.save(false);
        }
        None
    }

    pub fn forget_unloaded(&self, dead: &Dead) {
        self.names.forget_unloaded(dead);
    }
}

fn versions_of(method: &Method) -> &Versions {
    &MethodState::of(method).versions
}

#[cfg(test)]
mod tests {
    use asm::{CpuFeatures, Objects};
    use layout::{HeaderMode, ObjectModel, ReferenceEncoding};
    use vmdata::{BarrierState, LowAddress};

    use super::*;

    #[test]
    fn another_cpu_has_code_of_its_own_and_a_listing_does_not() {
        let key_of = |features, config| {
            let machine = Machine {
                objects: Objects {
                    model: ObjectModel::new(HeaderMode::Compact, ReferenceEncoding::Narrow { shift: 3 }),
                    barrier: BarrierState { cards: 0, summary: 0 },
                },
                features,
                runtime_stubs: Vec::new(),
                inline_cache_miss: LowAddress::NULL,
                extend_tlab: LowAddress::NULL,
                counters: Default::default(),
            };
            key(&SavedCodePlace { folder: PathBuf::new(), key: String::new() }, &config, &machine, false).unwrap()
        };
        let (oldest, usual) = (CpuFeatures::default(), key_of(CpuFeatures::default(), Config::default()));
        assert_ne!(usual, key_of(CpuFeatures::ALL, Config::default()));
        assert_eq!(usual, key_of(oldest, Config { print_compilation: true, ..Config::default() }));
    }
}
