// The files that a command writes: all of them whole, or none.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.h"
#include "base/files.h"

namespace hexfit {

/// Writes each file aside, and puts them all in place once the last is on the disk. Until then the old files are
/// untouched and, where the file system allows it, the new ones have no names, so even a kill leaves nothing behind.
class OutputFiles {
 public:
  OutputFiles() = default;
  OutputFiles(const OutputFiles&) = delete;
  OutputFiles& operator=(const OutputFiles&) = delete;
  ~OutputFiles();

  /// A device or a pipe is written at once. A link's target is replaced, not the link. Throws BadInput.
  void add(const std::string& path, std::string_view bytes) { add_pieces(path, {lazy_bytes({bytes})}); }
  /// The same, for a file too large to assemble in memory: one piece is loaded at a time.
  void add_pieces(const std::string& path, const std::vector<LazyBytes>& pieces);

  void commit();

 private:
  struct Staged {
    std::string path;  ///< As the user gave it.
    std::filesystem::path target;
    Descriptor file;
    std::string temporary;  ///< Its name until the commit; empty while it has none.
  };

  Staged& stage(const std::string& path);

  std::vector<Staged> staged_;
};

/// Throws BadInput for a path that `add` is sure to refuse, such as an input of the call, before any long work.
void require_writable(const std::string& path);

}  // namespace hexfit
