// The file beside a model that holds its weights. Several models may share one.
#pragma once

#include <string>
#include <unordered_map>

#include "base/output_files.h"

namespace hexfit::file {

class DataFile {
 public:
  /// `location` is its path from the model's folder. It starts with the bytes of `earlier`, so that a model which
  /// refers to those stays whole.
  explicit DataFile(std::string location, FileBytes earlier = {});

  /// The offset of these bytes: where the earlier ones have them, or else at the end, where they are added.
  [[nodiscard]] std::int64_t place(const LazyBytes& bytes);
  [[nodiscard]] const OutputFile& file() const { return file_; }

 private:
  FileBytes earlier_;
  std::unordered_multimap<std::size_t, std::int64_t> pages_;  ///< Its offsets, by the hash of the bytes that follow.
  OutputFile file_;
  std::int64_t size_;
};

}  // namespace hexfit::file
