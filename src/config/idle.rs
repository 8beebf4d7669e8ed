//! Settings that are valid one by one, and do nothing in their combination.

use super::{episode, error::Fault, mode, names, setting::Setting, table::Table};
use crate::{
    model::{
        text::Quoted,
        time::{Millis, Zone, spell},
        topic::Filter,
    },
    plan::{
        Aggregate, DEFAULT_MAX_GROUPS, Format, Mode, Operand, Order, Rhythm, Selector, Sources, Statistic, Values, own,
    },
};

/// Whoever sets these expects text to count, and would get results that lack it.
pub fn refuse(aggregate: &Aggregate, table: &Table<'_>) -> Result<(), Fault> {
    let (reading, fields) = (&aggregate.reading, &aggregate.calculation.fields);
    let is_wildcard = |selector: &Selector| matches!(selector, Selector::Below(_));
    let has_formulas = !reading.derive.is_empty() || aggregate.calculation.gates().next().is_some();
    let has_conditions = aggregate.episodes().is_some_and(|it| it.start_when.is_some() || it.end_when.is_some());
    if has_formulas
        || has_conditions
        || aggregate.output.has_formulas()
        || table.get("match").is_some_and(Setting::is_text)
    {
        return Ok(());
    }
    let why = match &reading.values {
        Values::Many(selectors) if selectors.iter().all(is_wildcard) => {
            "with only wildcards in value_property, which take numbers and no text; list the properties there"
        }
        Values::Message if fields.iter().all(|field| field.operand == Operand::Message) => {
            "where calculate reads no property"
        }
        _ => return Ok(()),
    };
    // A phrase in `value_map` makes a message of a bare payload, which `calculate` can count.
    if !reading.numbers.words.is_empty() && reading.values != Values::Message {
        table.refuse(&["value_map"], why)?;
    }
    let compares = ["match", "delete_when"].iter().any(|key| table.get(key).is_some())
        || fields.iter().any(|field| matches!(field.order, Order::Property(_)));
    table.refuse(if reading.numbers.decimal_comma && !compares { &["decimal_comma"] } else { &[] }, why)
}

pub fn warnings(aggregate: &Aggregate, table: &Table<'_>) -> Vec<Fault> {
    let mut warnings = Warnings { aggregate, table, found: Vec::new() };
    warnings.of_route();
    warnings.of_reading();
    warnings.of_mode();
    warnings.of_silence();
    warnings.of_results();
    warnings.found
}

struct Warnings<'a> {
    aggregate: &'a Aggregate,
    table: &'a Table<'a>,
    found: Vec<Fault>,
}

