//! Windows that are kept outside their series: those that wait for a share of a rise, and those that may be revised.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    io,
};

use crate::{
    engine::{
        budget::Budget,
        calculator::{Carry, Cell},
        group::{GroupId, Last},
    },
    model::time::Timestamp,
    snapshot::{self, Stored},
};

/// What a window takes here beyond a pane, for its places in the indexes.
pub const SHELVING_WEIGHT: u64 = 160;

/// One group's window.
pub struct Shelved {
    pub cell: Cell,
    pub last: Last,
    pub partial: bool,
    /// It has a share that came too late for an earlier window.
    pub gap: bool,
    /// How often it has been published.
    pub results: u64,
    /// The gateway's time at which the late samples that it has taken are to be published.
    pub due: Option<Timestamp>,
}

impl Shelved {
    pub fn new(cell: Cell, last: Last, partial: bool) -> Self {
        Shelved { cell, last, partial, gap: false, results: 0, due: None }
    }

    /// Whether it waits for a reading, and not for a time.
    pub fn is_waiting(&self) -> bool {
        self.results == 0 && self.due.is_none()
    }

    /// Whether it has nothing left to publish.
    pub fn is_published(&self) -> bool {
        self.results > 0 && self.due.is_none()
    }

    pub fn weight(&self, pane_weight: u64) -> u64 {
        SHELVING_WEIGHT + pane_weight + self.cell.gathered() + self.last.weight()
    }

    pub fn store(&self, end: Timestamp) -> snapshot::Shelved {
        let Shelved { partial, gap, results, due, .. } = *self;
        snapshot::Shelved { end, cell: self.cell.store(), last: self.last.store(), partial, gap, results, due }
    }

    pub fn restore(stored: snapshot::Shelved, carry: &Carry<'_>) -> io::Result<Self> {
        let snapshot::Shelved { cell, last, partial, gap, results, due, .. } = stored;
        Ok(Shelved { cell: carry.restore_cell(&cell)?, last: Last::restore(last)?, partial, gap, results, due })
    }
}

/// A time, and the end of the window that is to be published then.
pub type Call = (Timestamp, Timestamp);

/// Calls in order, each with its groups.
#[derive(Default)]
pub struct Calls(BTreeSet<(Call, GroupId)>);

impl Calls {
    pub fn first(&self) -> Option<Call> {
        self.0.first().map(|(call, _)| *call)
    }

    /// The groups of the first call.
    pub fn first_groups(&self) -> Vec<GroupId> {
        self.0.iter().take_while(|(call, _)| Some(*call) == self.first()).map(|(_, id)| *id).collect()
    }
}

#[derive(Default)]
pub struct Shelf {
    /// Windows that end at or before this take no share and no late sample.
    pub floor: Option<Timestamp>,
    /// When to look at a group's waiting windows, in the lane's time.
    pub waits: Calls,
    /// When revisions are due, in the gateway's time.
    pub dues: Calls,
    wait_of: HashMap<GroupId, Call>,
    windows: BTreeMap<(GroupId, Timestamp), Shelved>,
    by_end: BTreeSet<(Timestamp, GroupId)>,
}

impl Shelf {
    pub fn is_empty(&self) -> bool {
        self.windows.is_empty()
    }

    pub fn get(&self, id: GroupId, end: Timestamp) -> Option<&Shelved> {
        self.windows.get(&(id, end))
    }

    /// Its `due` must stay as it is.
    pub fn get_mut(&mut self, id: GroupId, end: Timestamp) -> Option<&mut Shelved> {
        self.windows.get_mut(&(id, end))
    }

    /// In order of their ends.
    pub fn of(&self, id: GroupId) -> impl DoubleEndedIterator<Item = (Timestamp, &Shelved)> {
        self.windows.range((id, Timestamp::MIN)..=(id, Timestamp::MAX)).map(|((_, end), window)| (*end, window))
    }

    pub fn all(&self) -> impl Iterator<Item = &Shelved> {
        self.windows.values()
    }

    /// The budget is not told, here or by [`Shelf::take`].
    pub fn put(&mut self, id: GroupId, end: Timestamp, window: Shelved) {
        self.dues.0.extend(window.due.map(|due| ((due, end), id)));
        self.by_end.insert((end, id));
        self.windows.insert((id, end), window);
    }

    pub fn take(&mut self, id: GroupId, end: Timestamp) -> Option<Shelved> {
        let window = self.windows.remove(&(id, end))?;
        window.due.into_iter().for_each(|due| _ = self.dues.0.remove(&((due, end), id)));
        self.by_end.remove(&(end, id));
        Some(window)
    }

    pub fn take_all_of(&mut self, id: GroupId) -> Vec<(Timestamp, Shelved)> {
        self.set_wait(id, None);
        let ends: Vec<_> = self.of(id).map(|(end, _)| end).collect();
        ends.into_iter().filter_map(|end| Some((end, self.take(id, end)?))).collect()
    }

    pub fn set_wait(&mut self, id: GroupId, call: Option<Call>) {
        let before = if let Some(call) = call { self.wait_of.insert(id, call) } else { self.wait_of.remove(&id) };
        if before != call {
            before.into_iter().for_each(|before| _ = self.waits.0.remove(&(before, id)));
            self.waits.0.extend(call.map(|call| (call, id)));
        }
    }

    /// Keeps the windows for which `change` returns true. Waits are to be set anew.
    pub fn change_all(&mut self, mut change: impl FnMut(GroupId, &mut Shelved) -> bool) {
        let old = std::mem::replace(self, Shelf { floor: self.floor, ..Shelf::default() });
        for ((id, end), mut window) in old.windows {
            if change(id, &mut window) {
                self.put(id, end, window);
            }
        }
    }

    pub fn first_waiting_end(&self) -> Option<Timestamp> {
        self.by_end.iter().find(|&&(end, id)| self.windows[&(id, end)].is_waiting()).map(|(end, _)| *end)
    }

    /// The first end above the floor.
    pub fn oldest_end(&self) -> Option<Timestamp> {
        let above = self.floor.map_or(Timestamp::MIN, |floor| floor + 1);
        self.by_end.range((above, GroupId::nth(0))..).next().map(|(end, _)| *end)
    }

    /// Lets go of the windows up to `floor` that have nothing left to publish.
    pub fn raise_floor(&mut self, floor: Timestamp, pane_weight: u64, budget: &mut Budget) {
        if self.floor >= Some(floor) {
            return;
        }
        self.floor = Some(floor);
        let below: Vec<_> = self.by_end.iter().take_while(|(end, _)| *end <= floor).copied().collect();
        for (end, id) in below {
            if self.get(id, end).is_some_and(Shelved::is_published) {
                budget.release(self.take(id, end).map_or(0, |window| window.weight(pane_weight)));
            }
        }
    }
}
