//! One field of one series over any range, in a bounded number of points.

use serde::Serialize;

use super::{
    chunk::{self, Figures, Summary, marks_of, start_of},
    database::{Reader, Result},
    entry::{Kind, SeriesId, visit_recent},
};
use crate::{
    model::{
        json::Json,
        path::Path,
        time::{Millis, Timestamp},
    },
    plan::own,
};

/// In a range with more results, whole chunks are taken by their summaries.
const MAX_READ: i64 = if cfg!(test) { 1_000 } else { 25_000 };
const MAX_EPISODES: usize = 2_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Reduction {
    Mean,
    Sum,
    Least,
    Most,
}

pub struct Question {
    pub series: SeriesId,
    /// The field, and those that give its band's lower and upper edge.
    pub paths: [Path; 3],
    pub reduction: Reduction,
    /// `from` is not in the range, and `to` is.
    pub from: Timestamp,
    pub to: Timestamp,
    pub points: usize,
    /// The time between two results, if that is regular.
    pub step: Option<Millis>,
}

/// `docs/reference/api.md` explains the fields.
#[derive(Default)]
pub struct Chart {
    pub width: Millis,
    pub time: Vec<Timestamp>,
    pub start: Vec<Timestamp>,
    pub value: Vec<Option<f64>>,
    pub low: Vec<Option<f64>>,
    pub high: Vec<Option<f64>>,
    pub marks: Vec<u8>,
    pub episodes: Vec<Episode>,
}

#[derive(Serialize)]
pub struct Episode {
    pub start: Timestamp,
    pub end: Option<Timestamp>,
    pub ended_by: Option<String>,
}

/// One result, or several.
#[derive(Clone, Copy)]
struct Point {
    start: Timestamp,
    time: Timestamp,
    figures: [Option<Figures>; 3],
    marks: u8,
}

struct Gathering<'q> {
    question: &'q Question,
    points: Vec<Point>,
    episodes: Vec<Episode>,
    /// Of the chunks that were taken whole.
    spans: Vec<Millis>,
}

impl Reader {
    pub fn chart(&self, question: &Question) -> Result<Chart> {
        let _snapshot = self.0.unchecked_transaction()?;
        let (&Question { series, from, to, .. }, db) = (question, &self.0);
        let mut all = Gathering { question, points: Vec::new(), episodes: Vec::new(), spans: Vec::new() };
        let later = visit_recent(db, &|id| id == series, &mut |_, time, kind, result| all.take(time, kind, result))?;
        let read = |id, all: &mut Gathering<'_>| {
            let entries = chunk::load_current(db, id, later.get(&series))?.into_iter().flatten();
            entries.for_each(|entry| all.take(entry.time, entry.kind, &entry.result));
            Result::Ok(())
        };
        let sql = "SELECT coalesce(sum(count), 0) FROM chunks WHERE series = ? AND last > ? AND first <= ?";
        let is_long = db.query_row(sql, [series, from, to], |row| row.get::<_, i64>(0))? > MAX_READ;
        // An episode that overlaps the range may be stamped after it, or still be open from before it.
        let sql = "SELECT id, first, last, has_open, summary FROM chunks WHERE series = ?1 AND (last > ?2
            OR last = (SELECT max(last) FROM chunks WHERE series = ?1) AND has_open) ORDER BY last DESC";
        let (mut statement, mut episodes_read) = (db.prepare(sql)?, 0);
        let mut rows = statement.query([series, from])?;
        while let Some(row) = rows.next()? {
            let (id, first, last, has_open): (i64, Timestamp, Timestamp, bool) =
                (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?);
            let summary: Option<Summary<'_>> =
                row.get_ref(4)?.as_blob().ok().and_then(|it| rmp_serde::from_slice(it).ok());
            let is_revised =
                later.get(&series).is_some_and(|it| it.revised.iter().any(|time| (first..=last).contains(time)));
            let has_episodes =
                summary.as_ref().is_some_and(|it| it.fields.iter().any(|(path, _)| *path == own::SECONDS));
            let is_whole = first > from
                && last <= to
                && !has_open
                && !is_revised
                && !(has_episodes && episodes_read < MAX_EPISODES);
            match summary {
                Some(summary) if first > to && summary.start > to => {}
                Some(summary) if is_long && is_whole => all.take_summary(&summary, last),
                _ => {
                    read(id, &mut all)?;
                    episodes_read += chunk::MAX_RESULTS;
                }
            }
        }
        Ok(all.finish())
    }
}

