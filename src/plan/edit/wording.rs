//! An edit in words, for `windrow check` and the log.

use std::fmt;

use super::{Edit, schedules};
use crate::{
    model::{schedule::Schedule, text::quoted_list},
    plan::{Aggregate, Field, Mode, Selector, Statistic, Values},
};

impl Edit<'_> {
    /// The names of the old fields of this kind whose baseline or held value a new field takes over, or does not.
    fn tracks(&self, is_kind: fn(Statistic) -> bool, are_kept: bool) -> Vec<String> {
        let is_kept = |old: &Field| {
            let mut heirs = self.new.calculation.fields.iter().filter(|new| is_kind(new.statistic));
            self.keeps_groups() && heirs.any(|new| self.reads_same(old, new))
        };
        names(self.old.calculation.fields.iter().filter(|old| is_kind(old.statistic) && is_kept(old) == are_kept))
    }

    fn dropped_values(&self) -> Vec<String> {
        let is_read = |old: &Selector| match (old, &self.new.reading.values) {
            (Selector::Exact(path), _) => self.place_of(Some(path.as_str())).is_some(),
            (_, Values::Many(all)) => all.contains(old) || all.contains(&Selector::Below(None)),
            _ => false,
        };
        match &self.old.reading.values {
            Values::Many(all) => all.iter().filter(|old| !is_read(old)).map(Selector::to_string).collect(),
            Values::One(path) if self.place_of(None).is_none() => vec![path.as_str().into()],
            Values::One(_) | Values::Message => Vec::new(),
        }
    }

    fn fate_of_fields(&self) -> Vec<String> {
        let (old, new) = (&self.old.calculation.fields, &self.new.calculation.fields);
        let added = names(new.iter().filter(|field| self.forerunner(field).is_none()));
        let removed = names(old.iter().filter(|old| !new.iter().any(|new| self.is_same_field(old, new))));
        let gone = schedules(self.old).enumerate().filter(|(index, _)| !self.keeps_schedule(*index));
        let begun = schedules(self.new).enumerate().filter(|(index, _)| self.origin_of_schedule(*index).is_none());
        let is_windowed = |_: &(usize, &Schedule)| !self.old.is_continuous();
        let name = |(_, schedule): (usize, &Schedule)| schedule.name();
        let clauses = [
            ("cuts", gone.filter(is_windowed).map(name).collect(), " short, and publishes it as partial"),
            ("begins", begun.filter(is_windowed).map(name).collect(), ", whose first result will say partial"),
            ("starts", added, " empty, so what is open will say partial"),
            ("loses what", removed, " had gathered"),
            ("stops reading", self.dropped_values(), ", and publishes what that held as partial"),
        ];
        let clauses = clauses.into_iter().filter(|(_, names, _)| !names.is_empty());
        clauses.map(|(verb, names, rest)| format!("{verb} {}{rest}", quoted_list(names))).collect()
    }
}

/// What it keeps and loses, as the predicate of a sentence.
impl fmt::Display for Edit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let open = match self.old.mode {
            Mode::Time(_) => "open windows",
            Mode::Count(_) => "unfinished batches",
            Mode::Continuous(_) => "records",
            Mode::Episode(_) => "open episodes",
        };
        let has_no_place = self.old.reading.values == Values::Message && self.place_of(None).is_none();
        let mut clauses = match self.cut_by.or(has_no_place.then_some("value_property")) {
            Some(setting) if self.old.is_continuous() && (has_no_place || !self.keeps_records()) => {
                vec![format!("loses its records, because {setting} has changed")]
            }
            Some(setting) if !self.old.is_continuous() => {
                vec![format!("cuts its {open} short and publishes them as partial, because {setting} has changed")]
            }
            _ => [vec![format!("keeps its {open}")], self.fate_of_fields()].concat(),
        };
        let merges = |plan: &Aggregate| matches!(&plan.mode, Mode::Continuous(mode) if mode.merges_updates);
        if self.keeps_records() && merges(self.new) && !merges(self.old) {
            clauses.push("merges updates into a record only once that has come whole again".into());
        }
        for (what, is_kind) in
            [("baselines", Statistic::reads_counter as fn(_) -> _), ("held values", Statistic::holds_values)]
        {
            for (verb, are_kept) in [("keeps", true), ("loses", false)] {
                let names = self.tracks(is_kind, are_kept);
                clauses.extend((!names.is_empty()).then(|| format!("{verb} the {what} of {}", quoted_list(names))));
            }
        }
        f.write_str(&clauses.join("; "))
    }
}

fn names<'f>(fields: impl Iterator<Item = &'f Field>) -> Vec<String> {
    fields.map(|field| field.name.join(".")).collect()
}
