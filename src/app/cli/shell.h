// The command line: signals, the standard streams and the exit code.
#pragma once

namespace hexfit::cli {

/// All of `main`. It takes over the process's handling of Ctrl-C and of closed pipes.
int run_shell(int argc, char** argv);

}  // namespace hexfit::cli
