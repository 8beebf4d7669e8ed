//! A month's total, through all that can happen to a gateway.

use crate::support::{DAY, FakeClock, HOUR, MARKER, Received, Site, without_repeats};

#[test]
#[ignore = "needs mosquitto and libfaketime"]
fn a_month_stays_exact_through_kills_edits_and_a_boot_in_1970() {
    let mut clock = FakeClock::start();
    let meter = "[[aggregate]]\nperiod = ['day', 'month']\nstatistics = ['increase', 'count']";
    let mut site = Site::start_under(clock.launcher(), &format!("{MARKER}\n{meter}"));
    let (mut results, mut readings) = (Vec::new(), (1000..).step_by(3));
    let mut send = |site: &mut Site| site.send("a", readings.by_ref().take(100));
    for round in 0..6 {
        // Some of these are still on their way.
        send(&mut site);
        match round {
            0 => site.service.edit_and_reload("['increase', 'count']", "['count', 'increase']\nretain = true"),
            1 => site.service.edit_and_listen("['day', 'month']", "['month', 'week', 'day']"),
            2 => site.service.edit_config("retain = true", "progress_every = '24h'"),
            _ => {}
        }
        site.service.process.kill();
        let error = if round == 3 { clock.now() - HOUR } else { 0 };
        clock.step(-error);
        send(&mut site);
        site.service.start_again();
        results.extend(site.catch_up());
        clock.step(error + 3 * DAY);
    }
    site.send("a", [0, 4597]);
    results.extend(site.catch_up());
    assert_eq!(site.service.status()["aggregates"][1]["set_aside"]["low reading"], 1);
    clock.step(20 * DAY);
    results.extend(site.catch_up());

    let results = without_repeats(results);
    let of = |period: &str| -> Vec<&Received> {
        results.iter().filter(|it| it.payload["period"] == period && it.payload["open"] != true).collect()
    };
    let [month] = of("month")[..] else { panic!("one month was expected: {results:?}") };
    assert_eq!(month.payload["start"], "2030-06-01T00:00:00.000Z");
    assert_eq!((month.number("increase"), month.count()), (3597.0, 1202));
    assert_eq!(of("day").iter().map(|day| day.number("increase")).sum::<f64>(), 3597.0);
}
