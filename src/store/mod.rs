//! Results on their way to the broker.

mod outbox;

pub use self::outbox::Outbox;
