//! Values as bytes. Both ends are one build on one machine, so the form needs no version.

use std::io::{self, BufRead, Write};

pub trait Wire: Sized {
    fn put(&self, to: &mut impl Write) -> io::Result<()>;

    /// Memory is taken as bytes come, so a wrong length costs little.
    fn get(from: &mut impl BufRead) -> io::Result<Self>;
}

macro_rules! integers {
    ($($integer:ty),+) => {$(
        impl Wire for $integer {
            #[inline]
            fn put(&self, to: &mut impl Write) -> io::Result<()> {
                to.write_all(&self.to_ne_bytes())
            }

            #[inline]
            fn get(from: &mut impl BufRead) -> io::Result<Self> {
                if let Some(&bytes) = from.fill_buf()?.first_chunk() {
                    from.consume(size_of::<Self>());
                    return Ok(Self::from_ne_bytes(bytes));
                }
                let mut bytes = [0; size_of::<Self>()];
                from.read_exact(&mut bytes).map(|()| Self::from_ne_bytes(bytes))
            }
        }
    )+};
}

integers!(u8, u16, u32, u64, i32, i64);

impl Wire for bool {
    fn put(&self, to: &mut impl Write) -> io::Result<()> {
        u8::from(*self).put(to)
    }

    fn get(from: &mut impl BufRead) -> io::Result<Self> {
        Ok(u8::get(from)? != 0)
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, to: &mut impl Write) -> io::Result<()> {
        self.is_some().put(to)?;
        self.iter().try_for_each(|value| value.put(to))
    }

    fn get(from: &mut impl BufRead) -> io::Result<Self> {
        bool::get(from)?.then(|| T::get(from)).transpose()
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, to: &mut impl Write) -> io::Result<()> {
        (self.len() as u64).put(to)?;
        self.iter().try_for_each(|item| item.put(to))
    }

    fn get(from: &mut impl BufRead) -> io::Result<Self> {
        (0..u64::get(from)?).map(|_| T::get(from)).collect()
    }
}

impl Wire for String {
    fn put(&self, to: &mut impl Write) -> io::Result<()> {
        (self.len() as u64).put(to)?;
        to.write_all(self.as_bytes())
    }

    fn get(from: &mut impl BufRead) -> io::Result<Self> {
        let length = u64::get(from)?;
        Self::from_utf8(read_bytes(from, length)?).map_err(|_| io::ErrorKind::InvalidData.into())
    }
}

pub fn read_bytes(from: &mut impl BufRead, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length.min(16 << 20) as usize);
    while (bytes.len() as u64) < length {
        let (there, wanted) = (from.fill_buf()?, length as usize - bytes.len());
        let piece = &there[..there.len().min(wanted)];
        if piece.is_empty() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        bytes.extend_from_slice(piece);
        let taken = piece.len();
        from.consume(taken);
    }
    Ok(bytes)
}

/// Declares structs, and enums whose variants have named fields, that can be sent.
macro_rules! wire {
    () => {};
    ($(#[$meta:meta])* pub struct $name:ident(pub $inner:ty); $($rest:tt)*) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name(pub $inner);

        impl $crate::protocol::Wire for $name {
            fn put(&self, to: &mut impl std::io::Write) -> std::io::Result<()> {
                self.0.put(to)
            }

            fn get(from: &mut impl std::io::BufRead) -> std::io::Result<Self> {
                <$inner>::get(from).map(Self)
            }
        }

        wire!($($rest)*);
    };
    (
        $(#[$meta:meta])* pub struct $name:ident { $($(#[$doc:meta])* pub $field:ident: $type:ty,)+ }
        $($rest:tt)*
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name { $($(#[$doc])* pub $field: $type,)+ }

        impl $crate::protocol::Wire for $name {
            fn put(&self, to: &mut impl std::io::Write) -> std::io::Result<()> {
                $(self.$field.put(to)?;)+
                Ok(())
            }

            fn get(from: &mut impl std::io::BufRead) -> std::io::Result<Self> {
                Ok(Self { $($field: $crate::protocol::Wire::get(from)?,)+ })
            }
        }

        wire!($($rest)*);
    };
    (
        $(#[$meta:meta])*
        pub enum $name:ident { $($(#[$doc:meta])* $variant:ident $({ $($field:ident: $type:ty),+ })?,)+ }
        $($rest:tt)*
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        pub enum $name { $($(#[$doc])* $variant $({ $($field: $type),+ })?,)+ }

        const _: () = {
            enum Tag { $($variant,)+ }

            impl $crate::protocol::Wire for $name {
                fn put(&self, writer: &mut impl std::io::Write) -> std::io::Result<()> {
                    match self {
                        $(Self::$variant $({ $($field),+ })? => {
                            (Tag::$variant as u8).put(writer)?;
                            $($($field.put(writer)?;)+)?
                        })+
                    }
                    Ok(())
                }

                fn get(reader: &mut impl std::io::BufRead) -> std::io::Result<Self> {
                    match u8::get(reader)? {
                        $(tag if tag == Tag::$variant as u8 => {
                            Ok(Self::$variant $({ $($field: $crate::protocol::Wire::get(reader)?),+ })?)
                        })+
                        _ => Err(std::io::ErrorKind::InvalidData.into()),
                    }
                }
            }
        };

        wire!($($rest)*);
    };
}

pub(crate) use wire;
