// Temporary: linked last, so that the command line links before the packer has one.
#include "base/error.h"

namespace hexfit::cli {
[[gnu::weak]] int run_pack(int, char**, bool) { throw Bug("no packer yet"); }
}  // namespace hexfit::cli
