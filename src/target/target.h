// A chip, as data. To add a value: give it a field here, a row in keys.cpp, which says which key fills which field,
// and an entry in targets/defaults.toml, which says what it means.
#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace hexfit {

/// How tensors lie in VTCM.
struct BlockFormat {
  bool blocked = true;                    ///< False for a chip whose tensors are all flat.
  std::int64_t bytes = 0;                 ///< Every buffer starts and ends on a multiple of it.
  std::int64_t height = 0, channels = 0;  ///< A block's width is what is left of `bytes`.
  std::int64_t grid_d1 = 0, grid_d2 = 0;  ///< VTCM as a grid (d0, d1, d2) of blocks.
  friend auto operator<=>(const BlockFormat&, const BlockFormat&) = default;
};

/// What the chip is made of.
struct Chip {
  std::int64_t arch = 0;       ///< 75 for Hexagon v75.
  std::int64_t soc_model = 0;  ///< 0 if unknown.
  double vtcm_mb = 0;          ///< For each core; 0 if unknown.
  std::int64_t cores = 0, hvx_units = 0;
  bool fp16 = false, bf16 = false;
  BlockFormat block;

  [[nodiscard]] Bytes vtcm() const { return Bytes{std::llround(vtcm_mb * kMiB)}; }
  /// "v75".
  [[nodiscard]] std::string version() const { return "v" + std::to_string(arch); }
};

struct Bus {
  std::int64_t channels = 0, width_bits = 0;
  double frequency_mhz = 0, efficiency = 0;
};

/// How fast the chip works. On one core, no plan depends on these.
struct Speeds {
  double clock_mhz = 0;
  Bus ddr, dma, on_chip, link;
  double weight_factor = 0, kv_factor = 0;  ///< Multiples of DDR's bandwidth.
  double spill_exposure = 0;                ///< The share of the bytes of spills and fills that takes time.
  bool multicast = false;
  struct {
    double macs_int8, macs_int16, macs_fp16, speed;
  } matrix{};
  struct {
    double macs, factor_int16, factor_fp16;
  } depthwise{};
  struct {
    std::int64_t width_bytes;
    double speed, factor_int16, factor_fp16, factor_narrow;
  } vector{};
  struct {
    double simple, transcendental, reduction, window, softmax, norm, affine, resample, row_copy, rearrange;
    double requantize, ragged, narrow, convert, softmax_row, live_product;
  } vector_cycles{};
  struct {
    double float_transpose, int16_transpose, repeat, fine_softmax_int8, fine_softmax_int16;
  } slow_cycles{};
  struct {
    double call_us, layer_cycles, step_cycles, task_cycles, transfer_cycles;
  } overhead{};
  double low_margin = 0, high_margin = 0;  ///< Widen a time's range, for the error of all the above.
};

/// What Qualcomm's compiler seems to do for it. docs/forecast.md explains each.
struct ForecastRules {
  double default_vtcm_mb = 0;
  // The policy under which our planner stands in for that compiler.
  double usable_share = 0, largest_task = 0, most_padding = 0, prefetch_share = 0;
  std::int64_t longest_region = 0, region_loops = 0;
  bool free_views = false, free_concat = false, exact_folds = false, fuse_residuals = false;
  // From that plan to the compiler's totals.
  double working_share = 0, overflow_limit = 0, waiting_limit = 0, waiting_exponent = 0;
  double spill_gain = 0, spill_exponent = 0, overflow_exponent = 0, budget_exponent = 0, level3_gain = 0;
  double least_spill_scale = 0;
  double weight_gain = 0, depthwise_padding = 0, range_low = 0, range_high = 0;
  friend auto operator<=>(const ForecastRules&, const ForecastRules&) = default;
};

/// Where a value comes from.
struct Provenance {
  std::string basis;  ///< "published", "derived", "fitted", "assumed" or "unknown".
  std::string source;
};

struct Target {
  std::string name;   ///< "sm8650".
  std::string title;  ///< "Snapdragon 8 Gen 3".
  std::vector<std::string> aliases;
  Chip chip;
  Speeds speeds;
  ForecastRules forecast;
  std::int64_t timings = 0, compiles = 0;  ///< Of this very chip, behind its speeds and behind its forecast.
  std::map<std::string, Provenance, std::less<>> provenance;  ///< For every key.
};

/// The part of a chip that one plan may use.
struct Machine {
  Target target;
  Bytes vtcm{0};  ///< The budget on each core. Every other amount of VTCM is worked out from it.
  int cores = 1;
};

/// A built-in target by any of its names, or a TOML file. Throws BadInput, suggesting the nearest name.
[[nodiscard]] Target find_target(const std::string& name_or_path);
/// The same, but never a file.
[[nodiscard]] Target builtin_target(const std::string& name);
[[nodiscard]] std::vector<Target> builtin_targets();
/// "Snapdragon 8 Gen 3 (SM8650)".
[[nodiscard]] std::string full_name(const Target& target);

/// `origin` names the text in errors.
[[nodiscard]] Target parse_target(std::string_view toml, const std::string& origin);
/// A file that stands alone and parses back to the same target.
[[nodiscard]] std::string to_toml(const Target& target);

}  // namespace hexfit
