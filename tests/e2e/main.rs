//! The `windrow` binary, seen from outside. The tests are one program, because each program costs a link.
//!
//! Those in `broker` need mosquitto (`$MOSQUITTO`, else the one on `PATH`): `cargo test --test e2e -- --ignored`.

mod broker;
mod cases;
mod embedded;
mod scripted;
mod support;
