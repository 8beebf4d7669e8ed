//! The table of an aggregate's groups: finds them by key, limits their number, and forgets the silent ones.

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    hash::BuildHasher,
    io,
    ops::{Index, IndexMut},
};

use hashbrown::{DefaultHashBuilder, HashTable};
use slab::Slab;

use super::{key::Key, tracks::Tracks};
use crate::{
    engine::{budget::Budget, calculator::Carry},
    model::{
        outcome::{Reason, Rejection},
        text::Quoted,
        time::{Millis, Timestamp},
    },
    plan::Edit,
    snapshot::{self, Loader, Saver},
};

/// A group's entry, its place in the indexes, and the allocator's share.
const GROUP_WEIGHT: u64 = 240;
/// The table is searched for silent groups at most so many times in each `forget_after`.
const LISTINGS: Millis = 16;
const CHEAPER_THAN_THE_INDEX: usize = 4;

/// Stays the same for as long as the group is known, and may then be given to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GroupId(u32);

impl GroupId {
    /// The id that the group at this place in the stored order gets when it is loaded.
    pub fn nth(place: usize) -> Self {
        GroupId(place as u32)
    }

    /// For a list beside the table. Ids are small, since those of removed groups are used again.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub struct Group<T> {
    pub key: Key,
    pub last_seen: Timestamp,
    pub tracks: Tracks,
    /// What its kind of window holds for it.
    pub state: T,
}

impl<T> Group<T> {
    /// Goes on after an edit at `time`, unless its value is no longer read.
    pub fn follow(&mut self, edit: &Edit<'_>, carry: &Carry<'_>, time: Timestamp) -> bool {
        let Some(key) = edit.place_of(self.key.field()).map(|field| self.key.with_field(field)) else { return false };
        self.key = key;
        self.tracks.carry(carry, time);
        true
    }

    pub fn with_state<S>(self, state: impl FnOnce(T) -> S) -> Group<S> {
        Group { key: self.key, last_seen: self.last_seen, tracks: self.tracks, state: state(self.state) }
    }
}

pub struct Groups<T> {
    entries: Slab<Group<T>>,
    index: HashTable<GroupId>,
    hasher: DefaultHashBuilder,
    /// An entry for each group that may be forgotten by `listed_until`, at or before that time. Samples do not touch it,
    /// and a removal leaves it behind.
    reviews: BinaryHeap<Reverse<(Timestamp, GroupId)>>,
    listed_until: Timestamp,
    /// No other group may be forgotten before this.
    next_listing: Option<Timestamp>,
    limits: Limits,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub max_groups: u64,
    /// `None` leaves it to the caller to remove groups.
    pub forget_after: Option<Millis>,
    /// What a group needs in order to count a sample. It is charged for as long as the group is known, so that
    /// newcomers cannot take it.
    pub reserved_bytes: u64,
}

impl<T: Default> Groups<T> {
    pub fn new(limits: Limits) -> Self {
        Groups {
            entries: Slab::new(),
            index: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
            reviews: BinaryHeap::new(),
            listed_until: Timestamp::MIN,
            next_listing: None,
            limits,
        }
    }

    pub fn find(&self, key: &[u8]) -> Option<GroupId> {
        if self.entries.capacity() <= CHEAPER_THAN_THE_INDEX {
            return self.iter().find(|(_, group)| group.key.as_bytes() == key).map(|(id, _)| id);
        }
        self.index.find(self.hasher.hash_one(key), |&id| self[id].key.as_bytes() == key).copied()
    }

    /// Adds a group, if there is room for it and for the `first_bytes` that its first sample will take.
    pub fn admit(
        &mut self,
        key: &[u8],
        time: Timestamp,
        first_bytes: u64,
        budget: &mut Budget,
    ) -> Result<GroupId, Rejection> {
        let key = Key::new(key);
        if self.entries.len() as u64 >= self.limits.max_groups {
            let (name, limit) = (Quoted(key.name()), self.limits.max_groups);
            return Err(Reason::TooManyGroups.because(format!("{name} is new, and max_groups is {limit}")));
        }
        budget.admit_newcomer(self.weight(&key) + first_bytes)?;
        budget.charge(self.weight(&key));
        Ok(self.insert(Group { key, last_seen: time, tracks: Tracks::default(), state: T::default() }))
    }

