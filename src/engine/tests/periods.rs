//! Periods: their bounds around changes of the clock, their totals, and their way through edits, steps and roll-ups.

use proptest::prelude::*;
use serde_json::Value;

use super::{Bench, EIGHT, plan, seeded, time_of};
use crate::model::time::{DAY, HOUR, MINUTE, Millis, SECOND, Timestamp};

/// Zones, each with the two days of 2026 on which its clock changes, counted from 10 March.
const CHANGES: [(&str, [i64; 2]); 5] = [
    ("Europe/Berlin", [19, 229]),
    // By half an hour.
    ("Australia/Lord_Howe", [25, 207]),
    // These skip midnight. The first repeats the hour before it, and the second midnight itself.
    ("America/Santiago", [26, 180]),
    ("America/Havana", [-366, -128]),
    ("America/St_Johns", [-2, 236]),
];

fn of_period<'r>(results: &'r [Value], period: &str) -> Vec<&'r Value> {
    results.iter().filter(|result| result["period"] == period && result["open"] != true).collect()
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn shorter_periods_add_up_to_longer_ones(
        (zone, days) in prop::sample::select(&CHANGES[..]),
        change in 0..2usize,
        day_starts in prop::sample::select(vec!["00:00", "02:00", "06:00", "23:00"]),
        more in prop::sample::select(vec!["", "interpolate = true", "progress_every = '7h'", "window_includes = 'end'", "time_property = 't'"]),
        // A meter with every kind of fault.
        samples in prop::collection::vec((prop_oneof![1..3 * HOUR, Just(HOUR)], prop_oneof![9 => 0..9, 1 => -3000..3000]), 60..90),
    ) {
        let settings = format!(
            "period = ['hour', 'shift', 'day', 'week', 'month', 'quarter', 'year']\ntimezone = '{zone}'\n{more}\n\
             day_starts = '{day_starts}'\nshifts = {{ a = '{day_starts}', b = '01:00', c = '03:00', d = '14:00' }}\n\
             statistics = ['count', 'sum', 'increase', 'integral']\nmax_hold = '2h'"
        );
        let (mut bench, mut meter) = (Bench::new(&settings, EIGHT + (days[change] - 2) * DAY), 5000);
        for (pause, step) in samples.iter().copied() {
            bench.wait(pause);
            meter += if step < 9 && step > 0 || step % 3 == 0 { step } else { 0 };
            bench.sample_at("a", bench.now.wall, (if step % 3 == 1 { meter + step } else { meter }).into());
        }
        bench.wait(DAY);
        prop_assert_eq!(bench.engine.used_bytes(), bench.engine.aggregates[0].weight());
        let results = bench.finish().payloads();
        for (short, long) in [("hour", "shift"), ("shift", "day"), ("day", "week"), ("day", "month"), ("month", "quarter"), ("quarter", "year")] {
            let mut parts = of_period(&results, short);
            for whole in of_period(&results, long) {
                let (start, end) = (time_of(whole, "start"), time_of(whole, "timestamp"));
                let inside: Vec<_> = parts.extract_if(.., |part| start <= time_of(part, "start") && time_of(part, "timestamp") <= end).collect();
                for field in ["count", "sum", "increase", "integral"] {
                    let total: f64 = inside.iter().filter_map(|part| part[field].as_f64()).sum();
                    prop_assert!((total - whole[field].as_f64().unwrap_or(0.0)).abs() < 1e-6, "{short}s give {field} {total} in {whole}");
                }
            }
            prop_assert!(parts.is_empty(), "no {long} holds {parts:?}");
        }
        prop_assert_eq!(&of_period(&results, "year")[0]["count"], samples.len());
    }
}

#[test]
fn the_clock_changes_on_the_days_that_the_property_looks_at() {
    for (zone, days) in CHANGES {
        let zone = plan(&format!("[[aggregate]]\ntimezone = '{zone}'")).aggregates.remove(0).output.zone;
        assert!(days.iter().all(|day| zone.offset(EIGHT + (day - 1) * DAY) != zone.offset(EIGHT + (day + 1) * DAY)));
    }
}

/// The start and the end of the window that holds `time`.
fn bounds(settings: &str, time: &str) -> String {
    let mut bench = Bench::new(settings, time_of(&serde_json::json!({ "t": time }), "t"));
    bench.sample("a", 1.0);
    let result = bench.finish().payloads().remove(0);
    ["start", "timestamp"].map(|field| result[field].as_str().unwrap().replace(":00.000", "")).join(" ")
}

#[test]
fn a_bound_that_is_skipped_is_the_jump_and_one_that_is_repeated_is_the_first() {
    let berlin = "period = 'day'\nday_starts = '02:30'\ntimezone = 'Europe/Berlin'";
    assert_eq!(bounds(berlin, "2026-03-29T01:00:00Z"), "2026-03-29T03:00+02:00 2026-03-30T02:30+02:00");
    assert_eq!(bounds(berlin, "2026-10-25T01:15:00Z"), "2026-10-25T02:30+02:00 2026-10-26T02:30+01:00");
    let havana = "period = 'month'\ntimezone = 'America/Havana'";
    assert_eq!(bounds(havana, "2020-11-01T05:30:00Z"), "2020-11-01T00:00-04:00 2020-12-01T00:00-05:00");
}

