// One fuzzer for each kind of file that hexfit reads.
#pragma once

#include <string>
#include <string_view>

namespace hexfit::fuzz {

/// Which mutator suits it.
enum class Format : char { kOnnx, kText };

struct Fuzzer {
  std::string_view name;
  Format format;
  void (*read)(const std::string& bytes);

  /// Reads the bytes and uses what they hold. False if hexfit refuses them; any exception is a finding.
  [[nodiscard]] bool accepts(const std::string& bytes) const;
};

/// Throws BadInput, listing the names.
[[nodiscard]] const Fuzzer& fuzzer_named(std::string_view name);

}  // namespace hexfit::fuzz
