//! Replaces filters on the broker by others that overlap them, without losing or doubling a message.
//!
//! MQTT cannot do that in one step. Unsubscribing first loses the messages of that instant, so the new filters come
//! first, and a broker may then send a copy for each filter. On MQTT 5, subscription identifiers tell the copies apart:
//!
//! 1. One packet subscribes to old and new with the same tag. A message comes once for each filter that matches, in a
//!    row, and the first counts.
//! 2. The old filters get the tag `LEAVING`, under which nothing counts.
//! 3. The new filters get the tag `STAYING`, so that a broker that sends one copy for both gives it two tags.
//! 4. The old filters go, and the new ones lose their tag.
//!
//! The tags travel with the messages, so this holds behind any backlog. Without tags, most brokers send one copy. Where
//! the traffic suggests two, the windows are marked.

use std::collections::VecDeque;

use twox_hash::XxHash3_64;

use crate::{
    model::{
        message::{Message, Payload, fingerprint},
        time::{Millis, SECOND},
        topic::Filter,
    },
    mqtt::Connection,
};

const LEAVING: u32 = 1;
const STAYING: u32 = 2;
const FIRST_SHARED_TAG: u32 = 3;
const SHARED_TAGS: u64 = 1 << 20;
const REMEMBERED_TAGS: usize = 16;
/// How long to wait for a message that would show that twins were a device's own repeats.
const PATIENCE: Millis = SECOND;

#[derive(Default)]
pub struct Handover {
    /// The filters of the latest tags of step 1.
    shared: VecDeque<(u32, Vec<Filter>)>,
    /// The hash of the last message of step 1, and how many copies of it are still to come.
    expected: Option<(u64, usize)>,
    /// The old filters that the broker has yet to drop, or for whose sake `watch` is kept.
    leaving: Vec<String>,
    watch: Option<Watch>,
    /// Filters whose messages may have been doubled.
    doubts: Vec<String>,
}

/// What comes while old and new filters overlap on a broker with no tags.
#[derive(Default)]
struct Watch {
    /// The filters, old and new, that the broker has now.
    held: Vec<Filter>,
    unpaired: Option<u64>,
    last_pair: Option<u64>,
    /// Once the overlap is over.
    verdict_at: Option<Millis>,
}

/// Without `$share/GROUP/`.
fn plain(text: &str) -> &str {
    text.strip_prefix("$share/").and_then(|rest| rest.split_once('/')).map_or(text, |(_, filter)| filter)
}

fn parse<'t>(texts: impl IntoIterator<Item = &'t String>) -> Vec<Filter> {
    texts.into_iter().filter_map(|text| Filter::parse(plain(text)).ok()).collect()
}

/// Those of `texts` that overlap any of `others`.
fn overlapping(texts: &[String], others: &[String]) -> Vec<String> {
    let others = parse(others);
    let overlaps = |text: &&String| parse([*text]).iter().any(|own| others.iter().any(|other| own.overlaps(other)));
    texts.iter().filter(overlaps).cloned().collect()
}

fn hash(message: &Message<'_>) -> u64 {
    let payload = if let Payload::Bytes(bytes) = message.payload { bytes } else { &[] };
    fingerprint(message.topic.unwrap_or_default(), payload)
}

fn matching(filters: &[Filter], message: &Message<'_>) -> usize {
    filters.iter().filter(|filter| filter.matches(message.topic.unwrap_or_default())).count()
}

impl Handover {
    /// Asks for all that comes before the plain subscriptions to `wanted`. Returns the filters to drop after those.
    pub fn begin(&mut self, connection: &mut Connection, stale: &[String], wanted: &[String]) -> Vec<String> {
        let (old, new) = (overlapping(stale, wanted), overlapping(wanted, stale));
        let all = [&old[..], &new].concat();
        stale.iter().filter(|filter| !old.contains(filter)).for_each(|filter| connection.unsubscribe(filter));
        self.leaving.clone_from(&old);
        if old.is_empty() {
            return old;
        }
        if all.iter().any(|filter| plain(filter) != filter) {
            // The other copy may go to another worker.
            self.doubt();
            return old;
        }
        if !connection.has_tags() {
            self.watch = Some(Watch { held: parse(&old), ..Watch::default() });
            return old;
        }
        let tag = FIRST_SHARED_TAG + (XxHash3_64::oneshot(all.join("\0").as_bytes()) % SHARED_TAGS) as u32;
        self.shared.push_front((tag, parse(&all)));
        self.shared.truncate(REMEMBERED_TAGS);
        for (filters, tag) in [(&all, tag), (&old, LEAVING), (&new, STAYING)] {
            connection.tag(filters, tag);
        }
        old.iter().for_each(|filter| connection.unsubscribe(filter));
        Vec::new()
    }

