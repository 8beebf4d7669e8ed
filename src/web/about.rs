//! What the config says of the numbers in an aggregate's history.

use serde_json::{Value, json};

use crate::{
    history::{Reduction, Series},
    model::{
        schedule::Schedule,
        time::{MINUTE, Millis},
    },
    plan::{Aggregate, Field, Mode, Rhythm, own},
    statistics::Gives,
};

/// A group is silent when it has missed so many windows.
const MISSED_WINDOWS: Millis = 3;

pub struct Number {
    pub path: String,
    unit: Option<String>,
    pub reduction: Reduction,
    /// The paths of its band's edges.
    pub band: [String; 2],
}

impl Number {
    /// `plan` is `None` for an aggregate that is no longer in the config.
    pub fn of(plan: Option<&Aggregate>, path: &str) -> Option<Self> {
        let band = [path.into(), path.into()];
        let plain = Number { path: path.into(), unit: None, reduction: Reduction::Mean, band };
        let is_length = path == own::SECONDS && plan.is_none_or(|plan| plan.episodes().is_some());
        let is_own = own::FIELDS.iter().any(|field| field.key == path);
        match plan.and_then(|plan| Some((plan, plan.field_at(path)?))) {
            Some((_, field)) if field.statistic.gives == Gives::Time || field.statistic.is_list() => None,
            Some((plan, field)) => Some(plain.of_field(plan, field)),
            None if is_length => Some(Number { unit: Some("s".into()), reduction: Reduction::Sum, ..plain }),
            None if plan.is_none() && !is_own => Some(Number { reduction: usual_reduction(path), ..plain }),
            None => Some(plain).filter(|_| !is_own),
        }
    }

    fn of_field(self, plan: &Aggregate, field: &Field) -> Self {
        let reduction = match field.statistic.name {
            _ if field.is_amount() && plan.adds_up() => Reduction::Sum,
            "min" => Reduction::Least,
            "max" => Reduction::Most,
            _ => Reduction::Mean,
        };
        let is_level =
            ["average", "time_weighted_average", "percentile", "first", "last"].contains(&field.statistic.name);
        let edge = |name: &str| {
            let is_edge = |other: &&Field| {
                other.statistic.name == name
                    && (&other.operand, &other.options.gate) == (&field.operand, &field.options.gate)
            };
            let entry = &self.path[field.name.join(".").len()..];
            let found = plan.calculation.fields.iter().find(is_edge).filter(|_| is_level);
            found.map_or(self.path.clone(), |other| other.name.join(".") + entry)
        };
        Number { unit: plan.unit_of(field), band: ["min", "max"].map(edge), reduction, ..self }
    }

    pub fn describe(&self) -> Value {
        let kind = if self.reduction == Reduction::Sum { "total" } else { "level" };
        json!({ "path": self.path, "unit": self.unit, "kind": kind })
    }
}

/// Where only the field's name is left to go by.
fn usual_reduction(path: &str) -> Reduction {
    match path {
        "sum" | "count" | "increase" | "integral" => Reduction::Sum,
        "min" => Reduction::Least,
        "max" => Reduction::Most,
        _ => Reduction::Mean,
    }
}

/// Those among the `stored` paths, or else in the plan, with the main one first.
pub fn numbers(plan: Option<&Aggregate>, mut stored: Vec<String>) -> Vec<Number> {
    if stored.is_empty() {
        stored.extend(plan.iter().flat_map(|plan| plan.form().fields));
    }
    let mut numbers: Vec<_> = stored.iter().filter_map(|path| Number::of(plan, path)).collect();
    let is_gone =
        |number: &Number| plan.is_some_and(|plan| !plan.writes(number.path.split('.').next().unwrap_or_default()));
    let rank = |path: &str| plan.map_or(u8::from(path == own::SECONDS), |plan| plan.rank_of(path));
    numbers.sort_by_cached_key(|number| (is_gone(number), rank(&number.path)));
    numbers
}

pub fn mode(plan: &Aggregate) -> &'static str {
    match plan.mode {
        Mode::Time(_) => "time",
        Mode::Count(_) => "count",
        Mode::Continuous(_) => "continuous",
        Mode::Episode(_) => "episode",
    }
}

/// The time from one result of the series to the next, at most.
pub fn step(plan: &Aggregate, series: &Series) -> Option<Millis> {
    let windows = plan.windows()?;
    if let Rhythm::Sliding { every, .. } = &windows.rhythm {
        return Some(every.interval);
    }
    let period = if windows.further.is_empty() { None } else { series.tag(own::PERIOD) };
    let is_own = |it: &&Schedule| it.period.as_ref().map(|own| own.name()) == period.as_deref();
    Some(windows.schedules().find(is_own).unwrap_or(&windows.schedule).interval)
}

/// Whether a series whose latest result is `age` old should have had another, and is still known.
pub fn is_silent(plan: &Aggregate, series: &Series, age: Millis) -> bool {
    let output = &plan.output;
    let gives_all = output.deadband.is_none() && output.publish_when.is_none() && output.stages.is_empty();
    let wait = plan.windows().map_or(0, |windows| windows.grace);
    let is_overdue = step(plan, series).is_some_and(|step| age > wait + (MISSED_WINDOWS * step).max(2 * MINUTE));
    gives_all && is_overdue && plan.forget_after.is_none_or(|after| age < after)
}
