//! Who may see the page: the name that it is called by, and the password.

use std::{
    collections::HashMap,
    net::IpAddr,
    sync::Mutex,
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, StatusCode, header, uri::Authority};
use ring::digest::{Digest, SHA256, digest};
use subtle::ConstantTimeEq;

use super::answers::Refusal;
use crate::config::Web;

/// After a wrong password, the next from that address waits for this long, and twice as long each further time.
const FIRST_PENALTY: Duration = Duration::from_millis(250);
const LONGEST_PENALTY: Duration = Duration::from_secs(4);
/// A longer queue of guesses is turned away, so that it cannot take all connections.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const FORGIVEN_AFTER: Duration = Duration::from_secs(600);
/// Further addresses share one penalty.
const MAX_GUESSERS: usize = 256;

pub struct Guard {
    hosts: Vec<String>,
    /// Digests are compared, so that the time taken says nothing of the length either.
    password: Option<Digest>,
    /// When each may try again, and its latest penalty.
    guessers: Mutex<HashMap<Option<IpAddr>, (Instant, Duration)>>,
}

impl Guard {
    pub fn new(settings: &Web) -> Self {
        let own = rustix::system::uname().nodename().to_string_lossy().to_lowercase();
        let hosts =
            ["localhost".into(), format!("{own}.local"), own].into_iter().chain(settings.hosts.clone()).collect();
        let password = settings.password.as_ref().map(|password| digest(&SHA256, password.reveal().as_bytes()));
        Guard { hosts, password, guessers: Mutex::default() }
    }

    pub async fn admit(&self, headers: &HeaderMap, peer: IpAddr) -> Result<(), Refusal> {
        let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
        if !text(header::HOST).is_some_and(|host| self.knows(host)) {
            return Err(Refusal::new(
                StatusCode::FORBIDDEN,
                "it is not known by this name; add the name to hosts in [web]",
            ));
        }
        let Some(wanted) = self.password else { return Ok(()) };
        let denied = || Refusal::new(StatusCode::UNAUTHORIZED, "give the password of [web], with any user name");
        let (_, encoded) = text(header::AUTHORIZATION).and_then(|it| it.split_once(' ')).ok_or_else(denied)?;
        let login = BASE64_STANDARD.decode(encoded.trim()).unwrap_or_default();
        let given = login.splitn(2, |&byte| byte == b':').nth(1).unwrap_or_default();
        let is_right = digest(&SHA256, given).as_ref().ct_eq(wanted.as_ref()).into();
        tokio::time::sleep(self.take_turn(peer, is_right)?).await;
        if is_right { Ok(()) } else { Err(denied()) }
    }

    /// Another site could lead a browser here under a name of its own, but not under an address.
    fn knows(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let name = authority.host().trim_matches(['[', ']']).trim_end_matches('.').to_lowercase();
        !host.contains('@') && (name.parse::<IpAddr>().is_ok() || self.hosts.contains(&name))
    }

    /// How long to wait before the answer. A right password waits too, or its speed would give it away.
    fn take_turn(&self, peer: IpAddr, is_right: bool) -> Result<Duration, Refusal> {
        let (mut guessers, now) = (self.guessers.lock().expect("a panic aborts"), Instant::now());
        guessers.retain(|_, (next, _)| now < *next + FORGIVEN_AFTER);
        let key = Some(peer).filter(|_| guessers.len() < MAX_GUESSERS || guessers.contains_key(&Some(peer)));
        let (turn, penalty) =
            guessers.get(&key).map_or((now, Duration::ZERO), |&(next, penalty)| (next.max(now), penalty));
        if turn - now > LONGEST_WAIT {
            return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, "too many wrong passwords; wait a little"));
        }
        if !is_right {
            let penalty = (2 * penalty).clamp(FIRST_PENALTY, LONGEST_PENALTY);
            guessers.insert(key, (turn + penalty, penalty));
        }
        Ok(turn - now)
    }
}
