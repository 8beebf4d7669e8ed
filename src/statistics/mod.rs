//! Statistics. `statistics`, `calculate` and `$group` all come down to the accumulators listed here.
//!
//! To add one, write a file that implements [`Accumulate`], and give it a line in the list.

mod accumulate;
#[macro_use]
mod dispatch;
pub mod shared;
mod statistic;
#[cfg(test)]
mod tests;

pub use self::{
    accumulate::{Accumulate, Entry, Growth, Rules, Stretch},
    statistic::{Feeding, Gives, Statistic, Takes},
};

// An accumulator is to take 32 bytes. Only one kind can fill those, so others of over 24 go in a box.
// The weight of its track covers the box of `Rises`.
accumulators! {
    Inline<range::Range>,
    Box<extremes::Extremes>,
    Inline<total::Total>,
    Box<exact_total::ExactTotal>,
    Box<end::End>,
    Box<spread::Spread>,
    Box<ranks::Ranks>,
    Box<area::Area>,
    Box<rises::Rises>,
    Box<angles::Angles>,
    Box<list::List>,
    Box<set::Set>,
    Box<origins::Origins>,
    Box<moments::Moments>,
    Box<trend::Trend>,
    Box<steps::Steps>,
    Inline<spans::Spans>,
    Inline<starts::Starts>,
    Box<weighted::Weighted>,
}
