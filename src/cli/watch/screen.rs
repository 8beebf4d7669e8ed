//! The table on the terminal, and its keys.

use std::ops::ControlFlow;

use ratatui::{
    Frame,
    crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers},
    layout::{Constraint, Layout, Rect},
    style::{Style, Stylize},
    text::Line,
    widgets::{self, Cell, Paragraph, Table, Wrap},
};

use super::{
    board::{Board, Order},
    cells::{shortened, sparkline, spelt},
};
use crate::{
    cli::status::destination_line,
    model::text::{Quoted, counted, excerpt},
    monitor::{Destination, Rejections, Status},
};

const NUMBER_WIDTH: usize = 8;
const MAX_NOTES: usize = 3;
const MAX_NOTE_LINES: usize = 4;

pub struct Screen {
    pub board: Board,
    /// With the broker.
    pub trouble: Option<String>,
    pub status: Result<Status, String>,
    broker: String,
    filter: String,
    is_typing: bool,
    order: Order,
    is_reversed: bool,
    /// Positions among the rows that are shown.
    selected: usize,
    top: usize,
    page: usize,
}

impl Screen {
    pub fn new(broker: String) -> Self {
        Screen {
            board: Board::default(),
            trouble: Some(format!("connecting to {broker}")),
            status: Ok(Status::default()),
            broker,
            filter: String::new(),
            is_typing: false,
            order: Order::default(),
            is_reversed: false,
            selected: 0,
            top: 0,
            page: 1,
        }
    }

    /// `Break` is the end.
    pub fn handle(&mut self, event: &Event) -> ControlFlow<()> {
        let &Event::Key(KeyEvent { code, modifiers, kind: KeyEventKind::Press, .. }) = event else {
            return ControlFlow::Continue(());
        };
        match code {
            KeyCode::Char('c') if modifiers.contains(KeyModifiers::CONTROL) => return ControlFlow::Break(()),
            KeyCode::Char(character) if self.is_typing => {
                self.filter.push(character);
                self.selected = 0;
            }
            KeyCode::Backspace if self.is_typing => drop(self.filter.pop()),
            KeyCode::Enter => self.is_typing = false,
            KeyCode::Esc => (self.is_typing, self.filter) = (false, String::new()),
            KeyCode::Char('q') => return ControlFlow::Break(()),
            KeyCode::Char('/') => (self.is_typing, self.filter) = (true, String::new()),
            KeyCode::Char('s') => {
                (self.selected, self.is_reversed) = (0, false);
                self.order = match self.order {
                    Order::Name => Order::Value,
                    Order::Value => Order::Newest,
                    Order::Newest => Order::Name,
                }
            }
            KeyCode::Char('r') => self.is_reversed ^= true,
            KeyCode::Up | KeyCode::Char('k') => self.selected = self.selected.saturating_sub(1),
            KeyCode::Down | KeyCode::Char('j') => self.selected = self.selected.saturating_add(1),
            KeyCode::PageUp => self.selected = self.selected.saturating_sub(self.page),
            KeyCode::PageDown | KeyCode::Char(' ') => self.selected = self.selected.saturating_add(self.page),
            KeyCode::Home | KeyCode::Char('g') => self.selected = 0,
            KeyCode::End | KeyCode::Char('G') => self.selected = self.board.rows.len(),
            _ => {}
        }
        ControlFlow::Continue(())
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>) {
        let mut shown = self.board.select(&self.filter, self.order);
        if self.is_reversed {
            shown.reverse();
        }
        let notes = self.notes();
        let width = usize::from(frame.area().width).max(1);
        let note_lines = notes.iter().map(|note| note.chars().count().div_ceil(width)).sum::<usize>();
        let heights = [Some(1), None, Some(2), Some(note_lines.min(MAX_NOTE_LINES) as u16), Some(1)];
        let [title, table, detail, below, keys] =
            Layout::vertical(heights.map(|height| height.map_or(Constraint::Fill(1), Constraint::Length)))
                .areas(frame.area());
        self.page = usize::from(table.height.saturating_sub(1)).max(1);
        self.selected = self.selected.min(shown.len().saturating_sub(1));
        self.top = self.top.clamp((self.selected + 1).saturating_sub(self.page), self.selected);
        frame.render_widget(self.title(shown.len()), title);
        self.draw_table(frame, table, &shown);
        let about = match shown.get(self.selected) {
            Some(&position) => self.board.rows[position].latest.to_string(),
            None if self.board.rows.is_empty() => "Results appear here as their windows close.".into(),
            None => "No group matches the filter. Esc clears it.".into(),
        };
        frame.render_widget(Paragraph::new(about).wrap(Wrap { trim: true }).dim(), detail);
        frame.render_widget(Paragraph::new(notes.join("\n")).wrap(Wrap { trim: true }).yellow(), below);
        frame.render_widget(Line::from(self.keys()).reversed(), keys);
    }

