//! Where formats 1 to 4 kept each field's state. They did not store this, so it is the rule that they went by.

use crate::{
    plan::{Aggregate, Dialect, Field, Format, Operand, Order},
    snapshot::{Layout, Place},
};

/// Each part took the next position when a field first needed it.
pub fn of(plan: &Aggregate) -> Layout {
    let (mut accumulators, mut inputs, mut tracks, mut layout) =
        (Vec::new(), Vec::new(), Vec::new(), Layout::default());
    for field in &plan.calculation.fields {
        let value = position(&mut inputs, (Some(&field.operand), conversion(field, plan.calculation.dialect), None));
        let order = (field.order != Order::Arrival).then(|| position(&mut inputs, (None, "", Some(&field.order))));
        let kind = kind(field);
        let variant = ["end", "list"].contains(&kind).then_some(field.statistic.name);
        let accumulator = position(&mut accumulators, (kind, variant, value, order));
        let track = ["area", "rises"].contains(&kind).then(|| position(&mut tracks, accumulator));
        layout.fields.push(Place { accumulator, value, order, track, ..Place::default() });
    }
    layout.kinds = accumulators.into_iter().map(|(kind, ..)| kind.into()).collect();
    layout.kinds.extend((plan.reading.format == Format::Mergeable).then(|| "origins".into()));
    layout
}

fn position<T: PartialEq>(items: &mut Vec<T>, item: T) -> u32 {
    let position = items.iter().position(|other| *other == item).unwrap_or(items.len());
    items.extend((position == items.len()).then_some(item));
    position as u32
}

fn kind(field: &Field) -> &'static str {
    match (field.statistic.name, field.operand == Operand::Value) {
        ("min" | "max", true) => "range",
        ("min" | "max", false) => "extremes",
        ("count", _) | ("average" | "sum", true) => "total",
        ("average" | "sum", false) => "exact_total",
        ("first" | "last", _) => "end",
        ("push" | "top", _) => "list",
        ("add_to_set", _) => "set",
        ("stddev" | "variance", _) => "spread",
        ("percentile", _) => "ranks",
        ("circular_average", _) => "angles",
        ("time_weighted_average" | "integral", _) => "area",
        _ => "rises",
    }
}

fn conversion(field: &Field, dialect: Dialect) -> &'static str {
    match (kind(field), dialect) {
        _ if field.operand == Operand::Value => "as it came",
        ("total", _) => "presence",
        ("end", Dialect::Mongo) => "null if missing",
        ("end" | "list" | "set", _) | (_, Dialect::Mongo) => "as it came",
        ("extremes", _) => "number or text",
        _ => "number",
    }
}
