// RNN, GRU and LSTM. The input's product with its weights is one matrix product; only the feedback is serial.
#include <fmt/format.h>

#include "base/text.h"
#include "ir/ops/catalogue.h"
#include "onnx/import/operators/common.h"
#include "onnx/import/operators/families.h"

namespace hexfit {
namespace {

enum Input : std::uint8_t { kX, kW, kR, kBias, kLengths, kInitialH, kInitialC, kPeepholes };

struct Cell {
  const char* name;
  int gates;
  int states;
  int activations;
  const char* defaults;  ///< Its activations, where the node names none.
};
constexpr Cell kRnn{.name = "rnn", .gates = 1, .states = 1, .activations = 1, .defaults = "Tanh"};
constexpr Cell kGru{.name = "gru", .gates = 3, .states = 1, .activations = 2, .defaults = "Sigmoid,Tanh"};
constexpr Cell kLstm{.name = "lstm", .gates = 4, .states = 2, .activations = 3, .defaults = "Sigmoid,Tanh,Tanh"};

struct GateActivation {
  std::string_view name;
  int parameters;
  double alpha = 1;
  double beta = 0;
};
constexpr auto kGateActivations = std::to_array<GateActivation>({{"Relu", 0},
                                                                 {"Tanh", 0},
                                                                 {"Sigmoid", 0},
                                                                 {"Softsign", 0},
                                                                 {"Softplus", 0},
                                                                 {"LeakyRelu", 1, 0.01},
                                                                 {"ThresholdedRelu", 1},
                                                                 {"Elu", 1},
                                                                 {"HardSigmoid", 2, 0.2, 0.5},
                                                                 {"Affine", 2},
                                                                 {"ScaledTanh", 2, 1, 1}});

const GateActivation& activation_named(std::string_view name) {
  for (const GateActivation& activation : kGateActivations) {
    if (lower_case(activation.name) == lower_case(name)) return activation;
  }
  throw BadInput(fmt::format("ONNX has no activation \"{}\"", printable(name)));
}

Program to_program(const GateActivation& activation, double clip) {
  Program p;
  int x = p.input(0);
  if (clip > 0) x = p.call("Clip", {x, p.constant(-clip), p.constant(clip)});
  if (activation.parameters == 0) {
    p.call(activation.name, {x});
    return p;
  }
  const int alpha = p.constant(activation.alpha);
  if (activation.parameters == 1) {
    p.call(activation.name, {x, alpha});
  } else if (const int beta = p.constant(activation.beta); activation.name == "Affine") {
    p.call("Add", {p.call("Mul", {x, alpha}), beta});
  } else if (activation.name == "ScaledTanh") {
    p.call("Mul", {p.call("Tanh", {p.call("Mul", {x, beta})}), alpha});
  } else {
    p.call(activation.name, {x, alpha, beta});
  }
  return p;
}

/// Those of the forward direction, then those of the backward one. Each takes the parameters that it needs in turn.
std::vector<Program> activations(const NodeContext& node, const Cell& cell, int directions) {
  const std::string list = node.text("activations", fmt::format("{0},{0}", cell.defaults));
  const Attributes::Reals alphas = node.reals("activation_alpha");
  const Attributes::Reals betas = node.reals("activation_beta");
  std::size_t next_alpha = 0;
  std::size_t next_beta = 0;
  std::string_view rest = list;
  std::vector<Program> programs;
  for (int i = 0; i < cell.activations * directions; ++i) {
    if (rest.empty()) throw BadInput(fmt::format("it needs {} activations", cell.activations * directions));
    GateActivation activation = activation_named(take_until(rest, ','));
    if (activation.parameters > 0 && next_alpha < alphas.size()) activation.alpha = alphas[next_alpha++];
    if (activation.parameters > 1 && next_beta < betas.size()) activation.beta = betas[next_beta++];
    const bool squashes_memory = i % cell.activations == 2;  // Only gates are clipped.
    programs.push_back(to_program(activation, squashes_memory ? 0 : node.real("clip", 0)));
  }
  return programs;
}

/// One direction of a layer. States are [B,1,H].
class Direction {
 public:
  Direction(const NodeContext& node, const Cell& cell, int index, bool reverse, std::span<const Program> activations)
      : node_(node), b_(node.builder()), cell_(cell), index_(index), reverse_(reverse), activations_(activations) {
    const TensorId x = batch_first(node.input(kX));
    batch_ = b_.shape(x)[0];
    steps_ = b_.shape(x)[1];
    hidden_ = node.shape(kR, 3, 3)[2];
    width_ = hidden_ * cell.gates;
    weights_ = own(kR, {width_, hidden_});
    gates_ = b_.matmul(x, own(kW, {width_, b_.shape(x)[2]}), true);
    bias_ = zeros(b_, {width_}, node.type(kX));
    if (node.has_input(kBias)) {
      const TensorId both = own(kBias, {2 * width_});
      gates_ = b_.call("Add", {gates_, b_.slice(both, 0, 0, width_)});
      bias_ = b_.slice(both, 0, width_, 2 * width_);
    }
    for (int i = 0; i < cell.states; ++i) {
      states_.push_back(node.has_input(kInitialH + i)
                            ? b_.slice(batch_first(node.input(kInitialH + i)), 1, index, index + 1)
                            : zeros(b_, {batch_, 1, hidden_}, node.type(kX)));
    }
  }

