fn main() -> std::process::ExitCode {
    rankfall::command()
}
