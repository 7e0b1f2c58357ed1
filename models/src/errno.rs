//! The errors of Linux's system calls.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Errno {
    NotPermitted = 1,
    NoSuchFile = 2,
    NoSuchProcess = 3,
    InputOutput = 5,
    NoMemory = 12,
    BadAddress = 14,
    InvalidArgument = 22,
    TooManyFiles = 24,
    NotImplemented = 38,
    NetworkUnreachable = 101,
    ConnectionAborted = 103,
    ConnectionReset = 104,
    NotConnected = 107,
    TimedOut = 110,
    Refused = 111,
    HostUnreachable = 113,
}

/// As `strerror` gives it.
impl std::fmt::Display for Errno {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::NotPermitted => "Operation not permitted",
            Self::NoSuchFile => "No such file or directory",
            Self::NoSuchProcess => "No such process",
            Self::InputOutput => "Input/output error",
            Self::NotImplemented => "Function not implemented",
            Self::NoMemory => "Cannot allocate memory",
            Self::BadAddress => "Bad address",
            Self::InvalidArgument => "Invalid argument",
            Self::TooManyFiles => "Too many open files",
            Self::NetworkUnreachable => "Network is unreachable",
            Self::ConnectionAborted => "Software caused connection abort",
            Self::ConnectionReset => "Connection reset by peer",
            Self::NotConnected => "Transport endpoint is not connected",
            Self::TimedOut => "Connection timed out",
            Self::Refused => "Connection refused",
            Self::HostUnreachable => "No route to host",
        })
    }
}
