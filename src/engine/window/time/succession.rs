//! Time windows across an edit.

use super::{TimeWindows, series::Series};
use crate::{
    engine::{calculator::Carry, window::interface::Closing},
    plan::Edit,
};

impl TimeWindows {
    /// Cuts short the windows of the groups that `closing` names, in lanes that are added for this.
    pub(super) fn cut_some_groups(&mut self, closing: Closing<'_>) {
        let ids: Vec<_> = self.groups.iter().filter(|(_, group)| closing.cuts(&group.key)).map(|(id, _)| id).collect();
        if !ids.is_empty() {
            let mut apart: Vec<_> = self.lanes.iter_mut().map(|lane| lane.split_off(&ids)).collect();
            apart.iter_mut().for_each(|lane| lane.close_early(true, &self.timeline));
            self.lanes.append(&mut apart);
        }
    }

    /// Takes over from `old`, unless its windows were cut short. Its groups are then left to be inherited.
    pub fn succeed(&mut self, old: &mut TimeWindows, edit: &Edit<'_>, carry: &Carry<'_>) {
        if edit.keeps_time() {
            self.timeline.succeed(&old.timeline);
        }
        if edit.cut_by.is_some() {
            let latest = self.timeline.latest();
            for lane in self.lanes.iter_mut().filter(|_| edit.keeps_time()) {
                lane.course.doubt(latest);
            }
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
        for (lane, old_lane) in self.lanes.iter_mut().zip(std::mem::take(&mut old.lanes)) {
            lane.succeed((old_lane, &old.timeline), (&self.groups, &self.timeline), edit, carry);
        }
    }
}
