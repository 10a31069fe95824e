#include "qualcomm/compiler/compile.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/embedded.h"
#include "base/error.h"
#include "base/files.h"
#include "base/ranges.h"
#include "base/text.h"
#include "onnx/document/document.h"
#include "qualcomm/compiler/child.h"

namespace hexfit {
namespace {

namespace fs = std::filesystem;

constexpr int kNotInstalled = 4;  // As in vendor_compile.py.
constexpr int kDidNotStart = 127;

class ScratchFolder {
 public:
  ScratchFolder() {
    std::error_code ignored;
    path_ = fs::temp_directory_path(ignored) / "hexfit-XXXXXX";
    if (::mkdtemp(path_.data()) == nullptr)
      throw BadInput("cannot make a temporary folder", "set TMPDIR to a writable one");
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }
  [[nodiscard]] std::string operator/(const char* name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

void require_compilable(const Machine& machine) {
  vendor_vtcm_mb(machine);
  if (machine.target.chip.soc_model == 0) {
    throw BadInput(fmt::format("the id of {} in Qualcomm's tools is not known", full_name(machine.target)),
                   "set soc_model in a target file, or choose another --target");
  }
}

/// The chips for which the compiler estimates a time.
constexpr auto kEstimatedChips = std::to_array<std::int64_t>({52, 77, 62, 72});

/// Of those, the one nearest in version that has room for the budget.
std::optional<Target> estimated_relative(const Machine& machine) {
  std::vector<Target> chips = builtin_targets();
  std::erase_if(chips, [&](const Target& one) {
    return !contains(kEstimatedChips, one.chip.soc_model) || one.chip.vtcm() < machine.vtcm;
  });
  if (chips.empty()) return std::nullopt;
  return std::ranges::min(chips, {}, [&](const Target& one) {
    return std::pair(std::abs(one.chip.arch - machine.target.chip.arch), one.chip.soc_model);
  });
}

std::string job_json(const Model& model, const Machine& machine, const CompileOptions& options,
                     const std::string& path) {
  nlohmann::json job{{"model", path}, {"shapes", nlohmann::json::object()}};
  for (const Port& input : model.inputs)
    job["shapes"][input.name] = std::vector(input.shape.begin(), input.shape.end());
  job["provider_options"] = {{"soc_model", fmt::format("{}", machine.target.chip.soc_model)},
                             {"vtcm_mb", std::to_string(vendor_vtcm_mb(machine))},
                             {"htp_graph_finalization_optimization_mode", std::to_string(options.level)}};
  if (options.bf16) job["provider_options"][kBf16Option] = "1";
  job["estimate"] = contains(kEstimatedChips, machine.target.chip.soc_model);
  return job.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

std::vector<std::string> pythons(const CompileOptions& options) {
  if (options.python.find('/') != std::string::npos) return {options.python};
  std::vector<std::string> paths;
  if (const char* named = std::getenv("HEXFIT_PYTHON"); named != nullptr && options.python.empty())
    paths.emplace_back(named);
  const char* search = std::getenv("PATH");
  std::istringstream folders(search == nullptr ? "" : search);
  for (std::string folder; std::getline(folders, folder, ':');) {
    const std::string path = fmt::format("{}/{}", folder, options.python.empty() ? "python3" : options.python);
    if (::access(path.c_str(), X_OK) == 0) paths.push_back(path);
  }
  return paths;
}

/// The exit code of the first Python that has the compiler; nothing if it ran out of time.
std::optional<int> run_script(const ScratchFolder& scratch, const CompileOptions& options) {
  write_file(scratch / "vendor_compile.py", embedded_text("python/hexfit/vendor_compile.py"));
  for (const std::string& python : pythons(options)) {
    const std::optional<int> code = run_child({{python, scratch / "vendor_compile.py", scratch / "job.json"},
                                               scratch / "log",
                                               options.seconds,
                                               "Running Qualcomm's compiler"});
    // The script never exits with 1: that is a Python too old to read it.
    if (code != kNotInstalled && code != kDidNotStart && code != 1) return code;
  }
  throw BadInput(
      fmt::format("--compile needs a Python with onnx and onnxruntime-qnn, and {}",
                  options.python.empty() ? "none on the PATH has them" : options.python + " is not one"),
      "run `python3 -m venv qnn && qnn/bin/pip install onnx onnxruntime-qnn`, and add --python qnn/bin/python.\n"
      "That package comes under Qualcomm's own licence, not hexfit's.");
}

/// What the script found, or an `error`.
nlohmann::json run_job(const ScratchFolder& scratch, const std::string& job, const CompileOptions& options) {
  write_file(scratch / "job.json", job);
  const std::optional<int> code = run_script(scratch, options);
  if (!code) {
    return {{"error", fmt::format("it was stopped after {} s; allow more with --timeout SECONDS", options.seconds)}};
  }
  if (*code != 0) return {{"error", fmt::format("it crashed with exit code {}", *code)}};
  return nlohmann::json::parse(read_file(scratch / "result.json"));
}

std::optional<VendorEstimate> estimate_in(const nlohmann::json& result, const Target& chip) {
  const nlohmann::json figures = result.value("estimate", nlohmann::json());
  if (figures.is_null()) return std::nullopt;
  return VendorEstimate{figures.at("low_ms"), figures.at("expected_ms"), figures.at("high_ms"),
                        figures.at("unpriced_ops"), chip};
}

std::string file_to_compile(const ModelSource& source, const ScratchFolder& scratch) {
  std::error_code ignored;
  if (source.document) {
    std::vector<OutputFile> files = source.document->files("model");
    for (OutputFile& file : files) file.path = scratch / file.path.c_str();
    write_files(files);
  } else if (source.bytes || fs::is_other(source.path, ignored)) {  // The child cannot read our pipe.
    write_file(scratch / "model.onnx", source.bytes ? std::string_view(*source.bytes) : map_file(source.path).view);
  } else {
    return source.path;
  }
  return scratch / "model.onnx";
}

Compiled outcome(const nlohmann::json& result, const std::string& log) {
  if (result.contains("error")) {
    const CompileFailure failure = logged_failure(log);
    const auto error = result["error"].get<std::string>();
    const bool stopped = error.starts_with("it was stopped");
    return {.status = failure.for_memory && !stopped ? CompileStatus::kDoesNotFit : CompileStatus::kFailed,
            .failure = failure.line.empty() || stopped ? fmt::format("{:.400}", error) : failure.line};
  }
  Compiled compiled{.graphs = parse_compile_log(log, "the compiler's log"),
                    .cpu_ops = result["cpu_ops"].get<std::map<std::string, int>>(),
                    .sdk = result["sdk"].get<std::string>(),
                    .invented_weights = result["invented_weights"].get<int>()};
  const auto buffers = result["buffers"].get<std::vector<std::int64_t>>();
  if (compiled.graphs.size() != buffers.size()) compiled.graphs.assign(buffers.size(), {});
  for (std::size_t i = 0; i < buffers.size(); ++i) compiled.graphs[i].spill_fill_buffer_bytes = buffers[i];
  compiled.npu_graphs = static_cast<int>(buffers.size());
  compiled.status = buffers.size() == 1 && compiled.cpu_ops.empty() ? CompileStatus::kWhole : CompileStatus::kSplit;
  return compiled;
}

}  // namespace

std::string_view name(CompileStatus status) {
  constexpr std::array<std::string_view, 4> kNames{"whole", "split", "failed", "does not fit"};
  return kNames[static_cast<int>(status)];
}

Compiled compile_with_vendor(const ModelSource& source, const Model& model, const Machine& machine,
                             const CompileOptions& options) {
  require_compilable(machine);
  const ScratchFolder scratch;
  const std::string path = file_to_compile(source, scratch);
  const auto run = [&](const Machine& on) { return run_job(scratch, job_json(model, on, options, path), options); };

  const nlohmann::json result = run(machine);
  Compiled compiled = outcome(result, plain_log(read_file(scratch / "log")));
  compiled.estimate = estimate_in(result, machine.target);
  if (compiled.graphs.empty() || contains(kEstimatedChips, machine.target.chip.soc_model)) return compiled;
  if (options.bf16) return compiled;  // No chip with an estimate has bf16.
  if (const std::optional<Target> relative = estimated_relative(machine)) {
    compiled.estimate = estimate_in(run({*relative, machine.vtcm}), *relative);
  }
  return compiled;
}

}  // namespace hexfit
