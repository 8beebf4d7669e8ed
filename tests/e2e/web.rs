//! `[web]`: who is let in, what is kept from them, and the workbench. `tools/page/test.py` tests the page itself.

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::support::http::Server;
use crate::support::{BY_TENS, EACH_SAMPLE, PATIENCE, Site, free_address, run_offline, wait_until};

#[derive(Debug)]
struct Answer {
    status: u16,
    /// In lower case.
    head: String,
    body: String,
}

#[derive(Clone, Copy)]
struct Visitor {
    address: SocketAddr,
    host: &'static str,
    password: Option<&'static str>,
}

impl Visitor {
    fn send(self, method: &str, path: &str, kind: &str, body: &str) -> Answer {
        let Visitor { address, host, password } = self;
        let login = password.map(|it| format!("Authorization: Basic {}\r\n", BASE64_STANDARD.encode(format!(":{it}"))));
        let (login, length) = (login.unwrap_or_default(), body.len());
        let head = format!("Host: {host}\r\n{login}Content-Type: {kind}\r\nContent-Length: {length}\r\n");
        let (mut server, mut answer) = (TcpStream::connect(address).unwrap(), Vec::new());
        server.set_read_timeout(Some(PATIENCE)).unwrap();
        server.write_all(format!("{method} {path} HTTP/1.0\r\n{head}\r\n{body}").as_bytes()).unwrap();
        server.read_to_end(&mut answer).unwrap();
        let answer = String::from_utf8(answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        Answer {
            status: head.split(' ').nth(1).unwrap().parse().unwrap(),
            head: head.to_lowercase(),
            body: body.into(),
        }
    }

    fn get(self, path: &str) -> Answer {
        self.send("GET", path, "text/plain", "")
    }

    #[track_caller]
    fn json(self, path: &str) -> Value {
        parsed(self.get(path))
    }

    #[track_caller]
    fn try_out(self, config: &str) -> Value {
        parsed(self.send("POST", "/api/workbench", "application/json", &json!({ "config": config }).to_string()))
    }
}

#[track_caller]
fn parsed(answer: Answer) -> Value {
    assert_eq!(answer.status, 200, "{answer:?}");
    serde_json::from_str(&answer.body).unwrap()
}

/// `before` goes on from inside `[mqtt]`, and `web` from inside `[web]`.
fn site(before: &str, web: &str) -> (Site, Visitor) {
    let address = free_address();
    let site = Site::start("", "5", &format!("{before}\n[web]\nlisten = '{address}'\n{web}\n{EACH_SAMPLE}"));
    (site, Visitor { address, host: "127.0.0.1", password: None })
}

#[test]
fn check_refuses_a_page_on_the_network_without_a_password() {
    let check = |settings: &str| run_offline(&["check"], &format!("[web]\n{settings}"), "");
    for listen in ["0.0.0.0:8484", "[::]:8484"] {
        let refused = check(&format!("listen = '{listen}'"));
        assert!(refused.status != Some(0) && refused.log.contains("no password"), "{refused:?}");
        assert_ne!(check(&format!("listen = '{listen}'\npassword = ''")).status, Some(0));
        assert_eq!(check(&format!("listen = '{listen}'\npassword = 'quince'")).status, Some(0));
    }
    assert_eq!(check("listen = '127.0.0.1:8484'").status, Some(0));
}

#[test]
#[ignore = "needs mosquitto"]
fn only_known_names_are_answered_and_each_answer_has_the_content_policy() {
    let (_site, visitor) = site("", "hosts = ['gateway.example']");
    let known = ["127.0.0.1:80", "[::1]:80", "localhost", "Gateway.example:443"].map(|host| (host, 200));
    let foreign = ["other.example", "localhost.other.example", "other.example@localhost", ""].map(|host| (host, 403));
    for (host, status) in known.into_iter().chain(foreign) {
        for path in ["/", "/api/overview", "/api/export"] {
            let answer = Visitor { host, ..visitor }.get(path);
            assert_eq!(answer.status, status, "{host}{path}");
            assert!(answer.head.contains("content-security-policy: default-src 'none'"), "{answer:?}");
        }
    }
}

#[test]
#[ignore = "needs mosquitto"]
fn wrong_passwords_are_refused_and_many_are_turned_away() {
    let (mut site, stranger) = site("", "password = 'quince'");
    for path in ["/", "/api/overview", "/api/export", "/api/workbench"] {
        let answer = stranger.get(path);
        assert!(answer.status == 401 && answer.head.contains("www-authenticate: basic"), "{answer:?}");
        assert_eq!(Visitor { password: Some("quince"), ..stranger }.get(path).status, 200);
    }
    let guess = || Visitor { password: Some("quinc"), ..stranger }.get("/").status;
    let mut statuses =
        thread::scope(|scope| [(); 20].map(|()| scope.spawn(guess)).map(|it| it.join().unwrap())).to_vec();
    statuses.sort_unstable();
    statuses.dedup();
    assert_eq!(statuses, [401, 429]);
    site.assert_works();
}

#[test]
#[ignore = "needs mosquitto"]
fn no_answer_holds_a_secret_of_the_config() {
    let login = BASE64_STANDARD.encode("u:hush-http");
    let repeated = format!("hush-header hush%2Fquery hush/query {login} hush-http");
    let server = Server::start(move |_| (500, String::new(), repeated.clone()));
    let secrets = format!(
        "username = 'u'\npassword = 'hush-broker'\n\
        [[http]]\nname = 'one'\nurl = 'http://{0}/write?p=hush%2Fquery'\nusername = 'u'\npassword = 'hush-http'\n\
        headers = {{ X-Key = 'hush-header' }}",
        server.address
    );
    let (mut site, visitor) = site(&secrets, "password = 'hush-page'");
    let visitor = Visitor { password: Some("hush-page"), ..visitor };
    site.service.edit_and_reload("sample_count = 1", "# hush-comment\nsample_count = 1");
    site.send("a", [1]);
    let groups = "/api/groups?aggregate=default";
    wait_until("the server's answer to be shown", || visitor.get("/api/overview").body.contains("answered 500"));
    wait_until("the result", || visitor.get("/api/overview").status == 200 && visitor.json(groups)["total"] == 1);
    let chart = format!("/api/chart?id={}", visitor.json(groups)["groups"][0]["id"].as_str().unwrap());
    for path in ["/api/overview", groups, &chart, "/api/export", "/api/workbench"] {
        let answer = visitor.get(path);
        let shown = format!("{answer:?}");
        assert!(answer.status == 200 && !shown.contains("hush") && !shown.contains(&login), "{path}: {shown}");
    }
    let report = visitor.try_out(visitor.json("/api/workbench")["config"].as_str().unwrap());
    assert!(report["total"] == 1 && !report.to_string().contains("hush"), "{report}");
}

#[test]
#[ignore = "needs mosquitto"]
fn the_workbench_tries_a_config_on_recent_traffic_and_changes_nothing() {
    let (mut site, visitor) = site("", "");
    site.send("a", 0..20);
    site.results.take_through(|result| result.number("max") == 19.0);

    let error = &visitor.try_out("[[aggregate]]\nsample_intervall = '1s'")["error"];
    assert!(error["line"] == 2 && error["fix"].to_string().contains("sample_interval"), "{error}");
    let report = visitor.try_out(BY_TENS);
    let maxima = report["results"].as_array().unwrap().iter().map(|result| result["payload"]["max"].as_f64());
    assert_eq!((&report["messages"], maxima.collect()), (&json!(20), vec![Some(9.0), Some(19.0)]), "{report}");
    // A form on another site can send this type.
    assert_eq!(visitor.send("POST", "/api/workbench", "text/plain", r#"{"config": ""}"#).status, 400);
    site.assert_works();
}

#[test]
#[ignore = "needs mosquitto"]
fn the_workbench_reads_no_file_that_a_config_names() {
    let (site, visitor) = site("", "");
    let file = site.service.config_file().with_file_name("private");
    let settings = [
        "[mqtt]\nusername = 'u'\npassword_file = 'FILE'",
        "[mqtt]\nurl = 'mqtts://localhost'\nca_file = 'FILE'\ncert_file = 'FILE'\nkey_file = 'FILE'",
        "[web]\npassword_file = 'FILE'",
        "[[aggregate]]\ntimezone = 'FILE'",
        "[[aggregate]]\ntimezone = '../../..FILE'",
    ];
    let reports = || settings.map(|it| visitor.try_out(&it.replace("FILE", file.to_str().unwrap())));
    let while_missing = reports();
    assert!(while_missing[..3].iter().all(|report| report["error"].is_null()), "{while_missing:?}");
    // Whatever read it would answer differently now.
    fs::copy("/usr/share/zoneinfo/Europe/Stockholm", &file).unwrap();
    assert_eq!(reports(), while_missing);
}
