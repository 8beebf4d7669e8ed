//! The names of the statistics.

use super::{error::Fault, setting::Setting};
use crate::{
    model::{
        spelling::{closest, did_you_mean},
        text::Quoted,
    },
    plan::Statistic,
    statistics::{self, Takes, ranks::PERCENTILE, total::AVERAGE},
};

const ALIASES: [(&str, Statistic); 2] = [("avg", AVERAGE), ("median", PERCENTILE.with(50.0))];

/// In any letter case, and also as MongoDB spells it.
pub fn named(word: &str) -> Option<Statistic> {
    let word = word.strip_prefix('$').unwrap_or(word).to_lowercase();
    let percent =
        word.strip_prefix('p').filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'));
    let percent = percent.and_then(|digits| digits.parse().ok()).filter(|percent| *percent <= 100.0);
    let found = words().find(|(name, _)| *name == word || name.replace('_', "") == word);
    found.map(|(_, statistic)| statistic).or(percent.map(|percent| PERCENTILE.with(percent)))
}

fn words() -> impl Iterator<Item = (&'static str, Statistic)> {
    let plain =
        statistics::all().filter(|statistic| statistic.argument.is_none() && statistic.takes != Takes::WeightedNumbers);
    plain.map(|statistic| (statistic.name, statistic)).chain(ALIASES)
}

pub fn unknown(setting: Setting<'_>, word: &str) -> Fault {
    let names = || words().map(|(name, _)| name);
    // By its spelling "mean" is nearest to "median", which is another statistic.
    let meant = if word.eq_ignore_ascii_case("mean") { "average" } else { word.trim_start_matches('$') };
    let likely = did_you_mean(closest(meant, names()));
    let fix = format!("{likely}choose from {}, or p0 to p100", names().collect::<Vec<_>>().join(", "));
    setting.fault(&format!("there is no function {}", Quoted(word)), &fix)
}
