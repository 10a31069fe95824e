#include "qualcomm/compiler/compile.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/embedded.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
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

std::string job_json(const Model& model, const Machine& machine, int level, const std::string& path) {
  nlohmann::json job{{"model", path}, {"shapes", nlohmann::json::object()}};
  for (const Port& input : model.inputs)
    job["shapes"][input.name] = std::vector(input.shape.begin(), input.shape.end());
  job["provider_options"] = {{"soc_model", fmt::format("{}", machine.target.chip.soc_model)},
                             {"vtcm_mb", std::to_string(vendor_vtcm_mb(machine))},
                             {"htp_graph_finalization_optimization_mode", std::to_string(level)}};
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

/// The exit code of the first Python that has the compiler.
int run_script(const ScratchFolder& scratch, const CompileOptions& options) {
  write_file(scratch / "vendor_compile.py", embedded_text("python/hexfit/vendor_compile.py"));
  for (const std::string& python : pythons(options)) {
    const std::optional<int> code = run_child({{python, scratch / "vendor_compile.py", scratch / "job.json"},
                                               scratch / "log",
                                               options.seconds,
                                               "Running Qualcomm's compiler"});
    if (!code) {
      throw Unmet(fmt::format("Qualcomm's compiler was stopped after {} s", options.seconds),
                  "allow more with --timeout SECONDS");
    }
    // The script never exits with 1: that is a Python too old to read it.
    if (*code != kNotInstalled && *code != kDidNotStart && *code != 1) return *code;
  }
  throw BadInput(
      fmt::format("--compile needs a Python with onnx and onnxruntime-qnn, and {}",
                  options.python.empty() ? "none on the PATH has them" : options.python + " is not one"),
      "run `python3 -m venv qnn && qnn/bin/pip install onnx onnxruntime-qnn`, and add --python qnn/bin/python.\n"
      "That package comes under Qualcomm's own licence, not hexfit's.");
}

/// The first error of the compiler's passes, which is usually the cause, and the last of its driver.
std::string logged_errors(std::string_view log) {
  constexpr std::string_view kPass = "::ERROR:";
  constexpr std::string_view kDriver = "<E>";
  std::string errors;
  for (const auto& [at, mark] : {std::pair(log.find(kPass), kPass), std::pair(log.rfind(kDriver), kDriver)}) {
    if (at == std::string_view::npos) continue;
    const std::string_view line = log.substr(at + mark.size(), 300);
    errors += fmt::format("\n{}", trimmed(line.substr(0, line.find('\n'))));
  }
  return errors;
}

}  // namespace

Compiled compile_with_vendor(const ModelSource& source, const Model& model, const Machine& machine,
                             const CompileOptions& options) {
  require_compilable(machine);
  const ScratchFolder scratch;
  std::error_code ignored;
  const bool copied = source.bytes || fs::is_other(source.path, ignored);  // The child cannot read our pipe.
  const std::string path = copied ? scratch / "model.onnx" : source.path;
  if (copied) write_file(path, source.bytes ? std::string_view(*source.bytes) : map_file(source.path).view);
  write_file(scratch / "job.json", job_json(model, machine, options.level, path));
  const int code = run_script(scratch, options);
  const std::string log = plain_log(read_file(scratch / "log"));
  const nlohmann::json result = code == 0
                                    ? nlohmann::json::parse(read_file(scratch / "result.json"))
                                    : nlohmann::json{{"error", fmt::format("it crashed with exit code {}", code)}};
  if (result.contains("error")) {
    throw Unmet(
        fmt::format("Qualcomm's compiler failed: {:.400}{}", result["error"].get<std::string>(), logged_errors(log)),
        "see the warnings of `hexfit plan`, or try a larger --vtcm; if the weights are absent, try with the real ones");
  }
  Compiled compiled{parse_compile_log(log, "the compiler's log"), result["cpu_ops"].get<std::map<std::string, int>>(),
                    result["sdk"].get<std::string>(), result["invented_weights"].get<int>()};
  const auto buffers = result["buffers"].get<std::vector<std::int64_t>>();
  if (compiled.graphs.size() != buffers.size()) compiled.graphs.assign(buffers.size(), {});
  for (std::size_t i = 0; i < buffers.size(); ++i) compiled.graphs[i].spill_fill_buffer_bytes = buffers[i];
  return compiled;
}

}  // namespace hexfit
