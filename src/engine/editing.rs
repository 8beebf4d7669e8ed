//! From one plan to the next. Aggregates are matched by name.

use super::{Engine, sink::Sink, window::Closing};
use crate::{
    model::text::Quoted,
    plan::{Aggregate, Edit, Plan},
};

impl Engine {
    /// Goes on under another plan, with all that still has a meaning. What has none is first published, as partial.
    /// Returns a sentence on each aggregate that has changed or gone.
    pub fn adopt(&mut self, plan: &Plan, sink: &mut dyn Sink) -> Vec<String> {
        let time = self.clock.time();
        self.run_all_to(time, sink);
        let plans: Vec<_> = self.plans().cloned().collect();
        let edit = |(old, aggregate): (_, &super::Aggregate)| {
            let new = plan.aggregates.iter().find(|new| new.name == aggregate.plan.name)?;
            Some(Edit::between(old, new, time + aggregate.collector.clock().lead))
        };
        let edits: Vec<_> = plans.iter().zip(&self.aggregates).map(edit).collect();
        let closing = |index: usize| edits[index].as_ref().map_or(Closing::CutShort, Closing::Before);
        for index in (0..plans.len()).filter(|&index| !plans[index].is_reader()) {
            self.close_early(index, closing(index), sink);
        }
        self.run_all_to(time, sink);
        // A reader first takes what its sources have cut short.
        for index in self.readers() {
            self.close_early(index, closing(index), sink);
            self.run_all_to(time, sink);
        }
        for (old, edit) in
            self.aggregates.iter_mut().zip(&edits).filter(|it| it.1.as_ref().is_none_or(|it| it.old != it.new))
        {
            old.outgoing.withdraw(&old.plan, edit.as_ref().map(|edit| edit.new), time, sink);
        }
        let mut next = Engine { clock: self.clock, ..Engine::new(plan, self.producer) };
        for aggregate in &mut next.aggregates {
            aggregate.collector.run_to(time);
            aggregate.take_births(&self.aggregates);
            let earlier = plans.iter().position(|old| old.name == aggregate.plan.name);
            if let Some((index, edit)) = earlier.and_then(|index| Some((index, edits[index].as_ref()?))) {
                aggregate.succeed(&mut self.aggregates[index], edit, time);
            }
            next.budget.charge(aggregate.weight());
        }
        super::Aggregate::share_rules(&mut next.aggregates);
        *self = next;
        // A smaller `sample_count` or a shorter `grace` may have made something due.
        self.run_all_to(time, sink);
        let sentence = |(old, edit): (&Aggregate, &Option<Edit<'_>>)| match edit {
            Some(edit) => {
                (edit.old != edit.new).then(|| format!("aggregate {} has changed: it {edit}", Quoted(&old.name)))
            }
            None => Some(format!("aggregate {} is gone: it publishes what it held as partial", Quoted(&old.name))),
        };
        plans.iter().zip(&edits).filter_map(sentence).collect()
    }
}
