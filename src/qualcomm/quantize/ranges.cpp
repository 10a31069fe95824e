#include "qualcomm/quantize/ranges.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <string_view>

#include "base/ranges.h"
#include "ir/constants.h"

namespace hexfit::quantize {
namespace {

using support::Edge;
using support::Node;

/// Indices and exponentials have no bound that the graph shows.
constexpr double kOpenSize = 100;
/// Above it, a value that a constant is built from is a fill.
constexpr double kLargestIndex = 1e8;

bool is_one_of(const Node& node, std::initializer_list<std::string_view> types) { return contains(types, node.type); }

/// A large constant that is built in the graph, as a causal mask is, goes by the values that fill it.
Range range_of_constant(const Constant& constant, std::int64_t elements, int depth = 0) {
  constexpr std::int64_t kMostGridElements = 1 << 18;
  constexpr int kMostSteps = 8;
  const auto patch = elements <= kMostGridElements ? cheap_values(constant, elements) : nullptr;
  if (!patch) {
    const Derivation* derivation = depth < kMostSteps ? derivation_of(constant) : nullptr;
    Range range;
    for (int i = 0; derivation != nullptr && derivation->op && i < std::ssize(derivation->sources); ++i) {
      const double size =
          range_of_constant(*derivation->sources[i], derivation->op->input(i).product(), depth + 1).size;
      if (size > kLargestIndex) range.size = size;
    }
    return range;
  }
  Range range{.size = 0, .bounded = true};
  for (const double value : patch->values) range.size = std::max(range.size, std::abs(value));
  return range;
}

bool comes_out(const Edge* start) {
  std::set<const Edge*> seen{start};
  for (std::vector open{start}; !open.empty();) {
    const Edge* edge = open.back();
    open.pop_back();
    if (edge->is_output) return true;
    for (const Node* reader : edge->readers) {
      for (const Edge* result : reader->outputs) {
        if (result != nullptr && passes_values_on(*reader) && seen.insert(result).second) open.push_back(result);
      }
    }
  }
  return false;
}

}  // namespace

bool passes_values_on(const Node& node) {
  return node.is_coding() ||
         is_one_of(node, {"Reshape",      "Squeeze",        "Unsqueeze", "Flatten", "Transpose", "Slice",  "Split",
                          "Gather",       "GatherElements", "GatherND",  "Expand",  "Tile",      "Concat", "Pad",
                          "DepthToSpace", "SpaceToDepth",   "Resize",    "MaxPool", "ReduceMax", "TopK"});
}

Ranges::Ranges(const support::RuntimeGraph& graph) {
  for (const Node& node : graph.nodes()) {
    const Range range = result_of(node);
    for (const Edge* result : node.outputs) {
      if (result == nullptr || !result->sized()) continue;
      const bool is_index = !result->is_real() && is_one_of(node, {"ArgMax", "ArgMin", "TopK", "NonZero"});
      ranges_[result] = is_index ? Range{.size = kOpenSize} : range;
      if (result->file->type == DType::kBool) ranges_[result] = {.bounded = true};
    }
  }
}

Range Ranges::of(const Edge* edge) const {
  if (edge != nullptr && edge->constant && edge->sized() && edge->file->values)
    return range_of_constant(*edge->file->values, edge->shape().product());
  const auto found = ranges_.find(edge);
  return found != ranges_.end() ? found->second : Range{};
}

Range Ranges::result_of(const Node& node) const {
  constexpr Range kProbability{.bounded = true, .has_probabilities = true, .has_others = false};
  if (is_one_of(node, {"Sigmoid", "Softmax", "HardSigmoid"})) return kProbability;
  if (is_one_of(node, {"Tanh", "Sin", "Cos"})) return {.bounded = true};
  if (node.type == "Exp") return {.size = kOpenSize};
  if (node.type == "Concat") {
    Range all{.size = 0, .bounded = true, .has_others = false};
    for (const Range& part : mapped(node.inputs, [&](const Edge* edge) { return of(edge); })) {
      all = {std::max(all.size, part.size), all.bounded && part.bounded,
             all.has_probabilities || part.has_probabilities, all.has_others || part.has_others};
    }
    return all;
  }
  if (node.type == "DequantizeLinear" && node.input(0)->constant) return {};
  if (passes_values_on(node) || is_one_of(node, {"Cast", "Relu", "Clip", "Abs", "Sqrt", "Trilu", "ScatterND"}))
    return of(node.input(0));
  if (node.type == "Where") {
    const Range chosen = of(node.input(1));
    const Range otherwise = of(node.input(2));
    return {std::max(chosen.size, otherwise.size), chosen.bounded && otherwise.bounded};
  }
  if (!is_one_of(node, {"Add", "Sub", "Mul", "Div", "Pow", "Min", "Max"})) return {};
  const Range a = of(node.input(0));
  const Range b = of(node.input(1));
  const bool bounded = a.bounded && b.bounded;
  if (node.type == "Pow") return a.is_probability() ? a : Range{std::pow(a.size, b.size), bounded};
  if (node.type == "Div") return {b.bounded && b.size > 0 ? a.size / b.size : a.size};
  const double size = node.type == "Mul" ? a.size * b.size : std::max(a.size, b.size);
  return bounded && size <= 1 && (a.is_probability() || b.is_probability()) ? kProbability : Range{size, bounded};
}

bool Ranges::joins_unlike(const Node& node) const {
  if (node.type != "Concat" || node.output() == nullptr) return false;
  const Range all = of(node.output());
  return all.has_probabilities && all.has_others &&
         (all.size >= kLargeSize || (!all.bounded && comes_out(node.output())));
}

std::vector<UnlikeJoin> unlike_joins(const Model& model) {
  if (!model.file_graph) return {};
  const support::RuntimeGraph graph(*model.file_graph, true);
  const Ranges ranges(graph);
  std::vector<UnlikeJoin> joins;
  for (const Node& node : graph.nodes()) {
    if (!ranges.joins_unlike(node)) continue;
    joins.push_back({node.output()->file->name});
    for (const Edge* part : node.inputs) joins.back().probabilities.push_back(ranges.of(part).is_probability());
  }
  return joins;
}

}  // namespace hexfit::quantize
