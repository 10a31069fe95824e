// The lengths that the user fixes with --assume, and the shape arithmetic that follows from them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ir/builder.h"
#include "onnx/import/import.h"

namespace hexfit {

class Assumptions {
 public:
  explicit Assumptions(const ImportOptions::Named& given);

  /// The value given for this name, which then counts as used.
  [[nodiscard]] std::optional<std::int64_t> take(const std::string& name);

  struct Traced {
    std::optional<Patch> values;
    std::vector<std::string> wanted;  ///< Otherwise: the names that would decide them, if any would.
  };
  /// The values of a small tensor, traced back through shape arithmetic to integers that the user may assume.
  [[nodiscard]] Traced values_of(const Builder& builder, TensorId tensor);

  /// Otherwise it is assumed that nobody reads the rows of a cache that are not in use, and that the indices of a
  /// MaxUnpool are a pool's.
  void require_exact(bool exact) { exact_ = exact; }
  [[nodiscard]] bool exact() const { return exact_; }

  [[nodiscard]] ImportOptions::Named used() const;
  [[nodiscard]] std::vector<std::string> unused() const;

 private:
  std::map<std::string, std::int64_t> given_;
  std::set<std::string> used_;
  bool exact_ = false;
};

/// "add --assume a=N --assume b=N", or nothing for no names.
[[nodiscard]] std::string assume_advice(const std::vector<std::string>& names);

}  // namespace hexfit
