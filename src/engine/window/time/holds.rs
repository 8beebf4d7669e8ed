//! Holds that end, or start, with no sample.

use super::{TimeWindows, booker::Booker};
use crate::{
    engine::{
        calculator::Input,
        context::Context,
        group::{GroupId, Told, Tracks},
        window::interface::{Content, Cue, Holding, Sample},
    },
    model::{outcome::Rejection, time::Timestamp},
};

impl TimeWindows {
    /// The group with `key`, or with `has_fields` all that have it before their field.
    fn groups_under(&self, key: &[u8], has_fields: bool) -> Vec<GroupId> {
        if !has_fields {
            return self.groups.find(key).into_iter().collect();
        }
        let mut ids: Vec<_> = self.groups.iter().filter(|(_, it)| it.key.has_sources(key)).map(|(id, _)| id).collect();
        self.groups.sort(&mut ids);
        ids
    }

    fn end_holds_of(&mut self, id: GroupId, time: Timestamp, ended: &dyn Fn(usize) -> bool, context: &mut Context<'_>) {
        let first_open = self
            .lanes
            .iter_mut()
            .filter_map(|lane| lane.closed_end(time, &self.timeline).map(|_| lane.place(time, &self.timeline)));
        let (at, group) = (first_open.map(|place| place + self.timeline.end_shift()).max(), &self.groups[id]);
        if at.is_some() && time < group.last_seen || !group.tracks.is_holding(time, ended) {
            return;
        }
        // Windows that have closed have booked the value already.
        let time = at.unwrap_or(time);
        self.lanes.iter_mut().for_each(|lane| lane.touch(id, time, None, &self.timeline, context));
        let booker = &mut Booker::new(id, &mut self.lanes, &self.timeline, None);
        self.groups[id].tracks.end_holds_at(time, ended, self.timeline.grace(), context, booker);
        self.review_waits(id);
    }

    /// Ends the holds of a group that has been silent for long enough by `time` to be forgotten. Windows keep it until
    /// they have published its last stretch.
    pub(super) fn end_holds_if_silent(&mut self, id: GroupId, time: Timestamp, context: &mut Context<'_>) {
        let last_seen = self.groups[id].last_seen;
        let Some(expiry) = self.holds_for.map(|most| last_seen + most).filter(|&expiry| expiry <= time) else { return };
        let last_ends = self
            .lanes
            .iter_mut()
            .map(|lane| lane.calendar.window_end_after(last_seen + lane.course.lead) - lane.course.lead);
        let forgotten_at = last_ends.fold(expiry, Timestamp::max);
        if forgotten_at <= time {
            self.book_before(id, time, context);
            self.groups[id].tracks.end_holds(forgotten_at);
        }
    }
}

impl Holding for TimeWindows {
    fn start_holds(
        &mut self,
        (key, about): (&[u8], &[u8]),
        inputs: &[Input<'_>],
        context: &mut Context<'_>,
    ) -> Result<(), Rejection> {
        let (time, calculator) = (self.timeline.present(), context.calculator);
        let unknown = Tracks::default();
        let lacking =
            self.groups.find(key).map_or(&unknown, |id| &self.groups[id].tracks).lacking(inputs, time, calculator);
        if lacking.iter().all(|told| *told == Told::default()) {
            return Ok(());
        }
        self.check_open(time, u8::MAX, context)?;
        let id = self.find_or_admit(
            Sample {
                key,
                time,
                content: Content::Inputs(inputs),
                about,
                origin: 0,
                cue: Cue::default(),
                is_doubtful: false,
            },
            context,
        )?;
        self.lanes.iter_mut().for_each(|lane| lane.touch(id, time, Some(about), &self.timeline, context));
        let (group, booker) = (&mut self.groups[id], &mut Booker::new(id, &mut self.lanes, &self.timeline, None));
        group.last_seen = group.last_seen.max(time);
        group.tracks.put(time, &|track| lacking[track], self.timeline.grace(), context, booker);
        if self.timeline.time().is_none() {
            self.timeline.observe(time);
        }
        self.review_waits(id);
        Ok(())
    }

    fn end_holds(
        &mut self,
        (key, has_fields): (&[u8], bool),
        time: Option<Timestamp>,
        ended: &dyn Fn(usize) -> bool,
        context: &mut Context<'_>,
    ) {
        let time = time.unwrap_or_else(|| self.timeline.present());
        self.groups_under(key, has_fields).into_iter().for_each(|id| self.end_holds_of(id, time, ended, context));
    }
}
