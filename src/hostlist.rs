//! Slurm's host lists, such as `rack[1-2]-n[001-016,020],login`.

use std::fmt::Write;

/// The longest name that DNS allows. With the cap on the count, it bounds what a list can cost.
const LONGEST_NAME: usize = 253;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum HostlistError {
    #[error("a `[` is never closed")]
    Unclosed,
    #[error("a `]` closes nothing")]
    Unopened,
    #[error("`[{0}]` is not a number or a range, such as `[7]` or `[01-16]`")]
    NotARange(String),
    #[error("the range `[{0}]` runs backwards")]
    Backwards(String),
    #[error("a name cannot hold {0:?}")]
    Character(char),
    #[error("a name is longer than {LONGEST_NAME} bytes")]
    TooLong,
    #[error("the list has more than {0} names, which is the limit")]
    TooMany(usize),
}

/// The names of `list`, in Slurm's order and with its repeats. A list of more than `most` is refused unexpanded.
pub(crate) fn expand(list: &str, most: usize) -> Result<Vec<String>, HostlistError> {
    let mut names = Vec::with_capacity(count(list, most)?);
    for item in items(list) {
        let pattern = Pattern::parse(item)?;
        let mut stems = vec![String::new()];
        if let Some((last, earlier)) = pattern.brackets.split_last() {
            // Slurm turns the last bracket fastest, and then the others from the left.
            for bracket in earlier {
                stems = bracket
                    .texts()
                    .flat_map(|end| stems.iter().map(move |stem| stem.clone() + &end))
                    .collect();
            }
            stems = stems.iter().flat_map(|stem| last.texts().map(move |end| stem.clone() + &end)).collect();
        }
        names.extend(stems.into_iter().map(|stem| stem + pattern.suffix));
    }
    Ok(names)
}

/// How many names [`expand`] would give.
pub(crate) fn count(list: &str, most: usize) -> Result<usize, HostlistError> {
    items(list).try_fold(0, |sum: usize, item| {
        let sum =
            usize::try_from(Pattern::parse(item)?.count()).ok().and_then(|count| sum.checked_add(count));
        sum.filter(|&sum| sum <= most).ok_or(HostlistError::TooMany(most))
    })
}

/// A short list that expands to `names`, in their order.
pub(crate) fn compress<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let names: Vec<S> = names.into_iter().collect();
    let split: Vec<Numbered> = names.iter().map(|name| Numbered::split(name.as_ref())).collect();
    let families = split.chunk_by(|a, b| a.stem == b.stem && a.number.is_some() && b.number.is_some());
    families.map(family).collect::<Vec<_>>().join(",")
}

/// Names of one stem.
fn family(names: &[Numbered]) -> String {
    if let [only] = names {
        return format!("{}{}", only.stem, only.digits);
    }
    let mut list = format!("{}[", names[0].stem);
    for run in names.chunk_by(Numbered::is_followed_by) {
        list += run[0].digits;
        if let [_, .., last] = run {
            let _ = write!(list, "-{}", last.digits);
        }
        list.push(',');
    }
    list.pop();
    list + "]"
}

/// A name, split before the digits that end it.
struct Numbered<'a> {
    stem: &'a str,
    digits: &'a str,
    number: Option<u64>,
}

impl<'a> Numbered<'a> {
    fn split(name: &'a str) -> Self {
        let (stem, digits) = name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        Self { stem, digits, number: digits.parse().ok() }
    }

    fn is_followed_by(&self, next: &Self) -> bool {
        let successor = self.number.and_then(|number| number.checked_add(1));
        successor.is_some_and(|number| format!("{number:0width$}", width = self.digits.len()) == next.digits)
    }
}

/// Commas and spaces separate names, except inside brackets.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut inside = false;
    let separates = move |c: char| {
        inside = c == '[' || (inside && c != ']');
        !inside && (c == ',' || c.is_whitespace())
    };
    list.split(separates).filter(|item| !item.is_empty())
}

struct Pattern<'a> {
    brackets: Vec<Bracket<'a>>,
    suffix: &'a str,
}

impl<'a> Pattern<'a> {
    fn parse(item: &'a str) -> Result<Self, HostlistError> {
        let (mut brackets, mut rest, mut length) = (Vec::new(), item, 0);
        while let Some((prefix, opened)) = rest.split_once('[').filter(|_| length <= LONGEST_NAME) {
            let (ranges, after) = opened.split_once(']').ok_or(HostlistError::Unclosed)?;
            let ranges = ranges.split(',').map(Range::parse).collect::<Result<Vec<_>, _>>()?;
            length += prefix.len() + ranges.iter().map(Range::widest).max().unwrap_or(0);
            brackets.push(Bracket { prefix: literal(prefix)?, ranges });
            rest = after;
        }
        if length + rest.len() > LONGEST_NAME {
            return Err(HostlistError::TooLong);
        }
        Ok(Self { brackets, suffix: literal(rest)? })
    }

