//! What a message gives for the settings that start and end episodes.

use twox_hash::XxHash3_64;

use crate::{
    engine::{calculator::Subject, window::Cue},
    expr::{Condition, Conventions},
    model::{json::Json, order::identity, path::Path},
    plan::Episodes,
};

pub struct Steering {
    /// `start_when` and `end_when`.
    conditions: [Option<Condition>; 2],
    label: Option<Path>,
}

impl Steering {
    pub fn new(rules: &Episodes) -> Self {
        let conditions = [&rules.start_when, &rules.end_when].map(|it| it.as_ref().map(Condition::new));
        Steering { conditions, label: rules.end_on_change.clone() }
    }

    pub fn is_concerned_by(&self, message: &Json<'_>) -> bool {
        let paths = self.conditions.iter().flatten().flat_map(|condition| &condition.paths);
        paths.chain(&self.label).any(|path| path.get(message).is_some())
    }

    pub fn cue(&self, Subject { message, time, .. }: Subject<'_>, conventions: &Conventions) -> Cue {
        let outcome = |condition: &Option<Condition>| condition.as_ref()?.outcome(message, conventions, time);
        let label = self.label.as_ref().and_then(|path| path.get(message)).map(hash);
        Cue { starts: outcome(&self.conditions[0]), ends: outcome(&self.conditions[1]), label }
    }
}

/// As with a group's name, 7 and "7" are the same.
fn hash(label: &Json<'_>) -> u64 {
    match label {
        Json::Null => 0,
        _ => XxHash3_64::oneshot(label.plain_text().unwrap_or_else(|| identity(label).into()).as_bytes()).max(1),
    }
}
