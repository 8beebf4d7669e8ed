//! Knows an aggregate's own result when it comes round again.

use crate::{engine::key::name_of, model::json::Json, plan::Aggregate};

/// Whether `message` has all the fields of this aggregate's results, and came on the very topic that such a result
/// would be published on. The test needs no memory of what was sent, so it holds across restarts.
pub fn is_own_result(plan: &Aggregate, received_on: &str, message: &Json<'_>) -> bool {
    let output = &plan.output;
    if !output.topic.could_give(received_on) {
        return false;
    }
    let own = if output.nest.is_some() { Some(message) } else { output.own_fields(message) };
    let has = |field: &str| own.is_some_and(|own| own.member(field).is_some());
    let has_all_fields = match (&output.nest, &plan.pipeline) {
        (Some(nest), _) => nest.levels[0].into.get(message).is_some(),
        (None, Some(_)) => true,
        (None, None) => has("name") && plan.calculation.fields.iter().all(|field| has(&field.name[0])),
    };
    let is_named_by_key = plan.pipeline.is_some() && plan.is_continuous();
    let name = own.and_then(|own| own.member("_id")).filter(|_| is_named_by_key).map(name_of);
    let comes_on = |topic| super::topic(topic, output, message, name.as_deref()) == received_on;
    has("timestamp") && has_all_fields && output.topics().any(comes_on)
}
