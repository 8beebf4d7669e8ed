//! One series of windows over all groups.
//!
//! Each group has its own panes here, and is on the agenda at the next end for which it has something to say. A close
//! therefore costs nothing for groups that are silent.

mod closing;
mod editing;
mod releasing;
mod revising;
mod sharing;
mod stepping;

use std::{
    collections::{BTreeMap, HashMap},
    io,
};

use self::closing::EarlyClose;
pub use self::closing::Stop;
use super::{
    calendar::Calendar,
    contributors::Contributors,
    course::Course,
    holding::Running,
    pulse::Pulse,
    series::{Rules, Series},
    shelf::{SHELVING_WEIGHT, Shelf, Shelved},
};
use crate::{
    engine::{
        budget::Budget,
        calculator::{Carry, Cell},
        context::Context,
        group::{Change, Effect, GroupId, Groups, Model, Rise},
        window::{
            interface::Sample,
            timeline::{EVER, Timeline},
        },
    },
    model::{
        cache,
        outcome::{Reason, Rejection},
        time::{Millis, Timestamp, spell},
    },
    snapshot::{self, Stored},
};

/// Packing takes time, so it is for the groups after so many. Tests have few. `test` is also set for benchmarks.
const UNPACKED_GROUPS: usize = if cfg!(all(test, debug_assertions)) { 1 } else { 4096 };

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
    /// The position in `series` after that of the latest sample.
    expected: usize,
    model: Option<Model>,
    /// The groups to visit at each end. An entry whose group is no longer due there is stale, and is passed over.
    agenda: BTreeMap<Timestamp, Vec<GroupId>>,
    early_close: Option<EarlyClose>,
    /// By group, and under `None` for the pulse.
    empty_in_jump: HashMap<Option<GroupId>, u32>,
    shelf: Shelf,
    gives_up_waiting: bool,
    /// The agenda has changed.
    pub is_stirred: bool,
}

