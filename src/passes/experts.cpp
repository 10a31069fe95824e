// Mixtures of experts: a token's products with the experts that its router chose, and with no others.
#include <algorithm>
#include <map>
#include <utility>

#include "base/ranges.h"
#include "ir/constants.h"
#include "ir/ops/catalogue.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace hexfit {
namespace {

constexpr std::size_t kMaxTerms = 1024;
constexpr int kMaxExpertDepth = 32;

/// For each token, the chosen experts and their weights, both of shape [..., slots].
struct Routing {
  TensorId experts{};
  TensorId weights{};
  friend auto operator<=>(const Routing&, const Routing&) = default;
};

/// One expert's weight for each token, which is 0 where the router did not choose it.
struct Gate {
  Routing routing;
  std::int64_t expert = 0;
};

TensorId before_any_casts(const Rewriter& graph, TensorId id) {
  while (const std::optional<TensorId> source = as_unary(graph, id, "Cast")) {
    if (bits(graph.type(id)) < 32 && graph.type(*source) != DType::kBool) break;
    id = *source;
  }
  return id;
}

/// scatter(zeros, experts, weights)[..., e]
std::optional<Gate> as_scattered_gate(const Rewriter& graph, TensorId id) {
  if (!graph.is(id, kind::kSlice) || !graph.is(graph.operand(id), kind::kScatterElements)) return std::nullopt;
  const TensorId scatter = graph.operand(id);
  const Dims shape = graph.shape(scatter);
  const int last = shape.size() - 1;
  const std::shared_ptr<const Patch> base = graph.known(graph.operand(scatter));
  const Routing routing{graph.operand(scatter, 1), graph.operand(scatter, 2)};
  const std::string reduction = graph.attributes(scatter).text("reduction", "none");
  if (graph.attributes(scatter).integer("axis", 0) != last || (reduction != "none" && reduction != "add") || !base ||
      std::ranges::any_of(base->values, [](double value) { return value != 0; }) ||
      graph.shape(id).sub(0, last) != shape.sub(0, last) || graph.shape(id).back() != 1 ||
      dims_attribute(graph, id, "steps") != Dims::filled(shape.size(), 1)) {
    return std::nullopt;
  }
  return Gate{routing, dims_attribute(graph, id, "starts").back()};
}

/// sum(weights * (experts == e))
std::optional<Gate> as_masked_gate(const Rewriter& graph, TensorId id) {
  if (!graph.is(id, kind::kReduce) || graph.attributes(id).text("function") != "sum" ||
      dims_attribute(graph, id, "axes") != Dims{graph.shape(id).size() - 1}) {
    return std::nullopt;
  }
  for (const auto& [weights, mask] : either_order(as_binary(graph, graph.operand(id), "Mul"))) {
    if (const std::optional<WithNumber> test = with_number(graph, before_any_casts(graph, mask), "Equal")) {
      if (test->number != static_cast<double>(to_int64(test->number))) break;
      return Gate{{test->tensor, weights}, to_int64(test->number)};
    }
  }
  return std::nullopt;
}

/// How many experts there are, if the routing is a top-k step's own choice for this many tokens.
std::optional<std::int64_t> expert_count(const Rewriter& graph, const Routing& routing, std::int64_t tokens) {
  const TensorId top = before_any_casts(graph, routing.experts);
  if (!graph.is(top, kind::kTopK)) return std::nullopt;
  const Dims shape = graph.shape(top);
  if (graph.attributes(top).integer("axis", 0) != shape.size() - 1 || shape.product() != tokens * shape.back() ||
      graph.shape(routing.weights) != shape) {
    return std::nullopt;
  }
  return graph.shape(graph.operand(top)).back();
}

/// Turns the same tensor of every expert into one of shape [tokens, slots or 1, channels].
class ExpertBatcher {
 public:
  using PerExpert = std::vector<TensorId>;

  ExpertBatcher(Rewriter& graph, TensorId experts) : graph_(graph), experts_(experts) {}

