//! `merge_state`: all that a roll-up needs to merge a result as if it had seen the samples.
//!
//! Gateways upgrade at different times, so the form is public and versioned: see `docs/reference/merge-state.md`.

use twox_hash::XxHash3_64;

use crate::{
    model::{
        json::Json,
        order::identity,
        outcome::{Reason, Rejection},
        time::{DAY, Timestamp},
    },
    plan::own,
};

const VERSION: i64 = 1;
/// A leap year in which the zone has changed.
const LONGEST_WINDOW: i64 = 368 * DAY;
const YEAR_9999: Timestamp = 253_370_764_800_000;

pub struct MergeState<'a> {
    /// Tells equal results of two producers apart.
    pub producer: Json<'a>,
    pub start: Timestamp,
    pub end: Timestamp,
    /// When a window was cut short, which tells it from a later one with the same bounds.
    pub cut_at: Option<Timestamp>,
    /// Where the producer has several periods: this one's, and all of them, shortest first.
    pub period: Option<&'a str>,
    pub periods: Vec<Json<'a>>,
    /// Whether the result's `field` is its group's.
    pub has_field: bool,
    /// `[path, value]` for each part of a composite source.
    pub sources: Vec<Json<'a>>,
    /// The keys of the kept properties.
    pub kept: Vec<Json<'a>>,
    pub partial: bool,
    pub truncated: bool,
    pub statistics: Json<'a>,
}

impl<'a> MergeState<'a> {
    /// What has its default is left out.
    pub fn into_json(self) -> Json<'a> {
        let whole = |number: i64| Some(Json::whole(number));
        let flag = |raised: bool| raised.then_some(Json::Bool(true));
        let list = |items: Vec<Json<'a>>| (!items.is_empty()).then_some(Json::Array(items));
        let entries = [
            ("version", whole(VERSION)),
            ("producer", Some(self.producer)),
            ("start", whole(self.start)),
            ("end", whole(self.end)),
            ("cut_at", self.cut_at.and_then(whole)),
            ("period", self.period.map(Json::text)),
            ("periods", list(self.periods)),
            ("field", flag(self.has_field)),
            ("sources", list(self.sources)),
            ("kept", list(self.kept)),
            ("partial", flag(self.partial)),
            ("truncated", flag(self.truncated)),
            ("statistics", Some(self.statistics)),
        ];
        Json::Object(entries.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect())
    }

    /// Keys that it does not know are passed over, so that a version can grow.
    pub fn read(result: &'a Json<'a>) -> Result<Self, Rejection> {
        let missing = || Reason::Unmergeable.because("it has no merge_state; set mergeable = true on its producer");
        let state = result.member(own::MERGE_STATE).ok_or_else(missing)?;
        match state.member("version").and_then(Json::as_i64) {
            Some(version) if version > VERSION => {
                Err(Reason::Unmergeable
                    .because(format!("its merge_state is of version {version}; upgrade this windrow")))
            }
            version => Self::read_current(state)
                .filter(|_| version == Some(VERSION))
                .ok_or_else(|| Reason::Unmergeable.because(format!("merge_state is not valid: {}", state.excerpt()))),
        }
    }

    fn read_current(state: &'a Json<'a>) -> Option<Self> {
        let time = |json: &Json<'_>| json.as_i64().filter(|time| (0..YEAR_9999).contains(time));
        let flag = |key| {
            state.member(key).map_or(Some(false), |flag| if let Json::Bool(flag) = flag { Some(*flag) } else { None })
        };
        let list = |key, is_valid: fn(&Json<'_>) -> bool| {
            state
                .member(key)
                .map_or(Some(&[][..]), Json::items)
                .filter(|items| items.iter().all(is_valid))
                .map(<[_]>::to_vec)
        };
        let is_source = |pair: &Json<'_>| matches!(pair.items(), Some([Json::Text(_), value]) if *value == Json::Null || value.scalar_text().is_some());
        let read = MergeState {
            producer: state.member("producer").filter(|producer| producer.as_str().is_some())?.clone(),
            start: time(state.member("start")?)?,
            end: time(state.member("end")?)?,
            cut_at: state.member("cut_at").map_or(Some(None), |cut_at| time(cut_at).map(Some))?,
            period: state.member("period").map_or(Some(None), |period| period.as_str().map(Some))?,
            periods: list("periods", |period| period.as_str().is_some())?,
            has_field: flag("field")?,
            sources: list("sources", is_source).filter(|sources| sources.len() <= 256)?,
            kept: list("kept", |key| key.as_str().is_some())?,
            partial: flag("partial")?,
            truncated: flag("truncated")?,
            statistics: state.member("statistics").filter(|parts| parts.entries().is_some())?.clone(),
        };
        (1..=LONGEST_WINDOW).contains(&(read.end - read.start)).then_some(read)
    }

    /// Whether windows of this `period` are to take it, so that they get each of the producer's samples once.
    pub fn is_meant_for(&self, period: Option<&str>) -> bool {
        let names = || self.periods.iter().filter_map(Json::as_str);
        names().find(|name| Some(*name) == period).or(names().next()) == self.period
    }

    pub fn producer_id(&self) -> u64 {
        XxHash3_64::oneshot(self.producer.as_str().unwrap_or_default().as_bytes())
    }

    /// The same for each repeat of a result, and different for any other result of its group.
    pub fn id(&self) -> u64 {
        XxHash3_64::oneshot(
            format!("{} {} {} {:?} {}", self.producer, self.start, self.end, self.cut_at, identity(&self.statistics))
                .as_bytes(),
        )
    }
}
