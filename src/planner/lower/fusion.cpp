// Turns chains of elementwise operators into single steps, and those into their producers' epilogues.
#include <algorithm>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/ranges.h"
#include "ir/ops/fused.h"
#include "ir/ops/program.h"
#include "planner/lower/lower.h"

namespace hexfit {
namespace {

// Every operand of a step is in VTCM at once, and an unrolled loop would otherwise become one endless program.
constexpr std::size_t kMaxMembers = 32;
constexpr std::size_t kMaxOperands = 8;

bool is_elementwise(const Tensor& tensor) { return tensor.role == Role::kComputed && program_of(*tensor.op); }

/// Elementwise tensors that become one step.
struct Chain {
  std::vector<TensorId> members;   ///< Last first.
  std::vector<TensorId> operands;  ///< What they read from outside, each once.
};

class Fuser {
 public:
  Fuser(Graph graph, const Policy& policy)
      : graph_(std::move(graph)),
        policy_(policy),
        readers_(readers(graph_)),
        is_output_(output_flags(graph_)),
        chain_of_(graph_.size(), -1) {}

  Graph run() && {
    for (std::size_t i = graph_.size(); i-- > 0;) {
      if (is_elementwise(graph_.tensors[i])) assign_chain(static_cast<TensorId>(i));
    }
    // Earlier steps first, so that a producer has its first epilogue when it is offered a second.
    for (int chain = static_cast<int>(chains_.size()); chain-- > 0;) fuse(chain);
    return tidy(std::move(graph_));
  }

 private:
  /// Whether nothing is lost if this tensor exists only in the registers of that chain's step.
  [[nodiscard]] bool can_vanish_into(TensorId id, int chain) const {
    const Tensor& tensor = graph_[id];
    const std::vector<TensorId>& users = readers_[index(id)];
    return !is_output_[index(id)] && !tensor.rounds() && tensor.shape == graph_[chains_[chain].members.front()].shape &&
           std::ranges::all_of(users, [&](TensorId user) { return chain_of_[index(user)] == chain; });
  }

  [[nodiscard]] bool has_room(int chain, TensorId id) const {
    return chains_[chain].members.size() < kMaxMembers &&
           chains_[chain].operands.size() - 1 + graph_[id].inputs.size() <= kMaxOperands;
  }

  void assign_chain(TensorId id) {
    const std::vector<TensorId>& users = readers_[index(id)];
    int chain = policy_.fuse_chains && !users.empty() ? chain_of_[index(users.front())] : -1;
    if (chain < 0 || !can_vanish_into(id, chain) || !has_room(chain, id)) {
      chain = static_cast<int>(chains_.size());
      chains_.emplace_back();
    }
    chain_of_[index(id)] = chain;
    chains_[chain].members.push_back(id);
    std::vector<TensorId>& operands = chains_[chain].operands;
    std::erase(operands, id);
    for (const TensorId input : graph_[id].inputs) {
      if (!contains(operands, input)) operands.push_back(input);
    }
  }

  /// The operand whose epilogue the chain becomes: the latest, since the step must wait for that one anyway.
  [[nodiscard]] std::optional<TensorId> producer_of(int chain) const {
    if (!policy_.fuse_epilogues) return std::nullopt;
    std::optional<TensorId> best;
    int activations = 0;
    for (const TensorId id : chains_[chain].operands) {
      const Tensor& operand = graph_[id];
      activations += operand.role == Role::kWeight ? 0 : 1;
      if (operand.role != Role::kComputed || is_elementwise(operand) || operand.op->only_moves_data()) continue;
      if (operand.inputs.size() + chains_[chain].operands.size() > 2 * kMaxOperands) continue;
      if (can_vanish_into(id, chain) && (!best || id > *best)) best = id;
    }
    return policy_.fuse_residuals || activations == 1 ? best : std::nullopt;
  }

  [[nodiscard]] Program joined_program(const Chain& chain) const {
    Program program;
    std::unordered_map<TensorId, int> value;
    for (std::size_t i = 0; i < chain.operands.size(); ++i) value[chain.operands[i]] = program.input(i);
    for (auto member = chain.members.rbegin(); member != chain.members.rend(); ++member) {
      const auto bindings = mapped(graph_[*member].inputs, [&](TensorId input) { return value.at(input); });
      value[*member] = program.append(*program_of(*graph_[*member].op), bindings);
    }
    return program;
  }

  void fuse(int number) {
    Chain& chain = chains_[number];
    const std::optional<TensorId> producer = producer_of(number);
    if (!producer && chain.members.size() == 1) return;
    if (producer) {
      const auto place = std::ranges::find(chain.operands, *producer);
      std::rotate(chain.operands.begin(), place, place + 1);
    }
    const Program program = joined_program(chain);
    std::vector<Dims> shapes = mapped(chain.operands, [&](TensorId operand) { return graph_[operand].shape; });

    Tensor& result = graph_[chain.members.front()];
    if (!producer) {
      result.op = make_operator(result.op->kind(), program.to_attributes(), std::move(shapes));
      result.set_inputs(chain.operands);
      return;
    }
    const Tensor& main = graph_[*producer];
    result.op = fuse_epilogue(*main.op, program, {shapes.begin() + 1, shapes.end()});
    result.layer = main.layer;
    result.inputs = main.inputs;
    result.inputs.insert(result.inputs.end(), chain.operands.begin() + 1, chain.operands.end());
  }

  Graph graph_;
  const Policy& policy_;
  std::vector<std::vector<TensorId>> readers_;
  std::vector<bool> is_output_;
  std::vector<int> chain_of_;  ///< -1 for what is not elementwise.
  std::vector<Chain> chains_;
};

}  // namespace

Graph fuse_elementwise(Graph graph, const Policy& policy) { return Fuser(std::move(graph), policy).run(); }

}  // namespace hexfit
