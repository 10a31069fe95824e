// Which nodes of a file feed which: their order, and the part between chosen tensors.
#pragma once

#include <string>
#include <vector>

#include "onnx/document/onnx_file.h"

namespace hexfit::file {

/// Its inputs, and what its subgraphs read.
[[nodiscard]] std::vector<std::string> reads_of(const Node& node);

/// Puts each node after those that it reads, keeping the file's order where it can. Throws BadInput for a cycle.
void sort_nodes(Graph& graph);

/// Appends the names that `graph` reads from the graphs around it.
void append_free_names(const Graph& graph, std::vector<std::string>& names);

/// The nodes of a graph that some tensors need, with the values at its borders.
struct Selection {
  std::vector<const Node*> nodes;
  std::vector<const Tensor*> initializers;
  std::vector<ValueInfo> inputs;
  std::vector<std::string> outputs;
};

/// Stops at `from`, which become inputs. Without `to`, ends at the graph's outputs that depend on `from`. Throws
/// BadInput, with the nearest name, for a tensor that the graph lacks.
[[nodiscard]] Selection select(const Graph& graph, const std::vector<std::string>& from,
                               const std::vector<std::string>& to);

}  // namespace hexfit::file
