// A graph with what its file says about it, and what we could not make of it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace hexfit {

struct Warning {
  std::string code;  ///< Stable, in snake case.
  std::string node;
  std::string message;
  std::string fix;
};

struct Port {
  std::string name;
  DType type = DType::kFloat32;
  Dims shape;
};

/// A node of the file that runs on the device: shape arithmetic and operations on weights are left out.
struct SourceNode {
  std::string name;
  std::string op_type;  ///< With its domain in front, unless that is the default: "com.microsoft.MoE".
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

struct PatternCounts {
  int attention_blocks = 0;
  int rope_applications = 0;
  int kv_cache_tensors = 0;
  int moe_blocks = 0;
};

/// A key or value cache, by the names of its graph input and output.
struct KvCache {
  std::string past;
  std::string present;
  std::int64_t past_elements = 0;
  std::int64_t present_elements = 0;
};

struct FileGraph;

struct Model {
  Graph graph;
  std::string name;          ///< The file's name, without its folder.
  std::string hash;          ///< Of the graph in the file, in hexadecimal.
  bool from_config = false;  ///< Built from a config.json, so its nodes are ours and not an exporter's.
  std::int64_t nodes = 0;
  std::int64_t weight_bytes = 0;  ///< Initializers as stored.
  std::int64_t macs = 0;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  /// Only the import adds to it, and copies of the model share it.
  std::shared_ptr<std::vector<SourceNode>> source = std::make_shared<std::vector<SourceNode>>();
  std::shared_ptr<const FileGraph> file_graph;  ///< Null unless it comes from an ONNX file.
  std::vector<std::string> unknown_ops;
  std::vector<Warning> missing;  ///< What could not be sized or priced. Any makes the answer incomplete.
  std::vector<Warning> warnings;
  std::vector<std::string> notes;  ///< Assumptions, one sentence each, that the answer prints.
  PatternCounts patterns;
  std::vector<KvCache> caches;
  std::int64_t context = 0;  ///< For a decoder: tokens in all, and tokens in this call. Otherwise 0.
  std::int64_t chunk = 0;
};

}  // namespace hexfit
