//! `/api/workbench`: a config from the page, on the last minutes of traffic.
//!
//! It runs in a process of its own, with no environment. So whatever it costs, and however it ends, the service goes on.

use std::{
    io::{self, Write},
    process::{Command, Stdio},
    sync::Arc,
    time::Duration,
};

use http::{Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use serde_json::{Value, json};
use tokio::{task::spawn_blocking, time::timeout};

use super::{
    answers::{self, Answer, Refusal},
    site::Site,
};
use crate::net::server::Body;

const MAX_BODY_BYTES: usize = 64 * 1024;
const PATIENCE: Duration = Duration::from_secs(10);

pub fn describe(site: &Site) -> Response<Body> {
    let (messages, since) = site.traffic.lock().expect("a panic aborts").count_and_start();
    answers::json(&json!({ "config": site.aggregates_text, "messages": messages, "since": since }))
}

pub async fn run(site: Arc<Site>, request: Request<Incoming>) -> Answer {
    // A browser sends this type to another site only if that agrees, which this one never does.
    if !request.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"))
    {
        return Err(Refusal::bad("send it as application/json"));
    }
    let body = timeout(PATIENCE, Limited::new(request.into_body(), MAX_BODY_BYTES).collect()).await;
    let too_much = || Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "send at most 64 KiB, within 10 s");
    let body: Value =
        serde_json::from_slice(&body.ok().and_then(Result::ok).ok_or_else(too_much)?.to_bytes()).unwrap_or_default();
    let config = body["config"].as_str().ok_or_else(|| Refusal::bad("send an object with the text in config"))?;
    let turn = timeout(PATIENCE, site.trying.clone().acquire_owned()).await;
    let turn = turn.map_err(|_| Refusal::unavailable("the workbench is busy; try again"))?;
    let input = site.traffic.lock().expect("a panic aborts").pack(config);
    let (outcome, _) = spawn_blocking(move || (try_out(&input), turn)).await.expect("a panic aborts");
    match outcome.map_err(|error| Refusal::unavailable(format!("the workbench cannot run: {error}")))? {
        Some(report) => Ok(answers::whole("application/json", report)),
        None => Err(Refusal::bad("this config takes too much time or memory for the workbench; use windrow replay")),
    }
}

fn try_out(input: &[u8]) -> io::Result<Option<Vec<u8>>> {
    // That is this very program, even if an upgrade has replaced its file.
    let mut command = Command::new("/proc/self/exe");
    command
        .arg("workbench")
        .env_clear()
        .current_dir("/")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = command.spawn()?;
    // It reads all before it writes anything.
    let _ = child.stdin.take().map(|mut pipe| pipe.write_all(input));
    let output = child.wait_with_output()?;
    Ok(output.status.success().then_some(output.stdout))
}
