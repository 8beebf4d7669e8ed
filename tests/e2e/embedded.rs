//! The main job against rumqttd, which runs inside the test, so that nothing has to be installed.

use std::net::{SocketAddr, TcpStream};
use std::thread;

use crate::support::{EACH_SECOND, Service, assert_exact_statistics, free_address, wait_until};

#[test]
fn falls_back_to_mqtt_3_1_1_and_gives_exact_statistics() {
    let broker = Rumqttd::start();
    broker.does_the_main_job(broker.v4, "MQTT 3.1.1", "");
}

#[test]
fn prefers_mqtt_5_and_gives_exact_statistics() {
    let broker = Rumqttd::start();
    // rumqttd panics when it passes a result's user property on to a 3.1.1 subscriber.
    let uplink = format!("[uplink]\nurl = 'mqtt://{}'\nprotocol = '3.1.1'", broker.v4);
    broker.does_the_main_job(broker.v5, "MQTT 5", &uplink);
}

/// One broker with a listener for each protocol. It cannot be stopped, and ends with the tests.
struct Rumqttd {
    v4: SocketAddr,
    v5: SocketAddr,
}

impl Rumqttd {
    fn start() -> Self {
        let (v4, v5) = (free_address(), free_address());
        let listener = |address| {
            serde_json::json!({ "test": {
                "name": "test",
                "listen": address,
                "next_connection_delay_ms": 0,
                "connections": { "connection_timeout_ms": 60_000, "max_payload_size": 65_536, "max_inflight_count": 100 },
            }})
        };
        let config = serde_json::json!({
            "id": 0,
            "router": {
                "max_connections": 10,
                "max_outgoing_packet_count": 200,
                "max_segment_size": 1 << 20,
                "max_segment_count": 10,
            },
            "v4": listener(v4),
            "v5": listener(v5),
        });
        let mut broker = rumqttd::Broker::new(serde_json::from_value(config).unwrap());
        thread::spawn(move || broker.start().unwrap());
        wait_until("rumqttd to listen", || [v4, v5].iter().all(|address| TcpStream::connect(address).is_ok()));
        Self { v4, v5 }
    }

    fn does_the_main_job(&self, listener: SocketAddr, protocol: &str, uplink: &str) {
        let mut service = Service::listening(listener, "auto", &format!("{uplink}\n{EACH_SECOND}"));
        assert!(service.process.wait_for_log(&format!("connected to mqtt://{listener}")).contains(protocol));
        assert_exact_statistics(self.v4, 2_000);
        service.assert_stayed_connected();
        assert!(service.process.terminate().success());
    }
}
