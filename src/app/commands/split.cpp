#include "qualcomm/deploy/split.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "app/answer/values.h"
#include "app/commands/folder.h"
#include "app/report/plan_json.h"
#include "app/report/terminal.h"
#include "base/text.h"
#include "qualcomm/deploy/rules.h"

namespace hexfit {
namespace {

constexpr int kMostParts = 256;

SplitOptions split_options(const Call& call, const Request& request) {
  SplitOptions options{.max_bytes = provider_rules().cap_bytes, .precision = request.precision.precision};
  const Setting parts{"--parts", call.value("--parts")};
  if (lower_case(parts.value) != "auto") {
    options.parts = static_cast<int>(parse_integer(parts, 1, kMostParts));
    options.max_bytes = std::numeric_limits<std::int64_t>::max();
  }
  if (const auto limit = call.find("--max-bytes")) options.max_bytes = parse_size(*limit, 1);
  return options;
}

std::vector<std::string> split_notes(const std::vector<SplitPart>& parts, const SplitOptions& options) {
  std::vector<std::string> notes;
  const std::int64_t cap = provider_rules().cap_bytes;
  if (std::any_of(parts.begin(), parts.end(), [&](const SplitPart& part) { return part.bytes > cap; }))
    notes.push_back(
        fmt::format("A part passes the {} cap on a graph; --parts auto stays under it.", format_bytes(cap)));
  if (is_what_if(options.precision))
    notes.push_back(
        fmt::format("The parts are sized as if {}, but keep the model's own types.", name(options.precision)));
  notes.emplace_back("Sizes are as the device holds them, without a spill buffer: `hexfit plan` on a part adds that.");
  return notes;
}

Json part_json(const SplitPart& part) {
  return Json::object({{"nodes", part.graph.nodes.size()},
                       {"weight_bytes", part.weight_bytes},
                       {"bytes", part.bytes},
                       {"crossing_bytes", part.crossing_bytes},
                       {"inputs", Json::list(part.graph.inputs)},
                       {"outputs", Json::list(part.graph.outputs)}});
}

Reply split(const Call& call) {
  const Request request = call.request();
  const SplitOptions options = split_options(call, request);
  const StaticModel source = make_static(with_document(request.model), request.import);
  const std::vector<SplitPart> parts = split_model(source, options);
  const std::string count = std::to_string(parts.size());
  std::vector<OutputFile> files;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::string name = fmt::format("part_{:0{}}_of_{}", i + 1, count.size(), count);
    std::ranges::move(part_document(source, name, parts[i].graph).files(name), std::back_inserter(files));
  }
  std::vector<std::string> notes = split_notes(parts, options);
  const std::vector<std::string> paths = write_folder(call, source, files, notes);
  std::vector<std::string> models = paths;
  std::erase_if(models, [](const std::string& path) { return !path.ends_with(".onnx"); });
  Rows rows{{"", "nodes", "weights", "in all", "hands on"}};
  for (std::size_t i = 0; i < parts.size(); ++i) {
    rows.push_back({models[i], format_count(std::ssize(parts[i].graph.nodes)), format_bytes(parts[i].weight_bytes),
                    format_bytes(parts[i].bytes), i + 1 < parts.size() ? format_bytes(parts[i].crossing_bytes) : ""});
  }
  const std::string text =
      paragraph(parts.size() == 1 ? "One part holds it all."
                                  : count +
                                        " parts. Run them in order, feeding each by name from the model's inputs and "
                                        "the outputs of the parts before it.") +
      table(rows, "lrrrr") + warning_lines("Incomplete", source.missing) + note_lines(notes);
  return {text,
          Json::object({{"parts", Json::list(models)},
                        {"details", Json::list(parts, part_json)},
                        {"files", Json::list(paths)},
                        {"complete", source.missing.empty()},
                        {"warnings", warnings_json({}, source.missing)},
                        {"notes", Json::list(notes)}}),
          source.missing.empty()};
}

}  // namespace

Command split_command() {
  return {.name = "split",
          .summary = "Cut a model into balanced parts that run one after another",
          .examples = {"split model.onnx --parts 2 -o parts",
                       "split decoder.onnx --parts auto --max-bytes 1GiB --context 4096 --chunk 128 -o prefill"},
          .options = {model_argument(),
                      {"--parts", "N|auto", "How many; auto is the fewest under the size cap on a graph", true},
                      folder_option(),
                      {"--max-bytes", "SIZE", "The most that a part may take on the device, such as 1GiB or 5000000"}},
          .takes = Takes::kAllOptions,
          .run = split};
}

}  // namespace hexfit
