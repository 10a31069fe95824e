// What the repairs of this folder share. Each writes all the results of a node at once, from simpler operators.
#pragma once

#include <string_view>
#include <vector>

#include "rewrite/rules/rule.h"

namespace hexfit::rewrite::write_out {

/// Gives a value for each result of the node that makes `site`, or none to leave the node. A result that nothing reads
/// may be null. In a quantised model the steps in between stay float, as they have no scales.
using Expansion = std::vector<Value> (*)(Editor& edit, Value site);

/// One pass over the nodes that the NPU would not take. It reaches those with empty operands too, such as a new cache.
[[nodiscard]] Network apply_expansion(const Network& network, const Context& context, Expansion expansion);

template <Expansion kExpansion>
[[nodiscard]] Network one_expansion(const Network& network, const Context& context) {
  return apply_expansion(network, context, kExpansion);
}

[[nodiscard]] inline const std::string& type_of(Value value) { return value->node->op->type; }
/// The type without "com.microsoft."; empty for any other domain.
[[nodiscard]] std::string_view microsoft_type(Value value);
[[nodiscard]] inline bool flag(Value value, std::string_view name) { return value->attributes().integer(name, 0) != 0; }
/// Whether anything reads this result of the node that makes `site`.
[[nodiscard]] bool is_read(Value site, int result);

/// 0, 1, ... along the one long axis of `shape`.
[[nodiscard]] Value count_up(Editor& edit, const Dims& shape, DType type = DType::kInt32);
[[nodiscard]] Value zeros(Editor& edit, const Dims& shape, DType type);
/// Either may be null.
[[nodiscard]] Value plus(Editor& edit, Value a, Value b);
/// These two add no node that would change nothing.
[[nodiscard]] Value scaled(Editor& edit, Value x, double factor);
[[nodiscard]] Value shifted(Editor& edit, Value x, double amount);
[[nodiscard]] Value clipped(Editor& edit, Value x, double low, double high);
/// One of `count` equal parts of an axis.
[[nodiscard]] Value part_of(Editor& edit, Value x, int axis, std::int64_t index, std::int64_t count);
/// An activation by its name in ONNX, with the parameters that are given. Null if it is not one.
[[nodiscard]] Value activated(Editor& edit, Value x, std::string_view name, const std::vector<double>& parameters);
/// One for each parameter that it takes.
[[nodiscard]] std::vector<double> default_parameters(std::string_view activation);
/// Those of `names` that the node has, for a new node of another type.
[[nodiscard]] NewAttributes copied_attributes(Value value, std::initializer_list<std::string_view> names);

}  // namespace hexfit::rewrite::write_out
