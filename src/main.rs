fn main() -> std::process::ExitCode {
    reins::main()
}
