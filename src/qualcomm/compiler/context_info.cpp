#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "qualcomm/compiler/figures.h"

namespace hexfit {
namespace {

constexpr const char* kHowTo =
    "write one with: qnn-context-binary-utility --context_binary MODEL.bin --json_file INFO.json";

/// The value at a path of keys, or null.
const nlohmann::json* member(const nlohmann::json& object, std::initializer_list<const char*> path) {
  const nlohmann::json* at = &object;
  for (const char* key : path) {
    const auto found = at->find(key);
    if (found == at->end() || found->is_null()) return nullptr;
    at = &*found;
  }
  return at;
}

VendorGraph::Count count_at(const nlohmann::json& object, std::initializer_list<const char*> path,
                            const std::string& origin) {
  const nlohmann::json* value = member(object, path);
  if (value == nullptr) return std::nullopt;
  const double count = value->is_number() ? value->get<double>() : -1;  // Some tools rewrite 4 as 4.0.
  if (count >= 0 && count <= 0x1p53 && count == std::floor(count)) return static_cast<std::int64_t>(count);
  throw BadInput(fmt::format("{}: {} is not a whole number of 0 or more", origin, *(path.end() - 1)), kHowTo);
}

}  // namespace

std::vector<VendorGraph> parse_context_info(std::string_view text, const std::string& origin) {
  nlohmann::json file;
  try {
    file = nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    throw BadInput(fmt::format("{} is not JSON: {}", origin, json_error_text(error.what())), kHowTo);
  }
  const nlohmann::json* listed = member(file, {"info", "graphs"});
  if (listed == nullptr || !listed->is_array() || listed->empty()) {
    throw BadInput(origin + " lists no graphs of a context binary", kHowTo);
  }
  // Older binaries have one buffer for the whole context.
  auto shared_buffer = count_at(file, {"info", "contextMetadata", "info", "spillFillBufferSize"}, origin);
  if (!shared_buffer) shared_buffer = count_at(file, {"info", "spillFillBufferSize"}, origin);
  std::vector<VendorGraph> graphs;
  for (const nlohmann::json& entry : *listed) {
    const auto blob = [&](const char* key) { return count_at(entry, {"info", "graphBlobInfo", "info", key}, origin); };
    const nlohmann::json* name = member(entry, {"info", "graphName"});
    const VendorGraph::Count buffer = blob("spillFillBufferSize");
    graphs.push_back({.name = name != nullptr && name->is_string() ? name->get<std::string>() : "",
                      .spill_fill_buffer_bytes = buffer ? buffer : shared_buffer,
                      .vtcm_mb = blob("vtcmSize"),
                      .level = blob("optimizationLevel"),
                      .soc_model = count_at(file, {"info", "socModel"}, origin)});
  }
  return graphs;
}

}  // namespace hexfit
