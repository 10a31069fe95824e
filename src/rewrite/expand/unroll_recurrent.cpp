// An RNN, a GRU or an LSTM, step by step. The input's product with its weights is taken once, for all steps.
#include <algorithm>
#include <array>

#include "base/text.h"
#include "rewrite/expand/expansion.h"

namespace hexfit::rewrite::write_out {
namespace {

/// Of all directions together. A step is about 20 nodes.
constexpr std::int64_t kMostUnrolledSteps = 1024;

enum CellInput : std::uint8_t { kX, kW, kR, kBias, kLengths, kInitialH, kInitialC, kPeepholes };

struct Cell {
  int gates = 0;
  int activations = 0;
  std::string_view defaults;
};

std::optional<Cell> cell_of(Value site) {
  if (site->is("RNN")) return Cell{1, 1, "tanh"};
  if (site->is("GRU")) return Cell{3, 2, "sigmoid,tanh"};
  if (site->is("LSTM")) return Cell{4, 3, "sigmoid,tanh,tanh"};
  return std::nullopt;
}

struct GateFunction {
  std::string name;
  std::vector<double> parameters;
};

std::string default_functions(Value site, const Cell& cell) {
  const std::string once(cell.defaults);
  return site->input(kW)->shape[0] == 2 ? once + "," + once : once;
}

/// Those of each direction in turn. Each takes the next alpha and beta, if it needs them.
std::vector<GateFunction> gate_functions(Value site, const Cell& cell) {
  const std::string list = site->attributes().text("activations", default_functions(site, cell));
  const std::array given{site->attributes().reals("activation_alpha"), site->attributes().reals("activation_beta")};
  std::array<std::size_t, 2> taken{};
  std::vector<GateFunction> functions;
  for (std::string_view rest = list; !rest.empty();) {
    GateFunction& function = functions.emplace_back(GateFunction{std::string(take_until(rest, ','))});
    function.parameters = default_parameters(function.name);
    for (std::size_t i = 0; i < function.parameters.size(); ++i) {
      if (taken[i] < given[i].size()) function.parameters[i] = given[i][taken[i]++];
    }
  }
  return functions;
}

/// One direction of a layer. A state is [batch, hidden].
class UnrolledDirection {
 public:
  UnrolledDirection(Editor& edit, Value site, const Cell& cell, int index)
      : edit_(edit), site_(site), cell_(cell), index_(index), functions_(gate_functions(site, cell)) {
    const Value x = time_first(site->input(kX));
    steps_ = x->shape[0];
    state_shape_ = {x->shape[1], site->input(kR)->shape[2]};
    const Value rows = edit.reshape(x, {steps_ * x->shape[1], x->shape[2]});
    feedback_ = edit.transpose(own(site->input(kR)), {1, 0});
    Value bias = nullptr;
    if (site->input(kBias) != nullptr) {
      const Value both = own(site->input(kBias));
      bias = part_of(edit, both, 0, 0, 2);
      // A GRU may scale its feedback together with the feedback's bias.
      (flag(site, "linear_before_reset") ? feedback_bias_ : bias) =
          plus(edit, flag(site, "linear_before_reset") ? nullptr : bias, part_of(edit, both, 0, 1, 2));
    }
    fed_ = plus(edit, edit.matmul(rows, edit.transpose(own(site->input(kW)), {1, 0})), bias);
    for (int i = 0; i < (cell.gates == 4 ? 2 : 1); ++i) {
      const Value initial = site->input(kInitialH + i);
      states_.push_back(initial != nullptr ? own(time_first(initial)) : zeros(edit, state_shape_, x->type));
    }
  }

  /// The hidden state after each step, as [steps, 1, batch, hidden].
  Value run(bool reverse) {
    std::vector<Value> outputs(steps_);
    for (std::int64_t i = 0; i < steps_; ++i) {
      const std::int64_t step = reverse ? steps_ - 1 - i : i;
      const Value fed = part_of(edit_, fed_, 0, step, steps_);
      const std::vector<Value> next = cell_.gates == 4   ? lstm_step(fed)
                                      : cell_.gates == 3 ? std::vector{gru_step(fed)}
                                                         : std::vector{gate(0, with_feedback(fed))};
      outputs[step] = while_active(step, next[0], edit_.scalar(0, next[0]->type));
      for (std::size_t state = 0; state < next.size(); ++state)
        states_[state] = while_active(step, next[state], states_[state]);
    }
    return edit_.reshape(edit_.concat(outputs, 0), joined({steps_, 1}, state_shape_));
  }

  /// As [1, batch, hidden]. ONNX Runtime gives zeros for a sequence of no steps.
  [[nodiscard]] Value last_state(int which) const {
    const Value state = states_[which];
    const bool starts_at_zero = site_->input(kInitialH + which) == nullptr;
    return edit_.reshape(starts_at_zero ? state : while_active(0, state, edit_.scalar(0, state->type)),
                         joined({1}, state_shape_));
  }

 private:
  [[nodiscard]] Value time_first(Value x) const { return flag(site_, "layout") ? edit_.transpose(x, {1, 0, 2}) : x; }
  [[nodiscard]] Value own(Value x) const {
    return edit_.reshape(edit_.slice(x, 0, index_, index_ + 1), x->shape.sub(1));
  }
  [[nodiscard]] Value times(Value a, Value b) const { return edit_.binary("Mul", a, b); }

  [[nodiscard]] Value while_active(std::int64_t step, Value active, Value idle) const {
    const Value lengths = site_->input(kLengths);
    if (lengths == nullptr) return active;
    const Value column = edit_.reshape(lengths, {state_shape_[0], 1});
    return edit_.where(edit_.compare("Greater", column, edit_.scalar(static_cast<double>(step), lengths->type)), active,
                       idle);
  }