  /// The hidden state after every step, as [B,T,H].
  TensorId run() {
    // A task holds the feedback weights and all its steps at once. So a long sequence is cut into runs, and weights
    // too large for a small VTCM are applied step by step, by operators that can be tiled.
    constexpr std::int64_t kRunElements = 1 << 16;
    constexpr std::int64_t kResidentWeights = 3 << 18;
    constexpr std::int64_t kMostRuns = 1024;
    const bool unrolled = width_ * hidden_ > kResidentWeights && steps_ <= kMostRuns;
    const std::int64_t length = unrolled ? 1 : std::max(ceil_div(kRunElements, width_), ceil_div(steps_, kMostRuns));
    std::vector<TensorId> runs(ceil_div(steps_, length));
    for (std::int64_t i = 0; i < std::ssize(runs); ++i) {
      const std::int64_t run = reverse_ ? std::ssize(runs) - 1 - i : i;
      const TensorId gates = b_.slice(gates_, 1, run * length, std::min(steps_, (run + 1) * length));
      runs[run] = unrolled ? single_step(gates, run) : run_of_steps(gates, run * length);
    }
    return b_.concat(runs, 1);
  }

  /// ONNX Runtime gives zeros for a sequence of no steps, whatever its initial state.
  TensorId state(int which) {
    if (!node_.has_input(kLengths) || !node_.has_input(kInitialH + which)) return states_[which];
    const TensorId has_steps = b_.call("Relu", {b_.reshape(node_.input(kLengths), {batch_, 1, 1})});
    return b_.call("Where", {has_steps, states_[which], b_.scalar(0, node_.type(kX))}, node_.type(kX));
  }

 private:
  TensorId batch_first(TensorId x) { return node_.flag("layout") ? x : b_.transpose(x, {1, 0, 2}); }
  TensorId own(int input, const Dims& shape) {
    return b_.reshape(b_.slice(node_.input(input), 0, index_, index_ + 1), shape);
  }
  TensorId steps_left(std::int64_t first) {
    if (!node_.has_input(kLengths)) return b_.expand(b_.integer(steps_, DType::kInt32), {batch_});
    return first == 0 ? node_.input(kLengths)
                      : b_.call("Sub", {node_.input(kLengths), b_.integer(first, DType::kInt32)});
  }

  TensorId run_of_steps(TensorId gates, std::int64_t first) {
    Attributes attributes;
    attributes.set("cell", cell_.name).set_int("reverse", reverse_ ? 1 : 0);
    for (const char* name : {"linear_before_reset", "input_forget"}) attributes.set_int(name, node_.flag(name) ? 1 : 0);
    for (int i = 0; i < cell_.activations; ++i) {
      attributes.set(std::string(1, "fgh"[i]), activations_[i].to_attributes().text("program"));
    }
    std::vector inputs{gates, weights_, b_.concat(states_, 1), bias_, steps_left(first)};
    if (node_.has_input(kPeepholes)) inputs.push_back(own(kPeepholes, {3 * hidden_}));
    const TensorId packed = b_.apply(kind::kRecurrent, std::move(attributes), std::move(inputs));
    const std::int64_t count = b_.shape(gates)[1];
    for (int i = 0; i < cell_.states; ++i) states_[i] = b_.slice(packed, 1, count + i, count + i + 1);
    return b_.slice(packed, 1, 0, count);
  }

  TensorId single_step(TensorId gates, std::int64_t step) {
    const std::vector<TensorId> next = cell_.states == 2  ? lstm_step(gates)
                                       : cell_.gates == 3 ? std::vector{gru_step(gates)}
                                                          : std::vector{activate(0, gate_sum(gates, 0))};
    if (!node_.has_input(kLengths)) {
      states_ = next;
      return next[0];
    }
    const TensorId active = b_.call("Relu", {b_.reshape(steps_left(step), {batch_, 1, 1})});
    const DType type = node_.type(kX);
    for (int i = 0; i < cell_.states; ++i) states_[i] = b_.call("Where", {active, next[i], states_[i]}, type);
    return b_.call("Where", {active, next[0], b_.scalar(0, type)}, type);
  }

  TensorId part(TensorId x, int axis, int gate) { return b_.slice(x, axis, gate * hidden_, (gate + 1) * hidden_); }
  TensorId add(TensorId a, TensorId b) { return b_.call("Add", {a, b}); }
  TensorId times(TensorId a, TensorId b) { return b_.call("Mul", {a, b}); }
  TensorId complement(TensorId x) { return b_.call("Sub", {b_.scalar(1, b_.type(x)), x}); }
  TensorId activate(int which, TensorId x) { return b_.elementwise(activations_[which], {x}); }
  TensorId feedback(TensorId hidden, int gate) {
    if (gate_weights_.size() != cell_.gates) {
      for (int i = 0; i < cell_.gates; ++i) gate_weights_.emplace_back(part(weights_, 0, i), part(bias_, 0, i));
    }
    return add(b_.matmul(hidden, gate_weights_[gate].first, true), gate_weights_[gate].second);
  }
  TensorId gate_sum(TensorId gates, int gate) { return add(feedback(states_[0], gate), part(gates, 2, gate)); }

