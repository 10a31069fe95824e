// Counts what one task asks of the matrix and vector units.
#include <algorithm>

#include "ir/footprints.h"
#include "ir/ops/catalogue.h"
#include "ir/ops/fused.h"
#include "timing/demand.h"
#include "timing/program_work.h"

namespace hexfit {
namespace {

/// The matrix unit skips input channels in steps of this many.
constexpr std::int64_t kDepthStep = 4;

double padded(std::int64_t count, std::int64_t multiple) { return static_cast<double>(round_up(count, multiple)); }

double padding(std::int64_t count, std::int64_t multiple) {
  return count > 0 ? padded(count, multiple) / static_cast<double>(count) : 1;
}

class TaskCounter {
 public:
  TaskCounter(const Graph& graph, const Tensor& kernel, const Slice& slice, const BlockFormat& block)
      : graph_(graph),
        kernel_(kernel),
        main_(main_operator(*kernel.op)),
        slice_(slice),
        block_(block),
        width_(kernel_width(graph, kernel)),
        block_width_(std::max<std::int64_t>(
            1, block.bytes / (block.channels * block.height * (width_.arithmetic == Arithmetic::kInt8 ? 1 : 2)))) {}

  UnitCounts count() && {
    demand_[Term::kTask] = 1;
    if (kernel_.op->only_moves_data()) return demand_;
    const Work work = kernel_.op->work(slice_);
    demand_[Term::kSerialStep] = static_cast<double>(work.serial_steps);
    // Rows that fit the channels of one block lie side by side in a register, and have no cost of their own.
    if (work.softmax_length > block_.channels) demand_[Term::kSoftmaxRow] = static_cast<double>(work.softmax_rows);
    for (const Product& product : work.products) add_product(product);
    add_vector_work(work, result_padding());
    if (kernel_.op->ends_chain(slice_)) add_program();
    return demand_;
  }

 private:
  /// How many times whole blocks enlarge the result. Tiles are cut between blocks, so this is the same for all of them.
  /// Rows that a tensor does not have at all are skipped.
  [[nodiscard]] double result_padding() const {
    double factor = 1;
    for (int axis = 0; axis < kernel_.layout.block.size(); ++axis) {
      if (kernel_.shape[axis] > 1) factor *= padding(kernel_.shape[axis], kernel_.layout.block[axis]);
    }
    return factor;
  }

  /// The matrix unit works on whole blocks, so 7 x 7 positions cost what 8 x 8 do, and one row what a block does.
  [[nodiscard]] double padded_rows(const Product& product) const {
    const Dims& shape = main_.kind() == kind::kConvTranspose ? main_.input(0) : kernel_.shape;
    const int rank = shape.size();
    const auto rows = static_cast<double>(product.m);
    if (main_.kind() == kind::kConv || main_.kind() == kind::kConvTranspose) {
      if (rank > 3 && shape[rank - 2] > 1 && shape[rank - 1] > 1) {
        return rows * padding(shape[rank - 2], block_.height) * padding(shape[rank - 1], block_width_);
      }
      if (slides_along_a_line(main_)) return rows * static_cast<double>(block_.height);
    }
    return padded(product.m, block_.height * block_width_);
  }

  void add_product(const Product& product) {
    if (product.macs() == 0) return;
    const std::int64_t lanes = block_.channels;
    const double rows = padded_rows(product) * static_cast<double>(product.taps);
    if (is_depthwise(product)) {
      demand_[Term::kDepthwiseMac + width_.arithmetic] += width_.passes * rows * padded(product.batch, lanes);
      return;
    }
    // The narrow groups of a convolution lie side by side in one block of channels.
    const std::int64_t together = product.taps > 1 ? std::clamp<std::int64_t>(lanes / product.n, 1, product.batch) : 1;
    const auto products = static_cast<double>(ceil_div(product.batch, together));
    demand_[Term::kMac + width_.arithmetic] += width_.passes * width_.passes * products * rows *
                                               padded(ceil_div(product.k, product.taps) * together, kDepthStep) *
                                               padded(product.n * together, lanes);
  }

  void add_vector_work(const Work& work, double times) {
    for (int i = 0; i < kVectorClasses; ++i) {
      demand_[Term::kElement + width_.arithmetic + static_cast<VectorClass>(i)] +=
          width_.passes * times * static_cast<double>(work.vector[i]);
    }
  }

  void add_program() {
    ProgramWork program = program_work(graph_, kernel_);
    const double elements = result_padding() * static_cast<double>(slice_.out.elements());
    // An image of a few channels, such as RGB, leaves most lanes of a register idle.
    const Dims& shape = kernel_.shape;
    if (shape.size() >= 4 && std::min(shape[1], shape.back()) <= kFewChannels && shape[2] > kFewChannels &&
        kernel_.layout.flat() && kernel_.is(kind::kElementwise)) {
      program.per_element[VectorClass::kTranscendental] -= program.divisions;
      demand_[Term::kNarrowElement + width_.arithmetic] += elements * static_cast<double>(program.divisions);
    }
    add_vector_work(program.per_element, elements);
  }

  const Graph& graph_;
  const Tensor& kernel_;
  const Operator& main_;
  const Slice& slice_;
  const BlockFormat& block_;
  Width width_;
  std::int64_t block_width_;
  UnitCounts demand_;
};

}  // namespace

UnitCounts task_demand(const Graph& graph, const Tensor& kernel, const Slice& slice, const Target& target) {
  return TaskCounter(graph, kernel, slice, target.chip.block).count();
}

}  // namespace hexfit
