//! `windrow check`: says in plain words what a config will do.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use bytesize::ByteSize;
use clap::Args;

use super::{ConfigFile, Failure, asking::state_dirs, explain, report, trying};
use crate::{
    config::{BodyFormat, Broker, Config, Loading, Monitoring, Needs, Origin, Storage},
    model::{
        text::{Quoted, quoted_list},
        time::{Millis, spell},
    },
    plan::Edit,
    service::wall_time,
    store::stored_plan,
};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    file: ConfigFile,
    /// Also try each broker and server, sending no result
    #[arg(long)]
    connect: bool,
    /// Read no password or certificate, and do without required variables that have no value
    #[arg(long, conflicts_with = "connect")]
    no_secrets: bool,
}

pub fn check(Arguments { file, connect, no_secrets }: &Arguments) -> Result<(), Failure> {
    let loading = if *no_secrets { Loading { needs: Needs::Nothing, ..Loading::OFFLINE } } else { Loading::default() };
    let config = file.load(loading)?;
    let heading = match file.path() {
        Some(path) => format!("{} is valid.", path.display()),
        None => "There is no config file, so the defaults apply.".into(),
    };
    writeln!(io::stdout(), "{heading}\n\n{}{}", describe(&config), fate_of_state(file, &config))
        .map_err(Failure::Output)?;
    config.warnings.iter().for_each(|warning| report(format_args!("\nwarning: {warning}")));
    if *connect { trying::try_all(&config) } else { Ok(()) }
}

/// What a reload or a restart under `config` would keep and lose, where there is stored state.
fn fate_of_state(file: &ConfigFile, config: &Config) -> String {
    let stored = |folder: PathBuf| Some((stored_plan(&folder, &config.plan).transpose()?, folder));
    let (old, folder) = match state_dirs(file, config).into_iter().find_map(stored) {
        None => return String::new(),
        Some((Ok(plan), folder)) => (plan.aggregates, folder),
        Some((Err(error), folder)) => {
            return format!("\n\nThe state in {} cannot be compared with this file: {error}.", folder.display());
        }
    };
    let new = &config.plan.aggregates;
    let mut lines = vec![format!("\n\nWith the state in {}", folder.display())];
    lines.extend(new.iter().map(|new| match old.iter().find(|old| old.name == new.name) {
        Some(old) => format!("{} {}", Quoted(&new.name), Edit::between(old, new, wall_time())),
        None => format!("{} is new, and starts empty", Quoted(&new.name)),
    }));
    let gone = old.iter().filter(|old| new.iter().all(|new| new.name != old.name));
    lines.extend(
        gone.map(|old| {
            format!("{} is gone: it publishes what is open as partial, and loses the rest", Quoted(&old.name))
        }),
    );
    lines.join("\n  - ")
}

fn describe(config: &Config) -> String {
    let subscriptions = quoted_list(config.plan.subscriptions());
    let mut lines = Vec::from_iter(config.included.iter().map(|file| format!("It includes {}.", file.display())));
    lines.extend(config.variables.iter().map(|(name, origin)| match origin {
        Origin::File => format!("{name} has the value that the file gives it."),
        Origin::Environment => format!("{name} has its value from the environment."),
        Origin::Absent => format!("{name} has no value here, so its name stands in for it."),
    }));
    lines.push(format!("Windrow connects to {}, and subscribes to {subscriptions}.", broker(&config.mqtt)));
    let batches = |every: Option<Millis>| every.map(|every| format!(", every {}", spell(every))).unwrap_or_default();
    if let Some(uplink) = &config.uplink {
        let bundling = uplink.bundling.iter().map(|it| {
            format!(", as one message on {}{}", Quoted(&it.topic), if it.is_gzipped { " in gzip" } else { "" })
        });
        lines.push(format!(
            "Results go to {}{}{}.",
            broker(uplink),
            batches(uplink.batch_every),
            String::from_iter(bundling)
        ));
    }
    for Broker { address, max_rate, .. } in [&config.mqtt].into_iter().chain(&config.uplink) {
        lines.extend(max_rate.map(|rate| format!("It publishes at most {rate} results a second to {address}.")));
    }
    for http in &config.https {
        let format = if http.format == BodyFormat::Json { "JSON" } else { "line protocol" };
        let (name, gzip) = (Quoted(&http.name), if http.is_gzipped { " in gzip" } else { "" });
        lines.push(format!(
            "The destination {name} is posted {format}{gzip} at {}{}.",
            http.url,
            batches(http.batch_every)
        ));
    }
    let Storage { state_dir, sync_interval, max_outbox_bytes } = &config.storage;
    let at_risk = if *sync_interval == 0 { "nothing".into() } else { format!("at most {}", spell(*sync_interval)) };
    lines.push(format!(
        "It keeps its state, and up to {} of waiting results, in {}. A power cut loses {at_risk}.",
        ByteSize(*max_outbox_bytes),
        state_dir.display(),
    ));
    lines.extend(config.history.iter().map(|history| {
        let keep = history.keep.map(|keep| format!(" for {},", spell(keep))).unwrap_or_default();
        format!("It keeps a history of results there{keep} in up to {}.", ByteSize(history.max_bytes))
    }));
    lines.extend(config.web.iter().map(|web| {
        format!(
            "It shows the page at http://{}/{}.",
            web.listen,
            if web.password.is_some() { ", with a password" } else { "" }
        )
    }));
    let Monitoring { status_topic, reject_topic, metrics_listen, discovery } = &config.monitoring;
    lines.extend(status_topic.iter().map(|topic| format!("It says online or offline on {}.", Quoted(topic))));
    lines.extend(reject_topic.iter().map(|topic| format!("It reports rejections on {}.", Quoted(topic))));
    lines.extend(metrics_listen.map(|address| format!("It serves /metrics and /health on {address}.")));
    lines.extend(
        discovery.iter().map(|it| format!("It announces sensors to Home Assistant under {}.", Quoted(&it.prefix))),
    );
    for aggregate in &config.plan.aggregates {
        lines.push(format!("\nThe aggregate {}", Quoted(&aggregate.name)));
        lines.extend(explain::steps(aggregate).map(|line| format!("  - {line}")));
        let takers = config.destinations.iter().filter(|it| it.takes(aggregate)).map(|it| &it.name);
        if config.destinations.len() > 1 && aggregate.output.is_published() {
            lines.push(format!("  - sends its results to {}", quoted_list(takers)));
        }
    }
    lines.join("\n")
}

fn broker(broker: &Broker) -> String {
    let protocol = broker.protocol.map_or("MQTT 5, or else 3.1.1".into(), |protocol| protocol.to_string());
    let user = broker.username.as_ref().map(|name| format!(" as {}", Quoted(name))).unwrap_or_default();
    format!("{}{user} with {protocol}", broker.address)
}
