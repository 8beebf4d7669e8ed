//! Responses, and the headers that all of them have.

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header};
use serde_json::{Value, json};

use crate::{
    history,
    net::server::{self, Body},
};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub type Answer = Result<Response<Body>, Refusal>;

pub struct Refusal(StatusCode, String);

impl Refusal {
    pub fn new(status: StatusCode, words: impl Into<String>) -> Self {
        Refusal(status, words.into())
    }

    pub fn bad(words: impl Into<String>) -> Self {
        Refusal::new(StatusCode::BAD_REQUEST, words)
    }

    pub fn unavailable(words: impl Into<String>) -> Self {
        Refusal::new(StatusCode::SERVICE_UNAVAILABLE, words)
    }

    pub fn into_response(self) -> Response<Body> {
        let mut response = json(&json!({ "error": self.1 }));
        *response.status_mut() = self.0;
        let challenge = HeaderValue::from_static("Basic realm=\"Windrow\", charset=\"UTF-8\"");
        response
            .headers_mut()
            .extend((self.0 == StatusCode::UNAUTHORIZED).then_some((header::WWW_AUTHENTICATE, challenge)));
        response
    }
}

impl From<history::Error> for Refusal {
    fn from(error: history::Error) -> Self {
        Refusal::unavailable(format!("the history cannot be read: {error}"))
    }
}

pub fn of(kind: &'static str, body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}

pub fn whole(kind: &'static str, bytes: impl Into<Bytes>) -> Response<Body> {
    of(kind, server::whole(bytes))
}

pub fn json(value: &Value) -> Response<Body> {
    whole("application/json", value.to_string())
}

pub fn secured(mut response: Response<Body>) -> Response<Body> {
    for (name, value) in [
        ("content-security-policy", POLICY),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "no-referrer"),
        ("cross-origin-resource-policy", "same-origin"),
        ("cache-control", "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
