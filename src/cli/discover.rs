//! `windrow discover`: listens, and prints a config for what it heard.

use std::{
    io::{self, Write},
    time::Duration,
};

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tokio::time::{Instant, interval, sleep_until};

use super::{
    Connecting, Failure,
    listener::{Heard, Listener},
    report,
};
use crate::{
    config::Config,
    discover::{self, MAX_PAYLOAD_BYTES, Survey},
    model::text::counted,
    service::{Signals, block_on, wall_time},
};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    connecting: Connecting,
    /// How long to listen; Ctrl-C ends it sooner
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    seconds: u64,
}

pub fn discover(arguments: &Arguments) -> Result<(), Failure> {
    let config = arguments.connecting.load()?;
    let mut survey = Survey::new(&config);
    block_on(async |signals| listen(&config, arguments.seconds, &mut survey, signals).await)??;
    let proposal = discover::propose(&survey);
    let mut text = format!("# From `windrow discover`, which heard {}.\n\n", heard(&survey));
    if [Some(&config.mqtt), config.uplink.as_ref()].into_iter().flatten().any(|broker| broker.password.is_some()) {
        text += "# A password is not copied: where there is no password_file, add it again.\n";
    }
    text += &config.brokers_text;
    write!(io::stdout(), "{text}{}", proposal.text).map_err(Failure::Output)?;
    if proposal.aggregates == 0 {
        let fix = "listen for longer with --seconds, and check that this user may subscribe to #";
        return Err(Failure::Other(format!("no readings in {}; {fix}", heard(&survey))));
    }
    report(format_args!("wrote {} for {}", counted(proposal.aggregates, "aggregate"), heard(&survey)));
    Ok(())
}

fn heard(survey: &Survey<'_>) -> String {
    let more = if survey.is_full { "over " } else { "" };
    format!("{} on {more}{}", counted(survey.heard, "message"), counted(survey.topics.len() as u64, "topic"))
}

/// Trouble before it listens is a failure. After that it reconnects.
async fn listen(config: &Config, seconds: u64, survey: &mut Survey<'_>, mut signals: Signals) -> Result<(), Failure> {
    let mut listener = Listener::new(&config.mqtt, vec!["#".into()], MAX_PAYLOAD_BYTES);
    let style = ProgressStyle::with_template("{bar:24} {pos} of {len} s  {wide_msg}").expect("the template is valid");
    let progress = ProgressBar::new(seconds).with_style(style).with_finish(ProgressFinish::AndClear);
    let (mut began, mut trouble, mut frames) = (None, None, interval(Duration::from_millis(250)));
    loop {
        let end = began.map(|began| began + Duration::from_secs(seconds));
        let hear = &mut |heard: Heard<'_>| match heard {
            Heard::Message(message) => survey.hear(message, wall_time()),
            Heard::Listening if began.is_none() => {
                began = Some(Instant::now());
                progress.suspend(|| report(format_args!("listening to {} for {seconds} s", config.mqtt.address)));
            }
            Heard::Listening => trouble = None,
            Heard::Trouble(words) => trouble = Some(words),
        };
        tokio::select! {
            biased;
            _ = signals.next() => return Ok(()),
            () = sleep_until(end.unwrap_or_else(Instant::now)), if end.is_some() => break,
            _ = frames.tick() => {
                progress.set_position(began.map_or(0, |began| began.elapsed().as_secs()));
                progress.set_message(trouble.clone().unwrap_or_else(|| heard(survey)));
            }
            () = listener.listen(hear) => {}
        }
        if let Some(trouble) = trouble.take_if(|_| began.is_none()) {
            return Err(Failure::Other(trouble));
        }
    }
    progress.suspend(|| trouble.iter().for_each(|trouble| report(format_args!("{trouble}"))));
    Ok(())
}