    fn title(&self, shown: usize) -> Line<'static> {
        let groups = counted(self.board.rows.len() as u64, "group");
        let groups = if self.filter.is_empty() { groups } else { format!("{shown} of {groups}") };
        let more = if self.board.is_full { " (no room for more)" } else { "" };
        let results = counted(self.board.results, "result");
        let open = self.board.rows.values().filter(|row| row.latest.is_open_episode).count() as u64;
        let open = if open > 0 { format!(", {}", counted(open, "open episode")) } else { String::new() };
        Line::from(format!("windrow  {}  {groups}{more}, {results}{open}", excerpt(&self.broker))).bold()
    }

    fn keys(&self) -> String {
        if self.is_typing {
            return format!("filter: {}▏  Enter keeps it, Esc clears it", excerpt(&self.filter));
        }
        let order = format!("{:?}{}", self.order, if self.is_reversed { ", reversed" } else { "" }).to_lowercase();
        let filter = if self.filter.is_empty() { String::new() } else { format!(" ({})", excerpt(&self.filter)) };
        format!("↑↓ scroll  / filter{filter}  s sort ({order})  r reverse  q quit")
    }

    /// Trouble, then the latest rejections; or while there are no results, the service's advice.
    fn notes(&self) -> Vec<String> {
        let mut notes: Vec<String> = self.trouble.iter().cloned().collect();
        match &self.status {
            Err(problem) => notes.push(format!("rejections are unknown: {problem}")),
            Ok(status) => {
                let is_shown = |it: &&Destination| status.destinations.len() > 1 || it.is_failing;
                let each = status.destinations.iter().filter(is_shown).map(|it| {
                    let error =
                        it.last_error.iter().filter(|_| it.is_failing).map(|error| format!(" ({})", error.message));
                    format!("{}: {}{}", Quoted(&it.name), destination_line(it), String::from_iter(error))
                });
                notes.extend(Some(each.collect::<Vec<_>>().join("; ")).filter(|line| !line.is_empty()));
                let mut all: Vec<_> = status.aggregates.iter().flat_map(|aggregate| &aggregate.rejections).collect();
                all.sort_by(|a, b| b.latest.time.cmp(&a.latest.time));
                notes.extend(status.advice.iter().filter(|_| all.is_empty() && self.board.rows.is_empty()).cloned());
                notes.extend(all.into_iter().map(rejection_line));
            }
        }
        notes.iter().take(MAX_NOTES).map(|note| note.replace(char::is_control, " ")).collect()
    }

    fn draw_table(&self, frame: &mut Frame<'_>, area: Rect, shown: &[usize]) {
        let trend_width = (area.width.saturating_sub(44) / 3).min(40);
        let label_width = area.width.saturating_sub(trend_width + 43);
        let number = NUMBER_WIDTH as u16;
        let widths = [label_width, number, trend_width, number, number, 5, 8];
        let right = |text: String| Cell::from(Line::from(text).right_aligned());
        let rows = shown.iter().enumerate().skip(self.top).take(self.page).map(|(at, &position)| {
            let row = &self.board.rows[position];
            let cells = [
                Cell::from(shortened(&row.latest.label, label_width.into())),
                right(spelt(row.latest.value(), NUMBER_WIDTH)).bold(),
                Cell::from(sparkline(row, trend_width.into())).cyan(),
                right(spelt(row.latest.figure("min"), NUMBER_WIDTH)),
                right(spelt(row.latest.figure("max"), NUMBER_WIDTH)),
                right(spelt(row.latest.figure("count"), 5)),
                match row.latest.is_open_episode {
                    true => Cell::from("open").red(),
                    false => Cell::from(row.latest.timestamp.get(11..19).unwrap_or_default()),
                },
            ];
            widgets::Row::new(cells).style(if at == self.selected { Style::new().reversed() } else { Style::new() })
        });
        let visible = shown.iter().skip(self.top).take(self.page);
        let mut figures = visible.filter_map(|&position| self.board.rows[position].latest.figures.first());
        let figure = figures.next().filter(|(name, _)| figures.all(|(other, _)| other == name));
        let header = [
            Cell::from("group"),
            right(figure.map_or("value".into(), |(name, _)| shortened(name, NUMBER_WIDTH))),
            Cell::from("trend"),
            right("min".into()),
            right("max".into()),
            right("count".into()),
            Cell::from("time"),
        ];
        let table = Table::new(rows, widths.map(Constraint::Length)).header(widgets::Row::new(header).underlined());
        frame.render_widget(table, area);
    }
}

