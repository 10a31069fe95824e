// Rewrites an imported graph into one that computes the same with less.
#pragma once

#include <string>
#include <vector>

#include "ir/model.h"

namespace hexfit {

struct SimplifyOptions {
  std::vector<std::string> disabled;  ///< Names from `simplify_passes`.
  bool append_kv_cache = false;       ///< A what-if: a cache's output is only its new rows.
};

[[nodiscard]] std::vector<std::string> simplify_passes();

/// Also fills in the model's `patterns` and `caches`.
[[nodiscard]] Model simplify(Model model, const SimplifyOptions& options);

}  // namespace hexfit
