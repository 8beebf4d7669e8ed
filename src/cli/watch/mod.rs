//! `windrow watch`: results from the broker, and rejections from the service's status socket.

mod board;
mod cells;
mod screen;

use std::{
    collections::HashMap,
    io::{self, IsTerminal, Read, Write},
    path::PathBuf,
    thread,
    time::Duration,
};

use flate2::read::GzDecoder;
use ratatui::{DefaultTerminal, crossterm::event};
use tokio::{
    sync::mpsc,
    time::{MissedTickBehavior, interval},
};

use self::{board::Reading, screen::Screen};
use super::{
    Connecting, Failure, asking,
    listener::{Heard, Listener},
    report,
};
use crate::{
    config::Config,
    model::{
        json::Json,
        message::{Message, Payload},
        template::Template,
        text::Quoted,
        topic::disjoint_cover,
    },
    monitor::Status,
    service::{Signals, block_on},
};

const FRAME: Duration = Duration::from_millis(200);
const ASK_EVERY: Duration = Duration::from_secs(1);
const LARGEST_RESULT_BYTES: u64 = 16 * 1024 * 1024;

type Statuses = mpsc::Receiver<Result<Status, String>>;

pub fn watch(arguments: &Connecting) -> Result<(), Failure> {
    let config = arguments.load()?;
    let outputs = config.plan.aggregates.iter().map(|aggregate| &aggregate.output);
    let filters: Vec<_> = outputs.map(|output| &output.topic).map(Template::filter).collect();
    let filters = match &config.results_broker().bundling {
        Some(bundling) => vec![bundling.topic.clone()],
        None => disjoint_cover(&filters).iter().map(ToString::to_string).collect(),
    };
    let statuses = ask_again_and_again(asking::state_dirs(&arguments.file, &config));
    block_on(async |signals| {
        let listener = Listener::new(config.results_broker(), filters, LARGEST_RESULT_BYTES);
        if !io::stdout().is_terminal() {
            return print_lines(&config, listener, statuses, signals).await;
        }
        let outcome = match ratatui::try_init() {
            Ok(mut terminal) => show_table(&mut terminal, &config, listener, statuses, signals).await,
            Err(error) => Err(error),
        };
        ratatui::try_restore().and(outcome).map_err(Failure::Output)
    })?
}

fn readings(config: &Config, message: Message<'_>) -> Vec<Reading> {
    let (Some(bundling), Payload::Bytes(bytes)) = (&config.results_broker().bundling, message.payload) else {
        return Vec::from_iter(Reading::of(config, message));
    };
    let source: Box<dyn Read> = if bundling.is_gzipped { Box::new(GzDecoder::new(bytes)) } else { Box::new(bytes) };
    let text = io::read_to_string(source.take(LARGEST_RESULT_BYTES)).unwrap_or_default();
    let reading = |item: &Json<'_>| {
        let (topic, payload) = (item.member("topic")?.as_str(), item.member("payload")?.to_string());
        Reading::of(config, Message::live(topic, Payload::Bytes(payload.as_bytes())))
    };
    Json::parse_own(&text).items().unwrap_or_default().iter().filter_map(reading).collect()
}

/// Hands each item that `next` blocks for to the event loop, until there is none or the loop has ended.
fn from_thread<T: Send + 'static>(next: impl FnMut() -> Option<T> + Send + 'static) -> mpsc::Receiver<T> {
    let (sender, receiver) = mpsc::channel(1);
    thread::spawn(move || std::iter::from_fn(next).try_for_each(|item| sender.blocking_send(item).ok()));
    receiver
}

fn ask_again_and_again(state_dirs: Vec<PathBuf>) -> Statuses {
    let mut pause = Duration::ZERO;
    from_thread(move || {
        thread::sleep(std::mem::replace(&mut pause, ASK_EVERY));
        Some(asking::ask(&state_dirs))
    })
}

async fn show_table(
    terminal: &mut DefaultTerminal,
    config: &Config,
    mut listener: Listener,
    mut statuses: Statuses,
    mut signals: Signals,
) -> io::Result<()> {
    let mut events = from_thread(|| event::read().ok());
    let mut screen = Screen::new(config.results_broker().address.to_string());
    let (mut frames, mut is_stale) = (interval(FRAME), true);
    frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let hear = &mut |heard: Heard<'_>| match heard {
            Heard::Message(message) => readings(config, message).into_iter().for_each(|it| screen.board.add(it)),
            Heard::Listening => screen.trouble = None,
            Heard::Trouble(trouble) => screen.trouble = Some(trouble),
        };
        tokio::select! {
            biased;
            _ = signals.next() => return Ok(()),
            event = events.recv() => {
                if event.is_none_or(|event| screen.handle(&event).is_break()) {
                    return Ok(());
                }
                frames.reset_immediately();
            }
            _ = frames.tick(), if is_stale => {
                terminal.draw(|frame| screen.draw(frame))?;
                is_stale = false;
                continue;
            }
            Some(status) = statuses.recv() => screen.status = status,
            () = listener.listen(hear) => {}
        }
        is_stale = true;
    }
}

async fn print_lines(
    config: &Config,
    mut listener: Listener,
    mut statuses: Statuses,
    mut signals: Signals,
) -> Result<(), Failure> {
    let (mut written, mut last_news, mut reported) = (Ok(()), String::new(), HashMap::new());
    while written.is_ok() {
        let hear = &mut |heard: Heard<'_>| {
            let news = match heard {
                Heard::Message(message) => {
                    if written.is_ok() {
                        written = readings(config, message).iter().try_for_each(|it| writeln!(io::stdout(), "{it}"));
                    }
                    return;
                }
                Heard::Listening => format!("watching {}", config.results_broker().address),
                Heard::Trouble(trouble) => trouble,
            };
            if news != last_news {
                report(format_args!("{news}"));
                last_news = news;
            }
        };
        tokio::select! {
            _ = signals.next() => break,
            Some(status) = statuses.recv() => status.iter().for_each(|it| report_rejections(it, &mut reported)),
            () = listener.listen(hear) => {}
        }
    }
    written.map_err(Failure::Output)
}

/// `reported` has the count of each aggregate and reason as it was last seen.
fn report_rejections(status: &Status, reported: &mut HashMap<(String, String), u64>) {
    for aggregate in &status.aggregates {
        for rejections in &aggregate.rejections {
            let key = (aggregate.name.clone(), rejections.reason.clone());
            if reported.insert(key, rejections.count) != Some(rejections.count) {
                report(format_args!("aggregate {}: {}", Quoted(&aggregate.name), screen::rejection_line(rejections)));
            }
        }
    }
}
