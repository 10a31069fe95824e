// Gives each computed tensor a layout, and turns data movement that keeps blocks whole into views.
#include <algorithm>
#include <numeric>

#include "ir/constants.h"
#include "ir/ops/catalogue.h"
#include "ir/ops/fused.h"
#include "planner/lower/lower.h"

namespace hexfit {
namespace {

// Bounds on what resolving a view may cost, whatever the model.
constexpr int kMostViewSources = 256;
constexpr int kDeepestView = 64;

struct Facts {
  AxisRoles roles;
  // What lies under it in VTCM. A view may have parts of both kinds.
  Dims block;  ///< Its blocks end at the multiples of this; rank 0 if it has none.
  bool flat = true;
  bool broken = false;  ///< A view that breaks blocks: its readers copy.
  int sources = 1;
  int depth = 0;
};

Dims block_of(const Tensor& tensor, const AxisRoles& roles, const Target& target) {
  if (!target.chip.block.blocked || roles.channel < 0 || roles.height < 0 || roles.width < 0) return {};
  const std::int64_t elements = target.chip.block.bytes * 8 / std::max(8, bits(tensor.stored));
  Dims block = Dims::filled(tensor.shape.size(), 1);
  block[roles.channel] *= target.chip.block.channels;
  block[roles.height] *= target.chip.block.height;
  block[roles.width] *= std::max<std::int64_t>(1, elements / (target.chip.block.channels * target.chip.block.height));
  return block;
}

double padding_factor(const Dims& shape, const Dims& block) {
  double factor = 1;
  for (int axis = 0; axis < block.size(); ++axis) {
    factor *= static_cast<double>(round_up(shape[axis], block[axis])) / static_cast<double>(shape[axis]);
  }
  return factor;
}

/// If a token axis can fold over height and width only into two whole factors, one of prime length cannot fold at
/// all. It is then the width alone, and another axis is padded to a block's height.
Dims with_exact_fold(const Dims& shape, Dims block, const AxisRoles& roles, const Target& target) {
  if (block.empty() || roles.height != roles.width) return block;
  const std::int64_t tokens = shape[roles.width];
  const std::int64_t height = target.chip.block.height;
  const std::int64_t width = block[roles.width] / height;
  const auto pads_little = [&](std::int64_t rows) {
    return tokens % rows == 0 &&
           round_up(rows, height) * round_up(tokens / rows, width) <= 2 * round_up(tokens, height * width);
  };
  for (std::int64_t rows = 1; rows * rows <= tokens; ++rows) {
    if (pads_little(rows) || (tokens % rows == 0 && pads_little(tokens / rows))) return block;
  }
  int other = -1;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (block[axis] == 1 && (other < 0 || shape[axis] > shape[other])) other = axis;
  }
  if (other < 0) return block;
  block[other] = height;
  block[roles.width] = width;
  return block;
}

/// A view stores nothing, so it cannot round its elements to other codes.
bool keeps_values(const Tensor& view, const Tensor& source) {
  if (!view.quantization) return true;
  if (!view.quantization->scale) return bits(view.stored) <= bits(source.stored) || !source.quantization;
  return source.quantization && source.stored == view.stored &&
         same_values(view.quantization->scale, source.quantization->scale) &&
         same_values(view.quantization->zero, source.quantization->zero);
}

/// Where the blocks of two parts both end.
Dims common_block(Dims a, const Dims& b) {
  if (a.empty()) return b;
  for (int axis = 0; axis < b.size(); ++axis) {
    const std::int64_t factor = b[axis] / std::gcd(a[axis], b[axis]);
    a[axis] = factor > kMaxElements / a[axis] ? kMaxElements : a[axis] * factor;
  }
  return a;
}

Dims without_unit_axes(const Dims& shape) {
  Dims kept;
  for (const std::int64_t extent : shape) {
    if (extent != 1) kept.push_back(extent);
  }
  return kept;
}

/// A transpose between channels first and channels last, which cancels against those that a runtime puts in.
bool moves_only_channels(const Operator& op) {
  const int rank = op.shape().size();
  if (op.kind() != kind::kTranspose || rank < 3) return false;
  const Dims perm(op.attributes().ints("perm"));
  return perm == joined(joined({0}, axis_range(2, rank)), {1}) ||
         perm == joined({0, rank - 1}, axis_range(1, rank - 1));
}

/// Nothing is folded. A line is the width of its blocks, and an axis of extent 1 their height. Above rank 4, the last
/// three axes are the height, the width and the channels.
Dims plain_block(const Tensor& tensor, const AxisRoles& roles, const Target& target) {
  const int rank = tensor.shape.size();
  if (rank > 4 && tensor.op->only_moves_data()) return block_of(tensor, {rank - 1, rank - 3, rank - 2}, target);
  Dims block = block_of(tensor, roles, target);
  if (block.empty() || roles.height != roles.width || tensor.shape[0] > 1) return block;
  block[0] = target.chip.block.height;
  block[roles.width] /= target.chip.block.height;
  return block;
}

class LayoutChooser {
 public:
  LayoutChooser(Graph& graph, const Target& target, const Policy& policy)
      : graph_(graph),
        target_(target),
        policy_(policy),
        readers_(readers(graph)),
        is_output_(output_flags(graph)),
        facts_(graph.size()) {}

