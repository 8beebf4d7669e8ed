//! The properties that a message gains: by `pivot`, then `carry`, then `derive`.

use super::{Intake, carried::Arrival, decode::Document, reading::source};
use crate::{
    expr::{Expression, Scope},
    model::{json::Json, outcome::Rejection, path::Path},
};

impl<'a> Intake<'a> {
    pub(super) fn enriched<'m>(&mut self, message: Document<'m>) -> Result<Json<'m>, Rejection>
    where
        'a: 'm,
    {
        let plan = self.context.plan;
        let (reading, mut json) = (&plan.reading, message.json.with_room(plan.reading.gains()));
        if let Some(path) = &reading.pivot
            && let Some(name) = source::present(path, message.json).and_then(Json::plain_text)
            && let Some(value) = message.json.member("value")
            // A device must not move its message to another group or time by the name of a sensor.
            && !(reading.names_source_or_time(&name) || name == path.as_str())
        {
            json.set(name, value.clone());
        }
        self.notes.unseen.observe(&json);
        if self.carried.is_some()
            && let Ok(time) = self.sample_time(&json)
            && source::read_key(&reading.sources, &json, &mut self.scratch.key).is_ok()
            && let Some(carried) = self.carried
        {
            let (key, gateway_time, is_old_news) = (self.scratch.key.as_bytes(), self.gateway_time, self.is_old_news);
            carried.exchange(&mut json, Arrival { key, time, gateway_time, is_old_news }, plan, self.context.budget)?;
        }
        for (path, formula) in &reading.derive {
            let scope = self.scope(&json);
            if message.is_void && reads_null(formula, &json) {
                path.put(&mut json, Json::Null);
            } else if !formula.is_numeric() {
                let value = formula.value(&scope);
                path.put(&mut json, value);
            } else if let Some(number) = formula.result(&scope) {
                path.put_number(&mut json, number);
            } else {
                path.put(&mut json, Json::Null);
            }
        }
        Ok(json)
    }

    pub(super) fn holds(&self, condition: &Expression, message: &Json<'_>) -> bool {
        condition.holds(&self.scope(message))
    }

    /// `now()` is the gateway's time as long as the message has none that can be read.
    #[inline(always)]
    fn scope<'s, 'm>(&'s self, message: &'s Json<'m>) -> Scope<'s, 'm> {
        let own_time = if self.notes.asks_the_time { self.sample_time(message).ok() } else { None };
        Scope::new(message, &self.context.calculator.conventions, own_time.unwrap_or(self.gateway_time))
    }
}

pub fn reads_null(formula: &Expression, message: &Json<'_>) -> bool {
    formula.paths().iter().any(|path: &Path| path.get(message) == Some(&Json::Null))
}
