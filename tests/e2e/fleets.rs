//! One config on many gateways: `include`, `[variables]`, and the example in `config/fleet`.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{Mosquitto, Process, Publisher, Service, Site, Subscriber, WINDROW, sample};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/config/fleet");

/// The exit status, and all that it printed.
fn windrow(folder: impl AsRef<Path>, arguments: &str, environment: &[(&str, &str)]) -> (i32, String) {
    let mut command = Command::new(WINDROW);
    command.args(arguments.split(' ')).current_dir(&folder).env_clear().envs(environment.iter().copied());
    let done = command.env("STATE_DIRECTORY", "none").output().unwrap();
    (done.status.code().unwrap(), String::from_utf8([done.stdout, done.stderr].concat()).unwrap())
}

fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("conf.d")).unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

#[test]
fn included_files_come_once_each_in_order_of_name_with_their_own_folder() {
    let folder = folder_with(&[
        ("windrow.toml", "include = ['conf.d/*.toml', 'conf.d/a.toml', '*.toml']"),
        ("conf.d/b.toml", "\u{feff}[[aggregate]]\r\nname = 'b'\r\nfrom = 'a'\r\nvalue_property = 'max'"),
        (
            "conf.d/a.toml",
            "[[aggregate]]\nname = 'a'\n[[http]]\nurl = 'http://nas/'\nusername = 'u'\npassword_file = 'p'",
        ),
        ("conf.d/p", "secret"),
        ("conf.d/.a.toml", "an editor's"),
        ("conf.d/a.toml~", "a backup"),
    ]);
    let (status, said) = windrow(&folder, "check -c windrow.toml", &[]);
    assert_eq!(status, 0, "{said}");
    assert!(said.contains("It includes conf.d/a.toml.\nIt includes conf.d/b.toml.\nWindrow"), "{said}");
    assert_eq!(said.matches("The aggregate ").count(), 2, "{said}");
}

#[test]
fn an_error_in_an_included_file_names_that_file_and_line() {
    for (text, words) in [
        ("[[aggregate]]\nsample_interval = 'soon'", "not a duration"),
        ("\n[[aggregate]", "not valid TOML"),
        ("[[aggregate]]\nname = 'main'", "another aggregate"),
        ("[[aggregate]]\npublish = '${SITE}/a'", "${SITE} is not declared"),
        ("\n[service]", "move it to the main file"),
        ("\ninclude = 'b.toml'", "move it to the main file"),
    ] {
        let main = "include = 'conf.d/*.toml'\n[[aggregate]]\nname = 'main'";
        let folder = folder_with(&[("windrow.toml", main), ("conf.d/0.toml", ""), ("conf.d/a.toml", text)]);
        let (status, said) = windrow(&folder, "check -c windrow.toml", &[]);
        assert!(status == 78 && said.starts_with("error: conf.d/a.toml, line 2: ") && said.contains(words), "{said}");
    }
}

#[test]
fn each_command_needs_only_the_variables_that_it_uses_and_shows_no_secret() {
    let all = [("SITE", "oslo"), ("PASSWORD", "hunter2")];
    for (arguments, environment, status, words) in [
        ("check", &all[..], 0, "\"sites/oslo/{name}\""),
        ("check", &all[..1], 78, "PASSWORD: it is required"),
        ("check", &[all[0], ("PASSWORD", "")], 78, "PASSWORD: it is required"),
        ("run", &all[..1], 78, "PASSWORD: it is required"),
        ("check --no-secrets", &[], 0, "PASSWORD has no value here"),
        ("replay", &all[..1], 0, ""),
        ("replay", &[], 78, "conf.d/temperatures.toml, line 4: publish: it needs SITE"),
        ("test cases.toml", &[("SITE", "bergen")], 0, "1 case passed"),
        ("status", &[], 1, "not running"),
    ] {
        let (found, said) = windrow(EXAMPLE, &format!("{arguments} -c windrow.toml"), environment);
        assert!(found == status && said.contains(words) && !said.contains("hunter2"), "{arguments}: {found}, {said}");
    }
}

