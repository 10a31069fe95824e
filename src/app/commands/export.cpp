#include <fmt/format.h>

#include <algorithm>

#include "app/answer/answer.h"
#include "app/commands/folder.h"
#include "app/report/plan_json.h"
#include "app/report/terminal.h"
#include "base/text.h"
#include "onnx/write/fold_constants.h"
#include "qualcomm/compiler/compile.h"
#include "target/assumptions.h"

namespace hexfit {
namespace {

void refuse_what_ifs(const Request& request, const Machine& machine) {
  const PrecisionOptions& precision = request.precision;
  const bool quantises = is_what_if(precision.precision) ||
                         std::any_of(precision.exceptions.begin(), precision.exceptions.end(),
                                     [](const auto& exception) { return is_what_if(exception.second); });
  if (quantises || precision.kv_bits || !request.import.encodings.empty()) {
    throw BadInput(
        "export cannot take a what-if precision, --kv-bits or encodings: it does not quantise",
        "quantise the model first, with `hexfit optimize --precision w8a16 --calibration DATA.npz` or another "
        "quantiser, and export that file");
  }
  if (request.simplify.append_kv_cache) {
    throw BadInput(
        "export cannot take --kv-cache append, which is a what-if",
        "`hexfit optimize --allow-io cache` writes a file that returns only a cache's new rows; export that");
  }
  vendor_vtcm_mb(machine);
}

bool exports_bf16(const Request& request, const Machine& machine) {
  return request.precision.precision == Precision::kBf16 && machine.target.chip.bf16;
}

std::vector<std::string> export_notes(const Request& request, const Model& model, const Machine& machine) {
  std::vector<std::string> notes = model.notes;
  for (std::string& note : target_notes(request)) notes.push_back(std::move(note));
  if (const auto note = vtcm_note(machine.target); note && !request.vtcm) notes.push_back(*note);
  if (exports_bf16(request, machine)) {
    notes.push_back(fmt::format("Only provider_options.json asks for bf16: {} converts all float32 and nothing else.",
                                kBf16Option));
  } else if (request.precision.precision != Precision::kNative || !request.precision.exceptions.empty()) {
    notes.emplace_back("The model keeps its own types: --precision changes none of the files.");
    if (request.precision.precision == Precision::kBf16)
      notes.push_back(
          fmt::format("{} is not known to have bf16, so {} is left out.", full_name(machine.target), kBf16Option));
  }
  if (machine.target.chip.soc_model == 0)
    notes.push_back(fmt::format("The soc_model of {} is not known, so it is left out.", full_name(machine.target)));
  if (machine.cores > 1) notes.emplace_back("Only htp.json asks for several cores: the provider has no such option.");
  return notes;
}

Reply export_model(const Call& call) {
  Request request = call.request();
  const Machine machine = machine_for(request);
  refuse_what_ifs(request, machine);
  request.model = with_document(request.model);
  const StaticModel source = fold_constants(make_static(request.model, request.import));
  const Model model = choose_precision(load_model(request), {});
  const Deployment deployment = deployment_for(request, model, machine);
  const std::vector<Warning> warnings = warnings_for(model, deployment);
  const Json config = backend_config(machine, request.vendor_level);
  const Json options = provider_options(machine, request.vendor_level, exports_bf16(request, machine));
  std::vector<std::string> notes = export_notes(request, model, machine);
  std::vector<OutputFile> files = part_document(source, kGraphName, source.whole).files(kGraphName);
  const std::size_t model_index = files.size() - 1;
  files.emplace_back("htp.json", config.dump() + "\n");
  files.emplace_back("provider_options.json", options.dump() + "\n");
  const std::vector<std::string> paths = write_folder(call, source, files, notes);
  Rows rows;
  for (const std::string& path : paths) rows.push_back({path});
  const std::string text =
      paragraph(fmt::format("{} with static shapes, for {} with {} of VTCM at optimisation level {}:", model.name,
                            full_name(machine.target), format_bytes(machine.vtcm), request.vendor_level)) +
      table(rows) + "\n" +
      paragraph(
          "Give provider_options.json to ONNX Runtime's QNNExecutionProvider. With Qualcomm's own tools, name "
          "htp.json as the config_file_path of the backend extensions.") +
      warning_lines("Incomplete", model.missing) + warning_lines("Warning", warnings) + note_lines(notes);
  return {text,
          Json::object({{"model", paths[model_index]},
                        {"files", Json::list(paths)},
                        {"htp", config},
                        {"provider_options", options},
                        {"complete", model.missing.empty()},
                        {"deployable", name(deployment.verdict)},
                        {"warnings", warnings_json(model, warnings)},
                        {"notes", Json::list(notes)}}),
          model.missing.empty()};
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

}  // namespace hexfit
