#include "app/calibrate/knobs.h"

namespace hexfit {

std::span<const Knob> knobs() {
  static constexpr auto kKnobs = std::to_array<Knob>({
      // What differs between chips of one design. Some have a matrix unit of half the size.
      {"clock_mhz", 300, 3000, {0, 0.2, 0.5}},
      {"ddr.efficiency", 0.1, 0.95, {0.15, 0, 0.5}},
      {"overhead.call_us", 5, 2000, {0.5, 0, 0.7}},
      {"matrix.speed", 0.1, 3, {0.1, 0.25, 0.4}},
      {"matrix.macs_fp16", 512, 32768, {0.35, 0, 0.3}},
      {"vector.speed", 0.2, 3, {0, 0.25, 0.2}},
      {"depthwise.macs", 32, 4096, {0.8, 0.25, 0.2}},
      // Kernels, which the chips of one version share.
      {"matrix.macs_int8", 1024, 65536, {0.3, 0, 0}},
      {"matrix.macs_int16", 512, 32768, {0.35, 0.15, 0}},
      {"depthwise.factor_int16", 1, 8, {0.3, 0.15, 0}},
      {"depthwise.factor_fp16", 1, 8, {0.3, 0.15, 0}},
      {"vector.cycles_simple", 0.5, 64, {0.8, 0.1, 0}},
      {"vector.cycles_transcendental", 1, 256, {0.8, 0.1, 0}},
      {"vector.cycles_reduction", 0.5, 256, {0.8, 0.1, 0}},
      {"vector.cycles_window", 0.2, 64, {0.8, 0.1, 0}},
      {"vector.cycles_softmax", 4, 512, {0.8, 0.1, 0}},
      {"vector.cycles_softmax_row", 4, 4096, {0.8, 0.1, 0}},
      {"vector.cycles_norm", 4, 512, {0.8, 0.1, 0}},
      {"vector.cycles_affine", 1, 512, {0.8, 0.1, 0}},
      {"vector.cycles_requantize", 0.5, 256, {0.8, 0.1, 0}},
      {"vector.cycles_resample", 1, 256, {0.8, 0.1, 0}},
      {"vector.cycles_row_copy", 1, 256, {0.8, 0.1, 0}},
      {"vector.cycles_rearrange", 2, 512, {0.8, 0.1, 0}},
      {"vector.cycles_ragged", 2, 1024, {0.8, 0.1, 0}},
      {"vector.cycles_narrow", 16, 4096, {0.8, 0.1, 0}},
      {"vector.cycles_convert", 1, 256, {0.8, 0.1, 0}},
      {"vector.cycles_live_product", 50, 50000, {0.8, 0.1, 0}},
      {"vector.factor_int16", 1, 8, {0.35, 0.15, 0}},
      {"vector.factor_fp16", 1, 8, {0.35, 0.15, 0}},
      {"vector.factor_narrow", 1, 8, {0.35, 0.15, 0}},
      {"overhead.layer_cycles", 50, 20000, {0.8, 0, 0}},
      {"overhead.step_cycles", 500, 200000, {0.8, 0, 0}},
      {"forecast.spill_exposure", 0.05, 1, {0.5, 0, 0}},
  });
  return kKnobs;
}

}  // namespace hexfit
