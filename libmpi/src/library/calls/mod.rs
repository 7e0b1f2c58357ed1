//! MPI's functions. `build/signatures.rs` says how they become entry points, and `build/parameters.rs` what each type of
//! parameter is in C.

#![allow(non_snake_case)]

pub mod attributes;
pub mod buffered;
pub mod collectives;
pub mod communicators;
pub mod completion;
pub mod constructors;
pub mod datatypes;
pub mod environment;
pub mod errors;
pub mod fault_tolerance;
pub mod file_access;
pub mod files;
pub mod groups;
pub mod infos;
pub mod neighbours;
pub mod one_sided;
pub mod packing;
pub mod point_to_point;
pub mod reductions;
pub mod sessions;
pub mod statuses;
pub mod tools;
pub mod topologies;
pub mod windows;

#[allow(non_camel_case_types)]
pub mod prelude {
    pub use super::point_to_point::Message;
    pub use crate::library::abi::*;
    pub use crate::library::communicator::Comm;
    pub use crate::library::datatype::{Datatype, Region};
    pub(crate) use crate::library::error::ensure;
    pub use crate::library::error::{Errhandler, Error, Result};
    pub use crate::library::file::File;
    pub use crate::library::group::Group;
    pub use crate::library::info::{Hints, Info};
    pub use crate::library::operation::Blocks;
    pub use crate::library::operator::Op;
    pub use crate::library::request::{Pending, Request, Requested};
    pub use crate::library::session::Session;
    pub use crate::library::window::Win;

    macro_rules! callbacks {
        ($($name:ident)+) => {$(pub type $name = Callback;)+};
    }

    callbacks! {
        MPI_User_function MPI_Datarep_conversion_function MPI_Datarep_extent_function
        MPI_Grequest_query_function MPI_Grequest_free_function MPI_Grequest_cancel_function
        MPI_Comm_copy_attr_function MPI_Type_copy_attr_function MPI_Win_copy_attr_function
        MPI_Comm_delete_attr_function MPI_Type_delete_attr_function MPI_Win_delete_attr_function
        MPI_Comm_errhandler_function MPI_File_errhandler_function MPI_Win_errhandler_function
        MPI_Session_errhandler_function
    }

    pub fn set_name(name: &std::cell::RefCell<Vec<u8>>, Text(mut text): Text) -> Result<()> {
        text.truncate(constant::MAX_OBJECT_NAME.address() - 1);
        name.replace(text);
        Ok(())
    }

    pub fn get_name(name: &std::cell::RefCell<Vec<u8>>, text: OutText, length: Out<Length>) -> Result<()> {
        length.set(text.set(&name.borrow(), constant::MAX_OBJECT_NAME.address())?)
    }
}
