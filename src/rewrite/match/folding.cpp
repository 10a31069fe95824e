#include "rewrite/match/folding.h"

#include <algorithm>
#include <numeric>

#include "base/ranges.h"
#include "rewrite/network/operators.h"

namespace hexfit::rewrite {
namespace {

/// Which axes become one.
class Folding {
 public:
  /// Neighbours may merge if they have the same role. An axis with a negative role stays alone, and is never dropped.
  Folding(const Dims& shape, const Dims& roles) : group_(Dims::filled(shape.size(), 0)) {
    std::vector<int> starts(shape.size());  // The axis that stands for each group.
    std::iota(starts.begin(), starts.end(), 0);
    for (int axis = 0; axis < shape.size() && std::ssize(starts) > kFastRank; ++axis) {
      if (shape[axis] == 1 && roles[axis] >= 0) std::erase(starts, axis);
    }
    for (auto i = std::ssize(starts) - 1; i > 0 && std::ssize(starts) > kFastRank; --i) {
      if (roles[starts[i]] >= 0 && roles[starts[i]] == roles[starts[i - 1]]) starts.erase(starts.begin() + i);
    }
    for (int axis = 0; axis < shape.size(); ++axis)
      group_[axis] = std::max<std::int64_t>(0, std::ranges::upper_bound(starts, axis) - starts.begin() - 1);
  }

  [[nodiscard]] int rank() const { return static_cast<int>(group_.back()) + 1; }
  [[nodiscard]] int axis(std::int64_t old) const { return static_cast<int>(group_[static_cast<int>(old)]); }
  [[nodiscard]] Dims of(const Dims& shape) const {
    const Dims whole = padded_to_rank(shape, group_.size());
    Dims folded = Dims::filled(rank(), 1);
    for (int old = 0; old < whole.size(); ++old) folded[axis(old)] *= whole[old];
    return folded;
  }

 private:
  Dims group_;
};

/// For each axis, which operands are broadcast along it.
Dims broadcast_roles(Value value, std::span<const Value> operands) {
  Dims roles = Dims::filled(value->rank(), 0);
  for (const Value operand : operands) {
    const Dims shape = padded_to_rank(operand != nullptr ? operand->shape : Dims{}, value->rank());
    for (int axis = 0; axis < roles.size(); ++axis)
      roles[axis] = 2 * roles[axis] + (shape[axis] == value->shape[axis] ? 1 : 0);
  }
  return roles;
}

Dims alone_at(int rank, const Dims& axes) {
  Dims roles = Dims::filled(rank, 0);
  for (const std::int64_t axis : axes) roles[static_cast<int>(axis)] = -1;
  return roles;
}

Value folded_operand(Editor& edit, const Folding& folding, Value operand) {
  if (operand == nullptr || (operand->elements() == 1 && operand->rank() <= kFastRank)) return operand;
  return edit.reshape(edit.current(operand), folding.of(operand->shape));
}

Value folded_slice(Editor& edit, Value value, const Box& box) {
  const Dims& shape = value->input(0)->shape;
  Dims cut;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (box.extent(axis) < shape[axis]) cut.push_back(axis);
  }
  const Folding folding(shape, alone_at(shape.size(), cut));
  if (folding.rank() > kFastRank) return nullptr;
  Box folded = Box::whole(folding.of(shape));
  for (const std::int64_t axis : cut) {
    folded.lo[folding.axis(axis)] = box.lo[static_cast<int>(axis)];
    folded.hi[folding.axis(axis)] = box.hi[static_cast<int>(axis)];
  }
  return edit.slice(folded_operand(edit, folding, value->input(0)), folded);
}

Value folded_reduction(Editor& edit, Value value, const Dims& reduced) {
  const Value x = value->input(0);
  const Folding folding(x->shape, alone_at(x->rank(), reduced));
  if (folding.rank() > kFastRank) return nullptr;
  Dims shape = folding.of(x->shape);
  const Attributes::Ints axes = mapped(reduced, [&](std::int64_t axis) { return std::int64_t{folding.axis(axis)}; });
  for (const std::int64_t axis : axes) shape[static_cast<int>(axis)] = 1;
  return edit.like(value, {folded_operand(edit, folding, x)}, shape, {{"axes", axes}, {"keepdims", std::int64_t{1}}});
}

}  // namespace

Value folded_operator(Editor& edit, Value value) {
  const std::vector<Value>& inputs = value->node->inputs;
  const int rank = value->rank();
  const bool has_axis = value->is("Concat") || is_softmax_of_rows(value);
  if (inputs[0]->rank() > kFastRank) {
    if (const std::optional<Box> box = slice_of(value)) return folded_slice(edit, value, *box);
    if (const std::optional<Dims> reduced = reduced_axes(value)) return folded_reduction(edit, value, *reduced);
  }
  constexpr std::size_t kMostOperands = 32;
  if (rank <= kFastRank || (!has_axis && inputs.size() > kMostOperands)) return nullptr;
  const bool is_product = value->is("MatMul") && inputs[0]->rank() >= 2 && inputs[1]->rank() >= 2;
  if (!has_axis && !is_product && !is_elementwise(value) && !is_broadcast(value)) return nullptr;
  Dims roles = has_axis ? alone_at(rank, {axis_of(value, -1)})
                        : broadcast_roles(value, std::span(inputs).first(is_broadcast(value) ? 1 : inputs.size()));
  if (is_product) roles[rank - 1] = roles[rank - 2] = -1;
  const Folding folding(value->shape, roles);
  if (folding.rank() > kFastRank) return nullptr;
  if (is_broadcast(value)) return edit.expand(folded_operand(edit, folding, inputs[0]), folding.of(value->shape));
  const auto fold = [&](Value operand) {
    if (is_product && operand->rank() == 2) return operand;
    return has_axis || is_product ? edit.reshape(edit.current(operand), folding.of(operand->shape))
                                  : folded_operand(edit, folding, operand);
  };
  const NewAttributes axis{{"axis", std::int64_t{folding.axis(has_axis ? axis_of(value, -1) : 0)}}};
  return edit.like(value, mapped(inputs, fold), folding.of(value->shape), has_axis ? axis : NewAttributes{});
}

}  // namespace hexfit::rewrite
