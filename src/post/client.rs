//! One request after another to one server, over a connection that is kept. It follows no redirect.

use std::{
    cmp::Reverse,
    error::Error,
    io,
    time::{Duration, SystemTime},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::bodies;
use crate::{
    config::{BodyFormat, Http},
    model::{
        item::Item,
        text::excerpt,
        time::{spell, to_duration},
    },
    net::{self, tls_advice},
};

/// So much of an answer is read. It may repeat the lines that it refuses.
const MAX_ANSWER_BYTES: usize = 16 * 1024;
/// Higher levels take several times as long, and save a third.
const GZIP_LEVEL: u32 = 2;
/// A shorter part of a header or the query is no secret, and may occur in any message.
const SHORTEST_SECRET: usize = 4;
/// Parameters that only say where to write.
const PUBLIC_PARAMETERS: [&str; 5] = ["db", "org", "bucket", "precision", "rp"];

type Failure = Box<dyn Error + Send + Sync>;

/// Why a request was not taken.
#[derive(Clone, Debug, Default)]
pub struct Trouble {
    /// `None` if there was no answer.
    pub status: Option<u16>,
    /// It holds no secret.
    pub words: String,
    pub retry_after: Option<Duration>,
    /// The answer's body. It is not for the log.
    pub(super) answer: String,
}

pub struct Client {
    pub settings: Http,
    sender: Option<SendRequest<Full<Bytes>>>,
    /// Of bodies, as they were sent.
    pub bytes_sent: u64,
}

impl Client {
    pub fn new(settings: Http) -> Self {
        Client { settings, sender: None, bytes_sent: 0 }
    }

    /// Sends a request with no result in it.
    pub async fn probe(&mut self) -> Result<(), Trouble> {
        match self.send(bodies::body(self.settings.format, &[])).await {
            // Some versions of InfluxDB insist on one, after they have checked all else.
            Err(trouble) if trouble.status == Some(400) && trouble.answer.contains("requires points") => Ok(()),
            outcome => outcome,
        }
    }

    pub(super) async fn post(&mut self, items: &[Item]) -> Result<(), Trouble> {
        let body = bodies::body(self.settings.format, items);
        if body.is_empty() { Ok(()) } else { self.send(body).await }
    }

    async fn send(&mut self, body: Vec<u8>) -> Result<(), Trouble> {
        let body = Bytes::from(if self.settings.is_gzipped { bodies::gzip(&body, GZIP_LEVEL) } else { body });
        let patience = self.settings.timeout;
        let words = match timeout(to_duration(patience), self.exchange(body)).await {
            Ok(Ok(answer)) if answer.status().is_success() => return Ok(()),
            Ok(Ok(answer)) => return Err(self.trouble(answer)),
            Ok(Err(failure)) => explain(&*failure),
            Err(_) => format!("no answer within {}", spell(patience)),
        };
        Err(Trouble { words: self.without_secrets(&words), ..Trouble::default() })
    }

    /// A connection is kept only after a whole answer.
    async fn exchange(&mut self, body: Bytes) -> Result<Response<String>, Failure> {
        let (mut sender, answer) = loop {
            let kept = self.sender.take().filter(|sender| !sender.is_closed());
            let was_kept = kept.is_some();
            let mut sender = if let Some(sender) = kept { sender } else { self.connect().await? };
            let request = self.request(body.clone())?;
            self.bytes_sent += body.len() as u64;
            match async {
                sender.ready().await?;
                sender.send_request(request).await
            }
            .await
            {
                // The server may have closed an idle connection just now.
                Err(_) if was_kept => {}
                answer => break (sender, answer?),
            }
        };
        let ((head, mut rest), mut text) = (answer.into_parts(), Vec::new());
        while text.len() < MAX_ANSWER_BYTES {
            let Some(frame) = rest.frame().await else {
                self.sender = sender.ready().await.ok().map(|()| sender);
                break;
            };
            text.extend(frame?.into_data().unwrap_or_default());
        }
        Ok(Response::from_parts(head, String::from_utf8_lossy(&text).into()))
    }

    async fn connect(&self) -> Result<SendRequest<Full<Bytes>>, Failure> {
        let (host, port) = self.settings.url.host_and_port();
        let (tcp, _) = net::connect(host, port, to_duration(self.settings.timeout)).await?;
        let socket: net::Socket = match &self.settings.tls {
            None => Box::new(tcp),
            Some(tls) => {
                let name = ServerName::try_from(host.to_owned())?;
                Box::new(TlsConnector::from(tls.client.clone()).connect(name, tcp).await?)
            }
        };
        let (sender, connection) = handshake(TokioIo::new(socket)).await?;
        tokio::spawn(connection);
        Ok(sender)
    }

    fn request(&self, body: Bytes) -> Result<Request<Full<Bytes>>, Failure> {
        let Http { url, format, headers, is_gzipped, .. } = &self.settings;
        let query = url.0.query().map(|query| format!("?{query}")).unwrap_or_default();
        let mut request = Request::post(format!("{}{query}", url.0.path()))
            .header(header::HOST, url.0.authority().map_or("", |authority| authority.as_str()))
            .header(header::USER_AGENT, concat!("windrow/", env!("CARGO_PKG_VERSION")))
            .header(
                header::CONTENT_TYPE,
                if *format == BodyFormat::Json { "application/json" } else { "text/plain; charset=utf-8" },
            )
            .header(header::CONTENT_LENGTH, body.len())
            .body(Full::new(body))?;
        request
            .headers_mut()
            .extend(is_gzipped.then_some((header::CONTENT_ENCODING, HeaderValue::from_static("gzip"))));
        request.headers_mut().extend(headers.clone());
        Ok(request)
    }

    fn trouble(&self, answer: Response<String>) -> Trouble {
        let (status, text) = (answer.status(), |name| answer.headers().get(name).and_then(|value| value.to_str().ok()));
        let advice = match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => "; check headers, or username and password".into(),
            StatusCode::NOT_FOUND => "; check url, and that its database or bucket exists".into(),
            _ if status.is_redirection() => {
                let elsewhere = text(header::LOCATION).and_then(|to| to.split('?').next()).unwrap_or("elsewhere");
                format!("; no redirect is followed, so set url to {}", excerpt(&self.without_secrets(elsewhere)))
            }
            _ => String::new(),
        };
        let said = excerpt(&self.without_secrets(answer.body().trim()));
        let words = format!("it answered {status}{}{said}{advice}", if said.is_empty() { "" } else { ": " });
        let retry_after = text(header::RETRY_AFTER).and_then(wait_until);
        Trouble { status: Some(status.as_u16()), words, retry_after, answer: answer.into_body() }
    }

    /// A server may repeat what it was sent, as it came or decoded.
    fn without_secrets(&self, text: &str) -> String {
        let mut secrets = Vec::new();
        for value in self.settings.headers.values().map(|value| String::from_utf8_lossy(value.as_bytes())) {
            secrets.extend(value.split(' ').next_back().map(String::from));
            secrets.extend(password_of(&value));
        }
        for (key, value) in self.settings.url.parameters().filter(|(key, _)| !PUBLIC_PARAMETERS.contains(key)) {
            let pair = format!("{key}={value}");
            secrets.extend(form_urlencoded::parse(pair.as_bytes()).map(|(_, decoded)| decoded.into_owned()));
            secrets.push(value.into());
        }
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        // One may be part of another.
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        secrets.iter().fold(text.into(), |text: String, secret| text.replace(secret, "(secret)"))
    }
}

fn password_of(authorization: &str) -> Option<String> {
    let login = BASE64_STANDARD.decode(authorization.strip_prefix("Basic ")?).ok()?;
    Some(String::from_utf8_lossy(&login).split_once(':')?.1.into())
}

/// Seconds, or a date.
fn wait_until(retry_after: &str) -> Option<Duration> {
    let until_date = || {
        let date = chrono::DateTime::parse_from_rfc2822(retry_after).ok()?;
        SystemTime::from(date).duration_since(SystemTime::now()).ok()
    };
    retry_after.trim().parse().ok().map(Duration::from_secs).or_else(until_date)
}

fn explain(failure: &(dyn Error + 'static)) -> String {
    let tls = failure.downcast_ref::<io::Error>().and_then(|error| error.get_ref()?.downcast_ref());
    match (tls, failure.source()) {
        (Some(tls), _) => tls_advice::explain(tls, tls_advice::SERVER),
        (None, Some(cause)) => format!("{failure}: {}", explain(cause)),
        (None, None) => failure.to_string(),
    }
}
