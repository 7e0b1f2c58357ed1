"""Runs rankfall scenarios on real MPI stacks, with network namespaces as nodes."""
