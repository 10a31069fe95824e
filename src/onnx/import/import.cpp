#include "onnx/import/import.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/call_files.h"
#include "base/ranges.h"
#include "onnx/document/document.h"
#include "onnx/import/decoder_config.h"
#include "onnx/import/import_graph.h"

namespace hexfit {
namespace {

void refuse_other_formats(std::string_view bytes) {
  if (bytes.empty()) throw BadInput("it is empty", "export or download the model again");
  const std::string head(bytes.substr(0, 512));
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

FileBytes source_bytes(const ModelSource& source) {
  return source.bytes ? FileBytes{*source.bytes, source.bytes} : map_file(source.path);
}

bool is_config(const std::string& path, std::string_view bytes) {
  // JSON with a comment or a Markdown fence above it is better refused as JSON than as ONNX.
  return looks_like_config(bytes) || (path.ends_with(".json") && bytes.substr(0, 1).find_first_of("/#`") == 0);
}

file::Document parse_source(const ModelSource& source, const FileBytes& bytes) {
  refuse_other_formats(bytes.view);
  const std::string folder = source.path.substr(0, source.path.rfind('/') + 1);
  return file::Document::parse(bytes, source.bytes ? std::nullopt : std::optional(folder));
}

}  // namespace

Model import_source(const ModelSource& source, const ImportOptions& options) {
  const FileBytes bytes = source.document ? FileBytes{} : source_bytes(source);
  Model model;
  if (!source.document && is_config(source.path, bytes.view)) {
    const auto parse = [&] { return parse_decoder_config(decode_text(std::string(bytes.view))); };
    model = build_decoder(naming_file(source.path, parse), options);
    model.from_config = true;
    model.hash = file::hash_of(bytes.view);
  } else {
    const auto read = [&] {
      file::Model contents = (source.document ? *source.document : parse_source(source, bytes)).contents();
      refuse_compiled(contents);
      return contents;
    };
    model = import_graph(naming_file(source.path, read), options);
  }
  model.name = source.bytes ? source.path : source.path.substr(source.path.rfind('/') + 1);
  return model;
}

std::string model_in(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  std::vector<std::string> models;
  if (!fs::is_directory(path, error)) return path;
  for (fs::recursive_directory_iterator entry(path, fs::directory_options::skip_permission_denied, error);
       entry != end(entry); entry.increment(error)) {
    const bool hidden = entry->path().filename().string().starts_with('.');
    if (hidden || entry.depth() > 0) entry.disable_recursion_pending();
    if (!hidden && entry->path().extension() == ".onnx" && !entry->is_directory(error)) models.push_back(entry->path());
  }
  if (const fs::path config = fs::path(path) / "config.json"; models.empty() && fs::exists(config, error))
    return config;
  if (models.size() == 1) return models[0];
  if (models.empty())
    throw BadInput(printable(path) + " is a folder with no .onnx file and no config.json", "name a model's file");
  std::ranges::sort(models);
  throw BadInput(fmt::format("{} is a folder with {} models", printable(path), models.size()),
                 fmt::format("name one of them:\n       {}", fmt::join(mapped(models, printable), "\n       ")));
}

ModelSource with_document(ModelSource source) {
  if (source.document) return source;
  const FileBytes bytes = source_bytes(source);
  if (is_config(source.path, bytes.view)) {
    throw BadInput(printable(source.path) + " describes a decoder, but holds no graph to write",
                   "pass an ONNX export of it; its weights need not be there");
  }
  source.document =
      std::make_shared<file::Document>(naming_file(source.path, [&] { return parse_source(source, bytes); }));
  return source;
}

void protect_model(const std::string& path, const std::string& role) {
  protect_input(path, role);
  try {
    (void)with_document({path});
  } catch (const BadInput&) {  // NOLINT(bugprone-empty-catch): an import, or the write, reports it.
  }
}

}  // namespace hexfit
