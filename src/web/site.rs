//! All that the page's routes work with.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Instant,
};

use serde_json::Value;
use tokio::{sync::Semaphore, task::spawn_blocking};

use super::{answers::Refusal, guard::Guard, traffic::Traffic};
use crate::{
    config::{Config, HISTORY, Web},
    history::Reader,
    monitor::Asker,
    plan::Aggregate,
};

pub struct Site {
    pub guard: Guard,
    pub state_dir: PathBuf,
    /// Those whose results go to history.
    pub plans: Vec<Aggregate>,
    pub aggregates_text: String,
    pub asker: Asker,
    pub traffic: Arc<Mutex<Traffic>>,
    /// The latest overview, which all open pages share.
    pub overview: tokio::sync::Mutex<Option<(Instant, Value)>>,
    /// However many pages are open, each kind of work takes one core at most.
    reading: Arc<Semaphore>,
    pub downloading: Arc<Semaphore>,
    pub trying: Arc<Semaphore>,
}

impl Site {
    pub fn new(settings: &Web, config: &Config, asker: Asker, traffic: Arc<Mutex<Traffic>>) -> Self {
        let is_kept = |plan: &&Aggregate| config.destinations.iter().any(|it| it.name == HISTORY && it.takes(plan));
        let [reading, downloading, trying] = [(); 3].map(|()| Arc::new(Semaphore::new(1)));
        Site {
            guard: Guard::new(settings),
            state_dir: config.storage.state_dir.clone(),
            plans: config.plan.aggregates.iter().filter(is_kept).cloned().collect(),
            aggregates_text: config.aggregates_text.clone(),
            asker,
            traffic,
            overview: None.into(),
            reading,
            downloading,
            trying,
        }
    }

    pub fn plan(&self, name: &str) -> Option<&Aggregate> {
        self.plans.iter().find(|plan| plan.name == name)
    }

    /// Runs `work` on another thread, when its turn has come.
    pub async fn read(self: Arc<Self>, work: Box<Work>) -> Result<Value, Refusal> {
        let turn = self.reading.clone().acquire_owned().await;
        let work = move || {
            let _turn = turn;
            work(&self, &Reader::open(&self.state_dir)?)
        };
        spawn_blocking(work).await.expect("a panic aborts")
    }
}

pub type Work = dyn FnOnce(&Site, &Reader) -> Result<Value, Refusal> + Send;
