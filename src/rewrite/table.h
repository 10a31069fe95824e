// Every rewrite, and what a list of them makes of a network.
#pragma once

#include <string_view>
#include <vector>

#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {

/// Rewrites of the table, in its order.
using Recipe = std::vector<const Rewrite*>;

[[nodiscard]] inline bool is_repair(const Rewrite* rewrite) { return rewrite->choice == Choice::kRepair; }

/// In the order in which they are applied, whichever are chosen. The repairs come first.
[[nodiscard]] const std::vector<Rewrite>& rewrites();

/// One rewrite, and then the merging of the reshapes and transposes that it leaves side by side.
[[nodiscard]] Network apply_rewrite(const Rewrite& rewrite, const Network& network, const Context& context);

[[nodiscard]] std::string_view name(Exactness exactness);
/// As --allow-io takes it.
[[nodiscard]] std::string_view name(IoKind kind);

}  // namespace hexfit::rewrite
