#include "target/keys.h"

#include <fmt/format.h>

#include "base/embedded.h"
#include "base/error.h"
#include "base/toml.h"

namespace hexfit {
namespace {

#define HEXFIT_FIELD(member) [](Target& target) -> TargetKey::Field { return &target.member; }
/// Every key that a target file may hold. Users' files hold them, so none may be dropped or renamed.
constexpr std::pair<const char*, TargetKey::Field (*)(Target&)> kFields[] = {
    {"arch", HEXFIT_FIELD(chip.arch)},
    {"soc_model", HEXFIT_FIELD(chip.soc_model)},
    {"vtcm_mb", HEXFIT_FIELD(chip.vtcm_mb)},
    {"cores", HEXFIT_FIELD(chip.cores)},
    {"hvx_units", HEXFIT_FIELD(chip.hvx_units)},
    {"fp16", HEXFIT_FIELD(chip.fp16)},
    {"bf16", HEXFIT_FIELD(chip.bf16)},
    {"layout.blocked", HEXFIT_FIELD(chip.block.blocked)},
    {"layout.block_bytes", HEXFIT_FIELD(chip.block.bytes)},
    {"layout.block_height", HEXFIT_FIELD(chip.block.height)},
    {"layout.block_channels", HEXFIT_FIELD(chip.block.channels)},
    {"layout.grid_d1", HEXFIT_FIELD(chip.block.grid_d1)},
    {"layout.grid_d2", HEXFIT_FIELD(chip.block.grid_d2)},
    {"ddr.channels", HEXFIT_FIELD(speeds.ddr.channels)},
    {"ddr.width_bits", HEXFIT_FIELD(speeds.ddr.width_bits)},
    {"ddr.frequency_mhz", HEXFIT_FIELD(speeds.ddr.frequency_mhz)},
    {"ddr.efficiency", HEXFIT_FIELD(speeds.ddr.efficiency)},
    {"ddr.weight_factor", HEXFIT_FIELD(speeds.weight_factor)},
    {"ddr.kv_factor", HEXFIT_FIELD(speeds.kv_factor)},
    {"dma.channels", HEXFIT_FIELD(speeds.dma.channels)},
    {"dma.width_bits", HEXFIT_FIELD(speeds.dma.width_bits)},
    {"dma.frequency_mhz", HEXFIT_FIELD(speeds.dma.frequency_mhz)},
    {"dma.efficiency", HEXFIT_FIELD(speeds.dma.efficiency)},
    {"on_chip.channels", HEXFIT_FIELD(speeds.on_chip.channels)},
    {"on_chip.width_bits", HEXFIT_FIELD(speeds.on_chip.width_bits)},
    {"on_chip.frequency_mhz", HEXFIT_FIELD(speeds.on_chip.frequency_mhz)},
    {"on_chip.efficiency", HEXFIT_FIELD(speeds.on_chip.efficiency)},
    {"link.channels", HEXFIT_FIELD(speeds.link.channels)},
    {"link.width_bits", HEXFIT_FIELD(speeds.link.width_bits)},
    {"link.frequency_mhz", HEXFIT_FIELD(speeds.link.frequency_mhz)},
    {"link.efficiency", HEXFIT_FIELD(speeds.link.efficiency)},
    {"link.multicast", HEXFIT_FIELD(speeds.multicast)},
    {"clock_mhz", HEXFIT_FIELD(speeds.clock_mhz)},
    {"matrix.macs_int8", HEXFIT_FIELD(speeds.matrix.macs_int8)},
    {"matrix.macs_int16", HEXFIT_FIELD(speeds.matrix.macs_int16)},
    {"matrix.macs_fp16", HEXFIT_FIELD(speeds.matrix.macs_fp16)},
    {"matrix.speed", HEXFIT_FIELD(speeds.matrix.speed)},
    {"depthwise.macs", HEXFIT_FIELD(speeds.depthwise.macs)},
    {"depthwise.factor_int16", HEXFIT_FIELD(speeds.depthwise.factor_int16)},
    {"depthwise.factor_fp16", HEXFIT_FIELD(speeds.depthwise.factor_fp16)},
    {"vector.speed", HEXFIT_FIELD(speeds.vector.speed)},
    {"vector.width_bytes", HEXFIT_FIELD(speeds.vector.width_bytes)},
    {"vector.cycles_simple", HEXFIT_FIELD(speeds.vector_cycles.simple)},
    {"vector.cycles_transcendental", HEXFIT_FIELD(speeds.vector_cycles.transcendental)},
    {"vector.cycles_reduction", HEXFIT_FIELD(speeds.vector_cycles.reduction)},
    {"vector.cycles_rearrange", HEXFIT_FIELD(speeds.vector_cycles.rearrange)},
    {"vector.cycles_resample", HEXFIT_FIELD(speeds.vector_cycles.resample)},
    {"vector.cycles_requantize", HEXFIT_FIELD(speeds.vector_cycles.requantize)},
    {"vector.cycles_ragged", HEXFIT_FIELD(speeds.vector_cycles.ragged)},
    {"vector.cycles_narrow", HEXFIT_FIELD(speeds.vector_cycles.narrow)},
    {"vector.factor_narrow", HEXFIT_FIELD(speeds.vector.factor_narrow)},
    {"vector.cycles_live_product", HEXFIT_FIELD(speeds.vector_cycles.live_product)},
    {"vector.cycles_window", HEXFIT_FIELD(speeds.vector_cycles.window)},
    {"vector.cycles_softmax", HEXFIT_FIELD(speeds.vector_cycles.softmax)},
    {"vector.cycles_norm", HEXFIT_FIELD(speeds.vector_cycles.norm)},
    {"vector.cycles_affine", HEXFIT_FIELD(speeds.vector_cycles.affine)},
    {"vector.cycles_row_copy", HEXFIT_FIELD(speeds.vector_cycles.row_copy)},
    {"vector.cycles_convert", HEXFIT_FIELD(speeds.vector_cycles.convert)},
    {"vector.cycles_softmax_row", HEXFIT_FIELD(speeds.vector_cycles.softmax_row)},
    {"vector.factor_int16", HEXFIT_FIELD(speeds.vector.factor_int16)},
    {"vector.factor_fp16", HEXFIT_FIELD(speeds.vector.factor_fp16)},
    {"slow.float_transpose", HEXFIT_FIELD(speeds.slow_cycles.float_transpose)},
    {"slow.int16_transpose", HEXFIT_FIELD(speeds.slow_cycles.int16_transpose)},
    {"slow.repeat", HEXFIT_FIELD(speeds.slow_cycles.repeat)},
    {"slow.fine_softmax_int8", HEXFIT_FIELD(speeds.slow_cycles.fine_softmax_int8)},
    {"slow.fine_softmax_int16", HEXFIT_FIELD(speeds.slow_cycles.fine_softmax_int16)},
    {"overhead.step_cycles", HEXFIT_FIELD(speeds.overhead.step_cycles)},
    {"overhead.call_us", HEXFIT_FIELD(speeds.overhead.call_us)},
    {"overhead.layer_cycles", HEXFIT_FIELD(speeds.overhead.layer_cycles)},
    {"overhead.task_cycles", HEXFIT_FIELD(speeds.overhead.task_cycles)},
    {"overhead.transfer_cycles", HEXFIT_FIELD(speeds.overhead.transfer_cycles)},
    {"calibration.low_margin", HEXFIT_FIELD(speeds.low_margin)},
    {"calibration.high_margin", HEXFIT_FIELD(speeds.high_margin)},
    {"calibration.timings", HEXFIT_FIELD(timings)},
    {"forecast.default_vtcm_mb", HEXFIT_FIELD(forecast.default_vtcm_mb)},
    {"forecast.usable_share", HEXFIT_FIELD(forecast.usable_share)},
    {"forecast.longest_region", HEXFIT_FIELD(forecast.longest_region)},
    {"forecast.region_loops", HEXFIT_FIELD(forecast.region_loops)},
    {"forecast.largest_task", HEXFIT_FIELD(forecast.largest_task)},
    {"forecast.most_padding", HEXFIT_FIELD(forecast.most_padding)},
    {"forecast.free_views", HEXFIT_FIELD(forecast.free_views)},
    {"forecast.free_concat", HEXFIT_FIELD(forecast.free_concat)},
    {"forecast.exact_folds", HEXFIT_FIELD(forecast.exact_folds)},
    {"forecast.fuse_residuals", HEXFIT_FIELD(forecast.fuse_residuals)},
    {"forecast.working_share", HEXFIT_FIELD(forecast.working_share)},
    {"forecast.waiting_limit", HEXFIT_FIELD(forecast.waiting_limit)},
    {"forecast.waiting_exponent", HEXFIT_FIELD(forecast.waiting_exponent)},
    {"forecast.overflow_limit", HEXFIT_FIELD(forecast.overflow_limit)},
    {"forecast.spill_gain", HEXFIT_FIELD(forecast.spill_gain)},
    {"forecast.spill_exponent", HEXFIT_FIELD(forecast.spill_exponent)},
    {"forecast.overflow_exponent", HEXFIT_FIELD(forecast.overflow_exponent)},
    {"forecast.budget_exponent", HEXFIT_FIELD(forecast.budget_exponent)},
    {"forecast.spill_exposure", HEXFIT_FIELD(speeds.spill_exposure)},
    {"forecast.prefetch_share", HEXFIT_FIELD(forecast.prefetch_share)},
    {"forecast.weight_gain", HEXFIT_FIELD(forecast.weight_gain)},
    {"forecast.depthwise_padding", HEXFIT_FIELD(forecast.depthwise_padding)},
    {"forecast.least_spill_scale", HEXFIT_FIELD(forecast.least_spill_scale)},
    {"forecast.level3_gain", HEXFIT_FIELD(forecast.level3_gain)},
    {"forecast.range_low", HEXFIT_FIELD(forecast.range_low)},
    {"forecast.range_high", HEXFIT_FIELD(forecast.range_high)},
    {"forecast.compiles", HEXFIT_FIELD(compiles)},
};
#undef HEXFIT_FIELD

}  // namespace

double TargetKey::get(const Target& target) const {
  return std::visit([](const auto* value) { return static_cast<double>(*value); }, field(const_cast<Target&>(target)));
}

void TargetKey::set(Target& target, double value) const {
  std::visit([&]<typename T>(T* member) { *member = static_cast<T>(value); }, field(target));
}

const std::map<std::string, TargetKey, std::less<>>& target_keys() {
  static const auto kKeys = [] {
    const toml::table defaults = toml::parse(embedded_text("targets/defaults.toml"));
    std::map<std::string, TargetKey, std::less<>> keys;
    Target sample;
    for (const auto& [key, field] : kFields) {
      const auto entry = defaults.at_path(key);
      if (!entry["value"]) throw Bug(fmt::format("targets/defaults.toml has no {}", key));
      const auto text = [&](std::string_view name) { return entry[name].value_or(std::string()); };
      const bool flag = std::holds_alternative<bool*>(field(sample));
      keys[key] = {.field = field,
                   .whole = std::holds_alternative<std::int64_t*>(field(sample)),
                   .flag = flag,
                   .about = text("about"),
                   .least = entry["min"].value_or(0.0),
                   .most = entry["max"].value_or(1.0),
                   .default_value = flag ? entry["value"].value_or(false) : entry["value"].value_or(0.0),
                   .default_provenance = {text("basis"), text("source")}};
    }
    return keys;
  }();
  return kKeys;
}

std::string spell_value(const std::string& key, double value) {
  if (target_keys().at(key).flag) return value != 0 ? "true" : "false";
  return key == "arch" ? fmt::format("\"v{}\"", value) : fmt::format("{}", value);
}

}  // namespace hexfit
