//! How long messages may wait to be read without a result being any different.

use std::{ops::Range, time::Duration};

use crate::{
    config::Config,
    model::time::{Millis, Now, Timestamp, to_duration},
    plan::{Aggregate, Plan},
};

/// The status and a stop wait for the pause too.
const MOST: Millis = 200;
/// A sync begins a tenth of `sync_interval` early, and a message that waits takes its time from that.
const SYNC_INTERVALS: Millis = 20;

pub struct Patience {
    most: Millis,
    /// A stretch of the gateway's time that ends at the next bound.
    stretch: Range<Timestamp>,
    /// On the monotonic clock.
    none_until: Millis,
}

impl Patience {
    pub fn new(config: &Config) -> Self {
        let minds_arrival = config.plan.aggregates.iter().any(Aggregate::minds_arrival);
        let most = if minds_arrival { 0 } else { MOST.min(config.storage.sync_interval / SYNC_INTERVALS) };
        Patience { most, stretch: 0..0, none_until: Millis::MIN }
    }

    /// For work that takes several turns, each of which would wait for a pause.
    pub fn interrupt(&mut self, now: Now) {
        self.none_until = now.monotonic + MOST;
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

    fn millis(settings: &str, before_the_minute: Millis) -> u128 {
        let config = Config::parse_foreign(&format!("[[aggregate]]\n{settings}")).unwrap();
        Patience::new(&config).at(Now::steady(1_773_129_600_000 - before_the_minute), None, &config.plan).as_millis()
    }

    #[test]
    fn there_is_none_where_the_moment_of_arrival_shows_in_a_result() {
        for settings in [
            "sample_mode = 'count'",
            "sample_mode = 'episode'\nstart_when = 'value > 1'",
            "statistics = 'integral'",
            "statistics = 'increase'",
            "statistics = 'time_of_max'",
            "statistics = 'last'\nmergeable = true",
            "ignore_repeats = '1s'",
            "carry = 'a'",
            "derive = { t = 'now()' }",
            "calculate = { n = { count = '*', while = 'hour(now()) > 8' } }",
            "time_property = 't'\ngrace = '1s'",
            "time_property = 'time'\nformat = 'senml'",
            "[service]\nsync_interval = '0s'",
        ] {
            assert_eq!(millis(settings, 9000), 0, "{settings}");
        }
    }

    #[test]
    fn it_shrinks_before_any_bound_whether_or_not_a_window_is_open() {
        assert_eq!([9000, 300, 30].map(|left| millis("", left)), [200, 150, 15]);
        assert_eq!(millis("period = 'day'\nprogress_every = '1m'", 300), 150);
        assert_eq!(millis("period = 'day'\n[[aggregate]]\nname = 'b'\nsample_interval = '1s'", 5100), 50);
        assert_eq!(millis("time_property = 't'\nstatistics = 'integral'", 30), 200);
    }
}
