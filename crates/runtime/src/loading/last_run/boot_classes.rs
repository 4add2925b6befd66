//! The classes of `java.base` that the last run loaded, and the handover of those that have been [prepared](super::preparing).
//!
//! Each expected class has a slot, which is settled once: by the helper with a class that it has built, or by a thread
//! that needs the class before then and so builds it itself. A prepared class has no mirror and is in no loader's list, like
//! one whose definition has failed, until the one thread that takes it defines it.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use classfile::Utf8;
use locks::{Mutex, rank};
use metadata::{Class, ClassState, DigestedFile, FileBytes, Resolution, ResolutionKey, boot_loader};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::runtime;

/// A program that loads more is past its start.
const MOST_CLASSES: usize = 2048;
/// The files of so few classes are copied. They lie far apart, and faults in the image would make twice as much resident.
const MOST_COPIED_BYTES: usize = 4 << 20;
/// Longer than building most classes takes. A thread that takes longer has probably lost its processor.
const PATIENCE: Duration = Duration::from_micros(150);

/// Where a class's file lay in an image that is not compressed. The image's index is large, and need not be touched then.
#[derive(Clone, Serialize, Deserialize)]
struct Place {
    offsets: Range<usize>,
    digest: [u8; 16],
}

impl Place {
    /// Takes the bytes at the offsets for the file, if they are. Two images can have the same size and time, and their files in
    /// another order.
    fn check(&self, bytes: &'static [u8]) -> Option<DigestedFile> {
        Some(DigestedFile::in_image(bytes)).filter(|file| file.digest() == self.digest)
    }
}

/// How the last run used a class. Its supertypes come before it.
#[derive(Serialize, Deserialize)]
pub(super) struct Use<'a> {
    pub name: &'a [u8],
    place: Option<Place>,
    pub is_linked: bool,
    /// A bit for each method, which is set if it was called.
    methods: &'a [u8],
    /// A bit for each constant, which is set for a member reference that was resolved.
    members: &'a [u8],
}

impl<'a> Use<'a> {
    pub fn decode_all(mut bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let (next, rest) = postcard::take_from_bytes(bytes).ok()?;
            bytes = rest;
            Some(next)
        })
    }

    pub fn called_methods(&self) -> impl Iterator<Item = usize> {
        set_bits(self.methods)
    }

    pub fn resolved_members(&self) -> impl Iterator<Item = u16> {
        set_bits(self.members).map(|index| index as u16)
    }
}

fn set_bits(bytes: &[u8]) -> impl Iterator<Item = usize> {
    let nonzero = bytes.iter().enumerate().filter(|&(_, &byte)| byte != 0);
    nonzero.flat_map(|(index, byte)| (0..8).filter(move |bit| byte >> bit & 1 != 0).map(move |bit| 8 * index + bit))
}

fn to_bits(flags: impl Iterator<Item = bool>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (index, _) in flags.enumerate().filter(|&(_, is_set)| is_set) {
        bytes.resize(index / 8 + 1, 0);
        bytes[index / 8] |= 1 << (index % 8);
    }
    bytes
}

#[derive(Default)]
struct Slot {
    place: Option<Place>,
    /// Whether the helper has begun to build the class.
    is_begun: AtomicBool,
    is_asked_for: AtomicBool,
    prepared: OnceLock<Option<&'static Class>>,
}

pub(crate) struct BootClasses {
    slots: FxHashMap<&'static [u8], Slot>,
    /// How many of the expected classes this run has asked for.
    progress: AtomicUsize,
    /// Empty unless there are [few classes](MOST_COPIED_BYTES).
    room_for_copies: Mutex<rank::Leaf, &'static mut [u8]>,
    /// This run's classes, in the order of their definition.
    loaded: Mutex<rank::Leaf, Vec<&'static Class>>,
}

/// Spins until there is a result, but not for long.
fn wait_briefly<T>(poll: impl Fn() -> Option<T>) -> Option<T> {
    poll().or_else(|| {
        let deadline = Instant::now() + PATIENCE;
        std::iter::repeat_with(std::hint::spin_loop).take_while(|()| Instant::now() < deadline).find_map(|()| poll())
    })
}

impl BootClasses {
    pub(super) fn new(saved: &'static [u8]) -> Self {
        let places: Vec<_> = Use::decode_all(saved).map(|class| (class.name, class.place)).collect();
        let bytes = places.iter().filter_map(|(_, place)| Some(place.as_ref()?.offsets.len())).sum();
        let room = (1..=MOST_COPIED_BYTES).contains(&bytes).then(|| os::memory::leak_dense(bytes).ok()).flatten();
        let slots = places.into_iter().map(|(name, place)| (name, Slot { place, ..Slot::default() })).collect();
        Self {
            slots,
            progress: 0.into(),
            room_for_copies: Mutex::new(room.unwrap_or_default()),
            loaded: Mutex::default(),
        }
    }

    pub(super) fn has_expectations(&self) -> bool {
        !self.slots.is_empty()
    }

    pub(super) fn progress(&self) -> usize {
        self.progress.load(Relaxed)
    }