impl Warnings<'_> {
    /// Only a setting that stands in the file gets one.
    fn warn(&mut self, key: &str, problem: &str, fix: &str) {
        self.found.extend(self.table.get(key).map(|setting| setting.fault(problem, fix)));
    }

    fn of_route(&mut self) {
        let route = &self.aggregate.route;
        let quoted = |filter: &Filter| Quoted(&filter.to_string()).to_string();
        for excluded in route.exclude.iter().filter(|excluded| !route.filters().any(|own| own.overlaps(excluded))) {
            self.warn("exclude", &format!("{} is not within subscribe", quoted(excluded)), "correct it, or remove it");
        }
        for wanted in route.filters().filter(|own| route.exclude.iter().any(|excluded| excluded.covers(own))) {
            self.warn("subscribe", &format!("exclude leaves nothing of {}", quoted(wanted)), "remove one of the two");
        }
    }

    fn of_reading(&mut self) {
        let Aggregate { reading, filter, .. } = self.aggregate;
        let is_dsmr = reading.time.iter().flat_map(|time| &time.format).any(|format| format.is_dsmr());
        if is_dsmr && matches!(self.aggregate.output.zone, Zone::Fixed(_)) {
            self.warn(
                "time_format",
                "timezone has no summer time",
                "set it to the meter's, such as \"Europe/Amsterdam\"",
            );
        }
        let reads_only_numbers = matches!(reading.format, Format::Senml | Format::Sparkplug)
            && !reading.decoding.has_text_readings
            && matches!(&reading.values, Values::One(path) if path.as_str() == "value");
        let maps_text = reading.numbers.words.iter().any(|(word, _)| !["true", "false"].contains(&word.as_str()));
        for (key, is_set) in
            [("value_map", maps_text), ("decimal_comma", reading.numbers.decimal_comma && filter.is_none())]
        {
            if reads_only_numbers && is_set {
                self.warn(key, "readings in this format are never text", "remove it");
            }
        }
    }

    fn of_mode(&mut self) {
        let (unused, used, mode) = match &self.aggregate.mode {
            Mode::Episode(_) => {
                for key in
                    ["sample_interval", "sample_count"].into_iter().filter(|it| !mode::has_default(self.table, it))
                {
                    self.warn(key, "it does nothing in this sample_mode", "remove it");
                }
                return self.found.extend(episode::overlap(self.aggregate, self.table));
            }
            Mode::Count(_) => ("sample_interval", "sample_count", "time"),
            Mode::Time(_) | Mode::Continuous(_) => ("sample_count", "sample_interval", "count"),
        };
        // The packaged file shows both, at their defaults.
        if !(mode::has_default(self.table, unused) && self.table.get(used).is_some()) {
            self.warn(
                unused,
                "it does nothing in this sample_mode",
                &format!("set sample_mode = \"{mode}\", or remove it"),
            );
        }
        if matches!(&self.aggregate.mode, Mode::Time(windows) if windows.rhythm == Rhythm::Once) {
            self.warn("emit_every", "it is as long as sample_interval, so nothing slides", "shorten it, or remove it");
        }
    }

    fn of_silence(&mut self) {
        let Aggregate { calculation, mode: Mode::Time(windows), forget_after: Some(silence), .. } = self.aggregate
        else {
            return;
        };
        let problem = format!("a group is forgotten after {} of silence, before this can apply", spell(*silence));
        let pane = match &windows.rhythm {
            Rhythm::Sliding { every, .. } | Rhythm::Progress(every) => every.interval,
            Rhythm::Once => windows.schedules().fold(Millis::MAX, |least, schedule| least.min(schedule.interval)),
        };
        if windows.publish_empty && *silence <= pane {
            self.warn("ignore_empty_measurements", &problem, "raise forget_after");
        }
        let holds = calculation.find(Statistic::holds_values).is_some();
        if holds && calculation.max_hold.is_some_and(|most| most > windows.longest().max(*silence)) {
            self.warn("max_hold", &problem, "raise forget_after");
        }
    }

    fn of_results(&mut self) {
        let aggregate @ Aggregate { reading, output, .. } = self.aggregate;
        if aggregate.pipeline.is_none() && reading.sources == Sources::None && !aggregate.owns(own::FIELD) {
            let keys = [("sort", true), ("limit", true), ("max_groups", aggregate.max_groups != DEFAULT_MAX_GROUPS)];
            for (key, _) in keys.into_iter().filter(|(_, is_set)| *is_set) {
                self.warn(key, "there is only one group", "set source_property, or remove it");
            }
        }
        for path in output.keep.paths().iter().filter(|_| output.target.is_none() && aggregate.pipeline.is_none()) {
            let repeats_name = path.as_str() == own::NAME && reading.sources == Sources::One(path.clone());
            if !repeats_name && (names::is_dropped(aggregate, path) || aggregate.writes(path.head())) {
                let problem = format!("{} is left out, since that key is the result's own", Quoted(path.as_str()));
                self.warn("keep_properties", &problem, "set target_property, which keeps the two apart");
            }
        }
        let header = output.nest.as_ref().map(|nest| &nest.levels[0]);
        for path in output.topic.placeholders() {
            let is_there = match header {
                Some(header) => {
                    header.moved_up().any(|moved| moved.head() == path.head())
                        || output.labels.iter().any(|(key, _)| key == path.as_str())
                        || [own::TIMESTAMP, own::PART, own::PARTS].contains(&path.as_str())
                        || [own::PERIOD, own::SHIFT].contains(&path.as_str()) && aggregate.owns(path.as_str())
                }
                None => names::may_exist(aggregate, path),
            };
            if !is_there {
                let problem = format!("no result has {}, so it is always \"default\"", Quoted(path.as_str()));
                self.warn("publish", &problem, "name a property of the result, or keep that one with keep_properties");
            }
        }
    }
}
