//! The words that every stage shares. Nothing here imports another part of the crate.

pub mod cache;
pub mod calendar_text;
pub mod form;
pub mod item;
pub mod json;
pub mod message;
pub mod numbers;
pub mod order;
pub mod outcome;
pub mod path;
pub mod period;
pub mod schedule;
pub mod spelling;
pub mod template;
pub mod text;
pub mod time;
pub mod time_text;
pub mod topic;
