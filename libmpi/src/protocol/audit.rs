//! What a rank tells of its calls, so that a misuse of MPI can be found and placed.

use super::{Function, wire};

wire! {
    /// Where in the program a call was made. Only its rank can turn it into [`Frame`]s.
    pub struct Site(pub u64);

    #[derive(Copy)]
    pub struct Called {
        pub rank: u32,
        pub function: Function,
        pub site: Site,
    }

    pub enum Frame {
        /// A return address, as an offset into a file.
        Code { file: String, offset: u64 },
        /// Of an interpreted program.
        Line { file: String, line: u32 },
    }

    #[derive(Copy)]
    pub enum Rule {
        ValidCalls,
        CallsAgree,
        BuffersRespected,
        FreesHandles,
    }

    /// In its text, `{0}` stands for the first of the calls, which is the guilty one, and so on.
    pub struct Misuse {
        pub rule: Rule,
        pub text: String,
        pub calls: Vec<Mention>,
    }

    /// With no frames, its rank has yet to be asked for them.
    pub struct Mention {
        pub called: Called,
        pub frames: Vec<Frame>,
    }

    /// The sequence of predefined types that some data is made of.
    #[derive(Copy)]
    pub struct Signature {
        pub size: u64,
        /// `None` if it has bytes or packed data, which agree with anything.
        pub hash: Option<u64>,
        /// A place in [`HANDLES`](crate::HANDLES), if it is all of one type.
        pub name: Option<u16>,
    }

    /// What travels beside a message of the program's own.
    #[derive(Copy)]
    pub struct Label {
        pub called: Called,
        pub signature: Signature,
    }

    /// The rank's `nth` entry of a function, from 1.
    #[derive(Copy)]
    pub struct Moment {
        pub function: Function,
        pub nth: u64,
    }

    /// After that moment, the rank dies at its first write that would reach past this offset of a file.
    #[derive(Copy)]
    pub struct Tear {
        pub after: Moment,
        pub offset: u64,
    }
}

impl Site {
    pub const UNKNOWN: Self = Self(0);
    /// From here on, sites are numbered by their rank. Below it they are addresses, which ranks have in common.
    pub const FIRST_LINE: Self = Self(1 << 63);
}

impl Misuse {
    pub fn new(rule: Rule, text: impl Into<String>, calls: &[Called]) -> Self {
        let calls = calls.iter().map(|&called| Mention { called, frames: Vec::new() }).collect();
        Self { rule, text: text.into(), calls }
    }
}

impl Signature {
    pub fn agrees_with(self, other: Self) -> bool {
        self.size == other.size && self.hash.zip(other.hash).is_none_or(|(own, other)| own == other)
    }

    pub fn type_name(self) -> &'static str {
        self.name.and_then(|name| crate::HANDLES.get(usize::from(name))).unwrap_or(&"mixed types")
    }
}

/// `8 bytes of MPI_INT`
impl std::fmt::Display for Signature {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.size {
            0 => write!(f, "no data"),
            1 => write!(f, "1 byte of {}", self.type_name()),
            size => write!(f, "{size} bytes of {}", self.type_name()),
        }
    }
}