  std::optional<TensorId> batch(const PerExpert& tensors, int depth = 0) {
    if (const auto found = batched_.find(tensors); found != batched_.end()) return found->second;
    return batched_[tensors] = depth < kMaxExpertDepth ? build(tensors, depth) : std::nullopt;
  }

 private:
  [[nodiscard]] bool all(const PerExpert& tensors, const auto& same) const {
    return std::ranges::all_of(tensors, [&](TensorId id) { return same(graph_[tensors[0]], graph_[id]); });
  }

  [[nodiscard]] PerExpert operands(PerExpert tensors, int position) const {
    for (TensorId& id : tensors) id = graph_.operand(id, position);
    return tensors;
  }

  [[nodiscard]] bool alike_weights(const PerExpert& tensors) const {
    return all(tensors, [](const Tensor& a, const Tensor& b) {
      return b.role == Role::kWeight && a.shape == b.shape && a.type == b.type && a.stored == b.stored &&
             a.quantization.has_value() == b.quantization.has_value() &&
             (!a.quantization || (a.quantization->block == b.quantization->block &&
                                  (a.quantization->zero == nullptr) == (b.quantization->zero == nullptr)));
    });
  }

  /// The scales, or the zero points, of all the experts in turn.
  [[nodiscard]] ConstantPtr concatenated(const PerExpert& tensors, ConstantPtr Quantization::* member) const {
    auto sources = mapped(tensors, [&](TensorId id) { return (*graph_[id].quantization).*member; });
    if (!sources[0]) return nullptr;
    return computed_constant(graph_.shape(tensors[0]).product(), std::move(sources), [](std::span<const Patch> parts) {
      std::vector<double> values;
      for (const Patch& part : parts) values.insert(values.end(), part.values.begin(), part.values.end());
      const Box box = Box::whole({std::ssize(values)});
      return Patch{box, std::move(values), {}};
    });
  }

  /// One weight with the experts along a new first axis; its values are put together only if they are loaded.
  TensorId stacked(const PerExpert& tensors) {
    const Dims shape = padded_to_rank(graph_.shape(tensors[0]), graph_.shape(tensors[0]).size() + 1);
    const PerExpert parts = mapped(tensors, [&](TensorId id) { return graph_.reshape(id, shape); });
    const TensorId result = graph_.concat(parts, 0);
    if (const std::optional<Quantization> first = graph_[tensors[0]].quantization) {
      graph_.graph()[result].quantization = {concatenated(tensors, &Quantization::scale),
                                             concatenated(tensors, &Quantization::zero),
                                             padded_to_rank(first->block, shape.size()), first->side_bits};
    }
    return result;
  }

  std::optional<TensorId> build(const PerExpert& tensors, int depth) {
    const TensorId first = tensors[0];
    const Dims shape = graph_.shape(first);
    const std::int64_t width = shape.empty() ? 1 : shape.back();
    const std::int64_t tokens = graph_.shape(experts_)[0];
    const bool shared = std::ranges::all_of(tensors, [&](TensorId id) { return id == first; });
    if (shape.product() == width && alike_weights(tensors)) {
      if (shared) return graph_.reshape(first, {width});
      const TensorId table = graph_.reshape(stacked(tensors), {std::ssize(tensors), width});
      return graph_.apply(kind::kGather, Attributes().set_int("axis", 0), {table, experts_});
    }
    if (shape.product() != tokens * width) return std::nullopt;
    if (shared) return graph_.stored_like_operand(graph_.reshape(first, {tokens, 1, width}));
    const bool alike = all(tensors, [](const Tensor& a, const Tensor& b) {
      return a.op && b.op && a.op->definition() == b.op->definition() && !b.quantization;
    });
    return alike ? batch_step(tensors, depth) : std::nullopt;
  }

