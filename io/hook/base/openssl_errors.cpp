#include "io/hook/base/openssl_errors.hpp"

#include <new>

#include "io/hook/base/real_calls.hpp"
#include "runtime/src/api/hook_support.hpp"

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

struct saved_openssl_errors::library {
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

saved_openssl_errors::library& saved_openssl_errors::library_of_thread() noexcept {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local library known;
  return known;
}

// The handle is never closed, so the library stays.
void saved_openssl_errors::use_library(const char* path) noexcept {
  if (void* handle = library_of_thread().take ? nullptr : real::dlopen(path, RTLD_LAZY | RTLD_NOLOAD))
    library_of_thread().load(handle);
}

// Null also inside one of this file's own calls of OpenSSL.
const saved_openssl_errors::library* saved_openssl_errors::find_library() noexcept {
  const fiber& self = current_fiber();
  return is_on_worker(self) && !is_unhooked(self) && library_of_thread().take ? &library_of_thread() : nullptr;
}

saved_openssl_errors::saved_openssl_errors() noexcept {
  if (!openssl_) return;
  const hook_off plain;
  try {
    if (openssl_->peek() != 0) take_all();
  } catch (const std::bad_alloc&) {
    openssl_->clear();
  }
}

saved_openssl_errors::~saved_openssl_errors() {
  if (!openssl_) return;
  const hook_off plain;
  if (openssl_->peek() != 0) openssl_->clear();
  for (const error& each : errors_) put_back(each);
}

void saved_openssl_errors::take_all() {
  const char *file = nullptr, *function = nullptr, *data = nullptr;
  int line = 0, flags = 0;
  while (const unsigned long code = openssl_->take(&file, &line, &function, &data, &flags))
    errors_.push_back({code, file, function, data, line});
}

// A code is packed as <openssl/err.h> has it.
void saved_openssl_errors::put_back(const error& one) const noexcept {
  constexpr unsigned long is_errno = 1UL << 31, system_library = 2;
  const unsigned long source = one.code & is_errno ? system_library : one.code >> 23 & 0xFF;
  const unsigned long reason = one.code & (one.code & is_errno ? is_errno - 1 : 0x7F'FFFF);
  openssl_->add();
  openssl_->set_place(one.file.c_str(), one.line, one.function.c_str());
  openssl_->set_cause(static_cast<int>(source), static_cast<int>(reason), one.data.empty() ? nullptr : "%s",
                      one.data.c_str());
}

}  // namespace weft::detail
