#include "app/answer/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "app/answer/values.h"
#include "base/shell_word.h"
#include "base/text.h"

namespace hexfit {
namespace {

constexpr Bytes kMostVtcm{std::int64_t{64} << 30};
constexpr std::int64_t kMostTokens = 1 << 30;

/// Gives a name its new value, dropping an earlier one.
template <typename Value>
void rebind(std::vector<std::pair<std::string, Value>>& bindings, const std::string& name, Value value) {
  std::erase_if(bindings, [&](const auto& binding) { return binding.first == name; });
  bindings.emplace_back(name, std::move(value));
}

void bind_length(ImportOptions::Named& lengths, const Setting& setting) {
  const auto [name, value] = split_binding(setting);
  if (name.find_first_of(",; ", name.find('=')) != std::string::npos) {
    throw bad_value(setting, "binds more than one name", fmt::format("repeat {} for each", setting.name));
  }
  rebind(lengths, name, parse_integer(value, 0, kMaxElements));
}

void bind_shape(Request& request, const Setting& setting) {
  auto [name, value] = split_binding(setting);
  std::erase_if(value.value, [](char letter) { return std::string_view("[]()").find(letter) != std::string::npos; });
  value.value = trimmed(value.value);
  if (value.value.ends_with(',')) value.value.pop_back();  // Python writes a shape of one axis as (8,).
  Dims shape;
  if (!value.value.empty()) {
    for (const Setting& extent : split_list(value, ",xX")) shape.push_back(parse_integer(extent, 0, kMaxElements));
  }
  rebind(request.import.shapes, name, shape);
}

void add_name(std::vector<std::string>& names, const std::string& name) {
  if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
}

void set_vtcm(Request& request, const Setting& setting) {
  request.vtcm = Bytes{parse_size(setting)};
  if (*request.vtcm > kMostVtcm) {
    throw bad_value(setting,
                    fmt::format("is {}, over the limit of {}", format_bytes(*request.vtcm), format_bytes(kMostVtcm)),
                    "a bare number counts MiB; write bytes as 2048B");
  }
}

void set_largest_task(Request& request, const Setting& setting) {
  request.policy.largest_task = parse_number(setting);
  if (request.policy.largest_task > 1) throw bad_value(setting, "is more than the whole", "give a share from 0 to 1");
}

Precision parse_precision(const Setting& setting) { return precision_named(lower_case(trimmed(setting.value))); }

void except_precision(Request& request, const Setting& setting) {
  const auto [pattern, value] = split_binding(setting);
  rebind(request.precision.exceptions, pattern, parse_precision(value));
}

void disable_passes(Request& request, const Setting& setting) {
  constexpr std::array<std::pair<const char*, bool Policy::*>, 5> kSwitches{
      {{"fuse-chains", &Policy::fuse_chains},
       {"fuse-epilogues", &Policy::fuse_epilogues},
       {"fuse-residuals", &Policy::fuse_residuals},
       {"free-views", &Policy::free_views},
       {"free-concat", &Policy::free_concat}}};
  std::vector<std::string> passes = simplify_passes();
  const std::size_t first_switch = passes.size();
  for (const auto& entry : kSwitches) passes.emplace_back(entry.first);
  for (const Setting& item : split_list(setting)) {
    const std::size_t pass = parse_choice(item, passes);
    if (pass < first_switch) {
      add_name(request.simplify.disabled, passes[pass]);
    } else {
      request.policy.*kSwitches[pass - first_switch].second = false;
    }
  }
}

constexpr const char* kChip = "The chip";
constexpr const char* kTypes = "Number formats";
constexpr const char* kSearch = "The search";

using S = const Setting&;
constexpr auto kOptions = std::to_array<RequestOption>({
    {"--dim", "NAME=N", kModelGroup, "Bind a symbolic dimension, or an unnamed axis as \"input[1]=576\"; repeatable",
     [](Request& r, S s) { bind_length(r.import.dims, s); }},
    {"--shape", "INPUT=1,3,224,224", kModelGroup, "Bind an input's whole shape; repeatable", bind_shape},
    {"--assume", "NAME=N", kModelGroup, "Fix a length that depends on the data; repeatable",
     [](Request& r, S s) { bind_length(r.import.assumed, s); }},
    {"--from", "TENSOR", kModelGroup, "Start the graph at this tensor; repeatable",
     [](Request& r, S s) { add_name(r.import.from, s.value); }},
    {"--to", "TENSOR", kModelGroup, "End the graph at this tensor; repeatable",
     [](Request& r, S s) { add_name(r.import.to, s.value); }},
    {"--context", "N", kModelGroup, "For a decoder: tokens in all",
     [](Request& r, S s) { r.import.context = parse_integer(s, 1, kMostTokens); }},
    {"--chunk", "N", kModelGroup, "For a decoder: tokens in one call (default 1)",
     [](Request& r, S s) { r.import.chunk = parse_integer(s, 1, kMostTokens); }},
    {"--encodings", "FILE", kModelGroup, "Take the tensors' widths from an AIMET encodings file",
     [](Request& r, S s) { r.import.encodings = s.value; }},

    {"--target", "NAME|FILE.toml", kChip, "Part number, marketing name, device or target file (default sm8650)",
     [](Request& r, S s) { r.target = s.value; }},
    {"--vtcm", "SIZE", kChip, "On-chip memory of each core: 8, 8MB, 384KiB (default: all it has)", set_vtcm},
    {"--cores", "N", kChip, "NPU cores to use (default 1)",
     [](Request& r, S s) { r.cores = static_cast<int>(parse_integer(s, 1, 64)); }},
    {"--vendor-level", "0|3", kChip, "The optimisation level that the forecast is for (default 0)",
     [](Request& r, S s) { r.vendor_level = 3 * parse_choice(s, {"0", "3"}); }},

    {"--precision", "P", kTypes, "native (default), keep, relax, fp16, bf16; what-ifs: w8a8, w8a16, w4a16",
     [](Request& r, S s) { r.precision.precision = parse_precision(s); }},
    {"--precision-for", "PATTERN=P", kTypes, "Another precision for the nodes whose names match; repeatable",
     except_precision},
    {"--kv-cache", "as-exported|append", kTypes, "append is a what-if that writes only a cache's new rows",
     [](Request& r, S s) { r.simplify.append_kv_cache = parse_choice(s, {"as-exported", "append"}) == 1; }},
    {"--kv-bits", "8|16", kTypes, "Width of the KV cache",
     [](Request& r, S s) { r.precision.kv_bits = 8 << parse_choice(s, {"8", "16"}); }},

    {"--effort", "quick|normal|max", kSearch, "A budget in search steps, not seconds (default normal)",
     [](Request& r, S s) { r.policy.effort = static_cast<Effort>(parse_choice(s, {"quick", "normal", "max"})); }},
    {"--partition", "auto|dp|min-cut", kSearch, "How layers are grouped into regions (default auto)",
     [](Request& r, S s) {
       r.policy.methods.partitioner = static_cast<Partitioner>(parse_choice(s, {"auto", "dp", "min-cut"}));
     }},
    {"--order", "auto|priority-bfs|on-demand", kSearch, "How tasks are ordered (default auto)",
     [](Request& r, S s) {
       r.policy.methods.orderer = static_cast<Orderer>(parse_choice(s, {"auto", "priority-bfs", "on-demand"}));
     }},
    {"--placer", "METHOD", kSearch, "How buffers get addresses: auto (default), backtrack, milp, packer or sweep",
     [](Request& r, S s) {
       r.policy.methods.placer = static_cast<Placer>(parse_choice(s, {"auto", "backtrack", "milp", "packer", "sweep"}));
     }},
    {"--disable", "PASS", kSearch, "Turn a pass off to see its worth; a wrong name lists them; repeatable",
     disable_passes},
    {"--largest-task", "SHARE", kSearch, "Cut tasks that hold more than this share of VTCM; 0 gives the smallest tiles",
     set_largest_task},
    {"--threads", "N", kSearch, "Threads to use (default: all); the plan does not depend on it",
     [](Request& r, S s) { r.policy.threads = static_cast<int>(parse_integer(s, 0, 1024)); }},
    {"--dump-mps", "DIR", kSearch, "Write the problems that HiGHS solved for the plan into this folder",
     [](Request& r, S s) { r.policy.dump_mps = s.value; }},
    {"--no-forecast", "", kSearch, "Skip the forecast of Qualcomm's compiler, and give only hexfit's own plan",
     [](Request& r, S) { r.forecast = false; }},
    {"--judge", "forecast|plan", kSearch, "Whose figures gates and comparisons judge (default forecast)",
     [](Request& r, S s) { r.judge_plan = parse_choice(s, {"forecast", "plan"}) == 1; }},
});

}  // namespace

std::span<const RequestOption> request_options() { return kOptions; }

Request parse_request(ModelSource model, const Settings& settings) {
  Request request{.model = std::move(model)};
  for (const Setting& setting : settings) {
    for (const RequestOption& option : kOptions) {
      if (setting.name == option.name) option.apply(request, setting);
    }
  }
  return request;
}

std::vector<std::string> words(const Settings& settings) {
  std::vector<std::string> typed;
  for (const Setting& setting : settings) {
    typed.push_back(setting.name);
    if (!setting.value.empty()) typed.push_back(setting.value);
  }
  return typed;
}

std::string typed_command(std::string_view command, const Settings& settings) {
  std::string arguments;
  std::string options;
  for (const auto& [name, value] : settings) {
    const std::string word = shell_word(value);
    if (!name.starts_with('-')) arguments += " " + word;
    if (name.starts_with('-') && name != "--json")
      options += fmt::format(" {}{}{}", name, value.empty() ? "" : " ", word);
  }
  return fmt::format("hexfit {}{}{}", command, arguments, options);
}

}  // namespace hexfit
