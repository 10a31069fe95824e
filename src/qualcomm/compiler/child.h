// Another program, run to its end under a time limit.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace hexfit {

struct ChildJob {
  std::vector<std::string> command;  ///< Its first word is a path.
  std::string log_path;              ///< Gets its standard output and error.
  double seconds = 0;
  std::string activity;  ///< For the progress line, which only a terminal gets.
};

/// Its exit code, or 128 plus the signal that ended it, or 127 if it would not start; nothing if time ran out.
/// The child never outlives the call. Throws Interrupted.
[[nodiscard]] std::optional<int> run_child(const ChildJob& job);

}  // namespace hexfit
