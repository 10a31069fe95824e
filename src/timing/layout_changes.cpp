// Counts the data that kernels move. The NPU keeps an image with its channels innermost, and a matrix as it is written.
// So each tensor has a physical order of axes, and a transpose only renames them. It costs when a reader needs another
// order than the one that its operand has:
//
//     Conv -> Transpose(0,2,3,1) -> MatMul     free: the channels were innermost all along
//     Conv -> MatMul                           a rearrangement, though the file shows no transpose
//     Transpose(0,2,1,3) -> MatMul             a copy of whole rows, as the innermost axis stays
#include <algorithm>
#include <set>
#include <utility>

#include "base/interrupt.h"
#include "base/ranges.h"
#include "ir/footprints.h"
#include "ir/ops/catalogue.h"
#include "ir/ops/fused.h"
#include "timing/demand.h"

namespace hexfit {
namespace {

/// Axes, outermost first.
using AxisOrder = Dims;

AxisOrder with_innermost(int rank, std::int64_t axis) {
  return joined(joined(axis_range(0, static_cast<int>(axis)), axis_range(static_cast<int>(axis) + 1, rank)), {axis});
}

/// Axes of extent 1 may lie anywhere.
AxisOrder long_axes(const Dims& shape, const AxisOrder& order) {
  AxisOrder kept;
  for (const std::int64_t axis : order) {
    if (shape[static_cast<int>(axis)] > 1) kept.push_back(axis);
  }
  return kept;
}

bool works_on_images(const Operator& op) {
  constexpr std::array kKinds{kind::kConv,       kind::kConvTranspose, kind::kPool,         kind::kResize,
                              kind::kGridSample, kind::kRoiPool,       kind::kLocalResponse};
  return contains(kKinds, op.kind()) && op.shape().size() > 2 && op.input(0).size() > 2;
}

bool takes_any_order(const Operator& op) {
  constexpr std::array kKinds{kind::kElementwise, kind::kReduce, kind::kSlice,
                              kind::kConcat,      kind::kPad,    kind::kExpand};
  return contains(kKinds, op.kind());
}

/// How many times larger an axis grows when it is padded to a multiple.
double padding_factor(std::int64_t extent, std::int64_t multiple) {
  return static_cast<double>(round_up(extent, multiple)) / static_cast<double>(std::max<std::int64_t>(extent, 1));
}

class LayoutCounter {
 public:
  LayoutCounter(const Graph& graph, const BlockFormat& block) : graph_(graph), block_(block), counts_(graph.size()) {
    for (const Tensor& tensor : graph.tensors) orders_.push_back(axis_range(0, tensor.shape.size()));
  }

  std::vector<UnitCounts> count() && {
    const std::vector<bool> is_output = output_flags(graph_);
    for (std::size_t i = 0; i < graph_.size(); ++i) {
      throw_if_interrupted();
      const Tensor& tensor = graph_.tensors[i];
      at_ = static_cast<TensorId>(i);
      if (tensor.shape.product() == 0) continue;
      if (tensor.role == Role::kComputed || tensor.role == Role::kView) visit(tensor);
      if (is_output[i]) need_as_written(at_);
      if ((is_output[i] || tensor.role == Role::kInput) && bits(tensor.stored) > 16) {
        counts_[i][Term::kConvertedElement] += elements(at_);
      }
      // A view or an input has no tasks, so its first reader pays.
      for (const TensorId input : tensor.inputs) {
        if (graph_[input].role != Role::kComputed) counts_[i] += std::exchange(counts_[index(input)], {});
      }
    }
    return std::move(counts_);
  }

 private:
  [[nodiscard]] double elements(TensorId id) const { return static_cast<double>(graph_[id].shape.product()); }
  [[nodiscard]] AxisOrder& order(TensorId id) { return orders_[index(id)]; }
  [[nodiscard]] bool is_image(TensorId id) {
    const int rank = graph_[id].shape.size();
    return rank > 2 && order(id) == with_innermost(rank, 1);
  }
  [[nodiscard]] double lane_padding(std::int64_t extent) const { return padding_factor(extent, block_.channels); }

  /// A block spans the two axes outside the innermost as well, so 12 heads there are read as 16.
  [[nodiscard]] double row_padding(const Dims& shape, const AxisOrder& axes) const {
    double factor = 1;
    for (int i = std::max(0, axes.size() - 3); i + 1 < axes.size(); ++i)
      factor *= padding_factor(shape[static_cast<int>(axes[i])], block_.height);
    return factor;
  }

  void charge(TensorId payer, Term term, double count) {
    const Width width = kernel_width(graph_, graph_[payer]);
    counts_[index(payer)][term + width.arithmetic] += count;
  }
  void charge(VectorClass kind, double count) { charge(at_, Term::kElement + kind, count); }

