//! Enough of the shell's grammar to read a batch script's commands. Nothing is run.

use std::collections::HashMap;

/// Stands in a word for what only running the script would tell, such as `$(hostname)`.
const UNKNOWN: char = '\u{fffd}';

/// A longer word counts as unknown, so that `A=$A$A`, repeated, stays cheap.
const LONGEST_VALUE: usize = 1024;

/// Words past this many are the program's own arguments, and are dropped.
const MOST_WORDS: usize = 1000;

pub(super) fn is_known(word: &str) -> bool {
    !word.contains(UNKNOWN)
}

/// A simple command, expanded, without its redirections.
pub(super) struct Command {
    pub line: usize,
    pub words: Vec<String>,
}

pub(super) struct Shell<'a> {
    rest: &'a str,
    line: usize,
    variables: HashMap<String, String>,
    /// The words that end the here-documents which start on this line.
    documents: Vec<String>,
}

impl<'a> Shell<'a> {
    pub fn new(script: &'a str) -> Self {
        Self { rest: script, line: 1, variables: HashMap::new(), documents: Vec::new() }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.variables.insert(name.into(), value.into());
    }

    /// The next command, expanded with the variables as they are now.
    pub fn command(&mut self) -> Option<Command> {
        let mut command = Command { line: self.line, words: Vec::new() };
        while let Some(next) = self.rest.chars().next() {
            match next {
                '\\' if self.eat("\\\n") => {}
                '#' => self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..],
                '<' | '>' => self.redirection(),
                '0'..='9' | '&' if self.rest[1..].starts_with(['<', '>']) => self.rest = &self.rest[1..],
                '\n' | ';' | '&' | '|' | '(' | ')' => {
                    self.separator();
                    if !command.words.is_empty() {
                        break;
                    }
                    command.line = self.line;
                }
                space if space.is_whitespace() => self.rest = &self.rest[space.len_utf8()..],
                _ => self.word(&mut command.words),
            }
            command.words.truncate(MOST_WORDS);
        }
        (!command.words.is_empty()).then_some(command)
    }

    fn bump(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.take(next.len_utf8());
        Some(next)
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.line += taken.matches('\n').count();
        self.rest = rest;
        taken
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.starts_with(text) && !self.take(text.len()).is_empty()
    }

    /// What comes before `end`, which is taken too.
    fn until(&mut self, end: char) -> &'a str {
        let text = self.take(self.rest.find(end).unwrap_or(self.rest.len()));
        self.bump();
        text
    }

    /// What comes before the `close` that matches an `open` just taken.
    fn enclosed(&mut self, open: char, close: char) -> &'a str {
        let mut depth = 1;
        let end = self.rest.find(|c| {
            depth += i32::from(c == open) - i32::from(c == close);
            depth == 0
        });
        let text = self.take(end.unwrap_or(self.rest.len()));
        self.bump();
        text
    }

    fn separator(&mut self) {
        if self.bump() == Some('\n') {
            for end in std::mem::take(&mut self.documents) {
                while !self.rest.is_empty() && self.until('\n').trim() != end {}
            }
        }
    }

    fn redirection(&mut self) {
        let operator = self.take(self.rest.find(|c| !"<>&|-".contains(c)).unwrap_or(self.rest.len()));
        self.rest = self.rest.trim_start_matches([' ', '\t']);
        let mut target = Vec::new();
        self.word(&mut target);
        if matches!(operator, "<<" | "<<-") {
            self.documents.extend(target);
        }
    }

    /// One word as written, which is several if an unquoted variable holds spaces.
    fn word(&mut self, words: &mut Vec<String>) {
        let mut word = None::<String>;
        while let Some(next) =
            self.rest.chars().next().filter(|&c| !c.is_whitespace() && !";&|()<>".contains(c))
        {
            self.bump();
            let text = match next {
                '\'' => self.until('\'').into(),
                '"' => self.double_quoted(),
                '\\' => self.bump().filter(|&c| c != '\n').into_iter().collect(),
                '$' | '`' if word.as_deref().and_then(assignment).is_some() => self.expansion(next),
                '$' | '`' => {
                    split(&self.expansion(next), &mut word, words);
                    continue;
                }
                '=' if self.eat("(") => format!("={}", self.enclosed('(', ')')),
                other => other.into(),
            };
            append(word.get_or_insert_default(), &text);
        }
        words.extend(word);
    }

    fn double_quoted(&mut self) -> String {
        let mut text = String::new();
        loop {
            match self.bump() {
                None | Some('"') => return text,
                Some('\\') if self.eat("\n") => {}
                Some('\\') if self.rest.starts_with(['$', '`', '"', '\\']) => text.extend(self.bump()),
                Some(mark @ ('$' | '`')) => append(&mut text, &self.expansion(mark)),
                Some(other) => text.push(other),
            }
        }
    }

    /// What follows a `$` or a backquote.
    fn expansion(&mut self, mark: char) -> String {
        let value = if mark == '`' {
            self.until('`');
            None
        } else if self.eat("(") {
            let inside = self.enclosed('(', ')');
            inside.starts_with('(').then(|| self.arithmetic(inside)).flatten()
        } else if self.eat("{") {
            let inside = self.enclosed('{', '}');
            self.braced(inside)
        } else {
            let name = self.take(self.rest.find(|c| !is_name_char(c)).unwrap_or(self.rest.len()));
            self.get(name).map(str::to_owned)
        };
        value.unwrap_or(UNKNOWN.into())
    }

    /// `${NAME}`, `${NAME[@]}` and `${NAME:-default}`.
    fn braced(&self, inside: &str) -> Option<String> {
        let (name, modifier) = inside.split_at(inside.find(|c| !is_name_char(c)).unwrap_or(inside.len()));
        if matches!(modifier, "" | "[@]" | "[*]") {
            return self.get(name).map(str::to_owned);
        }
        let default = modifier.trim_start_matches(':').strip_prefix(['-', '='])?.trim_matches(['"', '\'']);
        let value = self.get(name).filter(|value| !value.is_empty());
        value.or(Some(default).filter(|text| !text.contains(['$', '`']))).map(str::to_owned)
    }

    fn arithmetic(&self, text: &str) -> Option<String> {
        let text = text.replace(|c: char| c.is_whitespace() || "${}".contains(c), "");
        (text.len() < 200).then(|| self.evaluate(&text)).flatten().map(|number| number.to_string())
    }

    /// Splits at the last operator that binds least.
    fn evaluate(&self, text: &str) -> Option<i64> {
        let outermost = |operators: &str| {
            let mut depth = 0;
            text.rfind(|c| {
                depth += i32::from(c == ')') - i32::from(c == '(');
                depth == 0 && operators.contains(c)
            })
        };
        let Some(at) = outermost("+-").or_else(|| outermost("*/%")) else {
            return match text.strip_prefix('(') {
                Some(inside) => self.evaluate(inside.strip_suffix(')')?),
                None => self.get(text).unwrap_or(text).parse().ok(),
            };
        };
        let (left, right) = (self.evaluate(&text[..at])?, self.evaluate(&text[at + 1..])?);
        match &text[at..=at] {
            "+" => left.checked_add(right),
            "-" => left.checked_sub(right),
            "*" => left.checked_mul(right),
            "/" => left.checked_div(right),
            _ => left.checked_rem(right),
        }
    }
}

/// `NAME=value`, as its two parts.
pub(super) fn assignment(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|(name, _)| !name.is_empty() && name.chars().all(is_name_char))
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Adds an unquoted value to the word being built, and starts a new word at each space.
fn split(value: &str, word: &mut Option<String>, words: &mut Vec<String>) {
    for (index, field) in value.split(char::is_whitespace).enumerate() {
        if index > 0 && words.len() < MOST_WORDS {
            words.extend(word.take());
        }
        if !field.is_empty() {
            append(word.get_or_insert_default(), field);
        }
    }
}

fn append(word: &mut String, text: &str) {
    if word.len() + text.len() <= LONGEST_VALUE {
        *word += text;
    } else if !word.ends_with(UNKNOWN) {
        word.push(UNKNOWN);
    }
}
