// What `optimize` and `rewrites` show.
#pragma once

#include "app/optimize/optimize.h"

namespace hexfit {

/// `file` is nothing for a dry run. `command` is the call as it was typed, for the reader to add to.
[[nodiscard]] std::string optimized_text(const Optimized& result, const std::optional<std::string>& file,
                                         const std::string& command);
[[nodiscard]] Json optimized_json(const Optimized& result, const std::optional<std::string>& file);

[[nodiscard]] std::string rewrites_text();
[[nodiscard]] Json rewrites_json();

}  // namespace hexfit