  /// The columns of the gates `[first, last)`.
  [[nodiscard]] Value columns(Value x, int first, int last) const {
    return edit_.slice(x, x->rank() - 1, first * state_shape_[1], last * state_shape_[1]);
  }
  [[nodiscard]] Value with_feedback(Value fed) const { return plus(edit_, fed, edit_.matmul(states_[0], feedback_)); }

  [[nodiscard]] Value squashed(int which, Value x) const {
    const GateFunction& function = functions_[index_ * cell_.activations + which];
    return activated(edit_, x, function.name, function.parameters);
  }
  [[nodiscard]] Value gate(int which, Value x) const {
    const double clip = site_->attributes().real("clip", 0);
    return squashed(which, clip > 0 ? clipped(edit_, x, -clip, clip) : x);
  }

  [[nodiscard]] Value gru_step(Value fed) const {
    const Value hidden = states_[0];
    const bool resets_product = flag(site_, "linear_before_reset");
    const Value back =
        plus(edit_, edit_.matmul(hidden, resets_product ? feedback_ : columns(feedback_, 0, 2)), feedback_bias_);
    const Value gates = gate(0, plus(edit_, columns(fed, 0, 2), columns(back, 0, 2)));
    const Value reset = columns(gates, 1, 2);
    const Value kept = resets_product ? times(columns(back, 2, 3), reset)
                                      : edit_.matmul(times(hidden, reset), columns(feedback_, 2, 3));
    const Value candidate = gate(1, plus(edit_, columns(fed, 2, 3), kept));
    return plus(edit_, candidate, times(columns(gates, 0, 1), edit_.binary("Sub", hidden, candidate)));
  }

  /// The gates lie in the order input, output, forget, cell.
  [[nodiscard]] std::vector<Value> lstm_step(Value fed) const {
    const Value sums = with_feedback(fed);
    const Value peepholes = site_->input(kPeepholes) != nullptr ? own(site_->input(kPeepholes)) : nullptr;
    const Value all = peepholes == nullptr ? gate(0, columns(sums, 0, 3)) : nullptr;
    const auto opening = [&](int which, Value memory) {
      if (all != nullptr) return columns(all, which, which + 1);
      return gate(0, plus(edit_, columns(sums, which, which + 1), times(memory, columns(peepholes, which, which + 1))));
    };
    const Value input = opening(0, states_[1]);
    const Value forget =
        flag(site_, "input_forget") ? edit_.binary("Sub", edit_.scalar(1, input->type), input) : opening(2, states_[1]);
    const Value kept = times(forget, states_[1]);
    const Value memory = plus(edit_, kept, times(input, gate(1, columns(sums, 3, 4))));
    const Value output = opening(1, memory);
    return {times(output, squashed(2, memory)), memory};
  }

  Editor& edit_;
  Value site_;
  Cell cell_;
  int index_;
  std::vector<GateFunction> functions_;
  std::int64_t steps_ = 0;
  Dims state_shape_;
  Value fed_ = nullptr;  ///< [steps x batch, gates x hidden]: what the input adds to the gates.
  Value feedback_ = nullptr;
  Value feedback_bias_ = nullptr;
  std::vector<Value> states_;
};

std::vector<Value> unrolled_layer(Editor& edit, Value site) {
  const std::optional<Cell> cell = cell_of(site);
  if (!cell) return {};
  const std::string direction = site->attributes().text("direction", "forward");
  const int directions = direction == "bidirectional" ? 2 : 1;
  const bool batch_first = flag(site, "layout");
  if (site->input(kX)->shape[batch_first ? 1 : 0] * directions > kMostUnrolledSteps ||
      site->input(kW)->shape[0] != directions)
    return {};
  std::vector<std::vector<Value>> parts(cell->gates == 4 ? 3 : 2);
  for (int i = 0; i < directions; ++i) {
    UnrolledDirection layer(edit, site, *cell, i);
    parts[0].push_back(layer.run(i == 1 || direction == "reverse"));
    for (int state = 1; state < std::ssize(parts); ++state) parts[state].push_back(layer.last_state(state - 1));
  }
  std::vector<Value> results;
  for (const std::vector<Value>& both : parts) {
    const Value all = edit.concat(both, results.empty() ? 1 : 0);
    results.push_back(batch_first ? edit.transpose(all, results.empty() ? Dims{2, 0, 1, 3} : Dims{1, 0, 2}) : all);
  }
  return results;
}

std::vector<Value> without_default_functions(Editor& edit, Value site) {
  const std::optional<Cell> cell = cell_of(site);
  if (!cell || site->is("RNN") || lower_case(site->attributes().text("activations")) != default_functions(site, *cell))
    return {};
  return edit.without_attributes(*site->node, {"activations", "activation_alpha", "activation_beta"});
}

}  // namespace

Rewrite default_activations() {
  return {.name = "default-activations",
          .summary = "drop a recurrent layer's list of activations, where it names the defaults",
          .exactness = Exactness::kExact,
          .choice = Choice::kRepair,
          .evidence = "The provider leaves an LSTM with any such list to the CPU.",
          .apply = one_expansion<without_default_functions>};
}

Rewrite unroll_recurrent() {
  return {.name = "unroll-recurrent",
          .summary = "write out each step of an RNN, a GRU or an LSTM",
          .choice = Choice::kRepair,
          .evidence = "The provider takes no RNN, and no clip, other activations or computed lengths.",
          .apply = one_expansion<unrolled_layer>};
}

}  // namespace hexfit::rewrite::write_out
