//! `windrow watch`, where its output is no terminal. The table has its tests beside its code.

use std::fs;

use tempfile::NamedTempFile;

use crate::support::{EACH_SAMPLE, Mosquitto, Process, Site, wait_until};

#[test]
#[ignore = "needs mosquitto"]
fn prints_a_safe_line_for_each_result_and_leaves_the_service_alone() {
    let mut site = Site::start("", "5", EACH_SAMPLE);
    let output = NamedTempFile::new().unwrap();
    let mut watch = Process::spawn(site.service.command("watch").stdout(output.reopen().unwrap()));
    watch.wait_for_log("watching");
    site.sensors.publish("sensors/a", r#"{"name":"boiler\u001b[2J\n","value":21.5}"#);
    site.sensors.publish("sensors/a", r#"{"name":"boiler"}"#);
    wait_until("a line", || fs::read_to_string(&output).unwrap().ends_with('\n'));
    watch.wait_for_log("no value");
    assert!(watch.terminate().success());
    let text = fs::read_to_string(&output).unwrap();
    assert!(text.ends_with("Z  boiler\\u{1b}[2J\\n  average=21.5 min=21.5 max=21.5 count=1\n"), "{text:?}");
    site.service.assert_stayed_connected();
}

#[test]
#[ignore = "needs mosquitto"]
fn prints_each_result_of_a_batch() {
    let uplink = Mosquitto::start("");
    let batching = "batch_every = '1s'\nbatch_topic = 'batches'\ncompress = 'gzip'";
    let mut site =
        Site::start("", "5", &format!("[uplink]\nurl = 'mqtt://{}'\n{batching}\n{EACH_SAMPLE}", uplink.address));
    let output = NamedTempFile::new().unwrap();
    let watch = Process::spawn(site.service.command("watch").stdout(output.reopen().unwrap()));
    watch.wait_for_log("watching");
    site.sensors.publish("sensors/a", r#"{"name":"a","value":1}"#);
    site.sensors.publish("sensors/a", r#"{"name":"b","value":2}"#);
    let shows = |text| fs::read_to_string(&output).unwrap().contains(text);
    wait_until("both lines", || shows(" a  average=1 ") && shows(" b  average=2 "));
}
