#include "plan/plan_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <nlohmann/json.hpp>
#include <type_traits>

#include "base/error.h"
#include "base/text.h"

namespace hexfit {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kFormat = "hexfit-plan";
constexpr int kVersion = 1;
constexpr std::array<std::string_view, 4> kRoles{"input", "weight", "computed", "view"};

// Each of these lists a record's integer fields once, for both the writer and the reader.

void fields(std::type_identity<Task> /*record*/, auto&& visit) {
  visit("kernel", [](auto& task) -> auto& { return task.kernel; });
  visit("cell", [](auto& task) -> auto& { return task.cell; });
  visit("link", [](auto& task) -> auto& { return task.link; });
}

void fields(std::type_identity<Stay> /*record*/, auto&& visit) {
  visit("tensor", [](auto& stay) -> auto& { return stay.buffer.tensor; });
  visit("kind", [](auto& stay) -> auto& { return stay.buffer.kind; });
  visit("cell", [](auto& stay) -> auto& { return stay.buffer.cell; });
  visit("address", [](auto& stay) -> auto& { return stay.address; });
  visit("first", [](auto& stay) -> auto& { return stay.first; });
  visit("last", [](auto& stay) -> auto& { return stay.last; });
}

void fields(std::type_identity<Transfer> /*record*/, auto&& visit) {
  visit("kind", [](auto& transfer) -> auto& { return transfer.kind; });
  visit("stay", [](auto& transfer) -> auto& { return transfer.stay; });
  visit("issue", [](auto& transfer) -> auto& { return transfer.issue; });
  visit("wait", [](auto& transfer) -> auto& { return transfer.wait; });
  visit("spill_offset", [](auto& transfer) -> auto& { return transfer.spill_offset; });
}

void fields(std::type_identity<Cast> /*record*/, auto&& visit) {
  visit("tensor", [](auto& cast) -> auto& { return cast.tensor; });
  visit("bytes_saved", [](auto& cast) -> auto& { return cast.bytes_saved; });
}

constexpr std::array<std::pair<const char*, std::int64_t Traffic::*>, 7> kTraffic{{
    {"weights", &Traffic::weights},
    {"inputs", &Traffic::inputs},
    {"outputs", &Traffic::outputs},
    {"reread", &Traffic::reread},
    {"spill", &Traffic::spill},
    {"fill", &Traffic::fill},
    {"inter_core", &Traffic::inter_core},
}};

constexpr std::array<std::pair<const char*, std::int64_t Plan::*>, 6> kSizes{{
    {"vtcm_bytes", &Plan::vtcm_bytes},
    {"peak_vtcm_bytes", &Plan::peak_vtcm_bytes},
    {"spill_fill_buffer_bytes", &Plan::spill_buffer_bytes},
    {"this_order_bytes", &Plan::bound_bytes},
    {"address_bytes", &Plan::address_bytes},
    {"schedule_peak_bytes", &Plan::schedule_peak_bytes},
}};

// Writing. The text is put together directly, since a tree of millions of numbers would cost ten times its size.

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

template <typename Record>
std::string write_columns(const std::vector<Record>& records) {
  std::vector<std::string> columns;
  fields(std::type_identity<Record>{}, [&](const char* key, auto field) {
    const auto write = [&](const Record& record) { return std::to_string(static_cast<std::int64_t>(field(record))); };
    columns.push_back(fmt::format(R"("{}":{})", key, list(records, write)));
  });
  return fmt::format("{{\n{}}}", fmt::join(columns, ",\n"));
}

// Reading. This checks forms, and what it takes to build the operators; the checker judges the rest.

/// A value of the file with its key, for messages.
class Field {
 public:
  Field(const Json& value, const char* key) : value_(&value), key_(key) {}

