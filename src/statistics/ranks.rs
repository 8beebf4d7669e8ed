//! Percentiles: exact for a few values, and beyond that a Greenwald-Khanna summary.
//!
//! The summary is ours because the crates' sketches will not do. KLL and REQ toss coins. A t-digest has no bound on its
//! rank error, and storing one changes it. One with relative error is useless where readings lie close together.

use serde::{Deserialize, Serialize};

use super::{Accumulate, Entry, Growth, Rules, Statistic, shared};
use crate::model::json::Json;

/// Its argument is from 0 to 100.
pub const PERCENTILE: Statistic = Statistic::new("percentile").with(50.0);

const EXACT: usize = 256;
const MAX_MARKS: usize = 640;
/// What it weighs once it holds a summary, however large.
pub const SUMMARY_WEIGHT: u64 = (MAX_MARKS * 24 + EXACT * 8) as u64;
/// The share of all ranks that a mark may be unsure of. An answer is off by at most half of it.
const BAND: f64 = 0.008;
/// Each merge of summaries needs a little more band, or there would be ever more marks.
const WIDENING: f64 = 1.1;

/// A value that occurred, and what is known of its rank.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Mark {
    value: f64,
    /// Its lowest possible rank, less that of the mark before.
    weight: u64,
    /// Its highest possible rank, less its lowest.
    doubt: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ranks {
    /// In order of value. The first and the last have no doubt.
    marks: Vec<Mark>,
    /// Not in the summary yet.
    values: Vec<f64>,
    truncated: bool,
}

impl Ranks {
    fn push(&mut self, value: f64) {
        if self.values.len() == EXACT {
            self.marks = thinned(self.all_marks());
            self.values.clear();
        }
        self.values.push(value);
    }

    fn all_marks(&self) -> Vec<Mark> {
        let mut exact: Vec<Mark> = self.values.iter().map(|&value| Mark { value, weight: 1, doubt: 0 }).collect();
        exact.sort_by(|a, b| a.value.total_cmp(&b.value));
        interleaved(&self.marks, &exact)
    }
}

/// A mark's doubt grows by the ranks of the other summary that may lie on either side of it.
fn interleaved<'m>(mut a: &'m [Mark], mut b: &'m [Mark]) -> Vec<Mark> {
    let mut marks = Vec::with_capacity(a.len() + b.len());
    while let (Some(from_a), Some(from_b)) = (a.first(), b.first()) {
        let (taken, other, side) =
            if from_a.value <= from_b.value { (from_a, from_b, &mut a) } else { (from_b, from_a, &mut b) };
        marks.push(Mark { doubt: taken.doubt + other.weight + other.doubt - 1, ..*taken });
        *side = &side[1..];
    }
    marks.extend(a.iter().chain(b));
    marks
}

/// Folds each mark into the next wherever that one stays within the band.
fn thinned(mut marks: Vec<Mark>) -> Vec<Mark> {
    let total = marks.iter().map(|mark| mark.weight).sum::<u64>() as f64;
    let mut band = BAND;
    loop {
        let (mut kept, mut above) = (Vec::<Mark>::with_capacity(MAX_MARKS), 0.0_f64);
        for (index, mark) in marks.iter().enumerate().rev() {
            // Narrower towards both ends, where p99.9 must not come out as p99.5.
            let width = band * total.min(total / 20.0 + 20.0 * above.min(total - above));
            match kept.last_mut() {
                Some(next) if index > 0 && (mark.weight + next.weight + next.doubt) as f64 <= width => {
                    next.weight += mark.weight
                }
                _ => kept.push(*mark),
            }
            above += mark.weight as f64;
        }
        kept.reverse();
        if kept.len() <= MAX_MARKS {
            return kept;
        }
        (marks, band) = (kept, band * WIDENING);
    }
}

impl Accumulate for Ranks {
    const KIND: &str = "ranks";
    const STATISTICS: &[Statistic] = &[PERCENTILE];
    const GROWTH: Growth = Growth::WithSamples;
    const FIXED_WEIGHT: u64 = 64;

    fn add(&mut self, entry: Entry<'_>, _: &Rules) {
        let Some(value) = entry.value.as_f64() else { return };
        let needed =
            if self.marks.is_empty() && self.values.len() < EXACT { 16 } else { SUMMARY_WEIGHT - self.gathered() };
        if needed <= entry.room { self.push(value) } else { self.truncated = true }
    }

    fn merge(&mut self, later: &Self, _: &Rules) {
        if !later.marks.is_empty() {
            self.marks = thinned(interleaved(&self.marks, &later.marks));
        }
        later.values.iter().for_each(|&value| self.push(value));
        self.truncated |= later.truncated;
    }

