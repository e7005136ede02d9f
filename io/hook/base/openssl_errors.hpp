#pragma once

#include <optional>
#include <string>
#include <vector>
#include <weft/on_switch.hpp>

namespace weft::detail {

struct openssl_library;

/// OpenSSL 3 keeps a queue of errors for each thread, and judges a call by what is in it afterwards. While this lives,
/// the fiber's own follow it, and take the place of those that other fibers have left.
class saved_openssl_errors {
 public:
  saved_openssl_errors() noexcept;

  /// For a copy that the program isn't linked to, once that has made a call on this thread.
  static void use_library(const char* path) noexcept;

 private:
  struct error {
    unsigned long code;
    std::string file, function, data;
    int line;
  };

  void set_aside() noexcept;
  void bring_back() noexcept;
  void put_back(const error& one) const noexcept;

  const openssl_library& openssl_;
  std::vector<error> errors_;
  std::optional<on_switch> scope_;
};

}  // namespace weft::detail
