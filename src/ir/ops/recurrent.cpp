// Recurrences. A task runs every step for its rows of the batch, since each step waits for the last.
#include <algorithm>
#include <cmath>

#include "ir/ops/catalogue.h"
#include "ir/ops/primitive.h"
#include "ir/ops/registry.h"
#include "ir/ops/values.h"

namespace hexfit::ops {
namespace {

using Vector = std::vector<double>;

class Recurrent final : public Primitive {
 public:
  explicit Recurrent(Definition definition)
      : Primitive(std::move(definition), 5, 6),
        cell_(static_cast<Cell>(choice("cell", {"rnn", "gru", "lstm"}))),
        reverse_(flag("reverse")),
        linear_before_reset_(flag("linear_before_reset")),
        input_forget_(flag("input_forget")) {
    require(input(kGates).size() == 3 && input(kWeights).size() == 2, "its gates and weights need ranks 3 and 2");
    const std::int64_t batch = input(kGates)[0];
    const std::int64_t states = cell_ == Cell::kLstm ? 2 : 1;
    hidden_ = input(kWeights)[1];
    width_ = hidden_ * (cell_ == Cell::kLstm ? 4 : cell_ == Cell::kGru ? 3 : 1);
    require(hidden_ > 0 && input(kGates)[2] == width_ && input(kWeights)[0] == width_ && input(kBias) == Dims{width_},
            "its gates, weights and bias do not match");
    require(input(kInitial) == Dims{batch, states, hidden_} && input(kLengths) == Dims{batch},
            "its initial state or lengths do not match its batch");
    require(input_count() == kPeepholes || input(kPeepholes) == Dims{3 * hidden_}, "its peepholes do not match");
    set_domain({batch, steps() + states, hidden_});
    require_countable(input(kGates).product(), hidden_);
    f_ = activation("f");
    if (cell_ != Cell::kRnn) g_ = activation("g");
    if (cell_ == Cell::kLstm) h_ = activation("h");
  }

  Box footprint(int index, const Slice& slice) const override {
    const Box all = Box::whole(input(index));
    const bool batched = index == kGates || index == kInitial || index == kLengths;
    return batched ? with_range(all, 0, slice.out.lo[0], slice.out.hi[0]) : all;
  }
  bool splittable(int axis) const override { return axis == 0; }
  std::int64_t scratch_elements(const Slice& slice) const override { return slice.out.extent(0) * width_; }

  Work work(const Slice& slice) const override {
    const std::int64_t rows = slice.out.extent(0);
    Work work{.products = {Product{steps(), rows, hidden_, width_}}, .serial_steps = steps()};
    work[VectorClass::kSimple] = 2 * rows * steps() * width_;
    work[VectorClass::kTranscendental] = rows * steps() * (width_ + (cell_ == Cell::kLstm ? hidden_ : 0));
    return work;
  }

  void compute(std::span<const Patch> inputs, const Slice& slice, std::span<double>, Patch& out) const override {
    std::ranges::fill(out.values, 0);
    for (std::int64_t row = slice.out.lo[0]; row < slice.out.hi[0]; ++row) {
      double* state = &out.at({row, steps(), 0});
      std::copy_n(at(inputs[kInitial], {row, 0, 0}), input(kInitial)[1] * hidden_, state);
      for (std::int64_t i = 0; i < steps(); ++i) {
        const std::int64_t step = reverse_ ? steps() - 1 - i : i;
        if (static_cast<double>(step) >= inputs[kLengths].at({row})) continue;
        advance(inputs, at(inputs[kGates], {row, step, 0}), state);
        std::copy_n(state, hidden_, &out.at({row, step, 0}));
      }
    }
  }

  AxisRoles roles(std::span<const AxisRoles>) const override { return token_roles(shape(), 2); }

 private:
  enum class Cell : std::uint8_t { kRnn, kGru, kLstm };
  enum Input : std::uint8_t { kGates, kWeights, kInitial, kBias, kLengths, kPeepholes };

  [[nodiscard]] std::int64_t steps() const { return input(kGates)[1]; }
  [[nodiscard]] static const double* at(const Patch& patch, const Dims& point) {
    return patch.values.data() + patch.offset(point);
  }

