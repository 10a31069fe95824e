#include "onnx/import/decoder_axes.h"

#include <algorithm>

#include "base/ranges.h"
#include "base/text.h"

namespace hexfit {
namespace {

int rank_of(const file::ValueInfo& input) { return input.shape ? static_cast<int>(input.shape->size()) : 0; }

bool mentions(const file::ValueInfo& input, std::string_view word) {
  return lower_case(input.name).find(word) != std::string::npos;
}

/// A mask and a row of token ids have the same type and rank, so only the name tells them apart.
bool is_mask(const file::ValueInfo& input) { return rank_of(input) >= 2 && mentions(input, "mask"); }

bool holds_tokens(const file::ValueInfo& input) {
  if (!input.type || is_mask(input)) return false;
  return is_float(*input.type) ? rank_of(input) == 3 && mentions(input, "embed") : rank_of(input) == 2;
}

/// A cache has rank 4 or more, with one open axis beside the batch, or is fixed and says what it is.
std::optional<int> past_axis(const file::ValueInfo& input, const file::Dim& batch) {
  const int rank = rank_of(input);
  if (rank < 4 || is_mask(input)) return std::nullopt;
  std::vector<int> open;
  for (int axis = 1; axis < rank; ++axis) {
    const file::Dim& dim = (*input.shape)[axis];
    if (dim.value < 0 && (dim.name.empty() || dim.name != batch.name)) open.push_back(axis);
  }
  if (open.size() == 1) return open[0];
  const bool keys = mentions(input, "key") && !mentions(input, "state") && !mentions(input, "recurrent");
  return open.empty() && keys ? std::optional(rank - 2) : std::nullopt;
}

}  // namespace

DecoderAxes decoder_axes(const std::vector<file::ValueInfo>& inputs, const std::vector<std::string>& bound_apart) {
  DecoderAxes axes;
  const auto dim = [&](InputAxis at) -> const file::Dim& { return (*inputs[at.input].shape)[at.axis]; };
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (!axes.chunk && holds_tokens(inputs[i])) axes.chunk = {i, 1};
    if (!axes.total && is_mask(inputs[i]) && !mentions(inputs[i], "encoder")) axes.total = {i, rank_of(inputs[i]) - 1};
  }
  if (!axes.chunk) return {};
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (const std::optional<int> axis = past_axis(inputs[i], dim({axes.chunk->input, 0})))
      axes.past.push_back({i, *axis});
  }
  if (axes.past.empty()) return axes;
  // One length is the cache's. Others, such as an encoder's or that of layers which slide, are the user's to bind.
  const auto doubt = [&](InputAxis at) {
    const std::string name = lower_case(dim(at).name);
    const auto says = [&](const char* word) { return name.find(word) != std::string::npos; };
    return std::tuple(dim(at).value >= 0, says("encoder") || says("cross"),
                      says("slid") || says("window") || says("local"), contains(bound_apart, dim(at).name));
  };
  const file::Dim& length = dim(std::ranges::min(axes.past, {}, doubt));
  std::erase_if(axes.past, [&](InputAxis at) { return dim(at).name != length.name || dim(at).value != length.value; });
  return axes;
}

}  // namespace hexfit
