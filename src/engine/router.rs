//! Finds the aggregates that take a topic, at a cost that does not grow with the number of those that do not.

use smallvec::SmallVec;

use crate::{
    model::topic::{Filter, Level},
    plan::Plan,
};

/// Positions in the plan, in order.
pub type Takers = SmallVec<[usize; 8]>;

pub struct Router {
    root: Node,
    /// For each aggregate.
    excluded: Vec<Vec<Filter>>,
    subscribers: Takers,
}

/// What all filters with the same first levels go on to.
#[derive(Default)]
struct Node {
    /// In order of their text.
    exact: Vec<(String, Node)>,
    any: Option<Box<Node>>,
    /// The aggregates whose filter ends here, and those whose filter goes on with `#`.
    ending: Vec<usize>,
    taking_rest: Vec<usize>,
}

impl Router {
    pub fn new(plan: &Plan) -> Self {
        let mut root = Node::default();
        for (index, aggregate) in plan.aggregates.iter().enumerate() {
            aggregate.route.filters().for_each(|filter| root.insert(&filter.0, index));
        }
        let subscribers = (0..plan.aggregates.len()).filter(|&index| !plan.aggregates[index].is_reader()).collect();
        Router {
            root,
            subscribers,
            excluded: plan.aggregates.iter().map(|aggregate| aggregate.route.exclude.clone()).collect(),
        }
    }

    /// Without a topic, every aggregate that has no `from` takes the message.
    pub fn takers(&self, topic: Option<&str>) -> Takers {
        let Some(topic) = topic else { return self.subscribers.clone() };
        let mut takers = Takers::new();
        // A wildcard in the first level never matches a topic that starts with `$`.
        self.root.gather(Some(topic.as_bytes()), !topic.starts_with('$'), &mut takers);
        if takers.len() > 1 {
            takers.sort_unstable();
            takers.dedup();
        }
        takers.retain(|index| !self.excluded[*index].iter().any(|filter| filter.matches(topic)));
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
                let at = self.position(text.as_bytes()).unwrap_or_else(|at| {
                    self.exact.insert(at, (text.clone(), Node::default()));
                    at
                });
                self.exact[at].1.insert(rest, aggregate);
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
        if let Ok(at) = self.position(level) {
            self.exact[at].1.gather(rest, true, takers);
        }
        if let Some(any) = self.any.as_ref().filter(|_| with_wildcards) {
            any.gather(rest, true, takers);
        }
    }

    fn position(&self, level: &[u8]) -> Result<usize, usize> {
        self.exact.binary_search_by(|(text, _)| text.as_bytes().cmp(level))
    }
}
