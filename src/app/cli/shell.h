// The command line: signals, the standard streams and the exit code.
#pragma once

#include <string_view>

namespace hexfit::cli {

/// All of `main`. It takes over the process's handling of Ctrl-C and of closed pipes.
int run_shell(int argc, char** argv);

/// Throws BadInput if it cannot be written, unless a reader such as `head` has only left early.
void print(std::string_view text);

/// One line on standard error.
void log(std::string_view line);

}  // namespace hexfit::cli
