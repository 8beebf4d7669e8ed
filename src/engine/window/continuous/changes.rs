//! Publishes exactly the groups whose calculated fields are not what was last published.

use std::collections::HashSet;

use twox_hash::XxHash3_64;

use super::members::Members;
use crate::{
    engine::{
        context::Context,
        group::{GroupId, Groups, Key},
        query::fields_of_key,
        result::{Held, Row, Rows, Shaper, Span, group_row},
    },
    model::{json::Json, order::identity},
    plan::{Stage, own},
};

/// `touched` are the groups that records have entered or left. Those that have emptied are removed. A group that `is_new`
/// lacks records that were read before its value was.
pub fn publish(
    groups: &mut Groups<Members>,
    mut touched: Vec<GroupId>,
    span: Span,
    is_new: impl Fn(&Key) -> bool,
    context: &mut Context<'_>,
) {
    // Under `$limit`, one group's change can push any other in or out.
    if !touched.is_empty() && context.plan.output.stages.iter().any(|stage| matches!(stage, Stage::Limit(_))) {
        touched = groups.ids();
    }
    groups.sort(&mut touched);
    let mut shaper = Shaper::new(span, context);
    if context.plan.pipeline.is_some() {
        publish_rows(groups, &touched, &shaper, context);
    } else {
        for &id in &touched {
            let partial = groups[id].state.is_partial() || is_new(&groups[id].key);
            publish_group(groups, id, partial, &mut shaper, context);
        }
    }
    for id in touched {
        groups[id].state.changed = false;
        if groups[id].state.is_empty() {
            groups.remove(id, context.budget).last.clear(context.budget);
        }
    }
}

fn fingerprint(fields: &Json<'_>, truncated: bool, partial: bool) -> Option<u64> {
    Some(XxHash3_64::oneshot_with_seed(u64::from(truncated) + 2 * u64::from(partial), identity(fields).as_bytes()))
}

fn publish_group(
    groups: &mut Groups<Members>,
    id: GroupId,
    partial: bool,
    shaper: &mut Shaper<'_>,
    context: &mut Context<'_>,
) {
    let group = &mut groups[id];
    let cell = group.state.summary(context.calculator);
    let mut fields = Json::object();
    context.calculator.write(&cell, 0, &mut fields);
    // Formulas see a change that `decimals` hides.
    if !context.plan.output.has_formulas() {
        context.calculator.round(&mut fields);
    }
    let present = fingerprint(&fields, cell.is_truncated(), partial).filter(|_| !group.state.is_empty());
    if std::mem::replace(&mut group.state.published, present) != present {
        shaper.take(Row { partial, ..Row::new(&group.key, &cell, &group.state.last) }, context);
    }
}

fn publish_rows(groups: &mut Groups<Members>, touched: &[GroupId], shaper: &Shaper<'_>, context: &mut Context<'_>) {
    // A row left out for want of room would read as deleted, and rows are no larger than the members that they list.
    let mut rows = Rows::new(u64::MAX, u64::MAX);
    for &id in touched {
        let members = &mut groups[id].state;
        if !members.is_empty() {
            let cell = members.summary(context.calculator);
            let _ = rows.push(Held::new(
                &group_row(members.last.group_id(), context.calculator, &cell),
                Some(id),
                cell.is_truncated(),
            ));
        }
    }
    rows.run(&context.plan.output);
    rows.rejections.drain(..).for_each(|rejection| context.report(rejection.into()));
    let present: HashSet<GroupId> = rows.held.iter().filter_map(|row| row.group).collect();
    let gone = touched.iter().filter(|id| !present.contains(id)).map(|&id| (id, None));
    let mut changes: Vec<_> = rows.held.iter().filter_map(|row| Some((row.group?, Some(row)))).chain(gone).collect();
    if !context.plan.output.stages.iter().any(|stage| matches!(stage, Stage::Sort(_))) {
        changes.sort_by(|a, b| groups[a.0].key.order(&groups[b.0].key));
    }
    for (id, held) in changes {
        let group = &mut groups[id];
        let (row, truncated) = (held.map(Held::json), held.is_some_and(|held| held.truncated));
        let present = row.as_ref().and_then(|row| fingerprint(row, truncated, false));
        if std::mem::replace(&mut group.state.published, present) != present {
            let last = &group.state.last;
            let result = match row {
                Some(row) => shaper.conclude(shaper.stamped(row, truncated, Some(last)), context.unseen_in_results),
                None => {
                    let mut row = fields_of_key(last.group_id(), context.plan);
                    row.set(own::DELETED, Json::Bool(true));
                    Some(shaper.stamped(row, truncated, None))
                }
            };
            result.iter().for_each(|row| shaper.publish(row, &context.plan.output.topic, Some(&group.key), context));
        }
    }
}
