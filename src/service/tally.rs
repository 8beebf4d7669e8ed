//! Counts what became of each message, and tells the user when an aggregate is getting nowhere.

use std::collections::BTreeMap;

use tracing::{info, warn};

use super::{notices::Notices, throttle::Throttle};
use crate::{
    config::Config,
    engine::Overview,
    model::{
        message::{Message, Payload, Qos},
        outcome::{Ignored, Misreading, Outcome, Reason, Rejection},
        text::{Quoted, opening, quoted_list},
        time::{MINUTE, Millis, Now, Timestamp, Zone},
        topic::Filter,
    },
    monitor::{self, Example, Messages, Rejections},
    plan::Aggregate,
    store::Fate,
};

/// So many rejections with nothing accepted are no accident.
const REJECTIONS_FOR_ADVICE: u64 = 10;
const MAX_QOS_0_TOPICS: usize = 5;
const QOS_0_ADVICE: &str = "at QoS 0, so what is sent while Windrow is away is lost; have the devices publish at QoS 1, or \
    set queue_qos0_messages true in mosquitto";

#[derive(Default)]
pub struct Tally {
    pub messages: Messages,
    pub notices: Notices,
    aggregates: Vec<Counts>,
    /// When to look for aggregates that have had nothing: a minute after listening began.
    review_at: Option<Millis>,
    doubts: Throttle,
}

#[derive(Default)]
struct Counts {
    name: String,
    subscribe: Vec<String>,
    accepted: u64,
    filtered: u64,
    ignored: BTreeMap<Ignored, u64>,
    forgotten: u64,
    set_aside: BTreeMap<Misreading, u64>,
    rejected: BTreeMap<Reason, Rejected>,
    forgetting: Throttle,
    qos_0_topics: Vec<String>,
    /// Rejections since the last accepted sample, and when they began.
    streak: u64,
    streak_since: Millis,
    advised: bool,
}

#[derive(Default)]
struct Rejected {
    count: u64,
    log: Throttle,
    /// Its time is spelt only when someone asks.
    latest: Example,
    latest_at: Timestamp,
}

impl Tally {
    pub fn new(config: &Config) -> Self {
        let mut tally = Tally::default();
        tally.follow(config);
        tally
    }

    /// An aggregate keeps its counts for as long as it keeps its name.
    pub fn follow(&mut self, config: &Config) {
        let mut earlier = std::mem::take(&mut self.aggregates);
        let counts = |aggregate: &Aggregate| {
            let counts = earlier.extract_if(.., |counts| counts.name == aggregate.name).next().unwrap_or_default();
            let subscribe = aggregate.route.filters().map(Filter::to_string).collect();
            Counts { name: aggregate.name.clone(), subscribe, ..counts }
        };
        self.aggregates = config.plan.aggregates.iter().map(counts).collect();
        self.notices.topic.clone_from(&config.monitoring.reject_topic);
    }

    /// `fate` is `None` for a message on one of the service's own topics.
    pub fn count_message(&mut self, fate: Option<Fate>, topic: &str, now: Now) {
        let messages = &mut self.messages;
        messages.received += 1;
        match fate {
            Some(Fate::Routed) => messages.routed += 1,
            Some(Fate::Doubtful) => {
                (messages.routed, messages.doubtful) = (messages.routed + 1, messages.doubtful + 1);
                if let Some(more) = self.doubts.pass(now.monotonic) {
                    warn!(
                        "a message on {} may have been counted before, so its results say partial{more}",
                        Quoted(topic)
                    );
                }
            }
            Some(Fate::Repeated) => messages.repeated += 1,
            Some(Fate::Unrouted) => {
                messages.unrouted += 1;
                topic.clone_into(messages.latest_unrouted_topic.get_or_insert_default());
            }
            None => messages.own += 1,
        }
    }