  std::optional<TensorId> batch_step(const PerExpert& tensors, int depth) {
    const TensorId first = tensors[0];
    const OperatorPtr op = graph_[first].op;
    const std::optional<TensorId> x = batch(operands(tensors, 0), depth + 1);
    if (!x) return std::nullopt;
    if (graph_.is(first, kind::kElementwise)) {
      std::vector<TensorId> inputs = {*x};
      for (int position = 1; position < op->input_count(); ++position) {
        const std::optional<TensorId> input = batch(operands(tensors, position), depth + 1);
        if (!input) return std::nullopt;
        inputs.push_back(*input);
      }
      return graph_.apply(kind::kElementwise, op->attributes(), std::move(inputs), graph_.type(first));
    }
    if (graph_.shape(*x).size() != 3 || op->shape().empty()) return std::nullopt;
    if (graph_.is(first, kind::kReshape)) return x;
    if (graph_.is(first, kind::kSlice) &&
        dims_attribute(graph_, first, "steps") == Dims::filled(op->shape().size(), 1)) {
      const std::int64_t start = dims_attribute(graph_, first, "starts").back();
      return graph_.slice(*x, 2, start, start + op->shape().back());
    }
    if (!graph_.is(first, kind::kMatMul) || op->input(1).size() != 2 || !alike_weights(operands(tensors, 1))) {
      return std::nullopt;
    }
    graph_.set_layer(graph_[first].layer, graph_[first].name);
    return graph_.apply(kind::kExpertMatMul, op->attributes(), {*x, stacked(operands(tensors, 1)), experts_},
                        graph_.type(first));
  }

