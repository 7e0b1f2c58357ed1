//! The grammar of `UCX_TLS`.

use super::Settings;
use crate::Vocabulary;
use crate::vocabulary;

vocabulary! {
    /// UCX's transports, in the order in which it lists them.
    pub enum Tl {
        Loopback = "self",
        Posix = "posix",
        Sysv = "sysv",
        Tcp = "tcp",
        RcVerbs = "rc_verbs",
        RcMlx5 = "rc_mlx5",
        DcMlx5 = "dc_mlx5",
        UdVerbs = "ud_verbs",
        UdMlx5 = "ud_mlx5",
        Sockcm = "sockcm",
        Rdmacm = "rdmacm",
        Cma = "cma",
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TlSet(u16);

impl TlSet {
    pub const ALL: Self = Self::of(Tl::ALL);
    pub const SHARED_MEMORY: Self = Self::of(&[Tl::Posix, Tl::Sysv]);
    pub const RC: Self = Self::of(&[Tl::RcVerbs, Tl::RcMlx5]);
    pub const UD: Self = Self::of(&[Tl::UdVerbs, Tl::UdMlx5]);
    pub const INFINIBAND: Self = Self(Self::RC.0 | Self::UD.0 | Self::of(&[Tl::DcMlx5]).0);
    pub const MLX5: Self = Self::of(&[Tl::RcMlx5, Tl::DcMlx5, Tl::UdMlx5]);
    pub const MANAGERS: Self = Self::of(&[Tl::Sockcm, Tl::Rdmacm]);
    /// Those that cannot carry active messages.
    pub const PASSIVE: Self = Self(Self::MANAGERS.0 | Self::of(&[Tl::Cma]).0);

    pub const fn of(mut members: &[Tl]) -> Self {
        let mut bits = 0;
        while let [first, rest @ ..] = members {
            bits |= 1 << *first as u16;
            members = rest;
        }
        Self(bits)
    }

    pub fn has(self, tl: Tl) -> bool {
        self.meets(Self::of(&[tl]))
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn within(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn iter(self) -> impl Iterator<Item = Tl> {
        Tl::ALL.iter().copied().filter(move |&tl| self.has(tl))
    }

    /// The transports that a list allows for data, and the names in it that mean nothing.
    pub fn parse<'a>(list: &'a str, ucx: &Settings) -> (Self, Vec<&'a str>) {
        let denied = list.strip_prefix('^').filter(|_| ucx.deny_lists);
        let (mut set, mut unknown) = (Self::default(), Vec::new());
        for name in denied.unwrap_or(list).split(',').map(str::trim).filter(|name| !name.ends_with(":aux")) {
            let plain = |name| Tl::from_name(name).map(|tl| Self::of(&[tl]));
            match name.strip_prefix('\\').map_or_else(|| alias(name, ucx).or(plain(name)), plain) {
                Some(more) => set.0 |= more.0,
                None => unknown.push(name),
            }
        }
        (if denied.is_some() { Self::ALL.without(set) } else { set }, unknown)
    }

    /// Whether a list allows UD for connecting RC. Every alias for RC or DC brings it, and no plain name does.
    pub fn allows_auxiliary(list: &str, ucx: &Settings) -> bool {
        let brings_it = |name: &str| match name.strip_suffix(":aux") {
            Some(name) => Self::parse(name, ucx).0.meets(Self::UD),
            None => alias(name, ucx).is_some_and(|set| set.meets(Self::INFINIBAND)),
        };
        let allowed = Self::parse(list, ucx).0;
        list.starts_with('^')
            || allowed.meets(Self::UD)
            || ucx.tcp_is_auxiliary && allowed.has(Tl::Tcp)
            || list.split(',').map(str::trim).any(brings_it)
    }
}

fn alias(name: &str, ucx: &Settings) -> Option<TlSet> {
    let (members, managers): (&[Tl], &[Tl]) = match name {
        "all" => (Tl::ALL, &[]),
        "mm" => (&[Tl::Posix, Tl::Sysv], &[]),
        "sm" | "shm" => (&[Tl::Posix, Tl::Sysv, Tl::Cma], &[Tl::Rdmacm, Tl::Sockcm]),
        "ib" => (&[Tl::RcVerbs, Tl::RcMlx5, Tl::DcMlx5, Tl::UdVerbs, Tl::UdMlx5], &[Tl::Rdmacm]),
        "rc" => (&[Tl::RcVerbs, Tl::RcMlx5], &[Tl::Rdmacm]),
        "rc_v" => (&[Tl::RcVerbs], &[Tl::Rdmacm]),
        "rc_x" => (&[Tl::RcMlx5], &[Tl::Rdmacm]),
        "ud" => (&[Tl::UdVerbs, Tl::UdMlx5], &[Tl::Rdmacm]),
        "ud_v" => (&[Tl::UdVerbs], &[Tl::Rdmacm]),
        "ud_x" => (&[Tl::UdMlx5], &[Tl::Rdmacm]),
        "dc" | "dc_x" => (&[Tl::DcMlx5], &[Tl::Rdmacm]),
        _ => return None,
    };
    Some(TlSet(TlSet::of(members).0 | TlSet::of(if ucx.aliases_bring_managers { managers } else { &[] }).0))
}
