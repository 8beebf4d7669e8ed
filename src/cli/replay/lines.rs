//! Reads lines of any length in bounded memory.

use std::io::{self, BufRead, BufReader, Read};

use crate::model::message::Payload;

pub struct Lines {
    input: BufReader<Box<dyn Read>>,
    line: Vec<u8>,
    longest: u64,
}

impl Lines {
    pub fn new(input: Box<dyn Read>, max_payload_bytes: u64, is_capture: bool) -> Self {
        // In a capture, one byte of payload may be escaped as six, and the topic comes on top.
        let longest = if is_capture { max_payload_bytes * 6 + 512 * 1024 } else { max_payload_bytes + 8 };
        Lines { input: BufReader::with_capacity(64 * 1024, input), line: Vec::new(), longest }
    }

    /// Whether the next line may have to be waited for.
    pub fn is_drained(&self) -> bool {
        self.input.buffer().is_empty()
    }

    pub fn next(&mut self) -> io::Result<Option<Payload<'_>>> {
        self.line.clear();
        let length = self.input.by_ref().take(self.longest).read_until(b'\n', &mut self.line)? as u64;
        if length == self.longest && !self.line.ends_with(b"\n") {
            return Ok(Some(Payload::TooLarge(length + self.input.skip_until(b'\n')? as u64)));
        }
        let line = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line);
        Ok((length > 0).then(|| Payload::Bytes(line.trim_ascii_end())))
    }
}
