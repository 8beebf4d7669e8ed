//! Knows an aggregate's result by its looks, where its bytes are not known.

use super::publishing::topic;
use crate::{
    engine::group::name_of,
    model::{json::Json, time::Timestamp, time_text},
    plan::{Aggregate, own},
};

/// The timestamp of `message`, if it has all the fields of this aggregate's results, and came on the very topic that
/// such a result would be published on.
pub fn looks_like_result(plan: &Aggregate, received_on: &str, message: &Json<'_>) -> Option<Timestamp> {
    let output = &plan.output;
    output.topic.could_give(received_on).then_some(())?;
    let fields = if output.nest.is_some() { message } else { output.own_fields(message)? };
    let is_omitted = |key: &str| output.omit.iter().any(|path| path.as_str().rsplit('.').next() == Some(key));
    let has = |key: &str| fields.member(key).is_some() || is_omitted(key);
    let has_all_fields = match (&output.nest, &plan.pipeline) {
        (Some(nest), _) => nest.levels[0].into.get(message).is_some(),
        (None, Some(_)) => true,
        (None, None) => has(own::NAME) && plan.calculation.keys().into_iter().all(has),
    };
    let is_named_by_key = plan.pipeline.is_some() && plan.is_continuous();
    let name = fields.member(own::GROUP_ID).filter(|_| is_named_by_key).map(name_of);
    let comes_on = |template| topic(template, output, message, name.as_deref()) == received_on;
    let timestamp = fields.member(own::TIMESTAMP).filter(|_| has_all_fields && output.topics().any(comes_on))?;
    time_text::parse(timestamp)?.resolve(&output.zone, 0)
}