  TensorId gru_step(TensorId gates) {
    const TensorId update = activate(0, gate_sum(gates, 0));
    const TensorId reset = activate(0, gate_sum(gates, 1));
    const TensorId fed = node_.flag("linear_before_reset") ? times(feedback(states_[0], 2), reset)
                                                           : feedback(times(states_[0], reset), 2);
    const TensorId candidate = times(activate(1, add(fed, part(gates, 2, 2))), complement(update));
    return add(candidate, times(update, states_[0]));
  }

  std::vector<TensorId> lstm_step(TensorId gates) {
    const auto gate = [&](int index, TensorId memory) {
      const TensorId sum = gate_sum(gates, index);
      if (!node_.has_input(kPeepholes)) return activate(0, sum);
      return activate(0, add(sum, times(memory, part(own(kPeepholes, {3 * hidden_}), 0, index))));
    };
    const TensorId input_gate = gate(0, states_[1]);
    const TensorId kept = times(node_.flag("input_forget") ? complement(input_gate) : gate(2, states_[1]), states_[1]);
    const TensorId memory = add(times(activate(1, gate_sum(gates, 3)), input_gate), kept);
    const TensorId output_gate = gate(1, memory);
    return {times(output_gate, activate(2, memory)), memory};
  }

  const NodeContext& node_;
  Builder& b_;
  const Cell& cell_;
  int index_;
  bool reverse_;
  std::span<const Program> activations_;
  std::int64_t batch_ = 0;
  std::int64_t steps_ = 0;
  std::int64_t hidden_ = 0;
  std::int64_t width_ = 0;
  TensorId gates_{};
  TensorId weights_{};
  TensorId bias_{};
  std::vector<std::pair<TensorId, TensorId>> gate_weights_;
  std::vector<TensorId> states_;
};

void require_operand_shapes(const NodeContext& node, const Cell& cell, std::int64_t directions) {
  const Dims x = node.shape(kX, 3, 3);
  const std::int64_t hidden = node.shape(kR, 3, 3)[2];
  const std::int64_t width = hidden * cell.gates;
  const std::int64_t batch = x[node.flag("layout") ? 0 : 1];
  const Dims state = node.flag("layout") ? Dims{batch, directions, hidden} : Dims{directions, batch, hidden};
  const std::array<Dims, kPeepholes + 1> shapes{
      x,     {directions, width, x[2]}, {directions, width, hidden}, {directions, 2 * width}, {batch}, state,
      state, {directions, 3 * hidden}};
  for (int input = kW; input <= (cell.states == 2 ? kPeepholes : kInitialH); ++input) {
    if (!node.has_input(input) || node.shape(input) == shapes[input]) continue;
    throw BadInput(fmt::format("its input {} is {}, and must be {}", input, to_string(node.shape(input)),
                               to_string(shapes[input])));
  }
}

void translate(NodeContext& node, const Cell& cell) {
  Builder& b = node.builder();
  const std::string direction = node.choice("direction", {"forward", "reverse", "bidirectional"});
  expect(node.shape(kX, 3, 3).product() > 0 && node.shape(kR).product() > 0, "its input or state is empty");
  const int directions = direction == "bidirectional" ? 2 : 1;
  require_operand_shapes(node, cell, directions);
  const bool batch_first = node.flag("layout");
  const std::vector<Program> programs = activations(node, cell, directions);
  std::vector<TensorId> sequences;
  std::array<std::vector<TensorId>, 2> states;
  for (int i = 0; i < directions; ++i) {
    Direction layer(node, cell, i, i == 1 || direction == "reverse",
                    std::span(programs).subspan(static_cast<std::size_t>(i) * cell.activations));
    const TensorId all = layer.run();
    const Dims shape = b.shape(all);
    sequences.push_back(b.reshape(all, {shape[0], shape[1], 1, shape[2]}));
    for (int state = 0; state < cell.states; ++state) states[state].push_back(layer.state(state));
  }
  const TensorId y = b.concat(sequences, 2);
  node.set_output(0, batch_first ? y : b.transpose(y, {1, 2, 0, 3}));
  for (int state = 0; state < cell.states; ++state) {
    const TensorId last = b.concat(states[state], 1);
    node.set_output(1 + state, batch_first ? last : b.transpose(last, {1, 0, 2}));
  }
}

}  // namespace

void add_recurrent(TranslatorTable& table) {
  table.add("RNN", [](NodeContext& node) { translate(node, kRnn); });
  table.add("GRU", [](NodeContext& node) { translate(node, kGru); });
  table.add("LSTM", [](NodeContext& node) { translate(node, kLstm); });
}

}  // namespace hexfit
