//! The texts of Open MPI's help files that its library prints.

pub struct Topic {
    /// Its file and its name there, by which repeats are counted.
    pub name: &'static str,
    pub text: &'static str,
}

pub const ABORT: Topic = Topic {
    name: "help-mpi-api.txt / mpi-abort",
    text: "\
MPI_ABORT was invoked on rank {rank} in communicator MPI_COMM_WORLD
with errorcode {detail}.

NOTE: invoking MPI_ABORT causes Open MPI to kill all MPI processes.
You may or may not see output from other processes, depending on
exactly when Open MPI kills them.",
};

pub const ABORT_WITH_NAME: Topic = Topic {
    name: "help-mpi-api.txt / mpi-abort",
    text: "\
MPI_ABORT was invoked on rank {rank} in communicator MPI_COMM_WORLD
  Proc: {name}
  Errorcode: {detail}

NOTE: invoking MPI_ABORT causes Open MPI to kill all MPI processes.
You may or may not see output from other processes, depending on
exactly when Open MPI kills them.",
};

pub const SINGLETONS: Topic = Topic {
    name: "help-mpi-runtime.txt / no-pmix-but",
    text: "\
No PMIx server was reachable, but a PMI1/2 was detected.
If srun is being used to launch application, {ranks} singletons will be started.",
};

pub const OFI_CALL: Topic = Topic {
    name: "help-mtl-ofi.txt / OFI call fail",
    text: "\
Open MPI failed an OFI Libfabric library call ({detail}).  This is highly
unusual; your job may behave unpredictably (and/or abort) after this.

  Local host: {host}
  Location: mtl_ofi_component.c:1007
  Error: {more}",
};

pub const BOTH_LISTS: Topic = Topic {
    name: "help-mca-var.txt / mutually-exclusive-vars",
    text: "\
Two mutually-exclusive MCA variables were specified.  This can result
in undefined behavior, such as ignoring the components that the MCA
variables are supposed to affect.

  1st MCA variable: btl_tcp_if_include
    Source of value: environment
  2nd MCA variable: btl_tcp_if_exclude
    Source of value: environment",
};

pub const UNREACHABLE: Topic = Topic {
    name: "help-mca-bml-r2.txt / unreachable proc",
    text: "\
At least one pair of MPI processes are unable to reach each other for
MPI communications.  This means that no Open MPI device has indicated
that it can be used to communicate between these processes.  This is
an error; Open MPI requires that all MPI processes be able to reach
each other.  This error can sometimes be the result of forgetting to
specify the \"self\" BTL.

  Process 1 ({name}) is on host: {host}
  Process 2 ({peer name}) is on host: {peer host}
  BTLs attempted: {detail}

Your MPI job is now going to abort; sorry.",
};

pub const UNKNOWN_COMPONENT: Topic = Topic {
    name: "help-mca-base.txt / find-available:not-valid",
    text: "\
A requested component was not found, or was unable to be opened.  This
means that this component is either not installed or is unable to be
used on your system (e.g., sometimes this means that shared libraries
that the component requires are unable to be found/loaded).  Note that
Open MPI stopped checking at the first component that it did not find.

Host:      {host}
Framework: btl
Component: {detail}",
};

pub const MISPLACED_NEGATION: Topic = Topic {
    name: "help-mca-base.txt / framework-param:too-many-negates",
    text: "\
MCA framework parameters can only take a single negation operator
(\"^\"), and it must be at the beginning of the value.  The following
value violates this rule:

    {detail}

You cannot mix inclusive and exclusive behavior.",
};

pub const NO_PML: Topic = Topic {
    name: "help-mca-base.txt / find-available:none found",
    text: "\
No components were able to be opened in the pml framework.

This typically means that either no components of this type were
installed, or none of the installed components can be loaded.
Sometimes this means that shared libraries required by these
components are unable to be found/loaded.

  Host:      {host}
  Framework: pml",
};

pub const INIT_FAILED: Topic = Topic {
    name: "help-mpi-runtime.txt / mpi_init:startup:internal-failure",
    text: "\
It looks like MPI_INIT failed for some reason; your parallel process is
likely to abort.  There are many reasons that a parallel process can
fail during MPI_INIT; some of which are due to configuration or environment
problems.  This failure appears to be an internal failure; here's some
additional information (which may only be relevant to an Open MPI
developer):

  {detail}",
};

pub const INIT_UNREACHABLE: Topic = Topic {
    name: "help-mpi-runtime.txt / mpi_init:startup:pml-add-procs-fail",
    text: "\
MPI_INIT has failed because at least one MPI process is unreachable
from another.  This *usually* means that an underlying communication
plugin -- such as a BTL or an MTL -- has either not loaded or not
allowed itself to be used.  Your MPI job will now abort.",
};

pub const SEGMENT: Topic = Topic {
    name: "help-opal-shmem-mmap.txt / target full",
    text: "\
It appears as if there is not enough space for /dev/shm/{shm}_segment.{host}.0.{job}.{rank} (the shared-memory backing
file). It is likely that your MPI job will now either abort or experience
performance degradation.

  Local host:  {host}
  Space Requested: {detail} B
  Space Available: {more} B",
};

pub const CONNECT: Topic = Topic {
    name: "help-mpi-btl-tcp.txt / client connect fail",
    text: "\
WARNING: Open MPI failed to TCP connect to a peer MPI process.  This
should not happen.

Your Open MPI job may now hang or fail.

  Local host: {host}
  PID:        {pid}
  Message:    connect() to {detail} failed
  Error:      {more}",
};

pub const HUNG_UP: Topic = Topic {
    name: "help-mpi-btl-tcp.txt / peer hung up",
    text: "\
An MPI communication peer process has unexpectedly disconnected.  This
usually indicates a failure in the peer process (e.g., a crash or
otherwise exiting without calling MPI_FINALIZE first).

Although this local MPI process will likely now behave unpredictably
(it may even hang or crash), the root cause of this problem is the
failure of the peer -- that is what you need to investigate.  For
example, there may be a core file that you can examine.  More
generally: such peer hangups are frequently caused by application bugs
or other external events.

  Local host: {host}
  Local PID:  {pid}
  Peer host:  {peer host}",
};

/// A process with no descriptor to spare cannot read the help that it meant to print.
pub const NO_HELP: &str = "\
Sorry!  You were supposed to get help about:
    {topic}
But I couldn't open the help file:
    /usr/share/openmpi/{file}: Too many open files.  Sorry!";

pub const DIRECT_LAUNCH: &str = "\
The application appears to have been direct launched using \"srun\",
but OMPI was not built with SLURM's PMI support and therefore cannot
execute. There are several options for building PMI support under
SLURM, depending upon the SLURM version you are using:

  version 16.05 or later: you can use SLURM's PMIx support. This
  requires that you configure and build SLURM --with-pmix.

  Versions earlier than 16.05: you must use either SLURM's PMI-1 or
  PMI-2 support. SLURM builds PMI-1 by default, or you can manually
  install PMI-2. You must then build Open MPI using --with-pmi pointing
  to the SLURM PMI library location.

Please configure as appropriate and try again.";

/// With no launcher to send it to, each rank prints this itself.
pub const FATAL_BEFORE_INIT: &str = "\
*** An error occurred in MPI_Init
*** on a NULL communicator
*** MPI_ERRORS_ARE_FATAL (processes in this communicator will now abort,
***    and potentially your MPI job)";
