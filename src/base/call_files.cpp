#include "base/call_files.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/text.h"

namespace hexfit {
namespace {

/// Equal for all the names of one file. Empty for a pipe or a device, which no write replaces.
std::string identity_of(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) {
    std::string real = real_path(path);  // "new/../model.onnx" names a file as soon as "new" is made.
    if (::stat(real.c_str(), &status) != 0) return real;
  }
  return S_ISREG(status.st_mode) ? fmt::format("{}:{}", status.st_dev, status.st_ino) : "";
}

/// Null if there is none. A file that was replaced since it was recorded has given its inode up, and does not count.
const CallFiles::Entry* entry_for(const std::multimap<std::string, CallFiles::Entry>& files, const std::string& id) {
  for (auto [entry, end] = files.equal_range(id); entry != end && !id.empty(); ++entry) {
    if (identity_of(entry->second.path) == id) return &entry->second;
  }
  return nullptr;
}

/// Enters `file` in one of the call's two lists, if any is given, and throws if it is then both input and output.
void record(const CallFiles::Entry& file, std::multimap<std::string, CallFiles::Entry> CallFiles::* list) {
  CallFiles* call = CallFiles::current;
  if (call == nullptr) return;
  const std::string id = identity_of(file.path);
  const std::scoped_lock lock(call->mutex);
  if (list != nullptr && entry_for(call->*list, id) == nullptr) (call->*list).emplace(id, file);
  const CallFiles::Entry* input = entry_for(call->inputs, id);
  const CallFiles::Entry* output = list == &CallFiles::inputs ? entry_for(call->outputs, id) : &file;
  if (input == nullptr || output == nullptr) return;
  throw BadInput(
      fmt::format("writing {} would overwrite {} ({})", printable(output->path), input->role, printable(input->path)),
      "choose another name or folder for the output");
}

}  // namespace

void protect_input(const std::string& path, const std::string& role) { record({path, role}, &CallFiles::inputs); }
void require_not_input(const std::string& path) { record({path}, nullptr); }
void declare_output(const std::string& path) { record({path}, &CallFiles::outputs); }

std::filesystem::path real_path(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
  constexpr int kMostLinks = 40;
  for (int links = 0; links < kMostLinks && fs::is_symlink(target, error); ++links) {
    target = fs::weakly_canonical(target.parent_path() / fs::read_symlink(target, error), error);
  }
  return target;
}

}  // namespace hexfit
