// KV caches: a graph input that attention reads together with new rows, and the output that hands them on.
#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/ranges.h"
#include "ir/ops/catalogue.h"
#include "passes/attention_match.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace hexfit {
namespace {

constexpr int kMaxDepth = 8;

/// Back through the steps that rearrange, convert or scale one tensor.
TensorId origin(const Rewriter& graph, TensorId id) {
  for (int depth = 0; depth < kMaxDepth && graph[id].inputs.size() == 1; ++depth) {
    if (!graph[id].op->only_moves_data() && !as_unary(graph, id, "Cast") && !as_scaled(graph, id)) break;
    id = graph.operand(id);
  }
  return id;
}

/// The new rows of a cache, arranged as some tensor arranges the whole of it.
struct NewRows {
  TensorId past{};
  TensorId tensor{};
};

class CacheFinder {
 public:
  explicit CacheFinder(Rewriter& graph) : graph_(graph) {
    for (std::size_t i = 0; i < graph.graph().size(); ++i) {
      const auto id = static_cast<TensorId>(i);
      if (graph[id].role == Role::kInput && graph.shape(id).product() == 0) empty_inputs_.push_back(id);
      if (graph.is(id, kind::kAttention)) {
        attended_.insert({origin(graph, graph.operand(id, 1)), origin(graph, graph.operand(id, 2))});
      } else if (const std::optional<AttentionMatch> match = match_attention(graph, id)) {
        attended_.insert({origin(graph, graph.operand(match->product, 1)), origin(graph, graph.operand(id, 1))});
      }
    }
    for (const TensorId id : attended_) {
      if (const std::optional<NewRows> rows = joined_rows(id))
        past_of_rows_.emplace(origin(graph, rows->tensor), rows->past);
    }
  }

  /// The cache that this output hands on, whole or as its new rows alone.
  std::optional<NewRows> find(TensorId output) {
    if (const std::optional<NewRows> rows = new_rows(output, 0)) return rows;
    const auto [first, last] = past_of_rows_.equal_range(origin(graph_, output));
    for (auto entry = first; entry != last; ++entry) {
      const TensorId past = entry->second;
      if (!differing_axis(graph_.shape(past), graph_.shape(output)) && graph_.shape(past) != graph_.shape(output))
        continue;
      past_of_rows_.erase(entry);
      return NewRows{past, output};
    }
    return is_attended(output) ? with_empty_past(output) : std::nullopt;
  }

 private:
  /// The one axis on which two shapes differ.
  static std::optional<int> differing_axis(const Dims& a, const Dims& b) {
    if (a.size() != b.size() || a == b) return std::nullopt;
    const int axis = static_cast<int>(std::mismatch(a.begin(), a.end(), b.begin()).first - a.begin());
    return a.sub(axis + 1) == b.sub(axis + 1) ? std::optional(axis) : std::nullopt;
  }

  /// If this step appends rows to a graph input, or writes them into one of fixed length.
  [[nodiscard]] std::optional<NewRows> joined_rows(TensorId id) const {
    const bool appends = graph_.is(id, kind::kConcat) && graph_[id].inputs.size() == 2;
    if (!appends && !graph_.is(id, kind::kScatterNd) && !graph_.is(id, kind::kScatterElements)) return std::nullopt;
    const TensorId past = origin(graph_, graph_.operand(id));
    if (graph_[past].role != Role::kInput) return std::nullopt;
    return NewRows{past, graph_[id].inputs.back()};
  }

  [[nodiscard]] bool is_attended(TensorId id) const {
    id = origin(graph_, id);
    if (attended_.contains(id)) return true;
    const auto attended = [&](TensorId part) { return attended_.contains(origin(graph_, part)); };
    return graph_.is(id, kind::kConcat) && std::ranges::all_of(graph_[id].inputs, attended);
  }

  /// Nothing is joined to a cache of length 0, so only its shape ties it to its output.
  std::optional<NewRows> with_empty_past(TensorId output) {
    const auto past = std::ranges::find_if(
        empty_inputs_, [&](TensorId id) { return differing_axis(graph_.shape(id), graph_.shape(output)).has_value(); });
    if (past == empty_inputs_.end()) return std::nullopt;
    const NewRows rows{*past, output};
    empty_inputs_.erase(past);
    return rows;
  }

