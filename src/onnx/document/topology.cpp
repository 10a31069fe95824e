#include "onnx/document/topology.h"

#include <fmt/format.h>

#include <algorithm>
#include <queue>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "base/text.h"

namespace hexfit::file {
namespace {

using NameSet = std::unordered_set<std::string_view>;

template <typename Visit>
void for_each_read(const Node& node, const Visit& visit) {
  for (const std::string& name : node.inputs) {
    if (!name.empty()) visit(name);
  }
  for (const std::string& name : node.captures) visit(name);
}

/// Inputs and initializers.
NameSet given_names(const Graph& graph) {
  NameSet names;
  for (const ValueInfo& input : graph.inputs) names.insert(input.name);
  for (const Tensor& initializer : graph.initializers) names.insert(initializer.name);
  return names;
}

NameSet defined_names(const Graph& graph) {
  NameSet names = given_names(graph);
  for (const Node& node : graph.nodes) names.insert(node.outputs.begin(), node.outputs.end());
  names.erase("");
  return names;
}

void check_names(const Graph& graph, const std::vector<std::string>& names, std::string_view option) {
  if (names.empty()) return;
  const NameSet defined = defined_names(graph);
  for (const std::string& name : names) {
    if (defined.contains(name)) continue;
    std::vector<std::string> all(defined.begin(), defined.end());
    std::sort(all.begin(), all.end());
    throw BadInput(fmt::format("{}: the model has no tensor \"{}\"", option, printable(name)),
                   fmt::format("the nearest name is \"{}\"", printable(nearest(name, all))));
  }
}

std::vector<std::string> outputs_after(const Graph& graph, const std::vector<std::string>& from) {
  NameSet reached(from.begin(), from.end());
  for (const Node& node : graph.nodes) {
    bool reads = false;
    for_each_read(node, [&](const std::string& name) { reads = reads || reached.contains(name); });
    if (reads) reached.insert(node.outputs.begin(), node.outputs.end());
  }
  std::vector<std::string> outputs;
  for (const ValueInfo& output : graph.outputs) {
    if (from.empty() || reached.contains(output.name)) outputs.push_back(output.name);
  }
  return outputs;
}

ValueInfo declaration(const Graph& graph, const std::string& name) {
  for (const auto* list : {&graph.inputs, &graph.outputs, &graph.value_info}) {
    for (const ValueInfo& info : *list) {
      if (info.name == name) return info;
    }
  }
  return {.name = name};
}

}  // namespace

std::vector<std::string> reads_of(const Node& node) {
  std::vector<std::string> names;
  for_each_read(node, [&](const std::string& name) { names.push_back(name); });
  return names;
}

void sort_nodes(Graph& graph) {
  const std::size_t count = graph.nodes.size();
  const NameSet given = given_names(graph);
  std::unordered_map<std::string_view, std::size_t> producer;
  for (std::size_t i = count; i-- > 0;) {
    // Of two nodes that write one name the last counts, as in ONNX Runtime; some graph editors rely on that.
    for (std::string& name : graph.nodes[i].outputs) {
      if (!producer.emplace(name, i).second) name.clear();
    }
  }
  std::vector<std::vector<std::size_t>> followers(count);
  std::vector<int> waiting(count);
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
  for (std::size_t i = 0; i < count; ++i) {
    for_each_read(graph.nodes[i], [&](const std::string& name) {
      const auto found = producer.find(name);
      if (found == producer.end() || (found->second >= i && given.contains(name))) return;
      followers[found->second].push_back(i);
      ++waiting[i];
    });
    if (waiting[i] == 0) ready.push(i);
  }
  std::vector<Node> sorted;
  sorted.reserve(count);
  while (!ready.empty()) {
    const std::size_t next = ready.top();
    ready.pop();
    sorted.push_back(std::move(graph.nodes[next]));
    for (const std::size_t follower : followers[next]) {
      if (--waiting[follower] == 0) ready.push(follower);
    }
  }
  const auto stuck = std::find_if(waiting.begin(), waiting.end(), [](int reads) { return reads > 0; });
  if (stuck != waiting.end()) {
    throw BadInput(fmt::format("the graph has a cycle, at or before node \"{}\"",
                               printable(graph.nodes[stuck - waiting.begin()].name)),
                   "export the model again");
  }
  graph.nodes = std::move(sorted);
}

void append_free_names(const Graph& graph, std::vector<std::string>& names) {
  NameSet seen = defined_names(graph);
  const auto read = [&](const std::string& name) {
    if (seen.insert(name).second) names.push_back(name);
  };
  for (const Node& node : graph.nodes) for_each_read(node, read);
  for (const ValueInfo& output : graph.outputs) read(output.name);
}

Selection select(const Graph& graph, const std::vector<std::string>& from, const std::vector<std::string>& to) {
  check_names(graph, from, "--from");
  check_names(graph, to, "--to");
  Selection part;
  NameSet ends;
  const std::vector<std::string> wanted = to.empty() ? outputs_after(graph, from) : to;
  for (const std::string& name : wanted) {
    if (ends.insert(name).second) part.outputs.push_back(name);
  }
  if (part.outputs.empty()) {
    throw from.empty() ? BadInput("the model has no outputs", "export it again")
                       : BadInput("no output of the model depends on the tensors of --from", "add --to TENSOR");
  }

  const NameSet cut(from.begin(), from.end());
  NameSet needed = std::move(ends);
  const auto is_needed = [&](const std::string& name) { return needed.contains(name) && !cut.contains(name); };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::none_of(node->outputs.begin(), node->outputs.end(), is_needed)) continue;
    part.nodes.push_back(&*node);
    for_each_read(*node, [&](const std::string& name) { needed.insert(name); });
  }
  std::reverse(part.nodes.begin(), part.nodes.end());

  const bool whole = from.empty() && to.empty();
  NameSet taken;  // An initializer that is also listed as an input is a weight.
  for (const Tensor& initializer : graph.initializers) {
    if (!whole && !is_needed(initializer.name)) continue;
    part.initializers.push_back(&initializer);
    taken.insert(initializer.name);
  }
  for (const std::string& name : from) {
    if (!needed.contains(name)) {
      throw BadInput(fmt::format("--from: no chosen output depends on \"{}\"", printable(name)),
                     "leave it out, or choose a later tensor with --to");
    }
    if (taken.insert(name).second) part.inputs.push_back(declaration(graph, name));
  }
  for (const ValueInfo& input : graph.inputs) {
    if ((whole || needed.contains(input.name)) && taken.insert(input.name).second) part.inputs.push_back(input);
  }
  return part;
}

}  // namespace hexfit::file
