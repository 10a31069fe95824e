#include "target/target.h"

#include <gtest/gtest.h>

#include <set>
#include <sstream>

#include "base/embedded.h"
#include "base/error.h"
#include "target/builtin.h"
#include "target/keys.h"
#include "target/names.h"

namespace hexfit {
namespace {

std::string refusal(const std::string& toml) {
  try {
    (void)parse_target(toml, "mine.toml");
  } catch (const BadInput& error) {
    return error.what() + (" | " + error.fix());
  }
  return "accepted";
}

TEST(Target, EveryNameOfEveryChipFindsThatChip) {
  for (const Target& target : builtin_targets()) {
    EXPECT_EQ(find_target(target.name).name, target.name);
    EXPECT_EQ(find_target(target.title).name, target.name);
  }
  for (std::size_t chip = 0; chip < builtin_names().size(); ++chip) {
    for (const std::string& name : builtin_names()[chip]) EXPECT_EQ(chip_named(name, builtin_names()), chip) << name;
  }
  EXPECT_EQ(find_target("snapdragon 8 GEN 3").name, "sm8650");
}

TEST(Target, EveryValueHasASourceAndSurvivesBeingWrittenOut) {
  for (const Target& target : builtin_targets()) {
    const Target again = parse_target(to_toml(target), "again");
    EXPECT_EQ(again.aliases, target.aliases);
    for (const auto& [key, rule] : target_keys()) {
      const Provenance& fact = target.provenance.at(key);
      EXPECT_FALSE(fact.source.empty()) << key;
      EXPECT_EQ(rule.get(again), rule.get(target)) << key;
      EXPECT_EQ(again.provenance.at(key).source, fact.source) << key;
    }
  }
}

TEST(Target, AFileChangesOnlyWhatItNamesInItsBase) {
  const Target mine = parse_target("base = 'qcs6490'\nvtcm_mb = 0.5\n[layout]\nblocked = false", "dir/mine.toml");
  EXPECT_EQ(mine.name, "mine");
  EXPECT_EQ(mine.chip.vtcm().count(), 512 * kKiB);
  EXPECT_FALSE(mine.chip.block.blocked);
  EXPECT_EQ(mine.chip.arch, 68);
  EXPECT_FALSE(mine.chip.fp16);
  EXPECT_EQ(mine.provenance.at("vtcm_mb").basis, "assumed");
}

TEST(Target, EveryKeyHasAFieldOfItsOwnAndTheDefaultsHaveNoOtherKey) {
  Target target;
  std::set<TargetKey::Field> fields;
  for (const auto& [key, rule] : target_keys()) EXPECT_TRUE(fields.insert(rule.field(target)).second) << key;
  std::istringstream defaults{std::string(embedded_text("targets/defaults.toml"))};
  std::size_t sections = 0;
  for (std::string line; std::getline(defaults, line);) sections += line.starts_with('[') ? 1 : 0;
  EXPECT_EQ(sections, fields.size());
}

TEST(Target, EveryKeyWithALetterDoubledIsRefusedAndSuggested) {
  for (const auto& [key, rule] : target_keys()) {
    for (const std::size_t at : {std::size_t{0}, key.size() - 1}) {
      const std::string said = refusal(std::string(key).insert(at, 1, key[at]) + " = 1");
      EXPECT_NE(said.find("did you mean " + key + "?"), std::string::npos) << said;
    }
  }
}

TEST(Target, AFaultyFileIsRefusedWithItsLineAndAFix) {
  for (const auto& [toml, expected] : std::vector<std::pair<std::string, std::string>>{
           {"cores = 1\nvtcm_md = 4", "line 2: unknown key vtcm_md | did you mean vtcm_mb?"},
           {"[ddr]\nvtcm_mb = 4", "move vtcm_mb above"},
           {"vtcm_mb = -1", "from 0 to"},
           {"vtcm_mb = nan", "from 0 to"},
           {"cores = 1.5", "whole number"},
           {"fp16 = 'yes'", "true or false"},
           {"format = 2\nnew_key = [1]", "format 2, newer than this hexfit"},
           {"format = '1'", "without quotes"},
           {"vtcm_mb = '8MB'", "without quotes or a unit"},
           {"vtcm = 4", "did you mean vtcm_mb?"},
           {"fromat = 1", "did you mean format?"},
           {"[drr]", "unknown section [drr] | did you mean [ddr]?"},
           {"ddr = 4", "ddr is a section"},
           {"efficiency = 0.5", "did you mean ddr.efficiency?"},
           {"cores = { valeu = 2 }", "unknown key cores.valeu | did you mean value?"},
           {"[ddr.channels]\nvalue = 2\nsuorce = 'x'",
            "line 3: unknown key ddr.channels.suorce | did you mean source?"},
           {"cores = { value = 2, basis = 'publishd' }", "did you mean published?"},
           {"cores = { basis = 'published' }", "cores has no value"},
           {"base = 'mine.toml'", "built-in"},
           {"layout.block_bytes = 100", "multiple of 1024"},
           {"vtcm_mb = ", "not valid TOML"}}) {
    EXPECT_NE(refusal(toml).find(expected), std::string::npos) << refusal(toml);
  }
}

}  // namespace
}  // namespace hexfit
