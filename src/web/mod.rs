//! `[web]`: the page, and the JSON behind it, which `docs/reference/api.md` describes. It changes nothing in the service.

mod about;
mod answers;
mod api;
mod assets;
mod download;
mod guard;
mod query;
mod site;
pub mod traffic;
mod workbench;

use std::{
    io,
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use http::{Method, Request, StatusCode};
use hyper::body::Incoming;

use self::{
    answers::{Answer, Refusal},
    assets::ASSETS,
    query::Query,
    site::Site,
    traffic::Traffic,
};
use crate::{
    config::{Config, Web},
    monitor::Asker,
    net::server::Server,
};

/// For one connection. A download of years may take long.
const PATIENCE: Duration = Duration::from_secs(30 * 60);

pub fn bind(settings: &Web, config: &Config, asker: Asker, traffic: Arc<Mutex<Traffic>>) -> io::Result<Server> {
    let site = Arc::new(Site::new(settings, config, asker, traffic));
    let handler = move |request, peer| {
        let answer = answer(site.clone(), request, peer);
        Box::pin(async { answers::secured(answer.await.unwrap_or_else(Refusal::into_response)) }) as _
    };
    Server::bind(settings.listen, PATIENCE, Arc::new(handler))
}

async fn answer(site: Arc<Site>, request: Request<Incoming>, peer: SocketAddr) -> Answer {
    site.guard.admit(request.headers(), peer.ip()).await?;
    let query = Query::parse(request.uri().query().unwrap_or_default());
    match (request.method(), request.uri().path()) {
        (&Method::POST, "/api/workbench") => workbench::run(site, request).await,
        (&Method::GET | &Method::HEAD, path) => match path {
            "/api/overview" => api::overview(site).await,
            "/api/groups" => api::groups(site, query).await,
            "/api/chart" => api::chart(site, query).await,
            "/api/export" => download::start(&site, &query).await,
            "/api/workbench" => Ok(workbench::describe(&site)),
            _ => {
                let asset = ASSETS.iter().find(|(own, ..)| *own == path);
                let (_, kind, bytes) =
                    asset.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "there is no such page"))?;
                Ok(answers::whole(kind, *bytes))
            }
        },
        _ => Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "the page can only be read")),
    }
}
