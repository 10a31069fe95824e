#include "onnx/import/dimensions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <set>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "ir/constants.h"
#include "onnx/import/decoder_axes.h"

namespace hexfit {
namespace {

bool says_batch(std::string_view name) { return lower_case(name).find("batch") != std::string::npos; }

bool says_length(std::string_view name) {
  static constexpr std::array kWords{"seq", "len", "time", "token", "frame", "height", "width", "context"};
  const std::string lower = lower_case(name);
  return std::ranges::any_of(kWords, [&](const char* word) { return lower.find(word) != lower.npos; });
}

/// A value, and the option that gave it.
struct GivenValue {
  std::int64_t value = 0;
  std::string origin;
};

class DimensionBinder {
 public:
  explicit DimensionBinder(std::vector<file::ValueInfo> inputs) : inputs_(std::move(inputs)) {}

  void bind_shape(int input, const Dims& shape) {
    file::ValueInfo& info = inputs_[input];
    const std::string origin = option_text("--shape", info.name, fmt::format("{}", fmt::join(shape, ",")));
    if (!info.shape) info.shape.emplace(shape.size());
    if (std::ssize(*info.shape) != shape.size()) {
      throw BadInput(fmt::format("{} has {} axes, but that input has {}", origin, shape.size(), info.shape->size()),
                     "give one number for each axis");
    }
    for (int axis = 0; axis < shape.size(); ++axis) bind_axis({input, axis}, {shape[axis], origin});
  }

  /// False if no input has such a dimension.
  bool bind_name(const std::string& name, std::int64_t value) {
    bool found = false;
    const GivenValue bound{value, option_text("--dim", name, std::to_string(value))};
    for_each_axis([&](InputAxis at) {
      const bool by_name = !name.empty() && dim(at).name == name;
      if (!by_name && key(at) != name) return;
      found = true;
      // What is said of one axis goes before a placeholder that it shares with others.
      if (by_name && is_placeholder(name)) {
        bind_symbol(name, bound);
      } else {
        bind_axis(at, bound);
      }
    });
    return found;
  }

  void bind_decoder(std::optional<std::int64_t> context, std::optional<std::int64_t> chunk) {
    DecoderAxes axes = decoder_axes(inputs_);
    if (!axes.chunk) {
      throw BadInput("--context and --chunk are for decoders, and this model takes no tokens",
                     "leave them out, and bind any open dimensions with --dim or --shape");
    }
    const std::string origin = fmt::format("{}{}{}", context ? fmt::format("--context {}", *context) : "",
                                           context && chunk ? " " : "", chunk ? fmt::format("--chunk {}", *chunk) : "");
    if (!chunk) chunk = value(*axes.chunk).value_or(axes.past.empty() ? *context : 1);
    if (*chunk < 1 || context.value_or(*chunk) < *chunk) {
      throw BadInput(origin + ": a call takes at least one token, and at most the whole context",
                     "lower --chunk or raise --context");
    }
    bind_axis(*axes.chunk, {*chunk, origin});
    if (!context) return;
    has_context_ = true;
    for (const auto& [name, length] : values_) {
      if (length != *context - *chunk) bound_apart_.push_back(name);
    }
    axes = decoder_axes(inputs_, bound_apart_);
    if (axes.past.empty() && *context != *chunk) {
      throw BadInput(origin + ": this model has no KV cache, so each call takes the whole context",
                     "leave --chunk out");
    }
    // Some exporters name all of these lengths alike, so a name that is taken is left alone.
    for (const InputAxis at : axes.past) bind_axis(at, {*context - *chunk, origin}, !alike(at, *axes.chunk));
    if (!axes.total) return;
    const bool taken = alike(*axes.total, *axes.chunk) || (!axes.past.empty() && alike(*axes.total, axes.past[0]));
    bind_axis(*axes.total, {*context, origin}, !taken);
  }

  Binding finish() {
    Binding binding;
    default_batches(binding);
    require_all_bound();
    for (int input = 0; input < std::ssize(inputs_); ++input) {
      Dims& shape = binding.shapes.emplace_back();
      for (int axis = 0; axis < rank(input); ++axis) shape.push_back(*value({input, axis}));
    }
    binding.symbols = values_;
    const DecoderAxes axes = decoder_axes(inputs_, bound_apart_);
    if (!axes.past.empty()) {
      binding.chunk = *value(*axes.chunk);
      const std::int64_t masked = axes.total ? *value(*axes.total) : 0;
      binding.context = masked > binding.chunk ? masked : *value(axes.past[0]) + binding.chunk;
    }
    return binding;
  }

