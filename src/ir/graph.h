// A model as a list of tensors, each with the operator that computes it.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/dims.h"
#include "base/dtype.h"
#include "base/patch.h"
#include "ir/ops/operator.h"

namespace hexfit {

enum class TensorId : std::int32_t {};
[[nodiscard]] constexpr std::size_t index(TensorId id) { return static_cast<std::size_t>(id); }

/// Held in the tensor if they are few, which spares each pass over a long graph a second place in memory.
using Operands = absl::InlinedVector<TensorId, 4>;

/// The values of a weight, read or worked out only when asked for. Safe to share between threads.
class Constant {
 public:
  virtual ~Constant() = default;
  /// False if data that it rests on is absent.
  [[nodiscard]] virtual bool available() const = 0;
  /// The whole tensor. Throws BadInput, naming the weight and its file, if it is not available.
  [[nodiscard]] virtual std::shared_ptr<const Patch> load() const = 0;
};
using ConstantPtr = std::shared_ptr<const Constant>;

/// real = (code - zero) * scale.
struct Quantization {
  ConstantPtr scale;  ///< One value for each block, row-major. Null in a what-if and in a loaded plan.
  ConstantPtr zero;   ///< The same; null means 0.
  Dims block;         ///< The extent, on each axis of the tensor, that shares a scale.
  int side_bits = 0;  ///< Stored scale and zero point that travel with each block; 0 for per-tensor and per-channel.
};

enum class Role : std::uint8_t {
  kInput,     ///< Given at run time, in DDR.
  kWeight,    ///< Known before the run, in DDR. The result of an operation on weights alone is one too.
  kComputed,  ///< Written by tasks of `op`.
  kView,      ///< After lowering: never stored. Readers find its elements, through `op`, in its inputs.
};

/// After lowering: how a tensor's tiles lie in VTCM.
struct BlockLayout {
  Dims block;  ///< The extent of a block on each axis; rank 0 for a flat, row-major tile.
  [[nodiscard]] bool flat() const { return block.empty(); }
  [[nodiscard]] std::int64_t extent(int axis) const { return flat() ? 1 : block[axis]; }
};

struct Tensor {
  std::string name;   ///< The model's name for it; helper tensors take their node's output name and a suffix.
  std::string layer;  ///< The name of the model's node that computes it.
  Role role = Role::kComputed;
  Dims shape;
  DType type = DType::kFloat32;    ///< As the model declares it.
  DType stored = DType::kFloat32;  ///< As it lies in memory; `type` until quantisation or a precision changes it.
  std::optional<Quantization> quantization;
  OperatorPtr op;  ///< For kComputed and kView.
  Operands inputs;
  ConstantPtr constant;  ///< For kWeight; null in a loaded plan.
  BlockLayout layout;

  [[nodiscard]] std::vector<TensorId> input_list() const { return {inputs.begin(), inputs.end()}; }
  void set_inputs(const std::vector<TensorId>& list) { inputs.assign(list.begin(), list.end()); }
  [[nodiscard]] bool starts_in_ddr() const { return role == Role::kInput || role == Role::kWeight; }
  /// Whether its values are rounded to codes of a known scale, which a pass must then preserve.
  [[nodiscard]] bool rounds() const { return quantization && quantization->scale; }
  /// Whether its operator is of this kind.
  [[nodiscard]] bool is(std::string_view kind) const { return op && op->kind() == kind; }
};

struct Output {
  std::string name;
  TensorId tensor{};
};

/// Every tensor comes after its inputs.
struct Graph {
  std::vector<Tensor> tensors;
  std::vector<Output> outputs;

  Tensor& operator[](TensorId id) { return tensors[index(id)]; }
  const Tensor& operator[](TensorId id) const { return tensors[index(id)]; }
  [[nodiscard]] std::size_t size() const { return tensors.size(); }
  /// Starts to load a tensor that a walk is about to reach, if there is one. A long graph outgrows the processor's
  /// cache, and its tensors lie too far apart for the processor to see that coming.
  void prefetch(std::size_t i) const {
    if (i >= tensors.size()) return;
    __builtin_prefetch(&tensors[i].role);
    __builtin_prefetch(&tensors[i].op);
    __builtin_prefetch(&tensors[i].inputs);
  }
  static constexpr int kPrefetchDistance = 8;
  TensorId add(Tensor tensor) {
    tensors.push_back(std::move(tensor));
    return static_cast<TensorId>(tensors.size() - 1);
  }
};

/// For each tensor, the tensors that read it, once for each use.
[[nodiscard]] std::vector<std::vector<TensorId>> readers(const Graph& graph);
/// For each tensor, whether it is an output.
[[nodiscard]] std::vector<bool> output_flags(const Graph& graph);

/// Puts a graph that a pass has edited back in order: drops what no output needs (inputs stay), and sorts the rest
/// so that every tensor follows its inputs, keeping the old order where it can. Ids change.
[[nodiscard]] Graph tidy(Graph graph);

/// The model's name for the node that computes a tensor, or for the tensor itself if no node with a name does.
[[nodiscard]] inline const std::string& layer_name(const Tensor& tensor) {
  return tensor.layer.empty() ? tensor.name : tensor.layer;
}

}  // namespace hexfit
