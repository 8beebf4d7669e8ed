//! `derive_result`, `publish_when` and `decimals`: the last steps of a result.

use super::Shaper;
use crate::{
    engine::{calculator::round, unseen::Unseen},
    expr::Scope,
    model::{json::Json, path::follow},
    statistics::Gives,
};

impl Shaper<'_> {
    /// `None` if it is not to be published.
    pub fn conclude<'r>(&'r self, mut result: Json<'r>, unseen: &mut Unseen) -> Option<Json<'r>> {
        let output = &self.plan.output;
        unseen.observe(&result);
        output.target.iter().filter_map(|_| output.own_fields(&result)).for_each(|own| unseen.observe(own));
        for (path, formula) in &output.derive {
            let value = formula.value(&self.scope(&result));
            path.put(output.own_fields_mut(&mut result), value);
        }
        if output.publish_when.as_ref().is_some_and(|condition| !condition.holds(&self.scope(&result))) {
            return None;
        }
        if self.plan.pipeline.is_none() {
            let fields = output.own_fields_mut(&mut result);
            self.calculator.round(fields);
            for ((path, _), decimals) in
                output.derive.iter().filter_map(|it| Some((it, self.plan.calculation.decimals?)))
            {
                if let Some(trail) = path.trail(fields) {
                    round(follow(fields, &trail), decimals, Gives::Value);
                }
            }
        }
        Some(result)
    }

    fn scope<'s, 'r>(&'s self, result: &'s Json<'r>) -> Scope<'s, 'r> {
        let inner = self.plan.output.target.as_ref().and_then(|_| self.plan.output.own_fields(result));
        Scope { inner, elapsed: self.span.elapsed(), ..Scope::new(result, &self.calculator.conventions, self.span.end) }
    }
}
