//! The one expression type and its evaluator. Formulas, `match` tables and MongoDB's expressions all compile to it.
//!
//! Only MongoDB's operators can fail. A formula gives null instead, and has no loop, so its cost is bound by its length.

mod condition;
mod display;
mod evaluate;
pub mod formula;
mod functions;
mod matching;
mod mongo;
mod scope;
#[cfg(test)]
mod tests;
mod tree;

pub use self::{
    condition::Condition,
    matching::{first_step, reaches},
    mongo::dates::check_format,
    scope::{Conventions, Scope},
    tree::*,
};
