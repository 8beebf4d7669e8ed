//! What becomes of the places in the outbox when the config's destinations change.

use tracing::{info, warn};

use super::{Store, place::Place};
use crate::{
    config::{Config, Destination},
    model::text::{Quoted, counted},
};

impl Store {
    pub(super) fn reroute(&mut self, config: &Config) {
        // A checkpoint that was lost, or is of an earlier format, does not say how far any has come.
        let is_unknown = self.outbox.routes.usual_broker.is_empty();
        self.follow_usual_broker(config);
        let places: Vec<_> = config.destinations.iter().map(|it| self.place_of(it, config, is_unknown)).collect();
        let ids: Vec<_> = places.iter().map(|&place| self.outbox.places[place].id).collect();
        let end = self.outbox.next_sequence();
        for place in (0..self.outbox.places.len()).rev().filter(|place| !places.contains(place)) {
            let waiting = self.queue_at(place).waiting();
            let own = &mut self.outbox.places[place];
            own.until.get_or_insert(end);
            if waiting == 0 {
                self.outbox.places.remove(place);
            } else {
                let (name, waiting) = (Quoted(&own.name), counted(waiting, "result"));
                warn!(
                    "the destination {name} is gone, and keeps {waiting} until it is back or max_outbox needs the room"
                );
            }
        }
        self.outbox.trim();
        let first = self.outbox.first_sequence();
        self.outbox.routes.follow(config, &ids, first..end);
    }

    /// Where `[uplink]` has come or gone, what waits follows the results that have no `to`.
    fn follow_usual_broker(&mut self, config: &Config) {
        let Some(new) = config.destinations.iter().find(|it| it.is_broker && it.is_usual) else { return };
        let old = std::mem::replace(&mut self.outbox.routes.usual_broker, new.name.clone());
        let present = self.position(&new.name);
        if old == new.name || config.sends_to(&old) || present.is_some_and(|place| self.queue_at(place).waiting() > 0) {
            return;
        }
        present.into_iter().for_each(|place| drop(self.outbox.places.remove(place)));
        self.position(&old).into_iter().for_each(|place| self.outbox.places[place].name.clone_from(&new.name));
    }

    /// A new name at the address of one that is gone is the same destination.
    fn place_of(&mut self, destination: &Destination, config: &Config, from_first: bool) -> usize {
        let Destination { name, address, is_broker, .. } = destination;
        let is_gone = |place: &Place| config.destinations.iter().all(|other| other.name != place.name);
        let places = self.outbox.places.iter().enumerate();
        let left: Vec<_> = places.filter(|(_, it)| !is_broker && it.address == *address && is_gone(it)).collect();
        let place = match (self.position(name), &left[..]) {
            (Some(place), _) => place,
            (None, [(place, old)]) => {
                info!("the destination {} is now called {}", Quoted(&old.name), Quoted(name));
                *place
            }
            (None, _) => {
                self.add_place(if from_first { self.outbox.first_sequence() } else { self.outbox.next_sequence() })
            }
        };
        let own = &mut self.outbox.places[place];
        (own.name, own.address, own.until) = (name.clone(), address.clone(), None);
        place
    }

    fn add_place(&mut self, next: u64) -> usize {
        let (last, mut place) = (&mut self.outbox.routes.last_place, Place::default());
        while self.outbox.places.iter().any(|other| other.id == place.id) || place.id == 0 {
            *last = last.wrapping_add(1);
            place.id = *last;
        }
        place.start_at(next);
        self.outbox.places.push(place);
        self.outbox.places.len() - 1
    }

    pub(super) fn position(&self, name: &str) -> Option<usize> {
        self.outbox.places.iter().position(|place| place.name == name)
    }
}
