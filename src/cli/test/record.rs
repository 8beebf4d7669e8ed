//! `--record`: a case from a capture.

use std::{fs::File, io, path::Path};

use super::{difference, rows, trial::Trial};
use crate::{
    cli::replay::{capture, lines::Lines},
    config::Config,
    model::{message::Payload, text::Quoted},
};

pub fn record(config: &Config, capture: &Path) -> Result<String, String> {
    let unreadable = |error: io::Error| format!("cannot read {}: {error}", capture.display());
    let source = if capture == Path::new("-") { Path::new("/dev/stdin") } else { capture };
    let mut lines = Lines::new(Box::new(File::open(source).map_err(unreadable)?), config.plan.max_payload_bytes, true);
    let (mut trial, mut input, mut number) = (Trial::new(config), String::new(), 0);
    while let Some(line) = lines.next().map_err(unreadable)? {
        number += 1;
        if matches!(line, Payload::Bytes([])) {
            continue;
        }
        let fault = |problem: String| format!("{}, line {number}: {problem}", capture.display());
        let message = capture::parse(line).map_err(|rejection| fault(rejection.detail))?;
        let row = rows::spell(&message);
        if !rows::messages(&row).is_ok_and(|again| again.first() == Some(&message)) {
            return Err(fault(format!("a case cannot hold the topic {}", Quoted(&message.topic))));
        }
        trial.take(&message);
        input += &format!("{}\n", row.trim_end());
    }
    if input.is_empty() {
        return Err(format!("{} has no message", capture.display()));
    }
    let found = trial.finish();
    let output: String = found.results.iter().map(|result| format!("{result}\n")).collect();
    let rejects: Vec<_> = found.rejections.keys().copied().collect();
    rows::results(&output, true)
        .and_then(|expected| difference::judge(&found, &expected, &rejects))
        .map_err(|problem| format!("a case cannot hold these results:\n{problem}"))?;
    let name = capture.file_stem().unwrap_or_default().to_string_lossy();
    let [name, input, output] = [name.into(), input, output].map(toml::Value::String);
    let rejects = if rejects.is_empty() { String::new() } else { format!("rejects = {rejects:?}\n") };
    let variables = Some(&config.variables_in_results).filter(|all| !all.is_empty());
    let variables =
        variables.map(|all| format!("variables = {}\n", toml::Value::from(all.clone()))).unwrap_or_default();
    Ok(format!("[[case]]\nname = {name}\n{variables}input = {input}\noutput = {output}\n{rejects}"))
}
