// A chip, as data.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace hexfit {

/// A value of a target file, with where it comes from.
struct Fact {
  double value = 0;
  std::string basis;  ///< "published", "derived", "fitted" or "assumed".
  std::string source;
};

struct Target {
  std::string name;   ///< "sm8650".
  std::string title;  ///< "Snapdragon 8 Gen 3".
  std::vector<std::string> aliases;
  std::string arch;  ///< "v75".

  // The facts that shape a plan, copied out of `facts`.
  std::int64_t vtcm_bytes = 0;  ///< For each core; 0 if unknown.
  int cores = 1;
  bool fp16 = true;
  bool bf16 = false;
  bool blocked = true;              ///< False for a chip whose tensors are all flat.
  std::int64_t block_bytes = 2048;  ///< Every buffer starts and ends on a multiple of it.
  std::int64_t block_height = 8;
  std::int64_t block_channels = 32;  ///< A block's width is what is left of `block_bytes`.
  /// VTCM as a grid (d0, d1, d2) of blocks: the extents of d1 and d2.
  std::array<std::int64_t, 2> grid{8, 8};

  /// Every number and flag of the file by its dotted key, such as "ddr.efficiency". Defaults are filled in.
  std::map<std::string, Fact, std::less<>> facts;

  /// Throws Bug for a key that target files do not have.
  [[nodiscard]] double number(std::string_view key) const;
};

/// A built-in target by any of its names, or a TOML file. Throws BadInput, suggesting the nearest name.
[[nodiscard]] Target find_target(const std::string& name_or_path);
[[nodiscard]] std::vector<Target> builtin_targets();

/// `origin` names the text in errors.
[[nodiscard]] Target parse_target(std::string_view toml, const std::string& origin);
/// A file that stands alone and parses back to the same target.
[[nodiscard]] std::string to_toml(const Target& target);

}  // namespace hexfit
