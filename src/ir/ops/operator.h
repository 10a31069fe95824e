// What every stage may ask of an operator. ir/ops/catalogue.h lists the kinds, and says how to add one.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/dims.h"
#include "base/patch.h"
#include "ir/ops/attributes.h"

namespace hexfit {

/// One task's share of an operator: a box of the output and a box of the reduction.
struct Slice {
  Box out;
  Box reduce;
};

/// Vector work by what it costs.
enum class VectorClass : std::uint8_t {
  kSimple,          ///< Add, multiply, compare, select, convert; a term of a plain sum.
  kTranscendental,  ///< Exp, erf, tanh, divide, root.
  kReduction,       ///< One element folded into a maximum, a vector norm or a running sum.
  kWindow,          ///< One tap of a pooling window.
  kSoftmax,         ///< One element of a softmax.
  kNorm,            ///< One element of a layer or RMS norm.
  kAffine,          ///< A scale and shift by weights that no product absorbs, such as a lone batch norm.
  kResample,        ///< One tap of an interpolation.
  kRowCopy,         ///< One element moved together with its neighbours in the channels.
  kRearrange,       ///< One element moved apart from them.
};
inline constexpr int kVectorClasses = static_cast<int>(VectorClass::kRearrange) + 1;

/// `batch` products of `m x k` by `k x n`. A convolution is its im2col product, with one batch for each group
/// (so a depthwise one has `n == 1`), and `taps` of its `k` come from the window.
struct Product {
  std::int64_t batch = 0;
  std::int64_t m = 0;
  std::int64_t k = 0;
  std::int64_t n = 0;
  std::int64_t taps = 1;
  [[nodiscard]] std::int64_t macs() const { return batch * m * k * n; }
};

struct Work {
  std::array<Product, 2> products{};  ///< Attention has two; unused ones are zero.
  std::array<std::int64_t, kVectorClasses> vector{};
  std::int64_t softmax_rows = 0;
  std::int64_t softmax_length = 0;  ///< Of a whole row.
  std::int64_t serial_steps = 0;    ///< Steps of a recurrence, each of which waits for the last.

  std::int64_t& operator[](VectorClass kind) { return vector[static_cast<int>(kind)]; }
  [[nodiscard]] std::int64_t macs() const { return products[0].macs() + products[1].macs(); }
};

/// Which axes of a tensor are a block's channels, height and width; -1 where none is. A lone token or audio axis is
/// both height and width.
struct AxisRoles {
  int channel = -1;
  int height = -1;
  int width = -1;
  friend bool operator==(const AxisRoles&, const AxisRoles&) = default;
};

/// An operand of which a task reads only the rows that another operand chooses at run time.
struct IndexedOperand {
  int input = 0;
  int axis = 0;
};

/// Immutable, with one output, and bound to the shapes of its inputs. Made by `make_operator`.
class Operator {
 public:
  struct Definition {
    std::string kind;
    Attributes attributes;
    std::vector<Dims> inputs;
    friend bool operator==(const Definition&, const Definition&) = default;
  };

  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;
  virtual ~Operator() = default;

  [[nodiscard]] const Definition& definition() const { return definition_; }
  [[nodiscard]] const std::string& kind() const { return definition_.kind; }
  [[nodiscard]] const Attributes& attributes() const { return definition_.attributes; }
  [[nodiscard]] const Dims& input(int index) const { return definition_.inputs[index]; }
  [[nodiscard]] int input_count() const { return static_cast<int>(definition_.inputs.size()); }
  [[nodiscard]] const Dims& shape() const { return shape_; }

  /// The axes that are summed away and may be split into a chain of tasks; rank 0 if there are none.
  [[nodiscard]] const Dims& reduction() const { return reduction_; }
  [[nodiscard]] Slice whole() const { return {Box::whole(shape_), Box::whole(reduction_)}; }
  [[nodiscard]] bool ends_chain(const Slice& slice) const { return slice.reduce.hi == reduction_; }

