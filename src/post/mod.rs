//! Results in batches: as the body of a request, or as one message for a broker. The only HTTP client is here.

mod bodies;
mod client;
mod influx;
mod sorting;

pub use self::{
    bodies::{body, bundle, gzip},
    client::Client,
    sorting::{Report, deliver},
};
