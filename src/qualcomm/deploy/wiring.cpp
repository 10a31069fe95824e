#include "qualcomm/deploy/wiring.h"

#include <unordered_map>
#include <unordered_set>

namespace hexfit {
namespace {

constexpr const char* kWiringFormat = "hexfit-parts";

/// A tensor whose shape depends on the data has nulls.
Json wired_port_json(const StaticModel& model, const std::string& tensor) {
  const auto port = model.ports.find(tensor);
  const bool known = port != model.ports.end();
  return Json::object({{"name", tensor},
                       {"dtype", known ? Json(name(port->second.type)) : Json()},
                       {"shape", known ? Json::list(port->second.shape) : Json()}});
}

}  // namespace

Json wiring_json(const StaticModel& model, const std::vector<SplitPart>& parts, const std::vector<std::string>& files) {
  std::unordered_map<std::string, Json::List> readers;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    for (const std::string& input : parts[i].graph.inputs) readers[input].emplace_back(files[i]);
  }
  for (const std::string& output : model.whole.outputs) readers[output].emplace_back("output");
  std::unordered_map<std::string, std::string> writers;
  const auto input_json = [&](const std::string& tensor) {
    Json json = wired_port_json(model, tensor);
    json["from"] = writers.contains(tensor) ? writers.at(tensor) : "input";
    return json;
  };
  const auto output_json = [&](const std::string& tensor) {
    Json json = wired_port_json(model, tensor);
    json["to"] = readers[tensor];
    return json;
  };
  Json::List list;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const file::Part& graph = parts[i].graph;
    list.push_back(Json::object({{"file", files[i]},
                                 {"inputs", Json::list(graph.inputs, input_json)},
                                 {"outputs", Json::list(graph.outputs, output_json)}}));
    for (const std::string& output : graph.outputs) writers[output] = files[i];
  }
  return Json::object({{"format", kWiringFormat}, {"version", 1}, {"parts", list}});
}

bool is_own_wiring(std::string_view text) {
  return text.starts_with(std::string("{\n  \"format\": \"") + kWiringFormat + "\",\n");
}

std::vector<std::string> crossing_after(const std::vector<SplitPart>& parts, std::size_t part) {
  std::unordered_set<std::string> read_later;
  for (std::size_t i = part + 1; i < parts.size(); ++i)
    read_later.insert(parts[i].graph.inputs.begin(), parts[i].graph.inputs.end());
  std::vector<std::string> tensors;
  for (std::size_t i = part + 1; i-- > 0;) {  // The part's own come first.
    for (const std::string& output : parts[i].graph.outputs) {
      if (read_later.contains(output)) tensors.push_back(output);
    }
  }
  return tensors;
}

}  // namespace hexfit
