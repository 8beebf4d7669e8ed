//! `/api/export`: CSV, which is sent while it is made.

use std::{
    io::{self, BufWriter, Write},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderValue, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use tokio::{runtime::Handle, sync::mpsc, task::spawn_blocking, time::timeout};

use super::{
    answers::{self, Answer, Refusal},
    query::Query,
    site::Site,
};
use crate::history::{Format, Reader, Selection};

const PIECE_BYTES: usize = 64 * 1024;
/// For a turn, and for the browser to take a piece.
const PATIENCE: Duration = Duration::from_secs(30);

struct Pieces(mpsc::Sender<io::Result<Frame<Bytes>>>);

impl Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.0.send_timeout(Ok(Frame::data(Bytes::copy_from_slice(bytes))), PATIENCE);
        Handle::current().block_on(sent).map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub async fn start(site: &Site, query: &Query) -> Answer {
    let (from, to) = query.range()?;
    let selection =
        Selection { aggregate: query.text("aggregate").map(String::from), name: None, ids: query.ids()?, from, to };
    let turn = timeout(PATIENCE, site.downloading.clone().acquire_owned()).await;
    let turn = turn.map_err(|_| Refusal::unavailable("another download is running; try again when that is done"))?;
    let ((sender, mut pieces), state_dir) = (mpsc::channel(2), site.state_dir.clone());
    spawn_blocking(move || {
        let mut out = BufWriter::with_capacity(PIECE_BYTES, Pieces(sender.clone()));
        let outcome = Reader::open(&state_dir).and_then(|reader| reader.export(&selection, Format::Csv, &mut out));
        drop((out.into_parts(), turn));
        // A file that is cut short must not look whole.
        if !matches!(outcome, Ok(0)) {
            let _ = sender.blocking_send(Err(io::Error::other("the history cannot be read")));
        }
    });
    let body = StreamBody::new(futures_util::stream::poll_fn(move |context| pieces.poll_recv(context)));
    let mut response = answers::of("text/csv; charset=utf-8", body.boxed_unsync());
    response
        .headers_mut()
        .insert(header::CONTENT_DISPOSITION, HeaderValue::from_static("attachment; filename=\"windrow.csv\""));
    Ok(response)
}
