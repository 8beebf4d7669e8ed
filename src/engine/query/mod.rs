//! Runs a pipeline's stages. An error is where MongoDB would fail the whole query; it costs only the document that met
//! it.

mod projection;
mod sort;
mod stream;

pub use self::{
    sort::key_parts,
    stream::{Document, Flow, stream},
};
