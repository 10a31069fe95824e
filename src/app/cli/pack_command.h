// `hexfit pack`, which also answers to the name minimalloc and takes its flags in Abseil's spellings.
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

/// `words` follow the command's name. Prints its own answer; throws Unmet if there is no packing, or BadInput.
void run_pack(std::span<const std::string_view> words, bool as_minimalloc);

}  // namespace hexfit::cli
