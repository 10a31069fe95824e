#include "calibrate/knobs.h"

namespace hexfit {

std::span<const Knob> knobs() {
  static constexpr auto kKnobs = std::to_array<Knob>({
      // What differs between chips of one design.
      {"clock_mhz", 300, 3000, {0, 0.2, 0.3}},
      {"ddr.efficiency", 0.1, 0.95, {0.2, 0, 0.3}},
      {"overhead.call_us", 5, 2000, {0.7, 0, 0.7}},
      // The matrix unit, which some chips have at half the size.
      {"matrix.macs_int8", 1024, 65536, {0.2, 0.2, 0.2}},
      {"matrix.macs_int16", 512, 32768, {0.3, 0.2, 0.2}},
      {"matrix.macs_fp16", 512, 32768, {0.2, 0.2, 0.2}},
      {"matrix.depthwise_use", 0.002, 0.5, {0.7, 0.2, 0}},
      {"matrix.output_bytes", 32, 4096, {0.7, 0.2, 0}},
      // Kernels, which the chips of one version share.
      {"vector.cycles_simple", 0.25, 32, {0.7, 0.2, 0}},
      {"vector.cycles_transcendental", 0.5, 128, {0.7, 0.2, 0}},
      {"vector.cycles_reduction", 0.25, 64, {0.7, 0.2, 0}},
      {"vector.cycles_rearrange", 0.5, 256, {0.7, 0.2, 0}},
      {"vector.cycles_resample", 0.5, 256, {0.7, 0.2, 0}},
      {"vector.factor_int16", 1, 8, {0.3, 0.1, 0}},
      {"vector.factor_fp16", 1, 8, {0.3, 0.2, 0}},
      {"overhead.layer_cycles", 50, 20000, {0.7, 0.2, 0}},
      {"overhead.task_cycles", 20, 5000, {0.7, 0, 0}},
  });
  return kKnobs;
}

}  // namespace hexfit
