// Counts what one task asks of the matrix and vector units.
#include <algorithm>

#include "ir/ops/fused.h"
#include "plan/sizes.h"
#include "timing/demand.h"

namespace hexfit {
namespace {

/// An arithmetic, and how many of its operations make one on the stored type.
struct Width {
  Arithmetic arithmetic = Arithmetic::kHalf;
  double passes = 1;
};

Width width_of(DType type) {
  if (is_float(type)) return {Arithmetic::kHalf, std::max(1.0, bits(type) / 16.0)};
  if (bits(type) <= 8) return {Arithmetic::kInt8, 1};
  return {Arithmetic::kInt16, bits(type) / 16.0};
}

/// The narrower of what a kernel reads first and what it writes: it converts once, and computes narrow.
Width kernel_width(const Graph& graph, const Tensor& kernel) {
  const DType read = kernel.inputs.empty() ? kernel.stored : graph[kernel.inputs[0]].stored;
  const bool written_is_narrower = is_float(kernel.type) && bits(kernel.stored) < bits(read);
  return width_of(written_is_narrower ? kernel.stored : read);
}

double padded(std::int64_t count, std::int64_t multiple) { return static_cast<double>(round_up(count, multiple)); }

/// Whether a block spans a height, a width and channels on three axes, as an image's does.
bool is_image_block(const Dims& block) {
  return std::count_if(block.begin(), block.end(), [](std::int64_t extent) { return extent > 1; }) == 3;
}

/// How many times whole blocks enlarge a box along one axis. Rows that a tensor does not have at all are skipped.
double axis_padding(const Tensor& tensor, const Box& box, int axis) {
  const std::int64_t extent = box.extent(axis);
  return tensor.shape[axis] > 1 && extent > 0 ? padded(extent, tensor.layout.block[axis]) / static_cast<double>(extent)
                                              : 1;
}

double padding_of(const Tensor& tensor, const Box& box) {
  double factor = 1;
  for (int axis = 0; axis < tensor.layout.block.size(); ++axis) factor *= axis_padding(tensor, box, axis);
  return factor;
}

class TaskCounter {
 public:
  TaskCounter(const Graph& graph, const Tensor& kernel, const Slice& slice, const Target& target)
      : graph_(graph),
        kernel_(kernel),
        slice_(slice),
        target_(target),
        width_(kernel_width(graph, kernel)),
        elements_(static_cast<double>(slice.out.elements())),
        padding_(padding_of(kernel, slice.out)) {}

  UnitCounts count() && {
    Work work = kernel_.op->work(slice_);
    demand_[Term::kTask] = 1;
    demand_[Term::kSerialStep] = static_cast<double>(work.serial_steps);
    for (const Product& product : work.products) add_product(product);
    if (work.macs() > 0) work[VectorClass::kSimple] = simple_work_beside_products();
    keep_wide_between_reductions(work);
    if (kernel_.op->only_moves_data()) {
      add_movement();
    } else {
      add_vector_work(work);
    }
    return demand_;
  }

 private:
  /// The matrix unit works on whole blocks, so 7 x 7 positions cost what 8 x 8 do, and one row what a block does.
  [[nodiscard]] double padded_rows(const Product& product) const {
    const Dims& block = kernel_.layout.block;
    if (!is_image_block(block)) {
      const std::int64_t bytes = width_.arithmetic == Arithmetic::kInt8 ? 1 : 2;
      return padded(product.m, ceil_div(target_.chip.block.bytes, target_.chip.block.channels * bytes));
    }
    auto rows = static_cast<double>(product.m);
    for (int axis = 0; axis < block.size(); ++axis) {
      if (block[axis] != target_.chip.block.channels) rows *= axis_padding(kernel_, slice_.out, axis);
    }
    return rows;
  }

  void add_product(const Product& product) {
    if (product.macs() == 0) return;
    const std::int64_t lanes = target_.chip.block.channels;
    const double rows = padded_rows(product) * static_cast<double>(product.taps);
    if (is_depthwise(product)) {
      demand_[Term::kDepthwiseMac + width_.arithmetic] += width_.passes * rows * padded(product.batch, lanes);
      return;
    }
    // The narrow groups of a convolution lie side by side in one block of channels.
    const std::int64_t together = product.taps > 1 ? std::clamp<std::int64_t>(lanes / product.n, 1, product.batch) : 1;
    const auto products = static_cast<double>(ceil_div(product.batch, together));
    demand_[Term::kMac + width_.arithmetic] += width_.passes * width_.passes * products * rows *
                                               padded(ceil_div(product.k, product.taps) * together, lanes) *
                                               padded(product.n * together, lanes);
    if (packs_live_operand()) demand_[Term::kLiveProduct] += products;
  }

