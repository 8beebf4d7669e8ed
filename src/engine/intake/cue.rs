//! What a message gives for the settings that start and end episodes.

use twox_hash::XxHash3_64;

use crate::{
    engine::{calculator::Subject, window::Cue},
    expr::{Conventions, Expression, Scope},
    model::{json::Json, order::identity, path::Path},
    plan::Episodes,
};

pub struct Steering {
    /// `start_when` and `end_when`, each with the paths that it reads.
    conditions: [Option<(Expression, Vec<Path>)>; 2],
    label: Option<Path>,
}

impl Steering {
    pub fn new(rules: &Episodes) -> Self {
        let conditions = [&rules.start_when, &rules.end_when].map(|it| it.as_ref().map(|it| (it.clone(), it.paths())));
        Steering { conditions, label: rules.end_on_change.clone() }
    }

    pub fn is_concerned_by(&self, message: &Json<'_>) -> bool {
        let paths = self.conditions.iter().flatten().flat_map(|(_, paths)| paths);
        paths.chain(&self.label).any(|path| path.get(message).is_some())
    }

    pub fn cue(&self, Subject { message, time, .. }: Subject<'_>, conventions: &Conventions) -> Cue {
        let outcome = |condition: &Option<(Expression, Vec<Path>)>| {
            let (test, paths) = condition.as_ref()?;
            let is_concerned = paths.is_empty() || paths.iter().any(|path| path.get(message).is_some());
            is_concerned.then(|| test.holds(&Scope::new(message, conventions, time)))
        };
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
