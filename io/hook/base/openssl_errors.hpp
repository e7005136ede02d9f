#pragma once

#include <string>
#include <vector>

namespace weft::detail {

/// OpenSSL 3 keeps a queue of errors for each thread, and judges a call by what is in it afterwards. While this lives,
/// the fiber's own are set aside. They come back in place of those that other fibers have left meanwhile.
class saved_openssl_errors {
 public:
  saved_openssl_errors() noexcept;
  saved_openssl_errors(const saved_openssl_errors&) = delete;
  saved_openssl_errors& operator=(const saved_openssl_errors&) = delete;
  ~saved_openssl_errors();

  /// For a copy that the program isn't linked to, once that has made a call on this thread.
  static void use_library(const char* path) noexcept;

 private:
  struct error {
    unsigned long code;
    std::string file, function, data;
    int line;
  };
  struct library;

  static library& library_of_thread() noexcept;
  static const library* find_library() noexcept;
  void take_all();
  void put_back(const error& one) const noexcept;

  const library* const openssl_ = find_library();
  std::vector<error> errors_;
};

}  // namespace weft::detail
