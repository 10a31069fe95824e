// The two commands that write ONNX files: export and split.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "answer/remarks.h"
#include "answer/values.h"
#include "base/text.h"
#include "commands/command.h"
#include "deploy/rules.h"
#include "export/onnx_writer.h"
#include "export/split.h"
#include "report/layout.h"
#include "report/plan_json.h"
#include "target/keys.h"

namespace hexfit {
namespace {

constexpr std::int64_t kMiB = 1 << 20;
constexpr int kMostParts = 256;
/// Also the file's stem, from which Qualcomm's converter names a graph. One that htp.json does not name gets 4 MiB.
constexpr const char* kGraphName = "model";
/// The power mode of the timings that the estimates are fitted to.
constexpr const char* kPowerMode = "burst";

Option folder_option() { return {"-o,--output", "DIR", "The folder to write into; it is made if it is missing", true}; }

/// Any word of the call may name a file that it reads.
std::vector<std::string> named_files(const Call& call) {
  std::vector<std::string> paths;
  for (const Setting& setting : call.settings) {
    if (setting.name != "MODEL" || !call.model_bytes) paths.push_back(setting.value);
  }
  return paths;
}

void note_absent(const Written& written, std::vector<std::string>& notes) {
  if (written.absent.empty()) return;
  notes.push_back(fmt::format("The weights are absent, so the references to them are kept: copy {}{} into the folder.",
                              written.absent[0],
                              written.absent.size() > 1 ? fmt::format(" and {} more", written.absent.size() - 1) : ""));
}

void refuse_what_ifs(const Request& request, const Machine& machine) {
  const PrecisionOptions& precision = request.precision;
  const bool quantises = is_what_if(precision.precision) ||
                         std::any_of(precision.exceptions.begin(), precision.exceptions.end(),
                                     [](const auto& exception) { return is_what_if(exception.second); });
  if (quantises || precision.kv_bits || !request.import.encodings.empty()) {
    throw BadInput("export cannot take a what-if precision, --kv-bits or encodings: hexfit does not quantise",
                   "quantise the model first, with AIMET or onnxruntime.quantization, and export that file");
  }
  if (request.simplify.append_kv_cache) {
    throw BadInput("export cannot take --kv-cache append, which is a what-if",
                   "export the model from its framework so that it returns only a cache's new rows");
  }
  if (machine.vtcm_bytes % kMiB != 0) {
    throw BadInput(
        fmt::format("Qualcomm's compiler takes only whole MiB of VTCM, not {}", format_bytes(machine.vtcm_bytes)),
        fmt::format("pass --vtcm {}", std::max<std::int64_t>(1, machine.vtcm_bytes / kMiB)));
  }
}

std::int64_t whole_number(const Target& target, std::string_view key) {
  return static_cast<std::int64_t>(target.number(key));
}

Json backend_config(const Machine& machine, int level) {
  const Target& target = machine.target;
  Json graph =
      Json::object({{"graph_names", Json::List{kGraphName}}, {"vtcm_mb", machine.vtcm_bytes / kMiB}, {"O", level}});
  const std::string& basis = target.facts.at("hvx_units").basis;
  if (basis == "published" || basis == "derived") graph["hvx_threads"] = whole_number(target, "hvx_units");
  graph["num_cores"] = machine.cores;
  Json device = Json::object();
  if (const std::int64_t id = whole_number(target, "soc_model")) device["soc_model"] = id;
  device["dsp_arch"] = target.arch;
  Json::List cores;
  for (int core = 0; core < machine.cores; ++core)
    cores.push_back(Json::object({{"core_id", core}, {"perf_profile", kPowerMode}}));
  device["cores"] = cores;
  return Json::object({{"graphs", Json::List{graph}}, {"devices", Json::List{device}}});
}

Json provider_options(const Machine& machine, int level) {
  const Target& target = machine.target;
  Json options = Json::object({{"backend_type", "htp"}});
  if (const std::int64_t id = whole_number(target, "soc_model")) options["soc_model"] = std::to_string(id);
  if (provider_rules().named_archs.contains(target.arch)) options["htp_arch"] = target.arch.substr(1);
  options["vtcm_mb"] = std::to_string(machine.vtcm_bytes / kMiB);
  options["htp_graph_finalization_optimization_mode"] = std::to_string(level);
  options["htp_performance_mode"] = kPowerMode;
  return options;
}

std::vector<std::string> export_notes(const Request& request, const Model& model, const Machine& machine) {
  std::vector<std::string> notes = model.notes;
  if (!request.target)
    notes.push_back(fmt::format("The target is the default, {}; --target chooses another.", kDefaultTarget));
  if (request.precision.precision != Precision::kNative || !request.precision.exceptions.empty())
    notes.emplace_back("The model keeps its own types: --precision changes none of the files.");
  if (machine.target.number("soc_model") == 0)
    notes.push_back(fmt::format("The soc_model of {} is not known, so it is left out.", full_name(machine.target)));
  if (machine.cores > 1) notes.emplace_back("Only htp.json asks for several cores: the provider has no such option.");
  return notes;
}

Reply export_model(const Call& call) {
  const Request request = call.request();
  const Machine machine = machine_for(request);
  refuse_what_ifs(request, machine);
  const StaticModel source = make_static(request.model, request.import);
  const Model model = choose_precision(load_model(request), {});
  const Deployment deployment = check_deployment(model, machine, 0);
  const std::vector<Warning> warnings = warnings_for(model, deployment);
  const Json config = backend_config(machine, request.vendor_level);
  const Json options = provider_options(machine, request.vendor_level);
  const Written written =
      write_parts(source, {{kGraphName, &source.whole}},
                  {{"htp.json", config.dump() + "\n"}, {"provider_options.json", options.dump() + "\n"}},
                  call.value("-o"), named_files(call));
  std::vector<std::string> notes = export_notes(request, model, machine);
  note_absent(written, notes);
  Rows rows;
  for (const std::string& path : written.files) rows.push_back({path});
  const std::string text =
      paragraph(fmt::format("{} with static shapes, for {} with {} of VTCM at optimisation level {}:", model.name,
                            full_name(machine.target), format_bytes(machine.vtcm_bytes), request.vendor_level)) +
      table(rows) + "\n" +
      paragraph(
          "Give provider_options.json to ONNX Runtime's QNNExecutionProvider. With Qualcomm's own tools, name "
          "htp.json as the config_file_path of the backend extensions.") +
      warning_lines("Incomplete", model.missing) + warning_lines("Warning", warnings) + note_lines(notes);
  return {text,
          Json::object({{"model", written.models[0]},
                        {"files", Json::list(written.files)},
                        {"htp", config},
                        {"provider_options", options},
                        {"complete", model.missing.empty()},
                        {"deployable", name(deployment.verdict)},
                        {"warnings", warnings_json(model, warnings)},
                        {"notes", Json::list(notes)}}),
          model.missing.empty()};
}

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
  const StaticModel source = make_static(request.model, request.import);
  const std::vector<SplitPart> parts = split_model(source, options);
  std::vector<PartToWrite> named;
  const std::string count = std::to_string(parts.size());
  named.reserve(parts.size());
  for (const SplitPart& part : parts)
    named.push_back({fmt::format("part_{:0{}}_of_{}", named.size() + 1, count.size(), count), &part.graph});
  const Written written = write_parts(source, named, {}, call.value("-o"), named_files(call));
  std::vector<std::string> notes = split_notes(parts, options);
  note_absent(written, notes);
  Rows rows{{"", "nodes", "weights", "in all", "hands on"}};
  for (std::size_t i = 0; i < parts.size(); ++i) {
    rows.push_back({written.models[i], format_count(std::ssize(parts[i].graph.nodes)),
                    format_bytes(parts[i].weight_bytes), format_bytes(parts[i].bytes),
                    i + 1 < parts.size() ? format_bytes(parts[i].crossing_bytes) : ""});
  }
  const std::string text =
      paragraph(parts.size() == 1 ? "One part holds it all."
                                  : count +
                                        " parts. Run them in order, feeding each by name from the model's inputs and "
                                        "the outputs of the parts before it.") +
      table(rows, "lrrrr") + warning_lines("Incomplete", source.missing) + note_lines(notes);
  return {text,
          Json::object({{"parts", Json::list(written.models)},
                        {"details", Json::list(parts, part_json)},
                        {"files", Json::list(written.files)},
                        {"complete", source.missing.empty()},
                        {"warnings", warnings_json({}, source.missing)},
                        {"notes", Json::list(notes)}}),
          source.missing.empty()};
}

}  // namespace

Command export_command() {
  return {.name = "export",
          .summary = "Write the model with static shapes, and the settings to compile it with",
          .examples = {"export model.onnx -o out --dim height=512 --dim width=512",
                       "export model.onnx -o out --target sm8750 --vtcm 8 --vendor-level 3"},
          .options = {model_argument(), folder_option()},
          .takes = Takes::kAllOptions,
          .run = export_model};
}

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
