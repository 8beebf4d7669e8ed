//! A lane across an edit that leaves its windows as they are.

use super::Lane;
use crate::{
    engine::{
        calculator::Carry,
        group::{GroupId, Groups, Last},
        window::{
            time::series::{Rules, Series},
            timeline::{EVER, Timeline},
        },
    },
    model::time::Timestamp,
    plan::Edit,
};

impl Lane {
    /// Moves some groups' series into a lane of their own, so that they can be cut short.
    pub fn split_off(&mut self, ids: &[GroupId]) -> Lane {
        let mut apart =
            Lane { course: self.course, ..Lane::new(self.calendar.clone(), self.rules.clone(), None, None) };
        apart.series.resize_with(self.series.len(), Series::default);
        for &id in ids {
            apart.replace(id, self.replace(id, Series::default()));
            self.shelf.take_all_of(id).into_iter().for_each(|(end, window)| apart.shelf.put(id, end, window));
        }
        apart
    }

    /// Takes over the windows of `old`. Groups and timeline have followed the edit already.
    pub fn succeed(
        &mut self,
        (old, old_timeline): (Lane, &Timeline),
        (groups, timeline): (&Groups<()>, &Timeline),
        edit: &Edit<'_>,
        carry: &Carry<'_>,
    ) {
        (self.course, self.pulse, self.contributors) = (old.course, old.pulse, old.contributors);
        if timeline.grace() + timeline.end_shift() > old_timeline.grace() + old_timeline.end_shift() {
            self.course.floor = Some(old.course.closed_until(old_timeline)).filter(|&time| time != EVER);
        }
        if edit.adds_fields() {
            self.course.doubt(timeline.latest() + self.course.lead);
        }
        // A shorter `grace` has yet to close what it makes due.
        let closed_until = old.course.closed_until(old_timeline);
        (self.series, self.shelf) = (old.series, old.shelf);
        self.follow_shelf(&old.rules, closed_until, old_timeline, edit, carry);
        for (id, group) in groups.iter() {
            let series = &mut self.series[id.index()];
            series.carry(carry, &edit.new.output.keep, &self.rules);
            if self.rules.rhythm != old.rules.rhythm && self.calendar.has_whole_windows() {
                series.cut_anew(&mut self.calendar, closed_until, group.tracks.waiting_times(), carry.calculator);
            }
        }
        // Before the samples' clock has begun, all is still to close.
        let first_open = old.agenda.keys().next().map_or(timeline.latest(), |&end| old.calendar.bounds(end).hold_from);
        let time = if closed_until == EVER { first_open } else { closed_until };
        self.schedule_all(time, groups);
        let next_end = self.pulse_for.map(|_| self.calendar.pane_end_after(time));
        if let Some(pulse) = &mut self.pulse {
            pulse.follow(next_end);
            pulse.originals.values_mut().for_each(|original| original.keep_only(&edit.new.output.keep));
        }
    }

    /// A window that the `old` rules have let go takes no share and no late sample under the new ones.
    fn follow_shelf(
        &mut self,
        old: &Rules,
        closed_until: Timestamp,
        old_timeline: &Timeline,
        edit: &Edit<'_>,
        carry: &Carry<'_>,
    ) {
        let kept_for = match (self.rules.wait_for_shares, self.rules.revise_for) {
            (Some(_), _) => old.wait_for_shares,
            (_, Some(_)) => old.revise_for.map(|length| length - old_timeline.grace()),
            _ => None,
        };
        if closed_until != EVER {
            self.shelf.floor = self.shelf.floor.max(Some(closed_until - kept_for.unwrap_or(0)));
        }
        let (revises, adds_fields) = (self.rules.revise_for.is_some(), edit.adds_fields());
        self.shelf.change_all(|_, window| {
            carry.cell(&mut window.cell);
            window.last.keep_only(&edit.new.output.keep);
            window.partial |= adds_fields;
            revises || !window.is_published()
        });
    }

    /// It has missed all before the present.
    pub fn begin_late(&mut self, timeline: &Timeline) {
        self.course.doubt(timeline.latest());
        self.shelf.floor = Some(self.course.closed_until(timeline)).filter(|&time| time != EVER);
    }

    /// Gives windows to a group that is known already.
    pub fn welcome(&mut self, id: GroupId, last: Last, groups: &Groups<()>, timeline: &Timeline) {
        let time = timeline.time().unwrap_or_else(|| timeline.latest());
        let mut series = Series::beginning_at(time, last, &self.rules);
        series.set_due(series.next_visit(self.running(groups, id), self.calendar.bounds_after(time), &self.rules));
        self.replace(id, series);
    }
}
