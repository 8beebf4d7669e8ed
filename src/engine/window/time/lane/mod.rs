//! One series of windows over all groups.
//!
//! Each group has its own panes here, and is on the agenda at the next end for which it has something to say. A close
//! therefore costs nothing for groups that are silent.

mod closing;
mod editing;
mod stepping;

use std::{
    collections::{BTreeMap, HashMap},
    io,
};

use self::closing::EarlyClose;
use super::{
    calendar::Calendar,
    contributors::Contributors,
    course::Course,
    holding::Running,
    pulse::Pulse,
    series::{Rules, Series},
    timeline::Timeline,
};
use crate::{
    engine::{
        calculator::Calculator,
        context::Context,
        group::{Change, GroupId, Groups},
        window::interface::Sample,
    },
    model::{
        outcome::{Reason, Rejection},
        time::{Millis, Timestamp, spell},
    },
    snapshot::{self, Stored},
};

pub struct Lane {
    pub calendar: Calendar,
    pub rules: Rules,
    pub course: Course,
    /// Only a pipeline has one.
    pub pulse: Option<Pulse>,
    /// For how long after its last message a pipeline gives results with no rows, if it does.
    pulse_for: Option<Millis>,
    pub contributors: Contributors,
    /// By the ids of the groups.
    series: Vec<Series>,
    /// The groups to visit at each end. An entry whose group is no longer due there is stale, and is passed over.
    agenda: BTreeMap<Timestamp, Vec<GroupId>>,
    early_close: Option<EarlyClose>,
    /// By group, and under `None` for the pulse.
    empty_in_jump: HashMap<Option<GroupId>, u32>,
}

impl Lane {
    pub fn new(calendar: Calendar, rules: Rules, pulse: Option<Pulse>, pulse_for: Option<Millis>) -> Self {
        Lane {
            calendar,
            rules,
            course: Course::default(),
            pulse,
            pulse_for,
            contributors: Contributors::default(),
            series: Vec::new(),
            agenda: BTreeMap::new(),
            early_close: None,
            empty_in_jump: HashMap::new(),
        }
    }

    /// Rejects a sample of `time` if its window has closed.
    pub fn check_open(&mut self, time: Timestamp, timeline: &Timeline) -> Result<(), Rejection> {
        let closed_until = self.course.closed_until(timeline);
        if time < closed_until
            && timeline.has_own_time()
            && let end = self.calendar.window_end_after(time)
            && end <= closed_until
        {
            let (late, grace) = (spell(closed_until - end), spell(timeline.grace()));
            let time = self.calendar.window.zone.format(time);
            return Err(Reason::Late.because(format!("the window of {time} closed {late} ago, and grace is {grace}")));
        }
        Ok(())
    }

    /// Where in this lane a sample of `time` counts. One that is late only for a progress result joins the next.
    pub fn place(&self, time: Timestamp, timeline: &Timeline) -> Timestamp {
        (time + self.course.lead).max(self.course.closed_until(timeline))
    }

    pub fn add(
        &mut self,
        id: GroupId,
        sample: Sample<'_>,
        timeline: &Timeline,
        context: &mut Context<'_>,
    ) -> Result<(), Rejection> {
        let end = self.calendar.pane_end_after(self.place(sample.time, timeline));
        let series = &mut self.series[id.index()];
        series.add(Sample { time: sample.time + self.course.lead, ..sample }, end, &self.rules, context)?;
        if series.due().is_none_or(|due| due > end) {
            self.schedule(id, Some(end));
        }
        Ok(())
    }

    pub fn book(&mut self, id: GroupId, change: Change, calculator: &Calculator) {
        self.series[id.index()].book(change, self.course.lead, &mut self.calendar, calculator);
    }

    /// A message of `time` has gone into the pipeline.
    pub fn hear(&mut self, time: Timestamp, timeline: &Timeline) {
        let place = self.place(time, timeline);
        if let (Some(pulse), Some(_)) = (&mut self.pulse, self.pulse_for) {
            pulse.hear(time + self.course.lead, self.calendar.pane_end_after(place));
        }
    }

    pub fn next_end(&self) -> Option<Timestamp> {
        self.agenda.keys().next().copied().into_iter().chain(self.pulse.as_ref().and_then(Pulse::next_end)).min()
    }

    pub fn series(&self, id: GroupId) -> &Series {
        &self.series[id.index()]
    }

    pub fn all_series(&self) -> &[Series] {
        &self.series
    }

    /// Gives the group `series`, and returns what it had.
    pub fn replace(&mut self, id: GroupId, series: Series) -> Series {
        if self.series.len() <= id.index() {
            self.series.resize_with(id.index() + 1, Series::default);
        }
        let due = series.due();
        let before = std::mem::replace(&mut self.series[id.index()], series);
        self.schedule(id, due);
        before
    }

    pub fn weight(&self) -> u64 {
        self.series.iter().map(|series| series.weight(&self.rules)).sum::<u64>() + self.contributors.weight()
    }

    /// Without its series.
    pub fn store(&self) -> snapshot::Lane {
        snapshot::Lane {
            course: self.course.store(),
            pulse: self.pulse.store(),
            contributors: self.contributors.0.clone(),
        }
    }

    pub fn restore(&mut self, stored: snapshot::Lane) -> io::Result<()> {
        (self.course, self.pulse) = (Stored::restore(stored.course)?, Stored::restore(stored.pulse)?);
        self.contributors = Contributors(stored.contributors);
        Ok(())
    }

    fn running<'g>(&self, groups: &'g Groups<()>, id: GroupId) -> Running<'g> {
        Running { tracks: &groups[id].tracks, lead: self.course.lead }
    }

    fn schedule(&mut self, id: GroupId, due: Option<Timestamp>) {
        self.series[id.index()].set_due(due);
        if let Some(end) = due {
            self.agenda.entry(end).or_default().push(id);
        }
    }

    /// Puts every group on the agenda afresh, from the pane that holds `time` on.
    fn schedule_all(&mut self, time: Timestamp, groups: &Groups<()>) {
        self.agenda.clear();
        let next = self.calendar.bounds_after(time);
        for (id, _) in groups.iter() {
            self.schedule(id, self.series(id).next_visit(self.running(groups, id), next, &self.rules));
        }
    }
}
