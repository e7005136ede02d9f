#include "runtime/src/base/named_thread.hpp"

#include <system_error>
#include <utility>

namespace weft::detail {

sigset_t named_thread::mask_of_caller() noexcept {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  return mask;
}

sigset_t named_thread::every_signal() noexcept {
  sigset_t mask;
  sigfillset(&mask);
  return mask;
}

void named_thread::start(const std::string& name, const sigset_t& blocked, std::function<void()> body) {
  blocked_ = blocked;
  body_ = std::move(body);
  // A new thread takes the caller's mask, so the caller blocks everything meanwhile.
  const sigset_t all = every_signal();
  sigset_t before;
  pthread_t made{};
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const int error = pthread_create(&made, nullptr, run, this);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (error != 0) throw std::system_error(error, std::generic_category());
  handle_ = made;
  pthread_setname_np(made, name.c_str());
}

void* named_thread::run(void* self) noexcept {
  const auto& own = *static_cast<const named_thread*>(self);
  pthread_sigmask(SIG_SETMASK, &own.blocked_, nullptr);
  own.body_();
  return nullptr;
}

void named_thread::join() noexcept {
  pthread_join(handle(), nullptr);
  handle_.reset();
}

}  // namespace weft::detail
