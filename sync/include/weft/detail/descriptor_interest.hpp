#pragma once

#include <concepts>
#include <cstdint>

namespace weft::detail {

/// What a case of select wants of a descriptor. A stream tells its own by a friend, `read_interest`.
struct descriptor_interest {
  enum class wish : std::uint8_t { read, write, hang_up };

  std::uint64_t key = 0;  // of one that weft owns
  int fd = -1;            // of any other
  wish wanted = wish::read;
  bool is_ready = false;  // a stream that has read ahead sets it from the start
  /// For a case that consumes something once it is ready. False if another was first.
  bool (*take)(descriptor_interest&) noexcept = nullptr;
};

/// It names no descriptor if the stream has none to tell.
template <class Stream>
descriptor_interest read_interest_if_any(Stream& stream) {
  if constexpr (requires { read_interest(stream); }) {
    return read_interest(stream);
  } else if constexpr (requires {
                         { stream.native_handle() } -> std::same_as<int>;
                       }) {
    return {.fd = stream.native_handle()};
  } else {
    return {};
  }
}

}  // namespace weft::detail