  [[nodiscard]] OperatorPtr activation(std::string_view name) const {
    return make_operator(kind::kElementwise, Attributes().set("program", attributes().text(name)), {{hidden_}});
  }
  [[nodiscard]] Vector activated(const OperatorPtr& function, Vector values) const {
    const Patch operand{Box::whole({hidden_}), std::move(values), {}};
    return evaluate(*function, {&operand, 1}).values;
  }

  /// One gate's bias, plus the product of its weights and `hidden`.
  [[nodiscard]] Vector feedback(std::span<const Patch> inputs, int gate, const double* hidden) const {
    const double* bias = at(inputs[kBias], {gate * hidden_});
    Vector sums(bias, bias + hidden_);
    multiply_add(1, hidden_, hidden_, {hidden, hidden_}, {at(inputs[kWeights], {gate * hidden_, 0}), hidden_}, true,
                 {sums.data(), hidden_});
    return sums;
  }
  [[nodiscard]] Vector plus_input(Vector sums, const double* gates, int gate) const {
    for (std::int64_t i = 0; i < hidden_; ++i) sums[i] += gates[gate * hidden_ + i];
    return sums;
  }

  void advance(std::span<const Patch> inputs, const double* gates, double* state) const {
    if (cell_ == Cell::kLstm) return advance_lstm(inputs, gates, state);
    const Vector first = activated(f_, plus_input(feedback(inputs, 0, state), gates, 0));
    if (cell_ == Cell::kRnn) {
      std::ranges::copy(first, state);
      return;
    }
    const Vector reset = activated(f_, plus_input(feedback(inputs, 1, state), gates, 1));
    Vector candidate = linear_before_reset_ ? feedback(inputs, 2, state) : Vector(state, state + hidden_);
    for (std::int64_t i = 0; i < hidden_; ++i) candidate[i] *= reset[i];
    if (!linear_before_reset_) candidate = feedback(inputs, 2, candidate.data());
    candidate = activated(g_, plus_input(std::move(candidate), gates, 2));
    for (std::int64_t i = 0; i < hidden_; ++i) state[i] = (1 - first[i]) * candidate[i] + first[i] * state[i];
  }

  void advance_lstm(std::span<const Patch> inputs, const double* gates, double* state) const {
    double* memory = state + hidden_;
    const auto gate = [&](int index) {
      Vector sums = plus_input(feedback(inputs, index, state), gates, index);
      if (index == 3) return activated(g_, std::move(sums));
      for (std::int64_t i = 0; input_count() > kPeepholes && i < hidden_; ++i) {
        sums[i] += inputs[kPeepholes].values[index * hidden_ + i] * memory[i];
      }
      return activated(f_, std::move(sums));
    };
    const Vector input_gate = gate(0);
    const Vector forget_gate = gate(2);
    const Vector candidate = gate(3);
    for (std::int64_t i = 0; i < hidden_; ++i) {
      memory[i] = (input_forget_ ? 1 - input_gate[i] : forget_gate[i]) * memory[i] + input_gate[i] * candidate[i];
    }
    const Vector output_gate = gate(1);
    const Vector squashed = activated(h_, Vector(memory, memory + hidden_));
    for (std::int64_t i = 0; i < hidden_; ++i) state[i] = output_gate[i] * squashed[i];
  }

  Cell cell_;
  bool reverse_;
  bool linear_before_reset_;
  bool input_forget_;
  std::int64_t hidden_ = 0;
  std::int64_t width_ = 0;
  OperatorPtr f_;
  OperatorPtr g_;
  OperatorPtr h_;
};

/// Each column of the state evolves alone, so tasks may split the values' channels too.
class LinearAttention final : public Primitive {
 public:
  explicit LinearAttention(Definition definition)
      : Primitive(std::move(definition), 5, 6), scale_(attributes().real("scale", 1)) {
    for (int i = 0; i < input_count(); ++i) require(input(i).size() == 4, "its operands need four axes");
    const Dims& k = input(kKeys);
    const std::int64_t queries = input(kQueries)[2];
    const std::int64_t columns = input(kValues)[3];
    require(k[2] > 0 && queries % k[2] == 0 && input(kQueries) == Dims{k[0], k[1], queries, k[3]},
            "its queries do not match its keys");
    require(input(kValues).sub(0, 3) == k.sub(0, 3) && input(kInitial) == Dims{k[0], k[1], k[3], columns},
            "its values or state do not match its keys");
    require(broadcasts_to(input(kDecay), k) && (!delta() || broadcasts_to(input(kBeta), {k[0], k[1], k[2], 1})),
            "its decay or beta do not match its keys");
    set_domain({k[0], k[1], queries + k[3], columns});
    require_countable(input(kQueries).product() + 2 * k.product(), columns);
  }

