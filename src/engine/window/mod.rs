//! Decides which samples belong together, and when their result is due. Each kind of window is a [`Window`].

mod additions;
mod collector;
mod continuous;
mod count;
mod interface;
mod set_back;
mod time;

pub use self::{
    collector::Collector,
    interface::{Added, Closing, Content, Event, Reference, Sample, Window},
    time::{Contributions, TimeWindows},
};
