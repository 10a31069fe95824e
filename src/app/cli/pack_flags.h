// The flags of `hexfit pack`, in the Abseil spellings that MiniMalloc takes.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace hexfit::cli {

struct PackFlags {
  std::string input, output, svg;
  std::optional<std::int64_t> capacity, steps;
  std::optional<std::chrono::duration<double>> timeout;
  int threads = 0;
  bool minimize_capacity = false, validate = false, print_solution = false;
  bool json = false, baseline = false, help = false;
};

/// Throws BadInput.
[[nodiscard]] PackFlags parse_pack_flags(std::span<const std::string_view> words);

[[nodiscard]] std::string_view pack_help();

}  // namespace hexfit::cli
