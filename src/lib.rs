//! A deterministic fault-injection simulator for MPI jobs.

#[allow(dead_code)]
mod hostlist;
