#include "base/output_files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstring>

#include "base/call_files.h"
#include "base/error.h"
#include "base/interrupt.h"
#include "base/text.h"

namespace hexfit {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kNewFileMode = 0666;

BadInput cannot_write(const std::string& path, int error = errno) {
  return BadInput(fmt::format("cannot write {}: {}", printable(path), std::strerror(error)),
                  "choose a file in a folder that exists, is writable and has room");
}

/// Replacing the file behind a standard stream would lose what that stream writes.
bool is_written_in_place(const std::string& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored) || is_open_as(path, STDOUT_FILENO) || is_open_as(path, STDERR_FILENO);
}

/// The clock tells apart processes that have one id, as those in containers do.
std::string name_beside(const fs::path& target) {
  static std::atomic<int> serial{0};
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  return target.parent_path() / fmt::format(".hexfit-{}-{:x}-{}.part", ::getpid(), now, serial++);
}

std::string proc_name(const Descriptor& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

/// A file in the folder that vanishes with the process unless it is given a name, if the system has such files.
Descriptor open_nameless([[maybe_unused]] const fs::path& folder) {
#ifdef O_TMPFILE
  Descriptor file(::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kNewFileMode));
  if (file && is_open_as(proc_name(file), file.get())) return file;
#endif
  return Descriptor();
}

bool write_pieces(const Descriptor& file, const std::vector<LazyBytes>& pieces) {
  return file && std::ranges::all_of(pieces, [&](auto& piece) { return write_all(file.get(), piece.load().view); });
}

}  // namespace

void require_writable(const std::string& path) {
  if (path.empty()) throw BadInput("the name of a file to write is empty", "give it a name");
  std::error_code ignored;
  if (fs::is_directory(path, ignored) || path.ends_with('/')) throw cannot_write(path, EISDIR);
  require_not_input(path);
  if (is_written_in_place(path)) return;
  if (::access(path.c_str(), W_OK) != 0 && errno != ENOENT) throw cannot_write(path);
  if (::access(real_path(path).parent_path().c_str(), W_OK | X_OK) != 0) throw cannot_write(path);
}

OutputFiles::~OutputFiles() {
  for (const Staged& staged : staged_) {
    if (!staged.temporary.empty()) ::unlink(staged.temporary.c_str());
  }
}

OutputFiles::Staged& OutputFiles::stage(const std::string& path) {
  const fs::path target = real_path(path);
  if (std::ranges::count(staged_, target, &Staged::target) > 0) {
    throw BadInput(fmt::format("{} is named for two different outputs", printable(path)), "give each its own file");
  }
  // A nameless file stays open until the end, and a process may have only so many.
  constexpr std::size_t kMostOpen = 100;
  Staged staged{path, target, staged_.size() < kMostOpen ? open_nameless(target.parent_path()) : Descriptor()};
  if (!staged.file) {
    staged.temporary = name_beside(target);
    staged.file = Descriptor(::open(staged.temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kNewFileMode));
    if (!staged.file) throw cannot_write(path);
  }
  if (struct stat old{}; ::stat(target.c_str(), &old) == 0) ::fchmod(staged.file.get(), old.st_mode & 0777);
  return staged_.emplace_back(std::move(staged));
}

void OutputFiles::add_pieces(const std::string& path, const std::vector<LazyBytes>& pieces) {
  require_writable(path);
  if (is_written_in_place(path)) {
    if (!write_pieces(Descriptor::for_writing(path), pieces)) throw cannot_write(path);
    return;
  }
  Staged& staged = stage(path);
  if (!write_pieces(staged.file, pieces) || ::fsync(staged.file.get()) != 0) throw cannot_write(path);
  if (!staged.temporary.empty()) staged.file = Descriptor();
}

void OutputFiles::commit() {
  throw_if_interrupted();
  for (Staged& staged : staged_) {  // A new name may need room in the folder, so all are made before any is replaced.
    if (!staged.temporary.empty()) continue;
    const std::string temporary = name_beside(staged.target);
    if (::linkat(AT_FDCWD, proc_name(staged.file).c_str(), AT_FDCWD, temporary.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      throw cannot_write(staged.path);
    }
    staged.temporary = temporary;
  }
  for (Staged& staged : staged_) {
    if (::rename(staged.temporary.c_str(), staged.target.c_str()) != 0) throw cannot_write(staged.path);
    staged.temporary.clear();
  }
  staged_.clear();
}

}  // namespace hexfit
