//! An HTTP server on the second thread, with limits on connections, time and size.

use std::{convert::Infallible, io, net::SocketAddr, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    net::TcpListener,
    task::{JoinHandle, JoinSet},
    time::{sleep, timeout},
};

/// Further clients wait in the kernel's queue.
const MAX_CLIENTS: usize = 64;
const MAX_HEAD_BYTES: usize = 16 * 1024;
const HEAD_PATIENCE: Duration = Duration::from_secs(10);
/// After a failed accept, such as for want of file descriptors.
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);

pub type Body = UnsyncBoxBody<Bytes, io::Error>;
pub type Answer = std::pin::Pin<Box<dyn Future<Output = Response<Body>> + Send>>;
pub type Handler = Arc<dyn Fn(Request<Incoming>, SocketAddr) -> Answer + Send + Sync>;

/// It ends with its owner, and so do its connections.
pub struct Server(JoinHandle<()>);

impl Server {
    /// There is one request to a connection, which may last for `patience`.
    pub fn bind(address: SocketAddr, patience: Duration, handler: Handler) -> io::Result<Self> {
        let (listener, runtime) = (std::net::TcpListener::bind(address)?, super::side::runtime()?);
        listener.set_nonblocking(true)?;
        let _entered = runtime.enter();
        Ok(Server(runtime.spawn(serve(TcpListener::from_std(listener)?, patience, handler))))
    }

    /// Afterwards its address is free.
    pub async fn close(mut self) {
        self.0.abort();
        let _ = (&mut self.0).await;
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.abort();
    }
}

pub fn whole(bytes: impl Into<Bytes>) -> Body {
    use http_body_util::{BodyExt, Full};
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

async fn serve(listener: TcpListener, patience: Duration, handler: Handler) {
    let mut clients = JoinSet::new();
    loop {
        while clients.try_join_next().is_some() {}
        if clients.len() >= MAX_CLIENTS {
            clients.join_next().await;
        }
        let Ok((client, peer)) = listener.accept().await else {
            sleep(PAUSE_AFTER_ERROR).await;
            continue;
        };
        let handler = handler.clone();
        let service = service_fn(move |request| {
            let answer = handler(request, peer);
            async { Ok::<_, Infallible>(answer.await) }
        });
        let mut rules = http1::Builder::new();
        rules.timer(TokioTimer::new()).header_read_timeout(HEAD_PATIENCE).max_buf_size(MAX_HEAD_BYTES);
        let connection = rules
            .keep_alive(false)
            .half_close(true)
            .title_case_headers(true)
            .serve_connection(TokioIo::new(client), service);
        clients.spawn(timeout(patience, connection));
    }
}
