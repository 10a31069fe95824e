#include "onnx/import/import.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "onnx/import/decoder_config.h"
#include "onnx/import/import_graph.h"

namespace hexfit {
namespace {

/// The start of a file as text; enough to tell what kind of file it is.
std::string head_of(std::string_view bytes) { return std::string(bytes.substr(0, 512)); }

void refuse_other_formats(std::string_view bytes) {
  if (bytes.empty()) throw BadInput("it is empty", "export or download the model again");
  const std::string head = head_of(bytes);
  if (head.starts_with("version https://git-lfs")) {
    const std::size_t at = head.find("\nsize ");
    std::string size = at == std::string::npos ? "" : head.substr(at + 6);
    size = size.substr(0, size.find_first_not_of("0123456789"));
    for (auto place = std::ssize(size) - 3; place > 0; place -= 3) size.insert(place, ",");
    throw BadInput(
        fmt::format("it is a Git LFS pointer to a {}file, not the model", size.empty() ? "" : size + "-byte "),
        "run `git lfs pull` in its repository");
  }
  if (head.starts_with("PK\3\4")) {
    throw BadInput("it is a zip archive, such as a PyTorch checkpoint, not an ONNX model",
                   "unpack it, or export it to ONNX");
  }
  if (head.size() > 8 && (head.substr(4, 4) == "TFL3" || head.substr(4, 4) == "ORTM" || head.starts_with("GGUF"))) {
    throw BadInput("it is a LiteRT, ORT-format or GGUF file, not an ONNX model", "pass the model as a .onnx file");
  }
}

void refuse_compiled(const file::Model& file) {
  const auto is_context = [](const file::Node& node) { return node.op_type == "EPContext"; };
  if (std::any_of(file.graph.nodes.begin(), file.graph.nodes.end(), is_context)) {
    throw BadInput("it is already compiled (it holds EPContext nodes), so there is no graph to plan",
                   "pass the source model that it was compiled from");
  }
}

Model import_onnx(const FileBytes& bytes, const std::string& name, const std::optional<std::string>& folder,
                  const ImportOptions& options) {
  file::Model file;
  try {
    refuse_other_formats(bytes.view);
    file = file::parse_model(bytes, folder);
    refuse_compiled(file);
  } catch (const BadInput& error) {
    throw BadInput(fmt::format("{}: {}", printable(folder.value_or("") + name), error.what()), error.fix());
  }
  Model model = import_graph(file, options);
  model.name = name;
  return model;
}

Model import_config(std::string_view bytes, const std::string& path, const std::string& name,
                    const ImportOptions& options) {
  DecoderConfig config;
  try {
    config = parse_decoder_config(decode_text(std::string(bytes)));
  } catch (const BadInput& error) {
    throw BadInput(fmt::format("{}: {}", printable(path), error.what()), error.fix());
  }
  Model model = build_decoder(config, options);
  model.name = name;
  model.from_config = true;
  model.hash = fmt::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size()));
  return model;
}

}  // namespace

Model import_model(const std::string& path, const ImportOptions& options) {
  const FileBytes bytes = map_file(path);
  const std::size_t name_start = path.rfind('/') + 1;  // 0 if there is no slash.
  // JSON with a comment or a Markdown fence above it is better refused as JSON than as ONNX.
  const bool marked_up = path.ends_with(".json") && bytes.view.substr(0, 1).find_first_of("/#`") == 0;
  if (marked_up || looks_like_config(bytes.view))
    return import_config(bytes.view, path, path.substr(name_start), options);
  return import_onnx(bytes, path.substr(name_start), path.substr(0, name_start), options);
}

Model import_bytes(const std::shared_ptr<const std::string>& bytes, const std::string& name,
                   const ImportOptions& options) {
  return import_onnx({*bytes, bytes}, name, std::nullopt, options);
}

}  // namespace hexfit
