//! The concurrent cycle, which collects the old generation without a long pause. It marks beside the program, and then has
//! the emptiest regions [evacuated](evacuation) a few in each pause. Objects move only in pauses, so loads need no barrier.
//!
//! Marking is by *incremental update*, through the card table, so stores need no other barrier either. At every safepoint,
//! a slot of a scanned object that refers to an unmarked old one lies on a card that is dirty or in the log. Young objects
//! are passed over, and are unmarked when they are promoted. Marking ends in a pause that has promoted them all, when the roots
//! and those cards lead to nothing new. A pause that finds too much leaves it to the background, and a later one tries again.
//!
//! The thread that calls [`Cycle::work`] counts as running, so no pause overlaps it. That orders the stores on a logged card
//! before their scan: the two sides need no fence.

mod evacuation;
mod marks;

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use self::evacuation::{Evacuation, Occupied, Unexamined};
use self::marks::{CycleMarks, Source};
use crate::card_log::CardLog;
use crate::marking::{Agenda, Marked, Marker};
use crate::memory::Table;
use crate::pause::Pause;
use crate::references::{self, SoftRule};
use crate::region_size::REGION_BYTES;
use crate::regions::Regions;
use crate::space::{Kind, Space};
use crate::workers::{Stop, Workers};
use crate::young::YoungReport;
use crate::{HeapConfig, verify};

/// How often the background goes over the log and the references before each attempt to finish. The first time leaves
/// little for the second, but the program never stops adding.
const PRECLEANINGS: u32 = 2;
/// An attempt to finish gets twice as long after so many have failed, so that marking ends whatever the program does.
const FAILURES_PER_DOUBLING: u32 = 4;
/// The regions whose bits are cleared between two polls.
const CLEARED_AT_ONCE: usize = 256;

enum Phase {
    Idle,
    Marking(Marking),
    Evacuating(Evacuation),
}

struct Marking {
    /// Absent only while a marker has it.
    agenda: Option<Agenda<Source>>,
    precleanings_left: u32,
    /// Whether the background has caught up since the last attempt to finish.
    is_ready: bool,
    failures: u32,
}

pub struct Cycle {
    phase: Phase,
    log: CardLog,
    live: Table<AtomicU32>,
    /// The regions for which the bitmap of marks still has what were the object starts.
    stale: Range<usize>,
    /// How many regions there were up to the last one in use, in the last pause.
    regions: usize,
    config: HeapConfig,
}

impl Cycle {
    pub fn new(space: &Space, config: HeapConfig) -> io::Result<Self> {
        let (log, live) = (CardLog::new(space.memory.range())?, Table::new(space.reserve_region() + 1)?);
        Ok(Self { phase: Phase::Idle, log, live, stale: 0..0, regions: 0, config })
    }

    pub fn is_idle(&self) -> bool {
        matches!(self.phase, Phase::Idle)
    }

    pub fn is_marking(&self) -> bool {
        matches!(self.phase, Phase::Marking(_))
    }

    /// Whether the next pause should try to finish marking.
    pub fn is_ready_to_finish(&self) -> bool {
        matches!(self.phase, Phase::Marking(Marking { is_ready: true, .. }))
    }

    /// Where a young collection must note the cards that it cleans.
    pub fn log(&self) -> Option<&CardLog> {
        (!self.is_idle()).then_some(&self.log)
    }

    pub fn start(&mut self, pause: Pause, soft: SoftRule) {
        self.clear_stale_marks(pause.space, &|| false);
        self.log.clear();
        self.live.reset();
        self.regions = pause.regions.all.len();
        let mut marker = Marker::new(CycleMarks::new(pause.space, &self.log, &self.live), Agenda::new(soft));
        marker.start(pause.workers, pause.roots, *pause.pending);
        let agenda = Some(marker.agenda);
        drop(marker.marks);
        self.phase = Phase::Marking(Marking { agenda, precleanings_left: PRECLEANINGS, is_ready: false, failures: 0 });
    }

    /// Before a full collection.
    pub fn abandon(&mut self, regions: &Regions) {
        if self.is_marking() {
            self.stale = 0..regions.all.len();
        }
        self.phase = Phase::Idle;
    }

    /// Takes note of what a young collection has added to the old generation.
    pub fn after_young(&mut self, space: &Space, regions: &Regions, report: &YoungReport) {
        self.regions = regions.all.len();
        let promoted = report.promoted.iter().flat_map(|range| space.split(range.clone())).map(|(_, part)| part);
        match &mut self.phase {
            Phase::Idle | Phase::Marking(_) => {}
            Phase::Evacuating(evacuation) if evacuation.is_over() => self.phase = Phase::Idle,
            Phase::Evacuating(evacuation) => {
                evacuation.add(promoted.map(Unexamined::Range));
                evacuation.add(self.log.take_regions(self.regions).map(Unexamined::Modified));
            }
        }
    }

