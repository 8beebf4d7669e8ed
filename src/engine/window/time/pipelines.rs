//! What a pipeline asks of its windows besides its groups. With a `$limit` on arrival, it has one lane.

use super::TimeWindows;
use crate::{
    engine::context::Context,
    model::{outcome::Rejection, time::Timestamp},
};

impl TimeWindows {
    /// A message of this time is about to go through the pipeline. `about` is what to keep of it, if anything.
    /// Returns the window's counts for `$limit`.
    pub fn enter_pipeline(
        &mut self,
        time: Timestamp,
        about: &[u8],
        context: &mut Context<'_>,
    ) -> Result<Vec<u64>, Rejection> {
        self.check_open(time, u8::MAX, context)?;
        self.timeline.observe(time);
        self.lanes.iter_mut().for_each(|lane| lane.hear(time, &self.timeline));
        for lane in self.lanes.iter_mut().filter(|_| !about.is_empty()) {
            lane.keep_original(time, about, &self.timeline, context.budget);
        }
        let end = self.window_of(time);
        Ok(self.lanes[0].pulse.as_mut().and_then(|pulse| pulse.passed.remove(&end)).unwrap_or_default())
    }

    pub fn leave_pipeline(&mut self, time: Timestamp, passed: Vec<u64>) {
        if passed.iter().any(|&count| count > 0) {
            let end = self.window_of(time);
            self.lanes[0].pulse.get_or_insert_default().passed.insert(end, passed);
        }
    }

    /// Where the gateway's clock gives the time, results with no rows begin without a message.
    pub(super) fn begin_pulses(&mut self) {
        for lane in self.lanes.iter_mut().filter(|lane| lane.pulse.as_ref().is_some_and(|pulse| !pulse.has_begun())) {
            if let (false, Some(time)) = (self.timeline.has_own_time(), self.timeline.time()) {
                lane.hear(time, &self.timeline);
            }
        }
    }

    fn window_of(&mut self, time: Timestamp) -> Timestamp {
        let place = self.lanes[0].place(time, &self.timeline);
        self.lanes[0].calendar.window_end_after(place)
    }
}
