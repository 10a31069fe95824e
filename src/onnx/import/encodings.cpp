#include "onnx/import/encodings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "ir/constants.h"
#include "ir/quantization.h"

namespace hexfit {
namespace {

using JsonValue = nlohmann::json;

/// Assumed widths of what is stored with a block: a float scale, or the small integer of a two-level one.
constexpr int kScaleBits = 16;
constexpr int kBlockScaleBits = 4;

/// A number, or lists of numbers nested as a tensor.
Patch numbers(const JsonValue& json) {
  Dims shape;
  for (const JsonValue* level = &json; level->is_array() && !level->empty(); level = &level->front()) {
    shape.push_back(std::ssize(*level));
  }
  Patch result{.box = Box::whole(shape)};
  if (checked_elements(shape) > (1 << 28)) throw BadInput("a list of numbers is too long");
  for_each_point(result.box, [&](const Dims& at) {
    const JsonValue* item = &json;
    for (const std::int64_t index : at) item = &item->at(index);
    result.values.push_back(item->get<double>());
  });
  return result;
}

std::int64_t whole_number(const JsonValue& entry, const char* key, std::int64_t otherwise) {
  return entry.contains(key) && !entry[key].is_null() ? to_int64(entry[key].get<double>()) : otherwise;
}

/// A width that no type has takes the next one up.
DType type_of_width(bool is_real, std::int64_t width) {
  if (width < 1 || width > 32) throw BadInput(fmt::format("{} is no bit width", width));
  if (is_real) return width <= 16 ? DType::kFloat16 : DType::kFloat32;
  if (width <= 4) return width <= 2 ? DType::kUInt2 : DType::kUInt4;
  if (width <= 16) return width <= 8 ? DType::kUInt8 : DType::kUInt16;
  return DType::kUInt32;
}

bool says_float(const JsonValue& entry) { return lower_case(entry.value("dtype", "int")) == "float"; }

/// Before version 2, codes are unsigned and real = (code + offset) * scale.
Encoding version_0(const JsonValue& channels) {
  const JsonValue& first = channels.at(0);
  Encoding encoding{.codes = type_of_width(says_float(first), to_int64(first.at("bitwidth").get<double>()))};
  if (says_float(first)) return encoding;
  for (const JsonValue& channel : channels) {
    encoding.scales.push_back(channel.at("scale").get<double>());
    encoding.zeros.push_back(-channel.at("offset").get<double>());
  }
  return encoding;
}

/// real = (code + offset + shift) * scale, which gives 2-bit weights a grid that is symmetric about 0.
void shift_zeros(std::vector<double>& zeros, const std::vector<double>& shifts) {
  if (zeros.size() == 1) zeros.resize(shifts.size(), double{zeros[0]});
  if (shifts.size() != 1 && shifts.size() != zeros.size()) throw BadInput("its shifts do not match its offsets");
  for (std::size_t i = 0; i < zeros.size(); ++i) zeros[i] -= shifts[i % shifts.size()];
}

Encoding version_1(const JsonValue& entry) {
  const bool two_level = entry.contains("per_block_int_scale");
  const std::int64_t width = to_int64(entry.at(two_level ? "compressed_bw" : "bw").get<double>());
  Encoding encoding{.codes = type_of_width(says_float(entry), width),
                    .block_size = whole_number(entry, "block_size", 0)};
  if (says_float(entry)) return encoding;
  encoding.scales = numbers(entry.at("scale")).values;
  if (!two_level) {
    for (const double offset : numbers(entry.at("offset")).values) encoding.zeros.push_back(-offset);
    if (entry.contains("zero_point_shift") && !entry["zero_point_shift"].is_null())
      shift_zeros(encoding.zeros, numbers(entry["zero_point_shift"]).values);
    encoding.side_bits = kScaleBits + (entry.value("is_sym", false) ? 0 : bits(encoding.codes));
    return encoding;
  }
  const std::vector<double> channels = std::move(encoding.scales);
  encoding.scales = numbers(entry.at("per_block_int_scale")).values;
  if (encoding.scales.size() % channels.size() != 0) throw BadInput("its blocks do not divide among its channels");
  const std::size_t blocks = encoding.scales.size() / channels.size();
  for (std::size_t i = 0; i < encoding.scales.size(); ++i) encoding.scales[i] *= channels[i / blocks];
  encoding.zeros = {std::ldexp(1, static_cast<int>(width) - 1)};
  encoding.side_bits = static_cast<int>(std::clamp<std::int64_t>(whole_number(entry, "bw", 8), width, 32) - width);
  return encoding;
}

/// Integer scales of blocks, times the float scale of each block's channel.
std::vector<double> two_level_scales(Patch blocks, const Patch& channels, std::int64_t block_axis) {
  const Dims shape = blocks.box.hi;
  Dims shared = shape;
  if (channels.values.size() > 1 && !shape.empty()) {
    const int channel_axis = block_axis == 0 ? std::min(1, shape.size() - 1) : 0;
    shared[channel_axis] = 1;
  }
  if (block_grid(shape, shared).product() != std::ssize(channels.values)) {
    throw BadInput("its blocks do not divide among its channels");
  }
  const Patch factors = spread_blocks(channels, shape, shared);
  for (std::size_t i = 0; i < blocks.values.size(); ++i) blocks.values[i] *= factors.values[i];
  return blocks.values;
}

DType type_named(const std::string& text) {
  static const std::map<std::string, DType> kFloats{{"float4e2m1", DType::kFloat4E2M1},
                                                    {"float8e4m3fn", DType::kFloat8E4M3},
                                                    {"float8e4m3fnuz", DType::kFloat8E4M3Fnuz},
                                                    {"float8e5m2", DType::kFloat8E5M2},
                                                    {"float8e5m2fnuz", DType::kFloat8E5M2Fnuz}};
  if (const auto found = kFloats.find(text); found != kFloats.end()) return found->second;
  if (const std::optional<DType> type = dtype_named(text)) return *type;
  throw BadInput(fmt::format("\"{}\" is no output_dtype", text));
}

Encoding version_2(const JsonValue& entry) {
  Encoding encoding{.codes = type_named(lower_case(entry.at("output_dtype").get<std::string>())),
                    .zeros = {0},
                    .axis = whole_number(entry, "axis", 1),
                    .block_size = whole_number(entry, "block_size", 0),
                    .side_bits = kBlockScaleBits};
  if (entry.contains("per_block_int_scale")) {
    encoding.scales = two_level_scales(numbers(entry["per_block_int_scale"]),
                                       numbers(entry.at("per_channel_float_scale")), *encoding.axis);
  } else if (const JsonValue& scale = entry.at("y_scale"); scale.is_object()) {
    encoding.scales = two_level_scales(numbers(scale.at("x")), numbers(scale.at("x_scale")), *encoding.axis);
  } else {
    encoding.scales = numbers(scale).values;
    encoding.side_bits = kScaleBits;
  }
  if (entry.contains("y_zero_point") && !entry["y_zero_point"].is_null()) {
    encoding.zeros = numbers(entry["y_zero_point"]).values;
    encoding.side_bits += bits(encoding.codes);
  }
  return encoding;
}

void add(Encodings& encodings, const std::string& name, const JsonValue& entry, Encoding (*read)(const JsonValue&)) {
  try {
    const Encoding& encoding = encodings[name] = read(entry);
    const auto usable = [](double scale) { return std::isfinite(scale) && scale > 0; };
    if (!std::ranges::all_of(encoding.scales, usable)) throw BadInput("a scale is not positive");
    if (encoding.block_size < 0) throw BadInput("its block size is negative");
  } catch (const JsonValue::exception& error) {
    throw BadInput(
        fmt::format("the encoding of \"{}\" is malformed: {}", printable(name), json_error_text(error.what())));
  } catch (const BadInput& error) {
    throw BadInput(printable(fmt::format("the encoding of \"{}\": {}", name, error.what())));
  }
}

Encodings read_all(const JsonValue& root) {
  const std::string version = root.value("version", "0.4.0");
  const std::string major = version.substr(0, version.find('.'));
  if (major != "0" && major != "1" && major != "2") {
    throw BadInput(fmt::format("its version is {}", printable(version)), "hexfit reads versions 0.x, 1.x and 2.x");
  }
  Encodings encodings;
  for (const char* section : {"activation_encodings", "param_encodings", "encodings"}) {
    if (!root.contains(section)) continue;
    for (const auto& item : root[section].items()) {
      if (major == "0") {
        add(encodings, item.key(), item.value(), version_0);
      } else {
        add(encodings, item.value().at("name").get<std::string>(), item.value(), major == "1" ? version_1 : version_2);
      }
    }
  }
  if (encodings.empty()) throw BadInput("it holds no encodings", "pass the .encodings file that AIMET exported");
  return encodings;
}

}  // namespace

Encodings parse_encodings(const std::string& text) {
  try {
    return read_all(JsonValue::parse(text));
  } catch (const JsonValue::exception& error) {
    throw BadInput("it is not an AIMET encodings file: " + json_error_text(error.what()),
                   "pass the .encodings file that AIMET exported");
  }
}

}  // namespace hexfit