  /// What `--dim` may name, in the file's order.
  [[nodiscard]] std::vector<std::string> open_names(bool only_unbound) const {
    std::vector<std::string> names;
    std::set<std::string> seen;
    for_each_axis([&](InputAxis at) {
      const bool open = only_unbound ? !value(at) : dim(at).value < 0;
      if (open && seen.insert(label(at)).second) names.push_back(label(at));
    });
    return names;
  }

 private:
  using GivenValues = std::map<std::string, GivenValue, std::less<>>;

  [[nodiscard]] int rank(int input) const {
    return inputs_[input].shape ? static_cast<int>(inputs_[input].shape->size()) : 0;
  }
  [[nodiscard]] const file::Dim& dim(InputAxis at) const { return (*inputs_[at.input].shape)[at.axis]; }
  [[nodiscard]] std::string key(InputAxis at) const { return fmt::format("{}[{}]", inputs_[at.input].name, at.axis); }
  [[nodiscard]] std::string label(InputAxis at) const { return is_placeholder(dim(at).name) ? key(at) : dim(at).name; }
  [[nodiscard]] bool alike(InputAxis a, InputAxis b) const { return label(a) == label(b); }

  void for_each_axis(const std::function<void(InputAxis)>& visit) const {
    for (int input = 0; input < std::ssize(inputs_); ++input) {
      for (int axis = 0; axis < rank(input); ++axis) visit({input, axis});
    }
  }

  [[nodiscard]] std::optional<std::int64_t> value(InputAxis at) const {
    if (const auto found = axes_.find(key(at)); found != axes_.end()) return found->second.value;
    if (dim(at).value >= 0) return dim(at).value;
    return symbol_value(values_, dim(at).name);
  }

  static void record(GivenValues& table, const std::string& name, const GivenValue& bound) {
    if (bound.value < 0 || bound.value > kMaxElements) {
      throw BadInput(fmt::format("{}: a dimension lies between 0 and {}", bound.origin, kMaxElements));
    }
    const GivenValue& first = table.emplace(name, bound).first->second;
    if (first.value == bound.value) return;
    throw BadInput(fmt::format("\"{}\" cannot be both {} (from {}) and {} (from {})", printable(name), first.value,
                               first.origin, bound.value, bound.origin),
                   "leave one of them out, or make them agree");
  }

  void bind_symbol(const std::string& name, const GivenValue& bound) {
    record(symbols_, name, bound);
    values_[name] = bound.value;
  }

  /// A fixed 0 may be bound too: some exporters write it for "any".
  void bind_axis(InputAxis at, const GivenValue& bound, bool with_its_name = true) {
    if (dim(at).value > 0 && dim(at).value != bound.value) {
      throw BadInput(fmt::format("{} makes axis {} of \"{}\" {}, but the model fixes it at {}", bound.origin, at.axis,
                                 printable(inputs_[at.input].name), bound.value, dim(at).value),
                     "keep to the model's size, or export it with that axis symbolic");
    }
    if (with_its_name && !is_placeholder(dim(at).name)) bind_symbol(dim(at).name, bound);
    record(axes_, key(at), bound);
  }

  /// A batch says so, or is found only in front of other axes and is not named like a length.
  void default_batches(Binding& binding) {
    std::set<std::string> elsewhere;
    std::set<std::string> leading;
    for_each_axis([&](InputAxis at) {
      if (at.axis > 0) elsewhere.insert(label(at));
      if (at.axis == 0 && rank(at.input) > 1) leading.insert(label(at));
    });
    for_each_axis([&](InputAxis at) {
      const std::string name = label(at);
      const bool leads = leading.contains(name) && !elsewhere.contains(name);
      if (value(at) || says_length(dim(at).name) || !(leads || says_batch(dim(at).name))) return;
      bind_axis(at, {1, "the default"});
      binding.batches.push_back(name);
    });
  }

  void require_all_bound() const {
    std::vector<std::string> names;
    std::vector<std::string> options;
    for (const std::string& name : open_names(true)) {
      names.push_back(printable(name));
      options.push_back(option_text("--dim", name));
    }
    for (const file::ValueInfo& input : inputs_) {
      if (input.shape) continue;
      names.push_back(fmt::format("the shape of \"{}\"", printable(input.name)));
      options.push_back(option_text("--shape", input.name, "N,N,..."));
    }
    if (names.empty()) return;
    const bool decoder = !has_context_ && !decoder_axes(inputs_).past.empty();
    throw BadInput(fmt::format("the model leaves dimensions unbound: {}", fmt::join(names, ", ")),
                   fmt::format("add {}{}", fmt::join(options, " "),
                               decoder ? "; or, as this is a decoder, --context N (and --chunk N)" : ""));
  }

