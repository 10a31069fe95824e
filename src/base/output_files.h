// The files that a command writes: all of them whole, or none.
#pragma once

#include <string>
#include <vector>

#include "base/files.h"

namespace hexfit {

struct OutputFile {
  OutputFile(std::string path, std::vector<LazyBytes> pieces) : path(std::move(path)), pieces(std::move(pieces)) {}
  OutputFile(std::string path, std::string text)
      : OutputFile(std::move(path), {lazy_bytes(owned_bytes(std::move(text)))}) {}

  std::string path;
  std::vector<LazyBytes> pieces;  ///< One is loaded at a time, so a file may be larger than memory.
};

/// Writes each file aside, and puts them all in place once the last is on the disk. Until then the old files are
/// untouched and, where the file system allows it, the new ones have no names, so even a kill leaves nothing behind.
/// A device or a pipe is written at once. A link's target is replaced, not the link. Throws BadInput.
void write_files(const std::vector<OutputFile>& files);

/// Throws BadInput for a path that `write_files` is sure to refuse, such as an input of the call.
void require_writable(const std::string& path);

}  // namespace hexfit
