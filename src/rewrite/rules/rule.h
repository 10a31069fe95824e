// What a rewrite is. To add one, write a file here that returns its Rewrite, give it a row in rewrite/table.cpp, a test
// in tests/python/rewrites, and its evidence in docs/performance.md. remove_no_ops.cpp is a short one to copy.
#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "rewrite/network/editor.h"
#include "rewrite/network/standing.h"

namespace hexfit::rewrite {

enum class Exactness : std::uint8_t {
  kExact,        ///< The same bits.
  kEqual,        ///< The same in real arithmetic.
  kApproximate,  ///< Its summary says what differs.
};

/// The kinds of change to a model's inputs and outputs.
enum class IoKind : std::uint8_t { kNone, kLayout, kCache, kLogits, kTypes };

/// How the search decides on a rewrite.
enum class Choice : std::uint8_t {
  kRepair,        ///< It keeps on the NPU what would leave it, so it comes first and is taken whatever the time.
  kUnlessSlower,  ///< It removes work, so it needs no forecast of a gain.
  kIfQuicker,
  kIfQuickerOrToQuantize,  ///< The provider does it too. A quantiser runs before that, so it is then taken at any time.
  kWithItsGroup,           ///< These gain only together, so each of their combinations is tried.
};

/// For a rewrite that changes how the compiler tiles a whole transformer: the ratio of times by its estimate, over that
/// by the forecast. It only helps to choose, and enters no time that is shown. docs/performance.md has the pairs.
struct Bias {
  double in_float = 1;
  double quantized = 1;
};

/// The Concats of probabilities with large values, and which parts of each are the probabilities.
using UnlikeJoins = std::unordered_map<const Node*, std::vector<bool>>;

struct Context {
  bool is_quantized = false;
  bool will_be_quantized = false;
  bool will_have_8_bits = false;       ///< In its activations.
  bool quantizer_takes_hints = false;  ///< hexfit runs it, and so can hold single tensors at 16 bits.
  bool chip_has_float = true;
  /// The user has named the rewrite. It then applies also where the compiler has shown a harm that no forecast sees.
  bool forced = false;
  /// For repairs. It writes and imports the network, unless that is the one that it was last asked about.
  std::function<std::shared_ptr<const Rejections>(const Network&)> rejections;
  std::function<UnlikeJoins(const Network&)> unlike_joins;
};

struct Rewrite {
  std::string_view name;
  std::string_view summary;  ///< What it does, as an order: "fold scales into weights".
  Exactness exactness = Exactness::kEqual;
  Choice choice = Choice::kIfQuicker;
  bool guards_quantizing = false;  ///< A quantiser would break the model without it, so it is then taken at any cost.
  Bias bias;
  IoKind io = IoKind::kNone;
  std::string_view evidence;
  Network (*apply)(const Network& network, const Context& context) = nullptr;
};

/// The `apply` of a rewrite that is one pass of one rule.
template <Value (*kRule)(Editor&, Value)>
[[nodiscard]] Network one_pass(const Network& network, const Context&) {
  return apply_rule(network, kRule);
}

template <Value (*kRule)(Editor&, Value, const Context&)>
[[nodiscard]] Network one_pass(const Network& network, const Context& context) {
  return apply_rule(network, [&](Editor& edit, Value value) { return kRule(edit, value, context); });
}

/// One pass of a rule over the nodes that the NPU would not take, or over all if the rewrite is forced.
[[nodiscard]] inline Network apply_repair(const Network& network, const Context& context, const Rule& rule,
                                          Reach reach = Reach::kPlainNodes) {
  if (context.forced) return apply_rule(network, rule, reach);
  const std::shared_ptr<const Rejections> rejected = context.rejections(network);
  const auto if_rejected = [&](Editor& edit, Value value) {
    return rejected->nodes.contains(value->node) ? rule(edit, value) : nullptr;
  };
  return apply_rule(network, if_rejected, reach);
}

/// The `apply` of a repair that is one pass of one rule.
template <Value (*kRule)(Editor&, Value)>
[[nodiscard]] Network one_repair(const Network& network, const Context& context) {
  return apply_repair(network, context, kRule);
}

template <Value (*kRule)(Editor&, Value, const Context&)>
[[nodiscard]] Network one_repair(const Network& network, const Context& context) {
  return apply_repair(network, context, [&](Editor& edit, Value value) { return kRule(edit, value, context); });
}

}  // namespace hexfit::rewrite
