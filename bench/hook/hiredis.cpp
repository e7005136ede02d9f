// 1,000 clients of one Redis, each with a connection of its own and one GET at a time, on fibers and on threads.
#include <benchmark/benchmark.h>
#include <hiredis/hiredis.h>
#include <malloc.h>

#include <fstream>
#include <thread>
#include <weft/weft.hpp>

#include "examples/support/descriptor_limit.hpp"
#include "tests/support/servers/servers.hpp"

namespace {

constexpr int clients = 1000, requests_each = 200;

double kib_in(const char* file, const std::string& field) {
  std::ifstream lines(file);
  double amount = 0;
  for (std::string word; lines >> word;)
    if (word == field) lines >> amount;
  return amount;
}

// The kernel counts its own stacks only for the whole machine.
double memory_kib() {
  return kib_in("/proc/self/status", "VmRSS:") + kib_in("/proc/self/status", "VmPTE:") +
         kib_in("/proc/meminfo", "KernelStack:");
}

struct stages {
  weft::wait_group connected{clients}, done{clients}, started{1}, measured{1};
};

void be_a_client(int port, stages& stage) {
  redisContext* connection = redisConnect("127.0.0.1", port);
  stage.connected.done();
  stage.started.wait();
  for (int count = 0; count < requests_each; ++count) {
    void* reply = redisCommand(connection, "GET key");
    if (!reply) std::abort();
    freeReplyObject(reply);
  }
  stage.done.done();
  stage.measured.wait();
  redisFree(connection);
}

void hiredis_clients(benchmark::State& state, bool on_fibers) {
  raise_descriptor_limit();
  const redis_server server;
  malloc_trim(0);
  const double memory_before = memory_kib();
  stages stage;
  std::optional<weft::runtime> pool;
  std::vector<std::jthread> threads;
  if (on_fibers) pool.emplace();
  for (int count = 0; count < clients; ++count) {
    auto client = [&] { be_a_client(server.port, stage); };
    pool ? pool->go(client) : static_cast<void>(threads.emplace_back(client));
  }
  stage.connected.wait();
  while (state.KeepRunningBatch(clients * requests_each)) stage.started.done(), stage.done.wait();
  state.SetItemsProcessed(state.iterations());
  state.counters["KiB/client"] = (memory_kib() - memory_before) / clients;
  stage.measured.done();
}

BENCHMARK_CAPTURE(hiredis_clients, fibers, true)
    ->Iterations(clients* requests_each)
    ->UseRealTime()
    ->MeasureProcessCPUTime();
BENCHMARK_CAPTURE(hiredis_clients, threads, false)
    ->Iterations(clients* requests_each)
    ->UseRealTime()
    ->MeasureProcessCPUTime();

}  // namespace
