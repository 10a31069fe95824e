// Follows which tensors each sequence holds, so that its readers can take them directly.
#include <fmt/format.h>

#include <algorithm>

#include "base/ranges.h"
#include "onnx/document/limits.h"
#include "onnx/write/flatten_steps.h"

namespace hexfit {
namespace {

/// The position that an operand gives, from 0 to `last`, which it is if the operand is left out.
std::optional<std::int64_t> position_at(Draft& draft, const file::Node& node, std::size_t operand, std::int64_t length,
                                        std::int64_t last) {
  const bool given = operand < node.inputs.size() && !node.inputs[operand].empty();
  const std::optional<Attributes::Ints> values = given ? draft.integers(node.inputs[operand]) : Attributes::Ints{last};
  if (!values || values->size() != 1) return std::nullopt;
  const std::int64_t at = (*values)[0] < 0 ? (*values)[0] + length : (*values)[0];
  return at >= 0 && at <= last ? std::optional(at) : std::nullopt;
}

std::optional<Draft::Names> split_items(Draft& draft, const file::Node& node) {
  const Port* whole = draft.port(node.inputs[0]);
  std::int64_t axis = node.attributes.integer("axis", 0);
  if (whole == nullptr || axis < -whole->shape.size() || axis >= whole->shape.size()) return std::nullopt;
  axis += axis < 0 ? whole->shape.size() : 0;
  const std::int64_t length = whole->shape[static_cast<int>(axis)];
  const bool given = node.inputs.size() > 1 && !node.inputs[1].empty();
  std::optional<Attributes::Ints> sizes = given ? draft.integers(node.inputs[1]) : Attributes::Ints{1};
  if (!sizes) return std::nullopt;
  if (!given || draft.port(node.inputs[1])->shape.empty()) {
    const std::int64_t share = std::min((*sizes)[0], kMaxElements);
    if (share < 1 || length / share > kMaxTrips) return std::nullopt;
    sizes->assign(ceil_div(length, share), share);  // Slice cuts the last one short.
  }
  const bool drops_axis = !given && node.attributes.integer("keepdims", 1) == 0;
  std::int64_t end = 0;
  return mapped(*sizes, [&](std::int64_t size) {
    end += std::clamp<std::int64_t>(size, 0, length);
    if (drops_axis) return draft.element(node.inputs[0], axis, end - 1);
    return draft.add("Slice", {node.inputs[0], draft.constant({1}, {end - std::clamp<std::int64_t>(size, 0, length)}),
                               draft.constant({1}, {end}), draft.constant({1}, {axis})});
  });
}

std::optional<Draft::Names> edited_items(Draft& draft, const file::Node& node, Draft::Names items) {
  const std::int64_t length = std::ssize(items);
  if (node.op_type == "Identity") return items;
  if (node.op_type == "SequenceInsert" && node.inputs.size() > 1) {
    const std::optional<std::int64_t> at = position_at(draft, node, 2, length, length);
    if (!at) return std::nullopt;
    items.insert(items.begin() + *at, node.inputs[1]);
    return items;
  }
  const std::optional<std::int64_t> at =
      node.op_type == "SequenceErase" ? position_at(draft, node, 1, length, length - 1) : std::nullopt;
  if (!at) return std::nullopt;
  items.erase(items.begin() + *at);
  return items;
}

/// Each result is built anew from the tensors that the copies of the body give.
bool map_items(Draft& draft, const file::Node& node, const SequenceItems& sequences) {
  const std::size_t length = sequences.at(node.inputs[0]).size();
  const auto is_known = [&](const std::string& name) {
    return sequences.contains(name) ? sequences.at(name).size() == length : draft.port(name) != nullptr;
  };
  if (length == 0 || node.graphs.size() != 1 || !std::ranges::all_of(node.inputs, is_known) ||
      !draft.has_room(*node.graphs[0].second, static_cast<std::int64_t>(length)))
    return false;
  std::vector<Draft::Names> results;
  for (std::size_t i = 0; i < length; ++i) {
    const auto item = [&](const std::string& name) { return sequences.contains(name) ? sequences.at(name)[i] : name; };
    results.push_back(mapped(node.outputs, [&](const std::string&) { return draft.new_name("item"); }));
    draft.add_body(node.graphs[0].first, fmt::format("{}/{}/", node.name, i), mapped(node.inputs, item), results[i]);
  }
  for (std::size_t i = 0; i < node.outputs.size(); ++i)
    draft.add("SequenceConstruct", mapped(results, [&](const Draft::Names& one) { return one[i]; }), {},
              node.outputs[i]);
  return true;
}

/// At a position that is computed, the tensors must be alike, so that one can be gathered from their stack.
bool take_item(Draft& draft, const file::Node& node, const Draft::Names& items) {
  const std::int64_t length = std::ssize(items);
  if (node.inputs.size() != 2 || items.empty()) return false;
  if (const std::optional<std::int64_t> at = position_at(draft, node, 1, length, length - 1)) {
    draft.add("Identity", {items[*at]}, {}, node.outputs[0]);
    return true;
  }
  const auto port_of = [&](std::int64_t i) { return draft.port(fmt::format("{}[{}]", node.inputs[0], i)); };
  const Port* position = draft.port(node.inputs[1]);
  if (position == nullptr || !position->shape.empty() || draft.is_uncertain(node.inputs[0])) return false;
  for (std::int64_t i = 0; i < length; ++i) {
    if (port_of(i) == nullptr || port_of(i)->shape != port_of(0)->shape) return false;
  }
  draft.add("Gather", {draft.stack(items, 0), node.inputs[1]}, {}, node.outputs[0]);
  return true;
}

bool read_items(Draft& draft, const file::Node& node, const Draft::Names& items) {
  if (node.op_type == "SequenceAt") return take_item(draft, node, items);
  if (node.op_type == "SequenceLength") {
    draft.add("Identity", {draft.constant({}, {std::ssize(items)})}, {}, node.outputs[0]);
    return true;
  }
  if (node.op_type != "ConcatFromSequence" || items.empty()) return false;
  const std::int64_t axis = node.attributes.integer("axis", 0);
  if (node.attributes.integer("new_axis", 0) != 0) {
    draft.stack(items, axis, node.outputs[0]);
  } else {
    draft.add("Concat", items, {{"axis", axis}}, node.outputs[0]);
  }
  return true;
}

}  // namespace

bool unpack_sequence(Draft& draft, const file::Node& node, SequenceItems& sequences) {
  std::optional<Draft::Names> items;
  if (node.op_type == "SequenceEmpty" || node.op_type == "SequenceConstruct") {
    items = node.inputs;
  } else if (node.op_type == "SplitToSequence" && !node.inputs.empty()) {
    items = split_items(draft, node);
  } else if (!node.inputs.empty() && sequences.contains(node.inputs[0])) {
    if (node.op_type == "SequenceMap") return map_items(draft, node, sequences);
    if (read_items(draft, node, sequences.at(node.inputs[0]))) return true;
    items = edited_items(draft, node, sequences.at(node.inputs[0]));
  }
  if (items) sequences[node.outputs[0]] = std::move(*items);
  return false;
}

}  // namespace hexfit
