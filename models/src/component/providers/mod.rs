//! libfabric's providers. A new one is a file here, and a line in the list below.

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
        }
    };
}

pub(crate) use with_providers;

use super::connection::{Command, Connection, Device, Info, Input};
use crate::table::Table;
use crate::vocabulary;

macro_rules! declare {
    ($($provider:ident = $name:literal, $machine:literal, $key:ident: $connection:ty;)+) => {
        vocabulary! {
            /// mlx is a shell around UCX, and has no machine of its own.
            pub enum Provider {
                Mlx = "mlx",
                $($provider = $name,)+
            }
        }

        #[derive(Clone, Debug, serde::Deserialize)]
        pub struct Settings {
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
                    $(Self::$provider => stringify!($key),)+
                }
            }

            pub(crate) fn table(self) -> Option<&'static Table> {
                match self {
                    Self::Mlx => None,
                    $(Self::$provider => Some(<$connection>::TABLE),)+
                }
            }

            pub(crate) fn info(self, settings: &Settings) -> Option<Info> {
                match self {
                    Self::Mlx => None,
                    $(Self::$provider => Some(<$connection>::info(&settings.$key)),)+
                }
            }

            pub(crate) fn connection(self) -> Option<Any> {
                match self {
                    Self::Mlx => None,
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
    pub fn uses_sockets(self, settings: &Settings) -> bool {
        self.info(settings).is_some_and(|info| info.device == Device::Interface)
    }
}