pub fn rejection_line(Rejections { reason, count, latest, .. }: &Rejections) -> String {
    format!("{count} rejected ({reason}), latest on {}: {}", Quoted(&latest.topic), latest.detail)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use ratatui::{Terminal, backend::TestBackend};

    use super::{super::board::Reading, *};
    use crate::{
        config::Config,
        model::message::{Message, Payload},
    };

    fn screen(results: impl IntoIterator<Item = (String, f64)>) -> Screen {
        let config = Config::parse("[[aggregate]]\npublish = 'out'", Path::new("")).unwrap();
        let mut screen = Screen::new("mqtt://here".into());
        for (index, (name, value)) in results.into_iter().enumerate() {
            let timestamp = format!("2026-03-10T08:00:{:02}.000Z", index % 60);
            let result = serde_json::json!({
                "name": name, "min": 1, "max": 1e300, "average": value, "count": 2, "timestamp": timestamp,
            });
            let payload = result.to_string();
            let message = Message::live(Some("out"), Payload::Bytes(payload.as_bytes()));
            screen.board.add(Reading::of(&config, message).unwrap());
        }
        screen
    }

    fn lines_at(screen: &mut Screen, width: u16, height: u16) -> Vec<String> {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        let cells = terminal.draw(|frame| screen.draw(frame)).unwrap().buffer.content.clone();
        cells.chunks(width.into()).map(|line| line.iter().map(|cell| cell.symbol()).collect()).collect()
    }

    fn after(screen: &mut Screen, keys: &str) -> Vec<String> {
        for key in keys.chars() {
            let code = if key == '\n' { KeyCode::Enter } else { KeyCode::Char(key) };
            assert!(screen.handle(&Event::Key(code.into())).is_continue());
        }
        lines_at(screen, 80, 24)
    }

    #[test]
    fn a_row_shows_its_figures_and_trend() {
        let lines = after(&mut screen([0.0, 7.0, 3.0, 2.126].map(|value| ("boiler".into(), value))), "");
        let cells: Vec<_> = lines[2].split_whitespace().collect();
        assert_eq!(cells, ["boiler", "2.13", "▁█▄▃", "1", "1.00e300", "2", "08:00:03"]);
    }

    #[test]
    fn many_groups_are_scrolled_sorted_and_filtered() {
        let mut screen = screen((0..10_000).map(|number| (format!("g{number:04}"), f64::from(number % 5000))));
        assert!(after(&mut screen, "")[2].starts_with("g0000"));
        assert!(after(&mut screen, "G")[19].starts_with("g9999"));
        assert!(after(&mut screen, "s")[2].starts_with("g4999"));
        let lines = after(&mut screen, "/G123\nr");
        assert!(lines[0].contains("10 of 10000 groups") && lines[2].starts_with("g1230"), "{lines:#?}");
    }

    #[test]
    fn control_characters_are_shown_and_not_obeyed_at_any_size() {
        let mut screen = screen([("\u{1b}[2J\u{202e}\n".into(), f64::MAX), ("\u{1b}[2J\u{202e}\n".into(), f64::MIN)]);
        assert!(after(&mut screen, "")[2].starts_with(r"\u{1b}[2J\u{202e}\n"));
        for (width, height) in [(1, 1), (20, 3), (45, 6), (300, 80)] {
            assert!(!lines_at(&mut screen, width, height).concat().contains(char::is_control));
        }
    }
}
