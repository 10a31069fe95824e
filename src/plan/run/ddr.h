// Main memory during a run: weights, inputs and outputs, each whole, flat and in its stored type.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "plan/run/elements.h"
#include "plan/run/run.h"

namespace hexfit {

/// What memory holds before it is written and after it is freed: NaN in every float type of 16 bits or more.
inline constexpr std::byte kPoison{0xFF};

class Ddr {
 public:
  /// Packs the weights and the inputs. Throws BadInput for an absent weight or a missing or misshapen input.
  Ddr(const Graph& graph, const std::vector<Array>& inputs);

  [[nodiscard]] Stored operator[](TensorId id);
  [[nodiscard]] const Codec& codec(TensorId id) const { return *codecs_[index(id)]; }
  /// In their declared types.
  [[nodiscard]] std::vector<Array> outputs();

 private:
  void allocate(TensorId id);
  void pack_input(TensorId id, const Array& array);

  const Graph* graph_;
  std::vector<std::optional<Codec>> codecs_;
  std::vector<std::vector<std::byte>> bytes_;
};

}  // namespace hexfit
