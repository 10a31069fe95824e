#include "app/optimize/optimize.h"

#include <fmt/format.h>

#include "app/commands/own_files.h"
#include "app/commands/plan.h"
#include "app/report/optimize_report.h"
#include "app/report/page.h"
#include "base/call_files.h"
#include "plan/run/npz.h"

namespace hexfit {
namespace {

namespace fs = std::filesystem;

rewrite::GivenInputs given_inputs(const std::vector<Array>& arrays, const Model& model) {
  rewrite::GivenInputs inputs;
  for (const Port& port : model.inputs)
    inputs[port.name] = {Box::whole(port.shape),
                         input_values({.name = port.name, .shape = port.shape, .type = port.type}, arrays)};
  return inputs;
}

OptimizeOptions optimize_options(const Call& call, const Request& request) {
  OptimizeOptions options{.choice = parse_rewrite_choice(call.settings),
                          .keep_weights = call.find("--share-weights").has_value()};
  if (const auto path = call.find("--inputs"))
    options.inputs = [arrays = read_npz(path->value)](const Model& model) { return given_inputs(arrays, model); };
  if (const auto path = call.find("--calibration")) {
    const CompileOptions child = compile_options(call, request);
    options.calibration = {path->value, child.python, child.seconds};
  }
  if (!call.find("--compile")) return options;
  const bool changes_precision = request.precision.precision != Precision::kNative ||
                                 !request.precision.exceptions.empty() || request.precision.kv_bits;
  if ((changes_precision && !options.calibration) || request.cores > 1) {
    throw BadInput("--compile compiles each form as it is, so it cannot take another precision or --cores",
                   "leave that option out, or quantise the model: add --calibration DATA.npz");
  }
  options.compile = compile_options(call, request);
  return options;
}

/// ONNX Runtime looks for a model's weights only in and below its folder.
std::optional<file::DataFile> shared_weights(const Call& call, const std::string& model) {
  const std::optional<std::string> path = call.output("--share-weights");
  if (!path) return std::nullopt;
  const fs::path location =
      fs::absolute(*path).lexically_normal().lexically_relative(fs::absolute(model).lexically_normal().parent_path());
  if (location.empty() || *location.begin() == "..")
    throw BadInput(fmt::format("--share-weights {}: it is not in the folder of -o", printable(*path)),
                   "put the two side by side");
  return file::DataFile(location, fs::exists(*path) ? map_replaced_file(*path) : FileBytes{});
}

std::vector<OutputFile> model_files(const file::Document& document, const fs::path& path,
                                    std::optional<file::DataFile> shared) {
  const bool names_weights = !shared;
  std::vector<OutputFile> files =
      document.files(path.extension() == ".onnx" ? path.stem() : path.filename(), std::move(shared));
  for (OutputFile& file : files) file.path = path.parent_path() / file.path;
  files.back().path = path;
  if (names_weights && files.size() > 1) require_own_weights(files[0].path, path);
  return files;
}

Reply optimize_model(const Call& call) {
  const std::optional<std::string> asked = call.output("-o");
  const bool dry = call.find("--dry-run").has_value();
  if (!asked && !dry)
    throw BadInput("optimize needs a file to write", "add -o OUT.onnx, or --dry-run to see what it would do");
  Call planned = call;  // For `plan`, -o is another file.
  std::erase_if(planned.settings, [](const Setting& setting) { return setting.name == "-o"; });
  check_plan_options(planned);
  const std::optional<std::string> page = call.output("--html");  // It shows the original too.
  std::erase_if(planned.settings, [](const Setting& setting) { return setting.name == "--html"; });
  planned.keeps_page = false;
  const Request request = call.request();
  std::optional<file::DataFile> shared = dry ? std::nullopt : shared_weights(call, *asked);

  Optimized result = optimize(request, optimize_options(call, request));
  const bool differs = !result.comparison.failure.empty();
  const std::optional<std::string> path = dry || differs ? std::nullopt : asked;
  if (const std::vector<std::string> absent = result.document.absent_files(); path && !absent.empty())
    result.notes.push_back(
        fmt::format("The weights are absent, so the result refers to {} as the original does.", absent[0]));
  Reply reply = plan_reply(planned, result.after);
  reply.text = optimized_text(result, path, typed_command("optimize", call.settings));
  reply.json = optimized_json(result, path);
  reply.complete = reply.complete && (!result.before || result.before->complete() || result.is_repaired());
  if (!path) reply.files.clear();
  const bool makes_page = is_wanted(page, result.after) && (!result.before || is_wanted(page, *result.before));
  if (makes_page && (path || page->empty())) reply.files.emplace_back(*page, optimized_page(result, reply.text));
  if (path) std::ranges::move(model_files(result.document, *path, std::move(shared)), std::back_inserter(reply.files));
  if (differs) {
    reply.unmet = Unmet("the result differs from the original, so nothing was written: " + result.comparison.failure,
                        "if the inputs mask a row whole, add --skip finite-mask; if an output needs its wide type, "
                        "leave out --allow-io types; a repair of a 16-bit model on a chip without fp16 may round too "
                        "often. Otherwise it is a fault in hexfit: find "
                        "the rewrite with --only, leave it out with --skip, and please report it");
  }
  return reply;
}

}  // namespace

Command optimize_command() {
  std::vector<Option> options{
      {"MODEL", "", "An ONNX file; its weights need not be there", true},
      {"-o,--output", "OUT.onnx", "The file to write"},
      {"--allow-io", "KINDS", "Let inputs and outputs change: layout, cache, logits, types, or all"},
      {"--only", "NAMES", "Apply these rewrites, whatever the forecast says; `hexfit rewrites` lists them"},
      {"--skip", "NAMES", "Leave these rewrites out"},
      {"--dry-run", "", "Say what it would do, and write nothing"},
      {"--inputs", "IN.npz", "Compare the result with the original on these inputs (default: random ones)"},
      {"--calibration", "DATA.npz", "With --precision, also quantise it, on these samples; needs onnxruntime"},
      {"--share-weights", "FILE", "Keep the weights in this file, and reuse those that it already holds"},
      {"--compile", "", "Give the best few forms to Qualcomm's compiler, and keep the one that it finds best"}};
  std::ranges::move(compiler_options(), std::back_inserter(options));
  for (Option& option : plan_options()) {
    if (!option.is_argument() && option.first_name() != "-o") options.push_back(std::move(option));
  }
  return {.name = "optimize",
          .summary = "Write the same model in a form that is faster on the NPU",
          .examples = {"optimize model.onnx -o fast.onnx --target \"Snapdragon 8 Gen 3\"",
                       "optimize decoder.onnx --context 1024 --allow-io cache -o fast.onnx --compile",
                       "optimize vit.onnx --precision w8a16 --calibration images.npz -o quantised.onnx"},
          .options = options,
          .takes = Takes::kAllOptions,
          .run = optimize_model};
}

}  // namespace hexfit
