// The bytes of a model or of its weights, mapped rather than read, so that only what is used costs memory.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "ir/graph.h"

namespace hexfit {

struct FileBytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
};

/// A pipe is read whole. Throws BadInput if the path is missing, unreadable or a folder.
[[nodiscard]] FileBytes map_file(const std::string& path);

/// A weight whose packed little-endian elements start at `bytes`, which are enough for them.
[[nodiscard]] ConstantPtr packed_constant(FileBytes bytes, const Dims& shape, DType type);

/// A file of weights beside a model. It need not exist, and is opened only when a weight is loaded.
class ExternalFile : public std::enable_shared_from_this<ExternalFile> {
 public:
  /// Throws BadInput if `location` is absolute or climbs out of the folder.
  ExternalFile(const std::optional<std::string>& folder, const std::string& location);

  [[nodiscard]] ConstantPtr constant(const std::string& name, std::int64_t offset, const Dims& shape, DType type) const;
  [[nodiscard]] FileBytes bytes() const;

 private:
  std::string path_;
  std::optional<std::int64_t> size_;  ///< Nothing if there is no such file.
  mutable std::mutex mutex_;
  mutable FileBytes mapped_;
};

}  // namespace hexfit
