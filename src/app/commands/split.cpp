#include "qualcomm/deploy/split.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "app/answer/values.h"
#include "app/commands/folder.h"
#include "app/report/split_report.h"
#include "base/text.h"
#include "qualcomm/compiler/compile.h"
#include "qualcomm/deploy/rules.h"
#include "qualcomm/deploy/wiring.h"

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
  notes.emplace_back("Sizes are as the device holds them, without room for intermediate results.");
  return notes;
}

/// Nothing for a chip whose VTCM is not known: cutting needs none.
std::optional<Machine> known_machine(const Request& request) {
  const bool known = request.vtcm || find_target(request.target.value_or(kDefaultTarget)).chip.vtcm().count() > 0;
  return known ? std::optional(machine_for(request)) : std::nullopt;
}

void add_settings(const Request& request, const Machine& machine, const std::string& part,
                  std::vector<OutputFile>& files) {
  const bool bf16 = request.precision.precision == Precision::kBf16 && machine.target.chip.bf16;
  files.emplace_back(part + kHtpSuffix, backend_config(machine, request.vendor_level, part).dump() + "\n");
  files.emplace_back(part + kProviderSuffix, provider_options(machine, request.vendor_level, bf16).dump() + "\n");
}

Reply split(const Call& call) {
  Request request = call.request();
  const SplitOptions options = split_options(call, request);
  const std::optional<Machine> machine = known_machine(request);
  request.model = with_document(request.model);
  const StaticModel source = make_static(request.model, request.import);
  Division division{.parts = split_model(source, options),
                    .has_settings = machine && machine->vtcm.count() % kMiB == 0,
                    .missing = source.missing};
  const std::string count = std::to_string(division.parts.size());
  std::vector<OutputFile> files;
  std::vector<file::Document> documents;
  std::vector<std::string> names;
  for (const SplitPart& part : division.parts) {
    const std::string name = fmt::format("part_{:0{}}_of_{}", names.size() + 1, count.size(), count);
    names.push_back(name + ".onnx");
    documents.push_back(part_document(source, name, part.graph));
    std::ranges::move(documents.back().files(name), std::back_inserter(files));
    if (machine && division.has_settings) add_settings(request, *machine, name, files);
  }
  files.emplace_back(kWiringFile, wiring_json(source, division.parts, names).dump() + "\n");
  if (machine && request.forecast && source.missing.empty()) division.times = time_parts(request, *machine, documents);

  std::vector<std::string>& notes = division.notes = split_notes(division.parts, options);
  if (!division.has_settings) notes.emplace_back("No settings are written: they need a --vtcm of whole MiB.");
  std::ranges::move(target_notes(request), std::back_inserter(notes));
  std::ranges::copy(division.times.notes, std::back_inserter(notes));
  division.files = write_folder(call, source, files, notes);
  division.models = filtered(division.files, [](const std::string& path) { return path.ends_with(".onnx"); });
  division.wiring = division.files.back();
  return {division_text(division), division_json(division), source.missing.empty()};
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
