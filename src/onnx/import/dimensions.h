// From the dimensions that a file leaves open, and the user's options, to the shape of every input.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnx/document/onnx_file.h"
#include "onnx/import/import.h"

namespace hexfit {

using Symbols = std::map<std::string, std::int64_t, std::less<>>;

struct Binding {
  std::vector<Dims> shapes;  ///< One for each input.
  Symbols symbols;
  std::vector<std::string> batches;  ///< Dimensions that were taken to be a batch of 1, as `--dim` names them.
  std::int64_t context = 0;
  std::int64_t chunk = 0;
};

/// `others` are inputs outside the chosen part of the model: options may name them, to no effect. Throws BadInput
/// for a dimension that is unknown, contradictory or left unbound.
[[nodiscard]] Binding bind_dimensions(const std::vector<file::ValueInfo>& inputs,
                                      const std::vector<file::ValueInfo>& others, const ImportOptions& options);

/// Exporters give these names to axes that have nothing to do with each other.
[[nodiscard]] bool is_placeholder(std::string_view name);

/// The value of a dimension's name; failing that, of the sums and products of names and numbers that it spells.
[[nodiscard]] std::optional<std::int64_t> symbol_value(const Symbols& symbols, std::string_view name);

/// `--option NAME=VALUE`, quoted if a shell would need it.
[[nodiscard]] std::string option_text(std::string_view option, std::string_view name, std::string_view value = "N");

}  // namespace hexfit
