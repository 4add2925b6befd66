//! The second half of a concurrent cycle: choosing the emptiest old regions, and remembering what refers into them, so
//! that mixed collections can evacuate them a few at a time.
//!
//! The order of the *candidates* is fixed at the start. A candidate's *rank* is higher the sooner its turn comes, and other
//! regions have rank zero. A card is on the list of only the highest rank that it refers to, and only if that is above
//! its own region's. When that turn comes the card is scanned, so it returns through the log and finds its next list. The
//! remembered sets therefore take about a word for each card, however many regions each refers to.

use std::ops::Range;

use layout::ObjectModel;
use parking_lot::Mutex;

use crate::card_log::CardLog;
use crate::cards::CARD_BYTES;
use crate::policy::copying_cost;
use crate::region_size::REGION_BYTES;
use crate::scan::{Slot, SlotVisitor, View, specialized};
use crate::space::{Kind, Space};
use crate::workers::{Stop, Workers};

/// A region with more live bytes is not worth evacuating.
const DENSEST_CANDIDATE: usize = REGION_BYTES / 5 * 4;
/// The share of the candidates' garbage that is worth having. The rest costs the most, and grows cheaper with time.
const WANTED_SHARE: f64 = 0.75;
/// No evacuation takes place for less garbage than the live bytes divided by this, since remembering reads them all.
const LEAST_GAIN_DIVISOR: usize = 16;
/// A candidate is *popular*, and stays where it is, if its cards alone cost as much as this many slices.
const POPULAR_SLICES: usize = 2;
const CARDS_AT_ONCE: usize = 256;

/// An old region and its live bytes.
#[derive(Clone, Copy)]
pub struct Occupied {
    pub region: usize,
    pub live: usize,
}

/// Cards whose references into candidates are not remembered yet.
pub enum Unexamined {
    /// Those that overlap these addresses of one region.
    Range(Range<usize>),
    /// Those of this region that are in the log.
    Modified(usize),
    Listed(Vec<usize>),
}

pub struct Evacuation {
    /// By rank, from one up, each with the addresses of its cards.
    candidates: Vec<(Occupied, Mutex<Vec<usize>>)>,
    /// For each region that was in use at the start.
    ranks: Vec<u32>,
    backlog: Vec<Unexamined>,
}

/// The regions that are worth evacuating, the emptiest first.
pub fn choose(mut regions: Vec<Occupied>, all_live_bytes: usize) -> Vec<Occupied> {
    let garbage = |regions: &[Occupied]| regions.iter().map(|it| REGION_BYTES - it.live).sum::<usize>();
    regions.retain(|it| it.live <= DENSEST_CANDIDATE);
    regions.sort_by_key(|it| it.live);
    let mut wanted = (garbage(&regions) as f64 * WANTED_SHARE) as usize;
    regions.retain(|it| {
        let is_wanted = wanted > 0;
        wanted = wanted.saturating_sub(REGION_BYTES - it.live);
        is_wanted
    });
    if garbage(&regions) < REGION_BYTES.max(all_live_bytes / LEAST_GAIN_DIVISOR) { Vec::new() } else { regions }
}

impl Evacuation {
    /// `chosen` is in the order of evacuation. There are `regions` up to the last one in use.
    pub fn new(space: &Space, regions: usize, chosen: &[Occupied]) -> Self {
        let candidates: Vec<_> = chosen.iter().rev().map(|&it| (it, Mutex::default())).collect();
        let mut ranks = vec![0; regions];
        (1..).zip(&candidates).for_each(|(rank, (candidate, _))| ranks[candidate.region] = rank);
        let in_use = (0..regions).filter(|&region| space.kind(region) != Kind::FREE);
        Self { candidates, ranks, backlog: in_use.map(|region| Unexamined::Range(space.bounds(region))).collect() }
    }

    pub fn is_over(&self) -> bool {
        self.candidates.is_empty()
    }

    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    pub fn add(&mut self, cards: impl IntoIterator<Item = Unexamined>) {
        self.backlog.extend(cards);
    }

    /// Works off the backlog, and says whether it is empty.
    pub fn remember(&mut self, space: &Space, log: &CardLog, workers: &Workers, stop: Stop) -> bool {
        let done = workers.for_each_until(&self.backlog, stop, |highest, cards| match cards {
            Unexamined::Range(Range { start, end }) => {
                self.examine(space, start & !(CARD_BYTES - 1)..end.next_multiple_of(CARD_BYTES), highest)
            }
            Unexamined::Modified(region) => log.take(*region, |cards| self.examine(space, cards, highest)),
            Unexamined::Listed(cards) => cards.iter().for_each(|&at| self.examine(space, at..at + CARD_BYTES, highest)),
        });
        self.backlog.drain(..done);
        self.backlog.is_empty()
    }

