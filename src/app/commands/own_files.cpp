#include "app/commands/own_files.h"

#include <fmt/format.h>

#include <optional>

#include "base/call_files.h"
#include "onnx/document/document.h"
#include "planner/residency/dumps.h"
#include "qualcomm/compiler/compile.h"
#include "qualcomm/deploy/wiring.h"

namespace hexfit {
namespace {

namespace fs = std::filesystem;

bool holds_anything(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && fs::file_size(path, ignored) > 0;
}

FileBytes old_bytes(const fs::path& path) { return holds_anything(path) ? map_replaced_file(path) : FileBytes{}; }

std::optional<file::Document> old_model(const fs::path& path) {
  try {
    return file::Document::parse(old_bytes(path), std::nullopt);
  } catch (const BadInput&) {
    return std::nullopt;
  }
}

void require_own(const fs::path& path, const std::function<bool()>& is_own) {
  if (!holds_anything(path) || is_own()) return;
  throw BadInput(
      fmt::format("this would overwrite {}, which is no earlier output of this command", printable(path.string())),
      "choose another name or folder for the output, or move that file away");
}

/// Its graph has the file's name. Other tools may call one "model", so `export`'s settings must lie beside that.
bool is_own_model(const fs::path& path) {
  const std::optional<file::Document> model = old_model(path);
  if (!model || model->graph_name() != path.stem()) return false;
  const auto has_settings = [&](const char* name) {
    return are_own_settings(old_bytes(path.parent_path() / name).view);
  };
  return path.stem() != kGraphName || has_settings("htp.json") || has_settings("provider_options.json");
}

}  // namespace

void require_own_weights(const fs::path& weights, const fs::path& model) {
  require_not_input(weights);
  require_own(weights, [&] {
    const std::optional<file::Document> old = old_model(model);
    return old && old->refers_to(weights.filename());
  });
}

void require_own_in_folder(const fs::path& path) {
  if (path.extension() == ".onnx") return require_own(path, [&] { return is_own_model(path); });
  if (path.filename() == kWiringFile) return require_own(path, [&] { return is_own_wiring(old_bytes(path).view); });
  if (path.extension() == ".json") {
    // A part's settings have its name in front: part_1_of_2.htp.json.
    const std::string graph = path.stem().has_extension() ? path.stem().stem().string() : kGraphName;
    return require_own(path, [&] { return are_own_settings(old_bytes(path).view, graph); });
  }
  require_own_weights(path, fs::path(path).replace_extension(".onnx"));
}

void declare_dumps(const fs::path& folder) {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("variant_") && !entry.is_symlink(ignored)) declare_dumps(entry);
    const bool is_problem = placing::is_dump_name(name);
    if (!is_problem && name != "index.csv") continue;
    declare_output(entry.path());
    require_own(entry, [&] {
      return old_bytes(folder / "index.csv").view.starts_with(placing::kDumpIndexHeader) &&
             (!is_problem || old_bytes(entry).view.starts_with("NAME"));
    });
  }
}

}  // namespace hexfit
