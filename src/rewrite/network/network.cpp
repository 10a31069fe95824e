#include "rewrite/network/network.h"

#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/interrupt.h"
#include "base/post_order.h"
#include "base/ranges.h"

namespace hexfit::rewrite {
namespace {

/// Text that two nodes share only if they compute the same. Empty for a node that is never merged.
std::string identity_of(const Node& node) {
  constexpr std::int64_t kMostCompared = 4096;
  const Tensor& result = node.outputs[0];
  if (!node.made || node.outputs.size() != 1 || result.is(kInput)) return {};
  std::string text = fmt::format("{} {} {} {} {}", node.op->type, fmt::ptr(node.op->origin), name(result.type),
                                 fmt::join(result.shape, "x"), result.rounding ? result.rounding->scale : 0);
  const auto out = std::back_inserter(text);
  for (const Value input : node.inputs) fmt::format_to(out, " {}", fmt::ptr(input));
  for (const auto& [key, value] : node.op->changed)
    std::visit([&](const auto& one) { fmt::format_to(out, " {}", one); }, value);
  if (!result.is(kInitializer)) return text;
  if (result.elements() > kMostCompared) return {};
  return fmt::format("{} {}", text, result.constant->load()->values);
}

/// The nodes that the roots need, each after its operands and otherwise in their old order.
std::vector<const Node*> live_nodes(const std::vector<Value>& roots, const std::function<Value(Value)>& resolve) {
  std::unordered_map<const Node*, int> numbers;
  std::vector<const Node*> nodes;
  std::vector<std::vector<int>> operands;
  const auto number_of = [&](Value value) {
    const auto [entry, added] = numbers.emplace(value->node, nodes.size());
    if (added) nodes.push_back(value->node);
    return entry->second;
  };
  for (const Value root : roots) number_of(root);
  while (operands.size() < nodes.size()) {
    const Node* node = nodes[operands.size()];
    operands.emplace_back();
    for (const Value input : node->inputs) {
      if (input != nullptr) operands.back().push_back(number_of(resolve(input)));
    }
  }
  std::vector<int> by_order(nodes.size());
  std::iota(by_order.begin(), by_order.end(), 0);
  std::ranges::stable_sort(by_order, {}, [&](int number) { return nodes[number]->order; });
  std::vector<const Node*> sorted;
  for_each_post_order(
      nodes.size(), by_order, [&](int number) -> const auto& { return operands[number]; },
      [&](int number, std::size_t) { sorted.push_back(nodes[number]); });
  return sorted;
}

}  // namespace

bool same_rounding(const RoundingPtr& a, const RoundingPtr& b) {
  if (!a || !b) return a == b;
  return a->codes == b->codes && std::abs(a->zero - b->zero) <= 1e-4 * highest(a->codes) &&
         std::abs(a->scale / b->scale - 1) < 1e-4;
}

bool reads_unusable(const Node& node) {
  // Empty operands are how Resize leaves one out, and how a cache starts.
  const bool may_read_nothing = node.op->type == "Resize" || node.op->type == "Concat";
  return std::ranges::any_of(node.inputs, [&](Value operand) {
    return operand != nullptr && (!operand->sized || (operand->elements() == 0 && !may_read_nothing));
  });
}

int Network::file_opset() const {
  const auto found = source->file->opsets.find("");
  return found == source->file->opsets.end() ? 0 : found->second;
}

bool Network::has_roundings() const {
  return std::ranges::any_of(*nodes, [](const Node& node) { return node.outputs[0].rounding != nullptr; });
}

Network rebuilt(Network network, const std::function<Value(Value)>& resolve) {
  throw_if_interrupted();
  std::vector<Value> roots = network.inputs;
  for (const NamedValue& output : network.outputs) roots.push_back(resolve(output.value));
  const auto nodes = std::make_shared<std::deque<Node>>();
  std::unordered_map<const Node*, Node*> copies;
  std::unordered_map<std::string, Node*> by_identity;
  const auto copy_of = [&](Value value) {
    return &copies.at(value->node)->outputs[value - value->node->outputs.data()];
  };
  for (const Node* old : live_nodes(roots, resolve)) {
    Node& node = nodes->emplace_back(*old);
    node.order = {nodes->size(), 0};
    for (Value& input : node.inputs) input = input != nullptr ? copy_of(resolve(input)) : nullptr;
    if (node.made) node.opaque = node.opaque || reads_unusable(node);
    for (Tensor& output : node.outputs) {
      output.node = &node;
      output.readers.clear();
      output.is_output = false;
    }
    const std::string identity = identity_of(node);
    copies[old] = identity.empty() ? &node : by_identity.emplace(identity, &node).first->second;
    if (copies[old] != &node) {
      nodes->pop_back();
      continue;
    }
    for (const Value input : old->inputs) {
      if (input != nullptr) copy_of(resolve(input))->readers.push_back(&node);
    }
  }
  for (Value& input : network.inputs) input = copy_of(input);
  for (NamedValue& output : network.outputs) {
    Tensor* tensor = copy_of(resolve(output.value));
    tensor->is_output = true;
    output.value = tensor;
  }
  network.nodes = nodes;
  return network;
}

}  // namespace hexfit::rewrite
