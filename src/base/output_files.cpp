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
#include <list>
#include <set>

#include "base/call_files.h"
#include "base/descriptor.h"
#include "base/interrupt.h"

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

void write_pieces(const Descriptor& file, const OutputFile& output) {
  constexpr std::int64_t kStep = 16 << 20;
  if (!file) throw cannot_write(output.path);
  for (const LazyBytes& piece : output.pieces) {
    const FileBytes bytes = piece.load();
    for (std::int64_t at = 0; at < std::ssize(bytes.view); at += kStep) {
      const FileBytes step = bytes.part(at, kStep);
      if (!write_all(file.get(), step.view)) throw cannot_write(output.path);
      step.release();
    }
  }
}

/// A new file beside the one that it is to replace.
struct StagedFile {
  ~StagedFile() {
    if (!temporary.empty()) ::unlink(temporary.c_str());
  }

  void write(const OutputFile& output, bool nameless) {
    path = output.path;
    target = real_path(path);
    if (nameless) file = open_nameless(target.parent_path());
    if (!file) {
      temporary = name_beside(target);
      file = Descriptor(::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kNewFileMode));
    }
    if (struct stat old{}; file && ::stat(target.c_str(), &old) == 0) ::fchmod(file.get(), old.st_mode & 0777);
    write_pieces(file, output);
    if (::fsync(file.get()) != 0) throw cannot_write(path);
    if (!temporary.empty()) file = Descriptor();
  }

  void give_name() {
    if (!temporary.empty()) return;
    temporary = name_beside(target);
    if (::linkat(AT_FDCWD, proc_name(file).c_str(), AT_FDCWD, temporary.c_str(), AT_SYMLINK_FOLLOW) != 0)
      throw cannot_write(path);
  }

  std::string path;  ///< As the user gave it.
  fs::path target;
  Descriptor file;
  std::string temporary;  ///< Its name until it is in place; empty while it has none.
};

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

void write_files(const std::vector<OutputFile>& files) {
  std::set<fs::path> targets;
  for (const auto& [path, pieces] : files) {
    require_writable(path);
    if (!is_written_in_place(path) && !targets.insert(real_path(path)).second)
      throw BadInput(fmt::format("{} is named for two different outputs", printable(path)), "give each its own file");
  }
  constexpr std::size_t kMostOpen =
      100;  // A nameless file stays open until the end, and a process may have only so many.
  std::list<StagedFile> staged;
  for (const OutputFile& output : files) {
    if (is_written_in_place(output.path)) {
      write_pieces(Descriptor::for_writing(output.path), output);
    } else {
      staged.emplace_back().write(output, staged.size() < kMostOpen);
    }
  }
  throw_if_interrupted();
  // A new name may need room in the folder, so all are made before any file is replaced.
  for (StagedFile& file : staged) file.give_name();
  for (const StagedFile& file : staged) {
    if (::rename(file.temporary.c_str(), file.target.c_str()) != 0) throw cannot_write(file.path);
  }
}

}  // namespace hexfit
