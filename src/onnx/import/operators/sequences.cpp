// Sequences and optionals. Their structure must be known before the run, so they leave no trace in the graph.
#include <fmt/format.h>

#include <algorithm>

#include "onnx/document/limits.h"
#include "onnx/import/operators/common.h"
#include "onnx/import/operators/families.h"
#include "onnx/import/session.h"

namespace hexfit {
namespace {

std::vector<TensorId> items_of(const NodeContext& node) {
  const Value value = node.value(0);
  expect(value.kind == Value::Kind::kSequence, "its first input is no sequence");
  return *value.items;
}

void set_items(NodeContext& node, std::vector<TensorId> items) {
  node.session().set_result(0, Value::sequence(std::move(items)));
}

/// The position at input `index`, from 0 to `last`, which it is if that input is left out.
std::int64_t position(const NodeContext& node, int index, std::int64_t length, std::int64_t last) {
  const std::int64_t given = node.has_input(index) ? node.known_int(index) : last;
  const std::int64_t at = given < 0 ? given + length : given;
  if (at < 0 || at > last) throw BadInput(fmt::format("a sequence of {} tensors has no position {}", length, given));
  return at;
}

void construct(NodeContext& node) { set_items(node, node.inputs(node.input_count())); }

void insert(NodeContext& node) {
  std::vector<TensorId> items = items_of(node);
  items.insert(items.begin() + position(node, 2, std::ssize(items), std::ssize(items)), node.input(1));
  set_items(node, std::move(items));
}

void erase(NodeContext& node) {
  std::vector<TensorId> items = items_of(node);
  items.erase(items.begin() + position(node, 1, std::ssize(items), std::ssize(items) - 1));
  set_items(node, std::move(items));
}

void at(NodeContext& node) {
  const std::vector<TensorId> items = items_of(node);
  node.set_output(0, items[position(node, 1, std::ssize(items), std::ssize(items) - 1)]);
}

void concat_from_sequence(NodeContext& node) {
  Builder& b = node.builder();
  const std::vector<TensorId> items = items_of(node);
  expect(!items.empty(), "its sequence is empty");
  const std::int64_t axis = node.integer("axis");
  const bool stacks = node.flag("new_axis");
  node.set_output(0, stacks ? stack(b, items, axis) : b.concat(items, checked_axis(axis, b.shape(items[0]).size())));
}

void split_to_sequence(NodeContext& node) {
  Builder& b = node.builder();
  const int axis = checked_axis(node.integer("axis", 0), node.rank(0));
  const std::int64_t length = node.shape(0)[axis];
  NodeContext::Ints sizes = node.has_input(1) ? node.known_ints(1) : NodeContext::Ints{1};
  if (!node.has_input(1) || node.rank(1) == 0) {
    const std::int64_t share = std::min(sizes[0], kMaxElements);
    expect(share > 0, "its parts must not be empty");
    if (length / share > kMaxTrips) throw OverLimit("tensors in a sequence", kMaxTrips);
    sizes.assign(length / share, share);
    if (length % share != 0) sizes.push_back(length % share);
  }
  const bool drops_axis = node.integer("keepdims", 1) == 0 && !node.has_input(1);
  std::vector<TensorId> items;
  std::int64_t first = 0;
  for (const std::int64_t size : sizes) {
    expect(size >= 0 && size <= length - first, "its parts are longer than its input");
    items.push_back(drops_axis ? element_of(b, node.input(0), axis, first)
                               : b.slice(node.input(0), axis, first, first + size));
    first += size;
  }
  set_items(node, std::move(items));
}

}  // namespace

void add_sequences(TranslatorTable& table) {
  for (const char* name : {"Identity", "Optional", "OptionalGetElement"}) {
    table.add(name, [](NodeContext& node) {
      node.ignore({"type"});
      node.session().set_result(0, node.value(0));
    });
  }
  table.add("OptionalHasElement", [](NodeContext& node) {
    node.set_output(0, node.builder().scalar(node.value(0).kind == Value::Kind::kNone ? 0 : 1, DType::kBool));
  });
  table.add("SequenceEmpty", [](NodeContext& node) {
    node.ignore({"dtype"});
    construct(node);
  });
  table.add("SequenceConstruct", construct);
  table.add("SequenceInsert", insert);
  table.add("SequenceErase", erase);
  table.add("SequenceAt", at);
  table.add("SequenceLength", [](NodeContext& node) {
    node.set_output(0, int_literal(node.builder(), {}, {std::ssize(items_of(node))}));
  });
  table.add("ConcatFromSequence", concat_from_sequence);
  table.add("SplitToSequence", split_to_sequence);
}

}  // namespace hexfit
