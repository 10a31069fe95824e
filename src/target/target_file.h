// Reads a target from TOML that is already parsed.
#pragma once

#include <string>

#include "base/toml.h"
#include "target/target.h"

namespace hexfit {

/// `target` under the names and values of `file`, with defaults for what neither has. `origin` names the file in
/// errors.
[[nodiscard]] Target read_target(const toml::table& file, const std::string& origin, Target target);

}  // namespace hexfit
