//! The `windrow` binary.

fn main() -> std::process::ExitCode {
    windrow::main(std::env::args_os())
}
