//! `metrics_listen`: `/metrics` and `/health`.

use std::{io, net::SocketAddr, sync::Arc};

use http::{Method, Response, StatusCode, header};

use super::{Asker, PATIENCE, metrics};
use crate::net::server::{Body, Server, whole};

pub fn bind(address: SocketAddr, asker: Asker) -> io::Result<Server> {
    Server::bind(
        address,
        PATIENCE,
        Arc::new(move |request, _| {
            Box::pin(answer(request.method().clone(), request.uri().path().into(), asker.clone()))
        }),
    )
}

async fn answer(method: Method, path: String, asker: Asker) -> Response<Body> {
    let (code, body) = match path.as_str() {
        _ if ![Method::GET, Method::HEAD].contains(&method) => {
            (StatusCode::BAD_REQUEST, "only GET and HEAD are answered\n".into())
        }
        "/metrics" | "/health" => match asker.request(false).await {
            None => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n".into()),
            Some(status) if path == "/metrics" => (StatusCode::OK, metrics::render(&status)),
            Some(status) => match status.illness() {
                None => (StatusCode::OK, "ok\n".into()),
                Some(illness) => (StatusCode::SERVICE_UNAVAILABLE, format!("{illness}\n")),
            },
        },
        _ => (StatusCode::NOT_FOUND, "there are /metrics and /health\n".into()),
    };
    let answer =
        Response::builder().status(code).header(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8");
    answer.body(whole(body)).expect("the header is valid")
}