  [[nodiscard]] bool has(const char* key) const { return value_->contains(key); }
  Field operator[](const char* key) const {
    if (!has(key)) throw BadInput(fmt::format(R"("{}" is missing)", key));
    return {(*value_)[key], key};
  }
  [[nodiscard]] std::size_t size() const {
    if (!value_->is_array()) fail("a list");
    return value_->size();
  }
  [[nodiscard]] Field at(std::size_t position) const {
    if (position >= size()) fail("a longer list");
    return {(*value_)[position], key_};
  }
  template <typename Read>
  auto each(Read read) const {
    std::vector<std::invoke_result_t<Read, Field>> values;
    values.reserve(size());
    for (const Json& item : *value_) values.push_back(std::invoke(read, Field(item, key_)));
    return values;
  }

  /// An integer or an enumeration.
  template <typename T = std::int64_t>
  [[nodiscard]] T integer() const {
    if (!value_->is_number_integer()) fail("whole numbers");
    const auto value = value_->get<std::int64_t>();
    const bool wrapped = value_->is_number_unsigned() && value < 0;
    if (wrapped || static_cast<std::int64_t>(static_cast<T>(value)) != value) fail("numbers in range");
    return static_cast<T>(value);
  }
  [[nodiscard]] std::vector<std::int64_t> integers() const { return each(&Field::integer<>); }
  [[nodiscard]] Dims dims() const { return Dims(integers()); }
  [[nodiscard]] double real() const {
    if (value_->is_number()) return value_->get<double>();
    const std::string word = text();
    if (word == "nan") return std::numeric_limits<double>::quiet_NaN();
    if (word != "inf" && word != "-inf") fail("numbers");
    return (word == "inf" ? 1 : -1) * std::numeric_limits<double>::infinity();
  }
  [[nodiscard]] std::string text() const {
    if (value_->is_string()) return value_->get<std::string>();
    if (!value_->is_array()) fail("text");
    const auto bytes = each(&Field::integer<unsigned char>);
    return {bytes.begin(), bytes.end()};
  }
  [[nodiscard]] DType type() const {
    const std::optional<DType> type = dtype_named(text());
    if (!type) fail("the name of an element type");
    return *type;
  }

  [[noreturn]] void fail(std::string_view wanted) const {
    throw BadInput(fmt::format(R"("{}" must hold {})", key_, wanted));
  }

 private:
  const Json* value_;
  const char* key_;
};

Attributes read_attributes(const Field& entries) {
  constexpr std::size_t kMostAttributes = 1024;  // Setting one searches the others.
  if (entries.size() > kMostAttributes) entries.fail("fewer entries");
  Attributes attributes;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const Field entry = entries.at(i);
    const std::string type = entry.at(1).text();
    if (type == "ints") {
      attributes.set(entry.at(0).text(), entry.at(2).integers());
    } else if (type == "reals") {
      attributes.set(entry.at(0).text(), entry.at(2).each(&Field::real));
    } else if (type == "text") {
      attributes.set(entry.at(0).text(), entry.at(2).text());
    } else {
      entry.fail("ints, reals or text");
    }
  }
  return attributes;
}

Tensor read_tensor(const Field& field, const Graph& earlier) {
  Tensor tensor{.name = field["name"].text(), .shape = field["shape"].dims(), .type = field["type"].type()};
  checked_elements(tensor.shape);
  const auto* role = std::find(kRoles.begin(), kRoles.end(), field["role"].text());
  if (role == kRoles.end()) field["role"].fail("input, weight, computed or view");
  tensor.role = static_cast<Role>(role - kRoles.begin());
  tensor.stored = field.has("stored") ? field["stored"].type() : tensor.type;
  if (field.has("layer")) tensor.layer = field["layer"].text();
  if (field.has("block")) tensor.layout.block = field["block"].dims();
  if (field.has("scale_block")) {
    tensor.quantization = {.block = field["scale_block"].dims(), .side_bits = field["side_bits"].integer<int>()};
  }
  if (tensor.starts_in_ddr()) return tensor;

  tensor.inputs = field["inputs"].each(&Field::integer<TensorId>);
  std::vector<Dims> shapes;
  for (const TensorId input : tensor.inputs) {
    if (index(input) >= earlier.size()) field["inputs"].fail("earlier tensors");
    shapes.push_back(earlier[input].shape);
  }
  tensor.op = make_operator(field["op"].text(), read_attributes(field["attributes"]), std::move(shapes));
  return tensor;
}

