//! Gives a result its topic, and hands it on.

use crate::{
    engine::{context::Context, group::Key},
    model::{json::Json, message::Finding, template::Template, time::Timestamp},
    plan::{Output, own},
};

/// `key` is that of its group, if it has just one.
pub fn publish(body: &Json<'_>, template: &Template, key: Option<&Key>, time: Timestamp, context: &mut Context<'_>) {
    let (plan, output) = (context.plan, &context.plan.output);
    let (group, field) = (key.map(Key::name), key.and_then(Key::field));
    let topic = topic(template, output, body, group);
    let result = Finding { group, field, time, body, topic: &topic, qos: output.qos, retain: output.retain };
    if output.may_return && plan.route.takes(&topic) {
        context.echoes.expect(&topic, result.render(&mut Vec::new()).payload, time);
    }
    context.sink.result(result);
}

/// `name` stands for `{name}` where it is known, since a pipeline's row does not hold it.
pub fn topic(template: &Template, output: &Output, result: &Json<'_>, name: Option<&str>) -> String {
    template.render(|path| match name {
        Some(name) if path.as_str() == own::NAME => Some(name.into()),
        _ => output.property(result, path)?.scalar_text(),
    })
}
