// Checks forms, and what it takes to build the operators; the checker judges the rest.
#include <fmt/format.h>

#include <functional>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "plan/plan_file.h"
#include "plan/plan_format.h"

namespace hexfit {
namespace {

using namespace plan_format;
using Json = nlohmann::json;

/// A value of the file with its key, for messages.
class Field {
 public:
  Field(const Json& value, const char* key) : value_(&value), key_(key) {}

  [[nodiscard]] bool has(const char* key) const { return value_->contains(key); }
  [[nodiscard]] bool is_list() const { return value_->is_array(); }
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
    if (value_->is_number_unsigned() && value < 0) fail("numbers in range");
    return narrowed<T>(value);
  }
  template <typename T>
  [[nodiscard]] T narrowed(std::int64_t value) const {
    if (static_cast<std::int64_t>(static_cast<T>(value)) != value) fail("numbers in range");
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

  tensor.set_inputs(field["inputs"].each(&Field::integer<TensorId>));
  std::vector<Dims> shapes;
  for (const TensorId input : tensor.inputs) {
    if (index(input) >= earlier.size()) field["inputs"].fail("earlier tensors");
    shapes.push_back(earlier[input].shape);
  }
  tensor.op = make_operator(field["op"].text(), read_attributes(field["attributes"]), std::move(shapes));
  return tensor;
}

Tiling read_tiling(const Field& field) {
  const auto cuts = [](const Field& list) {
    const auto points = list.integers();
    return Cuts(points.begin(), points.end());
  };
  const auto grid = [&](const char* key) { return field.has(key) ? Grid{field[key].each(cuts)} : Grid{}; };
  const auto axis = [&](const char* key) { return field.has(key) ? field[key].integer<int>() : -1; };
  return {grid("tiles"), grid("tasks"), grid("chain"), axis("core_axis"), axis("stripe_axis")};
}

std::vector<std::int64_t> read_column(const Field& column, std::int64_t most_rows) {
  if (column.is_list()) return column.integers();
  const std::int64_t unit = column["unit"].integer();
  const Field differences = column["differences"];
  std::vector<std::int64_t> values;
  std::int64_t value = 0;
  for (std::size_t i = 0; i < differences.size(); ++i) {
    const Field entry = differences.at(i);
    const std::int64_t run = entry.is_list() ? entry.at(1).integer() : 1;
    if (run > most_rows - std::ssize(values)) column.fail("fewer entries than the file has bytes");
    std::int64_t step = 0;
    bool overflows = __builtin_mul_overflow((entry.is_list() ? entry.at(0) : entry).integer(), unit, &step);
    for (std::int64_t j = 0; j < run; ++j) {
      overflows |= __builtin_add_overflow(value, step, &value);
      values.push_back(value);
    }
    if (overflows) column.fail("numbers in range");
  }
  return values;
}

template <typename Record>
std::vector<Record> read_columns(const Field& columns, std::int64_t most_rows) {
  std::optional<std::vector<Record>> records;
  fields(std::type_identity<Record>{}, [&](const char* key, auto field) {
    const Field column = columns[key];
    const std::vector<std::int64_t> values = read_column(column, most_rows);
    if (!records) records.emplace(values.size());
    if (values.size() != records->size()) column.fail("as many entries as the columns beside it");
    for (std::size_t i = 0; i < values.size(); ++i) {
      auto& member = field((*records)[i]);
      member = column.narrowed<std::remove_reference_t<decltype(member)>>(values[i]);
    }
  });
  return std::move(*records);
}

Schedule read_schedule(const Field& file, std::int64_t most_rows) {
  Schedule schedule{.machine = {parse_target(file["target"].text(), "its target"), Bytes{file["vtcm_bytes"].integer()},
                                file["cores"].integer<int>()},
                    .steps = read_columns<Task>(file["steps"], most_rows),
                    .exact_views = file.has("exact_views") && file["exact_views"].integer() != 0};
  if (file.has("partitioned_by")) schedule.partitioned_by = file["partitioned_by"].text();
  if (file.has("ordered_by")) schedule.ordered_by = file["ordered_by"].text();
  const Field tensors = file["tensors"];
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const auto where = [&] { return fmt::format("tensor {}", i); };
    schedule.graph.add(with_context(where, [&] { return read_tensor(tensors.at(i), schedule.graph); }));
    schedule.tilings.push_back(with_context(where, [&] { return read_tiling(tensors.at(i)); }));
  }
  schedule.graph.outputs = file["outputs"].each(
      [](const Field& output) { return Output{output["name"].text(), output["tensor"].integer<TensorId>()}; });
  return schedule;
}

Plan read_plan(const Field& file, std::int64_t most_rows) {
  Plan plan{read_schedule(file, most_rows),
            {.stays = read_columns<Stay>(file["stays"], most_rows),
             .transfers = read_columns<Transfer>(file["transfers"], most_rows),
             .placed_by = file["placed_by"].text()}};
  for (const auto& [key, member] : kSizes) plan.*member = file[key].integer();
  for (const auto& [key, member] : kTraffic) plan.traffic.*member = file["traffic"][key].integer();
  plan.model_hash = file["model_hash"].text();
  if (file.has("missing")) {
    plan.missing = file["missing"].each([](const Field& gap) {
      return Warning{gap["code"].text(), gap["node"].text(), printable(gap["message"].text()),
                     printable(gap["fix"].text())};
    });
  }
  plan.casts = read_columns<Cast>(file["casts"], most_rows);
  return plan;
}

}  // namespace

Plan parse_plan(std::string_view text, const std::string& origin) {
  const std::string fix = "write one with: hexfit plan MODEL -o PLAN.json";
  const std::string file = printable(origin);
  Json json;
  try {
    json = Json::parse(text);
  } catch (const Json::exception& error) {
    throw BadInput(fmt::format("{} is not a hexfit plan: it is not JSON, or is cut short: {}", file,
                               json_error_text(error.what())),
                   fix);
  }
  if (!json.contains("format") || !json["format"].is_string() || json["format"].get<std::string>() != kFormat) {
    throw BadInput(file + " is not a hexfit plan", fix);
  }
  const Field root(json, "the file");
  std::int64_t version = 0;
  try {
    version = root["version"].integer();
    if (version < 1) root["version"].fail("a number from 1 up");
    if (version <= kVersion) return read_plan(root, std::ssize(text));
  } catch (const BadInput& error) {
    throw BadInput(fmt::format("{} is a damaged plan: {}", file, error.what()), fix);
  }
  throw BadInput(fmt::format("{} is a plan of format version {}, newer than this hexfit, which reads up to version {}",
                             file, version, kVersion),
                 "upgrade hexfit, or plan the model again");
}

}  // namespace hexfit
