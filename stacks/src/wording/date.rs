//! The wall clock, as logs give it.

use std::fmt::{self, Display};

/// Displayed as `2023-11-14T22:13:20`.
#[derive(Clone, Copy)]
pub struct Date {
    year: u64,
    month: u64,
    day: u64,
    since_1970: u64,
}

impl From<u64> for Date {
    fn from(since_1970: u64) -> Self {
        // Counted from a March, so that the leap day comes last. Every fourth year leaps until 2100.
        let days = since_1970 / 86_400 + 671;
        let (years, day) = ((4 * days + 3) / 1461, (4 * days + 3) % 1461 / 4);
        let (month, day) = ((5 * day + 2) / 153 + 2, (5 * day + 2) % 153 / 5 + 1);
        Self { year: 1968 + years + month / 12, month: month % 12 + 1, day, since_1970 }
    }
}

impl Date {
    /// As `ctime` gives it.
    pub fn in_words(self) -> impl Display {
        const DAYS: [&str; 7] = ["Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed"];
        const MONTHS: [&str; 12] =
            ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
        let (weekday, month) =
            (DAYS[(self.since_1970 / 86_400 % 7) as usize], MONTHS[self.month as usize - 1]);
        fmt::from_fn(move |f| write!(f, "{weekday} {month} {:2} {} {}", self.day, self.time(), self.year))
    }

    fn time(self) -> impl Display {
        let seconds = self.since_1970;
        fmt::from_fn(move |f| {
            write!(f, "{:02}:{:02}:{:02}", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60)
        })
    }
}

impl Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}-{:02}-{:02}T{}", self.year, self.month, self.day, self.time())
    }
}

#[cfg(test)]
mod tests {
    use super::Date;

    #[test]
    fn dates_cross_a_leap_day() {
        assert_eq!(Date::from(1_700_000_000).to_string(), "2023-11-14T22:13:20");
        assert_eq!(Date::from(1_709_251_199).to_string(), "2024-02-29T23:59:59");
        assert_eq!(Date::from(1_709_251_200).in_words().to_string(), "Fri Mar  1 00:00:00 2024");
    }
}