  /// The box of an input that a slice reads; it may be empty. A larger slice never has a smaller footprint.
  /// The search calls this millions of times: it must not allocate.
  [[nodiscard]] virtual Box footprint(int input, const Slice& slice) const = 0;
  /// A run of inputs outside which every footprint of the slice is empty. A join of thousands names only a few.
  [[nodiscard]] virtual std::ranges::iota_view<int, int> inputs_read(const Slice& /*slice*/) const {
    return std::views::iota(0, input_count());
  }
  /// True for a bias or an epilogue's operand, which only the last task of a chain reads.
  [[nodiscard]] virtual bool read_at_end(int /*input*/) const { return false; }
  /// False for an output axis that a task must cover whole, such as the axis of a softmax.
  [[nodiscard]] virtual bool splittable(int /*axis*/) const { return true; }
  /// The elements that a chain carries from task to task for this box of the output.
  [[nodiscard]] virtual std::int64_t state_elements(const Box& out) const { return out.elements(); }
  /// Working space that a task needs beside its operands: a panel of im2col rows, a block of scores.
  [[nodiscard]] virtual std::int64_t scratch_elements(const Slice& /*slice*/) const { return 0; }
  /// Without that of a program, whose cost depends on which operands are weights: timing/program_work.h counts it.
  [[nodiscard]] virtual Work work(const Slice& slice) const = 0;

  /// The reference kernel. Each input covers at least its footprint (`read_at_end` ones only when the chain ends).
  /// With a reduction, `state` has `state_elements(slice.out)` values, all zero for the chain's first task, and is
  /// kept from task to task in at least float32; the chain visits its boxes in row-major order. `out`, which covers
  /// exactly `slice.out`, is filled when the chain ends. Throws BadInput for an index out of range.
  virtual void compute(std::span<const Patch> inputs, const Slice& slice, std::span<double> state,
                       Patch& out) const = 0;

  /// The roles of the output's axes, given the inputs' (all -1 for a weight, and for any input without roles).
  /// By default they follow the first input of the same rank that has a channel axis.
  [[nodiscard]] virtual AxisRoles roles(std::span<const AxisRoles> inputs) const;

  /// True if every output element is a copy of an input element, at a place known before the run.
  [[nodiscard]] virtual bool only_moves_data() const { return false; }
  /// For those: whether the input can be read in place as (part of) the output, because every block stays whole. On
  /// each axis the input's blocks end at the multiples of `block`; the result says the same of the output. A rank 0
  /// `block` means flat: its innermost runs must stay runs, and the result has rank 0 too.
  [[nodiscard]] virtual std::optional<Dims> moved_blocks(int /*input*/, const Dims& /*block*/) const {
    return std::nullopt;
  }

  [[nodiscard]] virtual std::optional<IndexedOperand> indexed() const { return std::nullopt; }
  /// How many rows of the indexed operand a slice fetches, when that operand lies in DDR.
  [[nodiscard]] virtual std::int64_t row_count(const Slice& /*slice*/) const { return 0; }
  /// Exactly `row_count(slice)` rows, chosen from the other inputs. Throws BadInput for an index out of range.
  [[nodiscard]] virtual std::vector<std::int64_t> rows(std::span<const Patch> /*inputs*/,
                                                       const Slice& /*slice*/) const {
    return {};
  }

 protected:
  explicit Operator(Definition definition) : definition_(std::move(definition)) {}
  /// Each constructor validates its definition, throwing BadInput, and then calls this.
  void set_domain(const Dims& shape, const Dims& reduction = {});

 private:
  Definition definition_;
  Dims shape_;
  Dims reduction_;
};

using OperatorPtr = std::shared_ptr<const Operator>;

/// Throws BadInput for an unknown kind, or for attributes and shapes that make no sense.
[[nodiscard]] OperatorPtr make_operator(std::string_view kind, Attributes attributes, std::vector<Dims> inputs);

[[nodiscard]] std::uint64_t hash_of(const Operator::Definition& definition);

/// The whole output from whole inputs.
[[nodiscard]] Patch evaluate(const Operator& op, std::span<const Patch> inputs);

}  // namespace hexfit
