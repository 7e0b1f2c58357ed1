//! libfabric's providers. A new one that makes connections is a file here, and a line in the list below.

pub mod connectionless;
pub mod rxm;
pub mod sockets;

/// Hands the list to a macro. A line is: the name in `FI_PROVIDER`, the name of its machine, its key in a
/// profile, and its [`Connection`].
macro_rules! with_providers {
    ($then:ident) => {
        $then! {
            RxmVerbs = "verbs", "rxm-verbs", verbs: rxm::Rxm<rxm::Verbs>;
            RxmTcp = "tcp", "rxm-tcp", rxm: rxm::Rxm<rxm::Tcp>;
            Sockets = "sockets", "sockets", sockets: sockets::Sockets;
            Psm3 = "psm3", "psm3", psm3: rxm::Rxm<rxm::Tcp>;
        }
    };
}

pub(crate) use with_providers;

use super::connection::{Command, Connection, Device, Info, Input};
use super::shm;
use crate::spec::Medium;
use crate::table::Table;
use crate::vocabulary;

macro_rules! declare {
    ($($provider:ident = $name:literal, $machine:literal, $key:ident: $connection:ty;)+) => {
        vocabulary! {
            /// The first four have no machine of their own: mlx is a shell around UCX, and the others connect nothing.
            pub enum Provider {
                Mlx = "mlx",
                Shm = "shm",
                Cxi = "cxi",
                Efa = "efa",
                $($provider = $name,)+
            }
        }

        #[derive(Clone, Debug, serde::Deserialize)]
        pub struct Settings {
            pub ofi_shm: shm::Settings,
            pub cxi: connectionless::Settings,
            pub efa: connectionless::Settings,
            $(pub $key: <$connection as Connection>::Settings,)+
        }

        /// The connection of any provider.
        pub(crate) enum Any {
            $($provider($connection),)+
        }

        impl Provider {
            /// What its keys in a profile start with.
            pub fn key(self) -> &'static str {
                match self {
                    Self::Mlx => "ucx",
                    Self::Shm => "ofi_shm",
                    Self::Cxi => "cxi",
                    Self::Efa => "efa",
                    $(Self::$provider => stringify!($key),)+
                }
            }

            pub(crate) fn table(self) -> Option<&'static Table> {
                match self {
                    Self::Mlx | Self::Shm | Self::Cxi | Self::Efa => None,
                    $(Self::$provider => Some(<$connection>::TABLE),)+
                }
            }

            pub(crate) fn info(self, settings: &Settings) -> Option<Info> {
                match self {
                    Self::Mlx | Self::Shm => None,
                    Self::Cxi => Some(settings.cxi.info(Medium::Slingshot)),
                    Self::Efa => Some(settings.efa.info(Medium::Efa)),
                    $(Self::$provider => Some(<$connection>::info(&settings.$key)),)+
                }
            }

            pub(crate) fn connection(self) -> Option<Any> {
                match self {
                    Self::Mlx | Self::Shm | Self::Cxi | Self::Efa => None,
                    $(Self::$provider => Some(Any::$provider(Default::default())),)+
                }
            }
        }

        impl Any {
            /// Says whether it is connected afterwards.
            pub fn handle(&mut self, settings: &Settings, input: Input, out: &mut Vec<Command>) -> bool {
                match self {
                    $(Self::$provider(connection) => {
                        connection.handle(&settings.$key, input, out);
                        connection.is_connected()
                    })+
                }
            }
        }
    };
}

with_providers!(declare);

impl Provider {
    pub(crate) fn connectionless(self, settings: &Settings) -> Option<&connectionless::Settings> {
        match self {
            Self::Cxi => Some(&settings.cxi),
            Self::Efa => Some(&settings.efa),
            _ => None,
        }
    }

    /// Whether it refuses a peer in another subnet.
    pub(crate) fn checks_subnet(self, settings: &Settings) -> bool {
        self == Self::Psm3 && settings.psm3.checks_subnet
    }

    pub fn uses_sockets(self, settings: &Settings) -> bool {
        self.info(settings).is_some_and(|info| info.device == Device::Interface)
    }
}
