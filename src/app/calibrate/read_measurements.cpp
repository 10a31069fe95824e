#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include "app/answer/values.h"
#include "app/calibrate/measurements.h"
#include "base/call_files.h"
#include "base/csv.h"
#include "base/files.h"
#include "base/ranges.h"
#include "base/text.h"

namespace hexfit {
namespace {

namespace fs = std::filesystem;

constexpr auto kKnownColumns =
    std::to_array<std::string_view>({"model", "file", "path", "latency_ms", "soc", "target", "precision"});

struct OptionColumn {
  std::string option;
  std::optional<std::size_t> column;
};

class TableReader {
 public:
  TableReader(const std::string& path, const std::string& folder, const Settings& defaults)
      : csv_(read_text(path, std::int64_t{1} << 26), path, kKnownColumns),
        folder_(folder.empty() ? fs::path(path).parent_path() : fs::path(folder)),
        defaults_(defaults),
        file_(csv_.find({"file", "path"})),
        model_(csv_.find({"model"})),
        ms_(csv_.require({"latency_ms", "ms", "time_ms"})),
        family_(csv_.find({"family"})),
        suspect_(csv_.find({"suspect"})),
        options_{{"--target", csv_.find({"soc", "target"})},
                 {"--precision", csv_.find({"precision"})},
                 {"--vtcm", csv_.find({"vtcm_mb", "vtcm"})},
                 {"--cores", csv_.find({"cores"})},
                 {"--vendor-level", csv_.find({"level", "vendor_level"})},
                 {"--dim", csv_.find({"dim_bindings", "dims"})},
                 {"--context", csv_.find({"context", "context_length"})},
                 {"--chunk", csv_.find({"chunk"})},
                 {"--kv-cache", csv_.find({"kv_cache"})},
                 {"--kv-bits", csv_.find({"kv_bits"})}} {
    if (!file_) model_ = csv_.require({"model", "file", "path"});
  }

  Measurements read() && {
    while (csv_.next()) {
      protect_row();
      const std::string suspect = lower_case(cell(suspect_));
      const bool blank_or_zero =
          suspect.find_first_not_of("0.,") == std::string::npos;  // Also 0.0, as pandas saves it.
      constexpr auto kNo =
          std::to_array<std::string_view>({"false", "f", "no", "n", "nan", "na", "n/a", "none", "null", "-"});
      if (blank_or_zero || contains(kNo, suspect)) add_row();
    }
    result_.ignored_columns = csv_.ignored_columns();
    return std::move(result_);
  }

 private:
  [[nodiscard]] std::string cell(std::optional<std::size_t> column) const {
    return column ? std::string(trimmed(csv_.text(*column))) : std::string();
  }

  [[nodiscard]] Settings row_settings() const {
    Settings settings = defaults_;
    for (const auto& [option, column] : options_) {
      const Setting setting{option, cell(column)};
      if (setting.value.empty()) continue;
      if (option == "--dim") {
        for (const Setting& binding : split_list(setting, ";,")) settings.push_back(binding);
      } else if (option == "--precision" && lower_case(setting.value) == "float") {
        settings.push_back({option, "native"});
      } else {
        settings.push_back(setting);
      }
    }
    return settings;
  }

  [[nodiscard]] std::optional<std::string> find_model(const std::string& name) const {
    std::error_code ignored;
    for (const fs::path& path : {folder_ / name, folder_ / (name + ".onnx"), fs::path(name)}) {
      if (fs::is_regular_file(path, ignored)) return path.string();
    }
    return std::nullopt;
  }

  std::size_t chip_of(const Request& request) {
    const std::string name = request.target.value_or(kDefaultTarget);
    if (!chips_.contains(name)) {
      Target chip = find_target(name);
      const auto same = std::ranges::find(result_.chips, chip.name, &Target::name);
      chips_[name] = same - result_.chips.begin();
      if (same == result_.chips.end()) result_.chips.push_back(std::move(chip));
    }
    return chips_[name];
  }

  [[nodiscard]] std::string model_file() const { return cell(file_).empty() ? cell(model_) : cell(file_); }

  /// Also for a row that is left out, whose files are never read.
  void protect_row() {
    const std::optional<std::string> path = find_model(model_file());
    if (path && protected_.insert(*path).second) protect_model(*path, fmt::format("the model of line {}", csv_.line()));
    std::error_code ignored;
    const std::string target = cell(options_.front().column);
    if (fs::exists(target, ignored)) protect_input(target, fmt::format("the target of line {}", csv_.line()));
  }

  void add_row() {
    const std::string file = model_file();
    if (file.empty()) throw csv_.error("no model is named", "give the path of an ONNX file");
    Measurement row{.line = csv_.line(),
                    .model = cell(model_).empty() ? file : cell(model_),
                    .settings = row_settings(),
                    .ms = csv_.real(ms_)};
    if (row.ms <= 0) throw csv_.error("the time is not above zero", "give the milliseconds of one call");
    row.family = cell(family_).empty() ? row.model : cell(family_);
    const std::optional<std::string> path = find_model(file);
    try {
      row.request = parse_request({path.value_or(file)}, row.settings);
      row.chip = chip_of(row.request);
    } catch (const BadInput& error) {
      throw csv_.error(error.what(), error.fix());
    }
    if (path) {
      result_.rows.push_back(std::move(row));
    } else {
      result_.skipped.push_back(fmt::format("line {}: there is no model {} in {}", row.line, printable(file),
                                            folder_.empty() ? "." : folder_.string()));
    }
  }

  CsvReader csv_;
  fs::path folder_;
  const Settings& defaults_;
  std::optional<std::size_t> file_;
  std::optional<std::size_t> model_;
  std::size_t ms_;
  std::optional<std::size_t> family_;
  std::optional<std::size_t> suspect_;
  std::vector<OptionColumn> options_;
  std::map<std::string, std::size_t> chips_;
  std::set<std::string> protected_;
  Measurements result_;
};

}  // namespace

Measurements read_measurements(const std::string& path, const std::string& folder, const Settings& defaults) {
  return TableReader(path, folder, defaults).read();
}

}  // namespace hexfit