    /// Whether `message` is a further copy of one that counts.
    pub fn is_copy(&mut self, message: &Message<'_>, tag: Option<u32>) -> bool {
        if self.watch.is_some() && !message.retained {
            self.observe(message);
        }
        let expected = self.expected.take();
        let Some(tag @ FIRST_SHARED_TAG..) = tag else { return tag == Some(LEAVING) };
        let hash = hash(message);
        let to_come = expected.filter(|&(other, to_come)| other == hash && to_come > 0).map(|(_, to_come)| to_come);
        // A tag that is not known is from before a restart, and almost surely stands for two filters.
        let copies = || self.shared.iter().find(|(own, _)| *own == tag).map_or(2, |(_, all)| matching(all, message));
        self.expected = Some((hash, to_come.unwrap_or_else(copies).saturating_sub(1)));
        to_come.is_some()
    }

    pub fn subscribed(&mut self, filter: &String) {
        if let Some(watch) = &mut self.watch {
            watch.held.extend(parse([filter]));
        }
    }

    /// `is_last` says that the broker has dropped all old filters now.
    pub fn unsubscribed(&mut self, filter: &String, is_last: bool, monotonic: Millis) {
        let Some(watch) = &mut self.watch else { return };
        watch.held.retain(|held| !parse([filter]).contains(held));
        match (is_last, watch.unpaired, watch.last_pair) {
            (false, ..) => {}
            (true, None, Some(_)) => watch.verdict_at = Some(monotonic + PATIENCE),
            (true, ..) => self.watch = None,
        }
    }

    /// The copies of the present handover cannot be told apart.
    pub fn doubt(&mut self) {
        self.doubts.extend(self.leaving.iter().map(|filter| plain(filter).to_owned()));
    }

    /// When [`Handover::take_doubts`] may have more.
    pub fn deadline(&self) -> Option<Millis> {
        self.watch.as_ref()?.verdict_at
    }

    pub fn take_doubts(&mut self, monotonic: Millis) -> Vec<String> {
        if self.watch.take_if(|watch| watch.verdict_at.is_some_and(|at| at <= monotonic)).is_some() {
            self.doubt();
        }
        std::mem::take(&mut self.doubts)
    }

    /// One message that comes alone in the overlap shows that the broker sends one copy.
    fn observe(&mut self, message: &Message<'_>) {
        let Some(watch) = &mut self.watch else { return };
        let hash = Some(hash(message));
        match watch.unpaired {
            _ if watch.verdict_at.is_some() && watch.last_pair == hash => self.watch = None,
            _ if watch.verdict_at.is_some() => watch.verdict_at = Some(0),
            _ if matching(&watch.held, message) < 2 => {}
            None => watch.unpaired = hash,
            unpaired if unpaired == hash => watch.last_pair = watch.unpaired.take(),
            Some(_) => self.watch = None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(payload: &str) -> Message<'_> {
        Message::live(Some("a/b"), Payload::Bytes(payload.as_bytes()))
    }

    /// The doubts after `payloads` have come while both filters were held, on a broker with no tags.
    fn doubts_after(payloads: &[&str]) -> Vec<String> {
        let (old, new) = (String::from("a/+"), String::from("a/#"));
        let watch = Some(Watch { held: parse([&old]), ..Watch::default() });
        let mut handover = Handover { leaving: vec![old.clone()], watch, ..Handover::default() };
        handover.subscribed(&new);
        assert!(!payloads.iter().any(|payload| handover.is_copy(&message(payload), None)));
        handover.unsubscribed(&old, true, 0);
        handover.take_doubts(PATIENCE)
    }

    #[test]
    fn without_tags_only_traffic_that_comes_all_in_pairs_is_doubted() {
        assert_eq!(doubts_after(&["1", "1", "2", "2"]), ["a/+"]);
        for payloads in [&[][..], &["1", "2"], &["1", "1", "2"], &["1", "1", "2", "3"]] {
            assert!(doubts_after(payloads).is_empty(), "{payloads:?}");
        }
    }

    #[test]
    fn with_tags_each_message_counts_once_even_if_it_repeats_the_one_before() {
        let filters = parse(&["a/+".into(), "a/#".into()]);
        let mut handover = Handover { shared: [(7, filters)].into(), ..Handover::default() };
        let tags = [None, Some(7), Some(7), Some(7), Some(7), Some(LEAVING), Some(STAYING), None];
        let copies = tags.map(|tag| handover.is_copy(&message("1"), tag));
        assert_eq!(copies, [false, false, true, false, true, true, false, false]);
    }
}
