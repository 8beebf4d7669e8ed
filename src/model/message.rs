//! What goes into the engine, and the results that come out.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Payload<'a> {
    Bytes(&'a [u8]),
    /// The size of a payload that was passed over unread.
    TooLarge(u64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Message<'a> {
    /// `None` in a plain replay, where every aggregate gets every message.
    pub topic: Option<&'a str>,
    pub payload: Payload<'a>,
    /// Sent because we subscribed, and not because it is new.
    pub retained: bool,
}

/// Everything that can change the engine's state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input<'a> {
    Message(Message<'a>),
    /// Time has passed.
    Timeout,
    /// Messages flow. If `resumed`, the broker kept those that came meanwhile, and sends them first.
    Listening {
        resumed: bool,
    },
    /// The connection to the broker is gone.
    Disconnected,
    /// A new process has taken over; its monotonic clock has a new origin, and it is not listening yet.
    Started,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Qos {
    AtMostOnce,
    AtLeastOnce,
}

/// A result, ready to publish.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Publication<'a> {
    pub topic: &'a str,
    pub payload: &'a [u8],
    pub qos: Qos,
    pub retain: bool,
}
