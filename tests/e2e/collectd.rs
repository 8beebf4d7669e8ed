//! The shipped example, fed by a real collectd.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{Mosquitto, Process, Service, Subscriber};

#[test]
#[ignore = "needs mosquitto and collectd"]
fn collectd_feeds_its_example() {
    let (broker, folder) = (Mosquitto::start(""), TempDir::new().unwrap());
    let example = fs::read_to_string("config/examples/collectd.toml").unwrap().replace("\"1m\"", "\"1s\"");
    let service = Service::listening(broker.address, "5", &example);
    let results = Subscriber::connect(broker.address, "aggregates/#");

    let (counted, config) = (folder.path().join("counted"), folder.path().join("collectd.conf"));
    fs::create_dir(&counted).unwrap();
    ["a", "b", "c"].iter().for_each(|name| fs::write(counted.join(name), "1234").unwrap());
    let (base, host, port) = (folder.path(), broker.address.ip(), broker.address.port());
    let settings = format!(
        "Hostname \"pi\"\nFQDNLookup false\nInterval 0.25\nBaseDir {base:?}\n\
         LoadPlugin load\nLoadPlugin filecount\nLoadPlugin mqtt\n\
         <Plugin filecount>\n<Directory {counted:?}>\nInstance \"inbox\"\n</Directory>\n</Plugin>\n\
         <Plugin mqtt>\n<Publish \"windrow\">\nHost \"{host}\"\nPort \"{port}\"\n</Publish>\n</Plugin>\n"
    );
    fs::write(&config, settings).unwrap();
    let _collectd = Process::spawn(Command::new("/usr/sbin/collectd").arg("-f").arg("-C").arg(&config));

    let next = |name: &str| results.take_through(|result| result.name() == name).pop().unwrap();
    assert_eq!(next("pi/filecount-inbox/files").number("average"), 3.0);
    assert_eq!(next("pi/filecount-inbox/bytes").number("max"), 12.0);
    assert!(next("pi/load/load").number("second") >= 0.0);
    assert!(!service.process.log().contains("reject"), "{}", service.process.log());
}
