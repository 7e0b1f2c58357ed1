//! Results go to stdout, and all else to stderr. Colours reach only a terminal.

use std::io::{self, Write};

use terminal_size::{Width, terminal_size_of};

use crate::Error;
use crate::report::page::{NOTICE, Page};
use crate::text::{escape, shorten};

/// An empty page as wide as the terminal.
pub fn page() -> Page {
    const WIDEST: usize = 120;
    let columns = terminal_size_of(io::stdout()).map(|(Width(columns), _)| usize::from(columns));
    Page::new(columns.map_or(Page::USUAL_WIDTH, |columns| columns.min(WIDEST)))
}

pub fn print_page(page: &Page) -> Result<(), Error> {
    write_out(anstream::stdout().lock(), page.text())
}

pub fn print_json(value: &serde_json::Value) -> Result<(), Error> {
    print(&format!("{value:#}\n"))
}

/// Text for a file or a program, exactly as it is.
pub fn print(text: &str) -> Result<(), Error> {
    write_out(io::stdout().lock(), text)
}

/// A reader that has seen enough, as `head` does, changes neither the work nor its status.
fn write_out(mut stream: impl Write, text: &str) -> Result<(), Error> {
    match stream.write_all(text.as_bytes()).and_then(|()| stream.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::input(format!("cannot write the output: {cause}")))
        }
        _ => Ok(()),
    }
}

#[cfg(runs_programs)]
pub fn print_aside(text: &str) {
    _ = anstream::stderr().write_all(text.as_bytes());
}

pub fn warn(warnings: impl IntoIterator<Item = impl AsRef<str>>) {
    for warning in warnings {
        let warning = shorten(warning.as_ref(), 500);
        let _ = writeln!(anstream::stderr(), "{NOTICE}warning{NOTICE:#}: {}", escape(&warning));
    }
}

pub fn report(error: &Error) {
    let _ = writeln!(anstream::stderr(), "{}", error.styled());
}
