//! From a closed window to results.

mod fields;
mod formulas;
mod looks;
mod merge_state;
mod nest;
mod publishing;
mod rows;
mod span;

pub use self::{
    looks::looks_like_result,
    merge_state::MergeState,
    rows::{Held, Rows, group_row},
    span::{Ending, Row, Span},
};
use super::{calculator::Calculator, context::Context, group::Last};
use crate::{
    model::{json::Json, period::Period, schedule::Schedule},
    plan::{Aggregate, own},
};

/// Publishes results that close together: at once, or at [`Shaper::finish`] if they are to be arranged first.
pub struct Shaper<'a> {
    plan: &'a Aggregate,
    calculator: &'a Calculator,
    period: Option<&'static str>,
    shift: Option<String>,
    start: Option<String>,
    timestamp: String,
    span: Span,
    producer: u64,
    rows: Rows,
    /// The row in hand has been published before.
    is_revising: bool,
    /// The last message of a pipeline's window.
    pub original: Option<Last>,
}

impl<'a> Shaper<'a> {
    pub fn new(span: Span, context: &Context<'a>) -> Self {
        let Context { plan, calculator, .. } = *context;
        Shaper {
            plan,
            calculator,
            period: None,
            shift: None,
            start: plan.output.include_start.then(|| plan.output.zone.format(span.start)),
            timestamp: plan.output.zone.format(span.end),
            span,
            producer: context.producer,
            rows: Rows::new(plan.max_groups, context.budget.limit()),
            is_revising: false,
            original: None,
        }
    }

    pub fn of_schedule(span: Span, schedule: &Schedule, context: &Context<'a>) -> Self {
        let period = schedule.period.as_ref();
        let shift = period.and_then(|period| period.shift_at(span.end - 1, &schedule.zone)).map(String::from);
        Shaper { period: period.map(Period::name), shift, ..Shaper::new(span, context) }
    }

    pub fn take(&mut self, row: Row<'_>, context: &mut Context<'_>) {
        let (output, truncated) = (&self.plan.output, row.cell.is_truncated());
        self.is_revising = row.revision > 0;
        self.span.partial |= self.plan.pipeline.is_some() && row.cell.is_partial();
        let _ = match self.plan.pipeline.as_ref().map(|pipeline| pipeline.key.is_some()) {
            None => {
                let has_field = row.key.field().is_some();
                let Some(result) = self.conclude(self.result(row), context.unseen_in_results) else {
                    return self.pass_on(None, Some(row.key), context);
                };
                if output.stages.is_empty() && output.nest.is_none() {
                    return self.publish(&result, output.topic_for(has_field), Some(row.key), context);
                }
                let mut held = Held::new(&result, None, false);
                (held.has_field, held.is_lineless) = (has_field, row.key.is_lineless());
                drop(result);
                self.rows.push(held)
            }
            Some(true) => {
                self.rows.push(Held::new(&group_row(row.last.group_id(), self.calculator, row.cell), None, truncated))
            }
            Some(false) => {
                self.rows.truncated |= truncated;
                let documents = self.calculator.documents(row.cell);
                documents
                    .into_iter()
                    .try_for_each(|text| self.rows.push(Held::new(&Json::parse_own(text), None, false)))
            }
        };
    }

    /// With `even_if_none`, no rows give one result with nothing but the time.
    pub fn finish(mut self, even_if_none: bool, context: &mut Context<'_>) {
        let output = &self.plan.output;
        self.rows.run(output);
        self.rows.rejections.drain(..).for_each(|rejection| context.report(rejection.into()));
        if self.plan.pipeline.is_some() {
            let held = std::mem::take(&mut self.rows.held);
            let is_empty = held.is_empty();
            self.rows.held = held.iter().filter_map(|held| self.concluded_row(held, context)).collect();
            if is_empty && even_if_none {
                let result =
                    self.conclude(self.stamped(Json::object(), self.rows.truncated, None), context.unseen_in_results);
                return result.iter().for_each(|result| self.publish(result, &output.topic, None, context));
            }
        }
        let complete = |held| self.completed(held);
        match &output.nest {
            Some(nest) => nest::arrange(
                nest,
                output,
                &self.rows.held,
                complete,
                |message| self.stamp_nest(message),
                |message| self.publish(message, &output.topic, None, context),
            ),
            None => self
                .rows
                .held
                .iter()
                .for_each(|held| self.publish(&complete(held), output.topic_for(held.has_field), None, context)),
        }
    }

    fn concluded_row(&self, held: &Held, context: &mut Context<'_>) -> Option<Held> {
        let result = self.stamped(held.json(), held.truncated || self.rows.truncated, self.original.as_ref());
        Some(Held::new(&self.conclude(result, context.unseen_in_results)?, None, false))
    }

    /// A pipeline's row as a result.
    pub fn stamped<'r>(&'r self, mut row: Json<'r>, mut truncated: bool, original: Option<&'r Last>) -> Json<'r> {
        if let Some(original) = original.filter(|_| self.plan.owns(own::ORIGINAL)) {
            row.set(own::ORIGINAL, original.kept());
            truncated |= original.is_truncated();
        }
        row.spell_dates(&self.plan.output.zone);
        // A document that has passed through may have brought a property that would read as a mark.
        self.plan
            .own_fields()
            .filter(|field| field.role == own::Role::Mark)
            .for_each(|mark| drop(row.remove(mark.key)));
        self.label(&mut row);
        self.stamp(&mut row, false, truncated);
        let Some(target) = &self.plan.output.target else { return row };
        let mut result = Json::object();
        *target.slot(&mut result) = row;
        result
    }

    fn completed<'r>(&'r self, held: &'r Held) -> Json<'r> {
        let mut row = held.json();
        if self.plan.pipeline.is_none() && (held.truncated || self.rows.truncated) {
            self.plan.output.own_fields_mut(&mut row).set(own::TRUNCATED, Json::Bool(true));
        }
        row
    }
}