  void choose(std::size_t i) {
    Tensor& tensor = graph_.tensors[i];
    if (tensor.role != Role::kComputed || tensor.shape.product() == 0) return;
    std::vector<AxisRoles> roles;
    Facts as_view{.flat = false, .sources = 0};
    bool any_blocked = false;
    for (const TensorId input : tensor.inputs) {
      const Facts& facts = facts_[index(input)];
      roles.push_back(facts.roles);
      as_view.sources += facts.sources;
      as_view.depth = std::max(as_view.depth, facts.depth + 1);
      any_blocked |= !graph_[input].layout.flat();
    }
    facts_[i].roles = as_view.roles = tensor.op->roles(roles);
    const Dims block = block_of(tensor, as_view.roles, target_);

    const bool plain = main_operator(*tensor.op).attributes().integer(kPlainBlocksAttribute, 0) != 0;
    if (!is_output_[i] && !plain && may_be_view(tensor, as_view)) {
      as_view = with_blocks_moved(tensor, as_view);
      if (!as_view.broken || only_moved_again(i)) {
        tensor.role = Role::kView;
        if (any_blocked) tensor.layout.block = block;
        facts_[i] = as_view;
        return;
      }
    }
    if (is_output_[i]) return;
    if (plain) {
      tensor.layout.block = plain_block(tensor, as_view.roles, target_);
    } else if (padding_factor(tensor.shape, block) <= policy_.most_padding) {
      tensor.layout.block = policy_.exact_folds ? with_exact_fold(tensor.shape, block, as_view.roles, target_) : block;
    }
    facts_[i].block = tensor.layout.block;
    facts_[i].flat = tensor.layout.flat();
  }

 private:
  [[nodiscard]] bool may_be_view(const Tensor& tensor, const Facts& facts) const {
    return tensor.op->only_moves_data() && facts.sources <= kMostViewSources && facts.depth <= kDeepestView &&
           std::ranges::all_of(tensor.inputs, [&](TensorId input) { return keeps_values(tensor, graph_[input]); });
  }

  [[nodiscard]] Facts with_blocks_moved(const Tensor& tensor, Facts view) const {
    const Operator& op = *tensor.op;
    const bool joins = op.input_count() > 1;
    const bool renames = !joins && without_unit_axes(op.input(0)) == without_unit_axes(op.shape());
    view.broken = joins ? !policy_.free_concat : !policy_.free_views && !renames && !moves_only_channels(op);
    for (int input = 0; input < op.input_count() && !view.broken; ++input) {
      const Facts& source = facts_[index(tensor.inputs[input])];
      const std::optional<Dims> moved = source.block.empty() ? Dims{} : op.moved_blocks(input, source.block);
      view.broken = source.broken || !moved || (source.flat && !op.moved_blocks(input, {}));
      view.flat |= source.flat && op.input(input).product() > 0;
      if (moved) view.block = common_block(view.block, *moved);
    }
    return view;
  }

  [[nodiscard]] bool only_moved_again(std::size_t i) const {
    return std::ranges::all_of(readers_[i], [&](TensorId reader) { return graph_[reader].op->only_moves_data(); });
  }

  Graph& graph_;
  const Target& target_;
  const Policy& policy_;
  std::vector<std::vector<TensorId>> readers_;
  std::vector<bool> is_output_;
  std::vector<Facts> facts_;
};

}  // namespace

Graph choose_layouts(Graph graph, const Target& target, const Policy& policy) {
  LayoutChooser chooser(graph, target, policy);
  for (std::size_t i = 0; i < graph.size(); ++i) chooser.choose(i);
  return graph;
}

}  // namespace hexfit
