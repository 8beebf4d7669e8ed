//! `from`: aggregates that read the results of others.
//!
//! A result reaches its readers by a plain call while it is published, so nothing is ever in between, and nothing needs
//! storing. A source stands before its readers, and at any one end it closes first.

use super::{
    aggregate::{Aggregate, Outlets},
    budget::Budget,
    context::{Downstream, Passed},
    router::Takers,
    sink::Sink,
    window::{Collector, Source, TimeWindows},
};
use crate::{model::time::Timestamp, plan::Plan};

/// By position in the plan.
pub struct Chains(Vec<Links>);

#[derive(Clone, Default)]
struct Links {
    sources: Vec<usize>,
    readers: Vec<usize>,
    /// All that it is joined to by any links, and itself, in order. Empty if it has no links.
    members: Vec<usize>,
}

/// The readers of the aggregate at `index`.
struct Readers<'a> {
    chains: &'a Chains,
    index: usize,
    /// All that stand after it.
    later: &'a mut [Aggregate],
    /// The gateway's time, if they may not have been told it.
    time: Option<Timestamp>,
}

impl Downstream for Readers<'_> {
    fn is_empty(&self) -> bool {
        self.chains.0[self.index].readers.is_empty()
    }

    fn pass(&mut self, passed: Passed<'_>, budget: &mut Budget, sink: &mut dyn Sink) {
        for &index in &self.chains.0[self.index].readers {
            let from_reader = &mut self.later[index - self.index - 1..];
            self.chains.work(from_reader, (index, self.time), budget, sink, |reader, outlets| {
                self.time.into_iter().for_each(|time| reader.collector.run_to(time));
                reader.handle_result(passed, outlets);
            });
        }
    }
}

impl Chains {
    pub fn new(plan: &Plan) -> Self {
        let mut links = vec![Links::default(); plan.aggregates.len()];
        for (reader, aggregate) in plan.aggregates.iter().enumerate().filter(|(_, it)| it.is_reader()) {
            for source in (0..reader).filter(|&source| aggregate.route.from.contains(&plan.aggregates[source].name)) {
                links[source].readers.push(reader);
                links[reader].sources.push(source);
                let mut members = [&links[source].members[..], &links[reader].members, &[source, reader]].concat();
                members.sort_unstable();
                members.dedup();
                members.iter().for_each(|&member| links[member].members.clone_from(&members));
            }
        }
        Chains(links)
    }

    /// Runs `work` on the first of `aggregates`, which stands at `index` in the plan.
    pub fn work(
        &self,
        aggregates: &mut [Aggregate],
        (index, time): (usize, Option<Timestamp>),
        budget: &mut Budget,
        sink: &mut dyn Sink,
        work: impl FnOnce(&mut Aggregate, Outlets<'_>),
    ) {
        let Some((aggregate, later)) = aggregates.split_first_mut() else { return };
        work(aggregate, Outlets { downstream: &mut Readers { chains: self, index, later, time }, budget, sink });
    }

    pub fn members(&self, index: usize) -> &[usize] {
        &self.0[index].members
    }

    /// Adds all that `indexes` are joined to, and sorts them.
    pub fn complete(&self, indexes: &mut Takers) {
        for at in 0..indexes.len() {
            indexes.extend_from_slice(self.members(indexes[at]));
        }
        indexes.sort_unstable();
        indexes.dedup();
    }

    /// For a reader whose clock its sources lead: up to where they have given all their results, and up to where the
    /// foremost has closed. One that has had no sample yet holds nobody back.
    pub fn lead(&self, aggregates: &[Aggregate], index: usize) -> Option<(Timestamp, Timestamp)> {
        windows(&aggregates[index]).filter(|windows| windows.is_led())?;
        let each = self.sources(aggregates, index).filter_map(|(_, source)| source.given_until());
        each.reduce(|(given, closed), other| (given.min(other.0), closed.max(other.1)))
    }

    /// Whether a source has yet to publish something for the reader's window that ends at `end`, and is about to.
    pub fn holds_back(&self, aggregates: &[Aggregate], index: usize, end: Timestamp) -> bool {
        self.sources(aggregates, index).any(|(at, source)| {
            source.owes(end) && aggregates[at].collector.due_end().is_some() || self.holds_back(aggregates, at, end)
        })
    }

    /// The gateway's time at which its sources will lead a reader's clock to `time`. `None` if one has something to
    /// publish before that, since its own deadline comes first.
    pub fn when_led_to(&self, aggregates: &[Aggregate], index: usize, time: Timestamp) -> Option<Timestamp> {
        let end = time - windows(&aggregates[index])?.end_shift();
        let mut begun = self.sources(aggregates, index).filter(|(_, source)| source.given_until().is_some());
        begun.try_fold(None, |latest: Option<Timestamp>, (at, source)| {
            let needed = source.time_to_give(end)?;
            let when = if source.is_led() { self.when_led_to(aggregates, at, needed) } else { source.when_at(needed) };
            Some(latest.max(Some(when?)))
        })?
    }

    /// Those in time or episode mode.
    fn sources<'a>(&self, aggregates: &'a [Aggregate], index: usize) -> impl Iterator<Item = (usize, &'a dyn Source)> {
        self.0[index].sources.iter().filter_map(|&source| Some((source, aggregates[source].collector.source()?)))
    }
}

pub fn windows(aggregate: &Aggregate) -> Option<&TimeWindows> {
    if let Collector::Time(windows) = &aggregate.collector { Some(windows) } else { None }
}
