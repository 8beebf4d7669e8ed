//! All that the engine asks of a kind of window.

use std::io;

use crate::{
    engine::{
        budget::Budget,
        calculator::{Carry, Cell, Input},
        context::Context,
        group::{Group, Key, Last},
    },
    model::{
        message::Message,
        outcome::Rejection,
        time::{Millis, Timestamp},
    },
    plan::Edit,
    snapshot::{Loader, Saver},
};

pub trait Window {
    /// The gateway's clock has reached `time`. Being told in several steps or in one must come to the same.
    fn run_to(&mut self, time: Timestamp);

    fn notice(&mut self, event: Event, context: &mut Context<'_>);

    /// Returns whether the message is to be read. A retained one is mostly old news.
    fn begin_payload(&mut self, message: &Message<'_>) -> bool {
        !message.retained
    }

    fn add(&mut self, sample: Sample<'_>, context: &mut Context<'_>) -> Result<Added, Rejection>;

    fn end_payload(&mut self, _: &mut Budget) {}

    /// Whether the payload may have changed what is due, or when.
    fn take_is_stirred(&mut self) -> bool {
        true
    }

    fn clock(&self) -> Reference {
        Reference::default()
    }

    /// The gateway's time at which there is something to publish.
    fn deadline(&self) -> Option<Timestamp>;

    /// The gateway's time before which [`Window::forget_silent`] has nothing to do.
    fn next_review(&self) -> Option<Timestamp> {
        None
    }

    /// The end of the next window, if it is to close now.
    fn due_end(&self) -> Option<Timestamp>;

    fn close_next(&mut self, context: &mut Context<'_>);

    /// Publishes, or makes due, what is to close before its time.
    fn close_early(&mut self, closing: Closing<'_>, context: &mut Context<'_>);

    fn forget_silent(&mut self, _: &mut Budget) {}

    /// Gives up its groups, whose windows have been cut short, with the last message of each.
    fn bequeath(&mut self) -> Vec<Group<Last>> {
        Vec::new()
    }

    /// Takes a group that a window of any kind has given up.
    fn inherit(&mut self, _: Group<Last>) {}

    fn keys(&self) -> Box<dyn ExactSizeIterator<Item = &Key> + '_>;

    /// All that it holds between results.
    fn cells(&self) -> Box<dyn Iterator<Item = &Cell> + '_> {
        Box::new(std::iter::empty())
    }

    fn unfinished_samples(&self) -> u64 {
        0
    }

    /// All that it has charged to the budget.
    fn weight(&self) -> u64;

    fn save(&self, saver: &mut dyn Saver) -> io::Result<()>;

    fn load(&mut self, loader: &mut dyn Loader, carry: &Carry<'_>) -> io::Result<()>;
}

/// A kind of window in which values hold until the next.
pub trait Holding {
    /// A retained message starts the holds that are not running, and gives the outcomes that are not known.
    fn start_holds(
        &mut self,
        key_and_about: (&[u8], &[u8]),
        inputs: &[Input<'_>],
        context: &mut Context<'_>,
    ) -> Result<(), Rejection>;

    /// The device has said that it has no value for the tracks that are `ended`, at `time` or else now. With
    /// `has_fields`, in all groups that have `key` before their field.
    fn end_holds(
        &mut self,
        key_and_has_fields: (&[u8], bool),
        time: Option<Timestamp>,
        ended: &dyn Fn(usize) -> bool,
        context: &mut Context<'_>,
    );
}

/// A kind of window that can tell its readers how far its results are complete.
pub trait Source {
    /// Up to where it has published everything, and up to where it has closed. `None` before its clock runs.
    fn given_until(&self) -> Option<(Timestamp, Timestamp)>;

    /// Whether it has yet to publish something that ends by `end`.
    fn owes(&self, end: Timestamp) -> bool;

    /// What its clock must show for all up to `end` to be given, if time is all that it takes.
    fn time_to_give(&self, end: Timestamp) -> Option<Timestamp>;

    /// Whether its clock moves only with its own sources.
    fn is_led(&self) -> bool;

    /// The gateway's time at which to look again whether its clock has reached `time`.
    fn when_at(&self, time: Timestamp) -> Option<Timestamp>;
}

#[derive(Clone, Copy)]
pub enum Event {
    /// If `resumed`, the broker has kept what came meanwhile.
    Listening {
        resumed: bool,
    },
    /// As in a replay.
    AlwaysListening,
    Deaf,
    /// The broker may just have lost or doubled a message.
    Doubt,
    /// No process ran.
    Downtime {
        from: Timestamp,
        to: Timestamp,
    },
    /// The gateway's clock was set. If that `cuts`, open windows close as partial.
    Step {
        from: Timestamp,
        to: Timestamp,
        cuts: bool,
    },
    /// A process went on from this state, and published, but could store nothing.
    RanUnrecorded {
        until: Timestamp,
    },
}

#[derive(Clone, Copy)]
pub enum Closing<'a> {
    /// The input has ended. Windows close as at their ends, and batches stay unfinished.
    AtEnd,
    CutShort,
    /// Only what has no meaning after this edit is cut short.
    Before(&'a Edit<'a>),
}

impl Closing<'_> {
    /// Whether all is cut short.
    pub fn cuts_all(self) -> bool {
        match self {
            Closing::AtEnd => false,
            Closing::CutShort => true,
            Closing::Before(edit) => edit.cut_by.is_some(),
        }
    }

    pub fn cuts(self, key: &Key) -> bool {
        self.cuts_all() || matches!(self, Closing::Before(edit) if edit.place_of(key.field()).is_none())
    }
}

/// One value on its way into a window.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    pub key: &'a [u8],
    pub time: Timestamp,
    pub content: Content<'a>,
    /// What the result is to say about the message, as `last::describe` wrote it.
    pub about: &'a [u8],
    /// Of a source's result: what a revision of it will come with too.
    pub origin: u64,
    pub cue: Cue,
    /// It may have been counted before, so what it counts in is partial.
    pub is_doubtful: bool,
}