Tiling read_tiling(const Field& field) {
  const auto grid = [&](const char* key) { return field.has(key) ? Grid{field[key].each(&Field::integers)} : Grid{}; };
  const auto axis = [&](const char* key) { return field.has(key) ? field[key].integer<int>() : -1; };
  return {grid("tiles"), grid("tasks"), grid("chain"), axis("core_axis"), axis("stripe_axis")};
}

template <typename Record>
std::vector<Record> read_columns(const Field& columns) {
  std::optional<std::vector<Record>> records;
  fields(std::type_identity<Record>{}, [&](const char* key, auto field) {
    const Field column = columns[key];
    if (!records) records.emplace(column.size());
    if (column.size() != records->size()) column.fail("as many entries as the columns beside it");
    for (std::size_t i = 0; i < records->size(); ++i) {
      auto& value = field((*records)[i]);
      value = column.at(i).integer<std::remove_reference_t<decltype(value)>>();
    }
  });
  return std::move(*records);
}

Plan read_plan(const Field& file) {
  Plan plan{.target = parse_target(file["target"].text(), "its target"),
            .cores = file["cores"].integer<int>(),
            .model_hash = file["model_hash"].text(),
            .steps = read_columns<Task>(file["steps"]),
            .stays = read_columns<Stay>(file["stays"]),
            .transfers = read_columns<Transfer>(file["transfers"]),
            .placed_by = file["placed_by"].text(),
            .casts = read_columns<Cast>(file["casts"])};
  for (const auto& [key, member] : kSizes) plan.*member = file[key].integer();
  for (const auto& [key, member] : kTraffic) plan.traffic.*member = file["traffic"][key].integer();
  const Field tensors = file["tensors"];
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    try {
      plan.graph.add(read_tensor(tensors.at(i), plan.graph));
      plan.tilings.push_back(read_tiling(tensors.at(i)));
    } catch (const BadInput& error) {
      throw BadInput(fmt::format("tensor {}: {}", i, error.what()));
    }
  }
  plan.graph.outputs = file["outputs"].each(
      [](const Field& output) { return Output{output["name"].text(), output["tensor"].integer<TensorId>()}; });
  return plan;
}

}  // namespace

std::string to_json(const Plan& plan) {
  std::string text = fmt::format(R"({{"format":"{}","version":{})", kFormat, kVersion);
  const auto add = [&](std::string_view key, const auto& value) { text += fmt::format(",\n\"{}\":{}", key, value); };
  add("model_hash", write_text(plan.model_hash));
  add("cores", plan.cores);
  for (const auto& [key, member] : kSizes) add(key, plan.*member);
  Json traffic;
  for (const auto& [key, member] : kTraffic) traffic[key] = plan.traffic.*member;
  add("traffic", traffic.dump());
  add("placed_by", write_text(plan.placed_by));
  add("target", write_text(to_toml(plan.target)));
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

Plan parse_plan(std::string_view text, const std::string& origin) {
  const std::string fix = "write one with: hexfit plan MODEL -o PLAN.json";
  const std::string file = printable(origin);
  const Json json = Json::parse(text, nullptr, false);
  if (json.is_discarded()) throw BadInput(file + " is not a hexfit plan: it is not JSON, or is cut short", fix);
  if (!json.contains("format") || !json["format"].is_string() || json["format"].get<std::string>() != kFormat) {
    throw BadInput(file + " is not a hexfit plan", fix);
  }
  const Field root(json, "the file");
  std::int64_t version = 0;
  try {
    version = root["version"].integer();
    if (version < 1) root["version"].fail("a number from 1 up");
    if (version <= kVersion) return read_plan(root);
  } catch (const BadInput& error) {
    throw BadInput(fmt::format("{} is a damaged plan: {}", file, error.what()), fix);
  }
  throw BadInput(fmt::format("{} is a plan of format version {}, newer than this hexfit, which reads up to version {}",
                             file, version, kVersion),
                 "upgrade hexfit, or plan the model again");
}

}  // namespace hexfit
