// What `invoke` does, with the extras that the Python package needs.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "hexfit/hexfit.h"

namespace hexfit {

struct Invocation {
  std::vector<std::string> words;
  std::shared_ptr<const std::string> model;         ///< The bytes of MODEL, or of A; null if that is a path.
  std::shared_ptr<const std::string> second_model;  ///< Those of B.
  bool keeps_page = false;                          ///< Make the page of --html even if no file is named for it.
};

struct Outcome {
  Result result;
  std::string page;  ///< With `keeps_page`, if the command has one.
};

[[nodiscard]] Outcome perform(const Invocation& invocation);

}  // namespace hexfit
