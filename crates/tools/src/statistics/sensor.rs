//! A threshold on a pool's usage, and the crossings of it that the library has yet to be told of.

use super::pools::Usage;

/// `MemoryPoolMXBean` specifies both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threshold {
    /// Is crossed when usage rises to it, and not again until usage has been below it.
    Usage,
    /// Is crossed by each collection that leaves this much.
    CollectionUsage,
}

/// What has happened to a sensor since its last report.
#[derive(Clone, Copy, Debug)]
pub struct Report {
    /// How often the threshold was crossed, and the usage at the last time.
    pub crossings: Option<(u32, Usage)>,
    pub is_exceeded: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Sensor {
    /// Zero turns it off.
    pub bytes: usize,
    is_exceeded: bool,
    unreported: Option<Report>,
}

impl Sensor {
    pub fn observe(&mut self, kind: Threshold, usage: Usage) {
        let is_exceeded = self.bytes > 0 && usage.used >= self.bytes;
        let has_changed = std::mem::replace(&mut self.is_exceeded, is_exceeded) != is_exceeded;
        if has_changed || is_exceeded && kind == Threshold::CollectionUsage {
            let earlier = self.unreported.and_then(|report| report.crossings);
            let one_more = (earlier.map_or(1, |(count, _)| count.saturating_add(1)), usage);
            self.unreported =
                Some(Report { crossings: if is_exceeded { Some(one_more) } else { earlier }, is_exceeded });
        }
    }

    pub fn has_report(&self) -> bool {
        self.unreported.is_some()
    }

    pub fn take_report(&mut self) -> Option<Report> {
        self.unreported.take()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The crossings, the usage at the last one, and whether the threshold of 10 is exceeded in the end.
    fn report(kind: Threshold, readings: &[usize]) -> Option<(u32, usize, bool)> {
        let mut sensor = Sensor { bytes: 10, ..Sensor::default() };
        readings.iter().for_each(|&used| sensor.observe(kind, Usage { used, ..Usage::default() }));
        let Report { crossings, is_exceeded } = sensor.take_report()?;
        assert!(!sensor.has_report());
        crossings.map(|(count, usage)| (count, usage.used, is_exceeded))
    }

    #[test]
    fn usage_must_fall_before_it_crosses_again() {
        assert_eq!(report(Threshold::Usage, &[1, 9]), None);
        assert_eq!(report(Threshold::Usage, &[10, 11, 12]), Some((1, 10, true)));
        assert_eq!(report(Threshold::Usage, &[10, 9, 12, 3]), Some((2, 12, false)));
    }

    #[test]
    fn each_collection_that_leaves_too_much_counts() {
        assert_eq!(report(Threshold::CollectionUsage, &[10, 11, 9, 12]), Some((3, 12, true)));
    }
}
