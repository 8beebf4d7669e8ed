//! Records across an edit.

use super::{Records, records::Record};
use crate::{
    engine::calculator::Carry,
    plan::{Aggregate, Edit, Mode},
};

impl Records {
    pub fn succeed(&mut self, old: &mut Records, edit: &Edit<'_>, carry: &Carry<'_>) {
        (self.topics, self.is_listening) = (std::mem::take(&mut old.topics), old.is_listening);
        if edit.old.route != edit.new.route {
            self.topics.note_gap();
        }
        if !edit.keeps_records() || carry.lacks_inputs() || !reads_alike(edit.old, edit.new) {
            self.topics.outdate(edit.keeps_records());
        }
        if !edit.keeps_records() {
            return;
        }
        (self.due, self.resumed_at, self.additions) = (old.due, old.resumed_at, old.additions.clone());
        // A record that is read again at once is newer than the edit.
        self.additions.note(edit, self.time - 1);
        let looks_differ = edit.old.output != edit.new.output;
        self.groups.take_over(&mut old.groups, |_, group| {
            let members = &mut group.state;
            members.carry(carry);
            members.keep_only(&edit.new.output.keep);
            members.changed = false;
            // No result has this hash, so it is published again, in its new form or place.
            members.published = members.published.map(|hash| if looks_differ { 0 } else { hash });
            group.follow(edit, carry, self.time)
        });
        self.records.take_over(&mut old.records, |_, record| {
            let Record { members, message } = &mut record.state;
            members.retain(|(group, _)| self.groups.get(*group).is_some());
            message.take_if(|_| !self.merges_updates);
            !members.is_empty() || message.is_some()
        });
        self.groups.ids().into_iter().for_each(|id| self.note_change(id));
    }
}

/// Whether a message would give the same records under both.
fn reads_alike(old: &Aggregate, new: &Aggregate) -> bool {
    let updating = |plan: &Aggregate| match &plan.mode {
        Mode::Continuous(mode) => (mode.delete_when.clone(), mode.merges_updates),
        _ => (None, false),
    };
    (&old.route, &old.reading, &old.filter, &old.output.keep)
        == (&new.route, &new.reading, &new.filter, &new.output.keep)
        && updating(old) == updating(new)
}
