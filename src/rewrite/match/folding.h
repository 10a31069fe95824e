// An operator above rank 4 sees its operands with axes of extent 1 dropped, and with neighbouring axes merged wherever
// it treats them alike.
#pragma once

#include "rewrite/network/editor.h"

namespace hexfit::rewrite {

inline constexpr int kFastRank = 4;

/// The elements of `value`, in another shape, from a node of rank 4. Null if its axes do not merge so far.
[[nodiscard]] Value folded_operator(Editor& edit, Value value);

}  // namespace hexfit::rewrite