    fn read(&self, statistic: Statistic, _: &Rules) -> Json<'static> {
        let (Some(percent), Some(count @ 1..)) = (statistic.argument, self.count()) else { return Json::Null };
        let (marks, rank) = (self.all_marks(), (count - 1) as f64 * percent / 100.0);
        if marks.len() as u64 == count && marks.iter().all(|mark| mark.doubt == 0) {
            let (below, above, share) = (marks[rank as usize].value, marks[rank.ceil() as usize].value, rank.fract());
            let between = below + (above - below) * share;
            return Json::float(if between.is_finite() { between } else { below * (1.0 - share) + above * share });
        }
        let mut lowest = -1.0;
        let worst_errors = marks.iter().map(|mark| {
            lowest += mark.weight as f64;
            ((rank - lowest).max(lowest + mark.doubt as f64 - rank), mark.value)
        });
        worst_errors.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(Json::Null, |(_, value)| Json::float(value))
    }

    fn gathered(&self) -> u64 {
        if self.marks.is_empty() { 16 * self.values.len() as u64 } else { SUMMARY_WEIGHT }
    }

    fn is_truncated(&self) -> bool {
        self.truncated
    }

    /// The values, or the marks as `[value, weight, doubt]`.
    fn share(&self) -> Json<'static> {
        let mark =
            |mark: Mark| Json::Array(vec![Json::float(mark.value), Json::whole(mark.weight), Json::whole(mark.doubt)]);
        Json::Array(match self.marks[..] {
            [] => self.values.iter().copied().map(Json::float).collect(),
            _ => thinned(self.all_marks()).into_iter().map(mark).collect(),
        })
    }

    fn from_shared(json: &Json<'_>) -> Option<Self> {
        let items = json.items().filter(|items| !items.is_empty() && items.len() <= MAX_MARKS)?;
        if let Some(values) = items.iter().map(Json::as_f64).collect::<Option<Vec<_>>>() {
            return (values.len() <= EXACT).then(|| Ranks { values, ..Ranks::default() });
        }
        let mark = |item: &Json<'_>| {
            let [value, weight, doubt] = item.items()? else { return None };
            Some(Mark {
                value: value.as_f64()?,
                weight: shared::count(weight).filter(|weight| *weight > 0)?,
                doubt: shared::count(doubt)?,
            })
        };
        let ranks = Ranks { marks: items.iter().map(mark).collect::<Option<_>>()?, ..Ranks::default() };
        let total = ranks.count().filter(|total| *total <= shared::MAX_COUNT)?;
        let is_sound =
            ranks.marks.is_sorted_by(|a, b| a.value <= b.value) && ranks.marks.iter().all(|mark| mark.doubt < total);
        is_sound.then_some(ranks)
    }

    fn count(&self) -> Option<u64> {
        Some(self.marks.iter().map(|mark| mark.weight).sum::<u64>() + self.values.len() as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(values: &[f64]) -> Ranks {
        let mut ranks = Ranks::default();
        values.iter().for_each(|&value| ranks.push(value));
        ranks
    }

    /// Merges `fan` parts at each level, by way of the shared form.
    fn rolled_up(values: &[f64], fan: usize, levels: u32) -> Ranks {
        if levels == 0 {
            return of(values);
        }
        values.chunks(values.len().div_ceil(fan)).fold(Ranks::default(), |mut all, part| {
            all.merge(&Ranks::from_shared(&rolled_up(part, fan, levels - 1).share()).unwrap(), &Rules::PLAIN);
            all
        })
    }

    #[test]
    fn a_million_values_stay_within_one_percent_of_rank_however_they_are_ordered_or_merged() {
        let mut random = fastrand::Rng::with_seed(4);
        let shapes: [&mut dyn FnMut(f64) -> f64; 4] = [
            &mut |_| random.f64().powi(-3),
            &mut |index| -index,
            &mut |index| (index * 0.618_034).fract() * 5.0 + 1010.0,
            &mut |index| ((index / 999.0).sin() * 20.0).round(),
        ];
        for (number, shape) in shapes.into_iter().enumerate() {
            let values: Vec<f64> = (0..1_000_000).map(|index| shape(f64::from(index))).collect();
            let mut sorted = values.clone();
            sorted.sort_unstable_by(f64::total_cmp);
            for (fan, levels) in [(1, 0), [(1440, 1), (12, 3)][number % 2]] {
                let ranks = rolled_up(&values, fan, levels);
                assert!(ranks.marks.len() <= MAX_MARKS && ranks.count() == Some(1_000_000));
                for percent in (0..=200).map(|step| f64::from(step) / 2.0).chain([0.1, 99.9]) {
                    let found = ranks.read(PERCENTILE.with(percent), &Rules::PLAIN).as_f64().unwrap();
                    let (from, to) =
                        (sorted.partition_point(|v| *v < found), sorted.partition_point(|v| *v <= found) - 1);
                    let wanted = 999_999.0 * percent / 100.0;
                    let error = (from as f64 - wanted).max(wanted - to as f64) / 1e6;
                    assert!(error <= 0.01, "shape {number}, {levels} levels of {fan}: p{percent} is off by {error}");
                }
            }
        }
    }

    #[test]
    fn up_to_256_values_are_exact_and_interpolated() {
        let values: Vec<f64> = (0..256).map(|index| f64::from(index * 37 % 256) * 2.0).collect();
        let ranks = rolled_up(&values, 3, 2);
        let read = |percent| ranks.read(PERCENTILE.with(percent), &Rules::PLAIN).as_f64().unwrap();
        assert_eq!([0.0, 50.0, 95.0, 100.0].map(read), [0.0, 255.0, 484.5, 510.0]);
        assert_eq!(of(&[f64::MIN, f64::MAX]).read(PERCENTILE.with(50.0), &Rules::PLAIN), Json::float(0.0));
    }
}
