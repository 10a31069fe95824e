// A model's nodes as its file has them, with local functions inlined. A runtime decides on these what it takes, so
// nothing is folded or decomposed here.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "ir/ops/attributes.h"

namespace hexfit {

struct FileTensor {
  enum class Origin : std::uint8_t {
    kResult,
    kInput,
    kWeight,
    kListedWeight,  ///< It is also listed as an input, so a caller may replace it.
  };
  std::string name;
  Origin origin = Origin::kResult;
  std::optional<DType> type;     ///< Nothing for a sequence, and past a gap.
  Dims shape;                    ///< If it has a type. It may rest on --assume.
  std::optional<DType> encoded;  ///< The type that an encodings file gives it.
  ConstantPtr encoded_scale;     ///< And its scale, if it has one for all its elements.
  ConstantPtr values;            ///< If they follow from weights and shapes.
  bool declared = false;         ///< The file gives each of its extents.
  bool inner = false;            ///< In a function or a subgraph, where --from and --to do not reach.
};

struct FileNode;

struct FileBranch {
  std::vector<FileNode> nodes;
  std::vector<int> results;
};

/// Tensors go by their positions in `FileGraph::tensors`, and -1 is one that is left out.
struct FileNode {
  std::string name;
  std::string op_type;  ///< As in `SourceNode`.
  int opset = 0;
  Attributes attributes;
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<int> captures;         ///< What its subgraphs read from outside.
  std::vector<FileBranch> branches;  ///< Those of its subgraphs that could be imported; of a loop, the last trip.
  bool decided = false;              ///< The import knew all its branches, trips and lengths, perhaps by --assume.
};

struct FileGraph {
  std::vector<FileTensor> tensors;
  std::vector<FileNode> nodes;
  std::vector<int> outputs;
};

}  // namespace hexfit
