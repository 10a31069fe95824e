#include "plan/run/npz.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "plan/run/elements.h"

namespace hexfit {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::string_view kSuffix = ".npy";

struct NumpyType {
  std::string_view code;
  DType type;
};
constexpr std::array<NumpyType, 12> kNumpyTypes{{{"f2", DType::kFloat16},
                                                 {"f4", DType::kFloat32},
                                                 {"f8", DType::kFloat64},
                                                 {"i1", DType::kInt8},
                                                 {"i2", DType::kInt16},
                                                 {"i4", DType::kInt32},
                                                 {"i8", DType::kInt64},
                                                 {"u1", DType::kUInt8},
                                                 {"u2", DType::kUInt16},
                                                 {"u4", DType::kUInt32},
                                                 {"u8", DType::kUInt64},
                                                 {"b1", DType::kBool}}};

const NumpyType* find_type(DType type) {
  const auto* found = std::find_if(kNumpyTypes.begin(), kNumpyTypes.end(), [&](auto& row) { return row.type == type; });
  return found == kNumpyTypes.end() ? nullptr : found;
}

/// What follows a key in the header, which is a Python dictionary.
std::string_view after_key(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) throw BadInput("has a damaged header");
  return trimmed(header.substr(colon + 1));
}

/// `descr` starts with a quote, a byte order and a code such as "f4".
DType read_type(std::string_view descr) {
  const std::string_view code = descr.size() < 3 ? "" : descr.substr(2, descr.find(descr[0], 2) - 2);
  if (code.starts_with('O')) throw BadInput("holds pickled Python objects, which hexfit never loads");
  const auto* found = std::find_if(kNumpyTypes.begin(), kNumpyTypes.end(), [&](auto& row) { return row.code == code; });
  if (found == kNumpyTypes.end()) throw BadInput("does not hold plain integers, floats or booleans");
  return found->type;
}

Dims read_shape(std::string_view tuple) {
  if (!tuple.starts_with('(')) throw BadInput("has a damaged header");
  tuple = tuple.substr(0, tuple.find(')'));
  Dims shape;
  // Python 2 wrote an L after each number.
  for (std::size_t at = 0; (at = tuple.find_first_not_of("(, L", at)) != std::string_view::npos;) {
    std::int64_t size = 0;
    const auto [end, error] = std::from_chars(tuple.data() + at, tuple.data() + tuple.size(), size);
    if (error != std::errc{}) throw BadInput("has a damaged header");
    shape.push_back(size);
    at = end - tuple.data();
  }
  return shape;
}

void reorder_from_fortran(Array& array) {
  const Box whole = Box::whole(array.shape);
  Addressing columns = Addressing::of(whole);
  for (int axis = 0; axis < whole.rank(); ++axis) columns.block_stride[axis] = array.shape.sub(0, axis).product();
  std::string given = array.bytes;
  copy_elements(array.type, whole, {reinterpret_cast<std::byte*>(given.data()), columns},
                {reinterpret_cast<std::byte*>(array.bytes.data()), Addressing::of(whole)});
}

Array read_npy(std::string name, std::string file) {
  if (file.size() < 12 || !file.starts_with(kMagic)) throw BadInput("is not a NumPy array");
  const DType length_type = file[kMagic.size()] == 1 ? DType::kUInt16 : DType::kUInt32;
  const std::size_t start = 8 + bits(length_type) / 8;
  const std::string header = file.substr(start, static_cast<std::size_t>(load_element(length_type, &file[8], 0)));
  const std::string_view descr = after_key(header, "descr");
  Array array{std::move(name), read_type(descr), read_shape(after_key(header, "shape"))};
  array.bytes = std::move(file.erase(0, start + header.size()));
  if (std::ssize(array.bytes) != packed_bytes(array.type, checked_elements(array.shape))) {
    throw BadInput("does not have the bytes that its shape needs");
  }
  if (descr[1] == '>') {
    const int width = bits(array.type) / 8;
    for (auto at = array.bytes.begin(); at != array.bytes.end(); at += width) std::reverse(at, at + width);
  }
  if (after_key(header, "fortran_order").starts_with("True")) reorder_from_fortran(array);
  return array;
}

std::string write_npy(const Array& array) {
  constexpr std::size_t kPreamble = 10;
  constexpr std::int64_t kAlignment = 64;
  const DType type = numpy_type(array.type);
  std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': (", find_type(type)->code);
  for (const std::int64_t size : array.shape) header += fmt::format("{}, ", size);
  header += ")}";
  header.resize(round_up(kPreamble + header.size() + 1, kAlignment) - kPreamble - 1, ' ');
  header += '\n';

  std::string file(kMagic);
  file.append({1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)}).append(header);
  if (type == array.type) return file + array.bytes;
  const std::size_t start = file.size();
  const std::int64_t elements = array.shape.product();
  file.resize(start + packed_bytes(type, elements));
  for (std::int64_t i = 0; i < elements; ++i) {
    store_element(type, &file[start], i, load_element(array.type, array.bytes.data(), i));
  }
  return file;
}

}  // namespace

DType numpy_type(DType type) {
  if (find_type(type) != nullptr) return type;
  return is_float(type) ? DType::kFloat32 : DType::kInt8;
}

std::vector<Array> read_npz(const std::string& path) {
  const std::string fix =
      "save plain numeric arrays with numpy.savez(FILE, NAME=array, ...), named as the model's inputs";
  const std::string archive = read_file(path, std::int64_t{1} << 33);
  if (archive.starts_with(kMagic)) throw BadInput(printable(path) + " is a .npy file, whose array has no name", fix);
  if (archive.starts_with('\x80')) throw BadInput(printable(path) + " is a pickle, which hexfit never loads", fix);
  std::vector<ZipMember> members;
  try {
    members = unzip(archive);
  } catch (const BadInput& error) {
    throw BadInput(fmt::format("{} cannot be read as an .npz file: {}", printable(path), error.what()), fix);
  }
  std::vector<Array> arrays;
  for (auto& [name, bytes] : members) {
    if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
    try {
      arrays.push_back(read_npy(name, std::move(bytes)));
    } catch (const BadInput& error) {
      throw BadInput(fmt::format("{}: \"{}\" {}", printable(path), printable(name), error.what()), fix);
    }
  }
  return arrays;
}

std::string to_npz(const std::vector<Array>& arrays) {
  std::vector<ZipMember> members;
  members.reserve(arrays.size());
  for (const Array& array : arrays) members.push_back({array.name + std::string(kSuffix), write_npy(array)});
  return zip(members);
}

}  // namespace hexfit
