// The steps of `flatten`. Each writes what replaces a node, if it can, and says whether it did.
#pragma once

#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "onnx/write/draft.h"

namespace hexfit {

bool inline_function(Draft& draft, const file::Node& call);
bool inline_branch(Draft& draft, const file::Node& node);
/// The two operands of each Where, whose shapes are still to be compared.
using Alternatives = std::vector<std::pair<std::string, std::string>>;
bool inline_both_branches(Draft& draft, const file::Node& node, Alternatives& alternatives);
bool unroll_loop(Draft& draft, const file::Node& node);
bool slice_as_gather(Draft& draft, const file::Node& node);

/// The tensors of each sequence so far.
using SequenceItems = std::unordered_map<std::string, Draft::Names>;
/// Replaces only the nodes that read tensors out. Those that build a sequence stay until nothing reads it.
bool unpack_sequence(Draft& draft, const file::Node& node, SequenceItems& sequences);

}  // namespace hexfit
