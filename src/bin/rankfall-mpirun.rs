//! `rankfall mpirun`, for tools that take the path of a launcher.

fn main() -> std::process::ExitCode {
    rankfall::mpirun_command()
}
