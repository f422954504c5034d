//! The `clgauge` command.

fn main() -> std::process::ExitCode {
    clgauge::command_line()
}
