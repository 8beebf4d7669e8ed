//! The results and notices that the broker has yet to answer for, in the order in which they were published.

use std::collections::VecDeque;

use super::Code;

#[derive(PartialEq)]
pub enum State {
    /// At QoS 0, it is settled once it has been written.
    Unwritten,
    Unacknowledged(u16),
    /// With the reason, if it was refused.
    Settled(Option<Code>),
}

/// Each with its sequence number, which a notice lacks.
#[derive(Default)]
pub struct Flights(VecDeque<(Option<u64>, State)>);

impl Flights {
    pub fn push(&mut self, sequence: Option<u64>, state: State) {
        self.0.push_back((sequence, state));
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn results(&self) -> usize {
        self.0.iter().filter(|(sequence, _)| sequence.is_some()).count()
    }

    pub fn abandon_results(&mut self) {
        self.0.retain(|(sequence, _)| sequence.is_none());
    }

    pub fn all_written(&mut self) {
        let written = self.0.iter_mut().filter(|(_, state)| *state == State::Unwritten);
        written.for_each(|(_, state)| *state = State::Settled(None));
    }

    pub fn acknowledged(&mut self, packet_id: u16, code: Code) {
        if let Some((_, state)) = self.0.iter_mut().find(|(_, state)| *state == State::Unacknowledged(packet_id)) {
            *state = State::Settled(code.is_failure().then_some(code));
        }
    }

    pub fn is_oldest_settled(&self) -> bool {
        matches!(self.0.front(), Some((_, State::Settled(_))))
    }

    /// The oldest, with its refusal, if it is settled.
    pub fn pop_settled(&mut self) -> Option<(Option<u64>, Option<Code>)> {
        let oldest = self.is_oldest_settled().then(|| self.0.pop_front())?;
        let (sequence, State::Settled(refusal)) = oldest? else { return None };
        Some((sequence, refusal))
    }
}
