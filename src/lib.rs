//! A deterministic fault-injection simulator for MPI jobs.
