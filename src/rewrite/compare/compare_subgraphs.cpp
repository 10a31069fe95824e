// A claim's two values are followed back to the tensors that both are computed from. Those become the inputs of a small
// model with both as outputs, which is written and imported as any other is.
#include <fmt/format.h>

#include <cmath>

#include "base/parallel.h"
#include "base/ranges.h"
#include "base/text.h"
#include "rewrite/compare/compare.h"
#include "rewrite/compare/difference.h"
#include "rewrite/compare/evaluate.h"
#include "rewrite/network/editor.h"
#include "rewrite/network/operators.h"

namespace hexfit::rewrite {
namespace {

/// A subgraph that would take longer is compared on a corner of its result at each end.
constexpr double kMostSubgraphSteps = 5e7;
/// One whose smallest corner takes longer than this would need gigabytes, and is not compared.
constexpr double kMostCornerSteps = 2e9;
constexpr std::int64_t kMostRealWeights = 1 << 18;

struct Subgraph {
  const Edits* edits = nullptr;
  Claim claim;
  std::vector<Value> leaves;
  std::string kind;  ///< Its operators and their ranks.
  double elements = 0;

  [[nodiscard]] Value resolve(Value value) const {
    while (value->node->order.first < claim.site && edits->replacements.contains(value))
      value = edits->replacements.at(value);
    return value;
  }
};

/// Floats that can only be 0 or 1, as a mask is before it is scaled. Random ones would be no stand-in for them.
bool holds_flags(Value value) {
  while (is_float(value->type) && !value->fixed) {
    const bool inverts = is_complement(value);
    if (is_cast_flag(value)) return true;
    if (!inverts && !value->is("Cast") && !is_reshape(value) && !value->is("Expand")) break;
    value = value->input(inverts ? 1 : 0);
  }
  return false;
}

/// What the pass at hand has padded or rearranged. A later step of it may count on the zeros, which random values lack.
bool is_new_arrangement(Value value) {
  return value->node->order.second > 0 && (only_moves_data(value) || value->is("Concat"));
}

Subgraph subgraph_of(const Edits& edits, const Claim& claim) {
  constexpr int kBoth = 3;
  Subgraph subgraph{&edits, claim};
  std::map<std::pair<std::pair<int, int>, Value>, int> open;  // With a bit for each side that reads it.
  const auto reach = [&](Value value, int sides) {
    if (value != nullptr) value = subgraph.resolve(value);
    if (value != nullptr) open[{value->node->order, value}] |= sides;
  };
  reach(claim.before, 1);
  reach(claim.after, 2);
  while (!open.empty()) {
    const auto entry = open.extract(std::prev(open.end()));
    const Value value = entry.key().second;
    subgraph.elements += static_cast<double>(value->elements());
    // Codes that the file makes of a weight stand in for it, as a rewrite may read them as numbers.
    const bool is_weight =
        value->is(kInitializer) || (value->fixed && value->is("QuantizeLinear") && value != claim.before);
    const bool is_invented = is_weight && !value->node->made && value->constant &&
                             (!value->constant->available() || value->elements() > kMostRealWeights);
    // One side may go round an arrangement, as round copies of heads. Then the other must not lose what it is made of.
    const bool is_bypassed = (is_reshape(value) || is_broadcast(value) || value->is("Transpose")) &&
                             std::ranges::any_of(open, [](const auto& other) {
                               return other.second != kBoth && !other.first.second->fixed;
                             });
    const bool is_common =
        !is_bypassed && entry.mapped() == kBoth && !value->fixed && !holds_flags(value) && !is_new_arrangement(value);
    // A rewrite may have read the values of a weight, however it is made.
    const bool is_unfollowed = value->node->opaque && !value->fixed && value != claim.before;
    if (is_invented || value->is(kInput) || is_common || is_unfollowed) {
      subgraph.leaves.push_back(value);
      continue;
    }
    if (!value->fixed) subgraph.kind += fmt::format("{}{} ", value->node->op->type, value->rank());
    for (const Value input : value->node->inputs) reach(input, entry.mapped());
  }
  return subgraph;
}

/// Weights among its inputs have names that start with "weight".
hexfit::Model imported(const Network& whole, const Subgraph& subgraph) {
  std::deque<Node> inputs;
  std::unordered_map<Value, Value> stand_ins;
  Network network{.source = whole.source,
                  .outputs = {{"hexfit.before", subgraph.claim.before}, {"hexfit.after", subgraph.claim.after}},
                  .opset = whole.opset};
  for (const Value leaf : subgraph.leaves) {
    Node& node = inputs.emplace_back(Node{std::make_shared<Operation>(Operation{std::string(kInput)})});
    const std::string name = fmt::format("{}.hexfit.{}", leaf->fixed ? "weight" : "input", inputs.size());
    network.inputs.push_back(stand_ins[leaf] =
                                 &node.outputs.emplace_back(Tensor{&node, name, leaf->shape, leaf->type}));
  }
  network = rebuilt(network, [&](Value value) {
    value = subgraph.resolve(value);
    return stand_ins.contains(value) ? stand_ins.at(value) : value;
  });
  return import_source({.document = std::make_shared<file::Document>(write_network(network))}, {.exact = true});
}

/// The whole result, or its first and its last corner. Outer axes shrink first: the last one tells heads apart.
std::vector<Box> boxes_to_compare(const Graph& graph) {
  const Dims& shape = graph[graph.outputs[0].tensor].shape;
  const auto cost = [&](const Dims& extents) {
    return Evaluation(graph, {Box::whole(extents), Box::whole(extents)}).cost();
  };
  Dims extents = shape;
  for (double steps = cost(extents); steps > kMostSubgraphSteps;) {
    Dims best = extents;
    const double before = steps;
    for (int axis = 0; axis < shape.size(); ++axis) {
      Dims halved = extents;
      halved[axis] = std::min(extents[axis], std::max<std::int64_t>(2, extents[axis] / 2));
      if (const double less = cost(halved); less < steps) std::tie(best, steps) = std::pair(halved, less);
    }
    if (steps > 0.9 * before) break;
    extents = best;
  }
  if (extents == shape) return {Box::whole(shape)};
  Box last = Box::whole(shape);
  for (int axis = 0; axis < shape.size(); ++axis) last.lo[axis] -= extents[axis] - shape[axis];
  return {Box::whole(extents), last};
}

struct Outcome {
  double error = 0;
  std::optional<double> noise;  ///< As in Comparison.
  bool differs = false;
};

/// Nothing if it is too large, or if an operator needs a real weight where one was invented, or a declared shape.
std::optional<Outcome> outcome_of(const Network& network, const Subgraph& subgraph) {
  const hexfit::Model model = imported(network, subgraph);
  if (!model.missing.empty()) return std::nullopt;
  const auto has_its_shape = [&](const auto& output) {
    return model.graph[output.tensor].shape == subgraph.claim.before->shape;
  };
  if (!std::ranges::all_of(model.graph.outputs, has_its_shape)) return std::nullopt;
  const DType type = subgraph.claim.before->type;
  const double allowed = tolerance(network, type);
  Outcome outcome;
  for (const Box& box : boxes_to_compare(model.graph)) {
    if (Evaluation(model.graph, {box, box}).cost() > kMostCornerSteps) return std::nullopt;
    const auto run = [&](double most_index) {
      const auto random = [&](const hexfit::Tensor& input, const Box& part) {
        if (!is_float(input.type)) return random_patch(input, part, 0, most_index);
        // A vector may be a variance or a scale. A matrix is small enough to keep a softmax from saturating.
        if (input.name.starts_with("weight") && input.shape.size() <= 1) return random_patch(input, part, 0.5, 1.5);
        const double size = input.name.starts_with("weight") ? 0.1 : 1;
        return random_patch(input, part, -size, size);
      };
      const auto both = [&](Rounded what) {
        std::vector<Patch> results = Evaluation(model.graph, {box, box}).run(random, what);
        return Pair{std::move(results[0]), std::move(results[1])};
      };
      const Pair real = both(Rounded::kNothing);
      double error = difference(real.before, real.after, type);
      // Codes that a rewrite reads as numbers are always rounded, so then the other side must round too.
      if (error > allowed && subgraph.claim.before->fixed) {
        const Pair coded = both(Rounded::kCodes);
        error = std::min(error, difference(coded.before, coded.after, type));
      }
      outcome.error = std::max(outcome.error, error);
      if (error <= allowed) return;
      const std::optional<double> noise = explaining_noise(real, both(Rounded::kFloats), type, allowed);
      outcome.noise = std::max(outcome.noise, noise);
      outcome.differs = outcome.differs || !noise;
    };
    try {
      run(1);
    } catch (const BadInput&) {
      run(0);  // An axis of extent 1 has no index but 0.
    }
  }
  return outcome;
}

}  // namespace

Comparison compare_subgraphs(const Network& network) {
  std::map<std::string, Subgraph> smallest;
  for (const std::shared_ptr<const Edits>& edits : *network.history) {
    for (const Claim& claim : edits->claims) {
      const Subgraph subgraph = subgraph_of(*edits, claim);
      const auto [entry, added] = smallest.emplace(subgraph.kind, subgraph);
      if (subgraph.elements < entry->second.elements) entry->second = subgraph;
    }
  }
  const std::vector<Subgraph> subgraphs = mapped(smallest, [](const auto& entry) { return entry.second; });
  std::vector<std::optional<Outcome>> outcomes(subgraphs.size());
  parallel_for(subgraphs.size(), 0, [&](std::size_t i) { outcomes[i] = outcome_of(network, subgraphs[i]); });
  Comparison comparison;
  for (std::size_t i = 0; i < subgraphs.size(); ++i) {
    const std::optional<Outcome>& outcome = outcomes[i];
    comparison.partial = comparison.partial || !outcome;
    if (!outcome) continue;
    ++comparison.subgraphs;
    comparison.max_error = std::max(comparison.max_error, outcome->error);
    comparison.noise = std::max(comparison.noise, outcome->noise);
    if (!outcome->differs) continue;
    comparison.failure = fmt::format("what replaces node \"{}\" differs by {:.2g} of its range",
                                     printable(subgraphs[i].claim.before->node->name), outcome->error);
  }
  return comparison;
}

}  // namespace hexfit::rewrite
