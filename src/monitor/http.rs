//! `metrics_listen`: `/metrics` and `/health`, one request to a connection.

use std::{io, net::SocketAddr, sync::Arc};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::{sleep, timeout},
};

use super::{Asker, PATIENCE, PAUSE_AFTER_ERROR, Server, metrics};

/// Further clients wait in the kernel's queue.
const MAX_CLIENTS: usize = 32;
const MAX_REQUEST_BYTES: usize = 8 * 1024;

pub fn bind(address: SocketAddr, asker: Asker) -> io::Result<Server> {
    let listener = std::net::TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    Ok(Server(tokio::spawn(serve(TcpListener::from_std(listener)?, asker))))
}

async fn serve(listener: TcpListener, asker: Asker) {
    let places = Arc::new(Semaphore::new(MAX_CLIENTS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((client, _)) = listener.accept().await else {
            sleep(PAUSE_AFTER_ERROR).await;
            continue;
        };
        let asker = asker.clone();
        tokio::spawn(async move {
            let _ = timeout(PATIENCE, answer(client, asker)).await;
            drop(place);
        });
    }
}

async fn answer(mut client: TcpStream, asker: Asker) -> Option<()> {
    let (method, path) = read_request(&mut client).await.unwrap_or_default();
    let (code, body) = match (method.as_str(), path.split('?').next()?) {
        ("GET" | "HEAD", "/metrics") => ("200 OK", metrics::render(&asker.ask().await?)),
        ("GET" | "HEAD", "/health") => match asker.ask().await?.illness() {
            None => ("200 OK", "ok\n".into()),
            Some(illness) => ("503 Service Unavailable", format!("{illness}\n")),
        },
        ("GET" | "HEAD", _) => ("404 Not Found", "there are /metrics and /health\n".into()),
        _ => ("400 Bad Request", "only GET and HEAD are answered\n".into()),
    };
    let response = format!(
        "HTTP/1.1 {code}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\nContent-Length: {}\r\n\
         Connection: close\r\n\r\n{}",
        body.len(),
        if method == "HEAD" { "" } else { &body },
    );
    client.write_all(response.as_bytes()).await.ok()
}

/// Its method and path.
async fn read_request(client: &mut TcpStream) -> Option<(String, String)> {
    let (mut bytes, mut length) = (vec![0; MAX_REQUEST_BYTES], 0);
    loop {
        length += client.read(&mut bytes[length..]).await.ok().filter(|&read| read > 0)?;
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        if request.parse(&bytes[..length]).ok()?.is_complete() {
            return Some((request.method?.into(), request.path?.into()));
        }
    }
}
