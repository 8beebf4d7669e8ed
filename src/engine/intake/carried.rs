//! `carry`: what each group's messages last had at some paths.

use std::io;

use crate::{
    engine::{
        budget::Budget,
        calculator::Carry,
        group::{GroupId, Groups, Limits},
    },
    model::{
        json::Json,
        outcome::Rejection,
        time::{Millis, Timestamp},
    },
    plan::{Aggregate, Edit},
    snapshot::{Loader, Remembered, Saver, damage},
};

pub struct Carried {
    /// By source alone, whatever the fields. Their silence is by the gateway's clock.
    groups: Groups<Remembered>,
}

#[derive(Clone, Copy)]
pub struct Arrival<'k> {
    pub key: &'k [u8],
    /// The sample's.
    pub time: Timestamp,
    pub gateway_time: Timestamp,
    /// A retained message may be older than anything remembered.
    pub is_old_news: bool,
}

fn gathered(remembered: &Remembered) -> u64 {
    remembered.iter().flatten().map(|(_, value)| value.heap_weight()).sum()
}

impl Carried {
    pub fn of(plan: &Aggregate) -> Option<Self> {
        let reserved_bytes = (plan.reading.carry.len() * size_of::<(Timestamp, Json<'_>)>()) as u64;
        let limits = Limits { max_groups: plan.max_groups, forget_after: plan.forget_after, reserved_bytes };
        (!plan.reading.carry.is_empty()).then(|| Carried { groups: Groups::new(limits) })
    }

    /// Remembers what `message` has, and gives it what it lacks.
    pub fn exchange<'m>(
        &mut self,
        message: &mut Json<'m>,
        Arrival { key, time, gateway_time, is_old_news }: Arrival<'_>,
        plan: &'m Aggregate,
        budget: &mut Budget,
    ) -> Result<(), Rejection> {
        while let Some(id) = self.groups.next_silent(gateway_time, |_| None) {
            self.remove(id, budget);
        }
        let paths = &plan.reading.carry;
        let id = match self.groups.find(key) {
            Some(id) => id,
            None if paths.iter().all(|path| path.get(message).is_none()) => return Ok(()),
            None => self.groups.admit(key, gateway_time, 0, budget)?,
        };
        let group = &mut self.groups[id];
        group.last_seen = group.last_seen.max(gateway_time);
        group.state.resize(paths.len(), None);
        let is_fresh = |since: Timestamp| plan.calculation.max_hold.is_none_or(|most| (time - since).abs() <= most);
        // Only a sample's own time can be out of order, and one that is far out has come from another clock.
        let is_newer =
            |since: Timestamp| is_fresh(since) && (is_old_news || since > time && plan.reading.time.is_some());
        for (path, held) in paths.iter().zip(&mut group.state) {
            if let Some(value) = path.get(message).filter(|_| held.as_ref().is_none_or(|(since, _)| !is_newer(*since)))
            {
                budget.release(held.take().map_or(0, |(_, value)| value.heap_weight()));
                let value = value.owned();
                budget.require(value.heap_weight(), "a value to carry")?;
                *held = Some((time, value));
            }
        }
        for (path, held) in paths.iter().zip(&group.state) {
            if let Some((_, value)) = held.as_ref().filter(|(since, _)| is_fresh(*since) && path.get(message).is_none())
            {
                path.put(message, value.clone());
            }
        }
        Ok(())
    }

    /// The group's device has gone.
    pub fn end(&mut self, key: &[u8], budget: &mut Budget) {
        self.groups.find(key).into_iter().for_each(|id| self.remove(id, budget));
    }

    /// The gateway's clock has stepped.
    pub fn shift_time(&mut self, step: Millis, has_own_time: bool) {
        self.groups.shift_silence(step);
        for id in self.groups.ids().into_iter().filter(|_| !has_own_time) {
            self.groups[id].state.iter_mut().flatten().for_each(|(time, _)| *time += step);
        }
    }

    /// Keeps the paths that both plans carry, unless the groups or their clocks differ.
    pub fn succeed(&mut self, old: &mut Carried, edit: &Edit<'_>) {
        let (before, after) = (&edit.old.reading, &edit.new.reading);
        self.groups.take_over(&mut old.groups, |_, group| {
            let held = |path| group.state.get_mut(before.carry.iter().position(|old| old == path)?)?.take();
            group.state = after.carry.iter().map(held).collect();
            before.sources == after.sources && edit.keeps_time()
        });
    }

    pub fn weight(&self) -> u64 {
        self.groups.total_weight(gathered)
    }

    pub fn save(&self, saver: &mut dyn Saver) -> io::Result<()> {
        self.groups.save(saver, |_, remembered, saver| saver.put_compact(remembered))
    }

    pub fn load(&mut self, loader: &mut dyn Loader, plan: &Aggregate, carry: &Carry<'_>) -> io::Result<()> {
        self.groups.load(loader, carry, |_, loader| {
            let fits = |remembered: &Remembered| remembered.len() == plan.reading.carry.len();
            Some(loader.take()?).filter(fits).ok_or_else(|| damage("the carried values do not fit the plan"))
        })
    }

    fn remove(&mut self, id: GroupId, budget: &mut Budget) {
        let remembered = self.groups.remove(id, budget);
        budget.release(gathered(&remembered));
    }
}
