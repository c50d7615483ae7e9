fn main() -> std::process::ExitCode {
    promptd::sandbox::run_if_worker();
    promptd::cli::main()
}
