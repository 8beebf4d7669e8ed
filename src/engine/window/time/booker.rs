//! Gives what a group's tracks settle to each of its lanes.

use super::{Timeline, lane::Lane};
use crate::{
    engine::{
        context::Context,
        group::{Change, GroupId, Listener},
    },
    model::time::Timestamp,
};

pub struct Booker<'a> {
    id: GroupId,
    lanes: &'a mut [Lane],
    timeline: &'a Timeline,
    /// While the lanes catch up with a clock that has jumped: how far they have come.
    as_of: Option<Timestamp>,
}

impl<'a> Booker<'a> {
    pub fn new(id: GroupId, lanes: &'a mut [Lane], timeline: &'a Timeline, as_of: Option<Timestamp>) -> Self {
        Booker { id, lanes, timeline, as_of }
    }
}

impl Listener for Booker<'_> {
    /// A rise is taken back from all lanes or from none, so that they add up.
    fn open_from(&mut self, time: Timestamp) -> Timestamp {
        let start = |lane: &mut Lane| {
            let ahead = lane.course.lead - lane.rules.end_shift;
            lane.calendar.window_around(time + ahead).0 - ahead
        };
        self.lanes.iter_mut().map(start).fold(Timestamp::MIN, Timestamp::max)
    }

    fn take(&mut self, change: Change<'_>, context: &mut Context<'_>) {
        self.lanes.iter_mut().for_each(|lane| lane.book(self.id, change, (self.timeline, self.as_of), context));
    }
}
