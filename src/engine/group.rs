//! The table of an aggregate's groups: finds them by key, limits their number, and forgets the silent ones.

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    hash::BuildHasher,
    io,
    ops::{Index, IndexMut},
};

use hashbrown::{DefaultHashBuilder, HashTable};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use slab::Slab;

use super::{Loader, Saver, budget::Budget, key::Key};
use crate::model::{
    outcome::{Reason, Rejection},
    text::Quoted,
    time::{Millis, Timestamp},
};

/// A group's entry, its place in the indexes, and the allocator's share.
const GROUP_WEIGHT: u64 = 240;

/// Stays the same for as long as the group is known, and may then be given to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GroupId(u32);

impl GroupId {
    /// The id that the group at this place in the stored order gets when it is loaded.
    pub fn nth(place: usize) -> Self {
        GroupId(place as u32)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group<T> {
    pub key: Key,
    pub last_seen: Timestamp,
    pub state: T,
}

pub struct Groups<T> {
    entries: Slab<Group<T>>,
    index: HashTable<GroupId>,
    hasher: DefaultHashBuilder,
    /// An entry for each group, at or before the time at which it may be forgotten. Samples do not touch it, and a
    /// removal leaves it behind.
    reviews: BinaryHeap<Reverse<(Timestamp, GroupId)>>,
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

impl<T: Default + Serialize + DeserializeOwned> Groups<T> {
    pub fn new(limits: Limits) -> Self {
        Groups {
            entries: Slab::new(),
            index: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
            reviews: BinaryHeap::new(),
            limits,
        }
    }

    pub fn find(&self, key: &[u8]) -> Option<GroupId> {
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
        Ok(self.insert(Group { key, last_seen: time, state: T::default() }))
    }

    /// The weight of all groups, given that of what each state has gathered.
    pub fn total_weight(&self, gathered: impl Fn(&T) -> u64) -> u64 {
        self.iter().map(|(_, group)| self.weight(&group.key) + gathered(&group.state)).sum()
    }

    pub fn save(&self, saver: &mut impl Saver) -> io::Result<()> {
        self.save_as(saver, |state| state)
    }

    /// Stores each state in the form that `stored` gives it.
    pub fn save_as<'s, S: Serialize>(&'s self, saver: &mut impl Saver, stored: impl Fn(&'s T) -> S) -> io::Result<()> {
        saver.put(&(self.entries.len() as u64))?;
        self.iter().try_for_each(|(_, group)| saver.put(&(&group.key, group.last_seen, stored(&group.state))))
    }

    pub fn load(&mut self, loader: &mut impl Loader) -> io::Result<()> {
        for _ in 0..loader.take::<u64>()? {
            self.insert(loader.take()?);
        }
        Ok(())
    }

    fn insert(&mut self, group: Group<T>) -> GroupId {
        let (hash, last_seen) = (self.hasher.hash_one(group.key.as_bytes()), group.last_seen);
        let id = GroupId(self.entries.insert(group).try_into().expect("max_groups fits in 32 bits"));
        self.index.insert_unique(hash, id, |id| self.hasher.hash_one(self.entries[id.0 as usize].key.as_bytes()));
        self.reviews.extend(self.limits.forget_after.map(|silence| Reverse((last_seen + silence, id))));
        if self.reviews.len() > 2 * self.entries.len() + 16 {
            self.shift_time(0);
        }
        id
    }

    /// Removes one group that has been silent for `forget_after` at `time`, unless `needed_until` gives a later time
    /// for it. The caller releases what its state has gathered.
    pub fn pop_silent(
        &mut self,
        time: Timestamp,
        needed_until: impl Fn(&T) -> Option<Timestamp>,
        budget: &mut Budget,
    ) -> Option<T> {
        while let Some(&Reverse((review, id))) = self.reviews.peek()
            && review <= time
        {
            self.reviews.pop();
            let Some(group) = self.get(id) else { continue };
            let expiry = group.last_seen + self.limits.forget_after?;
            match if expiry > time { Some(expiry) } else { needed_until(&group.state) } {
                Some(later) => self.reviews.push(Reverse((later.max(time + 1), id))),
                None => return Some(self.remove(id, budget)),
            }
        }
        None
    }

    /// The clock has stepped, which is no silence.
    pub fn shift_time(&mut self, step: Millis) {
        self.entries.iter_mut().for_each(|(_, group)| group.last_seen += step);
        let review =
            |(id, group): (GroupId, &Group<T>)| Some(Reverse((group.last_seen + self.limits.forget_after?, id)));
        self.reviews = self.iter().filter_map(review).collect();
    }

    /// No group is forgotten before this.
    pub fn next_review(&self) -> Option<Timestamp> {
        self.reviews.peek().map(|Reverse((review, _))| *review)
    }

    pub fn get(&self, id: GroupId) -> Option<&Group<T>> {
        self.entries.get(id.0 as usize)
    }

    /// In no particular order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (GroupId, &Group<T>)> {
        self.entries.iter().map(|(index, group)| (GroupId(index as u32), group))
    }

    pub fn ids(&self) -> Vec<GroupId> {
        self.iter().map(|(id, _)| id).collect()
    }

    pub fn sort(&self, ids: &mut [GroupId]) {
        ids.sort_unstable_by(|&a, &b| self[a].key.order(&self[b].key));
    }

    /// The caller releases what its state has gathered.
    pub fn remove(&mut self, id: GroupId, budget: &mut Budget) -> T {
        let group = self.entries.remove(id.0 as usize);
        if let Ok(entry) = self.index.find_entry(self.hasher.hash_one(group.key.as_bytes()), |&other| other == id) {
            entry.remove();
        }
        budget.release(self.weight(&group.key));
        group.state
    }

    fn weight(&self, key: &Key) -> u64 {
        GROUP_WEIGHT + self.limits.reserved_bytes + key.as_bytes().len() as u64
    }
}

impl<T> Index<GroupId> for Groups<T> {
    type Output = Group<T>;

    fn index(&self, id: GroupId) -> &Group<T> {
        &self.entries[id.0 as usize]
    }
}

impl<T> IndexMut<GroupId> for Groups<T> {
    fn index_mut(&mut self, id: GroupId) -> &mut Group<T> {
        &mut self.entries[id.0 as usize]
    }
}
