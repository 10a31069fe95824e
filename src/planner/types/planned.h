// What a stage returns when it may find that a graph cannot be planned as asked.
#pragma once

#include <string>
#include <tl/expected.hpp>

namespace hexfit {

/// No tile is small enough, or there would be too many. A search tries something else; only `app` makes it an error.
struct NoPlan {
  std::string cause;
  std::string fix;
};

template <typename T>
using Planned = tl::expected<T, NoPlan>;

}  // namespace hexfit
