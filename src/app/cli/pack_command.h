// `hexfit pack`, which also answers to the name minimalloc.
#pragma once

#include <string_view>
#include <vector>

namespace hexfit::cli {

/// `words` follow the command's name. Prints its own answer; throws Unmet if there is no packing, or BadInput.
void run_pack(const std::vector<std::string_view>& words, bool as_minimalloc);

}  // namespace hexfit::cli
