#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/codegen/client_unary_call.h>

#include "tests/support/harness.hpp"

namespace {

/// Answers every method with its request, after a while. It runs on gRPC's own threads.
class echo_service : public grpc::CallbackGenericService {
  struct reply : grpc::ServerGenericBidiReactor {
    reply() { StartRead(&text); }
    void OnReadDone(bool /*ok*/) override { usleep(5000), StartWriteAndFinish(&text, {}, grpc::Status::OK); }
    void OnDone() override { delete this; }

    grpc::ByteBuffer text;
  };

  grpc::ServerGenericBidiReactor* CreateReactor(grpc::GenericCallbackServerContext* /*call*/) override {
    return new reply;
  }
};

struct grpc_client : testing::TestWithParam<std::size_t> {
  grpc_client() {
    int port = 0;
    grpc::ServerBuilder builder;
    builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
    builder.RegisterCallbackGenericService(&service);
    server = builder.BuildAndStart();
    grpc::ChannelArguments direct;
    direct.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    channel =
        grpc::CreateCustomChannel("ipv4:127.0.0.1:" + std::to_string(port), grpc::InsecureChannelCredentials(), direct);
  }

  /// As a generated stub calls.
  void expect_echo(int number) {
    const grpc::Slice text(std::to_string(number));
    grpc::ClientContext call;
    grpc::ByteBuffer answer;
    grpc::Slice answered;
    const grpc::internal::RpcMethod method("/test/echo", grpc::internal::RpcMethod::NORMAL_RPC);
    ASSERT_TRUE(
        grpc::internal::BlockingUnaryCall(channel.get(), method, &call, grpc::ByteBuffer(&text, 1), &answer).ok());
    ASSERT_TRUE(answer.DumpToSingleSlice(&answered).ok());
    EXPECT_EQ(std::string(answered.begin(), answered.end()), std::to_string(number));
  }

  echo_service service;
  std::unique_ptr<grpc::Server> server;
  std::shared_ptr<grpc::Channel> channel;
  weft::runtime pool{{.workers = GetParam()}};
};
INSTANTIATE_TEST_SUITE_P(, grpc_client, testing::Values(1, 2, 8), testing::PrintToStringParamName());

TEST_P(grpc_client, gets_every_answer) {
  fan_out(pool, 40, [&](int id) { expect_echo(id); });
}

TEST_P(grpc_client, is_not_interrupted_on_a_worker_or_on_its_own_thread) {
  weft::task_group all(pool);
  for (int id = 0; id < 8; ++id)
    all.go({.own_thread = id % 2 == 0}, [&, id] {
      const weft::deadline limit(1ms);
      expect_echo(id);
    });
  all.cancel();
  all.wait();
}

}  // namespace