    /// Does what needs no pause, and says whether none of that is left. A pause may call it too, to help.
    pub fn work(&mut self, space: &Space, workers: &Workers, stop: Stop) -> bool {
        let has_caught_up = match &mut self.phase {
            Phase::Idle => true,
            Phase::Evacuating(evacuation) => evacuation.remember(space, &self.log, workers, stop),
            Phase::Marking(marking) => {
                let marks = CycleMarks::new(space, &self.log, &self.live);
                while marking.with_marker(marks.clone(), |marker| marker.drain(workers, stop)) {
                    let Some(left) = marking.precleanings_left.checked_sub(1) else {
                        marking.is_ready = true;
                        return true;
                    };
                    marking.precleanings_left = left;
                    let agenda = marking.agenda();
                    if left == 0 && !agenda.discovered.is_closed() {
                        let chunks = agenda.discovered.take_chunks();
                        agenda.add(chunks.map(Source::Candidates));
                    }
                    agenda.add(self.log.take_regions(self.regions).map(Source::Modified));
                }
                false
            }
        };
        has_caught_up && self.clear_stale_marks(space, stop)
    }

    /// In a pause that has left no object young: tries to finish marking, within `time` from when the roots are queued.
    /// If it does, it frees what is wholly dead, and answers how many more regions evacuation will free.
    pub fn try_finish(&mut self, pause: Pause, time: Duration) -> Option<usize> {
        let Pause { space, regions, workers, roots, pending } = pause;
        let Phase::Marking(marking) = &mut self.phase else { return None };
        let expected = self.config.verify.then(|| verify::strongly_reachable(space, roots, *pending));
        marking.agenda().add(self.log.take_regions(self.regions).map(Source::Modified));
        let time = time.saturating_mul(2u32.saturating_pow(marking.failures / FAILURES_PER_DOUBLING));
        let marks = CycleMarks::new(space, &self.log, &self.live);
        let has_finished = marking.with_marker(marks.clone(), |marker| {
            marker.start(workers, roots, *pending);
            let started = Instant::now();
            marker.finish(workers, roots, pending, &|| started.elapsed() > time)
        });
        if !has_finished {
            (marking.precleanings_left, marking.is_ready) = (PRECLEANINGS, false);
            marking.failures += 1;
            return None;
        }
        expected.inspect(|objects| verify::check_marks(space, objects));
        references::sweep_weak_roots(&Marked(marks), workers, roots.parts(false).weak);
        Some(self.sweep(space, regions))
    }

    fn sweep(&mut self, space: &Space, regions: &mut Regions) -> usize {
        space.swap_bitmaps();
        self.stale = 0..self.regions;
        regions.sweep_large(space, |object| space.starts().contains(object));
        let mut movable = Vec::new();
        for region in regions.of_kind(space, Kind::OLD) {
            let live = self.live[region].load(Relaxed) as usize;
            if live == 0 {
                regions.release(space, region);
                continue;
            }
            regions.set_dead(region, regions.all[region].used - live);
            if region != space.reserve_region() && Some(region) != regions.open_old {
                movable.push(Occupied { region, live });
            }
        }
        let chosen =
            if self.config.always_cycles { movable } else { evacuation::choose(movable, regions.object_bytes()) };
        self.phase = if chosen.is_empty() {
            Phase::Idle
        } else {
            Phase::Evacuating(Evacuation::new(space, self.regions, &chosen))
        };
        chosen.iter().map(|it| REGION_BYTES - it.live).sum::<usize>() / REGION_BYTES
    }

    /// The old regions that this pause should evacuate, with the cards that refer into them dirtied. They cost about
    /// `budget` and have at most `room` live bytes. There are none unless the backlog can be worked off before `stop`.
    /// The cycle ends if the next region does not fit.
    pub fn take_slice(
        &mut self,
        space: &Space,
        workers: &Workers,
        budget: usize,
        room: usize,
        stop: Stop,
    ) -> Vec<usize> {
        let Phase::Evacuating(evacuation) = &mut self.phase else { return Vec::new() };
        while evacuation.remember(space, &self.log, workers, stop) {
            let slice = evacuation.take_slice(space, budget, room);
            if !slice.is_empty() {
                return slice;
            } else if !evacuation.has_backlog() {
                self.phase = Phase::Idle;
                break;
            }
        }
        Vec::new()
    }

    /// Whether the first pass over the old generation is incomplete. The stale marks are cleared right after it.
    pub fn is_remembering(&self) -> bool {
        matches!(self.phase, Phase::Evacuating(_)) && !self.stale.is_empty()
    }

    /// Says whether all are cleared.
    fn clear_stale_marks(&mut self, space: &Space, stop: Stop) -> bool {
        while !self.stale.is_empty() && !stop() {
            let end = self.stale.end.min(self.stale.start + CLEARED_AT_ONCE);
            space.marks().discard(space.addresses(std::mem::replace(&mut self.stale.start, end)..end));
        }
        self.stale.is_empty()
    }
}

impl Marking {
    fn agenda(&mut self) -> &mut Agenda<Source> {
        self.agenda.as_mut().expect("no marker is at work")
    }

    fn with_marker<R>(&mut self, marks: CycleMarks, work: impl FnOnce(&mut Marker<CycleMarks>) -> R) -> R {
        let mut marker = Marker::new(marks, self.agenda.take().expect("no marker is at work"));
        let result = work(&mut marker);
        self.agenda = Some(marker.agenda);
        result
    }
}
