//! From a formula's text to an expression.
//!
//! It is parsed by hand because the errors are the work: each knows the slip that users of SQL, Python, JavaScript or
//! spreadsheets make at that place, where a parsing crate can only list the tokens that it expected.

mod calls;
mod parser;
mod tokens;

pub use self::{
    calls::{name_of, regex},
    parser::parse,
    tokens::{ARITHMETIC, COMPARISONS, Slip, is_bare_path},
};
