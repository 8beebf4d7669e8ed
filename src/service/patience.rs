//! How long the event loop may be away, and what may wait meanwhile without a result being any different.

use std::{ops::Range, time::Duration};

use crate::{
    config::Config,
    model::time::{Millis, Now, Timestamp, to_duration},
    plan::{Aggregate, Haste, Plan},
};

/// The status and a stop wait for the pause too.
const MOST: Millis = 200;
/// A sync begins a tenth of `sync_interval` early, and a message that waits takes its time from that.
const SYNC_INTERVALS: Millis = 20;
/// Nothing is read while work that was put off is done, so it is to fit well into one pause.
const MOST_WORK: Millis = 10;

pub struct Patience {
    pub haste: Haste,
    most: Millis,
    /// A stretch of the gateway's time that ends at the next bound.
    stretch: Range<Timestamp>,
    /// On the monotonic clock.
    none_until: Millis,
    longest_leave: Millis,
}

impl Patience {
    pub fn new(config: &Config) -> Self {
        let haste = config.plan.aggregates.iter().map(Aggregate::haste).max().unwrap_or_default();
        let most = MOST.min(config.storage.sync_interval / SYNC_INTERVALS);
        Patience { haste, most, stretch: 0..0, none_until: Millis::MIN, longest_leave: MOST_WORK }
    }

    /// For work that takes several turns, each of which would wait for a pause.
    pub fn interrupt(&mut self, now: Now) {
        self.none_until = now.monotonic + MOST;
    }

    /// For how long work may be put off.
    pub fn longest_leave(&self) -> Duration {
        to_duration(self.longest_leave)
    }

    /// The work that was put off for `waited` has taken `took`.
    pub fn has_worked_off(&mut self, waited: Millis, took: Millis) {
        let grown = MOST.min(self.longest_leave + self.longest_leave / 8 + 1);
        self.longest_leave = if took > MOST_WORK { grown.min(waited * MOST_WORK / took) } else { grown };
    }

    /// It halves as a bound comes near, so that all which came well before that has been read by then.
    pub fn at(&mut self, Now { wall, monotonic }: Now, close_in: Option<Millis>, plan: &Plan) -> Duration {
        if monotonic < self.none_until {
            return Duration::ZERO;
        }
        if self.most > 0 && !self.stretch.contains(&wall) {
            self.stretch =
                wall..plan.aggregates.iter().filter_map(|it| it.next_bound(wall)).min().unwrap_or(Timestamp::MAX);
        }
        let left = self.stretch.end.saturating_sub(wall).min(close_in.unwrap_or(Millis::MAX));
        to_duration((left / 2).clamp(0, self.most))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(settings: &str) -> Config {
        Config::parse_foreign(&format!("[[aggregate]]\n{settings}")).unwrap()
    }

    fn millis(settings: &str, before_the_minute: Millis) -> u128 {
        let config = config(settings);
        Patience::new(&config).at(Now::steady(1_773_129_600_000 - before_the_minute), None, &config.plan).as_millis()
    }

    #[test]
    fn reading_may_not_wait_where_its_moment_shows_nor_working_where_a_message_brings_a_result() {
        for (settings, haste) in [
            ("", Haste::None),
            ("time_property = 't'\nstatistics = 'integral'", Haste::None),
            ("statistics = 'integral'", Haste::Reading),
            ("statistics = 'increase'", Haste::Reading),
            ("statistics = 'time_of_max'", Haste::Reading),
            ("statistics = 'last'\nmergeable = true", Haste::Reading),
            ("ignore_repeats = '1s'", Haste::Reading),
            ("carry = 'a'", Haste::Reading),
            ("derive = { t = 'now()' }", Haste::Reading),
            ("calculate = { n = { count = '*', while = 'hour(now()) > 8' } }", Haste::Reading),
            ("time_property = 'time'\nformat = 'senml'", Haste::Reading),
            ("sample_mode = 'count'", Haste::Working),
            ("[[aggregate]]\nname = 'b'\nsample_mode = 'episode'\nstart_when = 'value > 1'", Haste::Working),
            ("time_property = 't'\ngrace = '1s'", Haste::Working),
        ] {
            assert_eq!(Patience::new(&config(settings)).haste, haste, "{settings}");
        }
    }

    #[test]
    fn work_is_put_off_only_for_so_long_that_doing_it_fits_into_a_pause() {
        for (busy_percent, leaves) in [(1, 200..201), (10, 100..130), (30, 30..45), (90, 10..16)] {
            let mut patience = Patience::new(&config(""));
            for turn in 0..100 {
                let leave = patience.longest_leave().as_millis() as Millis;
                let took = leave * busy_percent / 100;
                assert!(took < 15 && (turn < 30 || leaves.contains(&leave)), "{busy_percent} %: {leave} ms");
                patience.has_worked_off(leave, took);
            }
        }
    }

    #[test]
    fn it_is_a_twentieth_of_sync_interval_at_most() {
        assert_eq!(["0s", "1s"].map(|it| millis(&format!("[service]\nsync_interval = '{it}'"), 9000)), [0, 50]);
    }

    #[test]
    fn it_shrinks_before_any_bound_whether_or_not_a_window_is_open() {
        assert_eq!([9000, 300, 30].map(|left| millis("", left)), [200, 150, 15]);
        assert_eq!(millis("period = 'day'\nprogress_every = '1m'", 300), 150);
        assert_eq!(millis("period = 'day'\n[[aggregate]]\nname = 'b'\nsample_interval = '1s'", 5100), 50);
        assert_eq!(millis("time_property = 't'\nstatistics = 'integral'", 30), 200);
    }
}