    /// Lists whole cards of one region. `highest` is scratch space.
    fn examine(&self, space: &Space, cards: Range<usize>, highest: &mut Vec<u32>) {
        let region = space.region_of(cards.start);
        // Objects in the reserve are old from birth, so one may have no header yet.
        if region == space.reserve_region() {
            return;
        }
        let own = self.ranks.get(region).copied().unwrap_or(0);
        highest.clear();
        highest.resize(cards.len() / CARD_BYTES, own);
        let mut ranker =
            Ranker { heap_start: space.bounds(0).start, ranks: &self.ranks, own, first: cards.start, highest };
        specialized(
            space.model,
            #[inline(always)]
            |model| ranker.scan(space, &cards, model),
        );
        for (card, &rank) in cards.step_by(CARD_BYTES).zip(&*highest).filter(|&(_, &rank)| rank > own) {
            self.candidates[rank as usize - 1].1.lock().push(card);
        }
    }

    /// With the world stopped and no backlog: takes the next candidates, and dirties the cards that refer into them.
    /// They cost at most `budget`, unless there is only one, and have at most `room` live bytes. It takes none if it has
    /// dropped a popular one instead, which leaves a backlog.
    pub fn take_slice(&mut self, space: &Space, budget: usize, mut room: usize) -> Vec<usize> {
        let (mut slice, mut spent) = (Vec::new(), 0);
        while let Some((Occupied { region, live }, cards)) =
            self.candidates.last_mut().map(|(it, cards)| (*it, cards.get_mut()))
        {
            if copying_cost(0, 0, cards.len()) > budget {
                // A card that the program keeps writing to is listed each time.
                cards.sort_unstable();
                cards.dedup();
            }
            let is_popular = copying_cost(0, 0, cards.len()) > POPULAR_SLICES * budget;
            spent += copying_cost(live, space.starts().count(space.bounds(region)), cards.len());
            if live > room || spent > budget && !slice.is_empty() {
                break;
            }
            let cards = std::mem::take(cards);
            self.candidates.pop();
            self.ranks[region] = 0;
            if is_popular {
                self.backlog.extend(cards.chunks(CARDS_AT_ONCE).map(|chunk| Unexamined::Listed(chunk.to_vec())));
                self.backlog.push(Unexamined::Range(space.bounds(region)));
                break;
            }
            cards.into_iter().for_each(|card| space.cards.dirty(card));
            room -= live;
            slice.push(region);
        }
        if !slice.is_empty() && space.is_reserve_in_use() {
            space.cards.dirty_range(space.bounds(space.reserve_region()));
        }
        slice
    }
}

/// Finds the highest rank that each of some cards refers to.
struct Ranker<'a> {
    heap_start: usize,
    ranks: &'a [u32],
    own: u32,
    /// The address of the first card.
    first: usize,
    highest: &'a mut [u32],
}

impl Ranker<'_> {
    #[inline(always)]
    fn scan(&mut self, space: &Space, cards: &Range<usize>, model: ObjectModel) {
        space.objects_on(space.starts(), cards.clone()).for_each(|object| {
            // SAFETY: an old object starts there.
            let view = unsafe { View::new(object, model) };
            let is_inside = |_: &_| cards.start <= object.0 && object.0 + view.size() <= cards.end;
            if let Some(fields) = view.plain_fields().filter(is_inside) {
                fields.slots(self);
            } else if !view.is_primitive_array() {
                view.slots_within(cards, self);
            }
        });
    }
}

impl SlotVisitor for Ranker<'_> {
    #[inline(always)]
    fn visit(&mut self, slot: Slot) {
        // Null wraps around to no region.
        let rank = self.ranks.get(slot.get().0.wrapping_sub(self.heap_start) / REGION_BYTES);
        if let Some(&rank) = rank.filter(|&&rank| rank > self.own) {
            let highest = &mut self.highest[(slot.address() - self.first) / CARD_BYTES];
            *highest = rank.max(*highest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(tenths_live: &[usize], all_live_regions: usize) -> Vec<usize> {
        let regions =
            (0..).zip(tenths_live).map(|(region, tenths)| Occupied { region, live: REGION_BYTES * tenths / 10 });
        choose(regions.collect(), all_live_regions * REGION_BYTES).iter().map(|it| it.region).collect()
    }

    #[test]
    fn the_emptiest_regions_go_first_and_only_if_they_are_worth_a_pass() {
        assert_eq!(chosen(&[9, 5, 1, 7, 2, 7], 4), [2, 4, 1]);
        assert_eq!(chosen(&[9, 5, 1, 7, 2, 7], 100), []);
        assert_eq!(chosen(&[9; 100], 90), []);
    }
}