  Box footprint(int index, const Slice& slice) const override {
    const Box box = with_range(broadcast_footprint(input(index), slice.out), 2, 0, input(index)[2]);
    return index == kValues || index == kInitial ? box : with_range(box, 3, 0, input(index)[3]);
  }
  bool splittable(int axis) const override { return axis != 2; }

  Work work(const Slice& slice) const override {
    const Dims& k = input(kKeys);
    const std::int64_t updates = slice.out.extent(0) * slice.out.extent(1) * k[2];
    Work work{.products = {Product{updates, sharing() + (delta() ? 1 : 0), k[3], slice.out.extent(3)}},
              .serial_steps = k[2]};
    work[VectorClass::kSimple] = 3 * updates * k[3] * slice.out.extent(3);
    work[VectorClass::kTranscendental] = updates * input(kDecay)[3];
    return work;
  }

  void compute(std::span<const Patch> inputs, const Slice& slice, std::span<double>, Patch& out) const override {
    for_each_point(with_range(slice.out, 2, 0, 1), [&](const Dims& at) {
      const auto read = [&](int index, std::int64_t row, std::int64_t column) {
        const Dims point{at[0], at[1], row, column};
        return inputs[index].at(broadcast_footprint(input(index), {point, point}).lo);
      };
      const auto write = [&](std::int64_t row, double value) { out.at({at[0], at[1], row, at[3]}) = value; };
      run_column(read, write, at[3]);
    });
  }

  AxisRoles roles(std::span<const AxisRoles>) const override { return token_roles(shape(), 3); }

 private:
  enum Input : std::uint8_t { kQueries, kKeys, kValues, kInitial, kDecay, kBeta };

  [[nodiscard]] bool delta() const { return input_count() > kBeta; }
  [[nodiscard]] std::int64_t sharing() const { return input(kQueries)[2] / input(kKeys)[2]; }

  template <typename Read, typename Write>
  void run_column(const Read& read, const Write& write, std::int64_t column) const {
    const std::int64_t depth = input(kKeys)[3];
    Vector state(depth);
    const auto retrieve = [&](int index, std::int64_t row) {
      double sum = 0;
      for (std::int64_t d = 0; d < depth; ++d) sum += read(index, row, d) * state[d];
      return sum;
    };
    for (std::int64_t d = 0; d < depth; ++d) state[d] = read(kInitial, d, column);
    for (std::int64_t step = 0; step < input(kKeys)[2]; ++step) {
      for (std::int64_t d = 0; d < depth; ++d) state[d] *= std::exp(read(kDecay, step, d));
      double value = read(kValues, step, column);
      if (delta()) value = read(kBeta, step, 0) * (value - retrieve(kKeys, step));
      for (std::int64_t d = 0; d < depth; ++d) state[d] += read(kKeys, step, d) * value;
      for (std::int64_t row = step * sharing(); row < (step + 1) * sharing(); ++row) {
        write(row, scale_ * retrieve(kQueries, row));
      }
    }
    for (std::int64_t d = 0; d < depth; ++d) write(input(kQueries)[2] + d, state[d]);
  }

  double scale_;
};

}  // namespace

OperatorPtr make_recurrent(Operator::Definition definition) { return make<Recurrent>(std::move(definition)); }
OperatorPtr make_linear_attention(Operator::Definition definition) {
  return make<LinearAttention>(std::move(definition));
}

}  // namespace hexfit::ops
