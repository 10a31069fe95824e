#include "qualcomm/compiler/script.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "base/embedded.h"
#include "base/files.h"
#include "base/json.h"
#include "onnx/document/document.h"
#include "qualcomm/compiler/child.h"

namespace hexfit {
namespace {

namespace fs = std::filesystem;

constexpr int kNotInstalled = 4;  // As in the scripts.
constexpr int kDidNotStart = 127;

std::vector<std::string> pythons(const std::string& asked) {
  if (asked.find('/') != std::string::npos) return {asked};
  std::vector<std::string> paths;
  if (const char* named = std::getenv("HEXFIT_PYTHON"); named != nullptr && asked.empty()) paths.emplace_back(named);
  const char* search = std::getenv("PATH");
  std::istringstream folders(search == nullptr ? "" : search);
  for (std::string folder; std::getline(folders, folder, ':');) {
    const std::string path = fmt::format("{}/{}", folder, asked.empty() ? "python3" : asked);
    if (::access(path.c_str(), X_OK) == 0) paths.push_back(path);
  }
  return paths;
}

std::string error_json(const std::string& error) { return Json::object({{"error", error}}).dump(); }

}  // namespace

ScratchFolder::ScratchFolder() {
  std::error_code ignored;
  path_ = fs::absolute(fs::temp_directory_path(ignored) / "hexfit-XXXXXX", ignored);
  if (::mkdtemp(path_.data()) == nullptr)
    throw BadInput("cannot make a temporary folder", "set TMPDIR to a writable one");
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string run_script(const Script& script, const std::string& job, const ScratchFolder& scratch,
                       const std::string& python, double seconds) {
  write_file(scratch / "job.json", job);
  write_file(scratch / script.file, embedded_text("python/hexfit/" + script.file));
  for (const std::string& one : pythons(python)) {
    const std::optional<int> code =
        run_child({{one, scratch / script.file, scratch / "job.json"}, scratch / "log", seconds, script.activity});
    if (!code) return error_json(fmt::format("it was stopped after {} s; allow more with --timeout SECONDS", seconds));
    if (code == 0) return read_file(scratch / "result.json");
    // No script exits with 1: that is a Python too old to read it.
    if (code != kNotInstalled && code != kDidNotStart && code != 1)
      return error_json(fmt::format("it crashed with exit code {}", *code));
  }
  throw BadInput(fmt::format("{} needs a Python with {}, and {}", script.option, script.packages,
                             python.empty() ? "none on the PATH has them" : python + " is not one"),
                 script.how_to_install);
}

std::string file_for_child(const ModelSource& source, const ScratchFolder& scratch, const std::string& name) {
  std::error_code ignored;
  std::string copy = scratch / (name + ".onnx");
  if (source.document) {
    std::vector<OutputFile> files = source.document->files(name);
    for (OutputFile& file : files) file.path = scratch / file.path;
    write_files(files);
  } else if (source.bytes || fs::is_other(source.path, ignored)) {  // The child cannot read our pipe.
    write_file(copy, source.bytes ? std::string_view(*source.bytes) : map_file(source.path).view);
  } else {
    return fs::absolute(source.path, ignored);
  }
  return copy;
}

}  // namespace hexfit
