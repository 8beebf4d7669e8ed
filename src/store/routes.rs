//! Which destinations a result is for. Each result names a route, which outlasts the config that made it.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::place::PlaceId;
use crate::{
    config::Config,
    model::{form::Form, message::Kind},
};

/// It is stored as it is here.
#[derive(Default, Serialize, Deserialize)]
pub struct Routes {
    all: BTreeMap<u32, Route>,
    /// For each aggregate, those of its results, its progress and its announcements.
    present: BTreeMap<String, [u32; 3]>,
    /// The name of the broker that gets the results of an aggregate with no `to`.
    pub usual_broker: String,
    pub last_place: PlaceId,
}

#[derive(Serialize, Deserialize)]
struct Route {
    to: Vec<PlaceId>,
    /// Only where a destination looks into results.
    form: Option<Arc<Form>>,
    /// If it is no longer in use: no result from this one on has it.
    until: Option<u64>,
}

impl Routes {
    pub fn of(&self, aggregate: &str, kind: Kind) -> u32 {
        self.present.get(aggregate).map_or(0, |routes| routes[kind as usize])
    }

    /// A route that is not known is of an earlier format, or was lost to damage. Its results are for the first place.
    pub fn to(&self, route: u32) -> &[PlaceId] {
        self.all.get(&route).map_or(&[0], |route| &route.to)
    }

    pub fn form(&self, route: u32) -> Option<&Arc<Form>> {
        self.all.get(&route)?.form.as_ref()
    }

    /// `places` are those of the config's destinations. The outbox holds the results in `waiting`.
    pub fn follow(&mut self, config: &Config, places: &[PlaceId], waiting: std::ops::Range<u64>) {
        self.all.retain(|_, route| *route.until.get_or_insert(waiting.end) > waiting.start);
        self.present.clear();
        for aggregate in &config.plan.aggregates {
            let routes = Kind::ALL.map(|kind| {
                let takers = config.destinations.iter().zip(places).filter(|(it, _)| config.sends(aggregate, kind, it));
                let form = takers.clone().any(|(it, _)| !it.is_broker).then(|| Arc::new(aggregate.form()));
                self.add(Route { to: takers.map(|(_, place)| *place).collect(), form, until: None })
            });
            self.present.insert(aggregate.name.clone(), routes);
        }
    }

    /// Its number is a hash, so that results still find it after damage to the checkpoint.
    fn add(&mut self, route: Route) -> u32 {
        let hash = XxHash3_64::oneshot(&rmp_serde::to_vec(&route).expect("a Vec takes every write")) as u32;
        let fits =
            |id: &u32| *id != 0 && self.all.get(id).is_none_or(|it| (&it.to, &it.form) == (&route.to, &route.form));
        let id = (0..).map(|step| hash.wrapping_add(step)).find(fits).expect("there are far fewer routes than numbers");
        self.all.insert(id, route);
        id
    }
}
