// The repairs that are made as a model is read, because no other rewrite can see past what they remove.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {

/// Their rows in the table. A network has been through them, so their `apply` finds nothing.
[[nodiscard]] std::vector<Rewrite> openings();

struct Opened {
  Network network;
  std::vector<std::pair<const Rewrite*, int>> steps;  ///< Each with the count of its places.
  std::vector<std::string> notes;                     ///< The conditions under which the network is equal.
  bool rests_on_assumptions = false;
  bool flattened = false;  ///< Nodes were replaced, which no `history` of the network shows.
};

/// Binds and folds a model, with those of `openings` that are in `allowed`. `has_rejections` says whether any node of
/// a model would leave the NPU.
[[nodiscard]] Opened open_model(const ModelSource& source, const ImportOptions& options,
                                const std::vector<const Rewrite*>& allowed,
                                const std::function<bool(const ModelSource&)>& has_rejections);

}  // namespace hexfit::rewrite
