//! Finds the aggregates that take a topic, at a cost that does not grow with the number of those that do not.

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::{
    model::topic::{Filter, Level},
    plan::Plan,
};

/// Positions in the plan, in order.
pub type Takers = SmallVec<[usize; 4]>;

pub struct Router {
    root: Node,
    /// Of the aggregates that have any.
    excluded: HashMap<usize, Vec<Filter>>,
    subscribers: Takers,
    /// With its takers. Each message is asked about twice: for the journal, and for the work.
    latest: (Option<String>, Takers),
}

/// What all filters with the same first levels go on to. Short things are held in place, to spare cache misses.
#[derive(Default)]
struct Node {
    exact: HashMap<SmallVec<[u8; 16]>, Node>,
    any: Option<Box<Node>>,
    /// The aggregates whose filter ends here, and those whose filter goes on with `#`.
    ending: SmallVec<[usize; 2]>,
    taking_rest: SmallVec<[usize; 2]>,
}

impl Router {
    pub fn new(plan: &Plan) -> Self {
        let mut root = Node::default();
        for (index, aggregate) in plan.aggregates.iter().enumerate() {
            aggregate.route.filters().for_each(|filter| root.insert(&filter.0, index));
        }
        let subscribers = (0..plan.aggregates.len()).filter(|&index| !plan.aggregates[index].is_reader()).collect();
        let excluded = plan.aggregates.iter().map(|aggregate| aggregate.route.exclude.clone()).enumerate();
        let excluded = excluded.filter(|(_, filters)| !filters.is_empty()).collect();
        Router { root, subscribers, excluded, latest: Default::default() }
    }

    /// Without a topic, every aggregate that has no `from` takes the message.
    pub fn takers(&mut self, topic: Option<&str>) -> &[usize] {
        let (Some(topic), (latest, takers)) = (topic, &mut self.latest) else { return &self.subscribers };
        if latest.as_deref() == Some(topic) {
            return takers;
        }
        topic.clone_into(latest.get_or_insert_default());
        takers.clear();
        // A wildcard in the first level never matches a topic that starts with `$`.
        self.root.gather(Some(topic.as_bytes()), !topic.starts_with('$'), takers);
        if takers.len() > 1 {
            takers.sort_unstable();
            takers.dedup();
        }
        if !self.excluded.is_empty() {
            takers.retain(|index| !self.excluded.get(index).into_iter().flatten().any(|filter| filter.matches(topic)));
        }
        takers
    }
}

impl Node {
    fn insert(&mut self, levels: &[Level], aggregate: usize) {
        match levels.split_first() {
            None => self.ending.push(aggregate),
            Some((Level::Rest, _)) => self.taking_rest.push(aggregate),
            Some((Level::One, rest)) => self.any.get_or_insert_default().insert(rest, aggregate),
            Some((Level::Exact(text), rest)) => {
                self.exact.entry(text.as_bytes().into()).or_default().insert(rest, aggregate)
            }
        }
    }

    /// `levels` is what is left of the topic.
    fn gather(&self, levels: Option<&[u8]>, with_wildcards: bool, takers: &mut Takers) {
        if with_wildcards {
            self.taking_rest.iter().for_each(|&index| takers.push(index));
        }
        let Some(levels) = levels else { return takers.extend_from_slice(&self.ending) };
        if self.exact.is_empty() && self.any.is_none() {
            return;
        }
        let mut parts = levels.splitn(2, |&byte| byte == b'/');
        let (level, rest) = (parts.next().unwrap_or_default(), parts.next());
        if let Some(exact) = self.exact.get(level) {
            exact.gather(rest, true, takers);
        }
        if let Some(any) = self.any.as_ref().filter(|_| with_wildcards) {
            any.gather(rest, true, takers);
        }
    }
}
