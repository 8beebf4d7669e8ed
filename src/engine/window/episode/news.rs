//! What a message has for a group. With `time_property` it waits for its turn.

use std::{borrow::Cow, io};

use crate::{
    engine::{
        calculator::{Carry, Input},
        window::interface::Cue,
    },
    model::time::Timestamp,
    snapshot::{self, Stored},
};

const WAITING_WEIGHT: u64 = 160;

pub struct News<'a> {
    pub time: Timestamp,
    pub kind: Kind,
    pub inputs: Cow<'a, [Input<'a>]>,
    pub about: Cow<'a, [u8]>,
}

#[derive(Clone)]
pub enum Kind {
    Sample(Cue),
    /// It may start holds.
    Retained,
    /// The device has no value for these tracks.
    Absence(Vec<usize>),
}

impl News<'_> {
    pub fn owned(self) -> News<'static> {
        let inputs = self.inputs.iter().map(Input::owned).collect();
        News { time: self.time, kind: self.kind, inputs, about: self.about.into_owned().into() }
    }

    pub fn weight(&self) -> u64 {
        WAITING_WEIGHT + self.about.len() as u64 + self.inputs.iter().map(Input::weight).sum::<u64>()
    }
}

impl News<'static> {
    /// Follows an edit.
    pub fn carry(&mut self, carry: &Carry<'_>) {
        self.inputs = carry.inputs(std::mem::take(&mut self.inputs).into()).into_vec().into();
        if let Kind::Absence(tracks) = &mut self.kind {
            *tracks = tracks.iter().flat_map(|&track| carry.heirs_of(track)).collect();
        }
    }

    pub fn store(&self) -> snapshot::News {
        let kind = match &self.kind {
            &Kind::Sample(Cue { starts, ends, label }) => snapshot::NewsKind::Sample(starts, ends, label),
            Kind::Retained => snapshot::NewsKind::Retained,
            Kind::Absence(tracks) => snapshot::NewsKind::Absence(tracks.iter().map(|&track| track as u32).collect()),
        };
        let inputs = self.inputs.iter().map(Input::store).collect();
        snapshot::News { time: self.time, kind, inputs, about: self.about.to_vec().into() }
    }

    pub fn restore(stored: snapshot::News, carry: &Carry<'_>) -> io::Result<Self> {
        let kind = match stored.kind {
            snapshot::NewsKind::Sample(starts, ends, label) => Kind::Sample(Cue { starts, ends, label }),
            snapshot::NewsKind::Retained => Kind::Retained,
            snapshot::NewsKind::Absence(tracks) => Kind::Absence(tracks.into_iter().map(|it| it as usize).collect()),
        };
        let inputs = stored.inputs.into_iter().map(Input::restore).collect::<io::Result<_>>()?;
        let mut news = News { time: stored.time, kind, inputs, about: stored.about.into_vec().into() };
        news.carry(carry);
        Ok(news)
    }
}
