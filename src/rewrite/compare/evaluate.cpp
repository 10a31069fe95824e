#include "rewrite/compare/evaluate.h"

#include <fmt/format.h>

#include <cmath>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/ranges.h"
#include "base/text.h"
#include "ir/constants.h"
#include "ir/ops/catalogue.h"
#include "ir/ops/values.h"

namespace hexfit::rewrite {
namespace {

constexpr double kStepsPerElement = 20;
constexpr double kStepsPerMac = 0.5;

void round_to_codes(const hexfit::Tensor& tensor, Patch& patch) {
  if (!tensor.rounds() || tensor.quantization->block != tensor.shape) return;
  const double scale = tensor.quantization->scale->load()->values[0];
  const double zero = tensor.quantization->zero ? tensor.quantization->zero->load()->values[0] : 0;
  // The mean of codes often lies right on a tie, where the last bit of a weight would decide. So ties are moved aside.
  constexpr double kPastTie = 0.5001;
  for (double& value : patch.values) {
    const double code = std::floor(value / scale + kPastTie) + zero;
    value = (std::clamp(code, lowest(tensor.stored), highest(tensor.stored)) - zero) * scale;
  }
}

void round(Rounded what, const hexfit::Tensor& tensor, Patch& patch) {
  if (what == Rounded::kCodes) round_to_codes(tensor, patch);
  if (what != Rounded::kFloats) return;
  for (double& value : patch.values) {
    if (is_float(tensor.type)) {
      value = rounded(tensor.type, value);
    } else if (std::abs(value) > 0x1p53) {
      throw BadInput(
          fmt::format("the results cannot be compared: \"{}\" holds integers past 2^53", printable(tensor.name)),
          "pass other --inputs");
    }
  }
}

/// Attention is the one kernel that rounds on its way, unless it is told not to.
OperatorPtr in_doubles(const OperatorPtr& op) {
  if (op->kind() != kind::kAttention) return op;
  return make_operator(op->kind(), Attributes(op->attributes()).set_int("in_doubles", 1), op->definition().inputs);
}

}  // namespace

Patch cropped(const Patch& patch, const Box& box) { return {box, ops::rows_along(patch, box, {})}; }

Evaluation::Evaluation(const Graph& graph, std::vector<Box> boxes)
    : graph_(graph), boxes_(std::move(boxes)), needed_(graph.size()) {
  const auto need = [&](TensorId id, const Box& box) {
    if (!box.empty()) needed_[index(id)] = needed_[index(id)] ? hull(*needed_[index(id)], box) : box;
  };
  for (std::size_t i = 0; i < boxes_.size(); ++i) need(graph.outputs[i].tensor, boxes_[i]);
  for (std::size_t i = graph.size(); i-- > 0;) {
    const hexfit::Tensor& tensor = graph.tensors[i];
    if (!needed_[i]) continue;
    Box& box = *needed_[i];
    for (int axis = 0; axis < box.rank(); ++axis) {
      if (tensor.role == Role::kWeight || (tensor.op && !tensor.op->splittable(axis)))
        std::tie(box.lo[axis], box.hi[axis]) = std::pair(0, tensor.shape[axis]);
    }
    cost_ += kStepsPerElement * static_cast<double>(box.elements());
    if (tensor.role == Role::kWeight) has_weights_ = has_weights_ && tensor.constant->available();
    if (!tensor.op) continue;
    const hexfit::Slice slice{box, Box::whole(tensor.op->reduction())};
    for (const Product& product : tensor.op->work(slice).products) cost_ += kStepsPerMac * mac_count(product);
    for (int input = 0; input < tensor.op->input_count(); ++input)
      need(tensor.inputs[input], tensor.op->footprint(input, slice));
  }
}

std::vector<Patch> Evaluation::run(const InputValues& inputs, Rounded what, const Watcher& watch) const {
  std::vector<int> reads_left(graph_.size());
  for (std::size_t i = 0; i < graph_.size(); ++i) {
    for (const TensorId input : graph_.tensors[i].inputs) reads_left[index(input)] += needed_[i] ? 1 : 0;
  }
  for (const Output& output : graph_.outputs) ++reads_left[index(output.tensor)];
  std::vector<Patch> values(graph_.size());
  // Weights and inputs are loaded for each reader, so that only a few are in memory at a time.
  const auto take = [&](TensorId id) {
    const hexfit::Tensor& tensor = graph_[id];
    if (!needed_[index(id)]) return Patch{Box::none(tensor.shape.size())};
    if (tensor.role == Role::kWeight) return *tensor.constant->load();
    if (tensor.role != Role::kInput)
      return --reads_left[index(id)] > 0 ? values[index(id)] : std::move(values[index(id)]);
    Patch given = inputs(tensor, *needed_[index(id)]);
    round(what, tensor, given);
    return given;
  };
  for (std::size_t i = 0; i < graph_.size(); ++i) {
    const hexfit::Tensor& tensor = graph_.tensors[i];
    if (!needed_[i] || !tensor.op) continue;
    throw_if_interrupted();
    const hexfit::Slice slice{*needed_[i], Box::whole(tensor.op->reduction())};
    std::vector<double> state(slice.reduce.rank() == 0 ? 0 : tensor.op->state_elements(slice.out));
    values[i] = Patch::filled(slice.out, 0);
    const OperatorPtr op = what == Rounded::kFloats ? tensor.op : in_doubles(tensor.op);
    op->compute(mapped(tensor.inputs, take), slice, state, values[i]);
    round(what, tensor, values[i]);
    if (watch) watch(values[i]);
  }
  std::vector<Patch> outputs;
  outputs.reserve(boxes_.size());
  for (std::size_t i = 0; i < boxes_.size(); ++i) outputs.push_back(cropped(take(graph_.outputs[i].tensor), boxes_[i]));
  return outputs;
}

}  // namespace hexfit::rewrite
