//! The `windrow` binary, seen from outside. The tests are one program, because each program costs a link.
//!
//! The ignored ones need mosquitto (`$MOSQUITTO`, else the one on `PATH`), and some of them libfaketime or openssl:
//! `cargo test --test e2e -- --ignored`.

mod backlog;
mod broker;
mod cases;
mod clocks;
mod collectd;
mod credentials;
mod databases;
mod destinations;
mod discover;
mod disk;
mod edits;
mod embedded;
mod examples;
mod fleets;
mod history;
mod kills;
mod limits;
mod monitoring;
mod months;
mod notify;
mod pipelines;
mod refusals;
mod reload;
mod rollups;
mod scripted;
mod secure;
mod state;
mod support;
mod uplink;
mod watch;
mod web;
