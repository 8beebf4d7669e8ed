//! When each group is next to be looked at.
//!
//! Most samples put their group's next happening off, and leave its entry alone. So an entry may be early, and is put
//! right when it is the first.

use std::collections::BTreeSet;

use super::{scene::Scene, watch::Watch};
use crate::{
    engine::group::{Group, GroupId, Groups},
    model::time::Timestamp,
};

/// In the aggregate's time.
#[derive(Default)]
pub struct Timers(BTreeSet<(Timestamp, GroupId)>);

fn due(group: &Group<Watch>, scene: &Scene) -> Option<Timestamp> {
    group.state.next(group.last_seen, scene).map(|(time, _)| time + group.state.lag)
}

impl Timers {
    pub fn of(groups: &mut Groups<Watch>, scene: &Scene) -> Self {
        let ids = groups.ids();
        let entry = |id| {
            groups[id].state.wake = due(&groups[id], scene);
            Some((groups[id].state.wake?, id))
        };
        Timers(ids.into_iter().filter_map(entry).collect())
    }

    pub fn first(&self) -> Option<Timestamp> {
        self.0.first().map(|&(time, _)| time)
    }

    /// After something that may have brought the group's next happening nearer.
    pub fn bring_forward(&mut self, id: GroupId, group: &mut Group<Watch>, scene: &Scene) {
        if let Some(time) = due(group, scene).filter(|&time| group.state.wake.is_none_or(|wake| time < wake)) {
            self.set(id, &mut group.state, Some(time));
        }
    }

    pub fn set(&mut self, id: GroupId, watch: &mut Watch, time: Option<Timestamp>) {
        if let Some(old) = std::mem::replace(&mut watch.wake, time) {
            self.0.remove(&(old, id));
        }
        self.0.extend(time.map(|time| (time, id)));
    }

    /// Takes out the first entries, if they are for `time`.
    pub fn take_at(&mut self, time: Timestamp, groups: &mut Groups<Watch>) -> Vec<GroupId> {
        let ids: Vec<_> = self.0.iter().take_while(|entry| entry.0 == time).map(|entry| entry.1).collect();
        ids.iter().for_each(|&id| self.set(id, &mut groups[id].state, None));
        ids
    }

    /// Afterwards the first entry is not early, so an idle service is not woken for nothing.
    pub fn correct(&mut self, groups: &mut Groups<Watch>, scene: &Scene) {
        while let Some(&(time, id)) = self.0.first()
            && let due = due(&groups[id], scene)
            && due != Some(time)
        {
            self.set(id, &mut groups[id].state, due);
        }
    }
}