/// What a message gives for the settings that start and end episodes. Each is `None` where it lacks their paths.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Cue {
    pub starts: Option<bool>,
    pub ends: Option<bool>,
    /// A hash of the value at `end_on_change`, and 0 for null.
    pub label: Option<u64>,
}

impl Cue {
    /// 0 if it has nothing.
    pub fn fingerprint(self) -> u64 {
        let digit = |outcome: Option<bool>| outcome.map_or(0, |outcome| 1 + u64::from(outcome));
        self.label.map_or(0, |label| label.wrapping_add(9)) ^ (3 * digit(self.starts) + digit(self.ends))
    }
}

#[derive(Clone, Copy)]
pub enum Content<'a> {
    Inputs(&'a [Input<'a>]),
    /// Another aggregate's result, and the time that its producer had reached.
    Result {
        cell: &'a Cell,
        reached: Timestamp,
        /// A bit for each series of windows that is to take it.
        lanes: u8,
    },
}

impl<'a> Sample<'a> {
    /// Another aggregate's result has none.
    #[inline]
    pub fn inputs(&self) -> &'a [Input<'a>] {
        if let Content::Inputs(inputs) = self.content { inputs } else { &[] }
    }

    pub fn lanes(&self) -> u8 {
        if let Content::Result { lanes, .. } = self.content { lanes } else { u8::MAX }
    }

    pub fn add_to(self, cell: &mut Cell, last: &mut Last, context: &mut Context<'_>) {
        match self.content {
            Content::Inputs(inputs) => context.calculator.add(cell, inputs, context.budget),
            Content::Result { cell: later, .. } => context.calculator.merge_charging(cell, later, context.budget),
        }
        last.replace(self.time, self.about, context.budget);
    }
}

pub enum Added {
    Counted,
    /// `ignore_repeats` has passed over it.
    Repeat,
    /// It waits for the rest of its record, and weighs so much.
    Staged(u64),
}

/// What a sample's time is judged by.
#[derive(Clone, Copy, Default)]
pub struct Reference {
    /// Of the samples' own times.
    pub newest: Option<Timestamp>,
    /// How far the gateway's clock has been set back, where no sample has agreed with it since.
    pub set_back: Millis,
    /// How far windows that have outlasted a step back are ahead of the gateway's clock.
    pub lead: Millis,
}