  Rewriter& graph_;
  TensorId experts_;  ///< [tokens, slots]
  std::map<PerExpert, std::optional<TensorId>> batched_;
};

std::vector<TensorId> terms_of_sum(const Rewriter& graph, TensorId id) {
  std::vector<TensorId> terms;
  std::vector<TensorId> open = {id};
  while (!open.empty()) {
    const TensorId next = open.back();
    open.pop_back();
    const bool inner = next == id || (graph.uses(next) == 1 && graph.shape(next) == graph.shape(id));
    const std::optional<TensorPair> sum =
        inner && open.size() + terms.size() < kMaxTerms ? as_binary(graph, next, "Add") : std::nullopt;
    if (sum) {
      open.insert(open.end(), {sum->second, sum->first});
    } else {
      terms.push_back(next);
    }
  }
  return terms;
}

/// An expert's result and its gate, if this term is their product.
std::optional<std::pair<TensorId, Gate>> as_gated(const Rewriter& graph, TensorId term, const Dims& shape) {
  for (const auto& [result, factor] : either_order(as_binary(graph, term, "Mul"))) {
    const Dims per_token = graph.shape(factor);
    if (graph.shape(result) != shape || per_token.empty() || per_token.back() != 1 ||
        per_token.product() * shape.back() != shape.product()) {
      continue;
    }
    const TensorId source = before_reshapes(graph, before_casts(graph, factor));
    if (const auto gate = as_scattered_gate(graph, source)) return std::pair{result, *gate};
    if (const auto gate = as_masked_gate(graph, source)) return std::pair{result, *gate};
  }
  return std::nullopt;
}

/// The sum, over all experts, of each one's result times a gate that is mostly zero.
Replacement from_dense_sum(Rewriter& graph, TensorId id) {
  const Dims shape = graph.shape(id);
  if (shape.empty() || !as_binary(graph, id, "Add")) return std::nullopt;
  std::optional<Routing> routing;
  std::map<std::int64_t, TensorId> results;
  std::vector<TensorId> others;
  for (const TensorId term : terms_of_sum(graph, id)) {
    const auto gated = as_gated(graph, term, shape);
    if (gated && !routing) routing = gated->second.routing;
    if (!gated || gated->second.routing != routing || !results.emplace(gated->second.expert, gated->first).second) {
      others.push_back(term);
    }
  }
  const std::int64_t tokens = shape.product() / shape.back();
  if (!routing || results.size() < 2 || expert_count(graph, *routing, tokens) != std::ssize(results) ||
      results.begin()->first != 0 || results.rbegin()->first != std::ssize(results) - 1) {
    return std::nullopt;
  }

  const std::int64_t slots = graph.shape(routing->experts).back();
  const auto tensors = mapped(results, [](const auto& entry) { return entry.second; });
  const std::optional<TensorId> routed =
      ExpertBatcher(graph, graph.reshape(routing->experts, {tokens, slots})).batch(tensors);
  if (!routed) return std::nullopt;
  graph.set_layer(graph[id].layer, graph[id].name + "~routed");
  const TensorId weighted = graph.call("Mul", {*routed, graph.reshape(routing->weights, {tokens, slots, 1})});
  TensorId total = graph.reshape(graph.reduce("sum", weighted, {1}), shape);
  for (const TensorId term : others) total = graph.call("Add", {total, term});
  return total;
}

/// The table of shape [experts, rows, columns] and the indices, if this tensor is the matrices that a router chose.
std::optional<TensorPair> as_gathered(const Rewriter& graph, TensorId id) {
  const TensorId gather = before_reshapes(graph, id);
  const bool by_row = graph.is(gather, kind::kGather) && graph.attributes(gather).integer("axis", 0) == 0;
  const bool by_tuple = graph.is(gather, kind::kGatherNd) && graph.attributes(gather).integer("batch_dims", 0) == 0 &&
                        graph.shape(graph.operand(gather, 1)).back() == 1;
  if (!by_row && !by_tuple) return std::nullopt;
  const Tensor& table = graph[graph.operand(gather)];
  const Dims shape = graph.shape(id);
  if (!table.starts_in_ddr() || table.shape.size() != 3 ||
      table.shape.sub(1, 3) != shape.sub(shape.size() - 2, shape.size()) ||
      !router_of(graph.graph(), graph.operand(gather, 1))) {
    return std::nullopt;
  }
  return TensorPair{graph.operand(gather), graph.operand(gather, 1)};
}

/// A product of one vector for each choice with that choice's matrix, on either side.
Replacement from_gathered(Rewriter& graph, TensorId id) {
  const Dims shape = graph.shape(id);
  const int side = as_gathered(graph, graph.operand(id, 1)) ? 1 : 0;
  const std::optional<TensorPair> gathered = as_gathered(graph, graph.operand(id, side));
  if (!gathered) return std::nullopt;
  const std::int64_t choices = graph.shape(gathered->second).product();
  const std::int64_t width = side == 1 ? shape.back() : shape[shape.size() - 2];
  if (shape.product() != choices * width) return std::nullopt;

  const TensorId vectors = graph.operand(id, 1 - side);
  Dims spread = shape;
  for (const int back : {1, 2}) spread[shape.size() - back] = graph.shape(vectors)[graph.shape(vectors).size() - back];
  const TensorId x = graph.reshape(graph.expand(vectors, spread), {choices, 1, spread.product() / choices});
  const Attributes attributes = side == 1 ? graph.attributes(id) : Attributes().set_int("transpose_b", 1);
  const TensorId experts = graph.reshape(gathered->second, {choices, 1});
  return graph.reshape(graph.apply(kind::kExpertMatMul, attributes, {x, gathered->first, experts}, graph.type(id)),
                       shape);
}

}  // namespace

std::optional<TensorId> router_of(const Graph& graph, TensorId indices) {
  for (int steps = 0; steps < 8 && graph[indices].op; ++steps) {
    if (graph[indices].op->kind() == kind::kTopK) return indices;
    if (graph[indices].inputs.size() != 1) break;
    indices = graph[indices].inputs[0];
  }
  return std::nullopt;
}

Graph recognize_experts(Graph graph) {
  const auto is_top_k = [](const Tensor& tensor) { return tensor.is(kind::kTopK); };
  if (std::ranges::none_of(graph.tensors, is_top_k)) return graph;
  return Rewriter::sweep(std::move(graph), [](Rewriter& rewriter, TensorId id) {
    return rewriter.is(id, kind::kMatMul) ? from_gathered(rewriter, id) : from_dense_sum(rewriter, id);
  });
}

}  // namespace hexfit
