//! An HTTP server that answers by a rule, and the least of a client.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use flate2::read::GzDecoder;

#[derive(Clone)]
pub struct Request {
    /// In lower case.
    pub head: String,
    pub body: String,
    pub at: Instant,
    pub status: u16,
}

pub struct Server {
    pub address: SocketAddr,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// `answer` is given each body, and gives the status, further lines of the head, and the body.
    pub fn start(mut answer: impl FnMut(&str) -> (u16, String, String) + Send + 'static) -> Self {
        let (listener, requests) =
            (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap(), Arc::new(Mutex::new(Vec::new())));
        let server = Server { address: listener.local_addr().unwrap(), requests: requests.clone() };
        thread::spawn(move || {
            for mut client in listener.incoming().flatten().map(BufReader::new) {
                while let Some((head, body)) = read_request(&mut client) {
                    let (status, lines, text) = answer(&body);
                    requests.lock().unwrap().push(Request { head, body, at: Instant::now(), status });
                    let whole = format!("HTTP/1.1 {status} X\r\n{lines}Content-Length: {}\r\n\r\n{text}", text.len());
                    let _ = client.get_mut().write_all(whole.as_bytes());
                }
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn read_request(client: &mut impl BufRead) -> Option<(String, String)> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        client.read_line(&mut head).ok().filter(|&length| length > 0)?;
    }
    let head = head.to_lowercase();
    let mut body = vec![0; head.split("content-length: ").nth(1)?.lines().next()?.parse().ok()?];
    client.read_exact(&mut body).ok()?;
    let text = if head.contains("content-encoding: gzip") { gunzip(&body) } else { String::from_utf8(body).unwrap() };
    Some((head, text))
}

pub fn gunzip(bytes: &[u8]) -> String {
    std::io::read_to_string(GzDecoder::new(bytes)).unwrap()
}

/// The body of the answer. `None` if there is none.
pub fn ask(address: SocketAddr, method: &str, path: &str) -> Option<String> {
    let (mut server, mut answer) = (TcpStream::connect(address).ok()?, String::new());
    server
        .write_all(format!("{method} {path} HTTP/1.0\r\nHost: {address}\r\nContent-Length: 0\r\n\r\n").as_bytes())
        .ok()?;
    server.read_to_string(&mut answer).ok()?;
    Some(answer.split_once("\r\n\r\n")?.1.into())
}