#[test]
fn an_address_can_be_checked_without_its_variables() {
    let config = "[variables]\nA = { required = true }\n[mqtt]\nurl = 'mqtt://${A}:${A}'\n\
        [uplink]\nurl = '${A}'\nca_file = 'absent'\n[[http]]\nurl = '${A}/write?p=${A}'";
    let (status, said) = windrow(folder_with(&[("a", config)]), "check --no-secrets -c a", &[]);
    assert_eq!(status, 0, "{said}");
    let (_, said) =
        windrow(folder_with(&[("a", &format!("{config}\ntimeout = '${{A}}'"))]), "check --no-secrets -c a", &[]);
    assert!(said.contains("set A in the environment"), "{said}");
}

#[test]
#[ignore = "needs mosquitto"]
fn a_reload_takes_all_files_or_none() {
    let broker = Mosquitto::start("");
    let each = |name: &str, count: &str| {
        format!(
            "[[aggregate]]\nname = '{name}'\nsubscribe = 'sensors/{name}'\nsample_mode = 'count'\nsample_count = {count}"
        )
    };
    let folder = folder_with(&[("conf.d/a.toml", &each("a", "1")), ("conf.d/b.toml", &each("b", "1"))]);
    let config = format!(
        "include = '{}/conf.d/*.toml'\n[mqtt]\nurl = 'mqtt://{}'\n{}",
        folder.path().display(),
        broker.address,
        crate::support::MARKER
    );
    let service = Service::start_on(Vec::new(), &config);
    service.wait_until_listening();
    let mut site = Site::around(service, broker);
    for (count_of_b, answer, expected) in [("'two'", "b.toml, line 5", &[1, 1][..]), ("2", "reloaded the", &[2])] {
        fs::write(folder.path().join("conf.d/a.toml"), each("a", "2")).unwrap();
        fs::write(folder.path().join("conf.d/b.toml"), each("b", count_of_b)).unwrap();
        assert!(site.service.hang_up().contains(answer));
        site.send("a", [1, 2]);
        assert_eq!(Vec::from_iter(site.catch_up().iter().map(|result| result.count())), expected);
    }
}

#[test]
#[ignore = "needs mosquitto"]
fn one_config_serves_two_sites_under_a_roll_up() {
    let (hub, states) = (Mosquitto::start(""), TempDir::new().unwrap());
    let run = |config: &str, site: &str, local: &Mosquitto| {
        let mut command = Command::new(WINDROW);
        command.args(["run", "-c", config]).current_dir(EXAMPLE).env("STATE_DIRECTORY", states.path().join(site));
        command.env("LOCAL", format!("mqtt://{}", local.address)).env("HUB", format!("mqtt://{}", hub.address));
        let process =
            Process::spawn(command.envs([("SITE", site), ("PASSWORD", "p"), ("EVERY", "1s"), ("GRACE", "5s")]));
        process.wait_for_log("listening to");
        process
    };
    let _roll_up = run("hub.toml", "hub", &hub);
    let [of_sites, of_all] = ["sites/#", "aggregates/#"].map(|filter| Subscriber::connect(hub.address, filter));
    let _sites = [("oslo", -18), ("bergen", -22)].map(|(site, value)| {
        let local = Mosquitto::start("");
        let (gateway, mut sensors) = (run("windrow.toml", site, &local), Publisher::connect(local.address));
        sensors.publish("sensors/a", sample("freezer", value));
        sensors.flush();
        assert_eq!(of_sites.next().topic, format!("sites/{site}/freezer"));
        (gateway, local)
    });
    let (mut count, mut sum) = (0, 0.0);
    while count < 2 {
        let result = of_all.next();
        (count, sum) = (count + result.count(), sum + result.number("average") * result.count() as f64);
    }
    assert_eq!((count, sum), (2, -40.0));
}
