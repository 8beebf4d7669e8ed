//! A message's way through the streaming stages of a pipeline, into its groups.

use super::{Flow, Intake};
use crate::{
    engine::{calculator::Subject, group::last, query, window::Collector},
    expr::{Expression, Scope},
    model::{
        json::Json,
        outcome::{Outcome, Reason, Rejection},
    },
    plan::{Keep, Pipeline},
};

impl Intake<'_> {
    pub(super) fn take_into_pipeline(&mut self, pipeline: &Pipeline, message: &Json<'_>) -> Result<Flow, Rejection> {
        let (time, keep) = (self.sample_time(message)?, &self.context.plan.output.keep);
        // A window keeps one message for all its rows, and continuous mode one for each.
        let (mut passed, keep) = match self.collector {
            Collector::Time(windows) => {
                last::describe(None, keep, message, None, &mut self.scratch.about);
                (windows.enter_pipeline(time, &self.scratch.about, &mut self.context)?, &Keep::Nothing)
            }
            _ => (Vec::new(), keep),
        };
        passed.resize(pipeline.stages.len(), 0);
        let document = query::Document { json: message, sort_key: &[] };
        let flow = query::stream(&pipeline.stages, &mut passed, document, &mut |flow| match flow {
            query::Flow::Filtered(weight) => self.report(Outcome::Filtered, weight),
            query::Flow::Failed(rejection) => self.report(rejection.into(), message.breadth()),
            query::Flow::Passed(query::Document { json, sort_key }) => {
                self.expansion_bytes += json.weight();
                let id = pipeline.key.as_ref().map_or(Ok(None), |key| key.evaluate(&Scope::mongo(json)));
                match self.check_key_of(pipeline, json).and(id).map(Option::unwrap_or_default) {
                    Ok(id) => {
                        self.scratch.key.set_group_id(&id);
                        last::describe(Some(Json::Array(vec![id])), keep, message, None, &mut self.scratch.about);
                        self.add(Subject { time, sort_key, ..Subject::message(json) })
                    }
                    Err(rejection) => self.report(rejection.into(), 0),
                }
            }
        });
        if let Collector::Time(windows) = self.collector {
            windows.leave_pipeline(time, passed);
        }
        Ok(flow)
    }

    fn check_key_of(&self, pipeline: &Pipeline, document: &Json<'_>) -> Result<(), Rejection> {
        let mut outcome = Ok(());
        pipeline.key.iter().filter(|_| self.has_rounded).for_each(|key| {
            key.walk(&mut |part| {
                if let (Expression::Field(_), Ok(())) = (part, &outcome)
                    && let Ok(Some(read)) = part.evaluate(&Scope::mongo(document))
                {
                    outcome = self.check_exact(&read);
                }
            })
        });
        outcome
    }

    /// Rejects a key that may have become equal to another.
    pub(super) fn check_exact(&self, key: &Json<'_>) -> Result<(), Rejection> {
        if self.has_rounded && key.has_any(&|part| part.is_beyond_64_bits()) {
            return Err(
                Reason::QueryFailed.because("a pipeline cannot tell ids of over 64 bits apart; send them as text")
            );
        }
        Ok(())
    }
}