    /// The prepared class of this name, which only the first to ask gets. The caller is about to load it.
    pub fn take(&self, name: Utf8) -> Option<&'static Class> {
        let slot = self.slots.get(name.0).filter(|slot| !slot.is_asked_for.swap(true, Relaxed))?;
        self.progress.fetch_add(1, Relaxed);
        if slot.is_begun.load(Relaxed) {
            wait_briefly(|| slot.prepared.get());
        }
        *slot.prepared.get_or_init(|| None)
    }

    /// The image's file for an expected class, or a permanent copy of that.
    pub fn file_of(&self, name: Utf8) -> Option<DigestedFile> {
        let (place, library) = (self.slots.get(name.0)?.place.as_ref()?, runtime().library);
        let room = self.room_for_copies.lock().split_off_mut(..place.offsets.len());
        let copy = room.and_then(|room| library.read_image(room, place.offsets.start).then_some(&*room));
        place.check(copy.or_else(|| library.image().get(place.offsets.clone()))?)
    }

    fn place_of(&self, name: Utf8, file: &FileBytes) -> Option<Place> {
        let of_copy = || self.slots.get(name.0)?.place.clone().filter(|place| place.digest == file.digest());
        let offsets = runtime().library.image().place_of(file.as_slice());
        offsets.map(|offsets| Place { offsets, digest: file.digest() }).or_else(of_copy)
    }

    /// Has the helper build a class, unless another thread has asked for it.
    pub(super) fn offer(&self, name: Utf8, build: impl FnOnce() -> Option<&'static Class>) {
        if let Some(slot) = self.slots.get(name.0).filter(|slot| slot.prepared.get().is_none()) {
            slot.is_begun.store(true, Relaxed);
            _ = slot.prepared.set(build());
        }
    }

    /// The class that has this name or is expected to get it.
    pub(super) fn foresee(&self, name: Utf8) -> Option<&'static Class> {
        let (slot, listed) = (self.slots.get(name.0), || boot_loader().find_loaded(name));
        let prepared = || *slot?.prepared.get()?;
        let is_being_loaded = || slot.is_some_and(|slot| slot.is_asked_for.load(Relaxed));
        listed().or_else(prepared).or_else(|| is_being_loaded().then(|| wait_briefly(listed))?)
    }

    pub fn note_loaded(&self, class: &'static Class) {
        let mut loaded = self.loaded.lock();
        if loaded.len() < MOST_CLASSES {
            loaded.push(class);
        }
    }

    pub(super) fn is_outdated(&self) -> bool {
        let (loaded, foreseen) = (self.loaded.lock().len(), self.progress());
        super::is_too_wrong(loaded.saturating_sub(foreseen) + (self.slots.len() - foreseen), loaded)
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let loaded = self.loaded.lock().clone();
        loaded.into_iter().fold(Vec::new(), |bytes, class| {
            let is_resolved = |index| {
                let resolution = class.resolution(ResolutionKey::Constant(index), |_| Err(()));
                matches!(resolution, Ok((Resolution::Field(_) | Resolution::Method(_), _)))
            };
            let used = Use {
                name: class.name().0,
                place: class.source().and_then(|file| self.place_of(class.name(), file)),
                is_linked: class.state() != ClassState::Loaded,
                methods: &to_bits(class.methods().iter().map(|method| method.body().is_some())),
                members: &to_bits((0..class.pool().len() as u16).map(is_resolved)),
            };
            postcard::to_extend(&used, bytes).expect("a vector has room")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expecting(name: &str) -> BootClasses {
        let used = Use { name: name.as_bytes(), place: None, is_linked: true, methods: &[], members: &[] };
        BootClasses::new(postcard::to_stdvec(&used).unwrap().leak())
    }

    #[test]
    fn a_place_serves_only_while_it_has_the_same_file() {
        let place = Place { offsets: 3..6, digest: DigestedFile::in_image(b"two").digest() };
        // SAFETY: the bytes never change, and their pages are not released.
        let part = |image: &'static [u8]| unsafe { os::memory::MappedFile::new(image) }.get(place.offsets.clone());
        let file_in = |image| place.check(part(image)?)?.as_part_of_image();
        assert_eq!([&b"onetwo"[..], b"twoone", b"one"].map(file_in), [Some(&b"two"[..]), None, None]);
    }

    #[test]
    fn bits_come_back() {
        let wanted = [0, 7, 8, 63, 200];
        assert!(set_bits(&to_bits((0..300).map(|index| wanted.contains(&index)))).eq(wanted));
    }

    #[test]
    fn a_class_that_has_been_asked_for_is_not_built_again() {
        let classes = expecting("A");
        for name in ["A", "A", "B"] {
            assert!(classes.take(Utf8::new(name)).is_none());
        }
        assert_eq!(classes.progress(), 1);
        classes.offer(Utf8::new("A"), || unreachable!());
    }

    #[test]
    fn nobody_waits_for_a_helper_that_is_stuck() {
        let classes = expecting("A");
        classes.offer(Utf8::new("A"), || classes.take(Utf8::new("A")));
    }
}
