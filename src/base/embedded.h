// Data built into the binary: targets/, and the TOML, HTML, CSS and JavaScript files under src/.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/error.h"

namespace hexfit {

struct EmbeddedFile {
  std::string_view path;  ///< From the project's root: "targets/sm8650.toml".
  std::string_view text;
};

/// Sorted by path within targets/ and within src/.
[[nodiscard]] std::span<const EmbeddedFile> embedded_files();

[[nodiscard]] inline std::string_view embedded_text(std::string_view path) {
  for (const EmbeddedFile& file : embedded_files()) {
    if (file.path == path) return file.text;
  }
  throw Bug("no file is embedded as " + std::string(path));
}

}  // namespace hexfit
