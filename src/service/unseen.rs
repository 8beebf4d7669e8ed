//! Logs the paths that no message has had, each once.

use std::collections::BTreeSet;

use tracing::warn;

use crate::{
    engine::Engine,
    model::{
        text::Quoted,
        time::{MINUTE, Millis},
    },
};

#[derive(Default)]
pub struct UnseenLog {
    /// No timer waits for this, since only a message can change what there is to say.
    review_at: Option<Millis>,
    told: BTreeSet<(String, String)>,
}

impl UnseenLog {
    /// A path gets a minute to turn up.
    pub fn review(&mut self, monotonic: Millis, engine: &Engine) {
        if *self.review_at.get_or_insert(monotonic + MINUTE) <= monotonic {
            self.review_at = Some(monotonic + MINUTE);
            self.tell(engine);
        }
    }

    pub fn tell(&mut self, engine: &Engine) {
        for (plan, overview) in engine.plans().zip(engine.overviews()) {
            for unseen in overview.unseen.iter().filter(|it| self.told.insert((plan.name.clone(), it.path.clone()))) {
                warn!("aggregate {}: {unseen}", Quoted(&plan.name));
            }
        }
    }
}
