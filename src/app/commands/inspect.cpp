#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "app/answer/answer.h"
#include "app/commands/command.h"
#include "app/report/plan_json.h"
#include "app/report/terminal.h"
#include "base/text.h"

namespace hexfit {
namespace {

using Counts = std::vector<std::pair<std::string, int>>;

/// The commonest first.
Counts operator_counts(const Model& model) {
  std::map<std::string, int> by_type;
  for (const SourceNode& node : *model.source) ++by_type[node.op_type];
  Counts counts(by_type.begin(), by_type.end());
  std::stable_sort(counts.begin(), counts.end(), [](const auto& a, const auto& b) { return a.second > b.second; });
  return counts;
}

Counts pattern_counts(const PatternCounts& patterns) {
  return {{"attention_blocks", patterns.attention_blocks},
          {"rope_applications", patterns.rope_applications},
          {"kv_cache_tensors", patterns.kv_cache_tensors},
          {"moe_blocks", patterns.moe_blocks}};
}

Json counts_json(const Counts& counts) {
  Json json = Json::object();
  for (const auto& [key, count] : counts) json[key] = count;
  return json;
}

Json ports_json(const std::vector<Port>& ports) {
  return Json::list(ports, [](const Port& port) {
    return Json::object({{"name", port.name}, {"dtype", name(port.type)}, {"shape", Json::list(port.shape)}});
  });
}

std::string ports_text(const char* title, const std::vector<Port>& ports) {
  constexpr std::size_t kShown = 8;
  Rows rows;
  for (const Port& port : ports) {
    if (rows.size() < kShown) rows.push_back({port.name, std::string(name(port.type)), to_string(port.shape)});
  }
  const std::size_t hidden = ports.size() - rows.size();
  return fmt::format("\n{}\n{}", title, table(rows)) +
         (hidden > 0 ? fmt::format("  and {} more; --json lists them\n", hidden) : "");
}

std::string counts_text(const char* title, const Counts& counts) {
  std::string list;
  for (auto [key, count] : counts) {
    std::replace(key.begin(), key.end(), '_', ' ');
    if (count > 0) list += fmt::format("{}{} {}", list.empty() ? "" : ", ", count, key);
  }
  return paragraph(fmt::format("{}: {}", title, list.empty() ? "none" : list), 2);
}

Reply inspect(const Call& call) {
  const Model model = load_model(call.request());
  const Counts operators = operator_counts(model);
  const Counts patterns = pattern_counts(model.patterns);
  return {
      paragraph(fmt::format("{}: {} nodes, {} of weights, {} multiply-accumulates", model.name,
                            format_count(model.nodes), format_bytes(model.weight_bytes), format_count(model.macs))) +
          ports_text("Inputs", model.inputs) + ports_text("Outputs", model.outputs) + "\n" +
          counts_text("Operators that run", operators) + counts_text("Patterns", patterns) +
          warning_lines("Incomplete", model.missing) + warning_lines("Warning", model.warnings) +
          note_lines(model.notes),
      Json::object({{"model", model.name},
                    {"complete", model.missing.empty()},
                    {"nodes", model.nodes},
                    {"weight_bytes", model.weight_bytes},
                    {"macs", model.macs},
                    {"inputs", ports_json(model.inputs)},
                    {"outputs", ports_json(model.outputs)},
                    {"operators", counts_json(operators)},
                    {"unknown_ops", Json::list(model.unknown_ops)},
                    {"patterns", counts_json(patterns)},
                    {"warnings", warnings_json(model, model.warnings)},
                    {"notes", Json::list(model.notes)}}),
      model.missing.empty()};
}

}  // namespace

Command inspect_command() {
  return {.name = "inspect",
          .summary = "What is in a model: inputs, operators, weights, MACs, recognised patterns?",
          .examples = {"inspect model.onnx", "inspect decoder.onnx --context 1024 --json"},
          .options = {model_argument()},
          .takes = Takes::kModelOptions,
          .run = inspect};
}

}  // namespace hexfit
