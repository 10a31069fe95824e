#include "qualcomm/support/runtime_graph.h"

#include <algorithm>

#include "base/ranges.h"
#include "ir/constants.h"
#include "qualcomm/support/rules.h"

namespace hexfit::support {
namespace {

constexpr std::int64_t kMostReadValues = 1024;

bool is_constant(const Edge* edge) { return edge == nullptr || edge->constant; }

bool folds(const Node& node) {
  if (node.type == "Shape") return node.input(0) != nullptr && node.input(0)->opened_by == nullptr;
  return !rules().never_folded.contains(node.type) && std::ranges::all_of(node.inputs, is_constant) &&
         std::ranges::all_of(node.captures, is_constant);
}

bool does_nothing(const Node& node) {
  const Edge* from = node.input(0);
  const Edge* to = node.output();
  if (from == nullptr || to == nullptr || node.outputs.size() > 1) return false;
  if (node.type == "Identity" || node.type == "Dropout") return true;
  if (!from->sized() || from->opened_by != nullptr || from->file->type != to->file->type) return false;
  const bool keeps_shape =
      from->shape() == to->shape() && std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_constant);
  return node.type == "Cast" || node.type == "CastLike" || (node.type == "Expand" && keeps_shape);
}

/// Whether its result has a static shape, whatever that of its first operand.
bool closes_shape(const Node& node) {
  if (node.type == "Shape" || node.type == "Size") return true;
  if (node.type == "Reshape") {
    const std::vector<double> extents = values_of(node.input(1));
    return !extents.empty() && std::ranges::min(extents) > 0;
  }
  return node.type.starts_with("Reduce") && node.output() != nullptr && node.output()->sized() &&
         node.output()->shape().product() == 1;
}

const Node* opener_of(const Node& node) {
  const auto varies = [&](int operand) { return !is_constant(node.input(operand)); };
  for (const auto* edges : {&node.inputs, &node.captures}) {
    for (const Edge* edge : *edges) {
      if (edge != nullptr && edge->opened_by != nullptr && !closes_shape(node)) return edge->opened_by;
    }
  }
  const bool opens =
      rules().open_results.contains(node.type) || std::ranges::any_of(rules().of(node.type).shape_operands, varies);
  return opens ? &node : nullptr;
}

}  // namespace

Node* Edge::only_reader() const {
  const bool alone = !readers.empty() && std::ranges::count(readers, readers[0]) == std::ssize(readers);
  return alone && !is_output ? readers[0] : nullptr;
}

Node* made_by(const Edge* edge, std::string_view type) {
  return edge != nullptr && edge->producer != nullptr && edge->producer->type == type ? edge->producer : nullptr;
}

Node* read_by(const Edge* edge, std::string_view type) {
  Node* reader = edge != nullptr ? edge->only_reader() : nullptr;
  return reader != nullptr && reader->type == type ? reader : nullptr;
}

std::vector<double> values_of(const Edge* edge) {
  if (edge == nullptr || !edge->constant || !edge->file->values || edge->shape().product() > kMostReadValues) return {};
  const std::shared_ptr<const Patch> patch = cheap_values(*edge->file->values, edge->shape().product());
  return patch ? patch->values : std::vector<double>{};
}

RuntimeGraph::RuntimeGraph(const FileGraph& file, bool fix_weights) {
  using Origin = FileTensor::Origin;
  edges_ = mapped(file.tensors, [&](const FileTensor& tensor) {
    return Edge{
        .file = &tensor,
        .constant = tensor.origin == Origin::kWeight || (fix_weights && tensor.origin == Origin::kListedWeight)};
  });
  for (Edge& one : edges_) current_.push_back(&one);
  for (const FileNode& node : file.nodes) add(node);
  for (const int output : file.outputs) {
    if (edge(output) != nullptr) outputs_.emplace_back(edge(output))->is_output = true;
  }
}

/// Gives the readers of its results what it would have read, if it is a node that ONNX Runtime removes.
bool RuntimeGraph::bypass(const Node& node) {
  const FileNode& file = *node.file;
  if (node.type == "If" && is_constant(node.input(0)) && file.branches.size() == 1) {
    const FileBranch& branch = file.branches[0];
    for (const FileNode& inner : branch.nodes) add(inner);
    for (std::size_t i = 0; i < std::min(file.outputs.size(), branch.results.size()); ++i) {
      if (file.outputs[i] >= 0 && branch.results[i] >= 0) current_[file.outputs[i]] = edge(branch.results[i]);
    }
    return true;
  }
  if (folds(node)) {
    for (Edge* result : node.outputs) {
      if (result != nullptr) result->constant = true;
    }
    return true;
  }
  if (!does_nothing(node)) return false;
  current_[file.outputs[0]] = node.input(0);
  return true;
}

void RuntimeGraph::add(const FileNode& file) {
  const auto edges = [&](const std::vector<int>& list) { return mapped(list, [&](int one) { return edge(one); }); };
  Node made{&file, file.op_type, edges(file.inputs), edges(file.outputs), edges(file.captures)};
  if (made.type.ends_with("uantizeLinear")) made.type = made.type.substr(made.type.rfind('.') + 1);
  if (bypass(made)) return;
  const auto is_inner_weight = [&](int position) {
    return position >= 0 && edges_[position].file->inner &&
           edges_[position].file->origin == FileTensor::Origin::kWeight;
  };
  for (const FileBranch& branch : file.branches) {
    made.holds_weight |= std::ranges::any_of(branch.nodes, [&](const FileNode& inner) {
      return inner.op_type == "Constant" || std::ranges::any_of(inner.inputs, is_inner_weight);
    });
  }
  const std::size_t first_inner = nodes_.size();
  if (made.type == "If") {
    for (const FileBranch& branch : file.branches) {
      for (const FileNode& inner : branch.nodes) add(inner);
      for (const int result : branch.results) made.captures.push_back(edge(result));
    }
  }
  Node& node = nodes_.emplace_back(std::move(made));
  node.position = static_cast<int>(nodes_.size()) - 1;
  for (std::size_t i = first_inner; i + 1 < nodes_.size(); ++i) {
    if (nodes_[i].branch_of == nullptr) nodes_[i].branch_of = &node;
  }
  for (const auto* list : {&node.inputs, &node.captures}) {
    for (Edge* input : *list) {
      if (input != nullptr) input->readers.push_back(&node);
    }
  }
  const Node* opener = opener_of(node);
  for (Edge* result : node.outputs) {
    if (result == nullptr) continue;
    result->producer = &node;
    if (!result->file->declared) result->opened_by = opener;
  }
}

}  // namespace hexfit::support