  /// The kernel at hand reads `id` in this order. A copy that is made anyway pays for it, so that a report names it.
  void need(TensorId id, const AxisOrder& wanted) {
    const Tensor& tensor = graph_[id];
    const AxisOrder from = long_axes(tensor.shape, order(id));
    const AxisOrder to = long_axes(tensor.shape, wanted);
    if (tensor.role == Role::kWeight || from == to || !made_.emplace(id, to_ints(to)).second) return;
    const TensorId payer = tensor.role == Role::kComputed && tensor.op->only_moves_data() ? id : at_;
    const std::int64_t before = tensor.shape[static_cast<int>(from.back())];
    const std::int64_t after = tensor.shape[static_cast<int>(to.back())];
    if (from.back() == to.back()) {
      charge(payer, Term::kElement + VectorClass::kRowCopy,
             elements(id) * lane_padding(after) * row_padding(tensor.shape, from));
    } else if (std::min(before, after) <= kFewChannels) {
      charge(payer, Term::kRaggedElement, elements(id));
    } else {
      charge(payer, Term::kElement + VectorClass::kRearrange,
             elements(id) * lane_padding(before) * lane_padding(after));
    }
  }
  void need_as_written(TensorId id) { need(id, axis_range(0, graph_[id].shape.size())); }

  void visit(const Tensor& tensor) {
    const Operator& op = main_operator(*tensor.op);
    const std::span<const TensorId> inputs(tensor.inputs);
    if (const std::optional<SlowForm> form = slow_form(op))
      counts_[index(at_)][Term::kSlowElement + *form] += elements(at_);
    if (op.kind() == kind::kTranspose) {
      const Attributes::Ints perm = op.attributes().ints("perm");
      for (int i = 0; i < std::ssize(perm); ++i)
        order(at_)[i] = std::ranges::find(perm, order(inputs[0])[i]) - perm.begin();
    } else if (op.kind() == kind::kReshape) {
      reshape(inputs[0]);
    } else if (works_on_images(op)) {
      need(inputs[0], with_innermost(op.input(0).size(), 1));
      order(at_) = with_innermost(tensor.shape.size(), 1);
      if (op.kind() == kind::kConv || op.kind() == kind::kConvTranspose) convolve(op);
    } else if (op.kind() == kind::kNormalize) {
      const Attributes::Ints axes = op.attributes().ints("axes");
      const bool turns = axes.size() == 1 && order(inputs[0]).back() != axes[0];
      order(at_) = turns ? with_innermost(tensor.shape.size(), axes[0]) : order(inputs[0]);
      need(inputs[0], order(at_));
    } else if (takes_any_order(op)) {
      follow_largest(inputs.first(op.input_count()));
      if (tensor.role == Role::kComputed && op.kind() != kind::kElementwise && op.kind() != kind::kReduce) copy(op);
    } else {
      for (int i = 0; i < op.input_count(); ++i) {
        // The first product of an attention takes the keys as its columns.
        need(inputs[i],
             op.kind() == kind::kAttention && i == 1 ? AxisOrder{0, 1, 3, 2} : axis_range(0, op.input(i).size()));
      }
      if (op.kind() == kind::kMatMul || op.kind() == kind::kAttention) pack_operands(op, inputs);
    }
    for (const TensorId extra : inputs.subspan(op.input_count())) need_like_result(extra);
  }

  void need_like_result(TensorId id) {
    if (graph_[id].shape.size() == graph_[at_].shape.size()) need(id, order(at_));
  }

  void follow_largest(std::span<const TensorId> inputs) {
    std::pair<double, bool> largest{0, false};
    for (const TensorId input : inputs) {
      if (graph_[input].role == Role::kWeight || graph_[input].shape.size() != graph_[at_].shape.size()) continue;
      if (const std::pair size{elements(input), is_image(input)}; size > largest) {
        largest = size;
        order(at_) = order(input);
      }
    }
    for (const TensorId input : inputs) need_like_result(input);
  }

  void convolve(const Operator& op) {
    // A block has no axis for time, so each tap along it copies the frames.
    if (op.shape().size() == 5) charge(VectorClass::kRowCopy, elements(at_) * static_cast<double>(op.input(1)[2]));
    if (!slides_along_a_line(op)) return;
    const auto line = static_cast<double>(op.input(0).product() + op.shape().product());
    charge(VectorClass::kRearrange, line * static_cast<double>(block_.height - 1));
  }

  /// Weights lie ready for the matrix unit. A computed operand in their place is packed as it arrives.
  void pack_operands(const Operator& op, std::span<const TensorId> inputs) {
    const bool turned = op.attributes().integer("transpose_b", 0) != 0;
    const Work work = op.work(op.whole());
    for (int i = 0; i < 2; ++i) {
      const Product& product = work.products[i];
      if (product.macs() == 0 || graph_[inputs[i + 1]].role == Role::kWeight) continue;
      const double packed = static_cast<double>(product.batch * product.k * product.n) * lane_padding(product.k) *
                            lane_padding(product.n);
      charge(VectorClass::kRearrange, i == 0 && turned ? 2 * packed : packed);
      // A lone product's start is that of its kernel, which is counted already.
      if (product.batch > 1) counts_[index(at_)][Term::kLiveProduct] += static_cast<double>(product.batch);
    }
  }

