//! How processes are started, and how their ends are told.

use std::fmt;

/// Gives the fork server its socket's descriptor.
pub const SERVER_VARIABLE: &str = "RANKFALL_SERVER";
/// The path of the shared pages.
pub const PAGES_VARIABLE: &str = "RANKFALL_PAGES";
/// A folder for the fork server to remove when the simulator is gone.
pub const SCRATCH_VARIABLE: &str = "RANKFALL_SCRATCH";
/// An [`Identity`], which a rank hands down to whatever it runs.
pub const IDENTITY_VARIABLE: &str = "RANKFALL_IDENTITY";

/// What the fork server is sent in place of a rank to fork: kill every process, and answer when they are gone.
pub const END_OF_RUN: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Abi {
    Standard,
    Mpich,
    OpenMpi,
}

impl Abi {
    /// For the name by which a binary needs a library, such as `libmpi_mpifh.so.40` or `libmpi_cray.so.12`.
    pub fn of_library(name: &str) -> Option<Self> {
        let (stem, version) = name.strip_prefix("libmpi")?.split_once(".so.")?;
        match version {
            _ if stem.ends_with("_abi") => Some(Self::Standard),
            "12" => Some(Self::Mpich),
            "40" => Some(Self::OpenMpi),
            _ => None,
        }
    }
}

/// What a process is told of the world in which it runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub rank: u32,
    pub pid: i32,
    pub seed: u64,
    /// Seconds since 1970 at the launch, and nanoseconds from then to the start of the process.
    pub launched: u64,
    pub started: u64,
    pub host: String,
}

impl Identity {
    pub fn parse(text: &str) -> Option<Self> {
        let mut words = text.splitn(6, ' ');
        let mut number = || words.next()?.parse::<u64>().ok();
        let (rank, pid, seed, launched, started) = (number()?, number()?, number()?, number()?, number()?);
        Some(Self { rank: rank as u32, pid: pid as i32, seed, launched, started, host: words.next()?.into() })
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rank, pid, seed, launched, started, host } = self;
        write!(f, "{rank} {pid} {seed} {launched} {started} {host}")
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Code(u8),
    Signal(u8),
    /// With the `errno` of `fork`.
    NeverStarted(u8),
}

impl Exit {
    /// Stray writes are unlikely to make this.
    const MARK: u64 = 0x6578_6974_7374 << 16;

    pub fn of_wait_status(status: i32) -> Self {
        match status as u8 & 0x7f {
            0 => Self::Code((status >> 8) as u8),
            signal => Self::Signal(signal),
        }
    }

    pub fn to_word(self) -> u64 {
        let bytes = match self {
            Self::Code(code) => [0, code],
            Self::Signal(signal) => [1, signal],
            Self::NeverStarted(errno) => [2, errno],
        };
        Self::MARK | u64::from(u16::from_be_bytes(bytes))
    }

    pub fn from_word(word: u64) -> Option<Self> {
        match u16::try_from(word ^ Self::MARK).ok()?.to_be_bytes() {
            [0, code] => Some(Self::Code(code)),
            [1, signal] => Some(Self::Signal(signal)),
            [2, errno] => Some(Self::NeverStarted(errno)),
            _ => None,
        }
    }
}
