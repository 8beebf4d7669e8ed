//! Runs a pipeline's stages. An error is where MongoDB would fail the whole query; it costs only the document that met
//! it.

mod key_fields;
mod projection;
mod sort;
mod stream;

pub use self::{
    key_fields::fields_of_key,
    sort::key_parts,
    stream::{Document, Flow, stream},
};
