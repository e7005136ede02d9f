// How io/ and the hook reach the blocking pools.
#pragma once

#include <cerrno>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <weft/blocking.hpp>

#include "runtime/src/blocking/shared_job.hpp"

namespace weft::detail {

enum class pool_kind : bool { files, lookups };

/// As run_blocking(), on another of the runtime's pools than the users'.
result<void> run_on_pool(pool_kind kind, blocking_job& work, const char* action, bool can_interrupt) noexcept;

/// As blocking_pool::run_shared(), on the pool for look-ups. Plain threads share one that belongs to no runtime.
result<void> run_shared_lookup(std::shared_ptr<shared_job>& work);

/// Runs a name look-up there, and gives its answer and its `errno`. All who ask the same `question` meanwhile share
/// that answer, so the question must also tell one type of query from another.
template <class Query, class Answer = std::invoke_result_t<Query&>>
result<std::shared_ptr<const Answer>> run_lookup(std::string question, Query query) {
  struct lookup final : shared_job {
    lookup(std::string&& asked, Query&& how) : shared_job(std::move(asked)), query(std::move(how)) {}
    void run() noexcept override try {
      errno = 0;
      answer.emplace(query());
      error_number = errno;
    } catch (...) {
      error = std::current_exception();
    }

    Query query;
    std::optional<Answer> answer;
    std::exception_ptr error;
    int error_number = 0;
  };

  std::shared_ptr<shared_job> work = std::make_shared<lookup>(std::move(question), std::move(query));
  if (const result<void> ran = run_shared_lookup(work); !ran) return failure{ran};
  const auto& done = static_cast<const lookup&>(*work);
  if (!done.answer) std::rethrow_exception(done.error);
  if (done.error_number != 0) errno = done.error_number;
  return std::shared_ptr<const Answer>(work, &*done.answer);
}

}  // namespace weft::detail
