//! Decides which samples belong together, and when their result is due. Each kind of window is a [`Window`].

mod additions;
mod collector;
mod continuous;
mod count;
mod episode;
mod interface;
mod sample_clock;
mod set_back;
mod time;
mod timeline;

pub use self::{
    collector::Collector,
    episode::OpenEpisodes,
    interface::{Added, Closing, Content, Cue, Event, Reference, Sample, Source, Window},
    time::{Contributions, TimeWindows},
};
