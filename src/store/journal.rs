//! The journal: a file of standard LZ4 frames, with one checksummed block for each write.
//!
//! It is our own file and not a table, because a database writes kilobytes to commit one message. Blocks refer back
//! to earlier ones in their frame, so repeated topics and keys cost little. Frames stand alone, so damage costs at most
//! the rest of one.

use std::{
    fs::File,
    io::{self, Read, Write},
    sync::Arc,
};

use lz4_flex::frame::{BlockMode, BlockSize, FrameDecoder, FrameEncoder, FrameInfo};

use super::{
    Disk,
    place::Place,
    record::{Codec, Record},
};
use crate::model::time::Millis;

const FRAME_BYTES: u64 = super::scaled(128 * 1024);
const FRAME_MAGIC: [u8; 4] = [0x04, 0x22, 0x4d, 0x18];
/// While results stream out, a write for each answer would be most of the cost. A kill repeats this much more of them.
const NOTE_SETTLED_EVERY: Millis = 20;
const IN_MEMORY: &str = "a Vec takes every write";

pub struct Journal {
    file: Arc<File>,
    encoder: FrameEncoder<Vec<u8>>,
    codec: Codec,
    record: Vec<u8>,
    frame_bytes: u64,
    /// Whether an input has been appended and not yet written.
    holds_input: bool,
    unsynced_since: Option<Millis>,
    note_settled_at: Millis,
    /// The results before this sequence number would be made again after a power cut.
    pub durable_results: u64,
}

impl Journal {
    pub fn new(file: File, durable_results: u64) -> Self {
        let info = FrameInfo::new().block_size(BlockSize::Max64KB).block_mode(BlockMode::Linked).block_checksums(true);
        Journal {
            file: Arc::new(file),
            encoder: FrameEncoder::with_frame_info(info, Vec::new()),
            codec: Codec::default(),
            record: Vec::new(),
            frame_bytes: 0,
            holds_input: false,
            unsynced_since: None,
            note_settled_at: Millis::MIN,
            durable_results,
        }
    }

    /// Adds a record to the next write. Returns its size before compression.
    pub fn append(&mut self, record: Record<'_>) -> u64 {
        if self.frame_bytes >= FRAME_BYTES {
            self.encoder.try_finish().expect(IN_MEMORY);
            (self.frame_bytes, self.codec) = (0, Codec::default());
        }
        self.record.clear();
        self.codec.encode(record, &mut self.record);
        self.encoder.write_all(&self.record).expect(IN_MEMORY);
        self.holds_input |= record.is_worth_a_sync();
        self.frame_bytes += self.record.len() as u64;
        self.record.len() as u64
    }

    /// `end` is the sequence number that the next result will get.
    pub fn note_settled(&mut self, places: &mut [Place], end: u64, monotonic: Millis) {
        let is_time = self.holds_input || monotonic >= self.note_settled_at;
        for place in places.iter_mut().filter(|place| place.live.noted != place.next && (is_time || place.next == end))
        {
            (place.live.noted, self.note_settled_at) = (place.next, monotonic + NOTE_SETTLED_EVERY);
            self.append(Record::Settled {
                place: place.id,
                before: place.next,
                all: place.next == end && !place.has_held(),
            });
        }
    }

    /// After an error the file may end in a torn block, and must not be written to again.
    pub fn write(&mut self, monotonic: Millis, disk: &Arc<dyn Disk>) -> io::Result<()> {
        self.encoder.flush().expect(IN_MEMORY);
        let bytes = self.encoder.get_mut();
        if bytes.is_empty() {
            return Ok(());
        }
        disk.append(&self.file, bytes)?;
        bytes.clear();
        if std::mem::take(&mut self.holds_input) {
            self.unsynced_since.get_or_insert(monotonic);
        }
        Ok(())
    }

    pub fn unsynced_since(&self) -> Option<Millis> {
        self.unsynced_since
    }

    pub fn begin_sync(&mut self) -> Arc<File> {
        self.unsynced_since = None;
        self.file.clone()
    }
}

/// Gives each sound record of a journal to `visit`, and `None` where some are lost to damage. A torn tail, which a kill
/// or a power cut leaves, is no damage.
pub fn read(mut bytes: &[u8], mut visit: impl FnMut(Option<Record<'_>>)) {
    let mut records = Vec::new();
    while !bytes.is_empty() {
        let mut unread = bytes;
        records.clear();
        let is_sound =
            bytes.starts_with(&FRAME_MAGIC) && FrameDecoder::new(&mut unread).read_to_end(&mut records).is_ok();
        Codec::decode(&records).map(Some).for_each(&mut visit);
        if is_sound && !unread.is_empty() {
            bytes = unread;
            continue;
        }
        // A damaged length can swallow later frames, so the search starts at the head of this one.
        let next_frame = bytes[1..].windows(FRAME_MAGIC.len()).position(|window| window == FRAME_MAGIC);
        let next_frame = next_frame.filter(|_| !is_sound).map(|at| &bytes[1 + at..]);
        let written = unread.iter().rposition(|&byte| byte != 0).map_or(&[][..], |last| &unread[..=last]);
        if next_frame.is_some() || !FRAME_MAGIC.starts_with(written) {
            visit(None);
        }
        bytes = next_frame.unwrap_or_default();
    }
}
