//! From a broker's traffic to a config for it.
//!
//! Known families of devices take their topics first, and the rest are folded into patterns. Every draft is then tried
//! on the real engine, and is proposed only if it gives results.

mod documents;
mod draft;
mod families;
mod fold;
mod properties;
mod survey;
#[cfg(test)]
mod tests;
mod trial;

use std::{cmp::Reverse, collections::BTreeSet};

pub use self::survey::{MAX_PAYLOAD_BYTES, Survey};
use self::{draft::Draft, survey::Topic};
use crate::model::{
    text::{counted, excerpt},
    topic::Filter,
};

const MAX_AGGREGATES: usize = 24;
const MAX_EXCLUSIONS: usize = 16;
const RESULTS: &str = "aggregates/#";

pub struct Proposal {
    /// `[[aggregate]]` tables.
    pub text: String,
    pub aggregates: u64,
}

pub fn propose(survey: &Survey<'_>) -> Proposal {
    let mut unclaimed: Vec<&Topic> = survey.topics.values().filter(|topic| !topic.messages.is_empty()).collect();
    let mut drafts = families::claim(&mut unclaimed);
    unclaimed.retain(|topic| !families::is_chatter(&topic.name));
    let mut others = fold::drafts(&unclaimed);
    others.sort_by_key(|draft| Reverse(draft.topics.len()));
    drafts.extend(others);
    let (mut proposal, mut names) = (Proposal { text: String::new(), aggregates: 0 }, BTreeSet::new());
    let mut drafts = drafts.into_iter();
    while names.len() < MAX_AGGREGATES
        && let Some(mut draft) = drafts.next()
    {
        let numbered = (2..).map(|number| format!("{}-{number}", draft.name));
        draft.name =
            [draft.name.clone()].into_iter().chain(numbered).find(|it| !names.contains(it)).unwrap_or_default();
        keep_others_out(&mut draft, survey);
        if let Some(trial) = draft.try_out().filter(|trial| trial.example.is_some() || draft.awaits_births()) {
            proposal.text += &draft.commented(&trial, survey.is_full);
            proposal.aggregates += 1;
            names.insert(draft.name);
        }
    }
    let left_out: usize = drafts.map(|draft| draft.topics.len()).sum();
    if left_out > 0 {
        proposal.text += &format!("\n# Left out, to keep this short: {}.\n", counted(left_out as u64, "topic"));
    }
    proposal.text += &unread_words(&unclaimed);
    proposal
}

/// Says so if there are topics that a setting could make readings of.
fn unread_words(topics: &[&Topic]) -> String {
    let is_presence = |text: &str| ["online", "offline"].iter().any(|word| word.eq_ignore_ascii_case(text));
    let words = topics.iter().filter(|topic| properties::holds_only_words(topic));
    let mut words = words.filter_map(|it| Some((&it.name, it.messages[0].text().filter(|text| !is_presence(text))?)));
    let Some((topic, text)) = words.next() else { return String::new() };
    format!(
        "\n# Left out, for holding no number: {}. value_map reads words, and decimal_comma reads 21,5.\n#   {}\n#   {}\n",
        counted(1 + words.count() as u64, "topic"),
        excerpt(topic),
        excerpt(text),
    )
}

/// Excludes results, and the topics that were heard, fit the draft's patterns, and are not its own.
fn keep_others_out(draft: &mut Draft<'_>, survey: &Survey<'_>) {
    let Some(route) = draft.route() else { return };
    let own: BTreeSet<&str> = draft.topics.iter().map(|topic| topic.name.as_str()).collect();
    let results = Filter::parse(RESULTS).expect("the filter is valid");
    let mut exclusions: Vec<Filter> = Vec::new();
    exclusions.extend(route.filters().any(|filter| filter.overlaps(&results)).then_some(results));
    let others = survey.topics.keys().filter(|topic| route.takes(topic) && !own.contains(topic.as_str()));
    for topic in others.filter(|topic| !topic.contains(['{', '}'])) {
        if exclusions.len() < MAX_EXCLUSIONS && !exclusions.iter().any(|filter| filter.matches(topic)) {
            // The widest filter that spares all of its own, if the topic belongs to something else altogether.
            let root = topic.split('/').next().unwrap_or_default();
            let is_foreign = |filter: &Filter| !own.iter().any(|own| filter.matches(own));
            let whole_root = Filter::parse(&format!("{root}/#")).ok().filter(is_foreign);
            exclusions.extend(whole_root.or(Filter::parse(topic).ok()));
        }
    }
    draft.exclude.extend(exclusions.iter().map(Filter::to_string));
}
