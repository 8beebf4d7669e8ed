//! Inputs that are journalled, and that the engine has yet to see. After a pause its code is cold, so one run over many
//! reads costs far less than a run for each. They keep their times, so no result is any different.

use super::{
    Store,
    record::{Codec, Record},
};
use crate::model::{
    message::{Input, Message},
    outcome::Outcome,
    time::Now,
};

/// The room that is kept for the next time.
const USUAL_BYTES: usize = 64 * 1024;

#[derive(Default)]
pub struct Arrears {
    /// `None` while inputs go straight to the engine.
    codec: Option<Codec>,
    records: Vec<u8>,
}

impl Arrears {
    pub fn is_open(&self) -> bool {
        self.codec.is_some()
    }

    pub fn push(&mut self, record: Record<'_>) {
        self.codec.get_or_insert_default().encode(record, &mut self.records);
    }
}

impl Store {
    /// Keeps inputs from the engine until [`Store::work_off`], which must come before the next [`Store::commit`].
    pub fn put_off_work(&mut self) {
        self.arrears.codec.get_or_insert_default();
    }

    pub fn work_off(&mut self, mut observer: impl FnMut(usize, Outcome, Option<&Message<'_>>, Now)) {
        if !self.arrears.is_open() {
            return;
        }
        let Arrears { mut records, .. } = std::mem::take(&mut self.arrears);
        for record in Codec::decode(&records) {
            let Record::Input { now, input, .. } = record else { continue };
            let message = if let Input::Message(message) = &input { Some(message) } else { None };
            self.work(now, input, &mut |aggregate, outcome| observer(aggregate, outcome, message, now));
        }
        records.clear();
        records.shrink_to(USUAL_BYTES);
        self.arrears.records = records;
    }
}
