//! What is due on the shelf: windows that have waited, and revisions.

use super::{Keeper, Lane, sharing::NO_WINDOW};
use crate::{
    engine::{
        budget::Budget,
        context::Context,
        group::{GroupId, Groups},
        result::{Row, Shaper, Span},
        window::{
            time::shelf::{Call, Shelved},
            timeline::Timeline,
        },
    },
    model::time::Timestamp,
};

/// As a revision's time, it says that the input has ended, or that the lane is cut short.
const AT_ONCE: Timestamp = Timestamp::MIN;

impl Lane {
    /// Where the next revision stands among the ends, if it is due.
    pub(super) fn due_revision(&self, timeline: &Timeline) -> Option<Timestamp> {
        let (due, end) = self.shelf.dues.first().filter(|(due, _)| *due <= timeline.gateway())?;
        Some(if due == AT_ONCE { end } else { due - timeline.grace() })
    }

    /// The next call, and its groups in the order of their results.
    pub fn called(&self, for_revision: bool, groups: &Groups<()>) -> (Call, Vec<GroupId>) {
        let calls = if for_revision { &self.shelf.dues } else { &self.shelf.waits };
        let mut ids = calls.first_groups();
        groups.sort(&mut ids);
        (calls.first().expect("a call is due"), ids)
    }

    /// Publishes the windows that end at `end`. The groups' tracks have booked all before the call's time.
    pub fn release(
        &mut self,
        (end, ids): (Timestamp, &[GroupId]),
        (groups, timeline): (&Groups<()>, &Timeline),
        context: &mut Context<'_>,
    ) {
        if end == NO_WINDOW {
            return;
        }
        let span = self.span(self.calendar.bounds(end), timeline);
        let mut shaper = Shaper::of_schedule(Span { partial: false, ..span }, &self.calendar.window, context);
        for &id in ids {
            // What has just been booked may have brought an earlier window here, which goes first.
            let is_overtaken = self.shelf.of(id).next().is_some_and(|(first, it)| first < end && it.is_waiting())
                && self.shelf.get(id, end).is_some_and(Shelved::is_waiting);
            let Some(window) = (!is_overtaken).then(|| self.shelf.take(id, end)).flatten() else { continue };
            context.budget.release(window.weight(self.rules.pane_weight));
            let partial = window.partial || window.is_waiting() && span.partial;
            let row = Row::new(&groups[id].key, &window.cell, &window.last);
            shaper.take(Row { partial, gap: window.gap, revision: window.results, ..row }, context);
            if self.rules.revise_for.is_some() {
                let mut keeper = Keeper { shelf: &mut self.shelf, rules: &self.rules };
                keeper.keep_published(id, end, Shelved { partial, ..window }, context.budget);
            }
        }
    }

    /// Makes all on the shelf due that has something to publish.
    pub(super) fn give_up_waiting(&mut self, groups: &Groups<()>) {
        self.gives_up_waiting = true;
        self.shelf.change_all(|_, window| {
            window.due = window.due.map(|_| AT_ONCE);
            true
        });
        self.review_waits(groups);
    }

    pub fn review_waits(&mut self, groups: &Groups<()>) {
        if self.rules.wait_for_shares.is_some() || !self.shelf.is_empty() {
            groups.iter().for_each(|(id, group)| self.review_wait(id, &group.tracks));
        }
    }

    /// Until when, at least, the group has windows on the shelf.
    pub fn shelved_until(&self, id: GroupId, time: Timestamp) -> Option<Timestamp> {
        let until = |(end, window): (Timestamp, &Shelved)| match self.rules.revise_for {
            Some(length) if window.is_published() => Some(end + length).filter(|&end| end > time),
            _ => Some(time + self.calendar.stride()),
        };
        self.shelf.of(id).rev().find_map(until)
    }

    /// Lets go of all that it holds for the group.
    pub fn forget(&mut self, id: GroupId, budget: &mut Budget) {
        budget.release(self.replace(id, Default::default()).weight(&self.rules));
        for (end, window) in self.shelf.take_all_of(id) {
            budget.release(window.weight(self.rules.pane_weight));
            // A longer `revise_for` must not give it a second first result.
            self.shelf.raise_floor(end, self.rules.pane_weight, budget);
        }
    }
}
