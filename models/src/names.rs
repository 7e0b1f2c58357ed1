//! Enums whose variants have fixed names in files and output.

/// A closed set of words.
pub trait Vocabulary: Copy + 'static {
    const ALL: &'static [Self];

    fn name(self) -> &'static str;

    /// What the word means, in a line.
    fn summary(self) -> &'static str;

    /// Letter case, surrounding spaces, and `_` for `-` make no difference.
    fn from_name(word: &str) -> Option<Self> {
        let plain = |byte: u8| if byte == b'_' { b'-' } else { byte.to_ascii_lowercase() };
        let letters = word.trim().bytes().map(plain);
        Self::ALL.iter().copied().find(|known| known.name().bytes().map(plain).eq(letters.clone()))
    }
}

/// Declares a [`Vocabulary`]. Each variant's one-line doc comment is its summary.
#[macro_export]
macro_rules! vocabulary {
    ($(#[$doc:meta])* pub enum $name:ident { $($(#[doc = $summary:literal])? $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $($(#[doc = $summary])? $variant,)+
        }

        impl $crate::Vocabulary for $name {
            const ALL: &'static [Self] = &[$(Self::$variant,)+];

            fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }

            fn summary(self) -> &'static str {
                match self {
                    $(Self::$variant => concat!($($summary)?).trim(),)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad($crate::Vocabulary::name(*self))
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let word = String::deserialize(deserializer)?;
                <Self as $crate::Vocabulary>::from_name(&word)
                    .ok_or_else(|| serde::de::Error::unknown_variant(&word, &[$($word,)+]))
            }
        }
    };
}
