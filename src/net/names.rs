//! From a host's name to its addresses.

use std::{
    io,
    net::{IpAddr, SocketAddr, ToSocketAddrs},
    process::{Command, Stdio},
};

/// A static build knows only `/etc/hosts` and DNS. It cannot load the modules that resolve `.local` and the like for
/// other programs, so it asks the system's own tool first.
const IS_STATIC: bool = cfg!(any(target_env = "musl", target_feature = "crt-static"));

pub async fn resolve(host: String, port: u16) -> io::Result<Vec<SocketAddr>> {
    if let Ok(address) = host.parse() {
        return Ok(vec![SocketAddr::new(address, port)]);
    }
    let look_up = move || match IS_STATIC.then(|| ask_the_system(&host)).filter(|found| !found.is_empty()) {
        Some(found) => Ok(found.into_iter().map(|address| SocketAddr::new(address, port)).collect()),
        None => (host, port).to_socket_addrs().map(Vec::from_iter),
    };
    tokio::task::spawn_blocking(look_up).await?
}

/// Empty if there is no `getent`, or it knows of none.
fn ask_the_system(host: &str) -> Vec<IpAddr> {
    let answer = Command::new("getent").args(["ahosts", "--", host]).stdin(Stdio::null()).output();
    let lines = String::from_utf8_lossy(answer.as_ref().map_or(&[], |answer| &answer.stdout));
    let mut found: Vec<_> = lines.lines().filter_map(|line| line.split_whitespace().next()?.parse().ok()).collect();
    // Each comes once for each kind of socket.
    found.dedup();
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_system_gives_each_address_once() {
        let found = ask_the_system("localhost");
        assert!(matches!(found.len(), 1 | 2) && found.iter().all(IpAddr::is_loopback), "{found:?}");
    }
}
