//! Windrow at work, with nothing to install: `cargo run --release --example demo`.
//!
//! A broker, four simulated sensors and the real service run in this one process until Ctrl-C.

use std::error::Error;
use std::f64::consts::TAU;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::process::ExitCode;
use std::time::{Duration, Instant, SystemTime};
use std::{env, fs, io, thread};

use rumqttd::local::{LinkRx, LinkTx};
use rumqttd::{Broker, Notification};
use serde::Deserialize;
use serde_json::{Value, json};
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

/// Later results are on the page alone, so that its address stays in sight.
const SHOWN_FOR: Duration = Duration::from_secs(8);
const PAGE_PORT: u16 = 8484;
const DAY_SECONDS: u64 = 86_400;
const LOGGED_EVERY: u64 = 150;

const AGGREGATES: &str = r#"[[aggregate]]
name = "day"
subscribe = "loggers/#"
publish = "day/{name}"
time_property = "time"
sample_interval = "10m"

[[aggregate]]
name = "live"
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
    // The page's workbench runs this program again, with arguments.
    if env::args_os().len() > 1 {
        return Ok(windrow::main(env::args_os()));
    }
    // The broker logs through tracing too, and would drown the service's few lines.
    let log = fmt::layer().with_writer(io::stderr).with_ansi(false).with_target(false).without_time();
    tracing_subscriber::registry().with(log).with(Targets::new().with_target("windrow", Level::INFO)).init();

    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
    let mut broker = embedded_broker(address)?;
    let (mut subscriptions, mut results) = broker.link("display")?;
    subscriptions.subscribe("aggregates/#")?;
    let mut logger = Some(broker.link("logger")?);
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

    let free = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port))?.local_addr();
    let page = free(PAGE_PORT).or_else(|_| free(0))?;
    let shown = format!("[web]\nlisten = \"{page}\"\n\n{AGGREGATES}");
    println!("Four sensors publish messages such as {} to a broker on {address}.", SENSORS[0].message(68.4));
    println!("A logger sends their last day. Windrow sums them up, with this config:\n\n{shown}");
    println!("The page is at http://{page}\n");
    let folder = tempfile::tempdir()?;
    let config = folder.path().join("windrow.toml");
    fs::write(&config, format!("[mqtt]\nurl = 'mqtt://{address}'\n[service]\nstate_dir = 'state'\n{shown}"))?;
    let service =
        thread::spawn(move || windrow::main(["windrow".as_ref(), "run".as_ref(), "-c".as_ref(), config.as_os_str()]));

    let began = Instant::now();
    let mut window = String::new();
    while began.elapsed() < SHOWN_FOR && !service.is_finished() {
        if let Ok(Some(Notification::Forward(result))) =
            results.recv_deadline(Instant::now() + Duration::from_millis(100))
        {
            // A result shows that the service has subscribed.
            if let Some(link) = logger.take() {
                thread::spawn(move || log_days(link));
            }
            let topic = String::from_utf8_lossy(&result.publish.topic);
            show(&topic, serde_json::from_slice(&result.publish.payload)?, &mut window);
        }
    }
    if !service.is_finished() {
        println!("\nOpen http://{page} to see these, and a day of results. Ctrl-C stops the demo.");
        println!("Next, with your own broker: cargo run --release -- run --broker mqtt://HOST --web");
    }
    Ok(service.join().unwrap_or(ExitCode::FAILURE))
}

/// Sends each sensor's readings with their times, from a day ago, and then keeps up with the clock.
fn log_days((mut link, _receiver): (LinkTx, LinkRx)) {
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    for time in (now() - DAY_SECONDS..).step_by(LOGGED_EVERY as usize) {
        thread::sleep(Duration::from_secs(time.saturating_sub(now())) + Duration::from_millis(1));
        for sensor in &SENSORS {
            let mut message = sensor.message(sensor.value(time as f64 / DAY_SECONDS as f64 * TAU));
            message["time"] = time.into();
            if link.publish(format!("loggers/{}", sensor.name), message.to_string()).is_err() {
                return;
            }
        }
    }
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
            let message = self.message(self.value(began.elapsed().as_secs_f64() / 3.0));
            if link.publish(format!("sensors/{}", self.name), message.to_string()).is_err() {
                return;
            }
            thread::sleep(self.period);
        }
    }

    fn value(&self, phase: f64) -> f64 {
        self.level + self.swing * ((phase + self.level).sin() + 0.3 * (fastrand::f64() - 0.5))
    }

    fn message(&self, value: f64) -> Value {
        json!({ "name": self.name, "value": (value * 100.0).round() / 100.0, "unit": self.unit })
    }
}

fn embedded_broker(address: SocketAddr) -> Result<Broker, toml::de::Error> {
    let config = format!(
        r#"
        id = 0
        router = {{ max_connections = 20, max_outgoing_packet_count = 200, max_segment_size = 65536, max_segment_count = 16 }}
        [v5.demo]
        name = "demo"
        listen = "{address}"
        next_connection_delay_ms = 0
        connections = {{ connection_timeout_ms = 5000, max_payload_size = 65536, max_inflight_count = 100 }}
        "#
    );
    toml::from_str(&config).map(Broker::new)
}