/// What decides about a window that closes, while its series is borrowed.
struct Keeper<'a> {
    shelf: &'a mut Shelf,
    rules: &'a Rules,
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
            expected: 0,
            model: None,
            agenda: BTreeMap::new(),
            early_close: None,
            empty_in_jump: HashMap::new(),
            shelf: Shelf::default(),
            gives_up_waiting: false,
            is_stirred: false,
        }
    }

    /// Up to where windows take no more samples. A reader's stay open for its sources until they are published.
    fn shut_until(&self, timeline: &Timeline) -> Timestamp {
        if self.rules.is_reader { self.course.floor.unwrap_or(EVER) } else { self.course.closed_until(timeline) }
    }

    /// The end of the window of `time`, if that has closed.
    pub fn closed_end(&mut self, time: Timestamp, timeline: &Timeline) -> Option<Timestamp> {
        let (time, closed_until) = (time - self.rules.end_shift, self.shut_until(timeline));
        let may_be_closed = time < closed_until && timeline.has_own_time();
        may_be_closed.then(|| self.calendar.window_end_after(time)).filter(|&end| end <= closed_until)
    }

    /// Rejects a sample of `time` if its window has closed for good.
    pub fn check_open(&mut self, time: Timestamp, timeline: &Timeline) -> Result<(), Rejection> {
        let Some(end) = self.closed_end(time, timeline) else { return Ok(()) };
        let ago = self.course.closed_until(timeline) - end;
        let limit = match self.rules.revise_for.zip(self.revisable_after(timeline)) {
            Some((_, after)) if end > after => return Ok(()),
            Some((length, _)) if ago + timeline.grace() < length => "an edit or max_memory has let it go".into(),
            Some((length, _)) => format!("revise_for is {}", spell(length)),
            None if self.rules.is_reader => return Ok(()),
            None => format!("grace is {}", spell(timeline.grace())),
        };
        let time = self.calendar.window.zone.format(time);
        Err(Reason::Late.because(format!("the window of {time} closed {} ago, and {limit}", spell(ago))))
    }

    /// Where in this lane a sample of `time` counts. One that is late only for a progress result joins the next.
    pub fn place(&self, time: Timestamp, timeline: &Timeline) -> Timestamp {
        (time + self.course.lead - self.rules.end_shift).max(self.shut_until(timeline))
    }

    /// What a sample of `time` would add to its weight, at least.
    pub fn need_for(&mut self, id: GroupId, time: Timestamp, timeline: &Timeline) -> u64 {
        match self.revised_end(time, timeline) {
            Some(end) => self.shelf.get(id, end).map_or(self.most_need(), |_| 0),
            None => {
                let end = self.calendar.pane_end_after(self.place(time, timeline));
                self.series(id).need_for(end, &self.rules)
            }
        }
    }

    pub fn most_need(&self) -> u64 {
        self.rules.pane_weight + SHELVING_WEIGHT
    }

    /// The caller has checked that its window is open, and that there is room.
    pub fn add(&mut self, id: GroupId, sample: Sample<'_>, timeline: &Timeline, context: &mut Context<'_>) {
        if let Some(end) = self.revised_end(sample.time, timeline) {
            return self.add_late(id, (sample, end), timeline, context);
        }
        self.look_ahead(id);
        let place = self.place(sample.time, timeline);
        let (end, own_place) =
            (self.calendar.pane_end_after(place), sample.time + self.course.lead - self.rules.end_shift);
        if self.rules.is_reader && own_place < place && self.calendar.window_end_after(own_place) <= place {
            // Its own window is gone, so the next has more than is due to it.
            self.course.doubt(place);
        }
        self.series[id.index()].add(
            Sample { time: sample.time + self.course.lead, ..sample },
            end,
            &self.rules,
            context,
        );
        self.pack(id);
        self.visit_by(id, end);
    }

    /// Opens the window of `time` for news that is no sample.
    pub fn touch(
        &mut self,
        id: GroupId,
        time: Timestamp,
        about: Option<&[u8]>,
        timeline: &Timeline,
        context: &mut Context<'_>,
    ) {
        let end = self.calendar.pane_end_after(self.place(time, timeline));
        self.series[id.index()].touch((end, time + self.course.lead), about, &self.rules, context);
        self.visit_by(id, end);
    }

    /// Windows have closed up to `as_of`, or else as far as the clock says.
    pub fn book(
        &mut self,
        id: GroupId,
        mut change: Change<'_>,
        (timeline, as_of): (&Timeline, Option<Timestamp>),
        context: &mut Context<'_>,
    ) {
        let Rules { end_shift, wait_for_shares, revise_for, .. } = self.rules;
        if let (Effect::Rise(rise, way), Some(wait)) = (change.effect, wait_for_shares) {
            let closed = as_of.map_or_else(|| self.shut_until(timeline), |time| time + self.course.lead);
            let amount = self.share(id, (change, rise, way), (wait, closed), context);
            change.effect = Effect::Rise(Rise { amount, ..rise }, way);
        }
        if let (Effect::Rise(rise, way), Some(_)) = (change.effect, revise_for)
            && let Some(window) = self.shelf.get_mut(id, self.calendar.window_end_after(change.time - end_shift))
        {
            return context.calculator.add_rise(&mut window.cell, (change.track, way), rise.amount, context.budget);
        }
        self.series[id.index()].book(change, (self.course.lead, end_shift), &mut self.calendar, context);
    }

    /// Whether the group's window of `time` has merged the result that `cell` came from.
    pub fn has_merged(&mut self, id: GroupId, time: Timestamp, cell: &Cell) -> bool {
        // An edit of `progress_every` may have moved it to any pane of its window.
        let (start, end) = self.calendar.window_around(time);
        self.series(id).has_merged(cell, start + 1, end)
            || self.shelf.get(id, end).is_some_and(|window| window.cell.has_origin_of(cell))
    }

    pub fn has_shelved(&self) -> bool {
        !self.shelf.is_empty()
    }

    /// A message of `time` has gone into the pipeline.
    pub fn hear(&mut self, time: Timestamp, timeline: &Timeline) {
        let place = self.place(time, timeline);
        if let (Some(pulse), Some(_)) = (&mut self.pulse, self.pulse_for) {
            pulse.hear(time + self.course.lead, self.calendar.pane_end_after(place));
        }
    }

    pub fn keep_original(&mut self, time: Timestamp, about: &[u8], timeline: &Timeline, budget: &mut Budget) {
        let end = self.calendar.window_end_after(self.place(time, timeline));
        self.pulse.iter_mut().for_each(|pulse| pulse.keep_original(end, about, budget));
    }

    pub fn next_end(&self) -> Option<Timestamp> {
        self.agenda.keys().next().copied().into_iter().chain(self.pulse.as_ref().and_then(Pulse::next_end)).min()
    }

    pub fn series(&self, id: GroupId) -> &Series {
        &self.series[id.index()]
    }

    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.series.iter().flat_map(Series::cells).chain(self.shelf.all().map(|window| &window.cell))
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
        let shelved = self.shelf.all().map(|window| window.weight(self.rules.pane_weight));
        self.series.iter().map(|series| series.weight(&self.rules)).chain(shelved).sum::<u64>()
            + self.contributors.weight()
            + self.pulse.as_ref().map_or(0, Pulse::weight)
    }

    pub fn store_group(&self, id: GroupId) -> snapshot::Series {
        let shelved = self.shelf.of(id).map(|(end, window)| window.store(end)).collect();
        snapshot::Series { shelved, ..self.series(id).store() }
    }

    pub fn restore_group(&mut self, id: GroupId, mut stored: snapshot::Series, carry: &Carry<'_>) -> io::Result<()> {
        for window in std::mem::take(&mut stored.shelved) {
            self.shelf.put(id, window.end, Shelved::restore(window, carry)?);
        }
        self.replace(id, Series::restore(stored, carry)?);
        self.pack(id);
        Ok(())
    }

    /// Without its series.
    pub fn store(&self) -> snapshot::Lane {
        snapshot::Lane {
            course: self.course.store(),
            pulse: self.pulse.store(),
            contributors: self.contributors.0.clone(),
            shelf_floor: self.shelf.floor,
        }
    }

    pub fn restore(&mut self, stored: snapshot::Lane) -> io::Result<()> {
        (self.course, self.pulse) = (Stored::restore(stored.course)?, Stored::restore(stored.pulse)?);
        (self.contributors, self.shelf.floor) = (Contributors(stored.contributors), stored.shelf_floor);
        Ok(())
    }

    fn running<'g>(&self, groups: &'g Groups<()>, id: GroupId) -> Running<'g> {
        Running { tracks: &groups[id].tracks, lead: self.course.lead }
    }

    /// Groups are numbered as they first came, and sensors that report at fixed intervals mostly keep that order. While
    /// they do, each sample has the cache fetch one more link of the way to the next ones' accumulators.
    #[inline]
    fn look_ahead(&mut self, id: GroupId) {
        if std::mem::replace(&mut self.expected, id.index() + 1) == id.index()
            && let Some([next, second, third, ..]) = self.series.get(self.expected..)
        {
            cache::prefetch(third);
            if let (Some(next), Some(second)) = (next.newest_cell(), second.newest_cell()) {
                second.prefetch_parts();
                next.prefetch_accumulators();
            }
        }
    }

    #[inline]
    fn pack(&mut self, id: GroupId) {
        if id.index() >= UNPACKED_GROUPS {
            self.series[id.index()].pack(&mut self.model);
        }
    }

    fn visit_by(&mut self, id: GroupId, end: Timestamp) {
        if self.series(id).due().is_none_or(|due| due > end) {
            self.schedule(id, Some(end));
        }
    }

    fn schedule(&mut self, id: GroupId, due: Option<Timestamp>) {
        self.is_stirred = true;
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
