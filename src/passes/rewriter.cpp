#include "passes/rewriter.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "ir/constants.h"

namespace hexfit {

bool has_one_scale(const Tensor& tensor) {
  if (!tensor.quantization) return true;
  const Dims& block = tensor.quantization->block;
  return std::equal(block.begin(), block.end(), tensor.shape.begin(), tensor.shape.end(), std::greater_equal());
}

bool same_storage(const Tensor& a, const Tensor& b) {
  if (a.type != b.type || a.stored != b.stored || a.quantization.has_value() != b.quantization.has_value()) {
    return false;
  }
  if (!a.quantization) return true;
  const bool same_blocks =
      (has_one_scale(a) && has_one_scale(b)) || (a.shape == b.shape && a.quantization->block == b.quantization->block);
  return same_blocks && same_values(a.quantization->scale, b.quantization->scale) &&
         same_values(a.quantization->zero, b.quantization->zero);
}

void copy_storage(const Tensor& like, Tensor& tensor) {
  tensor.stored = like.stored;
  tensor.quantization = like.quantization;
  if (like.quantization && like.shape != tensor.shape) tensor.quantization->block = tensor.shape;
}

Rewriter::Rewriter(Graph& graph) : Builder(graph), uses_(graph.size()), is_output_(output_flags(graph)) {
  for (std::size_t i = 0; i < graph.size(); ++i) forwarded_.push_back(static_cast<TensorId>(i));
  for (const Output& output : graph.outputs) ++uses_[index(output.tensor)];
  for (std::size_t i = graph.size(); i-- > 0;) {
    graph.prefetch(i - Graph::kPrefetchDistance);
    if (uses_[i] == 0) continue;
    for (const TensorId input : graph.tensors[i].inputs) ++uses_[index(input)];
  }
}

Graph Rewriter::sweep(Graph graph, const Rule& rule) {
  Rewriter rewriter(graph);
  const std::size_t count = graph.size();
  bool changed = false;
  for (std::size_t i = 0; i < count; ++i) {
    graph.prefetch(i + Graph::kPrefetchDistance);
    changed = rewriter.visit(static_cast<TensorId>(i), rule) || changed;
  }
  throw_if_interrupted();
  if (!changed) {  // Most sweeps find nothing, and tidying would be most of their time.
    graph.tensors.resize(count);
    return graph;
  }
  for (Output& output : graph.outputs) output.tensor = rewriter.forwarded_[index(output.tensor)];
  return tidy(std::move(graph));
}

bool Rewriter::is_exact_copy(TensorId id) const {
  const Tensor& tensor = (*this)[id];
  if (tensor.role != Role::kComputed || !tensor.op->only_moves_data()) return false;
  return std::ranges::all_of(tensor.inputs, [&](TensorId input) {
    const Tensor& source = (*this)[input];
    return tensor.quantization ? has_one_scale(tensor) && same_storage(tensor, source) : tensor.type == source.type;
  });
}

TensorId Rewriter::stored_like_operand(TensorId id) {
  Tensor& tensor = graph()[id];
  const bool is_new = index(id) >= uses_.size();
  if (is_new && tensor.role == Role::kComputed && tensor.op->only_moves_data() && has_one_scale((*this)[operand(id)])) {
    copy_storage((*this)[operand(id)], tensor);
  }
  return id;
}

bool Rewriter::visit(TensorId id, const Rule& rule) {
  if ((*this)[id].role != Role::kComputed || uses(id) == 0) return false;
  for (TensorId& input : graph()[id].inputs) {
    if (index(input) < forwarded_.size()) input = forwarded_[index(input)];
  }
  const std::size_t first_new = graph().size();
  set_layer_of(id);
  const Replacement replacement = rule(*this, id);
  uses_.resize(graph().size());
  is_output_.resize(graph().size());
  if (!replacement || *replacement == id) return false;
  if (shape(*replacement) != shape(id)) throw Bug("a rewrite changed the shape of " + (*this)[id].name);

  const Tensor& old = (*this)[id];
  const Tensor& other = (*this)[*replacement];
  if (index(*replacement) >= first_new && other.role == Role::kComputed) {
    redefine(id, *replacement);
    return true;
  }
  // An output needs a computed tensor of its own.
  const bool can_share = is_output_[index(id)] ? other.role == Role::kComputed && !is_output_[index(*replacement)] &&
                                                     same_storage(old, other)
                                               : (old.quantization ? same_storage(old, other) : old.type == other.type);
  if (can_share) forward(id, *replacement);
  return can_share;
}

void Rewriter::redefine(TensorId id, TensorId replacement) {
  Tensor& tensor = graph()[id];
  const Tensor& other = (*this)[replacement];
  count_reads(other.inputs, 1);
  count_reads(std::exchange(tensor.inputs, other.inputs), -1);
  tensor.op = other.op;
  tensor.layer = other.layer;
}

void Rewriter::forward(TensorId id, TensorId replacement) {
  count_reads({replacement}, 1);
  uses_[index(replacement)] += std::exchange(uses_[index(id)], 0) - 1;
  count_reads((*this)[id].inputs, -1);
  forwarded_[index(id)] = replacement;
  if (!is_output_[index(id)]) return;
  is_output_[index(replacement)] = true;
  graph()[replacement].name = (*this)[id].name;
}

// A tensor's own reads count from its first use to its last.
void Rewriter::count_reads(Operands open, int change) {
  while (!open.empty()) {
    const TensorId id = open.back();
    open.pop_back();
    const int before = std::exchange(uses_[index(id)], uses_[index(id)] + change);
    if (before != 0 && uses_[index(id)] != 0) continue;
    open.insert(open.end(), (*this)[id].inputs.begin(), (*this)[id].inputs.end());
  }
}

}  // namespace hexfit
