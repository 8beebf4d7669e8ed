//! A broker's no to a result, however it was said.

use crate::mqtt::{Code, Error};

const HANGS_UP: &str = "it hangs up; check its access list, and that it allows this size, qos and retain";

pub struct Refusal {
    pub words: String,
    pub is_vague: bool,
    pub is_about_payload: bool,
}

impl Refusal {
    pub fn of(code: &Code) -> Self {
        Refusal { words: code.to_string(), is_vague: code.is_vague(), is_about_payload: code.is_about_payload() }
    }

    /// On 3.1.1, hanging up is a broker's only way to refuse. `None` if the connection has ended for another cause.
    pub fn of_hang_up(error: &Error) -> Option<Self> {
        error.may_be_objection().then(|| match error {
            Error::Disconnected(code) => Refusal::of(code),
            _ => Refusal { words: HANGS_UP.into(), is_vague: true, is_about_payload: false },
        })
    }
}