    /// The weight of all groups, given that of what each state has gathered.
    pub fn total_weight(&self, gathered: impl Fn(&T) -> u64) -> u64 {
        self.iter().map(|(_, group)| self.weight(&group.key) + group.tracks.gathered() + gathered(&group.state)).sum()
    }

    /// `save_state` stores what follows each group.
    pub fn save(
        &self,
        saver: &mut dyn Saver,
        mut save_state: impl FnMut(GroupId, &T, &mut dyn Saver) -> io::Result<()>,
    ) -> io::Result<()> {
        saver.put(&(self.entries.len() as u64))?;
        self.iter().try_for_each(|(id, Group { key, last_seen, tracks, state })| {
            let (key, (tracks, last_sample)) = (key.as_bytes().to_vec().into(), tracks.store());
            saver.put_compact(&snapshot::Group { key, last_seen: *last_seen, tracks, last_sample })?;
            save_state(id, state, saver)
        })
    }

    /// Into an empty table.
    pub fn load(
        &mut self,
        loader: &mut dyn Loader,
        carry: &Carry<'_>,
        mut load_state: impl FnMut(GroupId, &mut dyn Loader) -> io::Result<T>,
    ) -> io::Result<()> {
        for _ in 0..loader.take::<u64>()? {
            let snapshot::Group { key, last_seen, tracks, last_sample } = loader.take()?;
            let mut tracks = Tracks::restore(tracks, last_sample, last_seen)?;
            tracks.carry(carry, last_seen);
            let state = load_state(GroupId::nth(self.len()), loader)?;
            self.insert(Group { key: Key::new(&key), last_seen, tracks, state });
        }
        Ok(())
    }

    /// Takes the place of `old` under another plan, with the same ids. `change` may give a group another key, and
    /// returns whether it stays. The budget is not told.
    pub fn take_over(&mut self, old: &mut Groups<T>, mut change: impl FnMut(GroupId, &mut Group<T>) -> bool) {
        self.entries = std::mem::take(&mut old.entries);
        self.entries.retain(|index, group| change(GroupId(index as u32), group));
        self.ids().into_iter().for_each(|id| self.enter(id));
        self.shift_silence(0);
    }

    /// Whatever the limits. The budget is not told.
    pub fn insert(&mut self, group: Group<T>) -> GroupId {
        let id = GroupId(self.entries.insert(group).try_into().expect("max_groups fits in 32 bits"));
        self.enter(id);
        self.note_review(id);
        if self.reviews.len() > 2 * self.entries.len() + 16 {
            self.shift_silence(0);
        }
        id
    }

    /// Finds a group that has been silent for `forget_after` at `time`, unless `needed_until` gives a later time for
    /// it. The caller must remove it.
    pub fn next_silent(
        &mut self,
        time: Timestamp,
        needed_until: impl Fn(GroupId) -> Option<Timestamp>,
    ) -> Option<GroupId> {
        if self.next_listing.is_some_and(|listing| listing <= time) {
            self.list_until(time.saturating_add(self.limits.forget_after? / LISTINGS));
            // A search is paid for by the samples of the groups that it passes over.
            if 2 * self.reviews.len() > self.entries.len() {
                self.list_until(Timestamp::MAX);
            }
        }
        while let Some(&Reverse((review, id))) = self.reviews.peek()
            && review <= time
        {
            self.reviews.pop();
            let Some(group) = self.get(id) else { continue };
            let expiry = group.last_seen + self.limits.forget_after?;
            if expiry > time {
                self.note_review(id);
                continue;
            }
            let Some(later) = needed_until(id) else { return Some(id) };
            self.reviews.push(Reverse((later.max(time + 1), id)));
        }
        None
    }

    /// The clock that tracks go by has stepped.
    pub fn shift_time(&mut self, step: Millis) {
        self.entries.iter_mut().for_each(|(_, group)| group.tracks.shift_time(step));
        self.shift_silence(step);
    }

    pub fn seal_all(&mut self) {
        self.entries.iter_mut().for_each(|(_, group)| group.tracks.seal());
    }

    /// A step is no silence.
    pub fn shift_silence(&mut self, step: Millis) {
        self.entries.iter_mut().for_each(|(_, group)| group.last_seen += step);
        self.list_until(Timestamp::MIN);
    }

