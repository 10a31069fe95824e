// hexfit as a C++ library: the commands of the command line, called with the same words.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace hexfit {

/// The command line's exit codes.
enum class Status : int {
  kAnswered = 0,
  kUnmet = 1,       ///< A requested condition does not hold.
  kBadInput = 2,    ///< A bad call or an unreadable input.
  kIncomplete = 3,  ///< Answered, but something could not be sized or priced.
  kBug = 70,        ///< A fault in hexfit itself.
  kInterrupted = 130,
};

struct Result {
  Status status = Status::kAnswered;
  std::string text;   ///< The answer for people; empty if there is none.
  std::string json;   ///< The answer as one JSON object; empty if there is none.
  std::string error;  ///< The cause and the fix, if the status is not kAnswered.
  bool json_asked = false;
};

/// Runs a command: `invoke({"plan", "model.onnx", "--vtcm", "4"})`. It never throws, and may be called from several
/// threads at once. If `model` holds a serialised ONNX model, the command's MODEL is only its name.
[[nodiscard]] Result invoke(const std::vector<std::string>& words,
                            const std::shared_ptr<const std::string>& model = {});

[[nodiscard]] std::string_view version();

}  // namespace hexfit
