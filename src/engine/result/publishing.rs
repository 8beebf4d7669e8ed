//! Gives a result its topic, and hands it on.

use twox_hash::XxHash3_64;

use super::Shaper;
use crate::{
    engine::{
        context::{Context, Passed},
        group::Key,
    },
    model::{
        json::Json,
        message::{Finding, Kind},
        path,
        template::Template,
    },
    plan::{Output, own},
};

impl Shaper<'_> {
    /// `key` is that of its group, if it has just one.
    pub fn publish(&self, body: &Json<'_>, template: &Template, key: Option<&Key>, context: &mut Context<'_>) {
        let (plan, output, time) = (self.plan, &self.plan.output, self.span.end);
        if output.is_published() && context.outgoing.lets_pass(plan, body, (time, self.is_revising), context.budget) {
            let (group, field) = (key.map(Key::name), key.and_then(Key::field));
            let topic = topic(template, output, body, group);
            let shortened = (!output.omit.is_empty()).then(|| without_omitted(body, output));
            let result = Finding {
                aggregate: &plan.name,
                kind: if self.span.is_progress { Kind::Progress } else { Kind::Result },
                group,
                field,
                time,
                body: shortened.as_ref().unwrap_or(body),
                whole: shortened.as_ref().map(|_| body),
                topic: &topic,
                qos: output.qos,
                retain: output.retain,
            };
            if output.may_return && plan.route.takes(&topic) {
                context.echoes.expect(&topic, result.render(&mut Vec::new()).payload, time);
            }
            if let Some((form, sensors)) = context.outgoing.form.as_ref().zip(context.outgoing.sensors.as_mut()) {
                sensors.notice(plan, form, result, context.sink);
            }
            context.sink.result(result);
        }
        self.pass_on(Some(body), key, context);
    }

    /// To the aggregates that read this one's results.
    pub(super) fn pass_on(&self, body: Option<&Json<'_>>, key: Option<&Key>, context: &mut Context<'_>) {
        if context.downstream.is_empty() || self.span.is_open {
            return;
        }
        let is_marked = |body| self.plan.output.own_fields(body).is_some_and(|own| own.member(own::PARTIAL).is_some());
        let parts =
            [self.plan.name.as_bytes(), self.period.unwrap_or_default().as_bytes(), key.map_or(&[], Key::as_bytes)];
        let passed = Passed {
            body,
            time: self.span.end - self.span.lead,
            is_partial: self.span.partial || body.is_some_and(is_marked),
            is_revision: self.is_revising,
            origin: parts.into_iter().fold(0, XxHash3_64::oneshot_with_seed),
        };
        context.downstream.pass(passed, context.budget, context.sink);
    }
}

fn without_omitted<'r>(body: &'r Json<'_>, output: &'r Output) -> Json<'r> {
    let mut body = body.borrowed();
    for omitted in &output.omit {
        let is_own = output.target.is_some() && output.own_fields(&body).is_some_and(|own| omitted.get(own).is_some());
        path::remove(if is_own { output.own_fields_mut(&mut body) } else { &mut body }, omitted.as_str());
    }
    body
}

/// `name` stands for `{name}` where it is known, since a pipeline's row does not hold it.
pub fn topic(template: &Template, output: &Output, result: &Json<'_>, name: Option<&str>) -> String {
    template.render(|path| match name {
        Some(name) if path.as_str() == own::NAME => Some(name.into()),
        _ => output.property(result, path)?.plain_text(),
    })
}
