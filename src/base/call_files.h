// The record of one call's files, by which no write replaces a file that the call reads or that such a file refers to.
// Every read of base/files.h enters it, and every write of base/output_files.h consults it.
#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "base/files.h"

namespace hexfit {

/// While it lives, it is the record of its thread and of that thread's `parallel_for` jobs. Other calls never see it.
struct CallFiles {
  static inline thread_local CallFiles* current = nullptr;

  CallFiles() : outer(std::exchange(current, this)) {}
  ~CallFiles() { current = outer; }

  struct Entry {
    std::string path;
    std::string role;  ///< As a message names it: "the input".
  };
  CallFiles* outer;
  std::mutex mutex;
  std::multimap<std::string, Entry> inputs, outputs;  ///< By device and inode, or for a missing file by its real path.
  /// A pipe gives its bytes once, but a command may read its model or target many times.
  std::map<std::string, std::function<FileBytes()>> pipes;
};

/// Records a file that no write may replace, or create. Throws BadInput if it is a declared output.
void protect_input(const std::string& path, const std::string& role = "the input");

/// Throws BadInput if `path` is an input, under any spelling or link.
void require_not_input(const std::string& path);

/// The same, and from now on `protect_input` refuses this file, so that a call fails before its long work.
void declare_output(const std::string& path);

/// Where a path leads, also through a link to a file that does not exist yet.
[[nodiscard]] std::filesystem::path real_path(const std::string& path);

}  // namespace hexfit
