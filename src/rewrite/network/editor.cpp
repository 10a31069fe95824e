// The pass: it calls a rule, keeps names and roundings, and builds the new network. build.cpp has the nodes.
#include "rewrite/network/editor.h"

#include <fmt/format.h>

#include "base/ranges.h"

namespace hexfit::rewrite {

Editor::Editor(const Network& network) : result_(network), edits_(std::make_shared<Edits>(Edits{network.nodes})) {}

Value Editor::current(Value value) const {
  for (auto found = edits_->replacements.find(value); found != edits_->replacements.end();
       found = edits_->replacements.find(value)) {
    value = found->second;
  }
  return value;
}

bool Editor::require_opset(int opset) {
  if (refused_opsets_.contains(opset) || !can_raise_opset(result_, opset)) {
    refused_opsets_.insert(opset);
    return false;
  }
  result_.opset = std::max(result_.opset, opset);
  return true;
}

void Editor::claim(Value before, Value after) {
  claimed_ = true;
  if (before != after) edits_->claims.push_back({before, after, site_->node->order.first});
}

Tensor* Editor::own(Value value) {
  const int serial = value->node->order.second;
  return serial > 0 && value->node->order.first == site_->node->order.first
             ? &edits_->new_nodes[serial - 1].outputs[value - value->node->outputs.data()]
             : nullptr;
}

Value Editor::changed(Value value, const IoChange& change) {
  if (change.slice) value = slice(value, change.slice->axis, change.slice->start, change.slice->stop);
  if (change.perm) value = transpose(value, *change.perm);
  return cast(value, change.type);
}

void Editor::record_change(const IoChange& change) {
  IoChange* earlier = find_by(result_.io_changes, change.name, &IoChange::name);
  if (earlier == nullptr) return result_.io_changes.push_back(change);
  if (change.slice && earlier->slice) throw Bug("two rewrites cut the same output");
  if (change.slice) earlier->slice = change.slice;
  if (change.slice && earlier->perm) earlier->slice->axis = static_cast<int>((*earlier->perm)[change.slice->axis]);
  if (change.perm) earlier->perm = earlier->perm ? permuted(*earlier->perm, *change.perm) : change.perm;
  earlier->type = change.type;
}

Value Editor::change_input(Value value, const IoChange& change) {
  Tensor& input = add(value->node->op, value->name, {},
                      change.perm ? permuted(value->shape, *change.perm) : value->shape, change.type);
  input.name = value->name;
  input.fixed = false;
  std::ranges::replace(result_.inputs, value, &input);
  record_change({value->name, change.type, change.slice, change.perm});
  claimed_ = true;  // Its readers get what they got before, and no equality is at stake.
  return &input;
}

void Editor::change_output(Value value, const IoChange& change, Value result) {
  if (result != nullptr) claim(changed(value, change), result);
  for (NamedValue& output : result_.outputs) {
    if (output.value != value) continue;
    output.value = result != nullptr ? result : changed(value, change);
    record_change({output.name, change.type, change.slice, change.perm});
    ++result_.sites;
  }
}

void Editor::visit(Value value, const Rule& rule) {
  if (value->node->degenerate) return;
  site_ = value;
  rounding_ = value->rounding;
  stem_ = value->node->name;
  claimed_ = false;
  Value result = rule(*this, value);
  if (result == nullptr || result == value) return;
  if (value->is_output && result->type != value->type) return;  // The file declares another type than it computes.
  if (result->shape != value->shape || result->type != value->type) {
    throw Bug(fmt::format("a rewrite of {} gives {} for {}", value->node->op->type, to_string(result->shape),
                          to_string(value->shape)));
  }
  if (value->rounding && !same_rounding(result->rounding, value->rounding)) result = rounded(result, value->rounding);
  if (Tensor* tensor = own(result); tensor != nullptr && !value->is(kInput)) {
    tensor->name = value->name;
    // The name of the node that is replaced survives in a new one, unless that is a node of the file.
    const auto first = std::ranges::lower_bound(edits_->new_nodes, value->node->order, {}, &Node::order);
    if (tensor->node->op->origin == nullptr &&
        std::none_of(first, edits_->new_nodes.end(), [&](const Node& node) { return node.name == value->node->name; }))
      edits_->new_nodes[tensor->node->order.second - 1].name = value->node->name;
  }
  if (!claimed_) claim(value, result);
  edits_->replacements[value] = result;
}

Network Editor::finish() && {
  // A match counts unless a later one has swallowed it: something must still read it, or what was built for it.
  std::set<int> sites;
  Network network = rebuilt(result_, [&](Value value) {
    if (value->node->order.second > 0 || edits_->replacements.contains(value)) sites.insert(value->node->order.first);
    return current(value);
  });
  std::set<int> replaced;
  for (const auto& [before, after] : edits_->replacements) replaced.insert(before->node->order.first);
  network.sites += static_cast<int>(std::ranges::count_if(sites, [&](int site) { return replaced.contains(site); }));
  if (network.history) network.history->push_back(edits_);
  return network;
}

Network apply_rule(const Network& network, const Rule& rule, Reach reach) {
  Editor edit(network);
  for (const Node& node : *network.nodes) {
    if (node.opaque && reach == Reach::kPlainNodes) continue;
    for (const Tensor& output : node.outputs) {
      const bool read = output.is_output || !output.readers.empty();
      if (read && output.sized && output.elements() > 0) edit.visit(&output, rule);
    }
  }
  const bool untouched = edit.edits_->replacements.empty() && edit.result_.sites == network.sites;
  return untouched ? network : std::move(edit).finish();
}

}  // namespace hexfit::rewrite