impl Gathering<'_> {
    fn take(&mut self, time: Timestamp, kind: Kind, result: &str) {
        let (Question { from, to, paths, step, .. }, is_episode) =
            (self.question, matches!(kind, Kind::Open | Kind::End));
        let is_in_range = *from < time && time <= *to;
        if !is_in_range && !is_episode {
            return;
        }
        let result = Json::parse_own(result);
        let start = start_of(&result).unwrap_or(time - step.unwrap_or(0)).min(time);
        if is_episode && start <= *to && (kind == Kind::Open || time > *from) {
            let ended_by = result.member(own::ENDED_BY).and_then(Json::as_str).map(String::from);
            self.episodes.push(Episode { start, end: (kind == Kind::End).then_some(time), ended_by });
        }
        if is_in_range {
            let figures = paths.each_ref().map(|path| Figures::at(path, &result));
            self.points.push(Point { start, time, figures, marks: marks_of(&result) });
        }
    }

    fn take_summary(&mut self, summary: &Summary<'_>, time: Timestamp) {
        let of =
            |path: &Path| summary.fields.iter().find(|(own, _)| *own == path.as_str()).map(|(_, figures)| *figures);
        let figures = self.question.paths.each_ref().map(of);
        self.points.push(Point { start: summary.start, time, figures, marks: summary.marks });
        self.spans.push(time - summary.start);
    }

    fn finish(mut self) -> Chart {
        self.points.sort_by_key(|point| point.time);
        self.episodes.sort_by_key(|episode| episode.start);
        self.episodes.drain(..self.episodes.len().saturating_sub(MAX_EPISODES));
        let (width, origin) = (self.width(), self.points.first().map_or(0, |first| first.time));
        let mut chart = Chart { width, episodes: self.episodes, ..Chart::default() };
        let is_same = |a: &Point, b: &Point| width > 0 && (a.time - origin) / width == (b.time - origin) / width;
        for points in self.points.chunk_by(is_same) {
            let [own, low, high] =
                [0, 1, 2].map(|at| points.iter().map(|point| point.figures[at]).fold(None, Figures::merge));
            chart.time.push(points[points.len() - 1].time);
            chart.start.push(points[0].start);
            chart.value.push(own.map(|own| match self.question.reduction {
                Reduction::Mean => own.sum / f64::from(own.count),
                Reduction::Sum => own.sum,
                Reduction::Least => own.least,
                Reduction::Most => own.most,
            }));
            chart.low.push(low.or(own).map(|low| low.least));
            chart.high.push(high.or(own).map(|high| high.most));
            chart.marks.push(points.iter().fold(0, |marks, point| marks | point.marks));
        }
        chart
    }

    /// A whole number of windows, or of chunks, so that sums are of equal spans.
    fn width(&mut self) -> Millis {
        let (Question { points, step, .. }, Some((first, last))) =
            (self.question, self.points.first().zip(self.points.last()))
        else {
            return 0;
        };
        self.spans.sort_unstable();
        let (step, of_chunk) = (step.unwrap_or(1), self.spans.get(self.spans.len() / 2));
        let grain = of_chunk.map_or(step, |span| (span / step + 1) * step);
        let is_sparse = of_chunk.is_none() && self.points.len() <= *points;
        if is_sparse { 0 } else { ((last.time - first.time) / *points as Millis / grain + 1) * grain }
    }
}