    fn count(&self) -> u128 {
        let sizes = self.brackets.iter().map(|bracket| bracket.ranges.iter().map(Range::count).sum());
        sizes.fold(1, u128::saturating_mul)
    }
}

fn literal(text: &str) -> Result<&str, HostlistError> {
    match text.chars().find(|&c| c == ']' || c.is_control()) {
        None => Ok(text),
        Some(']') => Err(HostlistError::Unopened),
        Some(other) => Err(HostlistError::Character(other)),
    }
}

/// A bracket and the text before it.
struct Bracket<'a> {
    prefix: &'a str,
    ranges: Vec<Range>,
}

impl Bracket<'_> {
    fn texts(&self) -> impl Iterator<Item = String> {
        self.ranges.iter().flat_map(move |&Range { low, high, width }| {
            (low..=high).map(move |number| format!("{}{number:0width$}", self.prefix))
        })
    }
}

struct Range {
    low: u64,
    high: u64,
    /// Every number is padded to the length of the first, as it was written.
    width: usize,
}

impl Range {
    fn parse(text: &str) -> Result<Self, HostlistError> {
        let shown = || text.chars().take(48).flat_map(char::escape_debug).collect();
        let number = |digits: &str| {
            let number = digits.parse().ok().filter(|_| !digits.starts_with('+'));
            number.ok_or_else(|| HostlistError::NotARange(shown()))
        };
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let (first, last) = (first.trim(), last.trim());
        let range = Self { low: number(first)?, high: number(last)?, width: first.len() };
        if range.low > range.high { Err(HostlistError::Backwards(shown())) } else { Ok(range) }
    }

    fn count(&self) -> u128 {
        u128::from(self.high - self.low) + 1
    }

    fn widest(&self) -> usize {
        self.width.max(self.high.checked_ilog10().unwrap_or(0) as usize + 1)
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// As Slurm's `scontrol show hostnames` expands them.
    const OBSERVED: &[(&str, &str)] = &[
        ("n[08-11]", "n08 n09 n10 n11"),
        ("n[8-011]", "n8 n9 n10 n11"),
        ("n0[9-10]", "n09 n010"),
        ("n[0-1,00-01,7]", "n0 n1 n00 n01 n7"),
        ("a,,b a", "a b a"),
        ("[1-2][3-4]", "13 14 23 24"),
        ("a[1-2]b[3-4]c[5-6]", "a1b3c5 a1b3c6 a2b3c5 a2b3c6 a1b4c5 a1b4c6 a2b4c5 a2b4c6"),
    ];

    #[test]
    fn lists_expand_in_slurms_order() {
        for (list, names) in OBSERVED {
            assert_eq!(expand(list, 100).unwrap().join(" "), *names);
        }
        assert_eq!(expand("n[1-2].ib", 2).unwrap(), ["n1.ib", "n2.ib"]);
    }

    #[test]
    fn bad_and_huge_lists_are_refused() {
        let error = |list: &str| expand(list, 1000).unwrap_err();
        assert_eq!(error("n[1-"), HostlistError::Unclosed);
        assert_eq!(error("n1]"), HostlistError::Unopened);
        assert_eq!(error("n[1-]"), HostlistError::NotARange("1-".into()));
        assert_eq!(error("n[3-1]"), HostlistError::Backwards("3-1".into()));
        assert_eq!(error("n[1-1000],m"), HostlistError::TooMany(1000));
        assert_eq!(error(&"n[0-18446744073709551615]".repeat(4)), HostlistError::TooMany(1000));
        assert_eq!(error(&"n[1]".repeat(200)), HostlistError::TooLong);
    }

    #[test]
    fn names_compress_to_ranges() {
        assert_eq!(compress(["n08", "n09", "n10", "n12", "login", "m9", "m10"]), "n[08-10,12],login,m[9-10]");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn compressing_loses_nothing(names in prop::collection::vec("(n|n-|[ab])0?[019]?[0-9]?", 0..40)) {
            prop_assert_eq!(expand(&compress(&names), 40).unwrap(), names);
        }

        #[test]
        fn the_count_is_the_length(list in r"([a0-9, \[\]-]|\[[0-2]-[2-4]\]){0,8}") {
            prop_assert_eq!(count(&list, 500), expand(&list, 500).map(|names| names.len()));
        }

        #[test]
        #[ignore = "needs Slurm's scontrol"]
        fn scontrol_agrees(list in r"(([a-c][0-9]?-?\[(0{0,2}[7-9](-(9|1[01]))?,)?0?[0-3]\]){1,4},|[xy]0?[0-9]?,){1,3}") {
            let settings = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/scontrol.conf");
            let mut scontrol = Command::new("scontrol");
            let output = scontrol.env("SLURM_CONF", settings).args(["show", "hostnames", &list]).output().unwrap();
            let theirs = String::from_utf8(output.stdout).unwrap();
            prop_assert_eq!(expand(&list, 10_000).unwrap(), theirs.lines().collect::<Vec<_>>());
        }
    }
}
