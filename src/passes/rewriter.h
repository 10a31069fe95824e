// One sweep over a graph that replaces tensors by others of the same values.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ir/builder.h"

namespace hexfit {

/// A tensor with the same shape and values as the one a rule was given, or nothing.
using Replacement = std::optional<TensorId>;

/// What a rule may ask and build. A rule looks only upstream, where every earlier replacement is already made.
/// Whatever it builds and does not return is dropped.
class Rewriter : public Builder {
 public:
  using Rule = std::function<Replacement(Rewriter&, TensorId)>;

  /// For questions alone; only a sweep replaces tensors.
  explicit Rewriter(Graph& graph);

  /// Offers each computed tensor to `rule`, in order. A replacement takes over the tensor's name and storage.
  [[nodiscard]] static Graph sweep(Graph graph, const Rule& rule);

  /// Whether it is computed by an operator of this kind.
  [[nodiscard]] bool is(TensorId id, std::string_view kind) const {
    return (*this)[id].role == Role::kComputed && (*this)[id].is(kind);
  }
  [[nodiscard]] TensorId operand(TensorId id, int position = 0) const { return (*this)[id].inputs[position]; }
  [[nodiscard]] const Attributes& attributes(TensorId id) const { return (*this)[id].op->attributes(); }
  /// Reads by live tensors, and one more for each output that it is.
  [[nodiscard]] int uses(TensorId id) const { return index(id) < uses_.size() ? uses_[index(id)] : 0; }
  /// Whether a data movement keeps its operands' values exactly, so that a rule may look through it.
  [[nodiscard]] bool is_exact_copy(TensorId id) const;
  /// A new data movement takes its operand's quantisation, if that has one scale. Returns `id`.
  TensorId stored_like_operand(TensorId id);

 private:
  /// Whether the tensor was replaced.
  bool visit(TensorId id, const Rule& rule);
  void redefine(TensorId id, TensorId replacement);
  void forward(TensorId id, TensorId replacement);
  void count_reads(Operands open, int change);

  std::vector<int> uses_;
  std::vector<bool> is_output_;
  std::vector<TensorId> forwarded_;
};

/// Whether two tensors round their values alike.
[[nodiscard]] bool same_storage(const Tensor& a, const Tensor& b);
/// Whether it has at most one scale, which then holds wherever its elements are moved.
[[nodiscard]] bool has_one_scale(const Tensor& tensor);
/// Gives `tensor` the storage of `like`, which has at most one scale or the same shape.
void copy_storage(const Tensor& like, Tensor& tensor);

}  // namespace hexfit