    /// There is no `message` where time alone brought the outcome.
    pub fn count(&mut self, aggregate: usize, outcome: Outcome, message: Option<&Message<'_>>, now: Now) {
        let counts = &mut self.aggregates[aggregate];
        match outcome {
            Outcome::Accepted => {
                counts.accepted += 1;
                (counts.streak, counts.advised) = (0, false);
                if let Some(&Message { topic: Some(topic), qos: Qos::AtMostOnce, retained: false, .. }) = message {
                    counts.note_qos_0(topic);
                }
            }
            Outcome::Filtered => counts.filtered += 1,
            Outcome::Ignored(reason) => *counts.ignored.entry(reason).or_default() += 1,
            Outcome::SetAside(why) => *counts.set_aside.entry(why).or_default() += 1,
            Outcome::Forgotten(samples) => {
                counts.forgotten += samples;
                if let Some(more) = counts.forgetting.pass(now.monotonic) {
                    let name = Quoted(&counts.name);
                    warn!(
                        "aggregate {name}: forget_after ended a batch at {samples} samples, which is published as partial{more}"
                    );
                }
            }
            Outcome::Rejected(rejection) => {
                let reason = rejection.reason;
                counts.reject(rejection, message, now);
                self.notices.offer(&counts.name, reason, &counts.rejected[&reason].latest, now);
            }
        }
    }

    pub fn listening(&mut self, monotonic: Millis) {
        self.review_at = Some(monotonic + MINUTE);
    }

    pub fn not_listening(&mut self) {
        self.review_at = None;
    }

    pub fn review_at(&self) -> Option<Millis> {
        self.review_at
    }

    pub fn review(&mut self, monotonic: Millis) {
        if self.review_at.take_if(|at| *at <= monotonic).is_none() {
            return;
        }
        for counts in self.aggregates.iter_mut().filter(|counts| counts.is_idle()) {
            match counts.rejected.iter().max_by_key(|(_, rejected)| rejected.count) {
                Some((&reason, _)) => counts.advise(reason),
                None => warn!("aggregate {}: {}", Quoted(&counts.name), counts.why_idle("in a minute")),
            }
        }
    }

    /// What to change about an aggregate. One that has had nothing is at fault only if the service `is_listening`.
    pub fn advice(&self, aggregate: usize, is_listening: bool) -> Vec<String> {
        let counts = &self.aggregates[aggregate];
        let rejected = counts.rejected.iter().map(|(reason, Rejected { count, latest, .. })| {
            format!("{count} rejected ({}: {}); {}", reason.label(), latest.detail, reason.advice())
        });
        let is_idle = is_listening && counts.is_idle() && counts.rejected.is_empty();
        let (topics, more) = (quoted_list(&counts.qos_0_topics), counts.qos_0_topics.len() == MAX_QOS_0_TOPICS);
        let at_qos_0 =
            format!("messages on {topics}{} arrive {QOS_0_ADVICE}", if more { " and perhaps more" } else { "" });
        let others = [is_idle.then(|| counts.why_idle("yet")), (!counts.qos_0_topics.is_empty()).then_some(at_qos_0)];
        rejected.chain(others.into_iter().flatten()).collect()
    }

    pub fn report(&self, aggregate: usize, overview: &Overview) -> monitor::Aggregate {
        let counts = &self.aggregates[aggregate];
        let rejections = counts.rejected.iter().map(|(reason, rejected)| Rejections {
            reason: reason.label().into(),
            count: rejected.count,
            advice: reason.advice().into(),
            latest: Example { time: Zone::UTC.format(rejected.latest_at), ..rejected.latest.clone() },
        });
        monitor::Aggregate {
            name: counts.name.clone(),
            subscribe: counts.subscribe.clone(),
            received: overview.received,
            accepted: counts.accepted,
            filtered: counts.filtered,
            ignored: counts.ignored.values().sum(),
            rejected: counts.rejected.values().map(|rejected| rejected.count).sum(),
            forgotten: counts.forgotten,
            ignored_by_reason: counts.ignored.iter().map(|(reason, count)| (reason.label().into(), *count)).collect(),
            set_aside: counts.set_aside.iter().map(|(why, count)| (why.label().into(), *count)).collect(),
            rejections: rejections.collect(),
            groups: overview.groups,
            qos_0_topics: counts.qos_0_topics.clone(),
            contributors: overview
                .contributors
                .map(|all| monitor::Contributors { previous: all.previous, so_far: all.so_far }),
            open_episodes: overview.open.as_ref().map(|open| {
                let each = |(start, name): &(_, String)| monitor::OpenEpisode {
                    name: name.clone(),
                    start: Zone::UTC.format(*start),
                };
                monitor::OpenEpisodes { count: open.count, oldest: open.oldest.iter().map(each).collect() }
            }),
            next_close: overview.next_close.map(|time| Zone::UTC.format(time)),
        }
    }