  std::optional<NewRows> new_rows(TensorId id, int depth) {
    if (const std::optional<NewRows> rows = attended_.contains(id) ? joined_rows(id) : std::nullopt) return rows;
    if (depth == kMaxDepth || graph_[id].inputs.empty()) return std::nullopt;
    if (graph_.is(id, kind::kConcat)) return stacked_rows(id, depth);
    std::optional<NewRows> rows =
        graph_[id].inputs.size() == 1 ? new_rows(graph_.operand(id), depth + 1) : std::nullopt;
    const std::optional<int> axis =
        rows ? differing_axis(graph_.shape(graph_.operand(id)), graph_.shape(rows->tensor)) : std::nullopt;
    if (!axis) return std::nullopt;
    const OperatorPtr op = graph_[id].op;
    if (graph_.is(id, kind::kTranspose) || as_unary(graph_, id, "Cast")) {
      return NewRows{rows->past, graph_.apply(op->kind(), op->attributes(), {rows->tensor}, graph_.type(id))};
    }
    if (graph_.is(id, kind::kSlice)) return differing_axis(op->input(0), op->shape()) == axis ? rows : std::nullopt;
    if (!graph_.is(id, kind::kReshape)) return std::nullopt;
    Dims shape = op->shape();
    for (int same = 0; same < shape.size(); ++same) {
      if (shape[same] != op->input(0)[*axis] || shape.sub(0, same).product() != op->input(0).sub(0, *axis).product())
        continue;
      shape[same] = graph_.shape(rows->tensor)[*axis];
      return NewRows{rows->past, graph_.reshape(rows->tensor, shape)};
    }
    return std::nullopt;
  }

  /// Keys and values in one tensor.
  std::optional<NewRows> stacked_rows(TensorId id, int depth) {
    if (graph_[id].inputs.size() != 2) return std::nullopt;
    const std::optional<NewRows> keys = new_rows(graph_.operand(id, 0), depth + 1);
    const std::optional<NewRows> values = keys ? new_rows(graph_.operand(id, 1), depth + 1) : std::nullopt;
    if (!values || keys->past != values->past || graph_.shape(keys->tensor) != graph_.shape(values->tensor) ||
        graph_.shape(keys->tensor).size() != graph_.shape(id).size()) {
      return std::nullopt;
    }
    const int axis = static_cast<int>(graph_.attributes(id).integer("axis", 0));
    return NewRows{keys->past, graph_.concat({keys->tensor, values->tensor}, axis)};
  }

  Rewriter& graph_;
  std::set<TensorId> attended_;  ///< The origins of every key and value operand.
  std::multimap<TensorId, TensorId> past_of_rows_;
  std::vector<TensorId> empty_inputs_;
};

/// The joined cache stays for attention to read, but leaves the chip no more.
void output_only(Model& model, Output& output, TensorId rows) {
  Graph& graph = model.graph;
  Builder builder(graph);
  builder.set_layer(graph[output.tensor].layer, output.name);
  const bool is_taken = find_by(graph.outputs, rows, &Output::tensor) != nullptr;
  const bool stored_alike = same_storage(graph[rows], graph[output.tensor]);
  if (is_taken || graph[rows].role != Role::kComputed || !stored_alike) {
    rows = builder.call("Identity", {rows});
    if (has_one_scale(graph[output.tensor])) copy_storage(graph[output.tensor], graph[rows]);
  }
  graph[output.tensor].name = output.name + "~joined";
  graph[rows].name = output.name;
  output.tensor = rows;
  for (Port& port : model.outputs) {
    if (port.name == output.name) port.shape = graph[rows].shape;
  }
}

}  // namespace

Model recognize_caches(Model model, bool append) {
  Rewriter rewriter(model.graph);
  CacheFinder finder(rewriter);
  std::set<TensorId> taken;
  model.caches.clear();
  for (Output& output : model.graph.outputs) {
    rewriter.set_layer(rewriter[output.tensor].layer, output.name + "~new");
    const std::optional<NewRows> rows = finder.find(output.tensor);
    if (!rows || !taken.insert(rows->past).second) continue;
    if (append && rows->tensor != output.tensor) output_only(model, output, rows->tensor);
    model.caches.push_back({rewriter[rows->past].name, output.name, rewriter.shape(rows->past).product(),
                            rewriter.shape(output.tensor).product()});
  }
  if (append) {
    model.notes.emplace_back(model.caches.empty()
                                 ? "--kv-cache append changes nothing: the model has no KV cache."
                                 : "Only the KV cache's new rows are written, which the runtime must append in place.");
  }
  model.graph = tidy(std::move(model.graph));
  return model;
}

}  // namespace hexfit
