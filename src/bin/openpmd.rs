//! The `openpmd` command.

fn main() -> std::process::ExitCode {
    openpmd::command::main(std::env::args_os())
}