  /// A computed second operand is packed once, by the task that starts its product.
  [[nodiscard]] bool packs_live_operand() const {
    const int rank = slice_.out.rank();
    return kernel_.inputs.size() > 1 && graph_[kernel_.inputs[1]].role != Role::kWeight && rank >= 2 &&
           slice_.out.lo[rank - 2] == 0 && slice_.out.lo[rank - 1] == 0 && kernel_.op->ends_chain(slice_);
  }

  /// Bias, scale and clipping happen as results leave the matrix unit. Each further computed operand takes a pass.
  [[nodiscard]] std::int64_t simple_work_beside_products() const {
    const Operator& main = main_operator(*kernel_.op);
    std::int64_t work = main.work(slice_)[VectorClass::kSimple];
    if (!kernel_.op->ends_chain(slice_)) return work;
    for (std::size_t input = main.input_count(); input < kernel_.inputs.size(); ++input) {
      if (graph_[kernel_.inputs[input]].role != Role::kWeight) work += slice_.out.elements();
    }
    return work;
  }

  /// A softmax or a norm holds its values wide from start to end, so only its last step rescales them.
  void keep_wide_between_reductions(Work& work) const {
    if (work[VectorClass::kReduction] == 0) return;
    const std::int64_t inner = std::max<std::int64_t>(0, work[VectorClass::kSimple] - slice_.out.elements());
    work[VectorClass::kSimple] -= inner;
    work[VectorClass::kReduction] += inner;
  }

  void add(VectorClass kind, double elements) {
    demand_[Term::kElement + width_.arithmetic + kind] += width_.passes * elements;
  }

  void add_vector_work(const Work& work) {
    // An image of a few channels, such as RGB, leaves most lanes of a register idle.
    const Dims& shape = kernel_.shape;
    const bool narrow =
        shape.size() >= 4 && std::min(shape[1], shape.back()) <= 4 && shape[2] > 4 && kernel_.layout.flat();
    for (int i = 0; i < kVectorClasses; ++i) {
      const auto kind = static_cast<VectorClass>(i);
      const double elements = padding_ * static_cast<double>(work.vector[i]);
      if (narrow && kind == VectorClass::kTranscendental && work.macs() == 0 &&
          work.vector[static_cast<int>(VectorClass::kReduction)] == 0) {
        demand_[Term::kNarrowElement + width_.arithmetic] += width_.passes * elements;
      } else {
        add(kind, elements);
      }
    }
  }

  /// Whether the result is its operands' blocks in another order: a join of them, or an image under other axes.
  [[nodiscard]] bool copies_whole_blocks() const {
    const bool joins = kernel_.inputs.size() > 1;
    for (int input = 0; input < kernel_.op->input_count(); ++input) {
      const Tensor& source = graph_[kernel_.inputs[input]];
      const bool same_image = is_image_block(source.layout.block) && is_image_block(kernel_.layout.block) &&
                              source.shape.product() == kernel_.shape.product() &&
                              kernel_.op->moved_blocks(input, source.layout.block);
      const bool both_flat = source.layout.flat() && kernel_.layout.flat() && kernel_.op->moved_blocks(input, {});
      if (!joins && !same_image && !both_flat) return false;
    }
    return true;
  }

  void add_movement() {
    if (!copies_whole_blocks()) {
      add(VectorClass::kRearrange, padding_ * elements_);
      if (padding_ > 1) demand_[Term::kRaggedElement + width_.arithmetic] += width_.passes * padding_ * elements_;
      return;
    }
    demand_[Term::kCopiedByte] = static_cast<double>(padded_size(kernel_, slice_.out));
    // Quantised parts each have their own scale.
    if (kernel_.inputs.size() > 1 && kernel_.quantization) add(VectorClass::kSimple, padding_ * elements_);
  }

  const Graph& graph_;
  const Tensor& kernel_;
  const Slice& slice_;
  const Target& target_;
  Width width_;
  double elements_;
  double padding_;  ///< The size of the result in whole blocks, over its size.
  UnitCounts demand_;
};

}  // namespace

UnitCounts task_demand(const Graph& graph, const Tensor& kernel, const Slice& slice, const Target& target) {
  return TaskCounter(graph, kernel, slice, target).count();
}

}  // namespace hexfit