  /// A slice, join, pad or expansion that is made.
  void copy(const Operator& op) {
    const Tensor& result = graph_[at_];
    const AxisOrder axes = long_axes(result.shape, order(at_));
    if (axes.empty()) return;
    const auto inner = static_cast<int>(axes.back());
    bool cuts_channels = false;
    bool aligned = true;
    if (op.kind() == kind::kConcat) {
      cuts_channels = op.attributes().integer("axis", 0) == inner;
      for (int i = 0; i + 1 < op.input_count(); ++i) aligned &= op.input(i)[inner] % block_.channels == 0;
    } else if (op.kind() == kind::kSlice) {
      const Box read = op.footprint(0, op.whole());
      cuts_channels = op.input(0)[inner] != result.shape[inner];
      aligned = read.lo[inner] % block_.channels == 0 && read.extent(inner) == result.shape[inner];
    }
    const double count = elements(at_) * (result.shape[inner] > kFewChannels ? lane_padding(result.shape[inner]) : 1);
    const bool from_port = op.kind() == kind::kSlice && graph_[result.inputs[0]].role == Role::kInput;
    if (cuts_channels && !aligned) {
      charge(VectorClass::kRearrange, count);
    } else if (cuts_channels || from_port) {
      counts_[index(at_)][Term::kCopiedByte] += count * bits(result.stored) / 8;
    } else {
      charge(VectorClass::kRowCopy, count);
    }
  }

  /// Whether `id` is an image whose axes were split and then transposed, as in a pixel or channel shuffle.
  [[nodiscard]] bool is_shuffled_image(TensorId id) {
    if (!graph_[id].is(kind::kTranspose) || graph_[id].shape.size() <= 4) return false;
    const Tensor& split = graph_[graph_[id].inputs[0]];
    return split.is(kind::kReshape) && graph_[split.inputs[0]].shape.size() == 4 && is_image(split.inputs[0]);
  }

  /// Whether `id` is the first step of a space to depth on an image of a few channels. The NPU turns such an image as
  /// it would for a convolution, and that turn pairs the pixels too.
  [[nodiscard]] bool pairs_thin_pixels(TensorId id) const {
    const Tensor& split = graph_[id];
    if (!split.is(kind::kReshape) || split.shape.size() != 6 || split.op->input(0).size() != 4) return false;
    const Dims& image = split.op->input(0);
    const std::int64_t block = split.shape[3];
    return image[1] <= kFewChannels &&
           split.shape == Dims{image[0], image[1], image[2] / block, block, image[3] / block, block};
  }

  void reshape(TensorId source) {
    const Dims& from = graph_[source].shape;
    const Dims& to = graph_[at_].shape;
    const AxisOrder old_axes = long_axes(from, axis_range(0, from.size()));
    const AxisOrder new_axes = long_axes(to, order(at_));
    const AxisOrder as_image = to.size() > 2 ? with_innermost(to.size(), 1) : order(at_);
    if (pairs_thin_pixels(at_)) {
      need(source, with_innermost(from.size(), 1));
      return;
    }
    if (to.size() == 4 && graph_[source].is(kind::kTranspose) && pairs_thin_pixels(graph_[source].inputs[0])) {
      order(at_) = as_image;
      return;
    }
    if (permuted(from, old_axes) == permuted(to, new_axes)) {
      // Only axes of extent 1 come or go, so the others keep their order.
      const AxisOrder physical = long_axes(from, order(source));
      for (int i = 0; i < physical.size(); ++i) {
        order(at_)[static_cast<int>(new_axes[i])] =
            new_axes[static_cast<int>(std::ranges::find(old_axes, physical[i]) - old_axes.begin())];
      }
      if (physical != old_axes && long_axes(to, order(at_)) == long_axes(to, as_image)) order(at_) = as_image;
    } else if (is_image(source) && to.size() > 2 && from.sub(0, 2) == to.sub(0, 2)) {
      order(at_) = as_image;
    } else if (to.size() == 4 && is_shuffled_image(source)) {
      order(at_) = as_image;
      charge(VectorClass::kRearrange, elements(at_));
    } else if (to.size() <= 4 || from.size() != 4 || !is_image(source)) {
      need_as_written(source);
      if (from.back() == to.back()) return;
      const bool aligned = from.back() % block_.channels == 0 && to.back() % block_.channels == 0;
      charge(aligned ? VectorClass::kRowCopy : VectorClass::kRearrange, elements(at_));
    }
  }

  const Graph& graph_;
  const BlockFormat& block_;
  std::vector<UnitCounts> counts_;
  std::vector<AxisOrder> orders_;
  std::set<std::pair<TensorId, Attributes::Ints>> made_;  ///< Copies in another order, which later readers share.
  TensorId at_{};
};

}  // namespace

std::vector<UnitCounts> layout_changes(const Graph& graph, const BlockFormat& block) {
  return LayoutCounter(graph, block).count();
}

}  // namespace hexfit
