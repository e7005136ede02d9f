#include "io/hook/base/openssl_errors.hpp"

#include <new>

#include "io/hook/base/real_calls.hpp"
#include "runtime/src/api/hook_support.hpp"
#include "runtime/src/base/per_thread.hpp"

// Weak, so that the hook needs no OpenSSL, and finds one that is linked statically.
extern "C" {
[[gnu::weak]] unsigned long ERR_peek_error();
[[gnu::weak]] unsigned long ERR_get_error_all(const char**, int*, const char**, const char**, int*);
[[gnu::weak]] void ERR_clear_error();
[[gnu::weak]] void ERR_new();
[[gnu::weak]] void ERR_set_debug(const char*, int, const char*);
[[gnu::weak]] void ERR_set_error(int, int, const char*, ...);
}

namespace weft::detail {

struct openssl_library {
  void load(void* handle) noexcept {
    auto find = [&]<class Function>(Function*& into, const char* name) {
      into = reinterpret_cast<Function*>(dlsym(handle, name));
    };
    find(peek, "ERR_peek_error");
    find(take, "ERR_get_error_all");
    find(clear, "ERR_clear_error");
    find(add, "ERR_new");
    find(set_place, "ERR_set_debug");
    find(set_cause, "ERR_set_error");
  }

  decltype(ERR_peek_error)* peek = ERR_peek_error;
  decltype(ERR_get_error_all)* take = ERR_get_error_all;
  decltype(ERR_clear_error)* clear = ERR_clear_error;
  decltype(ERR_new)* add = ERR_new;
  decltype(ERR_set_debug)* set_place = ERR_set_debug;
  decltype(ERR_set_error)* set_cause = ERR_set_error;
};

WEFT_PER_THREAD(openssl_of_thread, openssl_library);

// The handle is never closed, so the library stays.
void saved_openssl_errors::use_library(const char* path) noexcept {
  if (void* handle = openssl_of_thread().take ? nullptr : real::dlopen(path, RTLD_LAZY | RTLD_NOLOAD))
    openssl_of_thread().load(handle);
}

saved_openssl_errors::saved_openssl_errors() noexcept : openssl_(openssl_of_thread()) {
  if (openssl_.take && !is_unhooked(current_fiber())) scope_.emplace([this] { set_aside(); }, [this] { bring_back(); });
}

void saved_openssl_errors::set_aside() noexcept try {
  const char *file = nullptr, *function = nullptr, *data = nullptr;
  int line = 0, flags = 0;
  while (const unsigned long code = openssl_.peek() ? openssl_.take(&file, &line, &function, &data, &flags) : 0)
    errors_.push_back({code, file, function, data, line});
} catch (const std::bad_alloc&) {
  openssl_.clear();
}

void saved_openssl_errors::bring_back() noexcept {
  if (openssl_.peek() != 0) openssl_.clear();
  for (const error& each : errors_) put_back(each);
  errors_.clear();
}

// A code is packed as <openssl/err.h> has it.
void saved_openssl_errors::put_back(const error& one) const noexcept {
  constexpr unsigned long is_errno = 1UL << 31, system_library = 2;
  const unsigned long source = one.code & is_errno ? system_library : one.code >> 23 & 0xFF;
  const unsigned long reason = one.code & (one.code & is_errno ? is_errno - 1 : 0x7F'FFFF);
  openssl_.add();
  openssl_.set_place(one.file.c_str(), one.line, one.function.c_str());
  openssl_.set_cause(static_cast<int>(source), static_cast<int>(reason), one.data.empty() ? nullptr : "%s",
                     one.data.c_str());
}

}  // namespace weft::detail
