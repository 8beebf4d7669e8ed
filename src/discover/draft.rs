//! One proposed aggregate, and its text. What was heard reaches the file only as a TOML string or an escaped comment.

use std::{collections::BTreeSet, path::Path};

use super::{
    documents::is_path,
    properties::Time,
    survey::Topic,
    trial::{Counter, EACH_SAMPLE, Trial},
};
use crate::{
    config::Config,
    model::text::{Quoted, counted, excerpt},
    plan::{Route, Values},
};

const MAX_LINE_CHARS: usize = 100;
/// No other name has a dot.
const TOTALS_SUFFIX: &str = ".totals";
const TOTALS: &str = "keep_properties = false\nperiod = [\"day\", \"month\"]\ntimezone = \"local\"\nstatistics = \"increase\"\n\
                      progress_every = \"15m\"\n";

#[derive(Clone, Default)]
pub struct Draft<'a> {
    pub name: String,
    /// Escaped already.
    pub title: String,
    pub subscribe: Vec<String>,
    pub exclude: Vec<String>,
    /// Lines of TOML that say how messages are read.
    pub settings: String,
    /// The entries of `match`, in TOML.
    pub conditions: Vec<String>,
    pub time: Option<Time>,
    /// How many levels of a group's name stand for the device, if not all.
    pub device_levels: Option<usize>,
    /// Those that it is for.
    pub topics: Vec<&'a Topic>,
}

/// A TOML string that is safe on a terminal too.
pub fn string(text: &str) -> String {
    let escaped = text.chars().map(|character| match character {
        '"' | '\\' => format!("\\{character}"),
        '\'' => character.into(),
        _ if character.escape_debug().len() > 1 => format!("\\U{:08X}", u32::from(character)),
        _ => character.into(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// The line that sets `key`. One item stands alone.
pub fn setting(key: &str, items: &[impl AsRef<str>]) -> String {
    let items: Vec<_> = items.iter().map(|item| string(item.as_ref())).collect();
    match &items[..] {
        [] => String::new(),
        [only] => format!("{key} = {only}\n"),
        _ if key.len() + items.join(", ").len() < MAX_LINE_CHARS => format!("{key} = [{}]\n", items.join(", ")),
        _ => format!("{key} = [\n    {},\n]\n", items.join(",\n    ")),
    }
}

impl<'a> Draft<'a> {
    /// `None` if it is no valid config.
    pub fn try_out(&self) -> Option<Trial<'a>> {
        Some(Trial::run(&self.config(EACH_SAMPLE)?.plan, &self.topics, self.device_levels))
    }

    /// Sparkplug data cannot be read before a birth, which may not come while we listen.
    pub fn awaits_births(&self) -> bool {
        self.settings == r#"format = "sparkplug""#
    }

    pub fn route(&self) -> Option<Route> {
        Some(self.config("")?.plan.aggregates.remove(0).route)
    }

    /// With `more` settings. Its results go where nothing subscribes.
    fn config(&self, more: &str) -> Option<Config> {
        Config::parse(&format!("{}publish = '$trial'\n{more}", self.table()), Path::new("draft")).ok()
    }

    pub fn commented(&self, trial: &Trial<'_>, is_incomplete: bool) -> String {
        let at_least = if is_incomplete { "at least " } else { "" };
        let seen = match trial.example {
            None => "no birth seen, so results begin when a node sends its next".into(),
            Some(_) => format!(
                "{at_least}{} seen",
                counted(trial.devices, if self.awaits_births() { "metric" } else { "device" })
            ),
        };
        let mut text = format!("\n# {}: {seen}.\n", self.title);
        if let Some((topic, message)) = trial.example {
            let payload = message.text().filter(|_| !self.awaits_births()).map_or("(binary)".into(), excerpt);
            text += &format!("#   {}\n#   {payload}\n", excerpt(topic));
        }
        text += &self.table();
        if let Some(Time { path, doubt }) = &self.time {
            text += &doubt.map(|doubt| format!("# Samples count when they arrive, {doubt}:\n# ")).unwrap_or_default();
            text += &setting("time_property", &[path]);
        }
        text += "keep_properties = false\nsample_interval = \"30s\"\n";
        let (meters, others): (Vec<_>, Vec<_>) = trial.counters.iter().partition(|counter| counter.is_named);
        if let Some(counter) = others.first() {
            text += &format!("# {} looks like a counter. For its rise in each window:\n", Quoted(&counter.label));
            text += "# statistics = [\"increase\"]\n";
        }
        text + &self.totals(&meters).unwrap_or_default()
    }

    /// A second aggregate, for what `meters` count by day and month.
    fn totals(&self, meters: &[&Counter]) -> Option<String> {
        let first = meters.first()?;
        let mut totals = Draft { name: self.name.clone() + TOTALS_SUFFIX, ..self.clone() };
        let reading = self.config("")?.plan.aggregates.remove(0).reading;
        if matches!(reading.values, Values::Many(_)) {
            let fields: Vec<_> = meters.iter().map(|meter| &meter.label).filter(|label| is_path(label)).collect();
            let exists = |field: &&String| format!("{{ {} = {{ exists = true }} }}", string(field));
            totals.conditions.push(format!("or = [{}]", fields.iter().map(exists).collect::<Vec<_>>().join(", ")));
            // It is the last of the settings.
            totals.settings.truncate(self.settings.find("value_property")?);
            totals.settings += &setting("value_property", &Some(fields).filter(|fields| !fields.is_empty())?);
        } else if !first.sources.is_empty() {
            let sources: BTreeSet<_> = meters.iter().flat_map(|meter| &meter.sources).map(|it| string(it)).collect();
            let (path, sources) =
                (string(reading.sources.paths().last()?.as_str()), Vec::from_iter(sources).join(", "));
            totals.conditions.push(format!("{path} = {{ in = [{sources}] }}"));
        }
        totals.try_out()?.example?;
        let time =
            self.time.iter().filter(|time| time.doubt.is_none()).map(|time| setting("time_property", &[&time.path]));
        let title = format!("\n# {} looks like a meter. Its use by day and by month:\n", Quoted(&first.label));
        Some(title + &totals.table() + &time.collect::<String>() + TOTALS)
    }

    fn table(&self) -> String {
        let settings = self.settings.lines().map(|line| format!("{line}\n")).collect();
        let head = [setting("name", &[&self.name]), setting("subscribe", &self.subscribe)];
        let conditions = self.conditions.join(", ");
        let filter = if conditions.is_empty() { conditions } else { format!("match = {{ {conditions} }}\n") };
        ["[[aggregate]]\n".into(), head.concat(), setting("exclude", &self.exclude), settings, filter].concat()
    }
}
