//! Windrow at work, with nothing to install: `cargo run --release --example demo`.
//!
//! A broker, four simulated sensors and the real service run in this one process, for 20 seconds or until Ctrl-C.

use std::error::Error;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use rumqttd::local::{LinkRx, LinkTx};
use rumqttd::{Broker, Notification};
use serde::Deserialize;
use serde_json::json;
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

const RUN_TIME: Duration = Duration::from_secs(20);

const AGGREGATE: &str = r#"[[aggregate]]
subscribe = "sensors/#"
publish = "aggregates/{name}"
sample_interval = "2s"
"#;

/// A reading that swings slowly about its level, with some noise.
struct Sensor {
    name: &'static str,
    unit: &'static str,
    level: f64,
    swing: f64,
    period: Duration,
}

const SENSORS: [Sensor; 4] = [
    Sensor { name: "boiler", unit: "°C", level: 68.0, swing: 6.0, period: Duration::from_millis(100) },
    Sensor { name: "freezer", unit: "°C", level: -18.0, swing: 1.5, period: Duration::from_millis(500) },
    Sensor { name: "pump", unit: "bar", level: 3.2, swing: 0.4, period: Duration::from_millis(20) },
    Sensor { name: "solar", unit: "W", level: 2400.0, swing: 700.0, period: Duration::from_millis(200) },
];

/// One result. `unit` is there because the service keeps the properties of a window's last message.
#[derive(Deserialize)]
struct Statistics {
    min: f64,
    max: f64,
    average: f64,
    count: u64,
    unit: String,
    timestamp: String,
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    // The broker logs through tracing too, and would drown the service's few lines.
    let log = fmt::layer().with_writer(io::stderr).with_ansi(false).with_target(false).without_time();
    tracing_subscriber::registry().with(log).with(Targets::new().with_target("windrow", Level::INFO)).init();

    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
    let mut broker = embedded_broker(address)?;
    let (mut subscriptions, mut results) = broker.link("display")?;
    subscriptions.subscribe("aggregates/#")?;
    for sensor in SENSORS {
        let link = broker.link(sensor.name)?;
        thread::spawn(move || sensor.run(link));
    }
    let broker = thread::spawn(move || broker.start().is_ok());
    while TcpStream::connect(address).is_err() {
        if broker.is_finished() {
            return Err(format!("the broker cannot listen on {address}").into());
        }
        thread::sleep(Duration::from_millis(10));
    }

    println!("Four sensors publish messages such as {} to a broker on {address}.", SENSORS[0].message(68.4));
    println!("Windrow sums them up for {} s, or until Ctrl-C, with this config:\n\n{AGGREGATE}", RUN_TIME.as_secs());
    let folder = tempfile::tempdir()?;
    let config = folder.path().join("windrow.toml");
    fs::write(&config, format!("[mqtt]\nurl = 'mqtt://{address}'\n[service]\nstate_dir = 'state'\n{AGGREGATE}"))?;
    let service =
        thread::spawn(move || windrow::main(["windrow".as_ref(), "run".as_ref(), "-c".as_ref(), config.as_os_str()]));

    let began = Instant::now();
    let mut window = String::new();
    while began.elapsed() < RUN_TIME {
        if service.is_finished() {
            return Ok(service.join().unwrap_or(ExitCode::FAILURE));
        }
        if let Ok(Some(Notification::Forward(result))) =
            results.recv_deadline(Instant::now() + Duration::from_millis(100))
        {
            let topic = String::from_utf8_lossy(&result.publish.topic);
            show(&topic, serde_json::from_slice(&result.publish.payload)?, &mut window);
        }
    }
    println!("\nNext, with your own broker: cargo run --release -- run --broker mqtt://HOST");
    Ok(ExitCode::SUCCESS)
}

/// Prints one row, under a new heading if it is not of the `window` shown last.
fn show(topic: &str, result: Statistics, window: &mut String) {
    let Statistics { min, max, average, count, unit, timestamp } = result;
    if timestamp != *window {
        println!("\n{timestamp:<24} {:>6} {:>9} {:>9} {:>9}", "count", "min", "average", "max");
        *window = timestamp;
    }
    println!("  {topic:<22} {count:>6} {min:>9.2} {average:>9.2} {max:>9.2}  {unit}");
}

impl Sensor {
    // The link's receiving half is held because the broker drops a client that has none.
    fn run(&self, (mut link, _receiver): (LinkTx, LinkRx)) {
        let began = Instant::now();
        loop {
            let wave = (began.elapsed().as_secs_f64() / 3.0 + self.level).sin();
            let value = self.level + self.swing * (wave + 0.3 * (fastrand::f64() - 0.5));
            if link.publish(format!("sensors/{}", self.name), self.message(value)).is_err() {
                return;
            }
            thread::sleep(self.period);
        }
    }

    fn message(&self, value: f64) -> String {
        json!({ "name": self.name, "value": (value * 100.0).round() / 100.0, "unit": self.unit }).to_string()
    }
}

fn embedded_broker(address: SocketAddr) -> Result<Broker, toml::de::Error> {
    let config = format!(
        r#"
        id = 0
        router = {{ max_connections = 20, max_outgoing_packet_count = 200, max_segment_size = 65536, max_segment_count = 4 }}
        [v5.demo]
        name = "demo"
        listen = "{address}"
        next_connection_delay_ms = 0
        connections = {{ connection_timeout_ms = 5000, max_payload_size = 65536, max_inflight_count = 100 }}
        "#
    );
    toml::from_str(&config).map(Broker::new)
}
