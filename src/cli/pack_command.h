// `hexfit pack`, which is also a stand-in for MiniMalloc's binary.
#pragma once

namespace hexfit::cli {

/// `argv[0]` is skipped. Prints its own errors and returns the exit code. As MiniMalloc, the capacity defaults to 0,
/// standard output stays empty unless asked for, and every failure is 1.
int run_pack(int argc, char** argv, bool as_minimalloc);

}  // namespace hexfit::cli
