//! Time windows across an edit.

use super::{TimeWindows, series::Series};
use crate::{
    engine::{calculator::Carry, context::Context, group::Group, window::interface::Closing},
    plan::Edit,
};

impl TimeWindows {
    /// Cuts short the periods that `edit` removes, and the groups whose value it no longer reads. Those get lanes of
    /// their own for this.
    pub(super) fn cut_some(&mut self, edit: &Edit<'_>, context: &mut Context<'_>) {
        let is_cut = |group: &Group<()>| Closing::Before(edit).cuts(&group.key);
        let ids: Vec<_> = self.groups.iter().filter(|(_, group)| is_cut(group)).map(|(id, _)| id).collect();
        let mut are_cut: Vec<_> = (0..self.lanes.len()).map(|index| !edit.keeps_schedule(index)).collect();
        self.book_all(if are_cut.contains(&true) { self.groups.ids() } else { ids.clone() }, context);
        if !ids.is_empty() {
            let apart: Vec<_> = self.lanes.iter_mut().map(|lane| lane.split_off(&ids)).collect();
            self.lanes.extend(apart);
            are_cut.resize(self.lanes.len(), true);
        }
        for (lane, _) in self.lanes.iter_mut().zip(are_cut).filter(|(_, is_cut)| *is_cut) {
            lane.close_early(true, &self.groups, &self.timeline);
        }
    }

    /// Takes over from `old`, unless its windows were cut short. Its groups are then left to be inherited.
    pub fn succeed(&mut self, old: &mut TimeWindows, edit: &Edit<'_>, carry: &Carry<'_>) {
        if edit.keeps_time() {
            self.timeline.succeed(&old.timeline);
        }
        if edit.cut_by.is_some() {
            self.lanes.iter_mut().filter(|_| edit.keeps_time()).for_each(|lane| lane.begin_late(&self.timeline));
            return;
        }
        let time = self.timeline.time().unwrap_or_else(|| self.timeline.latest());
        self.additions = old.additions.clone();
        self.additions.note(edit, self.timeline.latest());
        self.groups.take_over(&mut old.groups, |id, group| {
            let stays = group.follow(edit, carry, time);
            old.lanes.iter_mut().filter(|_| !stays).for_each(|lane| drop(lane.replace(id, Series::default())));
            stays
        });
        if let Some(ledger) = &mut self.ledger {
            let kept_since = old.ledger.as_ref().map_or(old.timeline.latest(), |old| time - old.horizon);
            old.ledger
                .take()
                .into_iter()
                .for_each(|old| ledger.succeed(old, |id| self.groups.get(id).is_some(), carry));
            ledger.lacks_until = ledger.lacks_until.max(Some(kept_since - 1).filter(|_| self.groups.len() > 0));
        }
        let origins: Vec<_> = (0..self.lanes.len()).map(|index| edit.origin_of_schedule(index)).collect();
        for (lane, _) in self.lanes.iter_mut().zip(&origins).filter(|(_, origin)| origin.is_none()) {
            lane.begin_late(&self.timeline);
            self.groups.seal_all();
            for id in self.groups.ids() {
                let mut last = old.lanes[0].series(id).latest().clone();
                last.keep_only(&edit.new.output.keep);
                lane.welcome(id, last, &self.groups, &self.timeline);
            }
        }
        let mut old_lanes: Vec<_> = old.lanes.drain(..).map(Some).collect();
        for (lane, origin) in self.lanes.iter_mut().zip(origins) {
            if let Some(old_lane) = origin.and_then(|origin| old_lanes[origin].take()) {
                lane.succeed((old_lane, &old.timeline), (&self.groups, &self.timeline), edit, carry);
            }
            lane.review_waits(&self.groups);
        }
    }
}
