//! A message's way through the streaming stages of a pipeline, into its groups.

use super::{Flow, Intake};
use crate::{
    engine::{calculator::Subject, group::last, query, window::Collector},
    expr::Scope,
    model::{
        json::Json,
        outcome::{Outcome, Rejection},
    },
    plan::Pipeline,
};

impl Intake<'_> {
    pub(super) fn take_into_pipeline(&mut self, pipeline: &Pipeline, message: &Json<'_>) -> Result<Flow, Rejection> {
        let time = self.sample_time(message)?;
        let mut passed = match self.collector {
            Collector::Time(windows) => windows.enter_pipeline(time, &mut self.context)?,
            _ => Vec::new(),
        };
        passed.resize(pipeline.stages.len(), 0);
        let document = query::Document { json: message, sort_key: &[] };
        let flow = query::stream(&pipeline.stages, &mut passed, document, &mut |flow| match flow {
            query::Flow::Filtered(weight) => self.report(Outcome::Filtered, weight),
            query::Flow::Failed(rejection) => self.report(rejection.into(), message.breadth()),
            query::Flow::Passed(query::Document { json, sort_key }) => {
                self.expansion_bytes += json.weight();
                match pipeline.key.as_ref().map_or(Ok(None), |key| key.evaluate(&Scope::mongo(json))) {
                    Ok(id) => {
                        let id = id.unwrap_or_default();
                        self.scratch.key.set_group_id(&id);
                        last::describe_group_id(&id, &mut self.scratch.about);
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
}
