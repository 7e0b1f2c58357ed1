//! The data that programs and the real libraries' language layers expect to find, besides Open MPI's handles.

#![allow(non_upper_case_globals)]

use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU8, AtomicUsize};

use super::{Buffer, abi};
use crate::protocol::Abi;

/// Zeroed symbols of so many bytes. An executable's own copy takes the place of one, and the loader warns if that is
/// smaller.
macro_rules! data {
    ($bytes:literal: $($name:ident)+) => {$(
        #[cfg_attr(loaded, unsafe(no_mangle))]
        pub static $name: [std::sync::atomic::AtomicU8; $bytes] =
            [const { std::sync::atomic::AtomicU8::new(0) }; $bytes];
    )+};
}

pub(in crate::library) use data;

macro_rules! variables {
    ($($name:ident: $type:ty = $value:expr;)+) => {$(
        #[cfg_attr(loaded, unsafe(no_mangle))]
        pub static $name: $type = <$type>::new($value);
    )+};
}

// Open MPI's: handles that no call accepts, what its C++ bindings refer to, and Fortran's common blocks.
data!(512: ompi_mpi_2cplex ompi_mpi_2dblcplex ompi_mpi_c_complex ompi_mpi_ldblcplex ompi_mpi_unavailable);
data!(512: ompi_mpi_c_short_float_complex ompi_mpi_cxx_sfltcplex);
data!(1024: ompi_mpi_errors_throw_exceptions);
data!(64: ompi_errcodes_intern ompi_registered_datareps);
data!(8: mpi_fortran_status_ignore_ mpi_fortran_statuses_ignore_);
data!(4: mpi_fortran_bottom_ mpi_fortran_in_place_ mpi_fortran_unweighted_ mpi_fortran_weights_empty_);
data!(4: mpi_fortran_errcodes_ignore_ ompi_errcode_intern_lastused);
data!(1: mpi_fortran_argv_null_ mpi_fortran_argvs_null_);
// MPICH's. The first block holds MPI_BOTTOM, MPI_IN_PLACE and MPI_STATUS_IGNORE, and the second MPI_STATUSES_IGNORE.
data!(28: mpipriv1_);
data!(24: mpipriv2_);
data!(20: MPIR_F08_MPI_STATUS_IGNORE_OBJ MPIR_F08_MPI_STATUSES_IGNORE_OBJ);
data!(4: mpifcmb5_ mpifcmb9_);
data!(8: MPI_T_PVAR_ALL_HANDLES);

variables! {
    MPI_F_STATUS_IGNORE: AtomicUsize = 0;
    MPI_F_STATUSES_IGNORE: AtomicUsize = 0;
    MPI_F08_STATUS_IGNORE: AtomicPtr<AtomicU8> = MPIR_F08_MPI_STATUS_IGNORE_OBJ.as_ptr().cast_mut();
    MPI_F08_STATUSES_IGNORE: AtomicPtr<AtomicU8> = MPIR_F08_MPI_STATUSES_IGNORE_OBJ.as_ptr().cast_mut();
    MPI_UNWEIGHTED: AtomicUsize = STANDARD_UNWEIGHTED;
    MPI_WEIGHTS_EMPTY: AtomicUsize = STANDARD_UNWEIGHTED + 1;
    MPIR_fortran_true: AtomicI32 = 1;
    MPIR_fortran_false: AtomicI32 = 0;
}

const STANDARD_UNWEIGHTED: usize = 10;
const OPEN_MPI_UNWEIGHTED: usize = 2;

fn at(symbol: &'static [AtomicU8]) -> usize {
    symbol.as_ptr() as usize
}

pub(super) fn fortran_buffer(address: usize) -> Buffer {
    let (bottom, in_place) = match abi() {
        Abi::OpenMpi => (at(&mpi_fortran_bottom_), at(&mpi_fortran_in_place_)),
        _ => (at(&mpipriv1_), at(&mpipriv1_) + 4),
    };
    match address {
        _ if address == in_place => Buffer::InPlace,
        _ if address == bottom => Buffer::At(0),
        _ => Buffer::At(address),
    }
}

pub(super) fn is_ignored_status(address: usize) -> bool {
    [at(&mpi_fortran_status_ignore_), at(&mpi_fortran_statuses_ignore_), at(&mpipriv1_) + 8, at(&mpipriv2_)]
        .contains(&address)
}

pub(super) fn is_unweighted(address: usize) -> bool {
    [STANDARD_UNWEIGHTED, OPEN_MPI_UNWEIGHTED, at(&mpi_fortran_unweighted_), at(&mpifcmb5_)]
        .contains(&address)
}