#[test]
fn quarters_and_years_start_on_their_day_or_on_the_last_of_a_shorter_month() {
    let tax_year = "period = 'year'\nyear_starts = 'April'\nmonth_starts = 6\nday_starts = 06:00:00";
    assert_eq!(bounds(tax_year, "2026-04-06T05:59:59Z"), "2025-04-06T06:00Z 2026-04-06T06:00Z");
    let quarter = "period = 'quarter'\nyear_starts = 'november'\nmonth_starts = 30";
    assert_eq!(bounds(quarter, "2028-01-01T00:00:00Z"), "2027-11-30T00:00Z 2028-02-29T00:00Z");
    assert_eq!(bounds("period = 'week'", "1970-01-01T00:00:00Z"), "1969-12-29T00:00Z 1970-01-05T00:00Z");
}

const FIELDS: &[&str] = &["period", "count", "increase", "partial"];
const FIRST_OF_MARCH: Timestamp = EIGHT - 9 * DAY - 8 * HOUR;

fn meter(periods: &str) -> String {
    format!("period = {periods}\nstatistics = ['count', 'increase']")
}

#[test]
fn adding_removing_or_moving_a_period_leaves_the_others_alone() {
    let mut bench = Bench::new(&meter("['day', 'week', 'month']"), FIRST_OF_MARCH);
    bench.sample("a", 100.0);
    bench.wait(HOUR);
    bench.edit(&(meter("['month', 'week', 'hour']") + "\nweek_starts = 'tuesday'"));
    assert_eq!(bench.take(FIELDS), ["day 1 0.0 true", "week 1 0.0 true"]);
    bench.sample("a", 110.0);
    bench.wait(31 * DAY);
    assert_eq!(bench.take(FIELDS), ["hour 1 10.0 true", "week 1 10.0 true", "month 2 10.0 -"]);
}

#[test]
fn an_interval_goes_on_as_the_period_with_its_bounds() {
    let mut bench = Bench::new("sample_interval = '24h'\nstatistics = ['count', 'increase']", FIRST_OF_MARCH);
    bench.sample("a", 100.0);
    bench.edit(&meter("'day'"));
    bench.sample("a", 110.0);
    bench.wait(DAY);
    assert_eq!(bench.take(FIELDS), ["day 2 10.0 -"]);
}

#[test]
fn a_month_survives_a_boot_in_1970_that_outlasts_its_hour() {
    let mut bench =
        Bench::new("period = ['hour', 'month']\nstatistics = ['increase', 'integral']\nmax_hold = '3h'", EIGHT);
    bench.sample("a", 100.0);
    bench.restart(-EIGHT, true);
    bench.wait(2 * HOUR);
    bench.sample("a", 110.0);
    bench.step(EIGHT + MINUTE);
    bench.sample("a", 130.0);
    bench.wait(30 * DAY);
    let results = bench.out.payloads();
    for (field, total) in [("increase", 30.0), ("integral", 590.0)] {
        let hours: f64 = of_period(&results, "hour").iter().filter_map(|hour| hour[field].as_f64()).sum();
        let months: Vec<_> = of_period(&results, "month").iter().map(|month| month[field].as_f64()).collect();
        assert!((hours - total).abs() < 1e-9 && months == [Some(total)], "{field}: {hours} and {months:?}");
    }
}

#[test]
fn a_year_holds_any_value_and_shows_its_progress() {
    let settings = "period = 'year'\nprogress_every = '24h'\nstatistics = 'time_weighted_average'\nmax_hold = 'off'";
    for (settings, results) in [(settings.into(), 297), (settings.replace("progress_every", "#"), 1)] {
        let mut bench = Bench::new(&settings, EIGHT);
        bench.sample("a", 1e308);
        bench.wait(297 * DAY);
        let averages: Vec<_> =
            bench.out.payloads().iter().map(|it| it["time_weighted_average"].as_f64().unwrap()).collect();
        assert!(averages.len() == results && averages.iter().all(|average| (average / 1e308 - 1.0).abs() < 1e-12));
    }
}

#[test]
fn a_roll_up_counts_each_sample_of_a_producer_with_several_periods_once() {
    let mut producer = Bench::new("period = ['month', 'day', 'week']\nmergeable = true", FIRST_OF_MARCH);
    for _ in 0..31 {
        producer.sample("a", 1.0);
        producer.wait(DAY);
    }
    let results = producer.finish().results;
    let counts = |settings: &str, period: &str| {
        let mut merger = Bench::new(&format!("format = 'mergeable'\ngrace = '60d'\n{settings}"), EIGHT + 30 * DAY);
        results.iter().chain(&results).for_each(|(_, payload)| merger.send(payload));
        assert_eq!(merger.out.rejections(), []);
        of_period(&merger.finish().payloads(), period)
            .iter()
            .map(|it| it["count"].as_i64().unwrap())
            .collect::<Vec<Millis>>()
    };
    assert_eq!(counts("period = ['week', 'month']", "week"), [1, 7, 7, 7, 7, 2]);
    assert_eq!(counts("period = ['week', 'month']", "month"), [31]);
    assert_eq!(counts("period = 'year'", "year"), [31]);
}

#[test]
fn by_default_a_group_outlasts_two_of_its_longest_periods() {
    let forget_after = |periods| plan(&format!("[[aggregate]]\nperiod = {periods}")).aggregates[0].forget_after;
    assert_eq!([forget_after("'hour'"), forget_after("['year', 'day']")], [Some(48 * HOUR), Some(732 * DAY)]);
}

#[test]
fn a_window_that_includes_its_end_waits_for_that_moment() {
    let mut bench =
        Bench::new("sample_interval = '10s'\nwindow_includes = 'end'\nstatistics = ['count', 'integral']", EIGHT);
    bench.wait(10 * SECOND);
    bench.sample("a", 360.0);
    bench.wait(10 * SECOND);
    bench.sample("a", 0.0);
    bench.wait(1);
    assert_eq!(bench.take(&["timestamp", "count", "integral"]), ["08:00:10 1 null", "08:00:20 1 1.0"]);
}
