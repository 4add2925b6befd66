//! Limits an event to a rate. Time is cut into windows, and each event is taken with the probability that would have
//! filled the last window's quota, so that those taken are spread over a window and not its first ones.

/// A period is cut into this many windows, unless they would get less than one event each.
const WINDOWS: u64 = 10;

#[derive(Default)]
pub struct Throttle {
    /// The events for each window, and its length in ticks. `None` lets all events pass.
    rate: Option<(f64, u64)>,
    window_end: u64,
    seen: u64,
    probability: f64,
    /// How many may still be taken. What a window leaves passes on, up to one more quota.
    budget: f64,
}

impl Throttle {
    pub fn new(events: u64, period_ticks: u64) -> Self {
        let windows = events.clamp(1, WINDOWS);
        Self { rate: Some((events as f64 / windows as f64, period_ticks / windows)), ..Self::default() }
    }

    pub fn accepts(&mut self, now: u64) -> bool {
        let Some((quota, length)) = self.rate else { return true };
        if now >= self.window_end {
            let expected = if now - self.window_end < length { self.seen } else { 0 };
            self.budget = self.budget.min(quota) + quota;
            (self.probability, self.seen) = (self.budget / expected as f64, 0);
            self.window_end = now.saturating_add(length);
        }
        self.seen += 1;
        let is_taken = self.budget >= 1.0 && fastrand::f64() < self.probability;
        self.budget -= f64::from(is_taken);
        is_taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_cut_to_the_rate_and_a_trickle_passes() {
        fastrand::seed(1);
        let taken =
            |mut throttle: Throttle, step| (0..10_000_000).step_by(step).filter(|&at| throttle.accepts(at)).count();
        assert!((1400..=1500).contains(&taken(Throttle::new(150, 1_000_000), 10)));
        assert_eq!(taken(Throttle::new(150, 1_000_000), 50_000), 200);
        assert_eq!([taken(Throttle::new(0, 1_000_000), 10_000), taken(Throttle::default(), 10_000)], [0, 1000]);
    }
}
