//! A status in Prometheus's text format. Labels come from the config and from fixed sets, never from messages.

use super::{Aggregate, Destination, Status};
use std::collections::BTreeMap;

pub fn render(status: &Status) -> String {
    let mut page = Page::default();
    page.family("build_info", "The running version.").add(&[("version", &status.version)], 1);
    page.family("connected", "Whether the broker is connected.");
    for connection in &status.connections {
        page.add(&[("role", &connection.role)], connection.connected.into());
    }
    let Status { connections, messages, results, outbox, memory, disk, .. } = status;
    page.family("messages_total", "Messages from the broker, by where they went.").add_each(
        "fate",
        [
            ("routed", messages.routed),
            ("unrouted", messages.unrouted),
            ("repeated", messages.repeated),
            ("own", messages.own),
        ],
    );
    add_aggregates(&mut page, &status.aggregates);
    add_destinations(&mut page, &status.destinations);
    page.family("results_total", "Results that have left the outbox, by how.").add_each(
        "fate",
        [
            ("delivered", results.delivered),
            ("refused", results.refused),
            ("overflowed", results.overflowed),
            ("damaged", results.damaged),
        ],
    );
    for (name, help, value) in [
        ("results_queued_total", "Results that have entered the outbox.", Some(results.queued)),
        ("results_held", "Results that wait because the broker refuses their topic.", Some(results.held)),
        ("doubtful_total", "Messages that may have been counted twice.", Some(messages.doubtful)),
        (
            "sessions_lost_total",
            "How often the broker had lost the session.",
            connections.first().map(|it| it.sessions_lost),
        ),
        ("uptime_seconds", "Time since the start.", Some(status.uptime_seconds)),
        ("healthy", "Whether samples are being received and stored.", Some(status.illness().is_none().into())),
        ("outbox_results", "Results that wait for a destination.", Some(outbox.results)),
        ("outbox_bytes", "What counts against max_outbox.", Some(outbox.bytes)),
        ("outbox_limit_bytes", "The setting max_outbox.", Some(outbox.max_bytes)),
        ("outbox_age_seconds", "The age of the first result that waits.", outbox.oldest_age_seconds.or(Some(0))),
        ("state_bytes", "What counts against max_memory.", Some(memory.state_bytes)),
        ("state_limit_bytes", "The setting max_memory.", Some(memory.max_state_bytes)),
        ("resident_memory_bytes", "The resident memory of the process.", memory.resident_bytes),
        ("disk_used_bytes", "The size of the files in state_dir.", Some(disk.used_bytes)),
        ("disk_free_bytes", "Free space on the disk of state_dir.", disk.free_bytes),
        ("storing", "Whether the disk takes writes.", Some(disk.error.is_none().into())),
    ] {
        value.into_iter().for_each(|value| page.family(name, help).add(&[], value));
    }
    page.text
}

fn add_destinations(page: &mut Page, destinations: &[Destination]) {
    let mut each = |name, help, value: fn(&Destination) -> u64| {
        page.family(name, help);
        destinations.iter().for_each(|it| page.add(&[("destination", &it.name)], value(it)));
    };
    each("destination_waiting", "Results that wait for the destination.", |it| it.waiting);
    each("destination_age_seconds", "The age of the first of those.", |it| it.oldest_age_seconds.unwrap_or(0));
    each("destination_failing", "Whether it is away, or refuses results.", |it| it.is_failing.into());
    each("destination_delivered_total", "Results that it has taken.", |it| it.delivered);
    each("destination_dropped_total", "Results that it will never get.", |it| it.refused + it.overflowed + it.damaged);
    each("destination_sent_bytes_total", "Payloads or bodies, after compression.", |it| it.bytes_sent);
}

fn add_aggregates(page: &mut Page, aggregates: &[Aggregate]) {
    let mut each = |name, help, value: fn(&Aggregate) -> u64| {
        page.family(name, help);
        aggregates.iter().for_each(|aggregate| page.add(&[("aggregate", &aggregate.name)], value(aggregate)));
    };
    each("received_total", "Messages that the aggregate took.", |aggregate| aggregate.received);
    each("accepted_total", "Samples that count.", |aggregate| aggregate.accepted);
    each("filtered_total", "Messages that did not meet a condition.", |aggregate| aggregate.filtered);
    each("forgotten_total", "Samples of batches that forget_after ended.", |aggregate| aggregate.forgotten);
    each("groups", "Groups that are known.", |aggregate| aggregate.groups);
    page.family("open_episodes", "Episodes that have been published as open, and not yet as ended.");
    for aggregate in aggregates {
        aggregate.open_episodes.iter().for_each(|open| page.add(&[("aggregate", &aggregate.name)], open.count));
    }
    page.family("contributors", "Producers that gave results to a roll-up's last window.");
    for aggregate in aggregates {
        aggregate.contributors.iter().for_each(|all| page.add(&[("aggregate", &aggregate.name)], all.previous));
    }
    let mut by_reason = |name, help, counts: fn(&Aggregate) -> &BTreeMap<String, u64>| {
        page.family(name, help);
        for aggregate in aggregates {
            for (reason, count) in counts(aggregate) {
                page.add(&[("aggregate", &aggregate.name), ("reason", reason)], *count);
            }
        }
    };
    by_reason("ignored_total", "Messages that are no sample and no fault.", |aggregate| &aggregate.ignored_by_reason);
    by_reason("set_aside_total", "Readings that increase has not believed.", |aggregate| &aggregate.set_aside);
    page.family("rejected_total", "Messages and samples that were rejected.");
    for aggregate in aggregates {
        for rejections in &aggregate.rejections {
            page.add(&[("aggregate", &aggregate.name), ("reason", &rejections.reason)], rejections.count);
        }
    }
}

#[derive(Default)]
struct Page {
    text: String,
    /// The family that samples are being added to.
    name: &'static str,
}

impl Page {
    fn family(&mut self, name: &'static str, help: &str) -> &mut Self {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        self.text += &format!("# HELP windrow_{name} {help}\n# TYPE windrow_{name} {kind}\n");
        self.name = name;
        self
    }

    fn add(&mut self, labels: &[(&str, &str)], value: u64) {
        let escaped = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let labels: Vec<_> = labels.iter().map(|(name, text)| format!("{name}=\"{}\"", escaped(text))).collect();
        let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        self.text += &format!("windrow_{}{labels} {value}\n", self.name);
    }

    fn add_each<const N: usize>(&mut self, label: &str, values: [(&str, u64); N]) {
        values.into_iter().for_each(|(text, value)| self.add(&[(label, text)], value));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_label() {
        let aggregate = Aggregate { name: "a\"} 9\n\\".into(), groups: 3, ..Aggregate::default() };
        let page = render(&Status { aggregates: vec![aggregate], ..Status::default() });
        assert!(page.lines().any(|line| line == r#"windrow_groups{aggregate="a\"} 9\n\\"} 3"#), "{page}");
    }
}
