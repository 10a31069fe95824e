// Names for new tensors and nodes.
#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

namespace hexfit::file {

/// Each is given out once.
class UniqueNames {
 public:
  void reserve(const std::string& name) { taken_.insert(name); }
  std::string unique(const std::string& stem) {
    std::string name = stem;
    while (!taken_.insert(name).second) name = stem + "_" + std::to_string(++serials_[stem]);
    return name;
  }

 private:
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, int> serials_;
};

}  // namespace hexfit::file
