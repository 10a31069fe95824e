// What a device measured: the profiling CSV of ONNX Runtime's QNN provider, or the summary of Qualcomm's HTP analysis
// (QHAS).
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace hexfit {

struct ProfiledNode {
  std::string name;  ///< The provider's, which is the ONNX node's with suffixes.
  std::string op;    ///< Qualcomm's type for it; the CSV has none.
  double cycles = 0;
};

struct ProfiledGraph {
  double ms = 0;      ///< Of one run on the NPU, without the call.
  double cycles = 0;  ///< The whole, of which each node has a share.
  int runs = 1;       ///< That these figures are taken from.
  std::vector<ProfiledNode> nodes;
};

struct Profile {
  /// Whether cycles are those of the critical path, and so times. The CSV's are summed over units that work at once.
  bool is_qhas = false;
  std::vector<ProfiledGraph> graphs;  ///< They run one after another.
  std::optional<std::int64_t> read_total;
  std::optional<std::int64_t> write_total;
  std::vector<std::string> notes;
};

/// Tells the two formats apart by their contents. `origin` names the text in errors. Throws BadInput unless it holds a
/// whole run.
[[nodiscard]] Profile parse_profile(std::string text, const std::string& origin);

}  // namespace hexfit
