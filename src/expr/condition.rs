//! A test that is only made of a message which has something to say about it.

use super::{Conventions, Expression, Scope};
use crate::model::{json::Json, path::Path, time::Timestamp};

#[derive(PartialEq)]
pub struct Condition {
    test: Expression,
    /// Those that it reads.
    pub paths: Vec<Path>,
}

impl Condition {
    pub fn new(test: &Expression) -> Self {
        Condition { test: test.clone(), paths: test.paths() }
    }

    /// `None` if the message has none of its paths.
    #[inline]
    pub fn outcome(&self, message: &Json<'_>, conventions: &Conventions, time: Timestamp) -> Option<bool> {
        let is_concerned = self.paths.is_empty() || self.paths.iter().any(|path| path.get(message).is_some());
        if is_concerned { Some(self.test.holds(&Scope::new(message, conventions, time))) } else { None }
    }
}
