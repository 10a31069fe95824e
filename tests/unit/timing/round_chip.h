// A chip of round numbers. In a millisecond it does 1e9 8-bit multiply-adds or 1e8 terms of a sum, and
// moves a megabyte over DDR or the link. Nothing has an overhead.
#pragma once

#include <string>

#include "target/keys.h"

namespace hexfit {

inline constexpr double kMegabyte = 1e6;

/// `change` is a line of a target file.
inline Target round_chip(const std::string& change = "cores = 1") {
  Target chip = parse_target(R"(
    vtcm_mb = 1
    clock_mhz = 1000
    hvx_units = 1
    matrix = { macs_int8 = 1000, macs_int16 = 500, macs_fp16 = 250, speed = 1 }
    vector = { width_bytes = 100, cycles_reduction = 1, speed = 1 }
    overhead = { call_us = 0, layer_cycles = 0, task_cycles = 0, transfer_cycles = 0 }
    ddr = { channels = 2, width_bits = 16, frequency_mhz = 500, efficiency = 0.5, weight_factor = 1, kv_factor = 1 }
    dma = { channels = 1, width_bits = 80, frequency_mhz = 1000, efficiency = 1 }
    link = { channels = 1, width_bits = 8, frequency_mhz = 1000, efficiency = 1 }
  )",
                             "round.toml");
  const Target changed = parse_target(change, "change.toml");
  for (const auto& [key, rule] : target_keys()) {
    if (changed.provenance.at(key).source == "change.toml") rule.set(chip, rule.get(changed));
  }
  return chip;
}

}  // namespace hexfit