    pub fn log_totals(&self) {
        for Counts { name, accepted, filtered, ignored, forgotten, rejected, .. } in &self.aggregates {
            let (name, ignored) = (Quoted(name), ignored.values().sum::<u64>());
            let rejected: String =
                rejected.iter().map(|(reason, all)| format!(", {} rejected ({})", all.count, reason.label())).collect();
            info!(
                "aggregate {name}: {accepted} accepted, {filtered} filtered, {ignored} ignored, {forgotten} forgotten{rejected}"
            );
        }
    }
}

impl Counts {
    fn note_qos_0(&mut self, topic: &str) {
        if self.qos_0_topics.len() < MAX_QOS_0_TOPICS && !self.qos_0_topics.iter().any(|known| known == topic) {
            warn!("aggregate {}: messages on {} arrive {QOS_0_ADVICE}", Quoted(&self.name), Quoted(topic));
            self.qos_0_topics.push(topic.into());
        }
    }

    fn reject(&mut self, rejection: Rejection, message: Option<&Message<'_>>, now: Now) {
        let (reason, topic) = (rejection.reason, message.and_then(|message| message.topic).unwrap_or_default());
        let rejected = self.rejected.entry(reason).or_default();
        rejected.count += 1;
        if let Some(more) = rejected.log.pass(now.monotonic) {
            let what = if topic.is_empty() { "a row".into() } else { format!("a message on {}", Quoted(topic)) };
            warn!("aggregate {} rejected {what}: {rejection}{more}", Quoted(&self.name));
        }
        let payload = if let Some(Message { payload: Payload::Bytes(bytes), .. }) = message { *bytes } else { &[] };
        let (topic, excerpt) = (opening(topic.as_bytes()).into(), opening(payload).into());
        rejected.latest = Example { time: String::new(), topic, detail: rejection.detail, excerpt };
        rejected.latest_at = now.wall;
        if self.streak == 0 {
            self.streak_since = now.monotonic;
        }
        self.streak += 1;
        let has_lasted = self.accepted == 0 || now.monotonic - self.streak_since >= MINUTE;
        if self.streak >= REJECTIONS_FOR_ADVICE && has_lasted {
            self.advise(reason);
        }
    }

    fn advise(&mut self, reason: Reason) {
        if !std::mem::replace(&mut self.advised, true) {
            let name = Quoted(&self.name);
            warn!("aggregate {name}: every message is being rejected ({}); {}", reason.label(), reason.advice());
        }
    }

    /// A reader has no subscription, and may have to wait a month for its first result.
    fn is_idle(&self) -> bool {
        self.accepted == 0 && (!self.subscribe.is_empty() || self.filtered > 0 || !self.rejected.is_empty())
    }

    /// For an aggregate that has neither accepted nor rejected anything.
    fn why_idle(&self, since: &str) -> String {
        if self.filtered > 0 {
            return "every message is being filtered out; check match".into();
        }
        format!(
            "nothing has arrived on {} {since}{}; check subscribe and exclude, and url in [mqtt]. `windrow discover` \
             shows what the broker carries",
            quoted_list(&self.subscribe),
            if self.ignored.is_empty() { "" } else { " that could be a sample" },
        )
    }
}