    /// No group is forgotten before this.
    pub fn next_review(&self) -> Option<Timestamp> {
        self.reviews.peek().map(|Reverse((review, _))| *review).into_iter().chain(self.next_listing).min()
    }

    pub fn get(&self, id: GroupId) -> Option<&Group<T>> {
        self.entries.get(id.index())
    }

    /// In no particular order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (GroupId, &Group<T>)> {
        self.entries.iter().map(|(index, group)| (GroupId(index as u32), group))
    }

    pub fn keys(&self) -> Box<dyn ExactSizeIterator<Item = &Key> + '_> {
        Box::new(self.iter().map(|(_, group)| &group.key))
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn drain(&mut self) -> impl Iterator<Item = (GroupId, Group<T>)> + use<T> {
        std::mem::replace(self, Groups::new(self.limits))
            .entries
            .into_iter()
            .map(|(index, group)| (GroupId::nth(index), group))
    }

    pub fn ids(&self) -> Vec<GroupId> {
        self.iter().map(|(id, _)| id).collect()
    }

    pub fn sort(&self, ids: &mut [GroupId]) {
        ids.sort_unstable_by(|&a, &b| self[a].key.order(&self[b].key));
    }

    /// The caller releases what its state has gathered.
    pub fn remove(&mut self, id: GroupId, budget: &mut Budget) -> T {
        let group = self.entries.remove(id.index());
        if let Ok(entry) = self.index.find_entry(self.hasher.hash_one(group.key.as_bytes()), |&other| other == id) {
            entry.remove();
        }
        budget.release(self.weight(&group.key) + group.tracks.gathered());
        group.state
    }

    fn list_until(&mut self, time: Timestamp) {
        (self.reviews, self.listed_until, self.next_listing) = (BinaryHeap::new(), time, None);
        (0..self.entries.capacity()).for_each(|index| self.note_review(GroupId::nth(index)));
    }

    fn note_review(&mut self, id: GroupId) {
        match self.get(id).zip(self.limits.forget_after).map(|(group, silence)| group.last_seen + silence) {
            Some(expiry) if expiry <= self.listed_until => self.reviews.push(Reverse((expiry, id))),
            Some(expiry) => self.next_listing = Some(self.next_listing.map_or(expiry, |listing| listing.min(expiry))),
            None => {}
        }
    }

    fn enter(&mut self, id: GroupId) {
        let hash = |id: &GroupId| self.hasher.hash_one(self.entries[id.index()].key.as_bytes());
        self.index.insert_unique(hash(&id), id, hash);
    }

    fn weight(&self, key: &Key) -> u64 {
        GROUP_WEIGHT + self.limits.reserved_bytes + key.as_bytes().len() as u64
    }
}

impl<T> Index<GroupId> for Groups<T> {
    type Output = Group<T>;

    fn index(&self, id: GroupId) -> &Group<T> {
        &self.entries[id.index()]
    }
}

impl<T> IndexMut<GroupId> for Groups<T> {
    fn index_mut(&mut self, id: GroupId) -> &mut Group<T> {
        &mut self.entries[id.index()]
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn each_group_is_forgotten_on_time_and_asked_about_seldom() {
        const END: Timestamp = 3000;
        for (forget_after, is_needed) in [(0, true), (100, true), (100, false), (5000, false)] {
            let mut groups =
                Groups::<()>::new(Limits { max_groups: 9999, forget_after: Some(forget_after), reserved_bytes: 0 });
            let (mut budget, questions, mut forgotten) = (Budget::new(u64::MAX), Cell::new(0), 0);
            for time in 0..10_000 {
                if time < END {
                    groups.admit(&time.to_be_bytes(), time, 0, &mut budget).unwrap();
                }
                let needed_until = |_| {
                    questions.set(questions.get() + 1);
                    Some(END).filter(|_| is_needed && time < END)
                };
                while groups.next_review().is_some_and(|review| review <= time)
                    && let Some(id) = groups.next_silent(time, needed_until)
                {
                    assert_eq!(time, (groups[id].last_seen + forget_after).max(if is_needed { END } else { 0 }));
                    groups.remove(id, &mut budget);
                    forgotten += 1;
                }
            }
            assert_eq!(forgotten, END);
            assert!(questions.get() <= 4 * END, "{forget_after}: {}", questions.get());
        }
    }
}
