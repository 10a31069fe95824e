// What a rewrite is. To add one, write a file here that returns its Rewrite, give it a row in rewrite/table.cpp, a test
// in tests/python/rewrites, and its evidence in docs/rewrites.md. remove_no_ops.cpp is a short one to copy.
#pragma once

#include <string_view>

#include "rewrite/network/editor.h"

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
  kUnlessSlower,  ///< It removes work, so it needs no forecast of a gain.
  kIfQuicker,
  kIfQuickerOrToQuantize,  ///< The provider does it too, but a quantiser runs before the provider.
  kWithItsGroup,           ///< These gain only together, so each of their combinations is tried.
};

/// For a rewrite that changes how the compiler tiles a whole transformer: the ratio of times by its estimate, over that
/// by the forecast. It only helps to choose, and enters no time that is shown. docs/optimize.md has the pairs.
struct Bias {
  double in_float = 1;
  double quantized = 1;
};

struct Context {
  bool is_quantized = false;
  bool will_be_quantized = false;
  /// The user has named the rewrite. It then applies also where the compiler has shown a harm that no forecast sees.
  bool forced = false;
};

struct Rewrite {
  std::string_view name;
  std::string_view summary;  ///< What it does, as an order: "fold scales into weights".
  Exactness exactness = Exactness::kEqual;
  Choice choice = Choice::kIfQuicker;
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

}  // namespace hexfit::rewrite
