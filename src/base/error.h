// The user's mistakes and our own bugs, as different types.
#pragma once

#include <stdexcept>
#include <string>

namespace hexfit {

/// Something the user can mend. `what()` is the cause; `fix()` may be empty.
class Error : public std::runtime_error {
 public:
  Error(const std::string& cause, std::string fix) : std::runtime_error(cause), fix_(std::move(fix)) {}
  [[nodiscard]] const std::string& fix() const { return fix_; }

 private:
  std::string fix_;
};

/// A bad call or an unreadable input: exit code 2.
class BadInput : public Error {
 public:
  explicit BadInput(const std::string& cause, std::string fix = {}) : Error(cause, std::move(fix)) {}
};

/// A requested condition does not hold (no tile is small enough, a plan is invalid): exit code 1.
class Unmet : public Error {
 public:
  explicit Unmet(const std::string& cause, std::string fix = {}) : Error(cause, std::move(fix)) {}
};

/// Calls `work`. If that throws BadInput, `where()` and a colon go before its cause.
auto with_context(const auto& where, const auto& work) {
  try {
    return work();
  } catch (const BadInput& error) {
    throw BadInput(where() + ": " + error.what(), error.fix());
  }
}

/// A fault in hexfit itself.
class Bug : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

}  // namespace hexfit