  std::vector<file::ValueInfo> inputs_;
  GivenValues symbols_;
  Symbols values_;  ///< Those of `symbols_`.
  GivenValues axes_;
  bool has_context_ = false;
  std::vector<std::string> bound_apart_;  ///< As `decoder_axes` takes them.
};

/// Of a repeated name, the last value.
template <typename Value>
std::map<std::string, Value> last_values(const std::vector<std::pair<std::string, Value>>& list) {
  std::map<std::string, Value> result;
  for (const auto& [name, value] : list) result[name] = value;
  return result;
}

[[noreturn]] void throw_unknown(std::string_view what, const std::string& name, const std::vector<std::string>& known) {
  const std::span shown(known.data(), std::min<std::size_t>(known.size(), 8));
  throw BadInput(fmt::format("the model has no {} \"{}\"", what, printable(name)),
                 known.empty()
                     ? "leave the option out: there is none to bind"
                     : printable(fmt::format("did you mean \"{}\"? It has: {}{}", nearest(name, known),
                                             fmt::join(shown, ", "), shown.size() < known.size() ? ", ..." : "")));
}

std::optional<double> expression_value(const Symbols& symbols, std::string_view text, std::string_view operators) {
  text = trimmed(text);
  if (operators.empty()) {
    if (const auto found = symbols.find(text); found != symbols.end()) return static_cast<double>(found->second);
    std::uint32_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    return error == std::errc{} && end == text.data() + text.size() ? std::optional<double>(number) : std::nullopt;
  }
  double total = operators[0] == '+' ? 0 : 1;
  while (true) {
    const std::size_t end = text.find(operators[0]);
    const std::optional<double> part = expression_value(symbols, text.substr(0, end), operators.substr(1));
    if (!part) return std::nullopt;
    total = operators[0] == '+' ? total + *part : total * *part;
    if (end == std::string_view::npos) return total;
    text.remove_prefix(end + 1);
  }
}

}  // namespace

bool is_placeholder(std::string_view name) { return name.empty() || name == "None" || name == "?" || name == "-1"; }

std::optional<std::int64_t> symbol_value(const Symbols& symbols, std::string_view name) {
  if (const auto found = symbols.find(name); found != symbols.end()) return found->second;
  const std::optional<double> value = expression_value(symbols, name, "+*");
  return value && *value <= kMaxElements ? std::optional(to_int64(*value)) : std::nullopt;
}

std::string option_text(std::string_view option, std::string_view name, std::string_view value) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_./:+-").find(c) != std::string_view::npos;
  };
  if (std::ranges::all_of(name, plain)) return fmt::format("{} {}={}", option, name, value);
  std::string quoted;
  for (const char c : printable(name)) {
    if (c == '"' || c == '$' || c == '`' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return fmt::format("{} \"{}={}\"", option, quoted, value);
}

Binding bind_dimensions(const std::vector<file::ValueInfo>& inputs, const std::vector<file::ValueInfo>& others,
                        const ImportOptions& options) {
  DimensionBinder binder(inputs);
  DimensionBinder outside(others);
  for (const auto& [name, shape] : last_values(options.shapes)) {
    if (const file::ValueInfo* input = find_by(inputs, name, &file::ValueInfo::name)) {
      binder.bind_shape(static_cast<int>(input - inputs.data()), shape);
    } else if (find_by(others, name, &file::ValueInfo::name) == nullptr) {
      throw_unknown("input", name, mapped(inputs, &file::ValueInfo::name));
    }
  }
  for (const auto& [name, value] : last_values(options.dims)) {
    if (!binder.bind_name(name, value) && !outside.bind_name(name, value)) {
      throw_unknown("dimension", name, binder.open_names(false));
    }
  }
  // A part of a decoder may take no tokens; the options then served to size its inputs.
  const bool linked = options.from.empty() || decoder_axes(inputs).chunk;
  if ((options.context || options.chunk) && linked) binder.bind_decoder(options.context, options.chunk);
  return binder.finish();
}

}  // namespace hexfit
