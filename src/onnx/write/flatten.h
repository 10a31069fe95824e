// Writes a graph as plain nodes on tensors of fixed shape, where bound dimensions and constants decide what it does.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>

#include "onnx/import/import.h"

namespace hexfit {

enum class Flattening : std::uint8_t {
  kFunctions,     ///< A call becomes the function's nodes.
  kBranches,      ///< An If becomes the branch that it takes.
  kOpenBranches,  ///< An If that the data decides becomes both branches and a Where, if their results are alike.
  kLoops,         ///< A Loop or a Scan becomes a copy of its body for each trip.
  kSequences,     ///< What is read from a sequence is read from its tensors.
  kSlices,        ///< A Slice of fixed length from a computed start becomes a Gather. It must stay in bounds.
};

struct Flattened {
  ModelSource source;
  std::map<Flattening, int> counts;  ///< Of the nodes that were replaced.
  bool rests_on_assumptions = false;
};

/// `source` has its document. Its inputs stay, even those that nothing reads any more. Throws BadInput for whatever
/// `import_source` refuses. Both branches of an If are computed only if the model otherwise `needs_repair`.
[[nodiscard]] Flattened flatten(ModelSource source, const ImportOptions& options, const std::set<Flattening>& kinds,
                                const std::function<bool(const ModelSource&)>& needs_repair);

}  // namespace hexfit
