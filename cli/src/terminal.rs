//! Output for people. Colour is dropped unless it goes to a terminal, and text from outside stays text.
//!
//! Print with [`print`] and pass its error up: `println!` panics when the reader has gone.

use std::{
    borrow::Cow,
    fmt::{self, Display},
    io::{self, Write},
    process::ExitCode,
};

use anstyle::{AnsiColor, Style};
use indicatif::HumanCount;
use refreshd_server::printable::ascii_json;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

/// For headings. Use it as `format!("{BOLD}text{BOLD:#}")`.
pub const BOLD: Style = Style::new().bold();
/// For the word "error".
pub const ERROR: Style = AnsiColor::Red.on_default().bold();
/// For the word "warning".
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();

/// Longer cells lose their middle, so that one long name does not wrap every row.
const MAX_CELL_CHARS: usize = 80;

/// Escapes whatever could move the cursor, start a line or reverse the text.
pub fn safe(text: &str) -> Cow<'_, str> {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    text.chars().map(|c| if steers(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// Writes to standard output, adding no newline. Text from outside must have been through [`safe`].
pub fn print(text: impl Display) -> io::Result<()> {
    let mut out = anstream::stdout().lock();
    out.write_all(text.to_string().as_bytes())?;
    out.flush()
}

/// Prints indented JSON, in ASCII so that no name in it can steer a terminal.
pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    print(ascii_json(serde_json::to_string_pretty(value)?) + "\n")
}

/// A number with its noun, such as `1 event` or `1,200 refreshes`.
pub fn counted(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with("sh") => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", HumanCount(count))
}

/// Writes one safe line to standard error.
pub fn warn(message: impl Display) {
    // With standard error gone there is nobody left to tell.
    let _ = writeln!(anstream::stderr(), "{WARNING}warning:{WARNING:#} {}", safe(&message.to_string()));
}

/// Prints a subcommand's error with its causes. A closed pipe, as after `| head`, is no error.
pub fn exit_code(outcome: anyhow::Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    // Only the error itself: a broken socket further down the chain is a real failure.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let message = format!("{error:#}").lines().map(safe).collect::<Vec<_>>().join("\n  ");
    let _ = writeln!(anstream::stderr(), "{ERROR}error:{ERROR:#} {message}");
    ExitCode::FAILURE
}

/// A table column, with its heading.
#[derive(Clone, Copy, Debug)]
pub enum Column {
    /// Aligned left, for text.
    Left(&'static str),
    /// Aligned right, for numbers.
    Right(&'static str),
}

/// A table with aligned columns, whose cells are made [`safe`].
#[derive(Debug)]
pub struct Table<const COLUMNS: usize> {
    columns: [Column; COLUMNS],
    rows: Vec<[String; COLUMNS]>,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    /// A table with only its headings.
    pub fn new(columns: [Column; COLUMNS]) -> Self {
        let headings = columns.map(|(Column::Left(heading) | Column::Right(heading))| heading.to_owned());
        Self { columns, rows: vec![headings] }
    }

    /// Adds a row.
    pub fn row(&mut self, cells: [&dyn Display; COLUMNS]) {
        self.rows.push(cells.map(|cell| shortened(&safe(&cell.to_string()))));
    }

    /// Whether there are only headings.
    pub fn is_empty(&self) -> bool {
        self.rows.len() == 1
    }
}

impl<const COLUMNS: usize> Display for Table<COLUMNS> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths: [usize; COLUMNS] =
            std::array::from_fn(|column| self.rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
        for (number, row) in self.rows.iter().enumerate() {
            let cells = row.iter().zip(self.columns).zip(widths).map(|((cell, column), width)| {
                let padding = " ".repeat(width - cell.width());
                match column {
                    Column::Left(_) => format!("{cell}{padding}"),
                    Column::Right(_) => format!("{padding}{cell}"),
                }
            });
            let style = if number == 0 { BOLD } else { Style::new() };
            writeln!(out, "{style}{}{style:#}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
    }
}

fn shortened(text: &str) -> String {
    let length = text.chars().count();
    if length <= MAX_CELL_CHARS {
        return text.to_owned();
    }
    let half = MAX_CELL_CHARS / 2;
    text.chars().take(half - 1).chain(['…']).chain(text.chars().skip(length - half)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_steer_the_terminal() {
        assert_eq!(safe("a\x1b[2J\r\n\u{9b}\u{202e}é"), r"a\u{1b}[2J\r\n\u{9b}\u{202e}é");
    }

    #[test]
    fn columns_line_up_whatever_the_cells_hold() {
        let mut table = Table::new([Column::Left("NAME"), Column::Right("COUNT")]);
        table.row([&"日本語", &7]);
        table.row([&"a\nb", &1234]);
        let text = anstream::adapter::strip_str(&table.to_string()).to_string();
        assert_eq!(text, "NAME    COUNT\n日本語      7\na\\nb     1234\n");
    }

    #[test]
    fn a_long_cell_keeps_both_ends() {
        let cell = shortened(&format!("start{}end", "x".repeat(200)));
        assert!(cell.starts_with("start") && cell.ends_with("end"));
        assert_eq!(cell.chars().count(), MAX_CELL_CHARS);
    }
}
