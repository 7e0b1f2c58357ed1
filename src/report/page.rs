//! Text laid out for a terminal. All that is put on a page is escaped, so only the page itself makes colours.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use textwrap::core::display_width;

use crate::text::escape;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const HEADING: Style = AnsiColor::Cyan.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const NOTICE: Style = AnsiColor::Yellow.on_default().bold();

pub struct Page {
    text: String,
    width: usize,
}

impl Page {
    /// For output that is not a terminal.
    pub const USUAL_WIDTH: usize = 110;

    pub fn new(width: usize) -> Self {
        Self { text: String::new(), width }
    }

    /// With colours, for a stream that drops them when it is not a terminal.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn heading(&mut self, title: &str) {
        self.gap();
        self.line(&[(HEADING, title)]);
    }

    pub fn gap(&mut self) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
    }

    /// One line that is never wrapped, such as a line of a log or a command to paste.
    pub fn line(&mut self, parts: &[(Style, &str)]) {
        for (style, text) in parts {
            let _ = write!(self.text, "{style}{}{style:#}", escape(text));
        }
        self.text.push('\n');
    }

    /// Text that wraps to the right of its label.
    pub fn item(&mut self, (label_style, label): (Style, &str), (style, text): (Style, &str)) {
        const NARROWEST: usize = 30;
        let margin = " ".repeat(display_width(label));
        let options = textwrap::Options::new(self.width.saturating_sub(margin.len()).max(NARROWEST))
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        for (index, line) in textwrap::wrap(&escape(text), options).iter().enumerate() {
            self.line(&[if index == 0 { (label_style, label) } else { (PLAIN, &margin) }, (style, line)]);
        }
    }

    pub fn sentence(&mut self, style: Style, text: &str) {
        self.item((PLAIN, "  "), (style, text));
    }

    /// Two columns, of which the second wraps.
    pub fn table(&mut self, style: Style, rows: &[(impl AsRef<str>, impl AsRef<str>)]) {
        let widest = rows.iter().map(|(label, _)| display_width(label.as_ref())).max().unwrap_or(0);
        for (label, text) in rows.iter().map(|(label, text)| (label.as_ref(), text.as_ref())) {
            let room = if text.is_empty() { 0 } else { widest + 2 };
            self.item((style, &format!("  {label:room$}")), (PLAIN, text));
        }
    }
}
