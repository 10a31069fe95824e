// Puts the text together directly, since a JSON tree of millions of numbers would cost ten times its size.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/ranges.h"
#include "plan/plan_file.h"
#include "plan/plan_format.h"

namespace hexfit {
namespace {

using namespace plan_format;
using Json = nlohmann::json;

/// A JSON string, or the list of its bytes where it is not UTF-8.
std::string write_text(const std::string& text) {
  try {
    return Json(text).dump();
  } catch (const Json::type_error&) {
    return fmt::format("[{}]", fmt::join(std::vector<unsigned char>(text.begin(), text.end()), ","));
  }
}

std::string list(const auto& values) { return fmt::format("[{}]", fmt::join(values, ",")); }

std::string list(const auto& values, auto&& write, std::string_view separator = ",") {
  std::string text = "[";
  for (const auto& value : values) text.append(text.size() > 1 ? separator : "").append(write(value));
  return text + "]";
}

std::string write_real(double value) {
  if (std::isnan(value)) return R"("nan")";
  return std::isinf(value) ? fmt::format(R"("{}")", value) : Json(value).dump();
}

std::string write_attribute(const Attributes::Entry& entry) {
  const auto& [name, value] = entry;
  if (const auto* ints = std::get_if<Attributes::Ints>(&value)) {
    return fmt::format(R"([{},"ints",{}])", write_text(name), list(*ints));
  }
  if (const auto* reals = std::get_if<Attributes::Reals>(&value)) {
    return fmt::format(R"([{},"reals",{}])", write_text(name), list(*reals, write_real));
  }
  return fmt::format(R"([{},"text",{}])", write_text(name), write_text(std::get<std::string>(value)));
}

std::string write_tiling(const Tiling& tiling) {
  std::string text;
  for (const auto& [key, grid] :
       {std::pair{"tiles", &tiling.tiles}, {"tasks", &tiling.tasks}, {"chain", &tiling.chain}}) {
    if (grid->cuts.empty()) continue;
    text += fmt::format(R"(,"{}":{})", key, list(grid->cuts, [](const auto& cuts) { return list(cuts); }));
  }
  if (tiling.core_axis >= 0) text += fmt::format(R"(,"core_axis":{})", tiling.core_axis);
  if (tiling.stripe_axis >= 0) text += fmt::format(R"(,"stripe_axis":{})", tiling.stripe_axis);
  return text;
}

std::string write_tensor(const Tensor& tensor, const Tiling& tiling) {
  std::string text = fmt::format(R"({{"name":{},"role":"{}","shape":{},"type":"{}")", write_text(tensor.name),
                                 kRoles[static_cast<int>(tensor.role)], list(tensor.shape), name(tensor.type));
  if (!tensor.layer.empty()) text += R"(,"layer":)" + write_text(tensor.layer);
  if (tensor.stored != tensor.type) text += fmt::format(R"(,"stored":"{}")", name(tensor.stored));
  if (!tensor.layout.flat()) text += R"(,"block":)" + list(tensor.layout.block);
  if (tensor.quantization) {
    text += fmt::format(R"(,"scale_block":{},"side_bits":{})", list(tensor.quantization->block),
                        tensor.quantization->side_bits);
  }
  if (!tensor.starts_in_ddr()) {
    text += fmt::format(R"(,"op":{},"inputs":{},"attributes":{})", write_text(tensor.op->kind()),
                        list(tensor.inputs, [](TensorId id) { return std::to_string(index(id)); }),
                        list(tensor.op->attributes().entries(), write_attribute));
  }
  return text + write_tiling(tiling) + "}";
}

/// Each value less the one before it, in their greatest common unit; a run of equal ones is `[difference, count]`.
std::string write_differences(const std::vector<std::int64_t>& values) {
  constexpr std::size_t kShortestRun = 4;
  std::int64_t unit = 0;
  for (const std::int64_t value : values) unit = std::gcd(unit, value);
  unit = std::max<std::int64_t>(unit, 1);
  const auto difference = [&](std::size_t i) { return (values[i] - (i == 0 ? 0 : values[i - 1])) / unit; };
  std::string text;
  for (std::size_t i = 0; i < values.size();) {
    std::size_t run = 1;
    while (i + run < values.size() && difference(i + run) == difference(i)) ++run;
    if (run < kShortestRun) run = 1;
    if (i > 0) text += ',';
    text += run == 1 ? std::to_string(difference(i)) : fmt::format("[{},{}]", difference(i), run);
    i += run;
  }
  return fmt::format(R"({{"unit":{},"differences":[{}]}})", unit, text);
}

template <typename Record>
std::string write_columns(const std::vector<Record>& records) {
  std::string text;
  fields(std::type_identity<Record>{}, [&](const char* key, auto field) {
    const auto values = mapped(records, [&](const Record& record) { return static_cast<std::int64_t>(field(record)); });
    const std::string plain = list(values);
    const std::string packed = write_differences(values);
    // The reader takes no more rows than the file has bytes, which bounds its memory.
    const bool shorter = packed.size() < plain.size() && (!text.empty() || packed.size() >= values.size());
    text += fmt::format("{}\n\"{}\":{}", text.empty() ? "" : ",", key, shorter ? packed : plain);
  });
  return "{" + text + "}";
}

}  // namespace

std::string to_json(const Plan& plan) {
  std::string text = fmt::format(R"({{"format":"{}","version":{})", kFormat, kVersion);
  const auto add = [&](std::string_view key, const auto& value) { text += fmt::format(",\n\"{}\":{}", key, value); };
  add("model_hash", write_text(plan.model_hash));
  const auto gap = [](const Warning& one) {
    return fmt::format(R"({{"code":{},"node":{},"message":{},"fix":{}}})", write_text(one.code), write_text(one.node),
                       write_text(one.message), write_text(one.fix));
  };
  if (!plan.missing.empty()) add("missing", list(plan.missing, gap, ",\n"));
  add("cores", plan.machine.cores);
  add("vtcm_bytes", plan.machine.vtcm.count());
  for (const auto& [key, member] : kSizes) add(key, plan.*member);
  Json traffic;
  for (const auto& [key, member] : kTraffic) traffic[key] = plan.traffic.*member;
  add("traffic", traffic.dump());
  add("exact_views", static_cast<int>(plan.exact_views));
  if (!plan.partitioned_by.empty()) add("partitioned_by", write_text(plan.partitioned_by));
  if (!plan.ordered_by.empty()) add("ordered_by", write_text(plan.ordered_by));
  add("placed_by", write_text(plan.placed_by));
  add("target", write_text(to_toml(plan.machine.target)));
  const auto tensor = [&](const Tensor& one) {
    return write_tensor(one, plan.tilings[&one - plan.graph.tensors.data()]);
  };
  add("tensors", list(plan.graph.tensors, tensor, ",\n"));
  add("outputs", list(plan.graph.outputs, [](const Output& output) {
        return fmt::format(R"({{"name":{},"tensor":{}}})", write_text(output.name), index(output.tensor));
      }));
  add("casts", write_columns(plan.casts));
  add("steps", write_columns(plan.steps));
  add("stays", write_columns(plan.stays));
  add("transfers", write_columns(plan.transfers));
  return text + "}\n";
}

}  // namespace hexfit
