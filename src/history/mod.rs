//! Results kept on the gateway, in `history.db`. `docs/how-it-works/history-file.md` describes the file.
//!
//! New results are appended to one table, which dirties few pages. When there are many, they are sorted into compressed
//! chunks of one series each, with a summary that lets a chart of years pass over the results themselves.

mod chart;
mod chunk;
mod database;
mod entry;
mod export;
mod groups;
mod sheet;
#[cfg(test)]
mod tests;
mod upkeep;
mod writer;

pub use self::{
    chart::{Chart, Question, Reduction},
    database::{Error, FILE, Reader},
    entry::SeriesId,
    export::Selection,
    groups::Series,
    sheet::Format,
    writer::Writer,
};
