//! `windrow discover`, from a broker's traffic to a service that runs on its output.

use std::fs;
use std::process::Command;

use rumqttc::QoS;
use tempfile::TempDir;

use crate::support::{Mosquitto, Process, Publisher, Subscriber, WINDROW, counts, free_address};

#[test]
fn says_so_when_there_is_no_broker() {
    let broker = format!("mqtt://{}", free_address());
    let output = Command::new(WINDROW).args(["discover", "--broker", &broker]).output().unwrap();
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot connect"));
}

#[test]
#[ignore = "needs mosquitto"]
fn its_output_runs_on_the_broker_of_the_config_that_it_was_given() {
    let (broker, folder) = (Mosquitto::start(""), TempDir::new().unwrap());
    let windrow = |arguments: &[&str]| {
        let mut command = Command::new(WINDROW);
        command.args(arguments).current_dir(&folder).env("STATE_DIRECTORY", folder.path().join("state"));
        command
    };
    let login = format!("[mqtt]\nurl = 'mqtt://{}'\nusername = 'me'", broker.address);
    fs::write(folder.path().join("login.toml"), format!("{login}\npassword = 'marmalade-7'")).unwrap();
    let discover = || windrow(&["discover", "-c", "login.toml", "--seconds", "2"]).output().unwrap();
    assert_eq!(discover().status.code(), Some(1), "there is nothing to find yet");

    let mut sensors = Publisher::connect(broker.address);
    let mut send = |retain| {
        sensors.publish_with("farm/barn/celsius", QoS::AtLeastOnce, retain, "4.5");
        sensors.publish_with("farm/dairy/celsius", QoS::AtLeastOnce, retain, "7");
        sensors.flush();
    };
    send(true);
    let config = String::from_utf8(discover().stdout).unwrap();
    assert!(config.contains("username = ") && !config.contains("marmalade"), "{config}");
    // Only so that the test need not wait for a window of 30 s.
    fs::write(folder.path().join("found.toml"), config.replace("\"30s\"", "\"1s\"")).unwrap();
    let service = Process::spawn(&mut windrow(&["run", "-c", "found.toml"]));
    service.wait_for_log("listening to");
    let results = Subscriber::connect(broker.address, "aggregates/farm/#");
    send(false);
    assert_eq!(counts(&[results.next(), results.next()]), [("barn", 1), ("dairy", 1)]);
}
